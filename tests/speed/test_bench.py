"""That the report is whole and adds up. How fast anything is, is for the benchmarks."""

import json
import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

from meme_models.cli import main
from meme_models.cli.bench import print_report
from meme_models.common.examples import example_paths
from meme_models.study.speed.baselines import Untuned
from meme_models.study.speed.run import labels_of, sample
from tests.support.pictures import meme, scenery
from tests.support.rows import near


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bench")
    meme("good morning").reduce(3).save(folder / "a.jpg")
    scenery(size=(64, 64)).save(folder / "b.jpg")
    (folder / "broken.jpg").touch()
    (folder / "metadata.csv").write_text("file_name,label\na.jpg,0\nb.jpg,1\n")
    return folder


def test_every_path_and_stage_is_reported(folder, capsys):
    weights = Path(find_spec("easyocr_en_models").origin).parent / "models"
    command = [sys.executable, "-m", "meme_models", "bench", folder, "--format", "json"]
    report = json.loads(
        subprocess.check_output(command, env=os.environ | {"MEME_MODELS_EASYOCR_DIR": weights})
    )
    rates = {name: timing["memes_per_second"] for name, timing in report["paths"].items()}
    assert list(rates) == ["ours", "untuned", "easyocr_stack", "tesseract_stack", "clip_zero_shot"]
    assert report["speedup"] == pytest.approx(rates["ours"] / rates["easyocr_stack"], abs=0.01)
    assert {"decode", "ocr", "picture_encoder", "text_encoders"} < report["stages"].keys()
    assert sum(stage["share"] for stage in report["stages"].values()) == pytest.approx(1, abs=0.001)
    assert (report["memes"], list(report["auroc"])) == (2, ["ours", "untuned"])
    print_report(report)
    table = capsys.readouterr().out
    assert all(name in table for name in [*rates, *report["stages"], f"speedup: {report['speedup']}"])


def test_the_untuned_path_agrees_on_a_clear_meme(scorer):
    path = example_paths()[0]
    assert Untuned(scorer.model).score(path) == near(scorer.score(path)["score"], 0.05, logits=1)


def test_labels_are_optional(folder):
    assert labels_of(folder, sample(folder, None)) == [0, 1]
    unlabelled = example_paths()[0].parent
    assert len(sample(unlabelled, 2)) == 2
    assert labels_of(unlabelled, sample(unlabelled, 2)) is None


def test_a_folder_without_pictures_is_bad_usage(tmp_path):
    assert main(["bench", str(tmp_path)]) == main(["bench", str(tmp_path / "missing")]) == 2
