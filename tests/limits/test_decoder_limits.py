import json
import subprocess
import sys
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
from PIL import Image

from meme_models.models.encoders.features import encoder_view
from meme_models.reading.media.decode import MAX_FRAMES, decode
from meme_models.reading.meme import read_meme
from meme_models.sources.files import MAX_BYTES, UnreadableFile
from tests.limits.files import gif, metadata, sound_files, tiff
from tests.support.pictures import encoded, scenery


def capped(*arguments):
    command = [sys.executable, "-m", "tests.limits.capped", *map(str, arguments)]
    return json.loads(subprocess.check_output(command, cwd=Path(__file__).parents[2]))


def test_a_file_over_any_limit_is_refused_under_a_memory_cap():
    outcomes = capped("limits")
    assert len(outcomes) > 20
    assert not {name: cause for name, (words, cause, _) in outcomes.items() if words not in (cause or "")}


def test_no_damaged_file_crashes_or_hangs_the_decoder():
    assert all(decode(content).image.width for content in sound_files())
    outcomes = capped("fuzz", 3000, 0)
    assert outcomes["decoded"] > 300 and outcomes["refused"] > 300


def test_files_at_the_limits_are_read():
    assert decode(gif((1, 1), MAX_FRAMES)).size == decode(tiff(MAX_FRAMES)).size == (1, 1)
    noise = np.random.default_rng(0).integers(256, size=(18, 1000, 1000), dtype=np.uint8)
    first, *later = map(Image.fromarray, noise)
    largest = encoded(first, "GIF", save_all=True, append_images=later, optimize=False)
    assert 0.9 * MAX_BYTES < len(largest) <= MAX_BYTES
    assert decode(largest).size == (1000, 1000)


@pytest.mark.parametrize("kind", [b"iTXt", b"zTXt", b"iCCP"])
@pytest.mark.parametrize("at", [33, -12], ids=["before the pixels", "after them"])
def test_a_png_with_much_metadata_is_read(kind, at):
    plain = encoded(scenery(size=(40, 24)), "PNG")
    assert decode(plain[:at] + metadata(kind, 30) + plain[at:]).image == decode(plain).image


def test_a_lack_of_memory_is_not_called_damage(monkeypatch):
    file = encoded(scenery())
    monkeypatch.setattr(Image, "open", Mock(side_effect=MemoryError))
    with pytest.raises(UnreadableFile, match="not enough memory"):
        decode(file)


@pytest.mark.parametrize("size", [(1, 1), (2, 900), (900, 2), (1, 6_000_000), (6_000_000, 1)])
def test_a_picture_of_any_shape_can_be_read(size):
    file = encoded(Image.new("1", size))
    meme = read_meme(file)
    assert (decode(file).size, meme.reading.text) == (size, "")
    assert max(meme.image.size) <= 32_000
    assert encoder_view(meme.image, 224, meme.reading.lettering).size == (224, 224)
