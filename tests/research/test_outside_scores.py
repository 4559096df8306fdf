"""`evaluate --compare FILE`: anyone's predictions beside a model's."""

import json

import pytest

import meme_models
from meme_models.cli import main
from meme_models.common.errors import MemeModelsError
from tests.support.labelled import write_set

MEMES = 24


@pytest.fixture(scope="module")
def memes(tmp_path_factory):
    return write_set(tmp_path_factory.mktemp("outside") / "set", MEMES)


def compared(memes, keywords, table, lines):
    table.write_text("\n".join(lines), encoding="utf-8")
    return meme_models.evaluate(memes, keywords, compare=table)


@pytest.mark.parametrize(
    ("name", "header", "line"),
    [
        ("a.csv", "file,score", "{at}.jpg,0.{label}5"),
        ("a.csv", "Our run\n\nImage;Probability", "set\\{at}.jpg;0,{label}5"),
        ("a.tsv", "id\tproba", "{at}\t{label}5%"),
        ("a.csv", "path,logit", "{folder}/{at}.jpg,-{other}.5e1"),
        ("a.jsonl", "", '{{"path": "{at}.jpg", "score": {label}}}'),
    ],
)
def test_a_table_of_file_and_score_is_compared_however_it_is_written(
    memes, keywords, tmp_path, name, header, line
):
    lines = [line.format(at=at, label=at % 2, other=1 - at % 2, folder=memes) for at in range(MEMES)]
    report = compared(memes, keywords, tmp_path / name, [header, *reversed(lines)])
    ours, theirs = report.comparison.measures
    assert (ours["auroc"]["value"], theirs["auroc"]["value"], theirs["memes"]) == (0.5, 1, MEMES)
    assert theirs["hateful_flagged"] is theirs["f1"] is None
    assert f"keywords is worse than {name} at ranking these {MEMES} memes." in repr(report)


def test_memes_with_no_score_are_counted_and_left_out(memes, keywords, tmp_path):
    lines = ["file,score", "0.jpg,", "other.jpg,1", *(f"{at}.jpg,{at % 2}" for at in range(2, MEMES))]
    report = compared(memes, keywords, tmp_path / "a.csv", lines)
    assert [one["memes"] for one in report.comparison.measures] == [MEMES - 2] * 2
    assert any("has no score for 2 of these memes" in note for note in report["notes"])


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        (["file,score", "0.jpg,high"], "line 2: the score 'high' is not a number"),
        (["file,score", "0.jpg,nan"], "is not a number"),
        (["file,score", "0.jpg,1", "set/0.jpg,0"], "line 2 and line 3 give one meme two scores"),
        (["file,score", "train/0.jpg,1"], "a score for none of these memes"),
        (["file,label", "0.jpg,1"], "has no scores"),
    ],
)
def test_an_ambiguous_table_is_refused(memes, keywords, tmp_path, lines, cause):
    with pytest.raises(MemeModelsError, match=cause):
        compared(memes, keywords, tmp_path / "a.csv", lines)


def test_the_files_that_score_and_evaluate_write_can_be_compared(memes, keywords, tmp_path, capsys):
    model, rows, predictions = ["--model", keywords], str(tmp_path / "rows.csv"), str(tmp_path / "mine.jsonl")
    assert main(["score", str(memes), *model, "--output", rows]) == 0
    assert main(["evaluate", str(memes), *model, "--predictions", predictions]) == 0
    for file in (rows, predictions):
        capsys.readouterr()
        assert main(["evaluate", str(memes), *model, "--compare", file, "--format", "json"]) == 0
        assert json.loads(capsys.readouterr().out)["comparison"]["outcome"] == "same scores"
