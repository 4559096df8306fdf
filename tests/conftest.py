import os
import shutil
import signal

import pytest

import meme_models
from tests.support import keyword_classifier
from tests.support.server import PATIENCE_SECONDS, running_server


@pytest.fixture(scope="session", autouse=True)
def private_home(tmp_path_factory):
    """No test reads or writes the user's own data folder."""
    from meme_models.common.settings import settings

    os.environ["MEME_MODELS_HOME"] = str(tmp_path_factory.mktemp("home"))
    settings.cache_clear()


@pytest.fixture(scope="session", autouse=True)
def ctrl_c_works():
    """Let SIGINT interrupt the tests and their processes. A run in the background starts with it ignored."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session", autouse=True)
def keywords(tmp_path_factory):
    """The folder of a model that looks for a few words. Any process that a test starts can open it."""
    folder = tmp_path_factory.mktemp("classifier")
    with pytest.MonkeyPatch.context() as patch:
        keyword_classifier.install(folder / "site", patch)
        yield str(keyword_classifier.write_model(folder / keyword_classifier.NAME))


@pytest.fixture(scope="module")
def keywords_by_default(keywords):
    """Commands that run in this process take that model unless they name another."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("meme_models.cli.options.DEFAULT_MODEL", keywords)
        yield


@pytest.fixture(scope="session")
def scorer():
    """The default model, with its real weights."""
    return meme_models.load()


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """One server with the keyword classifier, shared. For other settings, use `running_server`."""
    with running_server(tmp_path_factory.mktemp("server-home")) as running:
        yield running


@pytest.fixture(scope="module")
def browser():
    """Chromium from PATH, or else Playwright's own. Per module: Playwright holds the thread's event loop."""
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=PATIENCE_SECONDS * 1000)
    with sync_playwright() as playwright:
        installed = shutil.which("chromium-headless-shell") or shutil.which("chromium")
        chromium = playwright.chromium.launch(executable_path=installed)
        yield chromium
        chromium.close()


@pytest.fixture
def new_page(browser):
    """Opens a page as a new visitor; takes Playwright's context options. A script error fails the test."""
    contexts, errors = [], []

    def open_page(**options):
        contexts.append(browser.new_context(**options))
        contexts[-1].set_default_timeout(PATIENCE_SECONDS * 1000)
        page = contexts[-1].new_page()
        page.on("pageerror", lambda error: errors.append(str(error)))
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert not errors
