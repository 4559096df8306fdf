"""Tune `fusion`'s text encoder: on sentences alone, and then on captions that are told of a picture."""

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
from meme_models.models.encoders.contract import prompt_shares
from meme_models.sources.files import read_bytes
from meme_models.training.fusion.scenes import Pairing
from meme_models.training.fusion.text_examples import Lesson, ordinary_captions, sentences, template_captions
from meme_models.training.fusion.text_tuning import tuned_weights
from meme_models.training.recipe import Scene, Supplements

# Prompts such as "a man" suit nearly any meme. Taking out this much of what memes share lets rarer ones win.
_CENTRING = 0.35
# Sets of real memes count much as hate that attacks only an idea.
_HATEFUL_MEME = 0.7
_LONGEST_CAPTION = 40


def tune(
    architecture: Architecture,
    extra: Supplements,
    labelled: Sequence[Example],
    presumed_harmless: Sequence[Example],
    root: Path,
    ocr: str,
    seed: int,
) -> dict[str, Tensor]:
    (spec,), first = architecture.text_encoders, extra.sentences_alone
    captions, held_out = template_captions(extra.templates, root)
    ordinary = ordinary_captions(extra.templates, root, seed)[: extra.templates.ordinary_tuned_on]
    names = sorted({str(lesson.template) for lesson in captions + held_out})
    files = [root / extra.templates.data / "pictures" / name for name in names]
    blanks = [Example(str(file), partial(read_bytes, file), 0) for file in files]
    pictures = picture_features(architecture.picture_encoder, blanks)
    prompts = prompt_features(architecture.picture_encoder, [scene.prompt for scene in extra.scenes])
    usual = normalize(pictures.mean(dim=0), dim=0)
    prompts = (prompts - _CENTRING * torch.outer(prompts @ usual, usual)).half()
    ours = {lesson.template for lesson in captions}
    shares = zip(names, prompt_shares(pictures, prompts).numpy(), strict=True)
    pairing = Pairing(extra.scenes, {name: row for name, row in shares if name in ours}, random.Random(seed))

    def memes(examples: Sequence[Example]) -> Iterator[Lesson]:
        seen = features(architecture.model_copy(update={"text_encoders": ()}), examples, ocr=ocr).picture
        for example, text, scene in zip(
            examples, captions_of(examples, ocr), prompt_shares(seen, prompts), strict=True
        ):
            if 0 < len(text.split()) <= _LONGEST_CAPTION:
                yield from pairing.meme(
                    Lesson(text, example.label * _HATEFUL_MEME, extra.templates.output), scene.numpy()
                )

    alone = [lesson for source in first.sentences for lesson in sentences(source, root, seed)]
    tuned = tuned_weights(spec.model_copy(update={"kind": "hate-text"}), alone, first.tuning, seed, {})
    tuned |= {"scene_prompts": prompts, "scene_words": _scene_words(spec, extra.scenes)}
    for number, stage in enumerate(extra.with_pictures):
        lessons = [*pairing.captions(captions), *pairing.ordinary(ordinary[: stage.ordinary])]
        for source in stage.sentences:
            lessons += pairing.sentences(sentences(source, root, seed + number), source.judged_with_pictures)
        lessons += pairing.naming_groups(ordinary, stage.ordinary_naming_groups)
        if stage.real_memes:
            # One in a hundred that are presumed harmless is not, and most of those name a group.
            lessons += [
                *memes(labelled),
                *(one for one in memes(presumed_harmless) if not groups_in(one.text.lower())),
            ]
        padded = list(pairing.padded(lessons, ordinary))
        tuned = _blended(tuned, tuned_weights(spec, padded, stage.tuning, seed + number, tuned), stage.kept)
    return tuned


def _blended(before: dict[str, Tensor], after: dict[str, Tensor], kept: float) -> dict[str, Tensor]:
    return {
        name: torch.lerp(before.get(name, new).float(), new.float(), kept).half()
        for name, new in after.items()
    }


def _scene_words(spec: EncoderSpec, scenes: list[Scene]) -> Tensor:
    encoder = build(spec)
    table = encoder.network.get_input_embeddings().weight
    rows = [[table[encoder.tokens(word)].mean(dim=0) for word in scene.words.split()] for scene in scenes]
    return torch.stack([torch.stack(row) for row in rows]).half()
