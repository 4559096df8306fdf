import csv
import io
import json
import os
import shutil
import subprocess
import sys
import zipfile

import pyarrow.parquet as pq
import pytest

import meme_models
from meme_models.cli import main
from tests.support.rows import COLUMNS, nearly

pytestmark = pytest.mark.usefixtures("keywords_by_default")


def score(*arguments):
    return main(["score", *map(str, arguments)])


def test_a_folder_is_searched_and_a_bad_file_fails_alone(archive, plain_rows, keywords):
    assert len(plain_rows) == 37
    assert all(tuple(row) == COLUMNS for row in plain_rows)
    (failed,) = (row for row in plain_rows if row["error"])
    assert failed["score"] is None
    assert "20-broken.png: not a picture" in failed["error"]
    assert plain_rows[0]["text"] == "MY CAT AT HOME"
    assert plain_rows[0] == nearly(meme_models.load(keywords).score(archive / "00.jpg"))


def test_every_format_holds_the_same_row(archive, tmp_path, capsys):
    meme, printed = archive / "00.jpg", {}
    for form in ("jsonl", "csv", "table"):
        assert score(meme, "--format", form) == 0
        printed[form] = capsys.readouterr().out
    row = json.loads(printed["jsonl"])
    as_text = {column: str(value) for column, value in row.items()} | {
        "error": "",
        "known": "",
        "opinion": "",
    }
    as_text |= {column: " ".join(row[column]) for column in ("targets", "attacks")}
    assert list(csv.DictReader(io.StringIO(printed["csv"]))) == [as_text]
    assert printed["table"].splitlines()[1].startswith(f"{row['score']:.4f}  {row['verdict']}")
    assert score(meme, "--output", tmp_path / "rows.parquet") == 0
    assert pq.read_table(tmp_path / "rows.parquet").to_pylist() == [row]
    assert capsys.readouterr().out == ""


def test_a_zip_gives_its_files_rows(archive, plain_rows, tmp_path, capsys):
    with zipfile.ZipFile(tmp_path / "memes.zip", "w") as zipped:
        zipped.write(archive / "00.jpg", "in/00.jpg")
    assert score(tmp_path / "memes.zip", "--format", "jsonl") == 0
    expected = plain_rows[0] | {"path": f"{tmp_path}/memes.zip/in/00.jpg"}
    assert json.loads(capsys.readouterr().out) == nearly(expected)


def test_text_and_threshold_replace_the_models_own(archive, capsys):
    assert score(archive / "00.jpg", "--text", "good morning", "--threshold", 0, "--format", "jsonl") == 0
    row = json.loads(capsys.readouterr().out)
    assert (row["text"], row["verdict"]) == ("good morning", "hateful")


def test_resuming_adds_new_files_and_still_counts_old_failures(archive, tmp_path):
    (tmp_path / "empty.png").touch()
    output = tmp_path / "rows.csv"
    assert score(tmp_path, "--output", output) == 1
    shutil.copy(archive / "00.jpg", tmp_path)
    assert score(tmp_path, "--output", output) == 2
    for _ in range(2):
        assert score(tmp_path, "--output", output, "--resume") == 1
        rows = list(csv.DictReader(output.read_text().splitlines()))
        assert [row["path"] for row in rows] == [f"{tmp_path}/empty.png", f"{tmp_path}/00.jpg"]


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        (["--threshold", "1.5"], "from 0 to 1"),
        (["--threshold", "nan"], "from 0 to 1"),
        (["--model", "nope"], "no model"),
        (["--text", "a" * 20_001], "limit"),
        (["--text", os.fsdecode(b"\xff")], "UTF-8"),
        (["--resume"], "needs --output"),
        (["--format", "parquet"], "needs --output"),
        (["--output", "rows.txt", "--resume"], "table cannot be resumed"),
        (["--output", "."], "is a folder"),
        (["--output", "missing/rows.csv"], "no folder"),
        (["--split", "train"], "for Hub datasets"),
    ],
)
def test_bad_usage_exits_2_and_leaves_nothing(archive, tmp_path, monkeypatch, capsys, options, complaint):
    monkeypatch.chdir(tmp_path)
    assert score(archive, *options) == 2
    assert complaint in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_a_model_that_cannot_be_downloaded_gives_a_clear_error(archive, tmp_path):
    offline = os.environ | {
        "HF_HUB_OFFLINE": "1",
        "HF_HOME": str(tmp_path),
        "HF_HUB_CACHE": str(tmp_path / "cache"),
    }
    command = [sys.executable, "-m", "meme_models", "score", archive, "--output", tmp_path / "rows.csv"]
    run = subprocess.run(command, env=offline, capture_output=True, text=True)
    assert (run.returncode, run.stdout) == (1, "")
    assert "Could not get" in run.stderr and "Traceback" not in run.stderr
    assert not (tmp_path / "rows.csv").exists()


def test_an_empty_folder_is_not_a_success(tmp_path, capsys):
    assert score(tmp_path) == 2
    assert "no pictures" in capsys.readouterr().err


@pytest.mark.parametrize("command", [[], ["score"], ["bench"], ["deploy"], ["import"], ["train"]])
def test_help_imports_nothing_heavy(command):
    arguments = [sys.executable, "-X", "importtime", "-m", "meme_models", *command, "--help"]
    imports = subprocess.run(arguments, capture_output=True, text=True, check=True).stderr
    imported = {line.split("|")[-1].strip() for line in imports.splitlines()}
    assert "argparse" in imported
    assert not imported & {"torch", "numpy", "PIL", "gradio", "pydantic", "huggingface_hub"}
