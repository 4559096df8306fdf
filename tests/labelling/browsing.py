"""A person at the Label and Manage tabs, in a real browser."""

import re

from playwright.sync_api import expect

from tests.labelling.support import DATASET, KEY, OAUTH_SECRET
from tests.support.gestures import click_afresh, look

DESKTOP = {"viewport": {"width": 1280, "height": 800}}
PHONE = {"viewport": {"width": 375, "height": 700}}
DARK = {"color_scheme": "dark"}


def space_variables(hub):
    """A Space that "boss" owns."""
    return hub.environment() | {
        **{"SYSTEM": "spaces", "SPACE_ID": "owner/space", "MEME_MODELS_OWNERS": "boss"},
        **{"OAUTH_CLIENT_ID": "id", "OAUTH_CLIENT_SECRET": OAUTH_SECRET, "OAUTH_SCOPES": "openid profile"},
        **{"OPENID_PROVIDER_URL": hub.url, "MEME_MODELS_KEY": KEY, "MEME_MODELS_DATASET": DATASET},
    }


class Person:
    def __init__(self, page, url, tab, cookie=None):
        self.page = page
        # On a Space, Gradio's page asks other hosts for its frame's script and header.
        page.context.route(re.compile(r"^https?://(?!127\.0\.0\.1[:/])"), lambda route: route.abort())
        if cookie:
            page.context.add_cookies([{"name": "session", "value": cookie, "url": url}])
        # Only an owner has a button for Manage, but anyone can sign in at its address.
        page.goto(f"{url}/?tab=manage" if tab == "Manage" else url)
        self.open(tab)

    def open(self, tab):
        self.page.get_by_role("tab", name=tab).press("Enter")
        self.tab = self.page.locator(f"meme-{tab.lower()}")
        self.with_header = self.tab.or_(self.page.locator("meme-account"))

    def sees(self, text):
        """Each screen must also fit the window's width."""
        expect(self.with_header.get_by_text(text).filter(visible=True).first).to_be_visible()
        assert self.page.evaluate("document.documentElement.scrollWidth <= innerWidth")

    def press(self, keys):
        for key in keys.split():
            look(self.page)
            self.page.keyboard.press(key)

    def button(self, name):
        return self.with_header.get_by_role("button", name=name, exact=True).first

    def click(self, name):
        click_afresh(self.button(name))

    def upload(self, name, content):
        self.tab.locator("input[type=file]").set_input_files(
            {"name": name, "mimeType": "", "buffer": content}
        )
        self.click("Add to the pool")

    def agree(self):
        self.sees("Content warning")
        assert not self.tab.locator("img").count()
        self.press("a Enter")
        self.sees("What counts as hateful")
        self.press("Enter")
        self.sees("Practice 1 of 3")

    def meme(self, other_than=()):
        """Waits for the next meme, and returns its id."""
        picture = self.tab.locator("img[data-meme]" + "".join(f":not([data-meme='{m}'])" for m in other_than))
        expect(self.tab.locator(".blurred").filter(has=self.page.locator("img"))).to_be_visible()
        return picture.get_attribute("data-meme")

    def label(self, count, keys_for):
        seen = []
        for _ in range(count):
            seen.append(self.meme(seen[-1:]))
            self.press(f"Space {keys_for(seen[-1])}")
        return seen
