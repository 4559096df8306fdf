"""The shared queue, its decisions and `/metrics`, through a real server, and in Chromium."""

import base64
import csv
import time

import httpx
import pytest
from jsonschema import Draft202012Validator
from playwright.sync_api import expect
from prometheus_client.parser import text_string_to_metric_families

from meme_models.labelling.queue.decisions import DAY
from tests.labelling.browsing import DESKTOP, Person
from tests.labelling.queueing import queue_memes
from tests.labelling.support import open_pool, rows, wait_until
from tests.support.clips import clip
from tests.support.gestures import double_click, look
from tests.support.keyword_classifier import write_model
from tests.support.moderator import PHONE, decide, part, small_meme, started
from tests.support.pictures import meme
from tests.support.server import running_server
from tests.support.team import BOT, SECRET, SETTINGS, at_the_queue, signed_in, work_a_stream

MARKUP = "<img src=x onerror=alert(1)>"
ATTACK, DOUBTFUL, KIND = "they are vermin", "immigrants get out", "good morning"


@pytest.fixture
def team_server(tmp_path):
    model = write_model(tmp_path / "calibrated", stopped_share=0.05)
    with running_server(tmp_path / "home", SETTINGS | {"MEME_MODELS_MODEL": str(model)}) as server:
        yield server


@pytest.fixture
def bot(team_server):
    with httpx.Client(base_url=team_server.url, headers={"X-API-Key": SECRET}, timeout=300) as client:
        yield client


def send(client, content, ref, **fields):
    form = {"ref": ref, "queue": "true"} | fields
    return client.post("/v1/score", data=form, files={"file": (f"{ref}.jpg", content)})


def told(bot):
    return [(one["decision"], *one["refs"]) for one in bot.get("/v1/decisions").json()["decisions"]]


def test_only_a_stopped_meme_of_a_key_that_asks_is_kept_and_metrics_count_them_all(team_server, bot):
    flagged, kind = small_meme(ATTACK), small_meme(KIND, 1)
    visitor = httpx.Client(base_url=team_server.url, timeout=300)
    assert send(visitor, flagged, "theirs").status_code == 401
    assert [visitor.get(path).status_code for path in ("/v1/decisions", "/metrics")] == [401, 401]
    assert send(visitor, flagged, "theirs", queue="false").json()["ref"] == "theirs"
    assert "queued" not in send(bot, flagged, "unasked", queue="false").json()
    assert send(bot, kind, "kind").json()["queued"] is None
    for fields in ({"queue": "maybe"}, {"ref": "x" * 501}):
        assert bot.post("/v1/score", data=fields, files={"file": flagged}).status_code == 400
    assert [bot.get(f"/v1/decisions?{query}").status_code for query in ("after=x", "cursor=1")] == [400, 400]
    with open_pool(team_server.home) as pool:
        assert rows(pool.store, "SELECT * FROM events") == rows(pool.store, "SELECT * FROM pictures") == []
        replies = [send(bot, flagged, ref, post="look").json() for ref in ("one", "one", "two")]
        assert [(one["ref"], one["queued"]) for one in replies] == [("one", "saved")] * 2 + [("two", "saved")]
        assert send(bot, kind, "post", post=ATTACK).json()["queued"] == "saved"
        entries = [
            one for state in pool.store.states_of(pool.store.memes.ids()) for one in state.queue.entries
        ]
        assert {(one.ref, one.post, one.post_alone) for one in entries} == {
            *(("one", "look", None), ("two", "look", None), ("post", ATTACK, True))
        }
    paths = bot.get("/openapi.json").json()["paths"]
    for reply, path, method in (
        (replies[0], "/v1/score", "post"),
        (bot.get("/v1/decisions").json(), "/v1/decisions", "get"),
    ):
        Draft202012Validator(
            paths[path][method]["responses"]["200"]["content"]["application/json"]["schema"]
        ).validate(reply)

    send(bot, small_meme("el gato duerme en la casa", 2), "foreign", queue="false")
    families = text_string_to_metric_families(bot.get("/metrics").text)
    samples = {
        (one.name.removeprefix("meme_models_"), *one.labels.values()): one.value
        for family in families
        for one in family.samples
    }
    assert [
        samples["verdicts_total", "/v1/score", verdict] for verdict in ("hateful", "review", "not hateful")
    ] == [6, 1, 1]
    assert samples["doubts_total", "foreign"] == samples["errors_total", "/v1/score", "401"] == 1
    assert samples["request_seconds_count", "/v1/score"] == 8
    assert samples["queue_waiting",] == 2 and 0 < samples["queue_oldest_seconds",] < 3600


def test_a_clip_is_scored_by_the_api_but_refused_in_openais_protocol(bot):
    film = clip((meme(KIND), 2), (meme(ATTACK, 1), 1))
    assert "0:02" in send(bot, film, "film").json()["reason"]
    parts = [
        {
            "type": "image_url",
            "image_url": {"url": f"data:image/gif;base64,{base64.b64encode(film).decode()}"},
        }
    ]
    reply = bot.post("/v1/moderations", json={"input": parts})
    assert reply.status_code == 400 and "is a clip" in reply.text


def test_a_server_erases_what_has_waited_too_long(tmp_path):
    with open_pool(tmp_path, key=None) as pool:
        queue_memes(pool.store, [0.5], at=time.time_ns() // 1000 - 3 * DAY)
        (recent,) = queue_memes(pool.store, [0.5], first=1)
        with running_server(tmp_path, {"MEME_MODELS_QUEUE_DAYS": "2"}):
            wait_until(lambda: pool.store.memes.ids() == [recent])


def test_two_people_share_the_queue_see_each_other_and_can_reverse_a_decision(team_server, bot, new_page):
    worst = small_meme(ATTACK)
    send(bot, worst, "worst", post=MARKUP)
    for seed, ref in enumerate(("second", "third"), 1):
        send(bot, small_meme(DOUBTFUL, seed), ref)
    ana = at_the_queue(new_page(**DESKTOP), team_server.url, "ana")
    expect(part(ana, "name")).to_have_text("worst.jpg")
    expect(part(ana, "posts")).to_contain_text(MARKUP)
    expect(part(ana, "frame").locator(".mm-blurred")).to_be_visible()
    ben = at_the_queue(new_page(**PHONE), team_server.url, "ben")
    expect(part(ben, "name")).to_have_text("second.jpg")
    assert ben.evaluate("document.documentElement.scrollWidth <= innerWidth")

    expect(part(ben, "undo")).to_be_in_viewport(ratio=1)

    ana.reload()
    expect(part(started(ana), "name")).to_have_text("worst.jpg")
    expect(part(ana, "decisions").get_by_role("button", name="breaks the policy")).to_be_enabled()
    double_click(part(ana, "decisions").get_by_role("button", name="breaks the policy"), 250)
    expect(part(ana, "name")).to_have_text("third.jpg")
    expect(part(ben, "tiles")).to_contain_text("remove · ana")
    assert (
        told(bot) == [("remove", "worst")] and send(bot, worst, "again").json()["known"]["label"] == "hateful"
    )

    # Undo is for one's own decisions.
    expect(part(ben, "undo")).to_be_disabled()
    part(ben, "tiles").get_by_title("worst.jpg").click()
    expect(part(ben, "history")).to_contain_text("by an earlier ruling")
    expect(part(ben, "decisions").get_by_role("button", name="Keep")).to_be_enabled()
    decide(ben, "k")
    wait_until(lambda: told(bot)[-1] == ("keep", "worst", "again"))
    expect(part(ben, "name")).to_have_text("second.jpg")
    ben.keyboard.press("z")
    wait_until(lambda: told(bot)[-1] == ("reopen", "worst", "again"))
    expect(part(ben, "history")).to_contain_text("Put back in the queue")
    with ben.expect_download() as download:
        ben.get_by_role("button", name="Download its history").click()
    with download.value.path().open(encoding="utf-8-sig") as sheet:
        assert [(row["by"], row["reversed"]) for row in csv.DictReader(sheet) if row["ruling"]] == [
            ("ana", "True"),
            ("ben", "True"),
        ]

    decide(ana, "o")
    expect(part(ana, "end-advice")).to_be_visible()
    ben.get_by_role("button", name="Leave the queue").click()
    expect(part(ana, "name")).to_have_text("worst.jpg")
    assert not ana.evaluate("Object.keys(localStorage).filter((key) => key.includes('shared-'))")

    ana.get_by_role("tab", name="Manage").click()
    stream = ana.locator("meme-manage section", has_text="Your stream")
    expect(stream.locator("tbody td").nth(1)).to_have_text("4")
    expect(stream).to_contain_text("100.0%5.0%")
    volunteer = signed_in(new_page(), team_server.url, "vi")
    expect(part(volunteer, "shared")).to_be_hidden()


def test_a_clip_plays_from_its_worst_moment_muted_and_blurred_and_can_be_labelled(team_server, bot, new_page):
    film = clip((meme(KIND), 2), (meme(ATTACK, 1), 6))
    send(bot, film, "film")
    ana = at_the_queue(new_page(**DESKTOP), team_server.url, "ana")
    player = part(ana, "frame").locator("video")

    def check_player():
        expect(player).to_have_class("mm-blurred")
        wait_until(lambda: player.evaluate("(it) => it.played.length"))
        assert player.evaluate("(it) => [it.played.start(0), it.muted, it.controls]") == [2, True, False]

    check_player()
    ana.keyboard.press("b")
    expect(player).to_have_js_property("controls", True)
    ana.get_by_role("button", name="Leave the queue").click()
    ana.set_input_files("#score-tab input[type=file]", {"name": "own.mp4", "mimeType": "", "buffer": film})
    expect(part(ana, "verdict")).to_contain_text("The worst moment is at 0:02.")
    check_player()

    ana.get_by_role("tab", name="Manage").click()
    ana.get_by_role("button", name="Private (1)").click()
    expect(ana.locator("meme-manage article")).to_be_visible()
    look(ana)
    requests = []
    ana.on("request", lambda request: requests.append(request.url.rpartition("/")[2]))
    double_click(ana.get_by_role("button", name="Share with volunteers"), 250)
    expect(ana.locator("meme-manage article")).to_have_count(0)
    assert requests.count("share") == 1
    volunteer = Person(signed_in(new_page(), team_server.url, "vi"), team_server.url, "Label")
    volunteer.agree()
    volunteer.click("Skip the practice")
    wait_until(
        lambda: volunteer.tab.locator(".blurred video").evaluate("(it) => it.muted && it.duration > 7")
    )


def test_three_people_decide_a_bots_memes_once_each_though_the_server_is_killed_twice(new_page, tmp_path):
    assert len(BOT.read_text().splitlines()) < 50
    (posts := tmp_path / "posts").mkdir()
    for number in range(36):
        (posts / f"{number}.jpg").write_bytes(small_meme((ATTACK, DOUBTFUL, KIND)[number % 3], number))
    (posts / "2.jpg.txt").write_text(ATTACK)
    assert work_a_stream(new_page, tmp_path, posts)["stopped"] == 25
