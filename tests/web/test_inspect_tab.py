import socket

from playwright.sync_api import expect

from tests.support.inspector import inspect_example, open_fold
from tests.support.server import running_server


def test_easyocr_with_no_connection_names_the_cause_and_the_cure(new_page, tmp_path):
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        # Every request to another host goes to this proxy, which takes none.
        proxy = f"http://127.0.0.1:{unanswered.getsockname()[1]}"
        offline = {"https_proxy": proxy, "no_proxy": "127.0.0.1,localhost", "MEME_MODELS_EASYOCR_DIR": ""}
        with running_server(tmp_path, offline) as server:
            page = new_page()
            page.goto(server.url)
            page.wait_for_selector("#score-tab[data-started]")
            tab = inspect_example(page, "A cat")
            open_fold(tab, "Compare the text readers")
            tab.get_by_role("button", name="Compare", exact=True).click()
            cell = tab.locator("[data-filter=none] [data-engine=easyocr]")
            expect(cell).to_contain_text("MEME_MODELS_EASYOCR_DIR")
            assert "could not be reached" in cell.inner_text() and "urlopen" not in cell.inner_text()


def test_a_phone_in_dark_mode_compares_the_readers(open_app):
    page = open_app(viewport={"width": 360, "height": 740}, color_scheme="dark")
    tab = inspect_example(page, "A cat")
    expect(tab).to_contain_text("Type of meme: traditional")
    open_fold(tab, "Compare the text readers")
    tab.get_by_label("True caption").fill("When the meeting could have been an email")
    tab.get_by_role("button", name="Compare", exact=True).click()

    expect(tab.locator("[data-engine=tesseract]")).to_contain_text(["cosine"] * 3)
    expect(tab.locator("[data-filter=none] [data-engine=rapidocr]")).to_contain_text("cosine 1.00, errors 0%")
    expect(tab.locator("[data-filter=none] [data-engine=easyocr]")).to_contain_text("MEME_MODELS_EASYOCR_DIR")
    expect(tab.locator(".mm-waterfall")).to_have_css("color", "rgb(236, 238, 242)")
    assert (
        tab.evaluate(
            "tab => Math.max(...[...tab.querySelectorAll('*')].map((e) => e.getBoundingClientRect().right))"
        )
        <= 360
    )


def test_undoing_before_the_reply_leaves_no_word_struck(open_app):
    page, held = open_app(), []
    tab = inspect_example(page, "A mild attack")
    word = tab.get_by_role("button", name="IMMIGRANTS")
    page.route("**/page/explain", lambda route: held.append(route), times=1)
    with page.expect_request("**/page/explain"):
        word.press("Enter")
    with page.expect_response("**/page/explain"):
        tab.get_by_role("button", name="Undo changes").press("Enter")
    expect(tab.get_by_role("button", name="Download report")).to_be_enabled()
    assert word.get_attribute("aria-pressed") == "false"
