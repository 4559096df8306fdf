"""Tune a text encoder in stages: on sentences alone, and then on captions paired with scenes."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path

import torch
from torch import Tensor
from torch.nn.functional import normalize

from meme_models.datasets.examples import Example
from meme_models.datasets.features import captions_of, features, picture_features, prompt_features
from meme_models.models.config import ATTACKS, TARGETS, Architecture, EncoderSpec
from meme_models.models.encoders import build
from meme_models.models.encoders.base import prompt_shares
from meme_models.policies.policy import names_in
from meme_models.reading.language.lexicon import ENGLISH
from meme_models.sources.files import read_bytes
from meme_models.training.fusion.adapter_tuning import tuned_weights
from meme_models.training.fusion.memes import RealMeme, load_memes, read_rows, stand_in_pictures
from meme_models.training.fusion.noise import code_switch
from meme_models.training.fusion.scenes import SceneSampler
from meme_models.training.fusion.supplements import MEME_OUTPUT, PictureStage, Stage, Supplements, TextRecipe
from meme_models.training.fusion.templates import TemplateCaptions, load_templates
from meme_models.training.fusion.text_examples import (
    HATEFUL_FROM,
    TextExample,
    load_sentences,
    own_table,
    sample,
)

# Prompts such as "a man" suit nearly any meme. Taking out this much of what memes share lets rarer ones win.
_CENTRING = 0.35
_PROMPT_SCALE = 1.25
# Less than 1, since a description often leaves out what made the meme hateful.
_DESCRIBED_LABEL = 0.9
_MAX_DESCRIBED_WORDS, _MAX_WORDS = 22, 40
_EXAMPLES_PER_HARM = 200


@dataclass
class Materials:
    """What all stages draw on. Each part is loaded or encoded on first use."""

    architecture: Architecture
    extra: Supplements
    root: Path
    ocr: str
    seed: int

    @cached_property
    def templates(self) -> TemplateCaptions:
        return load_templates(self.extra.templates, self.root, self.seed)

    @cached_property
    def blanks(self) -> dict[str, Tensor]:
        """The features of each blank template."""
        names = self.templates.names(True) + self.templates.names(False)
        files = [Example(name, partial(read_bytes, self.templates.pictures / name), 0) for name in names]
        return dict(zip(names, picture_features(self.architecture.picture_encoder, files), strict=True))

    @property
    def usual_picture(self) -> Tensor:
        return torch.stack(list(self.blanks.values())).mean(dim=0)

    @cached_property
    def scene_prompts(self) -> Tensor:
        texts, usual = [scene.prompt for scene in self.extra.scenes], normalize(self.usual_picture, dim=0)
        prompts = prompt_features(self.architecture.picture_encoder, texts)
        return (_PROMPT_SCALE * (prompts - _CENTRING * torch.outer(prompts @ usual, usual))).half()

    def sampler(self, seed: int) -> SceneSampler:
        """Make a sampler that knows the scenes of the templates that are tuned on."""
        names = sorted({str(caption.template) for caption in self.templates.tuned_on})
        shares = prompt_shares(torch.stack([self.blanks[name] for name in names]), self.scene_prompts)
        return SceneSampler(
            self.extra.scenes, dict(zip(names, shares.numpy(), strict=True)), random.Random(seed)
        )


def tune_text_encoder(spec: EncoderSpec, recipe: TextRecipe, materials: Materials) -> dict[str, Tensor]:
    """Run each of a text encoder's stages, and return its tuned weights."""
    first, seed = recipe.sentences_alone, materials.seed
    sentences = _switched(_sentences(first, materials.root, seed), first, seed)
    alone = [TextExample(one.text, one.label, one.output) for one in sentences]
    tuned = tuned_weights(spec.model_copy(update={"kind": "hate-text"}), alone, first.tuning, seed, {})
    words = [scene.words for scene in materials.extra.scenes]
    tuned |= {"scene_prompts": materials.scene_prompts, "scene_words": _word_embeddings(spec, words)}
    for number, stage in enumerate(recipe.with_pictures, seed + 1):
        examples = _switched(pictured_examples(stage, recipe, materials, number), stage, number)
        tuned = tuned_weights(spec, examples, stage.tuning, number, tuned)
    return tuned


def pictured_examples(
    stage: PictureStage, recipe: TextRecipe, materials: Materials, seed: int
) -> list[TextExample]:
    """Gather a stage's sentences and captions, each with a scene."""
    sampler, templates = materials.sampler(seed), materials.templates
    for_tuning = templates.ordinary[: len(templates.ordinary) - recipe.ordinary_drawn]
    examples = [
        *sampler.pair_sentences(_sentences(stage, materials.root, seed)),
        *sampler.pair_captions(sample(templates.tuned_on, stage.template_captions, seed)),
        *sampler.pair_ordinary(sample(for_tuning, stage.ordinary, seed)),
        *sampler.add_group_names(for_tuning, stage.ordinary_naming_groups),
        *_described_captions(stage.described, materials, sampler, seed),
    ]
    for source in recipe.memes.values() if stage.real_memes else ():
        examples += _meme_captions(load_memes(source, materials.root)[::2], materials, sampler)
    wordless = [TextExample("", 0, MEME_OUTPUT)] * stage.wordless
    return [*sampler.pad(examples, for_tuning), *sampler.pair_sentences(wordless)]


def harm_examples(recipe: TextRecipe, materials: Materials) -> list[TextExample]:
    """Choose the same number of hateful sentences for each target and attack, where there are enough."""
    seed, stages = materials.seed, recipe.with_pictures
    rows = [
        row for stage in stages for row in _switched(_sentences(stage, materials.root, seed), stage, seed)
    ]
    hateful = [row for row in rows if row.label >= HATEFUL_FROM]
    kinds = [[replace(row, attacks=()) for row in hateful if name in row.targets] for name in TARGETS]
    kinds += [[replace(row, targets=()) for row in hateful if name in row.attacks] for name in ATTACKS]
    return [row for kind in kinds for row in sample(kind, _EXAMPLES_PER_HARM, seed)]


def _sentences(stage: Stage, root: Path, seed: int) -> list[TextExample]:
    return [row for source in stage.sentences for row in load_sentences(source, root, seed)]


def _switched(examples: Sequence[TextExample], stage: Stage, seed: int) -> list[TextExample]:
    """Code-switch the stage's share of the English examples, each into a random language of the glossary."""
    entries, rng = own_table("glossary"), random.Random(seed)
    glossaries = [{entry[ENGLISH]: entry[language] for entry in entries} for language in list(entries[0])[1:]]
    return [
        replace(example, text=code_switch(example.text, rng.choice(glossaries), rng))
        if example.language == ENGLISH and rng.random() < stage.switched
        else example
        for example in examples
    ]


def _described_captions(
    count: int, materials: Materials, sampler: SceneSampler, seed: int
) -> Iterator[TextExample]:
    """Yield captions with the scenes of their pictures' descriptions. A large `count` repeats them."""
    if not count:
        return
    rows = read_rows(materials.root / materials.extra.described)
    rows = [row for row in rows if len(row["text"].split()) <= _MAX_DESCRIBED_WORDS]
    pictures = stand_in_pictures(materials.architecture.picture_encoder, rows, materials.usual_picture)
    chosen = sample(list(range(len(rows))) * -(-count // len(rows)), count, seed)
    captions = [
        TextExample(rows[at]["text"], rows[at]["label"] * _DESCRIBED_LABEL, MEME_OUTPUT) for at in chosen
    ]
    yield from sampler.pair_described(
        captions, prompt_shares(pictures[chosen], materials.scene_prompts).numpy()
    )


def _meme_captions(
    memes: Sequence[RealMeme], materials: Materials, sampler: SceneSampler
) -> Iterator[TextExample]:
    """Yield the OCR captions of real memes, each with its own picture's scene."""
    examples, ocr = [meme.example for meme in memes], materials.ocr
    pictures = features(
        materials.architecture.model_copy(update={"text_encoders": ()}), examples, ocr=ocr
    ).picture
    scenes = prompt_shares(pictures, materials.scene_prompts).numpy()
    for meme, text, scene in zip(memes, captions_of(examples, ocr), scenes, strict=True):
        if 0 < len(text.split()) <= _MAX_WORDS:
            targets, attacks = (names_in(meme.example.details[id_]) for id_ in ("targets", "attacks"))
            caption = TextExample(text.lower(), meme.label, MEME_OUTPUT, targets=targets, attacks=attacks)
            yield from sampler.pair_meme(caption, scene)


def _word_embeddings(spec: EncoderSpec, phrases: Sequence[str]) -> Tensor:
    """Look up the input embedding of each word of each phrase."""
    encoder = build(spec)
    table = encoder.network.get_input_embeddings().weight
    rows = [[table[encoder.tokens(word)].mean(dim=0) for word in phrase.split()] for phrase in phrases]
    return torch.stack([torch.stack(row) for row in rows]).half()
