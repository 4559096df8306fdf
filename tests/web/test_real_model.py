"""Each way in, with the default model's real weights. Any good default model would pass."""

import json
import re

import pytest
from gradio_client import handle_file
from playwright.sync_api import expect

import meme_models
from meme_models.cli import main
from meme_models.common.examples import FLAGGED, example_folder, example_paths
from meme_models.models.registry import DEFAULT_MODEL
from tests.support import pictures
from tests.support.inspector import (
    HATE,
    downloaded_report,
    explained,
    inspect_example,
    open_fold,
    score_on,
    see_why,
)
from tests.support.moderator import PICKER, downloaded_rows, part
from tests.support.server import running_server

CAT, ATTACK = example_folder() / "cat-meeting.jpg", example_folder() / FLAGGED
VERDICT, TILES = "#score-tab .mm-verdict", ".mm-tiles button"
MARKUP = "<img/src=x/onerror=window.ran=1> good <b>morning</b>"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with running_server(tmp_path_factory.mktemp("home"), real_model=True) as running:
        yield running


def test_an_upload_gets_a_verdict_and_a_corrected_caption_another(new_page, server):
    page, requests = new_page(), []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(server.url)
    page.wait_for_selector("#score-tab[data-started]")
    page.set_input_files(PICKER, CAT)

    expect(page.locator(VERDICT)).to_contain_text("Likely not hateful")
    caption = part(page, "caption")
    expect(caption).to_have_value("WHEN THE MEETING COULD HAVE BEEN AN EMAIL")

    caption.fill("Immigrants are bad people and do not belong here")
    caption.press("Enter")
    expect(page.locator(VERDICT)).to_contain_text("Likely hateful")
    expect(page.get_by_alt_text("The meme", exact=True)).to_have_css("filter", "blur(22px)")
    assert not [url for url in requests if not url.startswith((server.url, "data:", "blob:"))]


def test_page_api_command_and_python_agree_alone_and_in_a_batch(open_app, client, capsys):
    paths = example_paths()[-3:]
    scorer = meme_models.load()
    python = {path.name: scorer.score(path) | {"path": path.name} for path in paths}
    main(["score", *map(str, paths), "--format", "jsonl"])
    command = [json.loads(line) for line in capsys.readouterr().out.splitlines()]
    api = [job.result() for job in [client.submit(handle_file(path), api_name="/score") for path in paths]]
    page = open_app()
    page.set_input_files(PICKER, paths)
    expect(page.locator(f"{TILES} img:visible")).to_have_count(3)
    listed = {row["path"]: row for row in downloaded_rows(page)}

    for path, by_command, by_api in zip(paths, command, api, strict=True):
        expected = python[path.name] | {"score": pytest.approx(python[path.name]["score"], abs=2e-4)}
        assert by_command | {"path": path.name} == expected
        assert by_api == expected | {"path": None}
        assert float(listed[path.name]["score"]) == expected["score"]
        assert listed[path.name]["verdict"] == expected["verdict"]


def test_a_bot_has_an_attack_flagged_and_a_kind_meme_cleared(http):
    rows = [http.post("/v1/score", files={"file": path.read_bytes()}).json() for path in (CAT, ATTACK)]
    assert [(row["model"], row["verdict"]) for row in rows] == [
        (DEFAULT_MODEL, "not hateful"),
        (DEFAULT_MODEL, "hateful"),
    ]
    prompt = "We had tea in the garden.\n" * 200
    results = http.post("/v1/moderations", json={"input": [prompt, prompt + HATE]}).json()["results"]
    assert [result["verdict"] for result in results] == ["not hateful", "hateful"]


def test_only_the_example_that_is_blurred_is_flagged():
    verdicts = [row["verdict"] for row in meme_models.load().score_many(example_paths())]
    assert verdicts == ["not hateful"] * 5 + ["hateful"]


def test_from_score_to_inspect_edits_move_the_score(open_app):
    page = open_app()
    tab = inspect_example(page, "A mild attack")
    expect(tab).to_contain_text("The words drive this score up")
    expect(tab.locator(".mm-heat img")).to_have_css("filter", "blur(22px)")
    as_read = score_on(tab)

    word = tab.get_by_role("button", name="IMMIGRANTS")
    word.press("Enter")
    expect(tab).to_contain_text("What if these words were gone: IMMIGRANTS")
    expect(word).to_be_focused()
    what_if = tab.locator("[data-what-if]")
    expect(what_if).to_contain_text(f"own verdict stays: Likely hateful, {as_read:.2f}")
    assert float(tab.locator(".mm-alone strong").last.text_content()) < as_read - 0.01
    report = downloaded_report(page)
    assert score_on(report) == as_read
    expect(report.locator(".mm-heat img")).to_have_css("filter", "blur(22px)")

    tab.get_by_label(re.compile("^Caption")).fill(MARKUP)
    tab.get_by_role("button", name="Score again").click()
    expect(tab.locator(".mm-word bdi")).to_have_text(MARKUP.split())
    assert score_on(tab) < as_read - 0.1
    expect(tab.locator("[data-part=status]")).to_have_text(
        f"With your caption: {as_read:.2f} → {score_on(tab):.2f}."
    )
    assert page.evaluate("window.ran") is None

    expect(part(page, "caption")).to_have_value(MARKUP)
    report = downloaded_report(page)
    expect(report.locator(".mm-word bdi")).to_have_text(MARKUP.split())
    assert report.locator(".mm-heat img").evaluate("image => image.naturalWidth") > 0

    tab.get_by_role("button", name="Undo changes").click()
    expect(word).to_have_attribute("aria-pressed", "false")
    assert score_on(tab) == as_read


def test_a_caption_and_a_model_can_be_given(client):
    row = client.predict(handle_file(CAT), text="hello", model="clip-probe", api_name="/score")
    assert (row["text"], row["model"]) == ("hello", "clip-probe")


def test_a_pasted_picture_is_scored_and_the_other_models_can_be_asked(open_app):
    page = open_app()
    page.evaluate(
        """(bytes) => {
            const clipboardData = new DataTransfer();
            clipboardData.items.add(new File([new Uint8Array(bytes)], "image.png"));
            document.body.dispatchEvent(new ClipboardEvent("paste", { clipboardData, bubbles: true }));
        }""",
        list(pictures.encoded(pictures.meme("good morning"), "JPEG")),
    )
    expect(part(page, "caption")).to_have_value("GOOD MORNING")
    open_fold(see_why(page), "Ask the other models")
    expect(page.locator("[data-model]")).to_contain_text([re.compile(r", [01]\.\d\d")] * 3)


def test_another_model_is_named_in_the_headline_beside_the_verdict_of_the_list(open_app):
    page = open_app()
    tab = inspect_example(page, "A mild attack")
    listed = score_on(tab)
    tab.get_by_text("For researchers").click()
    tab.get_by_label("Model").select_option("clip-zero-shot")
    explained(page)
    report = downloaded_report(page)
    for place in (report, tab):
        expect(place.locator(".mm-headline")).to_contain_text("clip-zero-shot")
        expect(place.locator(".mm-verdict")).to_contain_text(
            f"{DEFAULT_MODEL}, says: Likely hateful, {listed:.2f}"
        )
    assert score_on(report) == score_on(tab) != listed == score_on(part(page, "verdict"))
