"""In Chromium, in each way of signing in: a tab acts only for the person it shows, and signing out holds."""

import re
from contextlib import contextmanager

import httpx
import pytest
from playwright.sync_api import expect

from meme_models.labelling.importing.finds import FoundFile
from meme_models.labelling.importing.importer import Importer
from meme_models.labelling.store.events import Ruling, Takedown, Vote, Withdraw
from meme_models.labelling.sync.saver import sync_fully
from tests.labelling.browsing import DARK, DESKTOP, PHONE, Person
from tests.labelling.oauth import oauth_provider
from tests.labelling.support import DATASET, KEY, Unread, open_pool, open_service, page_headers, wait_until
from tests.support.moderator import PICKER, file, part, small_meme, start_list, started
from tests.support.pictures import encoded, scenery
from tests.support.server import free_port, owner_link, running_server

OWNERS = {"MEME_MODELS_OWNERS": "ann, bob"}
MODES = {
    "name": {},
    "password": {"MEME_MODELS_ACCOUNTS": "ann:password, bob:password"},
    "link": {"MEME_MODELS_API_KEYS": "bot:0123456789abcdef"},
    "huggingface": {},
}


class Site:
    def __init__(self, mode, variables, provider, disks):
        self.mode, self._variables, self._provider, self._disks = mode, variables, provider, disks
        self._port = free_port()

    @contextmanager
    def on_a_new_disk(self):
        with running_server(self._disks.mktemp("disk"), self._variables, self._port) as self.server:
            self.url, self.log = self.server.url, open_pool(self.server.home).store.log
            yield

    def sign_in(self, page, name, tab):
        """In a new tab of that page's browser, if the page is in use."""
        page = page if page.url == "about:blank" else page.context.new_page()
        if self.mode == "link":
            wait_until(lambda: "sign-in link" in self._call("state", {}).json().get("closed", ""))
            page.goto(owner_link(self.server))
            page.wait_for_url(f"{self.url}/")
        person = Person(page, self.url, tab)
        if self.mode == "huggingface":
            self._provider.user = name
            person.click("Sign in with Hugging Face")
        else:
            person.tab.get_by_label("Your name").fill(name)
            if self.mode == "password":
                person.tab.get_by_label("Password").fill("password")
            person.press("Enter")
        person.sees(f"Signed in as {name}")
        return person

    def switch(self, person, name, tab):
        """The next person finds the browser's sign-in gone, as when it has run out, and signs in."""
        person.page.evaluate("localStorage.removeItem('meme-models:session')")
        person.page.context.clear_cookies()
        return self.sign_in(person.page, name, tab)

    def copy_of_session(self, person):
        cookies = "; ".join(f"{one['name']}={one['value']}" for one in person.page.context.cookies())
        token = person.page.evaluate("localStorage['meme-models:session'] ?? '-'")
        return page_headers(self.url, {"X-Meme-Models": token} | ({"Cookie": cookies} if cookies else {}))

    def gives_votes_to(self, copy):
        return self._call("owner/votes.csv", copy).is_success

    def _call(self, endpoint, headers):
        url = f"{self.url}/labelling/api/{endpoint}"
        return httpx.post(url, headers={"X-Meme-Models": "-"} | headers, timeout=60)


@pytest.fixture
def site(request, hub, tmp_path, tmp_path_factory):
    laptop = open_service(tmp_path / "laptop", hub.url).pool
    with Importer(laptop, Unread) as importer:
        importer.add(
            FoundFile(str(seed), lambda seed=seed: encoded(scenery(seed, (200, 150)))) for seed in range(4)
        )
    sync_fully(laptop.mirror)
    variables = hub.environment() | {"MEME_MODELS_DATASET": DATASET, "MEME_MODELS_KEY": KEY} | OWNERS
    with oauth_provider() as provider:
        variables |= provider.variables if request.param == "huggingface" else MODES[request.param]
        yield Site(request.param, variables, provider, tmp_path_factory)


def in_modes(*modes):
    return pytest.mark.parametrize("site", modes, indirect=True)


@contextmanager
def asleep(*people):
    """As a tab in the background may be, it is slow to learn who is signed in."""
    held = []
    for person in people:
        person.page.route("**/api/state", lambda route: held.append(route))
    yield
    for route in held:
        route.continue_()
    for person in people:
        person.page.unroute("**/api/state")


def start_labelling(person):
    person.agree()
    person.press("q")
    return person


def open_withdrawal(person):
    person.tab.get_by_text("Settings for").click()
    person.click("Withdraw my answers")


@in_modes(*MODES)
def test_tabs_left_open_as_ann_do_nothing_as_bob(site, new_page):
    with site.on_a_new_disk():
        ann = start_labelling(site.sign_in(new_page(**DESKTOP), "ann", "Label"))
        leaving, managing = (
            Person(ann.page.context.new_page(), site.url, tab) for tab in ("Label", "Manage")
        )
        open_withdrawal(leaving)
        managing.click("All memes (4)")
        managing.click("Take down")
        ann.meme()
        ann.press("Space")
        ann.page.route("**/api/recalled", lambda route: route.fulfill(json={}))

        with asleep(ann, leaving, managing):
            bob = start_labelling(site.switch(ann, "bob", "Label"))
            bob.label(1, lambda _: "u")
            bob.sees("You: 1 answer")
            for stale, erase in ((leaving, "Erase my answers"), (managing, "Erase the meme")):
                expect(stale.tab.get_by_role("dialog")).to_contain_text("signed in as ann")
                stale.click(erase)
                stale.sees("Nothing was done")
            with ann.page.expect_response("**/api/next"):
                ann.press("n")
        assert [vote.label for vote in site.log.of_kind(Vote)] == ["unsure"]
        assert not site.log.of_kind(Withdraw) and not site.log.of_kind(Takedown)
        for stale in (ann, leaving, managing):
            stale.sees("This page was for ann, but bob has signed in")
            stale.sees("Signed in as bob")
        ann.sees("1 change by ann")
        expect(ann.tab.get_by_text("Settings for")).to_be_hidden()
        ann.click("Go on as bob")
        ann.sees("You: 1 answer")

        open_withdrawal(bob)
        site.switch(leaving, "ann", "Label")
        bob.sees("This page was for bob, but ann has signed in")
        expect(bob.tab.get_by_role("dialog")).to_have_count(0)
        wait_until(lambda: len(site.log.of_kind(Vote)) == 2)
        assert len({vote.annotator for vote in site.log.of_kind(Vote)}) == 2


@in_modes("password", "huggingface")
def test_signing_out_in_a_tab_left_open_as_ann_leaves_bob_signed_in(site, new_page):
    with site.on_a_new_disk():
        ann = site.sign_in(new_page(**DESKTOP), "ann", "Label")
        anns = site.copy_of_session(ann)
        with asleep(ann):
            bobs = site.copy_of_session(site.switch(ann, "bob", "Label"))
            with ann.page.expect_response("**/api/sign-out"):
                ann.click("Sign out")
        ann.sees("This page was for ann, but bob has signed in")
        assert site.gives_votes_to(bobs) and not site.gives_votes_to(anns)


@in_modes("password")
def test_the_rest_of_an_upload_is_not_sent_as_the_next_person(site, new_page):
    with site.on_a_new_disk():
        ann, held = site.sign_in(new_page(**DESKTOP), "ann", "Manage"), []
        ann.page.route(re.compile("owner/upload"), lambda route: held.append(route))
        files = [{"name": f"{number}.png", "mimeType": "", "buffer": b"junk"} for number in range(3)]
        ann.tab.locator("input[type=file]").set_input_files(files)
        ann.click("Add to the pool")
        wait_until(lambda: ann.page.wait_for_timeout(20) or held)
        bob = site.switch(ann, "bob", "Manage")
        ann.sees("Signed in as bob")
        held[0].abort()
        site.switch(bob, "ann", "Manage").sees("3 files did not reach the pool")
        assert len(held) == 1


def test_a_ruling_from_the_score_tab_waits_for_whoever_made_it(new_page, tmp_path_factory):
    site = Site("name", {}, None, tmp_path_factory)
    with site.on_a_new_disk():
        ann = site.sign_in(new_page(**DESKTOP), "ann", "Manage")
        ann.open("Score")
        started(ann.page).set_input_files(PICKER, file("tea.jpg", small_meme("time for tea")))
        start_list(ann.page)
        part(ann.page, "decisions").get_by_role("button", name="Keep").click()
        part(ann.page, "pool").click()
        ann.page.get_by_role("radio", name="Not hateful").check()
        with asleep(ann):
            bob = site.switch(ann, "bob", "Manage")
            with ann.page.expect_response("**/rulings/add"):
                part(ann.page, "pool-add").click()
        expect(part(ann.page, "pool-news")).to_contain_text("wait until ann signs in again")
        assert not site.log.of_kind(Ruling)
        site.switch(bob, "ann", "Manage")
        expect(part(ann.page, "pool-news")).to_have_text("1 saved in the pool.")


@in_modes("password", "huggingface")
def test_signing_out_warns_of_unsaved_answers_and_holds_across_a_wipe(site, new_page, hub):
    with site.on_a_new_disk():
        ann = start_labelling(site.sign_in(new_page(**PHONE, **DARK), "ann", "Label"))
        copy = site.copy_of_session(ann)
        hub.fail("/commit/", 503, times=10_000)
        ann.label(1, lambda _: "n")
        ann.click("Sign out")
        ann.sees("1 change by ann is not saved yet")
        ann.click("Cancel")
        assert site.gives_votes_to(copy)
        ann.click("Sign out")
        ann.click("Sign out anyway")
        ann.sees("not saved in the dataset yet")
        assert not site.gives_votes_to(copy)
        assert not ann.page.context.cookies()
        expect(ann.page.locator("meme-account")).not_to_contain_text("for good")
        site.server.process.kill()
    hub.faults.clear()

    with site.on_a_new_disk():
        ann.sees("has ended for good")
        assert not site.gives_votes_to(copy)
        site.server.process.kill()

    with site.on_a_new_disk():
        site.sign_in(ann.page, "ann", "Label")
        assert not site.gives_votes_to(copy)
        wait_until(lambda: site.log.of_kind(Vote))


@in_modes("link", "huggingface")
def test_a_sign_out_that_cannot_reach_the_server_says_so_and_is_finished_later(site, new_page):
    with site.on_a_new_disk():
        ann = site.sign_in(new_page(**DESKTOP), "ann", "Manage")
        copy = site.copy_of_session(ann)
        ann.page.route("**/labelling/api/**", lambda route: route.abort())
        ann.click("Sign out")
        ann.sees("in this browser only")
        assert site.gives_votes_to(copy)
        context = ann.page.context
        ann.page.close()

        next_person = Person(context.new_page(), site.url, "Manage")
        next_person.sees("has ended for good")
        expect(next_person.button("Sign out")).to_have_count(0)
        assert not site.gives_votes_to(copy) and not context.cookies()


@in_modes("huggingface")
def test_gradios_logout_address_ends_the_session(site, new_page):
    with site.on_a_new_disk():
        ann = site.sign_in(new_page(**DESKTOP), "ann", "Label")
        copy = site.copy_of_session(ann)
        expect(ann.page.get_by_text("Logout")).to_have_count(0)
        Person(ann.page, f"{site.url}/logout", "Label").sees("has ended for good")
        assert not site.gives_votes_to(copy) and ann.page.url == f"{site.url}/?tab=label"
