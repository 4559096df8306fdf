"""In Chromium: on Score and Inspect, one gesture makes one action, and only on a meme that has been seen."""

from functools import partial

import pytest
from playwright.sync_api import expect

from tests.support.gestures import DOUBLE_CLICKS, TOUCH, double_click, look, press_at_once
from tests.support.moderator import PICKER, decide, downloaded_rows, file, part, small_meme

TILES = ".mm-tiles button"


def listed(page, captions, junk=0):
    files = [file(f"{at}.jpg", small_meme(caption, at + 70)) for at, caption in enumerate(captions)]
    page.set_input_files(PICKER, files + [file(f"junk {at}", b"junk" * (at + 1)) for at in range(junk)])
    expect(page.locator(f"{TILES}:not([data-verdict=waiting])")).to_have_count(len(captions) + junk)
    return page


def decided(page):
    return int(part(page, "count").text_content().split()[1])


@pytest.mark.parametrize(("gap", "touch"), DOUBLE_CLICKS)
def test_a_double_click_on_any_control_does_one_thing(open_app, gap, touch):
    page = listed(open_app(**TOUCH if touch else {}), [f"tea for {gap + at} guests" for at in range(4)], 2)
    twice, requests = partial(double_click, gap_ms=gap, touch=touch), []
    page.on("request", lambda request: requests.append(request.url.rpartition("/")[2]))
    page.on("download", lambda download: requests.append(download.suggested_filename))

    def button(name):
        return page.get_by_role("button", name=name, exact=True).filter(visible=True)

    def does_once(control, request):
        requests.clear()
        twice(control)
        while request not in requests:
            page.wait_for_timeout(100)
        assert requests.count(request) == 1

    twice(button("Take off the list"))
    expect(page.locator(TILES)).to_have_count(5)
    for count, name in enumerate(("Keep", "Remove", "Escalate"), 1):
        twice(button(name))
        assert decided(page) == count
    twice(button("Undo"))
    assert decided(page) == 2
    twice(part(page, "veil"))
    assert part(page, "veil").is_checked()
    part(page, "post").fill("for my friends")
    does_once(button("Score again"), "score")
    does_once(button("Download CSV"), "memes.csv")

    twice(part(page, "pool"))
    twice(page.get_by_role("radio", name="Not hateful"))
    does_once(part(page, "pool-add"), "add")
    assert (decided(page), part(page, "pool-dialog").is_visible()) == (2, False)
    # The ruling has all four memes scored again, and Inspect would ask anew for one that is on show.
    while requests.count("score") < 4:
        page.wait_for_timeout(100)
    expect(page.locator("#score-tab")).not_to_contain_text("Scoring:")

    does_once(button("See why"), "explain")
    word = page.locator("#inspect-tab").get_by_role("button", name="TEA")
    does_once(word, "explain")
    expect(word).to_have_attribute("aria-pressed", "true")
    # Its reply scrolls the page, which would take the next button from under the pointer.
    expect(page.locator("#inspect-tab [data-part=explanation]")).to_have_attribute("aria-busy", "false")
    twice(button("Undo changes"))
    expect(word).to_have_attribute("aria-pressed", "false")

    page.get_by_role("tab", name="Score").click()
    twice(page.locator(".mm-examples button").first)
    expect(page.locator(TILES)).to_have_count(6)
    page.on("dialog", lambda dialog: (requests.append("question"), dialog.accept()))
    does_once(button("Clear"), "question")
    expect(page.locator(TILES)).to_have_count(0)


def test_a_key_decides_only_a_meme_that_has_been_on_screen(open_app):
    page = listed(open_app(), ["good morning", "immigrants do not belong here", "time for tea", "lovely day"])
    look(page)
    press_at_once(page, "kk", gap_ms=300)
    assert decided(page) == 1
    expect(part(page, "last")).to_contain_text("only just come up")

    look(page)
    press_at_once(page, ["ArrowRight", "r"])
    assert decided(page) == 1

    look(page)
    page.get_by_role("button", name="Keep", exact=True).focus()
    for _ in range(3):
        page.keyboard.down("Enter")
        look(page)
    page.keyboard.up("Enter")
    assert decided(page) == 2

    page.set_viewport_size({"width": 1280, "height": 200})
    page.evaluate("scrollTo(0, document.body.scrollHeight)")
    page.keyboard.press("ArrowLeft")
    page.wait_for_timeout(1000)
    expect(part(page, "meme")).not_to_be_in_viewport()
    page.keyboard.press("e")
    expect(part(page, "meme")).to_be_in_viewport()
    assert not page.locator(f"{TILES} em", has_text="escalate").count()
    decide(page, "e")
    assert "escalate" in [row["decision"] for row in downloaded_rows(page)]
