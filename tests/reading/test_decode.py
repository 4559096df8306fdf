import io
import os

import numpy as np
import pytest
from PIL import Image

from meme_models.reading.media.decode import MAX_FRAMES, decode
from meme_models.sources.files import MAX_BYTES, UnreadableFile
from meme_models.sources.folders import find_pictures
from tests.support.pictures import encoded, meme, scenery, write


@pytest.mark.parametrize("form", ["JPEG", "PNG", "WEBP", "TIFF", "AVIF", "HEIF"])
@pytest.mark.parametrize(
    ("orientation", "stored"),
    [(2, Image.Transpose.FLIP_LEFT_RIGHT), (3, Image.Transpose.ROTATE_180), (6, Image.Transpose.ROTATE_90)],
)
def test_rotation_is_undone(form, orientation, stored):
    upright = scenery(size=(96, 64))
    exif = Image.Exif()
    exif[0x0112] = orientation
    picture = decode(
        encoded(upright.transpose(stored), form, exif=exif.tobytes(), quality=95)
        if form != "TIFF"
        else encoded(upright.transpose(stored), form, exif=exif.tobytes())
    )
    assert picture.size == (96, 64)
    assert abs(np.asarray(picture.image, int) - np.asarray(upright)).mean() < 5
    assert not picture.image.getexif()


@pytest.mark.parametrize(("inks", "backdrop"), [(["black"], 255), (["white"], 0), (["black", "white"], 128)])
def test_transparency_gets_a_backdrop_that_shows_the_text(inks, backdrop):
    image = Image.new("RGBA", (300, 200))
    for at, ink in enumerate(inks):
        write(image, (10, 10 + 60 * at), "good morning", fill=ink)
    assert decode(encoded(image)).image.getpixel((0, 0)) == (backdrop,) * 3


@pytest.mark.parametrize(("orientation", "order"), [(1, 1), (6, -1)])
def test_a_large_jpeg_is_decoded_small_and_keeps_its_size(orientation, order):
    exif = Image.Exif()
    exif[274] = orientation
    content = encoded(scenery(size=(4000, 3000)), "JPEG", exif=exif)
    picture, whole = decode(content), decode(Image.open(io.BytesIO(content)))
    assert (picture.size, picture.image.size) == ((4000, 3000)[::order], (1707, 1280)[::order])
    assert 0 < abs(np.asarray(picture.image, int) - np.asarray(whole.image)).mean() < 1


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (lambda: b"", "empty"),
        (lambda: b"<html>not found</html>", "not a picture"),
        (lambda: encoded(meme("hello"), "JPEG")[:6000], "cut off"),
        (lambda: encoded(meme("hello"), "PNG")[:6000], "cut off"),
        (lambda: encoded(scenery(), "PPM"), "not a picture"),
        (lambda: bytes(MAX_BYTES + 1), "25 MB"),
        (lambda: encoded(Image.new("1", (8001, 8000)))[:200], "64 megapixels"),
        (lambda: encoded(Image.new("1", (20000, 20000)))[:200], "64 megapixels"),
    ],
)
def test_a_bad_file_is_named_with_its_cause(tmp_path, content, cause):
    path = tmp_path / "bad one.jpg"
    path.write_bytes(content())
    with pytest.raises(UnreadableFile, match=f"bad one.jpg: .*{cause}"):
        decode(path)


def test_too_many_frames_are_refused():
    frames = [Image.new("L", (2, 2), 255 * (at % 2)) for at in range(MAX_FRAMES + 1)]
    with pytest.raises(UnreadableFile, match="frames"):
        decode(encoded(frames[0], "GIF", save_all=True, append_images=frames[1:]))


def test_a_missing_file_and_a_pipe_are_refused(tmp_path):
    os.mkfifo(tmp_path / "pipe.png")
    with pytest.raises(UnreadableFile, match="not a file"):
        decode(tmp_path / "pipe.png")
    with pytest.raises(UnreadableFile, match="no such file"):
        decode(tmp_path / "gone.png")


def test_folders_are_searched_by_content_as_well_as_name(tmp_path):
    picture = encoded(scenery(size=(8, 8)))
    (tmp_path / "deep" / "er").mkdir(parents=True)
    files = {
        "A.JPG": picture,
        "broken.png": b"",
        "deep/er/download": picture,
        "notes.txt": b"BMW",
        "._A.JPG": b"x",
    }
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    assert [path.name for path in find_pictures([tmp_path])] == ["A.JPG", "broken.png", "download"]
