"""The synthetic memes of a study: a labelled set, or captions that are drawn on their templates in memory."""

import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from meme_models.common.errors import MemeModelsError
from meme_models.common.tables import read_records
from meme_models.datasets.examples import Example, draw_jpeg
from meme_models.datasets.sets import LabelledSet
from meme_models.matching.captions import letters

_PICTURES = "pictures"
_LABEL_OF_LEVEL = {"0": 0, "1": None, "2": 1}
_VALIDATION_SHARE = 0.15


def holds_captions(folder: Path) -> bool:
    """Return whether a folder has captions with blank templates to draw them on, and not finished memes."""
    table = folder / "train.jsonl"
    if not (table.is_file() and (folder / _PICTURES).is_dir()):
        return False
    return any(
        row.cells["template"] for row in read_records(table, {"template": ("template",)}, ["template"])
    )


def drawn_set(folder: Path, at_most: int | None, seed: int) -> LabelledSet:
    """Build a labelled set by drawing a folder's captions on their templates.

    Memes of one template count as copies, so no model is measured on a picture that it learnt from.
    """
    learnt, tested = (_read_captions(folder, f"{split}.jsonl") for split in ("train", "test"))
    known = {letters(one.text or "") for one in learnt}
    tested = {one: template for one, template in tested.items() if letters(one.text or "") not in known}
    templates = learnt | tested
    train, test = (_sample_each_class(list(memes), at_most, seed) for memes in (learnt, tested))
    if not train:
        raise MemeModelsError(f"{folder / 'train.jsonl'} has no caption of level 0 or 2.")
    held_out = _validation_templates(train, templates, seed)
    splits = {
        "train": [one for one in train if templates[one] not in held_out],
        "validation": [one for one in train if templates[one] in held_out],
        "test": test,
    }
    numbers = {template: at for at, template in enumerate(sorted(set(templates.values())))}
    return LabelledSet(folder.resolve().name, splits, {one: numbers[templates[one]] for one in train + test})


def sampled(data: LabelledSet, at_most: int | None, seed: int) -> LabelledSet:
    """Cut each split of a set to a random sample of at most `at_most` memes of each class."""
    splits = {
        split: _sample_each_class(sorted(examples, key=lambda one: one.digest), at_most, seed)
        for split, examples in data.splits.items()
    }
    groups = {one: data.groups[one] for examples in splits.values() for one in examples}
    return replace(data, splits=splits, groups=groups)


def _read_captions(folder: Path, table: str) -> dict[Example, str]:
    """Read a table of captions as memes to draw, each with its template's name. Level 1 is left out."""
    found = {}
    for record in read_records(folder / table, {name: (name,) for name in ("template", "text", "level")}):
        template, text, level = (str(record.cells[name]) for name in ("template", "text", "level"))
        picture, where = folder / _PICTURES / template, f"{folder / table}, {record.where}"
        if level not in _LABEL_OF_LEVEL:
            raise MemeModelsError(
                f"{where}: level is 0 (harmless), 1 (disputable) or 2 (hateful), not {level}."
            )
        if not picture.is_file():
            raise MemeModelsError(f"{where}: there is no {picture}.")
        if (label := _LABEL_OF_LEVEL[level]) is not None:
            found[Example(where, partial(draw_jpeg, picture, text, "macro"), label, text)] = template
    return found


def _sample_each_class(examples: Sequence[Example], at_most: int | None, seed: int) -> list[Example]:
    """Draw a seeded random sample of at most `at_most` examples of each label."""
    shuffled = random.Random(seed).sample(examples, len(examples))
    return [one for label in (0, 1) for one in [one for one in shuffled if one.label == label][:at_most]]


def _validation_templates(train: Sequence[Example], templates: dict[Example, str], seed: int) -> set[str]:
    """Pick templates at random for validation, until they hold 15% of each class."""
    names, held_out = sorted({templates[one] for one in train}), set[str]()
    random.Random(seed).shuffle(names)
    for label in (1, 0):
        counts = Counter(templates[one] for one in train if one.label == label)
        for name in (name for name in names if counts[name]):
            if sum(counts[held] for held in held_out) < _VALIDATION_SHARE * counts.total():
                held_out.add(name)
    return held_out
