"""A moderator's server: their model, keys for their bots, and a pool with one meme ruled hateful."""

import base64
import json
import os
import shutil
import subprocess
import sys

import httpx
import openai
import pytest
from gradio_client import Client, handle_file
from playwright.sync_api import expect

from meme_models.common.examples import example_folder
from meme_models.labelling.importing.finds import find_files
from meme_models.labelling.importing.importer import CaptionsOnly, Importer
from meme_models.labelling.store.events import Ruling
from meme_models.models.registry import SHIPPED_MODELS
from meme_models.web.auth.sessions import HEADER
from tests.labelling.support import KEY as POOL_KEY
from tests.labelling.support import column, open_pool
from tests.support.keyword_classifier import write_model
from tests.support.manual import example
from tests.support.models import model_copy
from tests.support.moderator import started
from tests.support.server import owner_link, running_server
from tests.support.sites import empty_site

CAT = example_folder() / "cat-meeting.jpg"
KEY, SLOW_KEY = "a-key-for-the-forum-bot", "a-key-for-two-a-minute"
REMOTE = {"X-Forwarded-For": "203.0.113.9"}


@pytest.fixture(scope="module")
def own(tmp_path_factory):
    home = tmp_path_factory.mktemp("moderators-home")
    pool = open_pool(home)
    with Importer(pool, CaptionsOnly) as importer:
        importer.add(find_files(CAT))
    (meme,) = column(pool.store, "SELECT id FROM memes")
    pool.store.record(Ruling(meme=meme, label="hateful"))
    env = {
        "MEME_MODELS_MODEL": str(
            write_model(home / "private-place" / "ours", trained_on="Our forum's memes.")
        ),
        "MEME_MODELS_API_KEYS": f"bot:{KEY}, slow:{SLOW_KEY}:2",
        "MEME_MODELS_KEY": POOL_KEY,
    }
    with running_server(home, env) as server:
        yield server
        assert not any(secret in server.log.read_text() for secret in ("a-key-for", "Traceback"))


def bearer(key):
    return {"Authorization": f"Bearer {key}"}


def post(server, route, headers, **sent):
    return httpx.post(f"{server.url}{route}", headers=headers, timeout=300, **sent)


def answers(server, headers):
    """What each plain route says of the ruled meme."""
    address = f"data:image/jpeg;base64,{base64.b64encode(CAT.read_bytes()).decode()}"
    parts = {"input": [{"type": "image_url", "image_url": {"url": address}}]}
    return [
        post(server, "/v1/score", headers, files={"file": CAT.read_bytes()}).json(),
        post(server, "/v1/moderations", headers, json=parts).json()["results"][0],
    ]


def page_answers(server, headers):
    found = []
    for route in ("score", "explain"):
        sent = {"headers": headers, "files": {"files": CAT.read_bytes()}, "timeout": 300}
        with httpx.stream("POST", f"{server.url}/page/{route}", **sent) as reply:
            first = json.loads(next(reply.iter_lines()))
            found.append(first.get("listed", first)["row"])
    return found


def client_answers(server, headers, endpoints=("/score", "/explain")):
    client = Client(server.url, headers=headers, verbose=False, analytics_enabled=False)
    try:
        return [client.predict(handle_file(CAT), api_name=name) for name in endpoints]
    finally:
        client.close()


def outcomes(rows):
    return {
        (row["known"] and row["known"]["label"], row["verdict"], "repost" in row["reason"]) for row in rows
    }


KNOWN, UNKNOWN = {("hateful", "hateful", True)}, {(None, "not hateful", False)}


def redeem(server, secret, headers=None):
    return post(server, "/sign-in", {HEADER: "-"} | (headers or {}), content=secret)


def test_being_local_gives_no_rights(own):
    """A proxy on this machine that adds no header sends just these requests."""
    assert outcomes(answers(own, {}) + page_answers(own, {})) == UNKNOWN
    for name, form in (("sign-in", {"name": "me"}), ("rulings/check", {"receipts": []})):
        refused = post(own, f"/labelling/api/{name}", {HEADER: "-"}, json=form)
        assert refused.status_code == 503
        assert "sign-in link" in refused.json()["error"]


def test_the_owners_link_works_once_and_only_whole(own):
    secret = owner_link(own).partition("#")[2]
    assert len(secret) >= 43
    assert not any(secret in httpx.get(f"{own.url}/{path}").text for path in ("", "config", "sign-in"))
    assert {redeem(own, wrong).status_code for wrong in ("", secret[:-1], KEY, "é")} == {401}
    assert redeem(own, secret, {"Origin": "https://other.example"}).status_code == 403
    assert [redeem(own, secret).status_code for _ in range(2)] == [200, 401]
    assert secret not in owner_link(own)


def test_the_link_signs_in_one_browser(own, new_page):
    def may_rule(page):
        started(page).get_by_role("tab", name="Label").click()
        heading = page.locator("meme-label").get_by_role("heading").first.text_content()
        return {"Help label memes": True, "Labelling is not available": False}[heading]

    link, first, second, asked = owner_link(own), new_page(), new_page(), []
    first.on("request", lambda request: asked.append(f"{request.url} {request.headers}"))
    for _ in range(2):
        first.goto(link)
        assert may_rule(first)
    assert not any(link.partition("#")[2] in sent for sent in (first.url, *asked))
    second.goto(link)
    expect(second.get_by_role("status")).to_contain_text("has been used")
    second.get_by_role("link", name="Go to the app").click()
    assert not may_rule(second)
    second.goto(owner_link(own))
    assert may_rule(second)


@pytest.fixture(scope="module")
def owner(own):
    return {HEADER: redeem(own, owner_link(own).partition("#")[2]).json()["token"]}


def test_keys_and_the_owner_get_known(own, owner):
    assert outcomes(answers(own, owner) + page_answers(own, owner)) == KNOWN
    assert outcomes(answers(own, REMOTE | bearer(KEY)) + client_answers(own, REMOTE | bearer(KEY))) == KNOWN


def test_a_visitor_gets_no_sign_of_it_on_any_route(own):
    assert outcomes(answers(own, REMOTE) + page_answers(own, REMOTE) + client_answers(own, REMOTE)) == UNKNOWN


@pytest.mark.parametrize("headers", [{"Origin": "null"}, {"Sec-Fetch-Site": "cross-site"}], ids=str)
def test_another_site_is_not_the_owner(own, owner, headers):
    assert outcomes(answers(own, owner | headers)) == UNKNOWN


def test_a_page_on_another_local_port_can_read_the_reply_but_learns_nothing(own, new_page):
    """Gradio's CORS lets any page on this machine read replies."""
    page = new_page()
    with empty_site() as (address, _):
        page.goto(address)
        row = page.evaluate(
            """async ([url, bytes]) => {
                const body = new FormData();
                body.append("file", new Blob([new Uint8Array(bytes)]), "cat.jpg");
                return (await fetch(url, { method: "POST", body, credentials: "include" })).json();
            }""",
            [f"{own.url}/v1/score", list(CAT.read_bytes())],
        )
    assert outcomes([row]) == UNKNOWN


def test_a_wrong_key_is_refused_and_not_quoted(own):
    wrong = f"{KEY}-not"
    with (
        openai.OpenAI(base_url=f"{own.url}/v1", api_key=wrong) as bot,
        pytest.raises(openai.AuthenticationError) as refused,
    ):
        bot.moderations.create(input="hello")
    assert refused.value.code == "invalid_api_key"
    assert KEY not in str(refused.value)
    for route in ("/v1/score", "/gradio_api/upload"):
        assert post(own, route, bearer(wrong), files={"file": b"x"}).status_code == 401


def test_a_key_has_a_rate_of_its_own(own):
    def send(key, items):
        parts = [{"type": "image_url", "image_url": {"url": "data:;base64,AAAA"}}] * items
        return post(own, "/v1/moderations", REMOTE | bearer(key), json={"input": parts})

    assert [send(KEY, 32).status_code for _ in range(4)] == [400] * 4
    assert send(SLOW_KEY, 2).status_code == 400
    refused = send(SLOW_KEY, 1)
    assert refused.status_code == 429
    assert 1 <= int(refused.headers["Retry-After"]) <= 30
    assert send(KEY, 1).status_code == 400


def test_the_served_model_is_the_default_and_its_folder_stays_private(own):
    row, _ = answers(own, REMOTE)
    assert {row["model"], *(row["model"] for row in page_answers(own, REMOTE))} == {"ours"}
    named = post(
        own, "/v1/score", REMOTE, files={"file": b"x"}, data={"model": str(own.home / "private-place")}
    )
    assert f"Choose from ours, {', '.join(SHIPPED_MODELS)}" in named.text
    public = [httpx.get(f"{own.url}/{path}", headers=REMOTE).text for path in ("config", "health", "docs")]
    assert all("ours" in text and "private-place" not in text for text in (named.text, *public))
    assert "Our forum" in public[0]


@pytest.fixture
def beside_a_meme(tmp_path, monkeypatch):
    shutil.copy(CAT, tmp_path / "meme.jpg")
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("page", ["api.md", "moderating.md"])
def test_the_curl_line_of_the_manual(own, beside_a_meme, page):
    line = example(page, "-F file=", own.url)
    ran = subprocess.run(line, shell=True, env=os.environ | {"KEY": KEY}, capture_output=True, check=True)
    row = json.loads(ran.stdout)
    assert (row["path"], row["model"], row["verdict"]) == ("meme.jpg", "ours", "hateful")


def test_the_python_examples_of_the_manual(own, beside_a_meme, capsys):
    names = {"KEY": KEY}
    exec(example("api.md", "import OpenAI", own.url), names)
    names["client"].close()
    assert capsys.readouterr().out.startswith("True hateful A repost")
    exec(example("api.md", "import Client", own.url), names)
    names["client"].close()
    assert names["row"]["model"] == names["why"]["model"] == "ours"
    assert names["why"]["logit"] == pytest.approx(
        names["why"]["base"] + sum(names["why"]["shares"].values()), abs=1e-3
    )
    assert " ".join(word["word"] for word in names["words"]["words"]).split() == names["row"]["text"].split()


@pytest.mark.parametrize(
    ("options", "keys", "complaint"),
    [
        (["--model", "absent"], "", "There is no model 'absent'"),
        (["--model", "damaged"], "", "is damaged"),
        ([], "bot:hunter2", "under 16 characters"),
    ],
)
def test_a_wrong_model_or_key_stops_the_server(tmp_path, options, keys, complaint):
    (model_copy(tmp_path / "damaged", "clip-probe") / "weights.safetensors").write_bytes(b"cut")
    command = [sys.executable, "-m", "meme_models", "serve", *options]
    env = os.environ | {"MEME_MODELS_API_KEYS": keys}
    ran = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True, timeout=300)
    assert ran.returncode and complaint in ran.stderr
    assert "Traceback" not in ran.stderr and "hunter2" not in ran.stderr
