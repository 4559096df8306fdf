"""What `train` and `evaluate` refuse to lose, save or claim."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

import meme_models
from meme_models.cli import main
from meme_models.common.errors import MemeModelsError
from meme_models.common.settings import settings
from meme_models.evaluation import metrics
from meme_models.evaluation.predictions import Predictions, measure, measure_rows
from meme_models.models.model import load_model
from meme_models.training.fusion.head import adapt
from meme_models.training.trainer import choose_start, drift_objections
from tests.support.labelled import write_rows, write_set
from tests.support.models import model_copy

OURS = {"thresholds": {"review": 0.41, "hateful": 0.6595}, "base_rate": 0.02}


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return write_set(tmp_path_factory.mktemp("sets") / "weather", 20)


def rows_of(folder):
    rows = map(json.loads, (folder / "metadata.jsonl").read_text().splitlines())
    return [row | {"file_name": str(folder / row["file_name"])} for row in rows]


def train(data, output, *options):
    return main(["train", str(data), "--output", str(output), *map(str, options)])


def scale_of(model):
    config = load_model(model).config
    return config.calibration, config.thresholds, config.base_rate


def test_fusion_keeps_the_shipped_scale_and_flags_and_still_learns(data, tmp_path):
    trained = meme_models.train(data, tmp_path)
    (scale, thresholds, _), (shipped_scale, shipped, _) = scale_of(trained), scale_of("fusion")
    assert (scale, thresholds.hateful) == (shipped_scale, shipped.hateful)
    assert f"lowers review from {shipped.review:.2f}" in trained.training.notes[0]
    before, after = (meme_models.evaluate(data, one, split="all") for one in ("fusion", trained))
    assert before["hateful_cleared"]["value"] == 1 > 0.2 > after["hateful_cleared"]["value"]
    assert after["harmless_cleared"]["value"] > 0.7


@pytest.mark.parametrize("way", ["--model", "--compare", "MEME_MODELS_MODEL"])
def test_a_calibration_is_kept(data, tmp_path, capsys, monkeypatch, request, way):
    ours = model_copy(tmp_path / "ours", **OURS)
    if not way.startswith("--"):
        monkeypatch.setenv(way, str(ours))
        settings.cache_clear()
        request.addfinalizer(settings.cache_clear)
    assert train(data, tmp_path / "new", *([way, ours] if way.startswith("--") else [])) == 0
    assert scale_of(tmp_path / "new") == scale_of(ours)
    assert "thresholds of ours" in capsys.readouterr().out


def test_comparing_with_a_shipped_model_does_not_drop_the_served_calibration(tmp_path, monkeypatch, request):
    monkeypatch.setenv("MEME_MODELS_MODEL", str(model_copy(tmp_path / "ours", **OURS)))
    settings.cache_clear()
    request.addfinalizer(settings.cache_clear)
    assert choose_start("fusion", None, compare="fusion").thresholds_of == "ours"


def test_a_trained_model_is_trained_further_from_python(data, tmp_path):
    first = meme_models.train(data, tmp_path / "first", model=model_copy(tmp_path / "ours", **OURS))
    rows = rows_of(data) + rows_of(write_set(tmp_path / "more", 12, start=40))
    grown = [row | {"split": "validation" if at >= 28 else "train"} for at, row in enumerate(rows)]
    second = meme_models.train(write_rows(tmp_path / "rows.jsonl", grown), tmp_path / "second", model=first)
    assert scale_of(second) == scale_of(tmp_path / "ours")
    assert set(first.model.digests) < set(second.model.digests)
    assert second.training.held_out["memes"] == 32 - 16, "The first model's memes are not held out."


def test_thresholds_that_would_stop_many_more_harmless_memes_stop_the_run(data, tmp_path, monkeypatch):
    def raising_every_score(start, task):
        fitted = adapt(start, task)
        return replace(fitted, logits=fitted.logits + 10)

    monkeypatch.setattr("meme_models.training.fusion.head.adapt", raising_every_score)
    with pytest.raises(MemeModelsError, match=r"stops 8 and flags 8, .* before training that was 0, 0"):
        meme_models.train(data, tmp_path / "new", model=model_copy(tmp_path / "ours", **OURS))


def test_thresholds_that_would_clear_much_more_hate_are_objected_to():
    labels = np.arange(20) % 2
    before = Predictions(labels, labels * 0.9, np.where(labels, "hateful", "not hateful"))
    after = Predictions(labels, labels * 0.1, np.full(20, "not hateful"))
    assert "it clears 10" in drift_objections(before, after)[0]
    assert not drift_objections(after, before)


def test_thresholds_that_cannot_be_kept_are_not_dropped_in_silence(data, tmp_path, capsys):
    probe = model_copy(tmp_path / "probe", "clip-probe", **OURS)
    assert train(data, tmp_path / "new", "--model", probe) == 2
    assert "thresholds" in capsys.readouterr().err
    assert train(data, tmp_path / "new", "--compare", probe) == 0
    assert "thresholds of probe do not carry over" in capsys.readouterr().out


def test_a_model_no_better_than_chance_is_saved_only_when_asked(data, tmp_path, capsys):
    table = write_rows(
        tmp_path / "rows.jsonl", [row | {"label": at // 2 % 2} for at, row in enumerate(rows_of(data))]
    )
    with pytest.raises(MemeModelsError, match="better than chance"):
        meme_models.train(table, tmp_path / "model", model="clip-probe")
    assert train(table, tmp_path / "model", "--model=clip-probe") == 1
    assert "--save-anyway" in capsys.readouterr().err and not list(tmp_path.glob("model/*"))
    assert train(table, tmp_path / "model", "--model=clip-probe", "--save-anyway") == 0
    assert "better than chance" in capsys.readouterr().out
    assert "better than chance" in (tmp_path / "model" / "README.md").read_text()


def test_copies_of_two_memes_do_not_prove_a_model(data, tmp_path):
    rows = rows_of(data)
    copies = [
        row | {"file_name": shutil.copy(row["file_name"], str(tmp_path / f"{at}.jpg")), "split": "validation"}
        for at, row in enumerate(rows[4:6] * 12)
    ]
    table = write_rows(tmp_path / "rows.jsonl", [row | {"split": "train"} for row in rows[:4]] + copies)
    with pytest.raises(MemeModelsError, match="1 hateful and 1 other"):
        meme_models.train(table, tmp_path / "model", model="clip-probe")


def test_a_model_that_fails_its_comparison_on_test_is_not_saved(data, tmp_path):
    tested = rows_of(write_set(tmp_path / "test", 20, start=40))
    rows = [row | {"split": "train"} for row in rows_of(data)]
    rows += [row | {"split": "test", "label": 1 - row["label"]} for row in tested]
    with pytest.raises(MemeModelsError, match="test split"):
        meme_models.train(
            write_rows(tmp_path / "rows.jsonl", rows),
            tmp_path / "new",
            model="clip-probe",
            compare="clip-probe",
        )


def perfect(memes):
    labels = np.arange(memes) % 2
    return measure(Predictions(labels, labels * 0.9, np.where(labels, "hateful", "not hateful")))


def test_two_memes_give_counts_and_no_figure():
    cells = dict(measure_rows([perfect(2)]))
    assert (cells["AUROC"], cells["Hateful, flagged"]) == ("-", "1 of 1")
    assert not any(" to " in cell or "%" in cell for cell in cells.values())


def test_a_perfect_result_is_not_called_certain():
    few, many = perfect(20), perfect(400)
    for figure in ("auroc", "average_precision", "f1", "accuracy"):
        assert 0.7 < few[figure]["low"] < many[figure]["low"] < many[figure]["value"] == 1, figure


def test_chance_passes_for_skill_about_once_in_forty():
    rng, labels = np.random.default_rng(0), np.arange(60) % 2
    assert 10 < sum(metrics.beats_chance(labels, rng.random(60)) for _ in range(1000)) < 40
    assert metrics.beats_chance(labels[:8], labels[:8] + rng.random(8) / 2)
    assert not metrics.beats_chance(labels[:4], labels[:4])
    assert not metrics.beats_chance(labels, labels * 0)


def test_evaluate_counts_copies_once(data, tmp_path):
    rows = rows_of(data)
    copies = []
    for at in range(6):
        with Image.open(rows[at % 2]["file_name"]) as picture:
            picture.save(tmp_path / f"{at}.jpg", quality=70 + at)
        copies.append(rows[at % 2] | {"file_name": f"{at}.jpg"})
    table = write_rows(tmp_path / "rows.jsonl", [row | {"target": "rain"} for row in rows + copies])
    report = meme_models.evaluate(table, "clip-probe", compare="clip-zero-shot")
    assert (report["memes"], report["hateful"]) == (20, 10)
    assert report["targets"][0]["memes"] == report.comparison.measures[0]["memes"] == 20
    assert (report["copies"], report["with_copies"]["memes"], len(report.predictions)) == (6, 26, 26)
    assert report.comparison.left_out == 0 and "6 files are copies" in str(report)


def test_copies_of_two_memes_get_no_interval(data, tmp_path):
    copies = [
        row | {"file_name": shutil.copy(row["file_name"], str(tmp_path / f"{at}.jpg"))}
        for at, row in enumerate(rows_of(data)[:2] * 12)
    ]
    report = meme_models.evaluate(write_rows(tmp_path / "rows.jsonl", copies))
    assert (report["memes"], report["copies"], report["with_copies"]) == (2, 22, None)
