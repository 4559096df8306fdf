"""In Chromium: the page promises only what a wiped disk cannot undo."""

import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect

from meme_models.labelling.importing.finds import FoundFile
from meme_models.labelling.importing.importer import Importer
from meme_models.labelling.store.events import Preferences, Vote
from tests.labelling.browsing import DESKTOP, PHONE, Person
from tests.labelling.support import DATASET, Unread, open_pool, sync, text_ever_in, wait_until
from tests.labelling.test_page_mishaps import ACCOUNTS, picture, sign_in, sign_in_and_out
from tests.support.server import free_port, running_server


@pytest.fixture
def container(hub, instance, tmp_path):
    """Starts the server on an empty disk, and ends it with no time to save. Two memes are about race."""
    laptop, port = instance(), free_port()
    with Importer(laptop.pool, Unread) as importer:
        for number, keyword in enumerate(["racist", "racist", "cats", "cats"]):
            importer.add([FoundFile(keyword, lambda number=number: picture(number))], keyword)
    sync(laptop)

    @contextmanager
    def running():
        with running_server(tmp_path / "disk", hub.environment() | ACCOUNTS, port) as server:
            yield server
            server.process.kill()
        hub.faults.clear()
        shutil.rmtree(tmp_path / "disk")

    return running, set(laptop.store.memes.ids()) - {one.meme for one in about_race(laptop.store)}


def about_race(store):
    return [state for state in store.states_of(store.memes.ids()) if state.topics]


def start(page, server):
    ann = Person(page, server.url, "Label")
    sign_in(ann, "ann")
    ann.agree()
    ann.press("q")
    return ann


def save_all(server):
    sign_in_and_out(server, "bob")
    with open_pool(server.home) as pool:
        wait_until(lambda: not pool.count_unsynced())


def test_topics_to_avoid_survive_a_wipe_and_the_ticks_follow_another_device(new_page, hub, container):
    running, harmless = container
    with running() as server:
        ann = start(new_page(**DESKTOP), server)
        ann.meme()
        save_all(server)
        hub.fail("/commit/", 503, times=10_000)
        ann.tab.get_by_text("Settings for").click()
        race = ann.tab.get_by_role("checkbox", name="Race")
        race.check()
        ann.click("Use these choices")
        ann.sees("Your choices are in use")
        ann.page.goto("about:blank")

    with running() as server:
        ann = Person(ann.page, server.url, "Label")
        with open_pool(server.home) as pool:
            wait_until(lambda: any(one.avoid for one in pool.store.log.of_kind(Preferences)), 30)
        assert set(ann.label(2, lambda _: "n")) == harmless
        ann.sees("Nothing to label just now")
        ann.tab.get_by_text("Settings for").click()
        expect(race).to_be_checked()

        phone = Person(new_page(**PHONE), server.url, "Label")
        sign_in(phone, "ann")
        phone.tab.get_by_text("Settings for").click()
        phone.tab.get_by_role("checkbox", name="Race").uncheck()
        phone.click("Use these choices")
        assert ann.meme() not in harmless
        expect(race).not_to_be_checked(timeout=30_000)


def test_a_withdrawal_is_not_called_done_until_no_wipe_can_undo_it(new_page, hub, container):
    running, _ = container
    with running() as server:
        ann = start(new_page(**PHONE), server)
        ann.label(1, lambda _: "n")
        with open_pool(server.home) as pool:
            (vote,) = wait_until(lambda: pool.store.log.of_kind(Vote))
        save_all(server)
        hub.fail("/commit/", 503, times=10_000)
        ann.tab.get_by_text("Settings for").click()
        ann.click("Withdraw my answers")
        ann.click("Erase my answers")
        ann.sees("Content warning")
        assert not ann.tab.get_by_text("are withdrawn").or_(ann.tab.get_by_text("are erased")).count()
        expect(ann.tab.get_by_text("Your withdrawal is not final yet")).to_be_in_viewport(timeout=30_000)
        ann.page.goto("about:blank")

    # A withdrawal that is saved before the Label tab is drawn leaves it nothing to tell of.
    hub.fail("/commit/", 503, times=10_000)
    with running() as server:
        ann = Person(ann.page, server.url, "Label")
        ann.sees("pending until the dataset can be reached again")
        ann.sees("Your withdrawal is not final yet")
        assert vote.id in text_ever_in(hub.repo(DATASET))
        hub.faults.clear()
        ann.sees("Your answers are erased")
        assert vote.id not in text_ever_in(hub.repo(DATASET))
        ann.sees("Content warning")
