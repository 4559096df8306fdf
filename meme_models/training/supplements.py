"""What `fusion` learns from besides the labelled memes: sentences, and harmless memes of other styles."""

import random
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

import torch
from torch import Tensor

from meme_models.scoring.config import Architecture
from meme_models.training.features import Features, features, text_features
from meme_models.training.fusion import OtherRows
from meme_models.training.labels import read_sentences
from meme_models.training.layouts import read_layout
from meme_models.training.recipe import Sentences, Supplements
from meme_models.training.text_tuning import Sentence, distinct, tuned_weights

Item = TypeVar("Item")

# Model-written, harmless, and about nothing in particular: the public sets are all about politics or groups.
_ORDINARY_CAPTIONS = Path(__file__).with_name("ordinary_captions.txt")


def tune(architecture: Architecture, extra: Supplements, root: Path, seed: int) -> dict[str, Tensor]:
    sets = [_sentences(source, root, seed) for source in extra.tuning_sentences]
    return tuned_weights(architecture.text_encoders[0], sets, extra.tuning, seed)


def rows(
    architecture: Architecture, extra: Supplements, tuned: dict[str, Tensor], root: Path, ocr: str, seed: int
) -> OtherRows:
    """Each sentence is put beside the picture of one of the harmless memes."""
    examples = []
    for source in extra.harmless_memes:
        listed = read_layout(root / source.data)["train"]
        wanted = [one for one in listed if source.only_label in (None, one.label)]
        examples += [replace(one, label=0) for one in _sample(wanted, source.at_most, seed)]
    harmless = features(architecture, examples, tuned, ocr)

    def beside_a_picture(sentences: list[Sentence]) -> Features:
        return Features(
            harmless.picture[random.Random(seed).choices(range(len(harmless)), k=len(sentences))],
            text_features(architecture.text_encoders, [text for text, _ in sentences], tuned),
            torch.tensor([label for _, label in sentences]),
        )

    ordinary = [(caption, 0.0) for caption in _ORDINARY_CAPTIONS.read_text(encoding="utf-8").splitlines()]
    labelled, unlabelled = (
        beside_a_picture([sentence for source in sources for sentence in _sentences(source, root, seed)])
        for sources in (extra.head_sentences, extra.gate_sentences)
    )
    return OtherRows(Features.joined([harmless, beside_a_picture(ordinary)]), labelled, unlabelled)


def _sentences(source: Sentences, root: Path, seed: int) -> list[Sentence]:
    listed = [(sentence.text, sentence.label) for sentence in read_sentences(root / source.data)]
    return _sample(distinct(listed, source.max_words), source.at_most, seed)


def _sample(items: Sequence[Item], at_most: int, seed: int) -> list[Item]:
    return random.Random(seed).sample(items, min(at_most, len(items)))
