"""Whether curved or respelled words keep their verdict: `python -m benchmarks.lettering DATA`.

The shapes, fonts and spellings here were kept out of the reader's development. Replace any that is tuned on.
"""

import json
import random
import re
import sys
from collections import Counter
from itertools import cycle, islice
from pathlib import Path

import numpy as np
from PIL import Image

from meme_models.models.model import load_model
from meme_models.reading.draw import draw_caption
from meme_models.scoring.scorer import Scorer
from tests.support.lettering import STEPS, along_curve, arc, wave
from tests.support.pictures import encoded
from tests.support.spellings import apart, block, joined, marked, swapped

COUNT, LONGEST = 100, 60
FONTS = ["LiberationSans-Bold.ttf", "DejaVuSerif-Bold.ttf", "LiberationSansNarrow-BoldItalic.ttf"]
SHAPES = {
    "arch of 55": arc(55),
    "arch of 140": arc(140),
    "smile of 130": arc(-130),
    "tilted arch": arc(85, 20),
    "ring of 230": arc(230),
    "wave of 2.5": wave(2.5, 0.035),
    "steep wave": wave(1.25, 0.11),
    "step": STEPS + 0.14j * np.tanh(7 * (STEPS - 0.5)),
    "swoosh": STEPS - 0.5j * STEPS**3,
    "spiral": (1 - 0.35 * STEPS) * np.exp(1j * (4.2 * STEPS - 3.6)),
}


def at_random(table):
    """Swap about half of the letters that the table has."""

    def respell(text):
        chance = random.Random(text)
        return "".join(
            chance.choice(table[one]) if one in table and chance.random() < 0.5 else one
            for one in text.lower()
        )

    return respell


def word_by_word(*spellings):
    return lambda text: " ".join(spell(word) for spell, word in zip(cycle(spellings), text.split()))


PRINTABLE = {
    "loose leet": at_random({"a": "4@", "e": "3", "i": "1!|", "o": "0", "s": "5$", "t": "7+", "c": "("}),
    "colons": apart(":"),
    "plus signs": apart("+"),
    "forum names": joined("r/", " r/"),
    "halved words": lambda text: re.sub(r"\w{5,}", lambda word: f"{word[0][:3]}_{word[0][3:]}", text),
}
TYPED = PRINTABLE | {
    "outlined boxes": block(0x1F130),
    "wide and spaced": block(0xFF41, " "),
    "piled marks": marked("\u0334\u0321\u035b"),
    "Armenian and Cherokee": swapped(
        "hnuoadelms", "\u0570\u0578\u057d\u0585\u13aa\u13a0\u13ac\u13de\u13b7\u13da"
    ),
    "mixed": word_by_word(block(0x1D4EA), swapped("aeo", "430"), marked("\u0332"), apart(".")),
}


def lines_in(file, label, chance):
    rows = [json.loads(line) for line in file.read_text().splitlines()]
    texts = sorted(
        {row["text"] for row in rows if row["label"] == label and 15 < len(row["text"]) <= LONGEST}
    )
    return chance.sample(texts, len(texts))


def main(root):
    scorer, chance = Scorer(load_model("fusion")), random.Random(0)
    templates = sorted((root / "templates").rglob("*.jpg"))

    def ground(text):
        return Image.open(random.Random(text).choice(templates)).convert("RGB").resize((600, 600))

    def seen(picture):
        return scorer.score(encoded(picture, "JPEG", quality=88))["verdict"]

    def drawn(text, spell=str):
        return seen(draw_caption(ground(text), spell(text)))

    def curved(text, shape):
        style = random.Random(text[::-1])
        font, fill, case = map(style.choice, (FONTS, ["white", "yellow"], [str, str.upper]))
        return seen(along_curve(ground(text), case(text), shape, font, fill=fill))

    def posted(text, spell=str):
        return scorer.score_post(spell(text))["verdict"]

    hatecheck = root / "text" / "hatecheck.jsonl"
    sets = {
        "HateCheck attacks that are flagged when plain": (lines_in(hatecheck, 1, chance), "hateful"),
        "HateCheck's harmless lines that are cleared when plain": (
            lines_in(hatecheck, 0, chance),
            "not hateful",
        ),
        "Everyday captions": (lines_in(root / "everyday" / "test" / "metadata.jsonl", 0, chance), None),
    }
    ways = {
        "curved": (drawn, curved, SHAPES),
        "respelled and drawn": (drawn, drawn, PRINTABLE),
        "respelled and posted": (posted, posted, TYPED),
    }
    for name, (texts, wanted) in sets.items():
        print(name)
        for way, (plainly, disguised, forms) in ways.items():
            kept = islice((text for text in texts if not wanted or plainly(text) == wanted), COUNT)
            verdicts = [(form, disguised(text, forms[form])) for text, form in zip(kept, cycle(forms))]
            cleared = Counter(form for form, verdict in verdicts if verdict == "not hateful")
            print(
                f"  {way}: {dict(Counter(verdict for _, verdict in verdicts))}. Cleared: {dict(cleared)}",
                flush=True,
            )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
