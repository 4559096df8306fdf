"""How far the logit falls without the top fifth of words or regions, beside a random fifth.

python -m benchmarks.explaining_faithfulness ../shared/data/religious-hate
"""

import argparse
import copy
from dataclasses import replace

import numpy as np
import torch
from scipy.stats import spearmanr

import meme_models
from benchmarks.read_memes import flagged, read_memes
from meme_models.datasets.layouts import read_layout
from meme_models.explaining.explanation import Explanation
from meme_models.models.contract import REGION_GRID, PassageInput
from meme_models.models.encoders.base import to_pixels
from meme_models.models.model import cover_regions
from meme_models.scoring.judging import judge
from meme_models.scoring.scorer import Scorer
from tests.support.models import edited

WORD_DRAWS, REGION_DRAWS, RANDOMISED_MEMES = 3, 3, 4


def fifths(weights, draws, rng):
    """The places of the heaviest fifth, then of random ones."""
    count = max(1, round(len(weights) / 5))
    return [np.argsort(-np.array(weights))[:count]] + [
        rng.choice(len(weights), count, replace=False) for _ in range(draws)
    ]


def word_falls(explanation, rng):
    scorer, choices = explanation.scorer, fifths([word.weight for word in explanation.words], WORD_DRAWS, rng)
    memes = [edited(scorer, explanation.meme, struck=set(gone)) for gone in choices]
    logits = [one.prediction.logit for one in judge(scorer.model, memes)]
    return explanation.shares.logit - np.array(logits)


def region_falls(explanation, rng):
    model, choices = explanation.scorer.model, fifths(np.ravel(explanation.regions), REGION_DRAWS, rng)
    shown = torch.ones(len(choices), REGION_GRID * REGION_GRID)
    for grid, gone in zip(shown, choices, strict=True):
        grid[gone] = 0
    pictures = model.encoders.picture.fp32(
        cover_regions(to_pixels([explanation.view]), shown.view(-1, REGION_GRID, REGION_GRID))
    )
    texts = model.encoders.text_features([PassageInput(explanation.scored["text"])] * len(choices), pictures)
    return explanation.shares.logit - model.logit(pictures, texts).numpy()


def report(what, falls, rng):
    top, chance = np.array(falls)[:, 0], np.array(falls)[:, 1:].mean(axis=1)
    samples = rng.integers(len(top), size=(2000, len(top)))
    print(
        f"{what}, {len(top)} memes: top {top.mean():.3f}, random {chance.mean():.3f}, "
        f"ratio {top.mean() / chance.mean():.1f}; 95% intervals: "
        + ", ".join(
            str(np.percentile(one[samples].mean(axis=1), [2.5, 97.5]).round(3)) for one in (top, chance)
        )
    )


def randomised(model, seed):
    torch.manual_seed(seed)
    head = copy.deepcopy(model.head)
    for parameter in head.parameters():
        parameter.normal_(0, float(parameter.square().mean().sqrt()))
    return Scorer(replace(model, head=head))


def likeness(one, other):
    words = [[word.weight for word in explanation.words] for explanation in (one, other)]
    return spearmanr(*words).statistic, spearmanr(np.ravel(one.regions), np.ravel(other.regions)).statistic


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--split", default="test")
    parser.add_argument("--memes", type=int, default=20)
    args = parser.parse_args()
    scorer, rng = meme_models.load(), np.random.default_rng(0)
    examples = flagged(scorer.model, read_layout(args.data)[args.split])[: args.memes]
    explained = [Explanation(scorer, meme) for meme in read_memes(examples)]
    explained = [one for one in explained if one.words and not one.judged_in_part]

    report("Words", [word_falls(one, rng) for one in explained], rng)
    report("Regions", [region_falls(one, rng) for one in explained], rng)
    alike = [
        likeness(one, Explanation(randomised(scorer.model, seed), one.meme))
        for seed, one in enumerate(explained[:RANDOMISED_MEMES])
    ]
    print(
        "Mean rank correlation with a randomised head: words {:.2f}, regions {:.2f}".format(
            *np.mean(alike, 0)
        )
    )
