import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from skimage import data
from skimage.feature import Cascade
from sklearn.metrics import f1_score

from meme_models.cli import main
from meme_models.common.errors import MemeModelsError
from meme_models.datasets.examples import Example
from meme_models.datasets.sets import LabelledSet, load_set
from meme_models.evaluation import metrics
from meme_models.study import PARTS
from meme_models.study.blocks import interval_plot
from meme_models.study.comparison import difference, f1_at_share
from meme_models.study.parts.curve import mean_auroc, sample_training_set
from meme_models.study.parts.faces import has_face
from meme_models.study.synthetic_sets import drawn_set, holds_captions, sampled
from tests.support.labelled import sentence, write_rows, write_set
from tests.support.pictures import encoded, scenery

MARKUP = "<b onclick=x>wild"
# The same work on fewer memes, seeds and resamples.
SMALLER = {
    "evaluation.metrics._RESAMPLES": 40,
    "evaluation.metrics.MIN_PER_CLASS": 1,
    "study.inputs._MIN_TO_TRAIN": 4,
    "study.parts.ablation._SEEDS": 2,
    "study.parts.ablation._TIMED_MEMES": 1,
    "study.parts.curve._SEEDS": 2,
    "study.parts.ocr.SAMPLE": 1,
    "study.parts.ocr._MAX_MEMES": 2,
}


@pytest.fixture(scope="module", autouse=True)
def smaller():
    with pytest.MonkeyPatch.context() as patch:
        for name, value in SMALLER.items():
            patch.setattr(f"meme_models.{name}", value)
        yield


def write_captions(folder, templates=(8, 2)):
    """A template has a caption of each level. Label 1 is about rain here too, but no colour gives it away."""
    (folder / "pictures").mkdir(parents=True)
    for split, start, count in zip(("train", "test"), (100, 200), templates, strict=True):
        rows = []
        for at in range(start, start + count):
            scenery(at, (120, 90)).save(folder / "pictures" / f"{at}.png")
            said = (sentence(0, at), "who can say", sentence(1, at))
            rows += [{"template": f"{at}.png", "text": said[level], "level": level} for level in range(3)]
        write_rows(folder / f"{split}.jsonl", rows)
    return folder


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("study")
    splits = ["train", "train", "validation", "test"]
    write_set(root / "tame", 16, splits=splits)
    write_set(root / MARKUP, 16, start=280, splits=splits, captions=False)
    write_captions(root / "drawn")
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


def whole_study(root, output):
    options = ("--wild", root / MARKUP, "--synthetic", root / "drawn", "--curve-sizes", "4,8,800")
    return study(root / "tame", output, *options)


@pytest.fixture(scope="module")
def results(root):
    return whole_study(root, root / "out")


def test_every_part_is_done_and_finds_what_was_planted(results):
    assert {name: part["status"] for name, part in results.items()} == dict.fromkeys(PARTS, "done")
    models = results["models"]["models"] | results["fusion"]["models"]
    for name in ("Image-Grid", "Text BERT", "MMBT-Grid", "CLIP probe", "fusion, picture half"):
        assert models[name]["OCR"]["auroc"]["value"] == 1, name
    lead = results["fusion"]["fusion_ahead_by"]["CLIP probe"]["value"]
    assert lead == models["fusion"]["OCR"]["auroc"]["value"] - 1
    assert results["ablation"]["recipes"]["Our recipe"]["Both"]["auroc"]["value"] > 0.9
    assert [pair["labels"] for pair in results["transfer"]["pairs"]] == ["same", "unknown", "unknown", "same"]
    assert results["ocr"]["engines"]["rapidocr"]["value"] > 0.95
    assert "flood" in dict(results["words"]["unigrams"]["Label 1"])
    assert "flood" not in dict(results["words"]["unigrams"]["Label 0"])
    assert results["faces"]["with_a_face"]["Label 0"]["tame"]["value"] < 0.3
    assert results["fairness"]["models"]["fusion"]["Drawn"]["targets"]["refugees"]["auroc"]["value"] == 1


def test_what_synthetic_memes_teach_is_measured_on_them_and_on_each_real_set(results):
    part = results["synthetic"]
    assert (part["trained_on"], part["memes"]) == ([12, 6], {"drawn": [4, 2], "tame": [4, 2], MARKUP: [4, 2]})
    assert all(got["auroc"]["value"] >= 0.75 for got in part["models"]["Text BERT"].values())
    assert [data["name"] for data in part["sets"]] == ["tame", MARKUP, "drawn"]
    assert [data["name"] for data in results["ocr"]["sets"]] == ["tame"]


def test_the_curve_takes_the_sizes_that_the_set_allows(results):
    (point,) = results["curve"]["models"]["clip-probe"]
    assert (point["memes"], point["seeds"]) == (8, [1, 1])
    assert not results["curve"]["fusion_has_seen_it"]


def test_a_draw_of_the_curve_is_divided_as_train_divides_that_folder(root, tmp_path):
    whole = load_set(root / "tame")
    drawn = sample_training_set(whole, whole.examples, 10, seed=3)
    rows = [{"file": str(root / "tame" / Path(one.name).name), "label": one.label} for one in drawn.examples]
    folder = load_set(write_rows(tmp_path / "rows.jsonl", rows))
    assert len(rows) == 10
    for split, examples in drawn.splits.items():
        assert [one.digest for one in examples] == [one.digest for one in folder.splits[split]]


def test_the_curves_interval_takes_in_how_seeds_differ():
    labels = np.arange(100) % 2
    got = mean_auroc(labels, np.column_stack([labels, labels * 0]))
    assert got == {"value": 0.75, "low": 0.5, "high": 1}


def test_real_memes_that_were_trained_on_as_synthetic_ones_are_not_tested(root, results, tmp_path):
    rows = [json.loads(line) for line in (root / "tame" / "metadata.jsonl").read_text().splitlines()]
    swapped = {"train": "train", "validation": "test", "test": "validation"}
    rows = [
        row | {"file_name": str(root / "tame" / row["file_name"]), "split": swapped[row["split"]]}
        for row in rows
    ]
    table = write_rows(tmp_path / "rows.jsonl", rows)
    got = study(root / "tame", tmp_path / "out", "--synthetic", table, "--only", "synthetic")
    assert "has a copy" in got["synthetic"]["reason"]


def test_drawn_captions_share_no_template_or_caption_between_splits(tmp_path):
    folder = write_captions(tmp_path, (40, 6))
    met = {"template": "200.png", "text": sentence(1, 100).upper(), "level": 2}
    with (folder / "test.jsonl").open("a") as table:
        table.write(json.dumps(met) + "\n")
    assert len(drawn_set(folder, None, 0).splits["test"]) == 12
    for seed in range(3):
        got = drawn_set(folder, 20, seed)
        train, validation = (
            {got.groups[one] for one in got.splits[split]} for split in ("train", "validation")
        )
        assert not train & validation
        assert {one.label for one in got.splits["validation"]} == {0, 1}
        assert (
            sorted(one.label for one in got.splits["train"] + got.splits["validation"]) == [0] * 20 + [1] * 20
        )


@pytest.mark.parametrize(
    ("wrong", "cause"), [({"level": 3}, "not 3"), ({"template": "lost.png"}, "lost.png")]
)
def test_a_bad_caption_row_is_named(tmp_path, wrong, cause):
    folder = write_captions(tmp_path)
    write_rows(folder / "test.jsonl", [{"template": "200.png", "text": "sun", "level": 0} | wrong])
    with pytest.raises(MemeModelsError, match=f"test.jsonl, line 1.*{cause}"):
        drawn_set(folder, None, 0)


def test_finished_memes_are_not_taken_for_captions_and_are_sampled_by_class(tmp_path):
    (tmp_path / "pictures").mkdir()
    write_rows(tmp_path / "train.jsonl", [{"img": "pictures/1.png", "text": "sun", "label": 0}])
    assert not holds_captions(tmp_path)
    memes = [Example(str(at), str(at).encode, int(at < 2)) for at in range(9)]
    whole = LabelledSet("set", {"train": memes}, {one: at for at, one in enumerate(memes)})
    assert [one.label for one in sampled(whole, 3, 0).examples] == [0, 0, 0, 1, 1]


def test_a_second_run_gives_the_same_figures(root, results):
    assert whole_study(root, root / "again") == results


def test_results_of_format_1_stay_whole_and_are_called_old(root, results, tmp_path):
    old = json.loads(
        shutil.copy(Path(__file__).parent / "results_of_0_1_0.json", tmp_path / "results.json").read_text()
    )
    got = study(root / "tame", tmp_path, "--only", "curve", "--curve-sizes", "4,8,800")
    assert got["curve"] == results["curve"]
    assert all(got[name] == part | {"kept": True} for name, part in old.items())
    page = (tmp_path / "report.html").read_text()
    assert page.count("sets that were not recorded. Kept from release 0.1.0") == len(old) - 1
    assert "0.832 (0.77 to 0.89)" in re.sub("<.*?>", "", page)


def test_a_part_from_other_inputs_is_kept_and_says_so(root, results, tmp_path):
    shutil.copy(root / "out" / "results.json", tmp_path)
    got = study(root / "tame", tmp_path, "--only", "synthetic")
    assert (got["ocr"], got["faces"]) == (results["ocr"], results["faces"] | {"kept": True})
    assert "Kept from a run with other memes" in (tmp_path / "report.html").read_text()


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
    for summary in page.locator("summary").all():
        summary.click()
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
        "synthetic": "--synthetic",
        "curve": "one class",
        "ablation": "one class",
        "models": "one class",
        "fusion": "one class",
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


def test_the_interval_of_a_difference_is_newcombes():
    one, other = (metrics.share(np.arange(count) < hits) for hits, count in ((56, 70), (48, 80)))
    assert difference(one, other) == pytest.approx({"value": 0.2, "low": 0.0524, "high": 0.3339}, abs=2e-4)


def test_a_set_with_too_few_memes_for_an_auroc_is_left_out_of_a_plot():
    enough = {"ours": {"model": metrics.estimate(0.8, 0.7, 0.9)}}
    assert "wild" not in interval_plot("AUROC", enough | {"wild": {"model": None}}, "AUROC").svg
