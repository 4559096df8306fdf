"""Fine-tune a text encoder to tell hate from talk about a group."""

import json
import random
from collections import defaultdict
from collections.abc import Sequence

import torch
from pydantic import BaseModel
from safetensors.torch import load, save
from torch import Tensor, nn
from transformers import get_linear_schedule_with_warmup

from meme_models.device import gpu
from meme_models.parallel import batches
from meme_models.progress import progress
from meme_models.scoring.config import EncoderSpec
from meme_models.scoring.encoders import adapters, build
from meme_models.scoring.encoders.hate import WINDOW, HateText, plain_caption
from meme_models.training.cache import cached
from meme_models.training.noise import misread
from meme_models.training.precision import fast_precision

Sentence = tuple[str, float]
Batch = list[tuple[list[int], float, int]]


class Tuning(BaseModel, extra="forbid"):
    tuned_layers: int
    rank: int
    learning_rate: float
    batch_size: int


def distinct(sentences: Sequence[Sentence], max_words: int) -> list[Sentence]:
    """Caption-length sentences, once each; one that was labelled both ways gets the mean label."""
    labels = defaultdict(list)
    for text, label in sentences:
        labels[plain_caption(text)].append(label)
    return [(text, sum(got) / len(got)) for text, got in labels.items() if 0 < len(text.split()) <= max_words]


def tuned_weights(
    spec: EncoderSpec, sets: Sequence[Sequence[Sentence]], tuning: Tuning, seed: int
) -> dict[str, Tensor]:
    """The adapters and output layers after one pass over the sets, each of which has its own logit."""
    key = json.dumps([spec.name, sets, tuning.model_dump(), seed])
    return load(cached(None, [key], lambda _: [save(_tune(spec, sets, tuning, seed))])[0])


def _tune(
    spec: EncoderSpec, sets: Sequence[Sequence[Sentence]], tuning: Tuning, seed: int
) -> dict[str, Tensor]:
    torch.manual_seed(seed)
    device = gpu() or "cpu"
    encoder = build(spec).to(device)
    precision = fast_precision(encoder.network)
    for layer in encoder.network.encoder.layer[-tuning.tuned_layers :]:
        adapters.attach(layer, tuning.rank)
    encoder.shared.requires_grad_(True)
    encoder.offsets.requires_grad_(True)
    trained = {name: tensor for name, tensor in encoder.to(device).named_parameters() if tensor.requires_grad}

    steps = _batches(encoder, sets, tuning.batch_size, random.Random(seed))
    optimiser = torch.optim.AdamW(trained.values(), tuning.learning_rate, betas=(0.9, 0.98), fused=True)
    schedule = get_linear_schedule_with_warmup(optimiser, len(steps) // 40, len(steps))
    for batch in progress(steps, "Tuning the text encoder", unit="batch"):
        tokens, labels, outputs = zip(*batch, strict=True)
        with precision:
            logits = encoder(tokens)[torch.arange(len(batch)), torch.tensor(outputs)].float().cpu()
        nn.functional.binary_cross_entropy_with_logits(logits, torch.tensor(labels)).backward()
        nn.utils.clip_grad_norm_(trained.values(), 1.0)
        optimiser.step()
        schedule.step()
        optimiser.zero_grad()
    return {name: tensor.detach().half().cpu() for name, tensor in trained.items()}


def _batches(
    encoder: HateText, sets: Sequence[Sequence[Sentence]], size: int, rng: random.Random
) -> list[Batch]:
    rows = [
        (encoder.tokens(misread(text, rng))[:WINDOW], float(label), output)
        for output, sentences in enumerate(sets)
        for text, label in sentences
    ]
    rng.shuffle(rows)
    rows.sort(key=lambda row: len(row[0]))  # Batches of one length spend nothing on padding.
    steps = list(batches(rows, size))
    rng.shuffle(steps)
    return steps
