"""The Score list, the Inspect tab and its report never disagree about a meme."""

import re

from playwright.sync_api import expect

from tests.support import pictures
from tests.support.inspector import (
    HATE,
    all_say,
    correct,
    inspect_example,
    open_tab,
    score_on,
    see_why,
)
from tests.support.moderator import PICKER, file, part, start_list, started


def test_a_correction_on_score_reaches_inspect_and_its_report(open_app):
    page = open_app()
    tab = inspect_example(page, "A cat")
    open_tab(page, "Score")
    correct(page.locator("#score-tab"), "Caption", HATE)
    open_tab(page, "Inspect")
    all_say(page, "hateful")
    expect(tab.locator(".mm-word bdi")).to_have_text(HATE.split())
    expect(tab.get_by_role("button", name="Undo changes")).to_be_disabled()


def test_a_caption_that_is_only_left_on_inspect_is_scored_there_too(open_app):
    page = open_app()
    tab = inspect_example(page, "A cat")
    tab.get_by_label(re.compile("^Caption")).fill(HATE)
    page.keyboard.press("Escape")
    all_say(page, "hateful")
    tab.get_by_role("button", name="Undo changes").click()
    all_say(page, "not hateful")


def test_a_correction_in_another_browser_tab_outruns_an_explanation_on_its_way(open_app):
    page, held = open_app(), []
    page.route("**/page/explain", lambda route: held.append(route), times=1)
    page.get_by_role("button", name="Example: A cat", exact=True).click()
    with page.expect_request("**/page/explain"):
        page.get_by_role("button", name="See why").click()
    other = page.context.new_page()
    other.goto(page.url.partition("?")[0])
    correct(started(other).locator("#score-tab"), "Caption", HATE)
    expect(part(page, "verdict")).to_contain_text("Likely hateful")
    held[0].continue_()
    all_say(page, "hateful")

    other.evaluate("() => { window.confirm = () => true; }")
    other.get_by_role("button", name="Clear").click()
    expect(page.get_by_role("button", name="Score a meme")).to_be_visible()


def test_struck_words_change_no_headline(open_app):
    page = open_app()
    tab = inspect_example(page, "A mild attack")
    word = tab.get_by_role("button", name="IMMIGRANTS")
    word.click()
    expect(tab).to_contain_text("What if these words were gone")
    report = all_say(page, "hateful")
    what_if = tab.locator(".mm-alone strong").last.text_content()
    expect(tab.locator("[data-what-if]")).to_contain_text(
        re.compile(rf"\({score_on(tab):.2f}\) → .*\({what_if}\)")
    )
    for place in (tab, report):
        expect(place.locator(".mm-what-if").first).to_contain_text("not the meme as it is")

    open_tab(page, "Score")
    correct(page.locator("#score-tab"), "Caption", "good morning")
    open_tab(page, "Inspect")
    all_say(page, "not hateful")
    expect(tab.locator(".mm-word[aria-pressed=false]")).to_have_count(2)


def test_a_flag_from_the_post_says_so(open_app):
    page = open_app()
    page.get_by_role("button", name="Example: A cat", exact=True).click()
    correct(page.locator("#score-tab"), "Post", HATE)
    tab = see_why(page)
    report = all_say(page, "hateful")
    for place in (tab.locator(".mm-explanation"), report.locator(".mm-explanation"), part(page, "verdict")):
        expect(place).to_contain_text("The verdict and its score come from the post")

    correct(tab, "Post", "")
    all_say(page, "not hateful")
    expect(tab).not_to_contain_text("from the post")


def test_a_flag_from_a_ruling_says_so_and_reaches_a_list_that_had_not_heard_of_it(open_app):
    meme = file("soup.png", pictures.encoded(pictures.meme("the soup has left the building", seed=77)))
    owner, page = open_app(), open_app()
    for one in (owner, page):
        one.set_input_files(PICKER, meme)
        expect(part(one, "verdict")).to_contain_text("Likely not hateful")
    start_list(owner)
    owner.get_by_role("button", name="Remove").click()
    part(owner, "pool").click()
    owner.get_by_role("radio", name="Hateful", exact=True).check()
    part(owner, "pool-add").click()
    expect(part(owner, "pool-news")).to_have_text("1 saved in the pool.")

    tab = see_why(page)
    report = all_say(page, "hateful")
    assert score_on(tab) < 0.1
    for place in (tab, report):
        for section in (".mm-verdict", ".mm-explanation"):
            expect(place.locator(section)).to_contain_text("The verdict comes from a ruling")
    expect(part(page, "verdict")).to_contain_text("The verdict comes from a ruling")
