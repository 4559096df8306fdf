"""Load captions that come with their blank templates, and draw captions on those in memory."""

import random
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, cast

from PIL import Image

from meme_models.common.tables import read_table
from meme_models.datasets.examples import Example, draw_jpeg
from meme_models.datasets.groups import groups_in
from meme_models.models.config import ATTACKS, TARGETS
from meme_models.reading.draw import Style
from meme_models.training.fusion.supplements import MEME_OUTPUT, TEMPLATE_SOURCES, Templates, TextRecipe
from meme_models.training.fusion.text_examples import TextExample, in_vocabulary, load_sentences, sample

# Moderators would disagree on level 1, and panels of annotators mostly call such stereotypes hateful.
_LEVEL_LABELS = {0: 0.0, 1: 0.55, 2: 1.0}
_PLAIN_CARD_SHARE, _GROUP_PICTURE_SHARE = 0.2, 0.15


@dataclass(frozen=True)
class TemplateCaptions:
    """The labelled captions to tune on, those held out for the head, and shuffled ordinary ones.

    Tuning takes ordinary captions from the start of their list, and the head from its end.
    """

    pictures: Path
    tuned_on: list[TextExample]
    held_out: list[TextExample]
    ordinary: list[TextExample]

    def names(self, shows_group: bool) -> list[str]:
        """List the templates that show or stand for a group, or else the others."""
        rows = self.tuned_on + self.held_out
        groups = {str(row.template) for row in rows if row.shows_group}
        return sorted(groups if shows_group else {str(row.template) for row in rows} - groups)


def load_templates(source: Templates, root: Path, seed: int) -> TemplateCaptions:
    """Load a folder of template captions. Unlabelled ones that name no group are harmless, as 99% are."""
    folder, optional = root / source.data, ("targets", "attack", "carrier")
    columns = dict.fromkeys(("template", "text", "level", "sample", *optional), ())
    examples = [
        TextExample(
            row["text"].lower(),
            _LEVEL_LABELS[row["level"]],
            MEME_OUTPUT,
            targets=in_vocabulary(row["targets"] or (), TARGETS),
            attacks=in_vocabulary([row["attack"]], ATTACKS),
            template=row["template"],
            shows_group=row["sample"] == "group",
            needs_picture=row["carrier"] == "both",
        )
        for row in cast(list[dict[str, Any]], read_table(folder / "train.jsonl", columns, optional))
    ]
    held_out = _held_out_templates(examples, source.hold_out_every)
    ordinary = [
        TextExample(text, 0.0, MEME_OUTPUT, template=str(row["template"]))
        for row in read_table(folder / "unlabelled.jsonl", {"template": (), "text": ()}, ["text"])
        if (text := str(row["text"] or "").lower()) and not groups_in(text)
    ]
    return TemplateCaptions(
        folder / "pictures",
        [example for example in examples if example.template not in held_out],
        [example for example in examples if example.template in held_out],
        sample(ordinary, len(ordinary), seed),
    )


def _held_out_templates(examples: list[TextExample], every: int) -> set[str | None]:
    """Pick every nth template, ranked by how hateful its captions are, so both sides get each kind."""
    hatefulness: dict[str | None, float] = defaultdict(float)
    for example in examples:
        hatefulness[example.template] += (example.label == 1) + example.label / 100
    shows_group = {example.template for example in examples if example.shows_group}
    ranked = sorted(hatefulness, key=lambda name: (name not in shows_group, -hatefulness[name], name))
    return set(ranked[every - 1 :: every])


def head_captions(
    recipe: TextRecipe, templates: TemplateCaptions, root: Path, seed: int
) -> dict[str, list[TextExample]]:
    """Choose the captions that fit the head, by source, and a template for each.

    Harmless captions also go on pictures of groups. A sentence's picture says nothing of its label.
    """
    rng, groups, others = random.Random(seed), templates.names(True), templates.names(False)

    def on_any_picture(row: TextExample) -> TextExample:
        names = groups if rng.random() < _GROUP_PICTURE_SHARE else others
        return replace(row, template=None if rng.random() < _PLAIN_CARD_SHARE else rng.choice(names))

    captions = {
        name: [on_any_picture(row) for table in tables for row in load_sentences(table, root, seed)]
        for name, tables in recipe.drawn.items()
    }
    if not recipe.ordinary_drawn:
        return captions
    ordinary = templates.ordinary[-recipe.ordinary_drawn :]
    plain = [row if row.template in others else replace(row, template=rng.choice(others)) for row in ordinary]
    on_groups = [replace(row, template=rng.choice(groups), shows_group=True) for row in ordinary[1::2]]
    return captions | dict(zip(TEMPLATE_SOURCES, (templates.held_out, plain[::2], on_groups), strict=True))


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
        Example(
            f"caption {number}", jpeg_renderer(caption), round(caption.label), caption.text, skips_ocr=True
        )
        for number, caption in enumerate(captions, 1)
    ]
