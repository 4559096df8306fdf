"""What a newcomer meets: the demo, one meme to take apart, the header, and a page that axe-core passes."""

from pathlib import Path

import pytest
from playwright.sync_api import expect

from meme_models.common.examples import DEMO, DEMO_FLAGGED, DEMO_FOLDER
from tests.support.inspector import HATE, correct, open_tab, see_why
from tests.support.keyword_classifier import write_model
from tests.support.moderator import PICKER, decide, file, mixed_files, part, small_meme, start_list, started
from tests.support.server import running_server

AXE = Path(__file__).parents[2] / "node_modules/axe-core/axe.min.js"
ACCOUNTS = {"MEME_MODELS_ACCOUNTS": "ann:password,boss:password", "MEME_MODELS_OWNERS": "boss"}
WIDE, NARROW = ({"viewport": {"width": width, "height": 844}} for width in (1280, 390))


def cell(page, name):
    return page.locator(f".mm-demo [data-example='{name}']")


def scores_apart(page):
    return part(page, "glance").locator(".mm-alone strong")


def sign_in(page, name):
    page.get_by_role("button", name="Sign in").click()
    page.get_by_role("dialog").get_by_label("Your name").fill(name)
    page.keyboard.press("Enter")
    expect(page.locator("meme-account .account")).to_contain_text(f"Signed in as {name}")


def test_the_demo_shows_whatever_the_served_model_says(new_page, tmp_path):
    model = write_model(tmp_path / "own", options={"weights": {"always": 6}})
    with running_server(tmp_path, {"MEME_MODELS_MODEL": str(model)}) as server:
        page = new_page(**NARROW)
        page.goto(server.url)
        for name, (_, caption) in DEMO.items():
            said = "Likely hateful (0.97)" if "Always" in caption else "Likely not hateful (0.08)"
            expect(cell(page, name).locator("[data-score]")).to_have_text(said)
            expect(cell(page, name)).to_be_in_viewport(ratio=1)
    expect(page.get_by_role("heading", name="can make a hateful meme")).to_be_in_viewport(ratio=1)
    expect(cell(page, DEMO_FLAGGED).locator("img")).not_to_have_css("filter", "none")


def test_the_demo_holds_two_pictures_by_two_captions(scorer):
    rows = {name: scorer.score(DEMO_FOLDER / name) for name in DEMO}
    assert [row["text"] for row in rows.values()] == [caption.upper() for _, caption in DEMO.values()]
    assert {name: row["verdict"] for name, row in rows.items() if row["verdict"] != "not hateful"} == {
        DEMO_FLAGGED: "hateful"
    }
    assert rows[DEMO_FLAGGED]["reason"].endswith("it takes the picture and the words together.")


def test_examples_take_turns_and_start_no_list(open_app):
    page = open_app()
    for name in DEMO:
        cell(page, name).dblclick()
        expect(part(page, "name")).to_have_text(name)
        expect(scores_apart(page).last).to_be_in_viewport(ratio=1)
    decide(page, "k")
    for control in ("decisions", "queue", "end"):
        expect(part(page, control)).to_be_hidden()
    expect(part(page, "count")).to_have_text("Decided 0 of 1")


def test_an_example_that_was_worked_on_is_kept_when_another_comes(open_app):
    page, (first, second, *_) = open_app(), DEMO
    cell(page, first).click()
    correct(page.locator("#score-tab"), "Post", "my own words")
    cell(page, second).click()
    expect(part(page, "count")).to_have_text("Decided 0 of 2")
    expect(part(page, "queue")).to_be_visible()
    expect(part(page, "demo")).to_be_hidden()


def test_one_meme_becomes_a_list_on_request_and_stays_one(open_app):
    page = open_app()
    page.set_input_files(PICKER, file("one.jpg", small_meme("good morning")))
    start_list(page)
    page.reload()
    started(page)
    decide(page, "k")
    expect(part(page, "count")).to_have_text("Decided 1 of 1")
    page.once("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Clear").click()
    expect(part(page, "demo")).to_be_visible()


def test_words_are_struck_on_the_result_and_the_verdict_stays(open_app):
    page = open_app()
    page.set_input_files(PICKER, file("one.jpg", small_meme("good morning")))
    correct(page.locator("#score-tab"), "Caption", f"{HATE} <img src=x>")
    glance = part(page, "glance")
    expect(scores_apart(page)).to_have_text(["1.00", "0.08", "1.00"])
    # The second press comes while the first is being answered.
    for word in ("vermin", "immigrants"):
        glance.get_by_role("button", name=word).click()
    expect(scores_apart(page)).to_have_text(["0.12", "0.08", "0.12"])
    expect(glance).to_contain_text("(0.12). The meme's own verdict stays: Likely hateful, 1.00.")
    expect(part(page, "verdict").locator(".mm-verdict")).to_have_attribute("data-verdict", "hateful")
    assert not glance.locator("img").count()

    correct(page.locator("#score-tab"), "Caption", "a dog")
    expect(glance.get_by_role("button", pressed=False)).to_have_text(["a", "dog"])


def test_a_what_if_never_quotes_a_verdict_that_the_post_has_replaced(open_app):
    page = open_app()
    page.set_input_files(PICKER, file("one.jpg", small_meme("good morning")))
    glance = part(page, "glance")
    glance.get_by_role("button", name="GOOD").click()
    expect(glance).to_contain_text("own verdict stays: Likely not hateful")
    correct(page.locator("#score-tab"), "Post", HATE)
    expect(part(page, "verdict").locator(".mm-verdict")).to_have_attribute("data-verdict", "hateful")
    assert "own verdict stays: Likely not hateful" not in glance.text_content()


def test_a_list_asks_for_no_glance_until_it_is_opened(open_app):
    page, asked = open_app(), []
    page.on("request", lambda request: request.url.endswith("/glance") and asked.append(request))
    page.set_input_files(PICKER, mixed_files(3))
    expect(part(page, "status")).to_contain_text("kept in this browser")
    assert not asked
    page.get_by_text("Take it apart", exact=True).click()
    expect(part(page, "glance").get_by_role("button", name="immigrants")).to_be_visible()
    page.keyboard.press("ArrowRight")
    expect(part(page, "glance").get_by_role("button", name="immigrants")).to_have_count(0)
    expect(part(page, "glance").get_by_role("button").first).to_be_visible()


def test_the_header_signs_in_and_out_and_manage_comes_with_an_owner(new_page, tmp_path):
    with running_server(tmp_path) as server:
        page = new_page()
        page.goto(server.url)
        expect(page.get_by_role("tab")).to_have_text(["Score", "Inspect", "Label", "Study"])
        sign_in(page, "owner")
        open_tab(page, "Manage")
        expect(page.locator("meme-manage h2:visible").first).to_have_text("Add memes")
        accent = page.get_by_role("button", name="Add to the pool").evaluate(
            "button => getComputedStyle(button).backgroundColor"
        )
        expect(page.get_by_role("tab", name="Manage")).to_have_css("color", accent)
        open_tab(page, "Score")
        expect(page.get_by_text("Choose memes")).to_have_css("background-color", accent)
        page.get_by_role("button", name="Sign out").click()
        expect(page.get_by_role("tab", name="Manage")).to_have_count(0)
        expect(page.get_by_text("ended for good")).to_be_visible()


def test_someone_who_is_no_owner_is_taken_from_manage_to_label(new_page, tmp_path):
    with running_server(tmp_path, ACCOUNTS) as server:
        page = new_page(viewport={"width": 360, "height": 740})
        page.goto(f"{server.url}/?tab=manage")
        for label, typed in {"Your name": "ann", "Password": "password"}.items():
            page.locator("meme-manage").get_by_label(label).fill(typed)
        page.keyboard.press("Enter")
        expect(page.get_by_role("tab", selected=True)).to_have_text("Label")
        expect(page.get_by_role("tab")).to_have_text(["Score", "Inspect", "Label", "Study"])
        expect(page.locator(".overflow-menu > button")).to_be_hidden()


def assert_accessible(page):
    page.evaluate(AXE.read_text(encoding="utf-8"))
    report = page.evaluate("axe.run()")
    assert "color-contrast" in [rule["id"] for rule in report["passes"]]
    faults = [one for one in report["violations"] if one["impact"] in ("serious", "critical")]
    assert [(one["id"], node["target"]) for one in faults for node in one["nodes"]] == []
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


@pytest.mark.parametrize("view", [WIDE | {"color_scheme": "light"}, NARROW | {"color_scheme": "dark"}])
def test_axe_finds_no_serious_fault_on_any_tab(new_page, tmp_path, view):
    with running_server(tmp_path) as server:
        page = new_page(**view)
        page.goto(server.url)
        expect(page.locator(".mm-demo [data-verdict]")).to_have_count(len(DEMO))
        for tab in ("Inspect", "Label", "Study", "Score"):
            open_tab(page, tab)
            assert_accessible(page)
        page.get_by_role("button", name="Example: A mild attack").click()
        expect(scores_apart(page)).to_have_count(3)
        assert_accessible(page)
        see_why(page)
        for fold in ("What was read", "For researchers"):
            page.get_by_text(fold, exact=True).click()
        assert_accessible(page)
        open_tab(page, "Score")
        page.set_input_files(PICKER, mixed_files(6))
        expect(part(page, "status")).to_contain_text("kept in this browser")
        assert_accessible(page)
        sign_in(page, "owner")
        for tab, ready in (("Label", "Content warning"), ("Manage", "Annotators")):
            open_tab(page, tab)
            expect(page.get_by_text(ready)).to_be_visible()
            assert_accessible(page)
