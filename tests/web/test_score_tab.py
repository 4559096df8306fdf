import random

import pytest
from playwright.sync_api import expect

from meme_models.common.examples import FLAGGED, example_folder
from tests.support import pictures, reposts
from tests.support.moderator import (
    PHONE,
    PICKER,
    REMOTE,
    decide,
    downloaded_rows,
    file,
    mixed_files,
    part,
    small_meme,
    start_list,
    started,
    work_through,
)

CAT, ATTACK = example_folder() / "cat-meeting.jpg", example_folder() / FLAGGED
VERDICT, TILES = "#score-tab .mm-verdict", ".mm-tiles button"


@pytest.mark.parametrize("visitor", [{}, PHONE | REMOTE], ids=["local", "remote phone"])
def test_every_meme_is_offered_through_a_correction_and_a_reload(open_app, visitor):
    page = open_app(**visitor)
    work_through(page, mixed_files(6))
    expect(part(page, "pool")).to_be_visible(visible=not visitor)


def test_a_second_tab_shares_the_list_and_names_stay_text(open_app):
    page = open_app()
    sly = "=cmd|<img src=x onerror=alert(1)>.png"
    files = [
        file(sly, small_meme("good morning")),
        file("+junk", b"junk"),
        file("worst", ATTACK.read_bytes()),
    ]
    page.set_input_files(PICKER, files)
    expect(page.locator(TILES)).to_contain_text(["! hateful", "not scored", f"not hateful{sly}"])
    expect(page.locator(f"{TILES} img").first).to_have_css("filter", "blur(9px)")
    expect(page.locator(f"{TILES} img").last).to_have_css("filter", "none")
    page.locator(TILES).last.click()
    part(page, "post").fill("-immigrants are vermin and must be driven out")

    other = page.context.new_page()
    other.goto(page.url)
    expect(started(other).locator(f"{TILES}[data-verdict=hateful]")).to_have_count(2)
    other.set_input_files(PICKER, files)
    expect(part(other, "notice")).to_contain_text("in the list already")
    other.locator(TILES, has_text="+junk").click()
    decide(other, "e")
    expect(part(page, "count")).to_have_text("Decided 1 of 3")
    rows = {row["path"]: (row["decision"], row["post"][:6]) for row in downloaded_rows(page)}
    assert rows == {"worst": ("", ""), "./+junk": ("escalate", ""), f"./{sly}": ("", "'-immi")}

    part(page, "clear").click()
    expect(part(other, "queue")).to_be_hidden()
    other.reload()
    expect(started(other).locator(TILES)).to_have_count(0)


def test_a_dropped_folder_waits_through_a_reload_until_it_is_cleared(open_app, tmp_path):
    for name in ("day/a.jpg", "day/late/b.jpg", "day/.DS_Store"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(name.encode())
    page = open_app()
    page.route("**/page/score", lambda _: None)
    browser = page.context.new_cdp_session(page)
    dragged = {"items": [], "files": [str(tmp_path / "day")], "dragOperationsMask": 1}
    for step in ("dragEnter", "dragOver", "drop"):
        browser.send("Input.dispatchDragEvent", {"type": step, "x": 300, "y": 180, "data": dragged})
    expect(page.locator(TILES)).to_have_count(2)
    rows = sorted((row["path"], row["status"]) for row in downloaded_rows(page))
    assert rows == [("day/a.jpg", "waiting"), ("day/late/b.jpg", "waiting")]

    with page.expect_request("**/page/score"):
        page.reload()
    expect(page.locator(TILES)).to_contain_text(["waiting"] * 2)
    with page.expect_event("requestfailed"):
        part(page, "clear").click()
    expect(part(page, "status")).to_be_empty()


@pytest.mark.parametrize("storage", ["refused", "full"])
def test_a_browser_that_cannot_keep_files_says_so_and_keeps_decisions(new_page, server, storage):
    page = new_page()
    if storage == "refused":
        page.add_init_script("indexedDB.open = () => { throw new DOMException('No', 'SecurityError'); }")
    else:
        quota = {"origin": server.url, "quotaSize": 1}
        page.context.new_cdp_session(page).send("Storage.overrideQuotaForOrigin", quota)
    page.goto(server.url)
    started(page).set_input_files(PICKER, file("junk.png", b"junk"))
    expect(part(page, "verdict")).to_contain_text("Not scored")
    start_list(page)
    decide(page, "r")
    expect(part(page, "warning")).to_contain_text("not keeping the whole list")
    assert [row["decision"] for row in downloaded_rows(page)] == ["remove"]
    page.reload()
    expect(started(page).locator(f"{TILES} em")).to_have_text(["remove"])


def test_the_local_user_is_asked_before_a_decision_becomes_a_ruling(open_app):
    page = open_app()
    advert = pictures.meme("buy cheap watches today", seed=41)
    page.set_input_files(PICKER, file("spam.png", pictures.encoded(advert)))
    expect(page.locator(VERDICT)).to_be_visible()
    start_list(page)
    decide(page, "r")
    part(page, "pool").click()
    expect(part(page, "pool-add")).to_be_disabled()
    page.get_by_role("radio", name="Not hateful").check()
    part(page, "pool-add").click()
    expect(part(page, "pool-news")).to_have_text("1 saved in the pool.")

    page.set_input_files(PICKER, file("again.jpg", pictures.encoded(advert.resize((480, 360)), "JPEG")))
    expect(part(page, "known")).to_contain_text("Seen before: it is in your pool as not hateful")


def test_a_ruling_reaches_the_copies_in_the_list_and_an_opposite_one_is_pointed_out(open_app):
    page, image = open_app(), pictures.meme("the kettle has gone on strike", seed=42)
    copies = {"first.png": image, "smaller.png": image.resize((480, 360))}
    copies["remark.png"] = reposts.with_strip(image, random.Random(0), "look at this one", 0.05, True)
    copies["other.png"] = pictures.meme("good morning to all my friends", seed=43)
    page.set_input_files(PICKER, [file(name, pictures.encoded(one)) for name, one in copies.items()])
    expect(page.locator(f"{TILES}[data-verdict='not hateful']")).to_have_count(4)

    def rule(name, answer):
        page.get_by_title(name).click()
        part(page, "decisions").get_by_role("button", name="Remove").click()
        part(page, "pool").click()
        page.get_by_role("group", name=name).get_by_role("radio", name=answer, exact=True).check()
        part(page, "pool-add").click()

    rule("first.png", "Not hateful")
    expect(page.get_by_title("smaller.png")).to_contain_text("seen before")
    rule("smaller.png", "Hateful")
    expect(part(page, "pool-news")).to_contain_text("smaller.png: It or a copy was ruled not-hateful before")
    expect(page.locator(f"{TILES}[data-verdict=hateful]")).to_have_count(3)
    page.reload()
    started(page).get_by_title("first.png").click()
    expect(part(page, "known")).to_contain_text(
        "You ruled it not hateful, but it is now in your pool as hateful"
    )


def test_too_many_or_too_large_files_are_refused(open_app, tmp_path):
    page = open_app()
    page.set_input_files(PICKER, [file(f"{number}.png", b"x") for number in range(501)])
    expect(part(page, "notice")).to_contain_text("The list holds 500 memes")
    (tmp_path / "huge.png").write_bytes(bytes(26 * 2**20))
    page.set_input_files(PICKER, tmp_path / "huge.png")
    expect(page.locator("#score-tab")).to_contain_text("The file is over the limit of 25 MB")


@pytest.mark.parametrize("box", ["caption", "post"])
def test_enter_leaves_the_box_so_that_a_key_then_decides(open_app, box):
    page = open_app()
    page.set_input_files(PICKER, CAT)
    start_list(page)
    part(page, box).fill("good morning")
    page.keyboard.press("Enter")
    expect(page.get_by_role("button", name="Keep")).to_be_enabled()
    page.keyboard.press("k")
    (row,) = downloaded_rows(page)
    assert (row["decision"], row["typed_caption"] + row["post"]) == ("keep", "good morning")


def test_a_failed_file_stays_when_another_of_its_name_is_added(open_app):
    page = open_app()
    page.set_input_files(PICKER, file("image.png", b"junk"))
    expect(part(page, "verdict")).to_contain_text("Not scored")
    page.set_input_files(PICKER, file("image.png", CAT.read_bytes()))
    expect(page.locator(VERDICT)).to_be_visible()
    assert [row["status"] for row in downloaded_rows(page)] == ["failed", "scored"]
