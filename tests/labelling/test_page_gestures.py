"""In Chromium: on Label and Manage, one gesture makes one action, and the page keeps up with the pool."""

import json

import pytest
from playwright.sync_api import expect

from meme_models.labelling.consensus.results import read_results
from meme_models.labelling.importing.finds import FoundFile
from meme_models.labelling.importing.importer import Importer
from meme_models.labelling.sync.saver import sync_fully
from meme_models.web.routes.labelling import Api
from tests.labelling.browsing import DESKTOP, PHONE, Person, space_variables
from tests.labelling.support import Unread, open_pool, open_service, session_cookie, wait_until
from tests.support.gestures import DOUBLE_CLICKS, TOUCH, double_click, look, press_at_once
from tests.support.pictures import encoded, scenery
from tests.support.server import running_server

READS = {"state", "next", "answers", "recalled", "picture", "queue/figures", "rulings/check", "signed-out"}
READS |= {
    f"owner/{name}"
    for name in ("overview", "activity", "memes", "picture", "votes.csv", "history.csv", "policy-preview")
}
MEMES = 10


@pytest.fixture
def space(hub, tmp_path):
    laptop = open_service(tmp_path / "laptop", hub.url).pool
    with Importer(laptop, Unread) as importer:
        importer.add(FoundFile(str(n), lambda n=n: encoded(scenery(n, (200, 150)))) for n in range(MEMES))
    sync_fully(laptop.mirror)
    with running_server(tmp_path / "disk", space_variables(hub)) as server:
        yield server


def labelling(page, server):
    boss = Person(page, server.url, "Label", session_cookie("boss"))
    boss.agree()
    boss.press("q")
    return boss


class DoubleClicker(Person):
    """Notes each change that its page asks for: an endpoint, or an answer that was not sent before."""

    def __init__(self, page, server, tab, name, gesture, changes):
        self.gesture, self.changes, self.sent = gesture, changes, set()
        page.on("request", self.note)
        super().__init__(page, server.url, tab, name and session_cookie(name))

    def note(self, request):
        endpoint = request.url.partition("/labelling/api/")[2].partition("?")[0]
        if endpoint in ("next", "answers"):
            for answer in request.post_data_json["outbox"]:
                if answer["action"] in ("vote", "undo", "report") and json.dumps(answer) not in self.sent:
                    self.sent.add(json.dumps(answer))
                    self.changes.append(answer["action"])
        elif endpoint and endpoint not in READS:
            self.changes.append(endpoint)

    def twice(self, control, *expected):
        control = self.button(control) if isinstance(control, str) else control
        expect(control).to_be_visible()
        before = len(self.changes)
        double_click(control, *self.gesture)
        wait_until(lambda: self.page.wait_for_timeout(100) or len(self.changes) >= before + len(expected))
        assert self.changes[before:] == list(expected)


def double_click_through_labelling(ann):
    ann.twice(ann.tab.get_by_label("I am 18"))
    ann.twice("Continue", "consent", "preferences")
    ann.twice("Try 3 practice memes")
    ann.twice("Show the meme")
    ann.twice("Not hateful")
    ann.twice("Next")
    ann.sees("Practice 2 of 3")
    ann.twice("Skip the practice", "preferences")
    ann.twice(ann.tab.get_by_text("Settings for"))
    ann.twice(ann.tab.get_by_label("Blur each meme"))
    ann.twice("Use these choices", "preferences")
    ann.twice("Not hateful", "vote")
    ann.twice("Unsure", "vote")
    ann.twice("Undo", "undo")
    ann.twice("Hateful")
    for name in ("Religion", "Mocking"):
        ann.twice(ann.tab.locator(".ballot").get_by_label(name).first)
    ann.twice("Save as hateful", "vote")
    ann.twice("Skip")
    ann.twice("I would rather not look", "vote")
    for _ in range(2):
        ann.twice("Report")
        ann.twice(ann.tab.locator(".reasons button").first, "report")


def double_click_through_managing(boss):
    boss.twice("Reported (2)")
    boss.twice("Put back in the queue", "owner/dismiss")
    boss.twice("Take down")
    boss.twice("Erase the meme", "owner/take-down")
    boss.twice(f"All memes ({MEMES - 1})")
    boss.twice("Ruling: Hateful", "owner/rule")
    boss.twice("Gold: Hateful", "owner/gold")
    boss.twice("Block", "owner/block")
    boss.twice("Unblock", "owner/block")
    boss.tab.get_by_label("Admit a Hugging Face user").fill("dan")
    boss.twice("Invite", "owner/invite")
    boss.tab.get_by_label("Guidelines, version 1").fill("Be fair.")
    boss.twice(boss.tab.get_by_label("Anyone with a Hugging Face account"))
    boss.twice("Use these rules", "owner/rules", "owner/guidelines")
    boss.tab.locator("input[type=file]").set_input_files({"name": "a.png", "mimeType": "", "buffer": b"a"})
    held = []
    boss.page.route("**/owner/activity", lambda route: held.append(route))
    boss.twice("Add to the pool")
    boss.page.unroute("**/owner/activity")
    wait_until(lambda: boss.page.wait_for_timeout(500) or "owner/upload" in boss.changes)
    assert boss.changes.count("owner/upload") == 1
    boss.twice(boss.tab.get_by_text("Change the policy"))
    text = boss.tab.get_by_label("Or edit it here")
    text.fill(text.input_value().replace("Be fair.", "Be kind."))
    boss.twice("Preview")
    boss.twice("Use this policy", "owner/policy")


def double_click_through_a_first_visit(owner):
    owner.tab.get_by_label("Your name").fill("eve")
    owner.twice("Start", "sign-in")
    owner.agree()
    owner.press("q")
    owner.twice("Label the examples", "owner/examples")
    assert owner.meme()
    owner.twice("Sign out", "sign-out")


@pytest.mark.parametrize("gesture", DOUBLE_CLICKS, ids=str)
def test_a_double_click_on_any_control_does_one_thing(new_page, space, service, tmp_path, gesture):
    changes, window = [], TOUCH if gesture[1] else DESKTOP
    ann, bob, boss = (
        DoubleClicker(new_page(**window), space, tab, name, gesture, changes)
        for name, tab in {"ann": "Label", "bob": "Label", "boss": "Manage"}.items()
    )
    for person in (ann, bob):
        person.twice("Ask to join", "join")
    expect(boss.tab.get_by_role("button", name="Admit")).to_have_count(2)
    for _ in range(2):
        boss.twice("Admit", "owner/admit")
    double_click_through_labelling(ann)
    double_click_through_managing(boss)
    ann.twice("Withdraw my answers")
    ann.twice("Erase my answers", "withdraw")

    with running_server(tmp_path / "own") as laptop:
        double_click_through_a_first_visit(
            DoubleClicker(new_page(**window), laptop, "Label", None, gesture, changes)
        )
    # test_score_gestures.py and test_shared_queue.py, in tests/web, double-click on these.
    elsewhere = {"rulings/add", "queue/sync", "owner/share"}
    assert set(Api(service, "127.0.0.1", Unread).endpoints) - READS - set(changes) == elsewhere


def votes_in(server):
    return [vote for result in read_results(open_pool(server.home).store) for vote in result.votes]


def test_a_key_answers_only_a_meme_that_has_been_seen(new_page, space):
    boss = labelling(new_page(**DESKTOP), space)
    first = boss.meme()
    look(boss.page)
    press_at_once(boss.page, " n")
    boss.sees("only just come up")
    look(boss.page)
    press_at_once(boss.page, "nr1")
    assert boss.meme([first])
    boss.sees("You: 1 answer")
    boss.sees("Is this meme hateful?")
    assert [vote.meme for vote in votes_in(space)] == [first]
    assert not open_pool(space.home).store.memes.count_by_state()["reported"]


def test_undo_brings_back_what_was_typed_and_ticked(new_page, space):
    boss = labelling(new_page(**DESKTOP), space)
    first = boss.meme()
    boss.press("Space h 3 d m o")
    boss.page.keyboard.type("a long note")
    boss.press("Enter Enter")
    second = boss.meme([first])
    boss.press("z")
    assert boss.meme([second]) == first
    boss.press("Space")
    expect(boss.tab.get_by_label("A note for the owner")).to_have_value("a long note")
    boss.press("h 1 Enter")
    wait_until(lambda: [len(vote.details["targets"]) for vote in votes_in(space)] == [2])
    assert votes_in(space)[0].note == "a long note"


def test_a_picture_that_failed_is_fetched_again_and_comes_blurred(new_page, space):
    page = new_page(**DESKTOP)
    page.route("**/api/picture", lambda route: route.abort())
    boss = labelling(page, space)
    boss.sees("could not be reached")
    page.unroute("**/api/picture")
    assert boss.meme()


def test_on_a_phone_a_message_covers_no_button(new_page, space):
    boss = labelling(new_page(**PHONE), space)
    boss.meme()
    boss.press("Space h")
    save, notice = boss.button("Save as hateful"), boss.tab.locator(".notice")
    save.evaluate("button => button.scrollIntoView({ block: 'end' })")
    boss.press("Enter")
    expect(notice).to_have_text("Answer “Who is attacked?” first.")
    expect(notice).to_be_in_viewport(ratio=0.9)
    assert save.bounding_box()["y"] + save.bounding_box()["height"] <= notice.bounding_box()["y"]


def test_manage_follows_the_pool_and_leaves_the_owners_work_alone(new_page, space):
    labeller = labelling(new_page(**DESKTOP), space)
    boss = Person(new_page(**DESKTOP), space.url, "Manage", session_cookie("boss"))
    boss.click("Reported (0)")
    boss.tab.get_by_label("Guidelines, version 1").fill("Half written")
    reported = labeller.meme()
    labeller.press("r 2")
    boss.sees("Reported (1)")
    boss.sees("It exposes a private person")

    boss.click("Show the picture")
    ruling = boss.button("Ruling: Hateful")
    expect(boss.tab.get_by_alt_text("The meme")).to_be_visible()
    ruling.focus()
    labeller.meme([reported])
    labeller.press("Space n")
    boss.sees("Disputes (1)")
    expect(boss.tab.get_by_role("row").last.get_by_role("cell").nth(2)).to_have_text("1")
    assert ruling.evaluate("button => button.matches(':focus')")
    assert boss.tab.get_by_alt_text("The meme").is_visible()
    expect(boss.tab.get_by_label("Guidelines, version 1")).to_have_value("Half written")
    boss.click("Disputes (1)")
    boss.sees("Nobody is left to vote on it")


def test_a_file_that_did_not_arrive_stays_listed_until_that_very_file_is_added(new_page, space):
    boss = Person(new_page(**DESKTOP), space.url, "Manage", session_cookie("boss"))

    def add(content):
        with boss.page.expect_request("**/owner/upload?*"):
            boss.upload("image.png", content)

    boss.page.route("**/owner/upload?*", lambda route: route.abort())
    add(b"the first")
    boss.sees("1 file did not reach the pool")
    add(b"the other")
    boss.sees("2 files did not reach the pool")
    boss.page.unroute("**/owner/upload?*")
    add(b"the first")
    boss.sees("1 file did not reach the pool")
