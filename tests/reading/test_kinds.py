import json
import shutil

import pytest

from meme_models.cli import main
from meme_models.datasets.layouts import read_layout
from meme_models.labelling.importing.finds import find_files
from meme_models.reading.media.decode import decode, skip_unreadable
from meme_models.sources.archives import open_archive
from meme_models.sources.files import MAX_BYTES, UnreadableFile
from meme_models.sources.folders import find_pictures
from tests.support.pictures import encoded, scenery

PNG = encoded(scenery(size=(8, 8)))
MP4 = b"\0\0\0\x18ftypmp42\0\0\0\0mp42isom"
LITTER = [".DS_Store", "THUMBS.DB", "Desktop.ini", "._a.png", "._a.parquet", "$RECYCLE.BIN/old.png"]
UNREAD = {
    "clip.MOV": (b"film", "not a clip"),
    "long.mp4": (MP4 + bytes(MAX_BYTES), "clip is cut off"),
    "download": (MP4, "clip is cut off"),
    "webm.jpg": (b"\x1aE\xdf\xa3 film", "clip is cut off"),
    "old.avi": (b"RIFF....AVI ", "video format that is not read"),
    "drawing.svg": (b"<?xml version='1.0'?><svg/>", "SVG files are not read"),
    "scan": (b"%PDF-1.7", "PDF files are not read"),
    "new.jxl": (b"\xff\x0a..", "JPEG XL files are not read"),
    "photo.nef": (encoded(scenery(size=(8, 8)), "TIFF"), "camera raw files are not read"),
    "old.tga": (b"\0\0\2", "format that is not read"),
}
PICTURES = ["a.png", "really-a-picture.mp4"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("set") / "hateful"
    files = dict.fromkeys([*LITTER, *PICTURES], PNG) | {name: file for name, (file, _) in UNREAD.items()}
    files |= {"notes.txt": b"words", "a.png.json": b"{}", "song.m4a": b"\0\0\0\x18ftypM4A \0\0\0\0"}
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return folder


def cause_of(content):
    if isinstance(content, UnreadableFile):
        return content.cause
    try:
        decode(content)
    except UnreadableFile as error:
        return error.cause
    return None


@pytest.mark.parametrize("zipped", [False, True])
def test_memes_get_a_row_and_litter_and_sidecars_do_not(folder, tmp_path, zipped):
    address = shutil.make_archive(str(tmp_path / "memes"), "zip", folder) if zipped else str(folder)
    entries = open_archive(address).entries()
    causes = {entry.name.removeprefix(f"{address}/"): cause_of(entry.content()) for entry in entries}
    assert [causes.pop(name) for name in PICTURES] == [None, None]
    assert causes.keys() == UNREAD.keys()
    for name, (_, cause) in UNREAD.items():
        assert cause in causes[name]


def test_litter_is_passed_over_when_a_glob_names_it(folder):
    named = [folder / name.split("/")[0] for name in LITTER]
    assert list(find_pictures([*named, folder / "notes.txt"])) == [folder / "notes.txt"]
    assert [open_archive(str(path)).count() for path in named] == [0] * len(named)
    assert [find for path in named for find in find_files(path)] == []


def test_an_import_lists_no_litter_from_a_folder_or_an_upload(folder):
    assert not {find.name for find in find_files(folder)} & {str(folder / name) for name in LITTER}
    assert list(find_files(folder / "a.png", ".DS_Store")) == []


def test_a_labelled_set_keeps_videos_to_report_and_drops_litter(folder, tmp_path):
    (examples,) = read_layout(folder.parent).values()
    assert {one.name for one in examples} == {str(folder / name) for name in (*PICTURES, *UNREAD)}
    (tmp_path / "metadata.csv").write_text("file_name,label\n.DS_Store,1\na.png,1\n")
    (examples,) = read_layout(tmp_path).values()
    assert [one.name for one in examples] == [str(tmp_path / "a.png")]


def test_what_is_left_out_is_reported(folder, capsys):
    assert [path.name for path in skip_unreadable(find_pictures([folder]))] == PICTURES
    assert capsys.readouterr().err.count("Left out") == len(UNREAD)


def test_a_damaged_clip_fails_the_command(tmp_path, capsys):
    (tmp_path / "clip.mp4").write_bytes(MP4)
    (tmp_path / ".DS_Store").write_bytes(b"\0")
    assert main(["ocr", str(tmp_path), "--format", "jsonl"]) == 1
    assert "clip.mp4: the clip is cut off" in json.loads(capsys.readouterr().out)["error"]
