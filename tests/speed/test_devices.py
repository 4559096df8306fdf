"""A GPU that is there and does not work. Its failures are staged, with the CPU as the device."""

import threading

import pytest
import torch
from PIL import Image

import meme_models
from meme_models.common.examples import example_paths
from meme_models.models.encoders import features
from meme_models.reading.ocr.batching import OcrFrame
from meme_models.runtime import gpu as device
from meme_models.runtime.threads import Cancelled, cancellable

NO_KERNELS = "CUDA error: no kernel image is available for execution on the device"


@pytest.mark.skipif(torch.cuda.is_available() or torch.backends.mps.is_available(), reason="It has a GPU")
@pytest.mark.parametrize("kind", [torch.cuda, torch.backends.mps])
def test_a_gpu_that_cannot_compute_is_tried_once_and_passed_over_aloud(scorer, monkeypatch, capfd, kind):
    monkeypatch.setattr(kind, "is_available", lambda: True)
    monkeypatch.setattr(features, "_networks", {})
    fallen_back = meme_models.load()
    assert device.gpu() is None and all(network.int8 for network in fallen_back.model.networks[:2])
    assert fallen_back.score(example_paths()[0]) == scorer.score(example_paths()[0])
    assert capfd.readouterr().err.count("The CPU does the work") == 1


def test_a_device_that_computes_is_kept():
    assert device._works("cpu")


def test_work_on_the_gpus_thread_can_be_nested_and_abandoned():
    assert device.on_gpu_thread(lambda: device.on_gpu_thread(lambda: 7)) == 7
    left = threading.Event()

    def leave_and_go_on():
        left.set()
        device.on_gpu_thread(lambda: pytest.fail("It was not abandoned"))

    with pytest.raises(Cancelled):
        cancellable(leave_and_go_on, left)()


def test_easyocr_shares_the_gpus_thread(monkeypatch):
    from meme_models.reading.ocr import easy

    threads = []

    class Reader:
        def __init__(self, *_, **__):
            threads.append(threading.current_thread())

        def readtext(self, *_, **__):
            threads.append(threading.current_thread())
            return []

    monkeypatch.setattr(easy.easyocr, "Reader", Reader)
    monkeypatch.setattr(device, "gpu", lambda: "mps")
    easy.EasyEngine().read([OcrFrame(Image.new("RGB", (9, 9)))])
    assert threads == [device.on_gpu_thread(threading.current_thread)] * 2
