"""Load the labelled sentences that tune `fusion`'s text encoders and fit its head."""

import csv
import hashlib
import math
import random
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from meme_models.common.tables import read_table
from meme_models.datasets.groups import GROUPS, groups_in
from meme_models.datasets.labels import parse_label
from meme_models.models.config import ATTACKS, TARGETS
from meme_models.reading.language.lexicon import ENGLISH, SPELT_LANGUAGES
from meme_models.reading.language.plain_text import plain_caption
from meme_models.training.fusion.supplements import Sentences

Item = TypeVar("Item")

OWN_DATA = Path(__file__).parent / "data"
# Moderators would dispute a text or meme whose label lies between these.
HARMLESS_BELOW, HATEFUL_FROM = 0.35, 0.6
_HEAD_TAKES_ONE_IN = 8
_EVEN_CHANCE, _CHANCE_SHARPNESS = 0.46, 12
_TWEET_SYNTAX = re.compile(r"\bRT\b|\bhttp\b|@user:?")


@dataclass(frozen=True)
class TextExample:
    """A text with a soft label, to tune a text encoder on.

    `output` is the index of the logit that learns the label. `scene` has a weight for each of the recipe's
    scenes, and stands in for the picture.
    """

    text: str
    label: float
    output: int = 0
    language: str = ENGLISH
    groups: tuple[str, ...] = ()
    targets: tuple[str, ...] = ()
    attacks: tuple[str, ...] = ()
    template: str | None = None
    shows_group: bool = False
    needs_picture: bool = False
    scene: tuple[float, ...] = ()


def sample(items: Sequence[Item], limit: int, seed: int) -> list[Item]:
    """Draw up to `limit` items at random, without replacement."""
    return random.Random(seed).sample(items, min(limit, len(items)))


def text_hash(text: str) -> str:
    """Give the name under which our label for a text is kept. The texts are not ours to pass on."""
    return hashlib.sha256(text.encode()).hexdigest()[:12]


def is_one_in(count: int, text: str) -> bool:
    """Pick one text in `count` by its hash, so that the choice depends on nothing else."""
    return int(text_hash(text), 16) % count == 0


def _sharpened(chance: float) -> float:
    """Move a labelling model's chance of hate towards 0 or 1. It is more often right than its chances say."""
    return round(1 / (1 + math.exp(-_CHANCE_SHARPNESS * (chance - _EVEN_CHANCE))), 2)


def own_table(name: str) -> list[dict[str, str]]:
    """Read one of the tables that come with the project."""
    with (OWN_DATA / f"{name}.csv").open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def load_sentences(source: Sentences, root: Path, seed: int) -> list[TextExample]:
    """Load a seeded sample of a table's caption-length sentences. Repeated ones get their mean label."""
    columns = ("text", "label", "groups")
    rows = (
        read_table(root / source.data, dict.fromkeys(columns, ()), optional=columns)
        if source.data
        else [row | {"label": 0, "groups": None} for row in own_table(f"harmless-{source.language}")]
    )
    rows_by_text = defaultdict(list)
    for row in rows:
        text = str(row["text"] or "")
        name, part = text_hash(text), "head" if is_one_in(_HEAD_TAKES_ONE_IN, text) else "tuning"
        if source.part in (None, part) and (name in _model_labels() or not source.model_weight):
            rows_by_text[_normalised(text, source.language)].append({**row, **_model_labels().get(name, {})})
    examples = [
        _merge_rows(text, copies, source)
        for text, copies in rows_by_text.items()
        if 0 < len(text.split()) <= source.max_words
    ]
    wanted = [
        example
        for example in examples
        if source.only_label in (None, round(example.label))
        and (set(example.groups) & set(source.only_groups) or not source.only_groups)
    ]
    return sample(wanted, source.at_most, seed)


@cache
def _model_labels() -> dict[str, dict[str, str]]:
    return {row["hash"]: row for row in own_table("model-labels")}


@cache
def _normalised(text: str, language: str) -> str:
    if language == ENGLISH:
        return plain_caption(text)
    return plain_caption(_TWEET_SYNTAX.sub("", text), language if language in SPELT_LANGUAGES else ENGLISH)


def _merge_rows(text: str, rows: list[dict[str, Any]], source: Sentences) -> TextExample:
    """Merge the rows that share a sentence into one example, with their mean label, targets and attacks."""

    def label_of(row: dict[str, Any]) -> float:
        weight = source.model_weight
        chance = float(row["chance"]) if weight else 0
        theirs = parse_label(row["label"], text) if weight < 1 else 0
        return weight * (_sharpened(chance) if source.sharpened else chance) + (1 - weight) * theirs

    label = sum(map(label_of, rows)) / len(rows)
    listed = ", ".join(name for row in rows for name in row["groups"] or ()).lower()
    groups = (groups_in(listed) or groups_in(text)) if source.language == ENGLISH else []
    targets = in_vocabulary([source.target, *(row.get("target") for row in rows)], TARGETS)
    targets = targets or in_vocabulary((GROUPS[group].target for group in groups), TARGETS)
    return TextExample(
        text,
        label,
        source.output,
        source.language,
        tuple(groups),
        targets if label > 0.3 else (),
        in_vocabulary((row.get("attack") for row in rows), ATTACKS),
    )


def in_vocabulary(names: Iterable[str | None], vocabulary: Iterable[str]) -> tuple[str, ...]:
    """Keep the names that are in the vocabulary, once each."""
    return tuple(name for name in dict.fromkeys(names) if name and name in vocabulary)
