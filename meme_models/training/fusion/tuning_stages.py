"""Tune `fusion`'s text encoder in stages: on sentences alone, and then on captions paired with scenes."""

import random
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import torch
from torch import Tensor
from torch.nn.functional import normalize

from meme_models.datasets.examples import Example
from meme_models.datasets.features import captions_of, features, picture_features, prompt_features
from meme_models.datasets.groups import groups_in
from meme_models.models.config import Architecture, EncoderSpec
from meme_models.models.encoders import build
from meme_models.models.encoders.base import prompt_shares
from meme_models.sources.files import read_bytes
from meme_models.training.fusion.scenes import SceneSampler
from meme_models.training.fusion.text_examples import (
    TextExample,
    load_ordinary_captions,
    load_sentences,
    load_template_captions,
)
from meme_models.training.fusion.text_tuning import tuned_weights
from meme_models.training.recipe import Scene, Supplements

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
    tuned = tuned_weights(spec.model_copy(update={"kind": "hate-text"}), alone, first.tuning, seed, {})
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
        after = tuned_weights(spec, padded, stage.tuning, seed + number, tuned)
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
