"""`--resume` after files have failed."""

import shutil
import zipfile

import pandas as pd
import pytest

from meme_models.batch.run import score_archives
from meme_models.batch.work import Request
from tests.support.pictures import encoded, meme


@pytest.fixture(scope="module")
def picture():
    return encoded(meme("my cat at home").reduce(2), "JPEG")


@pytest.fixture
def folder(tmp_path, picture):
    (folder := tmp_path / "memes").mkdir()
    (folder / "a.jpg").write_bytes(picture)
    return folder


@pytest.fixture
def resume(keywords):
    return lambda output, *paths: score_archives(
        Request(list(map(str, paths)), output.suffix[1:], output, resume=True, model=keywords)
    )


def rows(output):
    readers = {".csv": pd.read_csv, ".parquet": pd.read_parquet}
    table = readers.get(output.suffix, lambda file: pd.read_json(file, lines=True))(output)
    return sorted(zip(table["path"], table["error"].astype(object).fillna(""), strict=True))


@pytest.mark.parametrize("form", ["jsonl", "csv", "parquet"])
def test_resuming_gives_the_rows_of_a_fresh_run_once_files_are_mended(
    resume, folder, picture, tmp_path, form
):
    with zipfile.ZipFile(whole := tmp_path / "whole.zip", "w") as archive:
        archive.writestr("inner/b.jpg", picture)
    (folder / "copying.zip").write_bytes(whole.read_bytes()[:100])
    (folder / '=half,\n"done".jpg').write_bytes(picture[:1000])
    (folder / "never.jpg").write_text("not a picture")
    (folder / "other-cause.jpg").touch()
    (folder / "unmounted.jpg").symlink_to(tmp_path / "share.jpg")
    output = tmp_path / f"rows.{form}"
    assert resume(output, folder)["failed"] == 5

    shutil.copy(whole, folder / "copying.zip")
    (folder / '=half,\n"done".jpg').write_bytes(picture)
    (folder / "other-cause.jpg").write_text("not a picture")
    (tmp_path / "share.jpg").write_bytes(picture)
    assert resume(output, folder) == {"scored earlier": 1, "not hateful": 3, "failed": 2}
    resume(fresh := tmp_path / f"fresh.{form}", folder)
    assert rows(output) == rows(fresh)


def test_a_file_that_still_fails_or_is_gone_keeps_its_row(resume, folder, tmp_path):
    for name in ("0.jpg", "1.jpg"):
        (folder / name).touch()
    resume(output := tmp_path / "rows.jsonl", folder)
    before = output.read_bytes()
    (folder / "1.jpg").unlink()
    assert resume(output, folder) == {"scored earlier": 1, "failed": 2}
    assert output.read_bytes() == before


def test_an_output_of_only_failures_is_mended_and_keeps_its_link_and_permissions(resume, tmp_path, picture):
    late, output = tmp_path / "late.jpg", tmp_path / "rows.csv"
    (private := tmp_path / "private.csv").touch(0o600)
    output.symlink_to(private)
    assert resume(output, late, late) == {"failed": 2}
    late.write_bytes(picture)
    assert resume(output, late, late) == {"not hateful": 2}
    assert rows(private) == [(str(late), "")] * 2
    assert private.stat().st_mode & 0o777 == 0o600
