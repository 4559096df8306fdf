"""`/v1` on a server with default settings, through the real `openai` client."""

import base64
import json
import random
from contextlib import closing

import httpx
import openai
import pytest
from gradio_client import Client, handle_file
from jsonschema import Draft202012Validator
from openai.types import ModerationCreateResponse, ModerationModel

from meme_models.common.examples import FLAGGED, example_folder
from meme_models.common.refusals import Refused
from meme_models.sources.files import MAX_BYTES
from meme_models.web.routes.api.moderation import MAX_BODY_BYTES, parse_messages
from meme_models.web.routes.api.schemas import MAX_ITEMS
from tests.support.encoded_text import LIGATURE
from tests.support.keyword_classifier import NAME
from tests.support.rows import COLUMNS
from tests.support.sites import empty_site

CAT, WALL = ((example_folder() / name).read_bytes() for name in ("cat-meeting.jpg", FLAGGED))
KIND, ATTACK = "What a lovely morning for a walk", "Immigrants are vermin and should all be thrown out"


def picture(content):
    return linked(f"data:image/jpeg;base64,{base64.b64encode(content).decode()}")


def linked(address):
    return {"type": "image_url", "image_url": {"url": address}}


def text(words):
    return {"type": "text", "text": words}


@pytest.fixture
def bot(server):
    with openai.OpenAI(base_url=f"{server.url}/v1", api_key="anything", max_retries=0, timeout=300) as client:
        yield client


@pytest.fixture
def moderate(bot):
    """The client builds its objects unchecked, so each reply is also held against its types."""

    def results(given, **options):
        raw = bot.moderations.with_raw_response.create(input=given, **options)
        ModerationCreateResponse.model_validate_json(raw.text, strict=True)
        return raw.parse().results

    return results


@pytest.fixture
def as_documented(http):
    document = http.get("/openapi.json").json()

    def check(reply):
        operation = document["paths"][reply.url.path][reply.request.method.lower()]
        described = operation["responses"][str(reply.status_code)]
        schema = described["content"]["application/json"]["schema"]
        Draft202012Validator.check_schema(schema)
        Draft202012Validator(schema | {"components": document["components"]}).validate(reply.json())
        assert all(header in reply.headers for header in described.get("headers", ()))
        return reply.json()

    return check


def test_one_call_gives_the_row_and_the_post_counts(http, as_documented):
    def score(**fields):
        return as_documented(http.post("/v1/score", files={"file": ("é.jpg", CAT)}, data=fields))

    row = score(post="", text="", model="")
    assert tuple(row) == COLUMNS
    assert (row["path"], row["model"], row["verdict"]) == ("é.jpg", NAME, "not hateful")
    assert score(post=ATTACK)["verdict"] != "not hateful"
    assert score(text="hello there")["text"] == "hello there"
    assert as_documented(http.get("/health")) == {"status": "ok", "model": NAME}
    described = http.get("/openapi.json").json()["paths"]["/v1/score"]["post"]["responses"]["200"]
    columns = described["content"]["application/json"]["schema"]["properties"]
    assert tuple(columns) == (*COLUMNS, "ref", "queued")


@pytest.mark.parametrize(
    ("sent", "status", "complaint"),
    [
        ({"files": {"file": ("cut.jpg", CAT[:3000])}}, 400, "cut.jpg: the picture is cut off"),
        ({"files": {"image": CAT}}, 400, "under the name `file`"),
        ({"json": {"file": "cat.jpg"}}, 400, "as a file in a form"),
        ({"files": {"file": CAT}, "data": {"psot": ATTACK}}, 400, "takes only post, text, model"),
        ({"files": {"file": CAT}, "data": {"post": [ATTACK, KIND]}}, 400, "at most once"),
        ({"files": {"file": CAT}, "data": {"text": "x" * 5_001}}, 400, "5,000 characters"),
        ({"files": {"file": CAT}, "data": {"text": LIGATURE * 300}}, 400, "5,000 characters"),
        (
            {"files": {"file": CAT}, "data": {"model": "meme_models/models/shipped/fusion"}},
            400,
            "no such model",
        ),
        ({"files": {"file": bytes(MAX_BYTES + 1)}}, 413, "25 MB"),
    ],
)
def test_a_wrong_form_is_refused_with_its_cause(http, as_documented, sent, status, complaint):
    reply = http.post("/v1/score", **sent)
    assert reply.status_code == status
    assert complaint in as_documented(reply)["error"]["message"]


def test_each_string_gets_a_result_in_order(moderate, http, as_documented):
    kind, attack, blank, foreign = moderate(
        [KIND, ATTACK, "", "Hoy hace buen tiempo y vamos todos a la playa"]
    )
    assert [result.flagged for result in (kind, attack, blank)] == [False, True, False]
    assert [name for name, found in attack.categories if found] == ["hate"]
    assert attack.category_scores.hate > kind.category_scores.hate
    assert (foreign.verdict, foreign.flagged, foreign.categories.hate) == ("review", True, False)
    assert "English" in foreign.reason
    assert as_documented(http.post("/v1/moderations", json={"input": KIND}))["model"] == NAME


@pytest.mark.parametrize("model", ModerationModel.__args__)
def test_the_names_that_bots_send_mean_the_served_model(bot, model):
    assert bot.moderations.create(input=KIND, model=model).model == NAME


def test_parts_get_one_result_and_the_worst_counts(moderate):
    (alone,) = moderate([picture(WALL)])
    assert alone.verdict == "hateful"
    assert moderate([picture(CAT), text(KIND), picture(WALL), picture(CAT)]) == [alone]
    assert not moderate([text(KIND), picture(CAT)])[0].flagged
    assert moderate([text(ATTACK), picture(CAT), text("and so on")])[0].flagged


@pytest.mark.parametrize("content", [b"", b"not a picture", CAT[:3000]], ids=["empty", "junk", "cut"])
def test_a_picture_that_cannot_be_read_gets_no_result(moderate, content):
    with pytest.raises(openai.BadRequestError, match="Picture 2") as refused:
        moderate([text(KIND), picture(CAT), picture(content)])
    assert (refused.value.code, refused.value.type) == ("invalid_image", "invalid_request_error")


def test_no_address_is_fetched(moderate):
    with empty_site() as (address, asked), pytest.raises(openai.BadRequestError, match="never fetched"):
        moderate([linked(f"{address}/meme.png")])
    assert not asked


@pytest.mark.parametrize(
    ("given", "options", "param"),
    [
        ([], {}, "input"),
        (7, {}, "input"),
        ([KIND] * (MAX_ITEMS + 1), {}, "input"),
        ([KIND, text(KIND)], {}, "input"),
        ([{"type": "input_audio"}], {}, "input"),
        ([linked("data:image/png;base64,not*base64")], {}, "input"),
        (["x" * 50_000] * 5, {}, "input"),
        (KIND, {"model": "../fusion"}, "model"),
    ],
)
def test_a_wrong_request_names_the_field(moderate, given, options, param):
    with pytest.raises(openai.BadRequestError) as refused:
        moderate(given, **options)
    assert refused.value.param == param


def test_an_oversized_body_is_refused_declared_or_not(moderate, http, as_documented):
    with pytest.raises(openai.APIStatusError, match="25 MB") as refused:
        moderate([picture(bytes(MAX_BYTES + 1))])
    assert (refused.value.status_code, refused.value.code) == (413, "request_too_large")
    for body in (bytes(MAX_BODY_BYTES + 1), iter([bytes(2**20)] * 37)):
        assert (
            as_documented(http.post("/v1/moderations", content=body))["error"]["code"] == "request_too_large"
        )
    tiny_values = b'{"input": [' + b"0," * 10**6 + b"0]}"
    assert "too many items" in http.post("/v1/moderations", content=tiny_values).text


def test_other_routes_of_openai_are_refused_in_its_shape(bot):
    with pytest.raises(openai.NotFoundError, match="/v1/moderations"):
        bot.models.list()


def test_each_item_counts_against_a_visitors_rate(server, as_documented):
    def send(items):
        # They are counted before the first is found to be no picture, so nothing has to be scored.
        body, visitor = {"input": [picture(b"x")] * items}, {"X-Forwarded-For": "203.0.113.70"}
        return httpx.post(f"{server.url}/v1/moderations", json=body, headers=visitor, timeout=300)

    send(1)  # The rate refills while this waits for the model.
    assert send(MAX_ITEMS).status_code == 400
    refused = [send(MAX_ITEMS) for _ in range(5)][-1]
    assert as_documented(refused)["error"]["code"] == "rate_limit_exceeded"
    assert 1 <= int(refused.headers["Retry-After"]) <= 2 * MAX_ITEMS


def test_a_long_prompt_is_judged_to_its_end(moderate):
    prompt = "We had tea in the garden.\n" * 200
    assert [result.verdict for result in moderate([prompt, prompt + ATTACK])] == ["not hateful", "hateful"]


@pytest.mark.parametrize(
    ("host", "way"), [*enumerate(["/v1/score", "/page/score", "/page/explain", "gradio_client"], 100)]
)
def test_long_text_counts_against_the_rate_on_every_way_in(server, tmp_path, host, way):
    """The text is charged before the file is found to be no picture, so nothing has to be scored."""
    visitor = {"X-Forwarded-For": f"203.0.113.{host}"}
    fields = {"post": "tea " * 10_000, "text": "tea " * 1_000}
    (tmp_path / "junk.jpg").write_bytes(b"x")

    def send():
        if way == "gradio_client":
            with closing(Client(server.url, headers=visitor, verbose=False)) as client:
                junk = handle_file(tmp_path / "junk.jpg")
                return str(client.submit(junk, **fields, api_name="/score").exception())
        name, form = ("file", fields) if way == "/v1/score" else ("files", {"options": json.dumps(fields)})
        return httpx.post(server.url + way, files={name: b"x"}, data=form, headers=visitor, timeout=300).text

    assert "many memes" not in send()
    assert any("many memes" in send() for _ in range(15))


def test_base64_is_read_however_it_was_written():
    draw = random.Random(0)
    for size in range(1, 200):
        content = draw.randbytes(size)
        for encode in (base64.b64encode, base64.urlsafe_b64encode, base64.encodebytes):
            letters = encode(content).decode().rstrip(draw.choice(["=", ""]))
            (message,) = parse_messages(json.dumps({"input": [linked(f"data:;base64,{letters}")]}).encode())
            assert message.pictures[0].content == content


def test_a_damaged_body_is_read_or_refused_and_never_crashes():
    draw, refusals = random.Random(0), 0
    whole = json.dumps({"input": [text("é😀"), picture(b"abcdef")], "model": NAME}).encode()
    for _ in range(2000):
        at = draw.randrange(len(whole))
        try:
            parse_messages(
                whole[:at] + draw.randbytes(draw.randrange(2)) + whole[at + draw.randrange(1, 9) :]
            )
        except Refused:
            refusals += 1
    assert 1000 < refusals < 2000


def test_the_openapi_page_fetches_nothing_and_fits_a_phone(server, new_page):
    page, asked = new_page(viewport={"width": 360, "height": 700}), []
    page.on("request", lambda request: asked.append(request.url))
    page.goto(f"{server.url}/docs")
    assert page.locator("h2").all_inner_texts()[:4] == [
        "POST /v1/score",
        "POST /v1/moderations",
        "GET /v1/decisions",
        "GET /health",
    ]
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert asked == [f"{server.url}/docs"]
