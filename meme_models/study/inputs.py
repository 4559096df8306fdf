"""What a study is run on, and the checks by which a part skips what it cannot use."""

import hashlib
import random
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from meme_models.common.settings import settings
from meme_models.datasets.duplicates import duplicate_groups, fingerprints
from meme_models.datasets.examples import Example
from meme_models.datasets.sets import LabelledSet
from meme_models.evaluation import metrics
from meme_models.models.model import Model, load_model
from meme_models.models.registry import SHIPPED_MODELS
from meme_models.study import CURVE_SIZES, Sets

Figures = dict[str, Any]

_FEWEST_TO_TRAIN = 10
_FEWEST_TO_VALIDATE = 2
_MOST_WILD_MEMES = 540


class Skipped(Exception):
    """The message says why, and goes into the report."""


@dataclass(frozen=True)
class Study:
    data: LabelledSet
    wild: tuple[LabelledSet, ...] = ()
    hatecheck: Path | None = None
    templates: tuple[Path, ...] = ()
    east_weights: Path | None = None
    seed: int = 0
    synthetic: LabelledSet | None = None
    curve_sizes: tuple[int, ...] = CURVE_SIZES
    hatecheck_sample: int | None = None

    @property
    def sets(self) -> tuple[LabelledSet, ...]:
        return self.data, *self.wild

    def used(self, sets: Sets) -> tuple[LabelledSet, ...]:
        return {
            "none": (),
            "data": self.sets[:1],
            "data and the first wild set": self.sets[:2],
            "real": self.sets,
            "real and synthetic": (*self.sets, self.synthetic) if self.synthetic else self.sets,
        }[sets]

    @cached_property
    def shipped(self) -> dict[str, Model]:
        return {name: load_model(name) for name in SHIPPED_MODELS}

    def sample(self, examples: Sequence[Example], at_most: int) -> list[Example]:
        """The same memes whatever the order of the rows; a smaller sample is the start of a larger one."""
        ordered = sorted(examples, key=lambda example: example.digest)
        return random.Random(self.seed).sample(ordered, len(ordered))[:at_most]

    def to_test_on(self, data: LabelledSet) -> list[Example]:
        """For a part that trains nothing on the set, so one that came unsplit is used whole."""
        return self.sample(data.examples if data.came_unsplit else measured(data), _MOST_WILD_MEMES)


def measured(data: LabelledSet) -> list[Example]:
    """The memes that figures are taken on: no copy of a training meme is among them."""
    return data.unleaked(data.measured_split)


def without_copies(examples: Sequence[Example], source: LabelledSet) -> list[Example]:
    """Those that a model of `source` has not met. Sets gathered from the same sites share memes."""
    learnt = source.splits["train"] + source.splits["validation"]
    both = [*learnt, *examples]
    groups = duplicate_groups(both, fingerprints(both))
    seen = set(groups[: len(learnt)])
    return [one for one, group in zip(examples, groups[len(learnt) :], strict=True) if group not in seen]


def labels_of(examples: Sequence[Example]) -> np.ndarray:
    return np.array([example.label for example in examples], dtype=int)


def has_captions(examples: Sequence[Example]) -> bool:
    return sum(bool(example.text) for example in examples) > len(examples) / 2


def lack(data: LabelledSet) -> str | None:
    """Why models cannot be trained and measured on the set, if they cannot."""
    if len({example.label for example in data.examples}) < 2:
        return f"{data.name} has one class only."
    for split, examples, needed in (
        ("train", data.splits["train"], _FEWEST_TO_TRAIN),
        ("validation", data.unleaked("validation"), _FEWEST_TO_VALIDATE),
        (data.measured_split, measured(data), metrics.MIN_PER_CLASS),
    ):
        if (rarer := metrics.minority_count(labels_of(examples))) < needed:
            return (
                f"{data.name} is too small: its {split} split has {rarer} of one class, and needs {needed}."
            )
    return None


def need_both_classes(data: LabelledSet) -> None:
    if reason := lack(data):
        raise Skipped(reason)


def fingerprint(study: Study, sets: Sets) -> str:
    """Equal for parts that must give equal figures."""
    files = [path for path in (study.hatecheck, study.east_weights, *study.templates) if path]
    content = [
        [(data.name, split, [(one.digest, one.label, one.text) for one in examples])]
        for data in study.used(sets)
        for split, examples in data.splits.items()
    ]
    models = [model.config.model_dump_json() for model in study.shipped.values()]
    described = [
        content,
        [hashlib.sha256(path.read_bytes()).hexdigest() for path in files],
        models,
        study.seed,
        settings().full_precision,
    ]
    return hashlib.sha256(ascii(described).encode()).hexdigest()
