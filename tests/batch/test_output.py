"""Writing and resuming, with rows made up so that a file can be cut at every byte."""

import csv
import json
import os
from dataclasses import replace

import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from meme_models.batch.formats import LINE_FORMATS
from meme_models.batch.output import file_output
from meme_models.batch.resume import RunRecord
from meme_models.common.errors import UsageError
from meme_models.policies import HATE
from meme_models.scoring.rows import Row, failed_row
from meme_models.sources.files import Entry

RECORD = RunRecord(["memes"], {"--threshold": None}, "abc")
NAMES = ["a.jpg", '=1+1,"b"\r\n.png', os.fsdecode(b"caf\xe9.jpg"), "\x1b[2J\u202e\u00e9.gif", "a.jpg"]


def row(name):
    return Row(
        path=name,
        score=0.25,
        verdict="review",
        reason="r",
        text="-a\nb",
        model="m",
        error=None,
        targets=["race", "sex"],
        attacks=[],
        known=None,
        language="en",
        opinion=None,
    )


def run(path, names, resume=False, record=RECORD, model="m"):
    """Returns the names that it had to score."""
    with file_output(path, path.suffix[1:], record, model, resume) as output:
        entries = [Entry(name, bytes) for name in names]
        left = [entry.name for entry in (output.earlier.remaining(entries) if output.earlier else entries)]
        for name in left:
            output.write(row(name))
    return left


@pytest.mark.parametrize("form", ["jsonl", "csv"])
def test_a_file_cut_at_any_byte_resumes_to_the_same_file(tmp_path, form, monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda _: None)
    path = tmp_path / f"rows.{form}"
    run(path, NAMES)
    whole = path.read_bytes()
    for length in range(len(whole) + 1):
        path.write_bytes(whole[:length])
        run(path, NAMES, resume=True)
        assert path.read_bytes() == whole, length


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    st.lists(st.binary(min_size=1, max_size=6).map(os.fsdecode), max_size=5),
    st.sampled_from(["jsonl", "csv", "parquet"]),
)
def test_no_name_is_scored_twice(tmp_path_factory, names, form):
    path = tmp_path_factory.mktemp("names") / f"rows.{form}"
    run(path, names)
    assert run(path, [*names, "a new one"], resume=True) == ["a new one"]


def test_files_may_come_and_go_between_runs(tmp_path):
    run(tmp_path / "rows.csv", ["b", "d"])
    assert run(tmp_path / "rows.csv", ["a", "c", "d", "e"], resume=True) == ["a", "c", "e"]


def test_interrupted_parquet_keeps_its_rows(tmp_path):
    path = tmp_path / "rows.parquet"
    with pytest.raises(KeyboardInterrupt), file_output(path, "parquet", RECORD, "m", False) as output:
        output.write(failed_row("bad.png", "m", "bad.png: the file is empty", HATE))
        raise KeyboardInterrupt
    with pytest.raises(UsageError, match="exists already"):
        run(path, ["a.jpg"])
    assert run(path, ["bad.png", "a.jpg"], resume=True) == ["a.jpg"]
    assert pq.read_table(path).to_pylist() == [
        failed_row("bad.png", "m", "bad.png: the file is empty", HATE),
        row("a.jpg"),
    ]
    assert [file.name for file in tmp_path.iterdir() if not file.name.startswith(".")] == ["rows.parquet"]


@pytest.mark.parametrize("form", ["jsonl", "csv", "parquet", "table"])
@pytest.mark.parametrize("resume", [False, True])
@pytest.mark.parametrize(
    "content", [b"my notes", b"a,b\n1,2\n", b'{"path": "a.jpg", "label": 1}\n', b"\xff\n"]
)
def test_another_file_is_never_touched(tmp_path, form, resume, content):
    path = tmp_path / f"rows.{form}"
    path.write_bytes(content)
    with pytest.raises(UsageError):
        run(path, NAMES, resume)
    assert [(file, file.read_bytes()) for file in tmp_path.iterdir()] == [(path, content)]


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"record": replace(RECORD, options={"--threshold": 0.5})}, "--threshold unset"),
        ({"record": replace(RECORD, paths=["/home/memes"])}, "started with memes"),
        ({"record": replace(RECORD, model_fingerprint="new")}, "other weights"),
        ({"model": "other"}, "scored by m"),
    ],
)
def test_unlike_rows_are_not_mixed(tmp_path, change, complaint):
    run(tmp_path / "rows.jsonl", NAMES[:1])
    with pytest.raises(UsageError, match=complaint):
        run(tmp_path / "rows.jsonl", NAMES, resume=True, **change)


def test_an_output_of_format_1_is_refused_with_the_reason(tmp_path):
    run(tmp_path / "rows.jsonl", NAMES[:1], record=replace(RECORD, format_version=1))
    with pytest.raises(UsageError, match=r"started by meme-models 0\.1\.0"):
        run(tmp_path / "rows.jsonl", NAMES, resume=True)


def test_two_runs_cannot_share_a_file(tmp_path):
    path = tmp_path / "rows.jsonl"
    with file_output(path, "jsonl", RECORD, "m", False), pytest.raises(UsageError, match="Another run"):
        run(path, NAMES, resume=True)


def test_a_row_is_in_the_file_as_soon_as_it_is_written(tmp_path):
    path = tmp_path / "rows.jsonl"
    with file_output(path, "jsonl", RECORD, "m", False) as output:
        output.write(row("a.jpg"))
        assert json.loads(path.read_text()) == row("a.jpg")


def test_users_text_stays_text(tmp_path):
    run(tmp_path / "rows.csv", NAMES)
    with (tmp_path / "rows.csv").open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    assert [row["path"] for row in rows[1:3]] == [f"'{NAMES[1]}", "caf\\xe9.jpg"]
    assert (rows[0]["text"], rows[0]["targets"]) == ("'-a\nb", "race sex")
    for form in (kind(HATE) for kind in LINE_FORMATS.values()):
        assert b"\x1b" not in form.line(row(NAMES[3]))
    assert all(LINE_FORMATS["table"](HATE).line(row(name)).decode()[:-1].isprintable() for name in NAMES)
