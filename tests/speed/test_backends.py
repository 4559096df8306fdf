"""The GPU's code runs here with the CPU as its device: real half precision, and staged failures."""

import pytest
import torch

from meme_models.runtime.threads import BATCH_SIZE
from meme_models.scoring.cpu import OneDnnLinear
from meme_models.scoring.gpu import GpuEncoders


@pytest.fixture(scope="module")
def plain(scorer, batch):
    return scorer.model.encoders.features(*batch)


@pytest.fixture(scope="module")
def half(scorer):
    return GpuEncoders(scorer.model.encoders, "cpu")


@pytest.fixture
def spoil(half):
    """Passes the picture encoder's output through a function."""
    hooks = []
    yield lambda change: hooks.append(
        half.on_gpu.picture.register_forward_hook(lambda *call: change(call[2]))
    )
    hooks.pop().remove()
    half.batch_size = BATCH_SIZE


def fitting(most, sizes):
    def check(features):
        sizes.append(len(features))
        if len(features) > most:
            raise torch.OutOfMemoryError("CUDA out of memory.")

    return check


def test_onednn_agrees_with_plain_torch_on_any_processor(scorer, batch, plain):
    with OneDnnLinear():
        torch.testing.assert_close(scorer.model.encoders.features(*batch), plain, atol=1e-4, rtol=0)


def test_half_precision_agrees_and_the_batch_is_halved_when_memory_runs_out(
    scorer, batch, plain, half, spoil
):
    spoil(fitting(1, sizes := []))
    features = half.features(*batch)
    assert (sizes, half.batch_size) == ([3, 1, 1, 1], 1)
    assert not torch.equal(features[0], plain[0])
    assert (scorer.model.logit(*features).sigmoid() - scorer.model.logit(*plain).sigmoid()).abs().max() < 0.01
    assert next(scorer.model.encoders.picture.parameters()).dtype == torch.float32


@pytest.mark.parametrize("fault", [fitting(0, []), lambda features: features * torch.inf])
def test_a_meme_that_does_not_fit_or_overflows_goes_to_the_cpu(batch, plain, half, spoil, fault):
    spoil(fault)
    features = half.features(*(part[:1] for part in batch))
    torch.testing.assert_close(features, [part[:1] for part in plain], atol=1e-4, rtol=0)


def test_other_faults_are_not_hidden(batch, half, spoil):
    spoil(lambda features: features @ features)
    with pytest.raises(RuntimeError):
        half.features(*(part[:1] for part in batch))
