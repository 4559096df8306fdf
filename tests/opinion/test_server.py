"""A served app with a second opinion: its APIs, its limits, and its page in Chromium."""

import base64
import itertools
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from gradio_client import Client, handle_file
from playwright.sync_api import expect

from tests.labelling.support import wait_until
from tests.opinion.support import DOUBTFUL, FAILURES, FLAGGED, LOW, REVIEWED
from tests.support.chat_server import KEY, MODEL, ChatServer, gives
from tests.support.moderator import PHONE, PICKER, downloaded_rows, file, part, small_meme, started
from tests.support.policies import MARKUP, MISOGYNY_FILE
from tests.support.server import running_server

BOT = "a-key-of-sixteen-letters"
_seeds = itertools.count()


@pytest.fixture(scope="module")
def both(tmp_path_factory):
    with ChatServer() as chat:
        env = chat.environment() | {"MEME_MODELS_OPINION": MODEL, "MEME_MODELS_OPINION_SECONDS": "300"}
        env["MEME_MODELS_API_KEYS"] = f"bot:{BOT}:hateful"
        with running_server(tmp_path_factory.mktemp("home"), env) as server:
            yield chat, server
            server.process.terminate()
            server.process.wait(60)
            log = server.log.read_text()
            assert KEY not in log and "Traceback" not in log and f"calls to {MODEL}" in log


@pytest.fixture
def chat(both):
    both[0].reset()
    yield both[0]
    both[0].open.set()


@pytest.fixture
def url(both):
    return both[1].url


def new_meme(caption):
    return small_meme(caption, next(_seeds))


def score(url, content, visitor=1, key=None):
    headers = {"X-Forwarded-For": f"203.0.113.{visitor}"} | ({"X-API-Key": key} if key else {})
    return httpx.post(f"{url}/v1/score", files={"file": content}, headers=headers, timeout=300)


def test_each_api_gives_the_opinion_and_a_meme_is_sent_once(url, chat, tmp_path):
    (path := tmp_path / "meme.jpg").write_bytes(meme := new_meme(DOUBTFUL))
    opinion = {"model": MODEL, "chance": 90, "reason": "It mocks a group."}
    row = score(url, meme).json()
    assert (row["verdict"], row["score"], row["opinion"]) == ("hateful", 0.1192, opinion)
    client = Client(url, verbose=False, analytics_enabled=False, httpx_kwargs={"timeout": 300})
    assert client.predict(handle_file(str(path)), api_name="/score")["opinion"] == opinion
    client.close()

    def moderate(*memes):
        urls = (f"data:image/jpeg;base64,{base64.b64encode(one).decode()}" for one in memes)
        body = {"input": [{"type": "image_url", "image_url": {"url": one}} for one in urls]}
        reply = httpx.post(f"{url}/v1/moderations", json=body, headers={"X-API-Key": BOT}, timeout=300)
        return reply.json()["results"][0]

    result = moderate(new_meme(LOW), meme)
    assert result["flagged"] and result["categories"]["hate"] and result["opinion"] == opinion
    assert moderate(new_meme(DOUBTFUL), new_meme(FLAGGED))["opinion"] is None
    assert len(chat.calls) == 1


@pytest.mark.parametrize("failure", ["error", "rate limit", "wrong key", "prose", "refusal"])
def test_a_failure_is_no_error_for_a_caller(failure, url, chat):
    chat.reply, cause = FAILURES[failure]
    row = score(url, new_meme(REVIEWED)).json()
    assert (row["verdict"], row["opinion"]) == ("review", None) and cause in row["reason"]


def test_those_who_wait_for_a_hung_model_hold_up_nobody(url, chat):
    chat.open.clear()
    meme = new_meme(DOUBTFUL)

    def waits(visitor, **key):
        """Send a meme until the server has taken it, as a client does that is told "busy"."""
        return wait_until(
            lambda: (reply := score(url, meme, visitor, **key)).status_code == 200 and reply
        ).json()

    with ThreadPoolExecutor(64) as pool:
        # More than the server has slots, and than its waiting room has.
        waiting = [pool.submit(waits, visitor) for visitor in range(10, 60)]
        turned_away = wait_until(lambda: len(done := [one for one in waiting if one.done()]) == 2 and done)
        assert all("too many memes are waiting" in one.result()["reason"] for one in turned_away)
        for visitor in (10, 99):
            assert score(url, new_meme(FLAGGED), visitor).json()["verdict"] == "hateful"
        assert score(url, new_meme(LOW), key=BOT).json()["verdict"] == "not hateful"
        chat.open.set()
        assert sum(one.result()["verdict"] == "hateful" for one in waiting) == 48
    assert len(chat.calls) == 1


def test_a_caller_who_leaves_does_not_cancel_what_another_waits_for(url, chat):
    chat.open.clear()
    meme = new_meme(DOUBTFUL)
    with ThreadPoolExecutor(1) as pool:
        staying = pool.submit(score, url, meme)
        wait_until(lambda: chat.calls)
        with pytest.raises(httpx.ReadTimeout):
            httpx.post(f"{url}/v1/score", files={"file": meme}, timeout=2)
        score(url, new_meme(LOW))
        chat.open.set()
        assert staying.result().json()["verdict"] == "hateful"


def test_one_visitor_cannot_spend_the_days_calls(tmp_path):
    with ChatServer() as chat:
        env = chat.environment() | {"MEME_MODELS_OPINION": MODEL, "MEME_MODELS_OPINION_DAILY_CAP": "3"}
        with running_server(tmp_path, env | {"MEME_MODELS_API_KEYS": f"bot:{BOT}"}) as server:
            rows = [score(server.url, new_meme(DOUBTFUL), 1).json() for _ in range(2)]
            rows += [score(server.url, new_meme(DOUBTFUL), key=BOT).json() for _ in range(3)]
    assert [bool(row["opinion"]) for row in rows] == [True, False, True, True, False] and len(chat.calls) == 3
    assert "your share" in rows[1]["reason"] and "all of today's calls" in rows[4]["reason"]


def test_a_page_with_no_second_opinion_says_nothing_of_one(new_page, server):
    page = new_page()
    page.goto(server.url)
    started(page).set_input_files(PICKER, file("a.jpg", new_meme(DOUBTFUL)))
    expect(part(page, "verdict")).to_contain_text("Likely not hateful")
    assert "opinion" not in page.locator("#score-tab").inner_text()


def test_the_page_shows_our_verdict_at_once_and_the_opinion_when_it_comes(new_page, url, chat):
    chat.reply = gives(81, MARKUP + "a" * 200)
    chat.open.clear()
    page = new_page(**PHONE)
    page.goto(url)
    expect(part(started(page), "elsewhere")).to_contain_text(f"{MODEL} at 127.0.0.1")
    expect(page.locator("[data-score]").first).not_to_have_text("Scoring…")
    assert not chat.calls and KEY not in page.content() + httpx.get(f"{url}/config").text
    page.set_input_files(PICKER, file("a.jpg", new_meme(DOUBTFUL)))
    for reloads in (True, False):
        expect(part(page, "verdict")).to_contain_text("Likely not hateful")
        expect(part(page, "opinion-status")).to_contain_text("Waiting for a second opinion")
        if reloads:
            wait_until(lambda: chat.calls)
            page.reload()
    page.get_by_role("button", name="See why").click()
    report = page.locator("#inspect-tab [data-part=report]")
    expect(report).to_be_enabled()
    with page.expect_response("**/page/explain"):
        chat.open.set()
    opinion = page.locator("#inspect-tab .mm-opinion")
    expect(opinion).to_contain_text(f"in the words of the model {MODEL}")
    expect(opinion).to_contain_text(MARKUP)
    with page.expect_download() as download:
        report.click()
    saved = download.value.path().read_text()
    assert "81% likely to be hateful" in saved and "<img src=x" not in saved
    page.get_by_role("tab", name="Score").click()
    expect(part(page, "verdict")).to_contain_text("The verdict comes from a second opinion")
    expect(part(page, "verdict")).to_contain_text("Likely hateful")
    expect(part(page, "veil")).to_be_checked()
    expect(part(page, "opinion-status")).to_be_empty()
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth") and len(chat.calls) == 1


def test_a_list_is_scored_while_opinions_hang_and_a_failed_one_can_be_asked_again(new_page, url, chat):
    chat.reply = FAILURES["prose"][0]
    chat.open.clear()
    page = new_page()
    page.goto(url)
    captions = [DOUBTFUL] * 7 + [LOW]
    started(page).set_input_files(
        PICKER, [file(f"{at}.jpg", new_meme(one)) for at, one in enumerate(captions)]
    )
    expect(part(page, "status")).to_have_text("Second opinions: 7 to go…")
    assert sorted(row["status"] for row in downloaded_rows(page)) == ["scored"] + ["waiting"] * 7
    chat.open.set()
    expect(part(page, "status")).to_contain_text("No second opinion came for 7 of these")
    expect(part(page, "verdict")).to_contain_text("There is no second opinion: its answer was not understood")
    page.get_by_role("button", name="See why").click()
    expect(page.locator("#inspect-tab [data-part=report]")).to_be_enabled()
    assert len(chat.calls) == 7
    page.get_by_role("tab", name="Score").click()
    chat.reply = gives(60, "=1+1")
    page.get_by_role("button", name="Ask for a second opinion again").dblclick()
    expect(part(page, "verdict")).to_contain_text("Likely hateful")
    expect(part(page, "ask-again")).to_be_hidden()
    first = downloaded_rows(page)[0]
    assert (first["verdict"], first["opinion"], len(chat.calls)) == ("hateful", f"{MODEL} 60 =1+1", 8)
    page.get_by_role("button", name="Retry the failed").click()
    expect(part(page, "status")).to_contain_text("kept in this browser")
    assert [row["verdict"] for row in downloaded_rows(page)] == ["hateful"] * 7 + ["not hateful"]


def test_a_policy_with_no_model_is_served_by_the_opinion_alone(new_page, tmp_path):
    with ChatServer(gives(70, kind=["shaming"])) as chat:
        options = ["--policy", str(MISOGYNY_FILE), "--second-opinion", MODEL]
        with running_server(tmp_path, chat.environment(), options=options) as server:
            row = score(server.url, new_meme(LOW)).json()
            assert (row["verdict"], row["kind"], row["model"]) == ("misogynistic", ["shaming"], "untrained")
            page = new_page()
            page.goto(server.url)
            expect(part(started(page), "elsewhere")).to_contain_text("Memes are sent on")
            page.set_input_files(PICKER, file("a.jpg", new_meme(LOW)))
            expect(part(page, "verdict")).to_contain_text("70% likely to be misogynistic")
            expect(part(page, "verdict")).to_contain_text("No score")
            expect(part(page, "glance")).to_be_hidden()
