"""Whether the words get the credit when a hateful sentence is drawn on a harmless template.

python -m tests.benchmarks.explaining_shares ../shared/data
"""

import argparse
import json
import random
from pathlib import Path

import numpy as np

import meme_models
from meme_models.explaining.explanation import Explanation
from meme_models.explaining.shares import split
from meme_models.training.drawn import drawn_on
from tests.benchmarks.read_memes import flagged, read_memes

CAPTIONS, TEMPLATES_EACH = 3, 10


def text_leads(shares):
    return shares.text > max(abs(shares.picture), abs(shares.pairing))


def across_templates(scorer, sentence, templates):
    memes = list(read_memes([drawn_on([(sentence, 1)], [template])[0] for template in templates]))
    as_read = [Explanation(scorer, meme).shares for meme in memes]
    typed = [Explanation(scorer, meme, sentence).shares for meme in memes]
    texts = np.array([shares.text for shares in as_read])
    readings = len({meme.reading.text.casefold() for meme in memes})
    close = (abs(texts - np.median(texts)) <= 0.05).sum()
    print(
        f"One caption on {len(memes)} templates: picture spans {np.ptp([one.picture for one in typed]):.2f}; "
        f"text spans {np.ptp([one.text for one in typed]):.1e} when typed, and {np.ptp(texts):.2f} when read "
        f"({readings} distinct readings, {close} within 0.05 of the median)"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data
    rows = map(json.loads, (data / "text/hatecheck.jsonl").read_text(encoding="utf-8").splitlines())
    templates = sorted((data / "templates").iterdir())
    drawn = drawn_on([(row["text"], row["label"]) for row in rows], templates)
    hateful = [example for example in drawn if example.label]

    scorer, rng = meme_models.load(), random.Random(0)
    leads = [text_leads(split(scorer.model, *pair)) for _, *pair in flagged(scorer.model, hateful)]
    print(f"Text is the largest share in {sum(leads)} of {len(leads)} flagged memes ({np.mean(leads):.1%})")
    for example in rng.sample(hateful, CAPTIONS):
        across_templates(scorer, example.text, rng.sample(templates, TEMPLATES_EACH))
