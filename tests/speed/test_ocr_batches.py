"""The GPU's way of reading runs here with the CPU as its device."""

import random
import threading
from concurrent.futures import ThreadPoolExecutor
from importlib.resources import files

import cv2
import numpy as np
import onnxruntime
import pytest
import torch

from meme_models.common.examples import example_paths
from meme_models.reading import ocr
from meme_models.reading import ocr_networks as networks
from meme_models.reading.media.decode import decode
from meme_models.reading.ocr.rapid import RapidEngine
from meme_models.reading.ocr_networks import DetectionNetwork, RecognitionNetwork, padded
from meme_models.reading.reader import read, read_pictures
from meme_models.runtime.gpu_copy import GpuCopy
from meme_models.runtime.threads import Cancelled, cancellable, raise_if_cancelled

PICTURE = cv2.imread(str(example_paths()[0]))
TOP_LINE = PICTURE[: len(PICTURE) // 7]


def as_published(network, image):
    """The output of RapidOCR's own file."""
    session = onnxruntime.InferenceSession(str(files("rapidocr") / "models" / network.file))
    return session.run(None, {"x": image.transpose(2, 0, 1)[None].astype(np.float32) / 127.5 - 1})[0][0]


def test_a_padded_batch_of_pictures_gives_the_text_map_of_each_alone():
    network, rng = DetectionNetwork(), random.Random(0)
    images = [cv2.resize(PICTURE, [32 * rng.randint(1, 7) for _ in "xy"]) for _ in range(5)]
    together, alone = network._run_padded(network._in_torch(), images), network(images)
    assert max(text_map.max() for text_map in together) > 0.9
    for image, *maps in zip(images, together, alone, strict=True):
        for text_map in maps:
            np.testing.assert_allclose(text_map, as_published(network, image)[0], atol=1e-3)


def test_a_padded_batch_of_lines_gives_the_characters_of_each_alone():
    network = RecognitionNetwork()
    images = [cv2.resize(TOP_LINE, (width, 48)) for width in (16, 168, 256, 520, 264)]
    for image, (chances, alphabet) in zip(
        images, network._run_padded(network._in_torch(), images), strict=True
    ):
        expected, own_alphabet = network._of_one(as_published(network, image))
        np.testing.assert_allclose(chances[:, list(map(alphabet.index, own_alphabet))], expected, atol=1e-3)


def test_the_recogniser_in_int8_stays_close_to_full_precision():
    network, image = RecognitionNetwork(), cv2.resize(TOP_LINE, (400, 48))
    [(rounded, _)], (full, _) = network([image]), network._of_one(as_published(network, image))
    assert 1e-5 < abs(rounded[:, 0] - full[:, 0]).mean() < 0.02


def test_batches_hold_each_image_once_within_the_limit(monkeypatch):
    monkeypatch.setattr(padded, "_PIXELS_PER_BATCH", 100_000)
    rng = np.random.default_rng(0)
    images = [
        rng.integers(256, size=(*rng.integers(1, 400, 2) // rng.integers(1, 9) + 1, 3)) for _ in range(60)
    ]
    seen = []
    for indices, pixels, sizes in padded.padded_batches(images, (32, 64)):
        seen += indices
        assert len(indices) == 1 or len(indices) * pixels[0, ..., 0].numel() <= 100_000
        for at, canvas, (height, width) in zip(indices, pixels, sizes, strict=False):
            assert np.array_equal(canvas[:height, :width], images[at])
    assert sorted(seen) == list(range(60))


@pytest.mark.slow
def test_memes_read_the_same_on_the_gpu_and_no_line_is_left_to_the_cpu(monkeypatch):
    pictures = [decode(path) for path in example_paths()[:3]]
    alone = [read(picture).text for picture in pictures]
    engine = RapidEngine()
    monkeypatch.setattr(ocr, "_load", lambda _: engine)
    monkeypatch.setattr(networks, "gpu", lambda: "cpu")
    monkeypatch.setattr(networks.OnnxSession, "__call__", lambda *_, **__: pytest.fail("The CPU read it"))
    assert [reading.text for reading in read_pictures(pictures)] == alone and all(alone)


def test_reading_goes_to_the_cpu_aloud_when_the_gpu_fails(monkeypatch, capfd):
    network, images = DetectionNetwork(), [PICTURE[:64, :96]]
    expected = network(images)
    monkeypatch.setattr(networks, "gpu", lambda: "meta")
    for _ in range(2):
        np.testing.assert_array_equal(network(images), expected)
    assert capfd.readouterr().err.count("The GPU cannot read words") == 1


class Busy:
    """A task that doubles numbers, and holds its first batches until they are let go."""

    def __init__(self, held):
        self.batches, self.started, self.go, self.held = (
            [],
            threading.Semaphore(0),
            threading.Semaphore(0),
            held,
        )
        self.copy = GpuCopy("double", torch.nn.Identity)

    def __call__(self, network, numbers):
        self.batches.append(sorted(numbers))
        if len(self.batches) <= self.held:
            self.started.release()
            assert self.go.acquire(timeout=60)
        raise_if_cancelled()
        return network(2 * torch.tensor(numbers).half()).tolist()

    def double(self, *numbers):
        return self.copy.run("cpu", self, numbers, lambda failed: [f"{2 * one} on the CPU" for one in failed])

    def submit(self, pool, *numbers, left=None):
        waiting = len(self.copy._calls)
        future = pool.submit(cancellable(lambda: self.double(*numbers), left or threading.Event()))
        while len(self.copy._calls) == waiting:
            threading.Event().wait(0.01)
        return future


def test_calls_that_come_while_the_gpu_is_busy_make_one_batch():
    busy = Busy(held=1)
    with ThreadPoolExecutor(4) as pool:
        futures = [busy.submit(pool, 1)]
        assert busy.started.acquire(timeout=60)
        futures += [busy.submit(pool, *numbers) for numbers in ((2, 3), (4,), (5, 6))]
        busy.go.release()
    assert [future.result() for future in futures] == [[2], [4, 6], [8], [10, 12]]
    assert busy.batches == [[1], [2, 3, 4, 5, 6]]


def test_a_caller_who_leaves_takes_no_other_callers_work_along():
    busy, left = Busy(held=2), threading.Event()
    with ThreadPoolExecutor(3) as pool:
        busy.submit(pool, 1)
        assert busy.started.acquire(timeout=60)
        futures = [busy.submit(pool, 2, left=left), busy.submit(pool, 3)]
        busy.go.release()
        assert busy.started.acquire(timeout=60)
        left.set()
        busy.go.release()
    assert futures[1].result() == [6] and busy.batches[1] == [2, 3]
    assert isinstance(futures[0].exception(), Cancelled)


def test_only_the_item_that_overflows_goes_to_the_cpu():
    assert Busy(held=0).double(1, 2, 40_000, 3, 4) == [2, 4, "80000 on the CPU", 6, 8]
