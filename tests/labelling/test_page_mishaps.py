"""In Chromium: when things happen out of order, the page says what really did."""

import httpx
from playwright.sync_api import expect

from meme_models.labelling.consensus.results import read_results
from meme_models.labelling.importing.finds import FoundFile
from meme_models.labelling.importing.importer import Importer
from meme_models.labelling.sync.saver import sync_fully
from tests.labelling.browsing import DARK, DESKTOP, PHONE, Person
from tests.labelling.support import DATASET, KEY, Unread, open_pool, open_service, page_headers, wait_until
from tests.support.pictures import encoded, scenery
from tests.support.server import free_port, running_server

ACCOUNTS = {
    "MEME_MODELS_ACCOUNTS": "boss:password, ann:password, bob:password",
    "MEME_MODELS_OWNERS": "boss",
    "MEME_MODELS_DATASET": DATASET,
    "MEME_MODELS_KEY": KEY,
}
EMPTY_ZIP = b"PK\x05\x06" + bytes(18)


def picture(number):
    return encoded(scenery(number, (200, 150)))


def sign_in(person, name):
    person.tab.get_by_label("Your name").fill(name)
    person.tab.get_by_label("Password").fill("password")
    person.press("Enter")


def card_of(boss, meme):
    return boss.tab.locator(f"[data-meme='{meme}']")


def undo_and_recall(ann, boss):
    voted = ann.meme()
    ann.press("Space n")
    reported = ann.meme([voted])
    ann.press("r 2")
    ruled = ann.meme([reported])
    ann.press("z")
    ann.sees("cannot be undone. It was a report")

    ann.press("Space n")
    following = ann.meme([ruled])
    card_of(boss, ruled).get_by_label("Ruling: Hateful").click()
    boss.sees("Ruling: hateful.")
    ann.press("z")
    ann.sees("Your last answer is undone")
    assert ann.meme([following]) == ruled
    ann.press("Space u")

    down = ann.meme([ruled])
    card_of(boss, down).get_by_role("button", name="Take down").click()
    boss.click("Erase the meme")
    ann.sees("That meme has been taken out of the queue")
    assert ann.meme([down])
    return voted


def test_undo_takedown_uploads_a_wipe_and_the_next_person(new_page, hub, tmp_path):
    laptop = open_service(tmp_path / "laptop", hub.url).pool
    with Importer(laptop, Unread) as importer:
        importer.add(FoundFile(str(number), lambda number=number: picture(number)) for number in range(6))
    sync_fully(laptop.mirror)
    variables, port = hub.environment() | ACCOUNTS, free_port()

    with running_server(tmp_path / "first disk", variables, port) as server:
        ann = Person(new_page(**PHONE, **DARK), server.url, "Label")
        sign_in(ann, "ann")
        ann.agree()
        ann.press("q")
        boss = Person(new_page(**DESKTOP), server.url, "Manage")
        sign_in(boss, "boss")
        boss.click("All memes (6)")
        voted = undo_and_recall(ann, boss)
        assert read_results(open_pool(server.home).store, [voted])[0].votes

        hub.fail("/commit/", 503, times=10_000)
        for number in (6, 7):
            boss.upload(f"{number}.png", picture(number))
            boss.sees(f"All memes ({number})")
        boss.upload("empty.zip", EMPTY_ZIP)
        boss.sees("empty.zip: ")
        card_of(boss, voted).get_by_label("Gold: Hateful").click()
        expect(card_of(boss, voted)).to_contain_text("it takes no ruling")
        boss.sees("not yet saved in the dataset")
        server.process.kill()
    hub.faults.clear()

    with running_server(tmp_path / "second disk", variables, port) as server:
        boss.sees("3 files did not reach the pool")
        boss.sees("7.png")
        expect(boss.tab).not_to_contain_text("Everything is saved")
        store = open_pool(server.home).store
        wait_until(lambda: store.memes.state(voted) == "gold")

        ann.page.reload()
        ann.open("Label")
        ann.tab.get_by_text("Settings for").click()
        ann.click("Withdraw my answers")
        ann.click("Erase my answers")
        ann.sees("Content warning")
        ann.sees("Your answers are erased")
        ann.click("Sign out")
        sign_in(ann, "bob")
        ann.sees("Settings for bob")
        expect(ann.tab.get_by_text("Your answers are").filter(visible=True)).to_have_count(0)


def sign_in_and_out(server, name):
    """A sign-out is saved at once."""
    api, form = f"{server.url}/labelling/api", {"name": name, "password": "password"}
    token = httpx.post(f"{api}/sign-in", json=form, headers={"x-meme-models": "-"}, timeout=60).json()[
        "token"
    ]
    headers = page_headers(server.url, {"x-meme-models": token})
    httpx.post(f"{api}/sign-out", headers=headers, timeout=60).raise_for_status()


def test_manage_says_first_of_all_that_saving_fails_and_why(new_page, hub, tmp_path):
    with running_server(tmp_path, hub.environment() | ACCOUNTS) as server:
        boss = Person(new_page(**PHONE, **DARK), server.url, "Manage")
        sign_in(boss, "boss")
        boss.sees("Everything is saved")
        refusal = {"X-Error-Message": "Invalid credentials in Authorization header"}
        hub.fail("/api/datasets/", 401, times=10_000, headers=refusal)
        sign_in_and_out(server, "ann")
        alert = boss.tab.get_by_role("alert")
        expect(alert).to_contain_text("Saving is failing")
        expect(alert).to_contain_text("HF_TOKEN has expired")
        assert alert.bounding_box()["y"] < boss.tab.get_by_text("Progress").bounding_box()["y"]
        hub.faults.clear()
        expect(boss.tab.get_by_text("Saving is failing")).to_have_count(0)


def test_a_late_picture_or_refresh_leaves_the_focus_where_the_owner_put_it(new_page, hub, tmp_path):
    laptop = open_service(tmp_path / "laptop", hub.url).pool
    with Importer(laptop, Unread) as importer:
        importer.add([FoundFile("only", lambda: picture(0))])
    sync_fully(laptop.mirror)
    with running_server(tmp_path / "disk", hub.environment() | ACCOUNTS) as server:
        boss, held = Person(new_page(**DESKTOP), server.url, "Manage"), []
        sign_in(boss, "boss")
        boss.click("All memes (1)")
        boss.page.route("**/owner/picture", lambda route: held.append(route))
        boss.click("Show the picture")
        ruling = boss.tab.get_by_label("Ruling: Not hateful")
        ruling.focus()
        wait_until(lambda: boss.page.wait_for_timeout(20) or held)
        held[0].continue_()
        expect(boss.tab.get_by_alt_text("The meme")).to_be_visible()
        assert ruling.evaluate("button => button.matches(':focus')")

        with boss.page.expect_response("**/owner/memes") as listed:
            boss.tab.get_by_role("button", name="Refresh").dispatch_event("click")
        listed.value.finished()
        boss.page.wait_for_timeout(300)
        assert boss.tab.get_by_alt_text("The meme").is_visible()
        boss.press("Enter")
        boss.sees("Ruling: not hateful.")
