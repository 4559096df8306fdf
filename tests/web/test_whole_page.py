"""What holds for every tab: the browser's history, a frame around the page, and a server that is down."""

import re

import pytest
from playwright.sync_api import expect

from meme_models.common.examples import example_folder
from tests.support.inspector import HATE, all_say, correct, explained, inspect_example, open_tab
from tests.support.moderator import PICKER, part, started
from tests.support.server import free_port, running_server
from tests.support.sites import framing_site

CAT = example_folder() / "cat-meeting.jpg"
DOWN = "The server cannot be reached"


def is_on(page, name):
    expect(page.get_by_role("tab", name=name)).to_have_attribute("aria-selected", "true")


def test_back_forward_and_reload_go_through_the_tabs(open_app):
    page = open_app()
    inspect_example(page, "A mild attack")
    page.go_back()
    is_on(page, "Score")
    expect(part(page, "verdict")).to_be_visible()
    page.go_forward()
    is_on(page, "Inspect")
    page.reload()
    all_say(page, "hateful")

    for name in ("Label", "Label", "Study"):
        open_tab(page, name)
    page.reload()
    for name in ("Study", "Label", "Inspect", "Score"):
        is_on(page, name)
        page.go_back()
    assert page.url == "about:blank"


def test_a_tab_in_the_menu_of_a_narrow_window_has_its_place_in_the_history(open_app):
    page = open_app(viewport={"width": 240, "height": 700})
    page.locator(".overflow-menu > button").click()
    page.locator(".overflow-dropdown").get_by_text("Study").click()
    page.reload()
    is_on(page, "Study")
    page.go_back()
    is_on(page, "Score")


def test_a_tab_that_is_chosen_while_the_page_loads_stays_open(new_page, server):
    page, held = new_page(), []
    page.route("**/masthead/main.js", lambda route: held.append(route))
    with page.expect_request("**/masthead/main.js"):
        page.goto(server.url, wait_until="commit")
    open_tab(page, "Study")
    held[0].continue_()
    expect(page).to_have_url(f"{server.url}/?tab=study")
    is_on(page, "Study")


def test_in_a_frame_every_tab_warns_and_offers_the_pages_own_address(new_page, server):
    page = new_page()
    with framing_site(f"{server.url}/?__sign=secret") as address:
        page.goto(address)
        frame = page.frame_locator("iframe")
        expect(frame.locator("#score-tab[data-started]")).to_be_visible()
    frame.locator(PICKER).set_input_files(CAT)
    expect(part(frame, "verdict")).to_contain_text("Likely not hateful")
    claim = re.compile("kept in this browser|This browser keeps")
    expect(frame.get_by_text(claim).filter(visible=True)).to_have_count(0)
    for name in ("Inspect", "Label", "Study", "Score"):
        open_tab(frame, name)
        expect(frame.get_by_text("may be lost when the browser closes")).to_be_visible()
    page.evaluate("history.back()")
    is_on(frame, "Study")

    with page.expect_popup() as popup:
        frame.get_by_role("link", name=server.url).click()
    own = popup.value
    is_on(own, "Study")
    assert own.url == f"{server.url}/?tab=study"
    open_tab(own, "Score")
    expect(started(own).get_by_text(claim).filter(visible=True).first).to_be_visible()
    expect(own.get_by_text("may be lost when the browser closes")).to_be_hidden()


def test_a_page_whose_server_is_down_says_so_and_carries_on_when_it_is_back(new_page, tmp_path):
    page, port = new_page(), free_port()
    with running_server(tmp_path, port=port) as server:
        page.goto(server.url)
        started(page).set_input_files(PICKER, CAT)
        expect(part(page, "verdict")).to_contain_text("Likely not hateful")
    score_tab, tab = page.locator("#score-tab"), page.locator("#inspect-tab")
    correct(score_tab, "Caption", HATE)
    expect(score_tab).to_contain_text(DOWN)
    expect(part(page, "why")).to_contain_text("from before")
    page.get_by_role("button", name="See why").click()
    expect(tab).to_contain_text(DOWN)
    for place in (score_tab, tab):
        expect(place).not_to_contain_text(re.compile("Scoring|Working out|model is loading"))

    with running_server(tmp_path, port=port):
        all_say(page, "hateful")
        expect(page.get_by_text(DOWN)).to_have_count(0)


def test_a_proxy_with_no_server_behind_it_is_neither_loading_nor_busy(new_page, server):
    page, routes = new_page(), re.compile("/page/(status|score)")
    page.route(routes, lambda route: route.fulfill(status=503, body="No server"))
    page.goto(server.url)
    expect(started(page).locator("#score-tab")).to_contain_text(DOWN)
    page.set_input_files(PICKER, CAT)
    expect(page.locator(".mm-tiles")).to_contain_text("waiting")
    expect(page.locator("#score-tab")).not_to_contain_text(re.compile("Scoring|model is loading"))
    page.unroute(routes)
    expect(part(page, "verdict")).to_contain_text("Likely not hateful")


def test_a_picture_and_an_explanation_that_the_server_failed_are_tried_again(open_app):
    page = open_app()
    page.route("**/page/score", lambda route: route.fulfill(status=500, body=""), times=2)
    page.set_input_files(PICKER, CAT)
    expect(part(page, "verdict")).to_contain_text("Likely not hateful")
    page.route("**/page/explain", lambda route: route.fulfill(body=""), times=1)
    page.get_by_role("button", name="See why").click()
    expect(explained(page).locator(".mm-waterfall")).to_be_visible()


@pytest.mark.parametrize(
    ("script", "tab"),
    [
        ("masthead/main.js", "Score"),
        ("score/list.js", "Score"),
        ("inspect/inquiry.js", "Inspect"),
        ("labelling/label.js", "Label"),
    ],
)
def test_a_script_that_did_not_arrive_is_told_of_and_loading_again_mends_it(new_page, server, script, tab):
    page = new_page()
    page.route(f"**/page/static/{script}", lambda route: route.abort())
    page.goto(server.url)
    open_tab(page, tab)
    notice = page.get_by_role("alert").filter(has_text="did not load")
    expect(notice.first).to_be_visible()
    page.unroute_all()
    page.goto(server.url)
    inspect_example(started(page), "A mild attack")
    expect(notice).to_have_count(0)
