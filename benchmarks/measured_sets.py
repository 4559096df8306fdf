"""The sets that the model card reports on."""

import json
from functools import partial

from PIL import Image

from meme_models.datasets.examples import Example, draw_sentences
from meme_models.datasets.labels import read_sentences
from meme_models.datasets.layouts import read_layout
from meme_models.reading.draw import draw_caption
from tests.support.pictures import encoded

REAL = ("multi3hate/validation", "religious-hate/test", "wild-harmless/test", "symbols/validation")


def layout(root, name):
    folder, split = name.split("/")
    return read_layout(root / folder)[split]


def hatecheck(root):
    sentences = read_sentences(root / "text/hatecheck.jsonl")
    return sentences, draw_sentences([one[:2] for one in sentences], sorted((root / "templates").iterdir()))


def template_memes(root, blanked=False):
    """The rows of levels 0 and 2, and each drawn on its template, or on grey of that size."""

    def drawn(row):
        template = Image.open(root / "template-memes/pictures" / row["template"])
        picture = Image.new("RGB", template.size, "grey") if blanked else template
        return encoded(draw_caption(picture, row["text"]), "JPEG", quality=85)

    lines = (root / "template-memes/test.jsonl").read_text().splitlines()
    rows = [row for row in map(json.loads, lines) if row["level"] != 1]
    return rows, [Example(f"row {at}", partial(drawn, row), row["level"] // 2) for at, row in enumerate(rows)]
