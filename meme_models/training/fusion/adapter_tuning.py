"""Tune a text encoder's adapters for one pass over some examples. A finished pass is cached."""

import hashlib
import json
import random
from collections.abc import Mapping, Sequence

import torch
from safetensors.torch import load, save
from torch import Tensor, nn
from transformers import get_linear_schedule_with_warmup

from meme_models.common.terminal import progress
from meme_models.models.config import ATTACKS, TARGETS, EncoderSpec
from meme_models.models.encoders import adapters, build, identity
from meme_models.models.encoders.base import WINDOW
from meme_models.models.encoders.hate import HateText
from meme_models.runtime.cache import cached
from meme_models.runtime.gpu import gpu, native_bfloat16, uses_gpu
from meme_models.runtime.threads import batches, raise_if_cancelled
from meme_models.training.fusion.head import harm_loss
from meme_models.training.fusion.noise import add_ocr_noise
from meme_models.training.fusion.supplements import Tuning
from meme_models.training.fusion.text_examples import TextExample

Batch = list[tuple[list[int], TextExample]]

_HARMS_WEIGHT = 0.15


def tuned_weights(
    spec: EncoderSpec, examples: Sequence[TextExample], tuning: Tuning, seed: int, start: Mapping[str, Tensor]
) -> dict[str, Tensor]:
    """Tune the text encoder for one epoch from the weights `start`, or fetch that result from the cache."""
    rows = [(one.text, one.label, one.output, one.targets, one.attacks, one.scene) for one in examples]
    start_digest = hashlib.sha256(save(dict(start))).hexdigest()
    key = json.dumps([identity(spec), rows, tuning.model_dump(), seed, start_digest])
    return load(cached(None, [key], lambda _: [save(_tune(spec, examples, tuning, seed, start))])[0])


@uses_gpu
def _tune(
    spec: EncoderSpec, examples: Sequence[TextExample], tuning: Tuning, seed: int, start: Mapping[str, Tensor]
) -> dict[str, Tensor]:
    """Train the adapters and output layers for one epoch, and return `start` updated with them, in fp16."""
    torch.manual_seed(seed)
    encoder = build(spec).to(gpu() or "cpu")
    precision = _bfloat16_context(encoder.network)
    if encoder.network.config.model_type == "deberta-v2":
        encoder.network.encoder.register_forward_pre_hook(_reach_only_the_batch)
    for layer in encoder.network.encoder.layer[-tuning.tuned_layers :]:
        adapters.attach(layer, tuning.rank)
    for name, parameter in encoder.named_parameters():
        if name in start:
            parameter.data = start[name].float()
        parameter.requires_grad_(parameter.requires_grad or not name.startswith(("network.", "scene_")))
    encoder.to(gpu() or "cpu")
    trained = {name: tensor for name, tensor in encoder.named_parameters() if tensor.requires_grad}

    steps = _make_batches(encoder, examples, tuning.batch_size, random.Random(seed))
    optimiser = torch.optim.AdamW(trained.values(), tuning.learning_rate, betas=(0.9, 0.98), fused=True)
    schedule = get_linear_schedule_with_warmup(optimiser, len(steps) // 40, len(steps))
    for batch in progress(steps, "Tuning the text encoder", unit="batch"):
        raise_if_cancelled()
        tokens, batch_examples = zip(*batch, strict=True)
        with precision:
            features = encoder.features(tokens, torch.tensor([example.scene for example in batch_examples]))
        outputs = features.float().cpu().split(list(encoder.blocks.values()), dim=1)
        _loss(dict(zip(encoder.blocks, outputs, strict=True)), batch_examples).backward()
        nn.utils.clip_grad_norm_(trained.values(), 1.0)
        optimiser.step()
        schedule.step()
        optimiser.zero_grad()
    return dict(start) | {name: tensor.detach().half().cpu() for name, tensor in trained.items()}


def _loss(outputs: dict[str, Tensor], examples: Sequence[TextExample]) -> Tensor:
    """Compute the binary cross-entropy of each example's hate logit, plus the target and attack losses."""
    logits = outputs["hate-logits"][torch.arange(len(examples)), [example.output for example in examples]]
    labels = torch.tensor([float(example.label) for example in examples])
    loss = nn.functional.binary_cross_entropy_with_logits(logits, labels)
    if "targets" in outputs:
        targets = harm_loss(outputs["targets"], [example.targets for example in examples], TARGETS)
        attacks = harm_loss(outputs["attacks"], [example.attacks for example in examples], ATTACKS)
        loss = loss + _HARMS_WEIGHT * (targets + attacks) / len(examples)
    return loss


def _make_batches(
    encoder: HateText, examples: Sequence[TextExample], size: int, rng: random.Random
) -> list[Batch]:
    """Add OCR noise to the texts, tokenise them, and group them into shuffled batches of like length."""
    rows = [(encoder.tokens(add_ocr_noise(example.text, rng))[:WINDOW], example) for example in examples]
    rng.shuffle(rows)
    rows.sort(key=lambda row: len(row[0]))  # Batches of one length spend nothing on padding.
    steps = list(batches(rows, size))
    rng.shuffle(steps)
    return steps


def _reach_only_the_batch(layers: nn.Module, inputs: tuple[Tensor, ...]) -> None:
    """Give DeBERTa just the relative positions that a batch can reach. It is a fifth faster, and the same."""
    reach, table = inputs[0].shape[1], type(layers).get_rel_embedding(layers)  # type: ignore[attr-defined]
    vars(layers)["get_rel_embedding"] = lambda: table[len(table) // 2 - reach : len(table) // 2 + reach]
    for module in layers.modules():
        if hasattr(module, "pos_ebd_size"):
            vars(module)["pos_ebd_size"] = reach


def _bfloat16_context(network: nn.Module) -> torch.autocast:
    """Return an autocast context for CPUs with native bfloat16, and cast the frozen layers once for it."""
    on_cpu = next(network.parameters()).device.type == "cpu"
    native = on_cpu and native_bfloat16()
    for layer in network.modules():
        if native and isinstance(layer, nn.Linear) and not layer.weight.requires_grad:
            layer.bfloat16()
    return torch.autocast("cpu", torch.bfloat16, enabled=native)
