"""A batch reads as each of its memes does alone, and frames are decoded on demand."""

import pytest
from PIL import Image

from meme_models.reading.media import decode as decoding
from meme_models.reading.media.decode import decode
from meme_models.reading.media.picture import LazyFrames
from meme_models.reading.meme import Meme
from meme_models.reading.ocr import batching
from meme_models.reading.ocr_networks import DetectionNetwork, RecognitionNetwork
from meme_models.reading.reader import read, read_pictures
from meme_models.reading.words import Passage, Reading
from meme_models.sources.files import UnreadableFile
from tests.support.lettering import along_curve, arc
from tests.support.pictures import animated, encoded, meme, scenery, write


def card(text):
    return write(Image.new("RGB", (320, 96), "white"), (20, 30), text, 28)


def test_a_batch_reads_as_each_meme_does_alone(monkeypatch):
    monkeypatch.setattr(batching, "BUDGET", 2_000_000)
    sources = [
        animated([card(f"slide number {number}") for number in range(20)]),
        meme("the cat wants dinner").transpose(Image.Transpose.ROTATE_90),
        Image.new("RGB", (40, 40)),
        along_curve(scenery(), "THE GARDEN LOOKS LOVELY", arc(120)),
        card("good morning"),
    ]
    pictures = list(map(decode, sources))
    readings = read_pictures(pictures)
    assert readings == list(map(read, pictures))
    assert [reading.unfinished for reading in readings] == [True, False, False, False, False]
    assert [reading.languages for reading in readings] == [("en",), ("en",), (), ("en",), ("en",)]


def test_each_network_is_called_once_for_a_batch_of_plain_memes(monkeypatch):
    calls = []

    def counting(run):
        def call(network, images):
            calls.append((type(network), len(images)))
            return run(network, images)

        return call

    for network in (DetectionNetwork, RecognitionNetwork):
        monkeypatch.setattr(network, "__call__", counting(network.__call__))
    read_pictures([decode(card(text)) for text in ("good morning", "hello there", "feed the cat")])
    assert calls == [(DetectionNetwork, 3), (RecognitionNetwork, 3)]


@pytest.mark.parametrize("form", ["GIF", "PNG", "WEBP", "AVIF", "TIFF"])
def test_frames_decoded_on_demand_are_those_that_would_be_kept(monkeypatch, form):
    first, *later = (scenery(seed, (64, 48)) for seed in (1, 2, 2, 3, 4))
    file = encoded(first, form, save_all=True, append_images=later, duration=250)
    held = decode(file)
    monkeypatch.setattr(decoding, "MAX_PIXELS_IN_MEMORY", 2 * 64 * 48)
    lazy = decode(file)
    assert isinstance(lazy.frames, LazyFrames) and isinstance(held.frames, tuple)
    assert list(lazy.stream()) == list(held.stream())
    assert lazy.times == ((0, 0, 0, 0) if form == "TIFF" else (0, 0.25, 0.75, 1))
    judged = Meme.of(lazy, Reading((), frame=2, passages=(Passage((), 2),)))
    assert judged.frames == {2: held.frames[2]}


def test_a_long_animation_that_is_cut_off_is_refused_by_the_decoder(monkeypatch):
    monkeypatch.setattr(decoding, "MAX_PIXELS_IN_MEMORY", 1)
    file = animated([scenery(seed, (64, 48)) for seed in range(4)])
    with pytest.raises(UnreadableFile, match="cut off"):
        decode(file[:-300])
