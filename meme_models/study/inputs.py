"""What a study is run on, and the checks by which a part skips what it cannot use."""

import hashlib
import random
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from meme_models.common.errors import UsageError
from meme_models.common.settings import settings
from meme_models.datasets.duplicates import duplicate_groups, fingerprints
from meme_models.datasets.examples import Example
from meme_models.datasets.labels import LabelOptions
from meme_models.datasets.sets import LabelledSet
from meme_models.evaluation import metrics
from meme_models.labelling.export.training_set import open_set
from meme_models.models.model import Model, load_model
from meme_models.models.registry import SHIPPED_MODELS
from meme_models.reading.media.decode import skip_unreadable
from meme_models.sources.folders import find_pictures
from meme_models.study import CURVE_SIZES, Sets
from meme_models.study.synthetic_sets import drawn_set, holds_captions, sampled

Figures = dict[str, Any]

_MIN_TO_TRAIN = 10
_MIN_TO_VALIDATE = 2
_MAX_WILD_MEMES = 540


class Skipped(Exception):
    """Raised by a part that cannot run on these inputs. The message says why, and goes into the report."""


@dataclass(frozen=True)
class Study:
    """A study's inputs and options. `data` is the main set of real memes, and `wild` the other real sets."""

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
        """Every set of real memes, the main one first."""
        return self.data, *self.wild

    def used(self, sets: Sets) -> tuple[LabelledSet, ...]:
        """Return the sets that a part runs on, given its entry in `PARTS`."""
        return {
            "none": (),
            "data": self.sets[:1],
            "data and the first wild set": self.sets[:2],
            "real": self.sets,
            "real and synthetic": (*self.sets, self.synthetic) if self.synthetic else self.sets,
        }[sets]

    @cached_property
    def shipped(self) -> dict[str, Model]:
        """The shipped models by name, loaded once."""
        return {name: load_model(name) for name in SHIPPED_MODELS}

    def sample(self, examples: Sequence[Example], at_most: int) -> list[Example]:
        """Draw a seeded random sample, whatever the rows' order. A smaller one starts a larger one."""
        ordered = sorted(examples, key=lambda example: example.digest)
        return random.Random(self.seed).sample(ordered, len(ordered))[:at_most]

    def test_sample(self, data: LabelledSet) -> list[Example]:
        """Sample test memes from a set that is not trained on: from all of it, if it came without splits."""
        return self.sample(data.examples if data.came_unsplit else held_out_examples(data), _MAX_WILD_MEMES)


@contextmanager
def open_sets(
    names: Sequence[str], synthetic: str | None, sample: int | None, seed: int, labels: LabelOptions
) -> Iterator[tuple[tuple[LabelledSet, ...], LabelledSet | None]]:
    """Open a study's real sets, and its synthetic one with at most `sample` of each class in a split."""
    with ExitStack() as opened:
        real = tuple(opened.enter_context(open_set(name, labels)) for name in names)
        made = None
        if synthetic and holds_captions(Path(synthetic)):
            made = drawn_set(Path(synthetic), sample, seed)
        elif synthetic:
            made = sampled(opened.enter_context(open_set(synthetic, labels)), sample, seed)
        if other := next((one for one in (*real, made) if one and not one.policy.is_hate), None):
            raise UsageError(f"A study is about hate, and {other.name} is labelled for {other.policy.name}.")
        set_names = [one.name for one in (*real, made) if one]
        if len(set(set_names)) < len(set_names):
            raise UsageError("Two of the sets have the same name, so the report could not tell them apart.")
        yield real, made


def sentences_and_templates(
    data: str, hatecheck: Path | None, templates: Path | None
) -> tuple[Path | None, tuple[Path, ...]]:
    """Find the HateCheck file and the blank meme pictures. By default they lie beside the main set."""
    beside = Path(data).resolve().parent
    hatecheck, templates = hatecheck or beside / "text/hatecheck.jsonl", templates or beside / "templates"
    pictures = sorted(skip_unreadable(find_pictures([templates]))) if templates.is_dir() else []
    return hatecheck if hatecheck.is_file() else None, tuple(pictures)


def held_out_examples(data: LabelledSet) -> list[Example]:
    """Return a set's test memes, or else its validation ones, without copies of earlier memes."""
    return data.unleaked(data.measured_split)


def without_copies(examples: Sequence[Example], source: LabelledSet) -> list[Example]:
    """Drop the examples that have a duplicate in the train or validation split of `source`."""
    learnt = source.splits["train"] + source.splits["validation"]
    both = [*learnt, *examples]
    groups = duplicate_groups(both, fingerprints(both))
    seen = set(groups[: len(learnt)])
    return [one for one, group in zip(examples, groups[len(learnt) :], strict=True) if group not in seen]


def labels_of(examples: Sequence[Example]) -> np.ndarray:
    return np.array([example.label for example in examples], dtype=int)


def has_captions(examples: Sequence[Example]) -> bool:
    """Return whether most of the examples come with a true caption."""
    return sum(bool(example.text) for example in examples) > len(examples) / 2


def why_unusable(data: LabelledSet) -> str | None:
    """Say why a set has too few memes of a class to train and measure models on, or return None."""
    if len({example.label for example in data.examples}) < 2:
        return f"{data.name} has one class only."
    for split, examples, needed in (
        ("train", data.splits["train"], _MIN_TO_TRAIN),
        ("validation", data.unleaked("validation"), _MIN_TO_VALIDATE),
        (data.measured_split, held_out_examples(data), metrics.MIN_PER_CLASS),
    ):
        if (rarer := metrics.minority_count(labels_of(examples))) < needed:
            return (
                f"{data.name} is too small: its {split} split has {rarer} of one class, and needs {needed}."
            )
    return None


def need_both_classes(data: LabelledSet) -> None:
    """Skip the current part unless every split of the set has enough memes of both classes."""
    if reason := why_unusable(data):
        raise Skipped(reason)


def fingerprint(study: Study, sets: Sets) -> str:
    """Hash everything that a part's figures depend on: its sets, the files, the models and the settings."""
    files = [path for path in (study.hatecheck, study.east_weights, *study.templates) if path]
    content = [
        [(data.name, split, [(one.digest, one.label, one.text) for one in examples])]
        for data in study.used(sets)
        for split, examples in data.splits.items()
    ]
    models = [model.config.model_dump_json() for model in study.shipped.values()]
    digests = [hashlib.sha256(path.read_bytes()).hexdigest() for path in files]
    described = [content, digests, models, study.seed, settings().full_precision]
    return hashlib.sha256(ascii(described).encode()).hexdigest()
