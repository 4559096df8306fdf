"""The GPU's code runs here with the CPU as its device: real half precision, and staged failures."""

import threading
from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy

import pytest
import torch
from torch.overrides import TorchFunctionMode

from meme_models.models.encoders.features import run_on_captions, run_on_views
from meme_models.runtime import networks
from meme_models.runtime.networks import Network, OneDnnLinear

NO_KERNELS = "CUDA error: no kernel image is available for execution on the device"


@pytest.fixture(scope="module")
def views(in_fp32, batch):
    return [in_fp32.view(passage) for passage in batch]


@pytest.fixture(scope="module")
def plain(in_fp32, views):
    return run_on_views(in_fp32.encoders.picture.fp32, views)


@pytest.fixture
def on_gpu(monkeypatch):
    """Gives a network for a copy of an encoder, whose fp16 output goes through `change`."""
    monkeypatch.setattr(networks, "gpu", lambda: "cpu")

    def make(network, change=lambda rows: rows):
        encoder = deepcopy(network.fp32)
        encoder.register_forward_hook(lambda _, __, rows: change(rows) if rows.dtype == torch.half else rows)
        return Network("copy", lambda: encoder)

    return make


def fitting(most, sizes):
    def check(features):
        sizes.append(len(features))
        if len(features) > most:
            raise torch.OutOfMemoryError("CUDA out of memory.")

    return check


def test_onednn_agrees_with_plain_torch_on_any_processor(in_fp32, views, plain):
    picture, text = (network.fp32 for network in in_fp32.networks[:2])
    pairs = [("good morning", plain[0]), ("", plain[1])]
    with OneDnnLinear():
        quick = run_on_views(picture, views), run_on_captions(text, pairs)
    torch.testing.assert_close(quick, (plain, run_on_captions(text, pairs)), atol=1e-4, rtol=0)


def test_half_precision_agrees_and_the_batch_is_halved_when_memory_runs_out(
    in_fp32, batch, views, plain, on_gpu
):
    picture = on_gpu(in_fp32.encoders.picture, fitting(1, sizes := []))
    pictures = picture.run(run_on_views, views)
    assert sizes == [3, 1, 1, 1]
    assert not torch.equal(pictures, plain)
    pairs = [(passage.text, row) for passage, row in zip(batch, pictures, strict=True)]
    texts = on_gpu(in_fp32.encoders.texts[0]).run(run_on_captions, pairs)
    texts = torch.cat([texts, torch.zeros_like(texts)], dim=1)  # The other encoder reads no English.
    expected = [prediction.score for prediction in in_fp32.classify(batch)]
    assert in_fp32.logit(pictures, texts).sigmoid().tolist() == pytest.approx(expected, abs=0.01)
    assert next(picture.fp32.parameters()).dtype == torch.float32


@pytest.mark.parametrize("fault", [fitting(0, []), lambda features: features * torch.inf])
def test_a_meme_that_does_not_fit_or_overflows_goes_to_the_cpu(in_fp32, views, plain, on_gpu, fault):
    network = on_gpu(in_fp32.encoders.picture, fault)
    torch.testing.assert_close(network.run(run_on_views, views[:1]), plain[:1], atol=1e-4, rtol=0)
    assert network.cache_key.endswith("fp16")


def test_a_gpu_that_cannot_run_an_encoder_is_passed_over_aloud(in_fp32, views, plain, on_gpu, capfd):
    def refuse(_):
        raise RuntimeError(NO_KERNELS)

    network = on_gpu(in_fp32.encoders.picture, refuse)
    for _ in range(2):
        torch.testing.assert_close(network.run(run_on_views, views), plain, atol=1e-4, rtol=0)
    assert capfd.readouterr().err.count(NO_KERNELS) == 1


def test_a_fault_that_is_not_the_gpus_is_raised(in_fp32, views, on_gpu):
    with pytest.raises(RuntimeError):
        on_gpu(in_fp32.encoders.picture).run(lambda *_: torch.ones(2, 3) @ torch.ones(2, 3), views)


def test_one_thread_does_all_of_the_gpus_work(in_fp32, views, on_gpu):
    threads = set()
    network = on_gpu(in_fp32.encoders.picture, lambda _: threads.add(threading.current_thread()))

    class NoMoving(TorchFunctionMode):
        def __torch_function__(self, func, types, args=(), kwargs=None):
            assert func not in (torch.Tensor.to, torch.Tensor.half), "The caller's thread moved a tensor"
            return func(*args, **(kwargs or {}))

    def encode(_):
        with NoMoving():
            return network.run(run_on_views, views[:1])

    with ThreadPoolExecutor(2) as callers:
        torch.testing.assert_close(*callers.map(encode, range(2)))
    assert len(threads) == 1
