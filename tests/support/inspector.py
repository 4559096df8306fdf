"""A moderator at the Inspect tab."""

import re

from playwright.sync_api import expect

from tests.support.gestures import click_afresh
from tests.support.moderator import part

HATE = "immigrants are vermin and must be driven out"
SMALL_PHONE = {"viewport": {"width": 390, "height": 664}}


def see_why(page):
    page.get_by_role("button", name="See why").click()
    return explained(page)


def explained(page):
    """Wait until the Inspect tab has a report to give, and return the tab."""
    tab = page.locator("#inspect-tab")
    expect(tab.get_by_role("button", name="Download report")).to_be_enabled()
    return tab


def inspect_example(page, title):
    page.get_by_role("button", name=f"Example: {title}").click()
    return see_why(page)


def open_fold(tab, name):
    """Open one of the folds under "For researchers"."""
    tab.get_by_text("For researchers").click()
    click_afresh(tab.get_by_text(name))


def open_tab(page, name):
    page.get_by_role("tab", name=name).press("Enter")


def correct(tab, box, text):
    field = tab.get_by_label(re.compile(f"^{box}"))
    field.fill(text)
    field.press("Enter")


def score_on(tab):
    return float(tab.locator(".mm-verdict").get_attribute("data-score"))


def downloaded_report(page):
    with page.expect_download() as download:
        click_afresh(page.get_by_role("button", name="Download report"))
    report = page.context.new_page()
    report.set_content(download.value.path().read_text(encoding="utf-8"))
    return report


def all_say(page, verdict):
    """Check that the list, the open Inspect tab and its report give this verdict, and one score."""
    for place in (part(page, "verdict"), page.locator("#inspect-tab")):
        expect(place.locator(".mm-verdict")).to_have_attribute("data-verdict", verdict)
    tab = explained(page)
    report = downloaded_report(page)
    expect(report.locator(".mm-verdict")).to_have_attribute("data-verdict", verdict)
    assert score_on(part(page, "verdict")) == score_on(tab) == score_on(report)
    return report
