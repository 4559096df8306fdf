"""On a phone, each new score comes on screen, and nothing floats over a button."""

import pytest
from playwright.sync_api import expect

from meme_models.common.examples import FLAGGED, example_folder
from tests.support.inspector import HATE, SMALL_PHONE, correct, explained, inspect_example
from tests.support.moderator import PICKER, part

UNCOVERED = """(node) => {
    const { left, top, width, height } = node.getBoundingClientRect();
    const isOnTop = (y) => node.contains(document.elementFromPoint(left + width / 2, y));
    return isOnTop(top + 2) && isOnTop(top + height - 2);
}"""
FLOATING = """(tab) => [...tab.querySelectorAll("[role=status], [role=alert]")]
    .filter((line) => ["fixed", "sticky"].includes(getComputedStyle(line).position))
    .map((line) => line.textContent)"""


def is_on_screen(line):
    expect(line).to_be_in_viewport(ratio=0.99)
    line.page.wait_for_function(UNCOVERED, arg=line.element_handle())


def scroll_to_top(locator):
    locator.evaluate("node => node.scrollIntoView()")


def test_the_score_of_an_upload_is_on_screen(open_app):
    page = open_app(**SMALL_PHONE)
    for name, headline in {FLAGGED: "Likely hateful", "cat-meeting.jpg": "Likely not hateful"}.items():
        scroll_to_top(page.locator(".mm-drop"))
        page.set_input_files(PICKER, example_folder() / name)
        expect(part(page, "verdict")).to_contain_text(headline)
        is_on_screen(part(page, "verdict").locator(".mm-chance"))
    assert page.locator("#score-tab").evaluate(FLOATING) == []


@pytest.mark.parametrize("name", ["score", "inspect"])
def test_the_score_of_a_correction_is_on_screen(open_app, name):
    page = open_app(**SMALL_PHONE)
    page.get_by_role("button", name="Example: A cat", exact=True).click()
    if name == "inspect":
        page.get_by_role("button", name="See why").click()
        explained(page)
    tab = page.locator(f"#{name}-tab")
    expect(tab.locator(".mm-verdict")).to_be_visible()
    scroll_to_top(tab.locator("[data-part=caption]"))
    correct(tab, "Caption", HATE)
    expect(tab.locator(".mm-headline:visible")).to_contain_text("Likely hateful")
    is_on_screen(tab.locator(".mm-headline:visible"))
    is_on_screen(tab.locator(".mm-chance"))


def test_the_score_without_a_struck_word_is_on_screen_and_covers_nothing(open_app):
    page = open_app(**SMALL_PHONE)
    tab = inspect_example(page, "A mild attack")
    word = tab.get_by_role("button", name="IMMIGRANTS")
    word.evaluate("node => node.scrollIntoView({ block: 'end' })")
    word.click()
    expect(tab).to_contain_text("What if these words were gone")
    assert tab.evaluate(FLOATING) == []
    is_on_screen(tab.locator("[data-what-if]", has_text="→"))
    is_on_screen(word)
