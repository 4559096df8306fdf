"""Load the labelled sentences and captions that tune `fusion`'s text encoder and fit its head."""

import math
import random
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar, cast

from PIL import Image

from meme_models.common.tables import read_table
from meme_models.datasets.examples import Example, draw_jpeg
from meme_models.datasets.groups import GROUPS, groups_in
from meme_models.datasets.labels import parse_label
from meme_models.models.config import ATTACKS, TARGETS
from meme_models.reading.draw import Style
from meme_models.reading.language.plain_text import plain_caption
from meme_models.training.recipe import Sentences, Supplements, Templates

Item = TypeVar("Item")

# Moderators would disagree on level 1, and panels of annotators mostly call such stereotypes hateful.
_LEVEL_LABELS = {0: 0.0, 1: 0.6, 2: 1.0}
_SPELLINGS = {
    "nationality": "ethnicity",
    "dehumanizing": "dehumanising",
    "inciting_violence": "inciting-violence",
    "slurs": "slur",
}
_MAX_HARM_WORDS = 16
# Most sets do not say how a sentence attacks. Where just one of these fits, it stands in for that label.
_ATTACK_KEYWORDS = {
    "dehumanising": (
        "vermin|parasites?|animals?|apes|monkeys|rats|pigs|(?:cock)?roach(?:es)?|sub.?humans?|plague|"
        "disease|virus|trash|garbage|scum|filth|savages|leeches|insects|not (?:even )?humans?"
    ),
    "inferiority": (
        "inferior|stupid|dumb|low iq|useless|worthless|incapable|lazy|less intelligent|weak|idiots"
    ),
    "inciting-violence": (
        "(?:be|get) (?:killed|shot|hanged|hung|gassed|exterminated|raped)|kill all|exterminate|"
        "(?:should|must|to) die|death to|wiped? out|(?:want to|will|let's) (?:kill|shoot|beat)"
    ),
    "contempt": (
        "i (?:really |just |fucking )?(?:hate|despise|detest|loathe)|can'?t stand|disgust(?:ing|s)?|me sick"
    ),
    "exclusion": (
        "deport(?:ed)?|go back|send them|kick(?:ed)? out|not welcome|banned|(?:not|n't) be allowed|"
        "(?:not|n't) belong|get out|segregated?"
    ),
}
_PLAIN_CARD_SHARE = 0.3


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
    columns = ("text", "label", "groups", "targets", "attacks")
    rows_by_text = defaultdict(list)
    for row in read_table(root / source.data, dict.fromkeys(columns, ()), optional=columns):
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


def harm_examples(extra: Supplements, root: Path, seed: int) -> list[TextExample]:
    """Sample hateful sentences in equal numbers for each target and attack, as tuning neglects rare ones."""
    tables = {source.data: source for stage in extra.with_pictures for source in stage.sentences}
    changes = {"max_words": _MAX_HARM_WORDS, "at_most": 10**6, "only_label": 1, "only_naming_a_group": False}
    hateful = [
        replace(row, attacks=_attack_from_keywords(row.text))
        for source in tables.values()
        if not source.judged_with_pictures
        for row in load_sentences(source.model_copy(update=changes), root, seed)
    ]
    captions = [row for row in load_template_captions(extra.templates, root)[0] if row.label]
    hateful += [row for row in captions if not row.needs_picture]
    kinds = [
        *([row for row in hateful if row.targets == (name,)] for name in TARGETS),
        *([row for row in hateful if row.attacks == (name,)] for name in ATTACKS),
    ]
    balanced = [row for kind in kinds for row in sample(kind, extra.lessons_a_harm, seed)]
    # Memes mock far more often than sentences do. Whom a caption attacks may be in its picture alone.
    memes = [replace(row, targets=()) if row.needs_picture else row for row in captions]
    return list(dict.fromkeys(balanced + memes))


def _attack_from_keywords(text: str) -> tuple[str, ...]:
    """Guess a sentence's kind of attack from keywords. Return nothing unless exactly one kind matches."""
    found = tuple(name for name, cue in _ATTACK_KEYWORDS.items() if re.search(rf"\b(?:{cue})\b", text))
    return found if len(found) == 1 else ()


def head_captions(extra: Supplements, root: Path, seed: int) -> dict[str, list[TextExample]]:
    """Choose the captions that fit the head, by source, and a template for each. None was used in tuning.

    Harmless captions also go on pictures of groups, and sentences of either label on any other picture.
    """
    rng, templates = random.Random(seed), extra.templates
    tuned_on, held_out = load_template_captions(templates, root)
    groups = sorted({str(row.template) for row in tuned_on + held_out if row.shows_group})
    others = sorted({str(row.template) for row in tuned_on + held_out} - set(groups))
    unused = load_ordinary_captions(templates, root, seed)[templates.ordinary_tuned_on :]
    ordinary = unused[: templates.ordinary_drawn]
    half = len(ordinary) // 2
    return {
        "templates": held_out,
        "ordinary": [
            row if row.template in others else replace(row, template=rng.choice(others))
            for row in ordinary[:half]
        ],
        "ordinary on groups": [
            replace(row, template=rng.choice(groups), shows_group=True) for row in ordinary[half:]
        ],
        "sentences": [
            replace(row, template=None if rng.random() < _PLAIN_CARD_SHARE else rng.choice(others))
            for table in extra.drawn_sentences
            for row in load_sentences(table, root, seed)
        ],
    }


def draw_captions(captions: Sequence[TextExample], pictures: Path, seed: int) -> list[Example]:
    """Make in-memory memes by drawing each caption on its template, or on a plain card if it has none."""
    rng = random.Random(seed)

    def jpeg_renderer(caption: TextExample) -> Callable[[], bytes]:
        if caption.template:
            style: Style = "macro" if rng.random() < 0.85 else "banner"
            return partial(draw_jpeg, pictures / caption.template, caption.text, style)
        colour = rng.choice(["white", "black", f"#{rng.randrange(2**24):06x}"])
        card = Image.new("RGB", (600, rng.randrange(300, 700)), colour)
        return partial(draw_jpeg, card, caption.text, rng.choice(["macro", "banner", "card", "card"]))

    return [
        Example(f"caption {number}", jpeg_renderer(caption), round(caption.label), caption.text)
        for number, caption in enumerate(captions, 1)
    ]
