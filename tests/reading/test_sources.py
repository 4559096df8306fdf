import io
import itertools
import os
from pathlib import Path

import datasets
import numpy as np
import pytest

from meme_models.policies import HATE
from meme_models.reading.media.decode import decode
from meme_models.reading.media.inputs import expand_sources, name_of
from meme_models.scoring.options import ScoreOptions
from meme_models.scoring.result_cache import ResultCache
from meme_models.sources.files import MAX_BYTES, NamedBytes, UnreadableFile
from tests.support.pictures import encoded, scenery

IMAGE = scenery(size=(24, 16))
PIXELS = np.asarray(IMAGE)
PNG = encoded(IMAGE)


class Trickle:
    """A stream that cannot seek, and gives a few bytes at a time."""

    def __init__(self, content):
        self._file = io.BytesIO(content)

    def read(self, size):
        return self._file.read(min(size, 50))


def is_the_picture(source):
    return np.array_equal(decode(source).image, PIXELS)


@pytest.fixture
def path(tmp_path):
    (tmp_path / "meme.png").write_bytes(PNG)
    return tmp_path / "meme.png"


@pytest.mark.parametrize(
    "source",
    [
        bytearray(PNG),
        memoryview(PNG),
        io.BytesIO(PNG),
        Trickle(PNG),
        PIXELS,
        PIXELS / 255,
        (PIXELS / 255).astype(np.float16),
        np.asfortranarray(PIXELS),
        np.asarray(IMAGE.convert("RGBA")),
        {"bytes": PNG, "path": None},
    ],
    ids=lambda source: type(source).__name__,
)
def test_every_form_gives_the_same_pixels(source):
    assert is_the_picture(source)


def test_an_array_may_be_grey():
    grey = PIXELS[..., 0]
    for array in (grey, grey[..., None]):
        assert np.array_equal(decode(array).image, np.dstack([grey] * 3))
    assert decode(np.ones((4, 4), bool)).image.getpixel((0, 0)) == (255, 255, 255)


@pytest.mark.parametrize("form", ["PNG", "JPEG", "GIF", "WEBP", "TIFF"])
@pytest.mark.parametrize("stored", ["bytes", "path"])
def test_a_datasets_image_is_read_decoded_or_not(path, form, stored):
    path.write_bytes(encoded(IMAGE, form))
    cell = {"bytes": path.read_bytes() if stored == "bytes" else None, "path": str(path)}
    assert name_of(cell) == str(path)
    with datasets.Image().decode_example(cell) as decoded:
        for source in (cell, decoded):
            assert np.array_equal(decode(source).image, decode(path).image)


def test_a_file_is_read_whole_in_any_mode_and_left_where_it_was(path):
    with path.open("rb") as binary, path.open() as text:
        binary.read()
        assert is_the_picture(binary) and is_the_picture(text)
        assert (binary.tell(), name_of(binary)) == (len(PNG), str(path))
    with pytest.raises(UnreadableFile, match=r"meme\.png: the file is closed"):
        decode(binary)
    with path.open("ab") as appending, pytest.raises(UnreadableFile, match="not open for reading"):
        decode(appending)


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (None, "expected a path.*not NoneType"),
        ([PNG], "not list"),
        ({"image": IMAGE, "label": 0}, "pass the image column"),
        ({"bytes": None, "path": None}, "empty"),
        (io.StringIO("words"), "binary mode"),
        (Trickle(b""), "already read"),
        (io.BytesIO(bytes(MAX_BYTES + 1)), "25 MB"),
        (PIXELS.transpose(2, 0, 1), r"shape.*\(3, 16, 24\)"),
        (PIXELS[:0], "shape"),
        (PIXELS.ravel(), "shape"),
        (PIXELS.astype(np.int64), "not int64"),
        (PIXELS.astype(float), "from 0 to 1"),
        (np.full((4, 4), np.nan), "from 0 to 1"),
        ("a\0b", "not a file's name"),
    ],
)
def test_a_wrong_source_is_told_why_alone_or_in_a_batch(source, cause):
    with pytest.raises(UnreadableFile, match=cause) as raised:
        decode(source)
    job = ResultCache(5).job(source, ScoreOptions())
    assert job.row("model", HATE)["error"] == str(raised.value)


def test_a_wrong_type_is_a_type_error():
    with pytest.raises(TypeError, match="not int"):
        decode(7)


@pytest.mark.parametrize("remembered", [0, 5])
def test_a_job_outlives_its_stream_file_or_array(path, remembered):
    array = np.array(IMAGE.convert("RGBA"))
    with path.open("rb") as file:
        jobs = [ResultCache(remembered).job(source, ScoreOptions()) for source in (file, Trickle(PNG), array)]
    array[:] = 0
    assert [job.name for job in jobs] == [str(path), None, None]
    assert all(is_the_picture(job.source) for job in jobs)


@pytest.mark.parametrize(
    "source",
    ["a.png", "", Path("a.png"), PNG, bytearray(PNG), IMAGE, PIXELS, io.BytesIO(PNG), {"bytes": PNG},
     NamedBytes("a", PNG), None],
    ids=lambda source: type(source).__name__,
)  # fmt: skip
def test_one_source_is_not_taken_apart(source):
    for given in (source, [source]):
        (found,) = expand_sources(given)
        assert found is source


def test_folders_are_searched_alone_or_among_other_sources(path):
    folder = path.parent
    (folder / "Thumbs.db").touch()
    assert list(expand_sources(str(folder))) == [path]
    assert list(expand_sources([PNG, folder, folder / "Thumbs.db", "./b.png"])) == [PNG, path, "./b.png"]
    assert list(expand_sources(np.array([os.fspath(path)]))) == [str(path)]


def test_stacks_and_endless_iterables_give_one_at_a_time():
    assert [one.shape for one in expand_sources(np.stack([PIXELS] * 2))] == [PIXELS.shape] * 2
    assert next(expand_sources(itertools.repeat(PNG))) == PNG
