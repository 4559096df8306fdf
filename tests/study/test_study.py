import json
import re

import numpy as np
import pytest
from PIL import Image
from skimage import data
from skimage.feature import Cascade
from sklearn.metrics import f1_score

from meme_models.cli import main
from meme_models.study.parts import PARTS
from meme_models.study.parts.faces import has_face
from meme_models.study.parts.models import f1_at_share
from meme_models.training.examples import Example
from tests.support.labelled import write_rows, write_set
from tests.support.pictures import encoded, scenery

MARKUP = "<b onclick=x>wild"


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("study")
    splits = ["train"] * 5 + ["validation", "test"]
    write_set(root / "tame", 28, splits=splits)
    write_set(root / MARKUP, 28, start=280, splits=splits, captions=False)
    (root / "templates").mkdir()
    for seed in range(2):
        scenery(seed).save(root / "templates" / f"{seed}.png")
    said = [("refugees are vermin", 1, "derog_dehum_h"), ("refugees are welcome here", 0, "ident_pos_nh")]
    rows = [
        {"text": text, "label": label, "functionality": kind, "target": "refugees"}
        for text, label, kind in said
    ]
    write_rows(root / "text" / "hatecheck.jsonl", rows)
    return root


def study(folder, output, *options):
    assert main(["study", str(folder), "--output", str(output), *map(str, options)]) == 0
    return json.loads((output / "results.json").read_text())


@pytest.fixture(scope="module")
def results(root):
    return study(root / "tame", root / "out", "--wild", root / MARKUP)


def test_every_part_is_done_and_finds_what_was_planted(results):
    assert {name: part["status"] for name, part in results.items()} == dict.fromkeys(PARTS, "done")
    models = results["models"]["models"]
    for name in ("Image-Grid", "Text BERT", "MMBT-Grid", "CLIP probe", "fusion"):
        assert models[name]["OCR"]["auroc"]["value"] == 1, name
    assert results["ablation"]["recipes"]["Our recipe"]["Both"]["auroc"]["value"] > 0.9
    assert [pair["labels"] for pair in results["transfer"]["pairs"]] == ["same", "unknown", "unknown", "same"]
    assert results["ocr"]["engines"]["rapidocr"]["value"] > 0.95
    assert "rain" in dict(results["words"]["unigrams"]["Label 1"])
    assert "rain" not in dict(results["words"]["unigrams"]["Label 0"])
    assert results["faces"]["with_a_face"]["Label 0"]["tame"]["value"] < 0.2
    assert results["fairness"]["models"]["fusion"]["Drawn"]["targets"]["refugees"]["auroc"]["value"] == 1


def test_a_second_run_gives_the_same_figures(root, results):
    assert study(root / "tame", root / "again", "--wild", root / MARKUP) == results


def test_a_part_run_alone_keeps_the_others_and_can_drop_single_memes(root, results):
    study(root / "tame", root / "shared", "--wild", root / MARKUP, "--only", "ablation")
    both = study(
        root / "tame", root / "shared", "--wild", root / MARKUP, "--only", "Words", "--aggregates-only"
    )
    assert [name for name in both if both[name]["status"] == "done"] == ["ablation", "words"]
    for file in (root / "shared").iterdir():
        assert not re.search(r"data:image|\.jpg", file.read_text())


def test_the_report_stands_alone_and_keeps_names_as_text(root, results, new_page):
    page, fetched = new_page(), []
    page.on("request", lambda request: fetched.append(request.url))
    page.goto((root / "out" / "report.html").as_uri())
    assert page.locator("figure svg").count() >= len(PARTS)
    assert page.locator("img").count() == 8
    assert page.locator("b").count() == 0
    assert MARKUP in page.inner_text("body")
    assert [url for url in fetched if not url.startswith("data:")] == [page.url]


def test_parts_that_cannot_run_say_why(root, tmp_path):
    table = write_rows(
        tmp_path / "set" / "rows.jsonl",
        [{"file": str(root / "tame" / f"{at}.jpg"), "label": 0} for at in (0, 2, 4)],
    )
    got = study(table, tmp_path / "out")
    causes = {
        "ablation": "one class",
        "models": "one class",
        "transfer": "two sets",
        "ocr": "no true captions",
        "words": "Fewer than",
        "fairness": "--hatecheck",
    }
    assert {name for name in got if got[name]["status"] == "skipped"} == set(causes)
    for name, cause in causes.items():
        assert cause in got[name]["reason"]
        assert cause in (tmp_path / "out" / "report.html").read_text()


def test_another_programs_results_are_not_overwritten(root, tmp_path):
    (tmp_path / "results.json").write_text("[1]")
    assert main(["study", str(root / "tame"), "--output", str(tmp_path)]) == 2
    assert (tmp_path / "results.json").read_text() == "[1]"


def test_weighted_f1_is_that_of_a_sample_with_37_percent_hateful():
    labels, flags = np.array([1, 1, 1, 0, 0]), np.array([1, 1, 0, 1, 0])
    copies = np.where(labels == 1, 37 * 2, 63 * 3)
    assert f1_at_share(labels, flags) == pytest.approx(f1_score(labels.repeat(copies), flags.repeat(copies)))


def test_the_face_detector_finds_a_face():
    portrait = Example("astronaut", lambda: encoded(Image.fromarray(data.astronaut())), 0)
    assert has_face(Cascade(data.lbp_frontal_face_cascade_filename()), portrait)


def test_the_study_tab_shows_every_part_and_no_meme(server, new_page):
    page = new_page()
    page.goto(server.url)
    page.get_by_role("tab", name="Study").click()
    report = page.locator("article.study")
    report.get_by_text(PARTS["fairness"]).wait_for()
    assert "Skipped" not in report.inner_text()
    assert (report.locator("svg").count() >= len(PARTS), report.locator("img").count()) == (True, 0)
