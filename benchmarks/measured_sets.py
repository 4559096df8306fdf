"""The sets that the model card reports on."""

import csv
import json
import random
import textwrap
from dataclasses import replace
from functools import partial
from pathlib import Path

from PIL import Image

from meme_models.datasets.examples import Example, draw_sentences
from meme_models.datasets.labels import read_sentences
from meme_models.datasets.layouts import read_layout
from meme_models.reading.draw import draw_caption
from meme_models.training.fusion.memes import load_memes, read_rows
from meme_models.training.fusion.supplements import Memes
from tests.support.pictures import encoded

REAL = ("real-memes/test", "multi3hate/validation", "wild-harmless/test", "symbols/validation")
# From Debian's fonts-wqy-microhei.
CHINESE_FONT = Path("/usr/share/fonts/truetype/wqy/wqy-microhei.ttc")


def layout(root, name):
    """A set's memes. Of `real-memes`, those of levels 0 and 2."""
    if name.startswith("real-memes/"):
        levels = [row["level"] for row in read_rows(root / f"{name}.jsonl")]
        memes = zip(load_memes(Memes(data=f"{name}.jsonl"), root), levels, strict=True)
        return [replace(meme.example, label=level // 2) for meme, level in memes if level != 1]
    folder, split = name.split("/")
    return read_layout(root / folder)[split]


def hatecheck(root):
    sentences = read_sentences(root / "text/hatecheck.jsonl")
    return sentences, draw_sentences([one[:2] for one in sentences], sorted((root / "templates").iterdir()))


def harmless_lines(table):
    """The rows of a TSV of harmless `text`, each with a label."""
    with table.open(encoding="utf-8") as file:
        return [row | {"label": 0} for row in csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE)]


def drawn_rows(root, rows):
    """Each row's `text` drawn on a random template, in a random style. Chinese is broken into lines."""
    rng, templates = random.Random(0), sorted((root / "templates").iterdir())

    def drawn(row, template, style):
        text, font = row["text"], None
        if row.get("language") == "zh":
            text, font = " ".join(textwrap.wrap(text, 12)), CHINESE_FONT
        return encoded(draw_caption(Image.open(template), text, style, font), "JPEG", quality=85)

    return [
        Example(
            f"row {at}",
            partial(drawn, row, rng.choice(templates), rng.choice(["macro", "banner"])),
            row["label"],
        )
        for at, row in enumerate(rows)
    ]


def template_memes(root, blanked=False):
    """The rows of levels 0 and 2, and each drawn on its template, or on grey of that size."""

    def drawn(row):
        template = Image.open(root / "template-memes/pictures" / row["template"])
        picture = Image.new("RGB", template.size, "grey") if blanked else template
        return encoded(draw_caption(picture, row["text"]), "JPEG", quality=85)

    lines = (root / "template-memes/test.jsonl").read_text().splitlines()
    rows = [row for row in map(json.loads, lines) if row["level"] != 1]
    return rows, [Example(f"row {at}", partial(drawn, row), row["level"] // 2) for at, row in enumerate(rows)]
