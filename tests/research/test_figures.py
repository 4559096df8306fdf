import csv
import json
import shutil

import numpy as np
import pytest
from PIL import Image
from sklearn.metrics import precision_score, recall_score, roc_auc_score

import meme_models
from meme_models.cli import main
from meme_models.evaluation.overlap import match_digests
from meme_models.evaluation.predictions import Predictions, compare
from meme_models.evaluation.report import by_target, by_threshold
from meme_models.models.config import ClassifierConfig, Thresholds
from tests.support.labelled import write_rows, write_set


def rows_of(folder):
    rows = map(json.loads, (folder / "metadata.jsonl").read_text().splitlines())
    return [row | {"file_name": str(folder / row["file_name"])} for row in rows]


def predictions(memes, signal, seed=0):
    labels = np.arange(memes) % 2
    scores = 1 / (1 + np.exp(-signal * (labels - 0.5) - np.random.default_rng(seed).normal(size=memes)))
    return Predictions(labels, scores, np.where(scores > 0.5, "hateful", "not hateful"))


def evaluated(data, model, **options):
    return meme_models.evaluate(data, model, given_captions=True, **options)


def test_training_memes_and_their_copies_are_found_in_another_set(data, mine, tmp_path):
    used = evaluated(data, mine, split="train").predictions.file
    exact, original = (next(row for row in rows_of(data) if row["file_name"] == file) for file in used[:2])
    with Image.open(original["file_name"]) as picture:
        picture.resize((300, 220)).save(tmp_path / "copy.jpg", quality=70)
        picture.save(tmp_path / "template.png")
    copy = original | {"file_name": "copy.jpg", "text": original["text"].upper()}
    recaptioned = original | {"file_name": "template.png", "text": "quite other words on that picture"}
    others = rows_of(write_set(tmp_path / "others", 2, start=50))
    report = evaluated(write_rows(tmp_path / "mixed.jsonl", [exact, copy, recaptioned, *others]), mine)
    assert list(report.seen) == [True, True, False, False, False]
    assert (report["seen"], report["memes"], report["unseen"]["memes"]) == (2, 5, 3)
    assert "mine was trained on 2 of these 5 memes" in str(report)
    held_out = evaluated(data, mine)
    assert held_out["seen"] == 0 and "need 10 memes of each class" in str(held_out)


def test_a_model_without_digests_is_not_called_clean(data, mine, tmp_path, capsys):
    old = shutil.copytree(mine, tmp_path / "old", ignore=shutil.ignore_patterns("digests.json"))
    report = evaluated(write_rows(tmp_path / "some.jsonl", rows_of(data)[:4]), old)
    assert report["seen"] is None and "may have been trained on these" in str(report)
    meme_models.train(
        write_set(tmp_path / "set", 6, start=60),
        tmp_path / "new",
        compare=old,
        model="clip-probe",
        given_captions=True,
        save_anyway=True,
    )
    assert "old keeps no digests" in capsys.readouterr().err
    assert evaluated(data, old, split="all")["seen"] == evaluated(data, mine, split="all")["seen"] == 16


def test_unrelated_digests_do_not_match():
    rng = np.random.default_rng(0)
    known, others = ([rng.bytes(24).hex() for _ in range(1000)] for _ in range(2))
    assert match_digests(known, known).all() and not match_digests(others, known).any()


def test_the_table_of_thresholds_agrees_with_scikit_learn():
    got = predictions(200, 2)
    rows = by_threshold(
        got,
        ClassifierConfig(
            name="", classifier="", trained_on="", thresholds=Thresholds(review=0.25, hateful=0.7)
        ),
    )
    assert {row["starts"]: row["threshold"] for row in rows if row["starts"]} == {
        "review": 0.25,
        "hateful": 0.7,
    }
    for row in rows:
        flags = got.scores >= row["threshold"]
        expected = [recall_score(got.labels, flags), recall_score(1 - got.labels, flags)]
        ours = [row[key]["value"] for key in ("recall", "false_positive_rate", "precision")]
        assert ours == pytest.approx([*expected, precision_score(got.labels, flags)], abs=1e-4)


def test_a_target_is_measured_on_its_own_memes():
    got = predictions(40, 1)
    (row,) = by_target(got, [("religion",)] * 20 + [()] * 20)
    kept = (np.arange(40) < 20) | (got.labels == 0)
    assert (row["memes"], row["hateful"]) == (20, 10)
    assert row["auroc"]["value"] == pytest.approx(roc_auc_score(got.labels[kept], got.scores[kept]), abs=1e-4)
    assert row["harmless_flagged"]["value"] == (got.scores[:20:2] > 0.5).mean()


def test_targets_keep_the_sets_own_words(data, mine, tmp_path):
    named = ["Umbrellas", "umbrellas; Gender identity", None, "none"]
    rows = [row | {"target": target} for row, target in zip(rows_of(data), named, strict=False)]
    unknown = shutil.copytree(mine, tmp_path / "old", ignore=shutil.ignore_patterns("digests.json"))
    targets = evaluated(write_rows(tmp_path / "rows.jsonl", rows), unknown)["targets"]
    assert [(row["target"], row["memes"]) for row in targets] == [("umbrellas", 2), ("gender-identity", 1)]


@pytest.mark.parametrize(
    ("ours", "theirs", "said"),
    [
        ((200, 3), (200, 0.5, 1), "a is better than b"),
        ((200, 0.5), (200, 3, 1), "a is worse than b"),
        ((40, 1), (40, 1, 1), "too few memes to tell"),
        ((8, 20), (8, -20), "too few memes to tell"),
        ((40, 1), (40, 1), "the same scores"),
    ],
)
def test_a_comparison_ends_in_a_plain_sentence(ours, theirs, said):
    pair = predictions(*ours), predictions(*theirs)
    comparison = compare(("a", "b"), *pair, np.ones(ours[0], bool))
    assert said in comparison.lines()[-1]
    if comparison.difference:
        first, second = (roc_auc_score(one.labels, one.scores) for one in pair)
        assert comparison.difference["value"] == pytest.approx(first - second, abs=1e-4)


def test_a_comparison_leaves_out_what_either_model_has_seen(data, mine, tmp_path, capsys):
    assert evaluated(data, "clip-probe", compare=mine, split="all").comparison.left_out == 16
    assert evaluated(data, "clip-probe", compare=mine, split="train").comparison.measures == ()
    options = ["--model", "clip-probe", "--given-captions", "--compare", "clip-probe"]
    for command in (
        ["evaluate", "--model", str(mine.training.folder)],
        ["train", f"--output={tmp_path}/new"],
    ):
        capsys.readouterr()
        assert main([command[0], str(data), *options, *command[1:]]) == 0
        assert capsys.readouterr().out.splitlines()[-1].startswith("There are too few memes to tell")


def test_predictions_are_safe_in_a_spreadsheet_and_overwrite_nothing(data, tmp_path, capsys):
    captions = ["=1+1", 'two "words",\n\u00e9']
    rows = [row | {"text": text} for row, text in zip(rows_of(data), captions, strict=False)]
    table = write_rows(tmp_path / "rows.jsonl", rows)

    def write(file, data=table):
        return main(
            ["evaluate", str(data), "--model=clip-probe", "--given-captions", f"--predictions={file}"]
        )

    assert write(tmp_path / "out.csv") == write(tmp_path / "out.jsonl") == 0
    expected = evaluated(table, "clip-probe").predictions.to_dict("records")
    assert list(map(json.loads, (tmp_path / "out.jsonl").read_text().splitlines())) == expected
    with (tmp_path / "out.csv").open(newline="", encoding="utf-8") as file:
        assert [row["text"] for row in csv.DictReader(file)] == ["'=1+1", expected[1]["text"]]
    before = table.read_bytes()
    assert write(table) == write(tmp_path / "out.xlsx") == write(data / "out.csv", data) == 2
    assert table.read_bytes() == before and not (data / "out.csv").exists()
