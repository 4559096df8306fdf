"""Fine-tune a text encoder to tell hate from talk about a group, and to say whom it attacks and how.

It is tuned in stages: on sentences alone, and then on captions paired with scenes.
"""

import hashlib
import json
import random
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import astuple
from functools import partial
from pathlib import Path

import torch
from safetensors.torch import load, save
from torch import Tensor, nn
from torch.nn.functional import normalize
from transformers import get_linear_schedule_with_warmup

from meme_models.common.terminal import progress
from meme_models.datasets.examples import Example
from meme_models.datasets.features import captions_of, features, picture_features, prompt_features
from meme_models.datasets.groups import groups_in
from meme_models.models.config import ATTACKS, TARGETS, Architecture, EncoderSpec
from meme_models.models.encoders import adapters, build
from meme_models.models.encoders.base import WINDOW, prompt_shares
from meme_models.models.encoders.hate import HateText
from meme_models.runtime.cache import cached
from meme_models.runtime.gpu import gpu, native_bfloat16, uses_gpu
from meme_models.runtime.threads import batches, raise_if_cancelled
from meme_models.sources.files import read_bytes
from meme_models.training.fusion.head import harm_loss
from meme_models.training.fusion.scenes import SceneSampler
from meme_models.training.fusion.text_examples import (
    TextExample,
    load_ordinary_captions,
    load_sentences,
    load_template_captions,
)
from meme_models.training.recipe import Scene, Supplements, Tuning

Batch = list[tuple[list[int], TextExample]]

_HARMS_WEIGHT = 0.15
_OCR_CONFUSIONS = {
    "i": "l1", "l": "i1", "o": "0dq", "e": "cf", "a": "o", "s": "5", "u": "v", "v": "uy",
    "n": "m", "m": "n", "t": "i", "c": "g", "g": "c", "d": "o", "r": "b", "h": "n",
}  # fmt: skip
# Prompts such as "a man" suit nearly any meme. Taking out this much of what memes share lets rarer ones win.
_CENTRING = 0.35
# A soft label, since sets of real memes often count an attack on an idea as hate.
_HATEFUL_MEME_LABEL = 0.7
_MAX_WORDS = 40


def tune_text_encoder(
    architecture: Architecture,
    extra: Supplements,
    labelled: Sequence[Example],
    presumed_harmless: Sequence[Example],
    root: Path,
    ocr: str,
    seed: int,
) -> dict[str, Tensor]:
    """Run each of the recipe's tuning stages, and return the text encoder's tuned weights."""
    (spec,), first = architecture.text_encoders, extra.sentences_alone
    captions, held_out = load_template_captions(extra.templates, root)
    ordinary = load_ordinary_captions(extra.templates, root, seed)[: extra.templates.ordinary_tuned_on]
    names = sorted({str(caption.template) for caption in captions + held_out})
    files = [root / extra.templates.data / "pictures" / name for name in names]
    blanks = [Example(str(file), partial(read_bytes, file), 0) for file in files]
    pictures = picture_features(architecture.picture_encoder, blanks)
    prompts = prompt_features(architecture.picture_encoder, [scene.prompt for scene in extra.scenes])
    usual = normalize(pictures.mean(dim=0), dim=0)
    prompts = (prompts - _CENTRING * torch.outer(prompts @ usual, usual)).half()
    tuned_on = {caption.template for caption in captions}
    shares = zip(names, prompt_shares(pictures, prompts).numpy(), strict=True)
    sampler = SceneSampler(
        extra.scenes, {name: row for name, row in shares if name in tuned_on}, random.Random(seed)
    )

    def meme_captions(real: Sequence[Example]) -> Iterator[TextExample]:
        """Yield the OCR captions of real memes as examples, each with its own picture's scene."""
        pictures = features(architecture.model_copy(update={"text_encoders": ()}), real, ocr=ocr).picture
        scenes = prompt_shares(pictures, prompts).numpy()
        for meme, text, scene in zip(real, captions_of(real, ocr), scenes, strict=True):
            if 0 < len(text.split()) <= _MAX_WORDS:
                caption = TextExample(text, meme.label * _HATEFUL_MEME_LABEL, extra.templates.output)
                yield from sampler.pair_meme(caption, scene)

    alone = [caption for source in first.sentences for caption in load_sentences(source, root, seed)]
    tuned = _tuned_weights(spec.model_copy(update={"kind": "hate-text"}), alone, first.tuning, seed, {})
    tuned |= {"scene_prompts": prompts, "scene_words": _scene_embeddings(spec, extra.scenes)}
    for number, stage in enumerate(extra.with_pictures):
        examples = [*sampler.pair_captions(captions), *sampler.pair_ordinary(ordinary[: stage.ordinary])]
        for source in stage.sentences:
            sentences = load_sentences(source, root, seed + number)
            examples += sampler.pair_sentences(sentences, source.judged_with_pictures)
        examples += sampler.add_group_names(ordinary, stage.ordinary_naming_groups)
        if stage.real_memes:
            examples += meme_captions(labelled)
            # One in a hundred that are presumed harmless is not, and most of those name a group.
            examples += [row for row in meme_captions(presumed_harmless) if not groups_in(row.text.lower())]
        padded = list(sampler.pad(examples, ordinary))
        after = _tuned_weights(spec, padded, stage.tuning, seed + number, tuned)
        tuned = _interpolate(tuned, after, stage.kept)
    return tuned


def _interpolate(before: dict[str, Tensor], after: dict[str, Tensor], kept: float) -> dict[str, Tensor]:
    """Move the weights the share `kept` of the way from `before` to `after`."""
    return {
        name: torch.lerp(before.get(name, new).float(), new.float(), kept).half()
        for name, new in after.items()
    }


def _scene_embeddings(spec: EncoderSpec, scenes: list[Scene]) -> Tensor:
    """Look up the input embeddings of each scene's two words."""
    encoder = build(spec)
    table = encoder.network.get_input_embeddings().weight
    rows = [[table[encoder.tokens(word)].mean(dim=0) for word in scene.words.split()] for scene in scenes]
    return torch.stack([torch.stack(row) for row in rows]).half()


def _tuned_weights(
    spec: EncoderSpec, examples: Sequence[TextExample], tuning: Tuning, seed: int, start: Mapping[str, Tensor]
) -> dict[str, Tensor]:
    """Tune the text encoder for one epoch from the weights `start`, or fetch that result from the cache."""
    start_digest = hashlib.sha256(save(dict(start))).hexdigest()
    key = json.dumps([spec.model_dump(), [*map(astuple, examples)], tuning.model_dump(), seed, start_digest])
    return load(cached(None, [key], lambda _: [save(_tune(spec, examples, tuning, seed, start))])[0])


@uses_gpu
def _tune(
    spec: EncoderSpec, examples: Sequence[TextExample], tuning: Tuning, seed: int, start: Mapping[str, Tensor]
) -> dict[str, Tensor]:
    """Train the adapters and output layers for one epoch, and return `start` updated with them, in fp16."""
    torch.manual_seed(seed)
    encoder = build(spec).to(gpu() or "cpu")
    precision = _bfloat16_context(encoder.network)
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
    labels = torch.tensor([example.label for example in examples])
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
    rows = [(encoder.tokens(_add_ocr_noise(example.text, rng))[:WINDOW], example) for example in examples]
    rng.shuffle(rows)
    rows.sort(key=lambda row: len(row[0]))  # Batches of one length spend nothing on padding.
    steps = list(batches(rows, size))
    rng.shuffle(steps)
    return steps


def _add_ocr_noise(sentence: str, rng: random.Random) -> str:
    """Add random OCR-like mistakes to a sentence. Case and line breaks need none: the encoder folds them."""
    if rng.random() < 0.3:
        sentence = re.sub(r"[.,!?'\"]", "", sentence)
    elif rng.random() < 0.5:
        sentence = sentence.rstrip(".")
    if rng.random() < 0.75:
        return sentence
    return "".join(_corrupt_character(letter, rng) for letter in sentence)


def _corrupt_character(letter: str, rng: random.Random) -> str:
    """Return the character or, rarely, drop it, add a space after it, or swap it for a look-alike."""
    if letter == " ":
        return "" if rng.random() < 0.08 else letter
    if rng.random() > 0.02:
        return letter
    return rng.choice(["", letter + " ", *_OCR_CONFUSIONS.get(letter, "")])


def _bfloat16_context(network: nn.Module) -> torch.autocast:
    """Return an autocast context for CPUs with native bfloat16, and cast the frozen layers once for it."""
    on_cpu = next(network.parameters()).device.type == "cpu"
    native = on_cpu and native_bfloat16()
    for layer in network.modules():
        if native and isinstance(layer, nn.Linear) and not layer.weight.requires_grad:
            layer.bfloat16()
    return torch.autocast("cpu", torch.bfloat16, enabled=native)
