"""Whether the parts add up to the logit, and the logit gives the score, for every meme of a split.

    python -m tests.benchmarks.explaining_sums ../shared/data/religious-hate

The parts come from training's cached features, and the scores from the scorer.
"""

import argparse
import math

import meme_models
from meme_models.explaining.shares import split
from meme_models.parallel import batches
from meme_models.scoring.catalogue import SHIPPED_MODELS
from meme_models.training.features import features
from meme_models.training.layouts import read_layout
from tests.benchmarks.read_memes import read_memes


def gaps(scorer, examples):
    known = features(scorer.model.config.architecture, examples, scorer.model.tuned)
    groups = batches(read_memes(examples), scorer.batch_size)
    rows = (row for memes in groups for row in scorer.score_read(memes))
    for picture, text, row in zip(known.picture, known.text, rows, strict=True):
        shares = split(scorer.model, picture[None], text[None])
        total = shares.base + sum(shares.parts.values())
        yield abs(total - shares.logit), abs(1 / (1 + math.exp(-total)) - row["score"]), abs(shares.pairing)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--split", default="test")
    args = parser.parse_args()
    examples = read_layout(args.data)[args.split]
    for name in SHIPPED_MODELS:
        to_logit, to_score, pairing = map(max, zip(*gaps(meme_models.load(name), examples), strict=True))
        print(
            f"{name}, the worst of {len(examples)} memes: parts to logit {to_logit:.1e}, "
            f"sigmoid to score {to_score:.1e}, size of pairing {pairing:.1e}",
            flush=True,
        )
