"""Labelled sentences and captions, as the text encoder is tuned on them."""

import math
import random
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar, cast

from meme_models.common.tables import read_table
from meme_models.datasets.groups import GROUPS, groups_in
from meme_models.datasets.labels import parse_label
from meme_models.models.labels import ATTACKS, TARGETS
from meme_models.reading.language.plain_text import plain_caption
from meme_models.training.recipe import Sentences, Templates

Item = TypeVar("Item")

# Moderators would disagree on level 1, and panels of annotators mostly call such stereotypes hateful.
_LEVELS = {0: 0.0, 1: 0.6, 2: 1.0}
_SPELLINGS = {
    "nationality": "ethnicity",
    "dehumanizing": "dehumanising",
    "inciting_violence": "inciting-violence",
    "slurs": "slur",
}


@dataclass(frozen=True)
class Lesson:
    """`output` is the encoder's logit that learns the label. `scene` is a share for each of its scenes."""

    text: str
    label: float
    output: int = 0
    groups: tuple[str, ...] = ()
    targets: tuple[str, ...] = ()
    attacks: tuple[str, ...] = ()
    template: str | None = None
    shows_group: bool = False
    needs_picture: bool = False
    scene: tuple[float, ...] = ()


def sample(items: Sequence[Item], at_most: int, seed: int) -> list[Item]:
    return random.Random(seed).sample(items, min(at_most, len(items)))


def sentences(source: Sentences, root: Path, seed: int) -> list[Lesson]:
    """Caption-length ones, once each. One that was labelled both ways gets the mean label."""
    columns = ("label", "groups", "targets", "attacks")
    rows = read_table(root / source.data, dict.fromkeys(("text", *columns), ()), ("text", *columns))
    said = defaultdict(list)
    for row in rows:
        said[plain_caption(str(row["text"] or ""))].append(row)
    lessons = [
        _sentence(text, copies, source)
        for text, copies in said.items()
        if 0 < len(text.split()) <= source.max_words
    ]
    wanted = [
        lesson
        for lesson in lessons
        if source.only_label in (None, math.ceil(lesson.label))
        and (lesson.groups or not source.only_naming_a_group)
    ]
    return sample(wanted, source.at_most, seed)


def _sentence(text: str, rows: list[dict[str, Any]], source: Sentences) -> Lesson:
    def listed(column: str) -> list[str]:
        return [_SPELLINGS.get(name, name) for row in rows for name in row[column] or ()]

    label = sum(parse_label(row["label"], source.data) for row in rows) / len(rows)
    groups = groups_in(", ".join(listed("groups")).lower()) or groups_in(text)
    targets = [GROUPS[group].target for group in groups]
    # Hateful Memes files sexuality and gender identity under "sex", so a group's own name counts for more.
    if not targets or (listed("targets") and "sex" not in listed("targets")):
        targets = listed("targets")
    return Lesson(
        text,
        label,
        source.output,
        tuple(groups),
        _known([source.target] if source.target else targets, TARGETS) if label else (),
        _known(listed("attacks"), ATTACKS),
        needs_picture=0 < label < 1 and source.judged_with_pictures,
    )


def template_captions(source: Templates, root: Path) -> tuple[list[Lesson], list[Lesson]]:
    """Those to tune on, and those of the templates that are held out from tuning."""
    optional = ("targets", "attack", "carrier")
    columns = dict.fromkeys(("template", "text", "level", "sample", *optional), ())
    rows = cast(list[dict[str, Any]], read_table(root / source.data / "train.jsonl", columns, optional))
    lessons = [
        Lesson(
            row["text"],
            _LEVELS[row["level"]],
            source.output,
            targets=_known(row["targets"] or (), TARGETS),
            attacks=_known([row["attack"]], ATTACKS),
            template=row["template"],
            shows_group=row["sample"] == "group",
            needs_picture=row["carrier"] == "both",
        )
        for row in rows
    ]
    held_out = _every_nth_template(lessons, source.hold_out_every)
    return (
        [lesson for lesson in lessons if lesson.template not in held_out],
        [lesson for lesson in lessons if lesson.template in held_out],
    )


def _every_nth_template(lessons: list[Lesson], every: int) -> set[str | None]:
    """Counted from the most hateful down, so that both shares get some of each kind."""
    hate: dict[str | None, float] = defaultdict(float)
    for lesson in lessons:
        hate[lesson.template] += (lesson.label == 1) + lesson.label / 100
    shows_group = {lesson.template for lesson in lessons if lesson.shows_group}
    ranked = sorted(hate, key=lambda name: (name not in shows_group, -hate[name], name))
    return set(ranked[every - 1 :: every])


def ordinary_captions(source: Templates, root: Path, seed: int) -> list[Lesson]:
    """Unlabelled ones that name no group, shuffled. About 99 in 100 of those are harmless."""
    rows = read_table(root / source.data / "unlabelled.jsonl", {"template": (), "text": ()}, ["text"])
    blank = Lesson("", 0.0, source.output)
    lessons = [replace(blank, text=str(row["text"] or ""), template=str(row["template"])) for row in rows]
    plain = [lesson for lesson in lessons if lesson.text and not groups_in(lesson.text.lower())]
    return sample(plain, len(plain), seed)


def _known(names: Iterable[str], vocabulary: Iterable[str]) -> tuple[str, ...]:
    return tuple(name for name in dict.fromkeys(names) if name in vocabulary)
