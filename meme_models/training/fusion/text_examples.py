"""Load the labelled sentences and captions that `fusion`'s text encoder is tuned on."""

import math
import random
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar, cast

from meme_models.common.tables import read_table
from meme_models.datasets.groups import GROUPS, groups_in
from meme_models.datasets.labels import parse_label
from meme_models.models.config import ATTACKS, TARGETS
from meme_models.reading.language.plain_text import plain_caption
from meme_models.training.recipe import Sentences, Templates

Item = TypeVar("Item")

# Moderators would disagree on level 1, and panels of annotators mostly call such stereotypes hateful.
_LEVEL_LABELS = {0: 0.0, 1: 0.6, 2: 1.0}
_SPELLINGS = {
    "nationality": "ethnicity",
    "dehumanizing": "dehumanising",
    "inciting_violence": "inciting-violence",
    "slurs": "slur",
}


@dataclass(frozen=True)
class TextExample:
    """A text with a soft label, to tune the text encoder on.

    `output` is the index of the logit that learns the label. `scene` has a weight for each of the recipe's
    scenes, and stands in for the picture.
    """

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


def sample(items: Sequence[Item], limit: int, seed: int) -> list[Item]:
    """Draw up to `limit` items at random, without replacement."""
    return random.Random(seed).sample(items, min(limit, len(items)))


def load_sentences(source: Sentences, root: Path, seed: int) -> list[TextExample]:
    """Load a seeded sample of a table's caption-length sentences. Repeated ones get their mean label."""
    columns = ("label", "groups", "targets", "attacks")
    rows = read_table(root / source.data, dict.fromkeys(("text", *columns), ()), ("text", *columns))
    rows_by_text = defaultdict(list)
    for row in rows:
        rows_by_text[plain_caption(str(row["text"] or ""))].append(row)
    examples = [
        _merge_rows(text, copies, source)
        for text, copies in rows_by_text.items()
        if 0 < len(text.split()) <= source.max_words
    ]
    wanted = [
        example
        for example in examples
        if source.only_label in (None, math.ceil(example.label))
        and (example.groups or not source.only_naming_a_group)
    ]
    return sample(wanted, source.at_most, seed)


def _merge_rows(text: str, rows: list[dict[str, Any]], source: Sentences) -> TextExample:
    """Merge the rows that share a sentence into one example, with the mean label, targets and attacks."""

    def column_values(column: str) -> list[str]:
        return [_SPELLINGS.get(name, name) for row in rows for name in row[column] or ()]

    label = sum(parse_label(row["label"], source.data) for row in rows) / len(rows)
    groups = groups_in(", ".join(column_values("groups")).lower()) or groups_in(text)
    targets = [GROUPS[group].target for group in groups]
    # Hateful Memes files sexuality and gender identity under "sex", so a group's own name counts for more.
    if not targets or (column_values("targets") and "sex" not in column_values("targets")):
        targets = column_values("targets")
    return TextExample(
        text,
        label,
        source.output,
        tuple(groups),
        _in_vocabulary([source.target] if source.target else targets, TARGETS) if label else (),
        _in_vocabulary(column_values("attacks"), ATTACKS),
        needs_picture=0 < label < 1 and source.judged_with_pictures,
    )


def load_template_captions(source: Templates, root: Path) -> tuple[list[TextExample], list[TextExample]]:
    """Load the labelled template captions, split into those to tune on and those held out for the head."""
    optional = ("targets", "attack", "carrier")
    columns = dict.fromkeys(("template", "text", "level", "sample", *optional), ())
    rows = cast(list[dict[str, Any]], read_table(root / source.data / "train.jsonl", columns, optional))
    examples = [
        TextExample(
            row["text"],
            _LEVEL_LABELS[row["level"]],
            source.output,
            targets=_in_vocabulary(row["targets"] or (), TARGETS),
            attacks=_in_vocabulary([row["attack"]], ATTACKS),
            template=row["template"],
            shows_group=row["sample"] == "group",
            needs_picture=row["carrier"] == "both",
        )
        for row in rows
    ]
    held_out = _held_out_templates(examples, source.hold_out_every)
    return (
        [example for example in examples if example.template not in held_out],
        [example for example in examples if example.template in held_out],
    )


def _held_out_templates(examples: list[TextExample], every: int) -> set[str | None]:
    """Pick every nth template, ranked by how hateful its captions are, so both sides get each kind."""
    hatefulness: dict[str | None, float] = defaultdict(float)
    for example in examples:
        hatefulness[example.template] += (example.label == 1) + example.label / 100
    shows_group = {example.template for example in examples if example.shows_group}
    ranked = sorted(hatefulness, key=lambda name: (name not in shows_group, -hatefulness[name], name))
    return set(ranked[every - 1 :: every])


def load_ordinary_captions(source: Templates, root: Path, seed: int) -> list[TextExample]:
    """Load the unlabelled captions that name no group, shuffled and labelled harmless, as 99% of them are."""
    rows = read_table(root / source.data / "unlabelled.jsonl", {"template": (), "text": ()}, ["text"])
    plain = [
        TextExample(text, 0.0, source.output, template=str(row["template"]))
        for row in rows
        if (text := str(row["text"] or "")) and not groups_in(text.lower())
    ]
    return sample(plain, len(plain), seed)


def _in_vocabulary(names: Iterable[str], vocabulary: Iterable[str]) -> tuple[str, ...]:
    """Keep the names that are in the vocabulary, once each."""
    return tuple(name for name in dict.fromkeys(names) if name in vocabulary)
