"""How far the logit falls without the top fifth of words or regions, beside a random fifth.

python -m tests.benchmarks.explaining_faithfulness ../shared/data/religious-hate
"""

import argparse
import copy
from dataclasses import replace

import numpy as np
import torch
from scipy.stats import spearmanr

import meme_models
from meme_models.explaining.explanation import Explanation
from meme_models.explaining.regions import GRID, covered
from meme_models.scoring.cpu import CpuEncoders
from meme_models.scoring.encoders.contract import to_pixels
from meme_models.scoring.scorer import Scorer
from meme_models.training.layouts import read_layout
from tests.benchmarks.read_memes import flagged, read_memes

WORD_DRAWS, REGION_DRAWS, RANDOMISED_MEMES = 10, 5, 10


def fifths(weights, draws, rng):
    """The places of the heaviest fifth, then of random ones."""
    count = max(1, round(len(weights) / 5))
    return [np.argsort(-np.array(weights))[:count]] + [
        rng.choice(len(weights), count, replace=False) for _ in range(draws)
    ]


def word_falls(explanation, picture, rng):
    words, model = explanation.words, explanation.scorer.model
    captions = [
        " ".join(word.text for at, word in enumerate(words) if at not in gone)
        for gone in fifths([word.weight for word in words], WORD_DRAWS, rng)
    ]
    logits = model.logit(
        picture.expand(len(captions), -1), CpuEncoders(model.encoders).text_features(captions)
    )
    return explanation.shares.logit - logits.numpy()


def region_falls(explanation, text, rng):
    model, choices = explanation.scorer.model, fifths(np.ravel(explanation.regions), REGION_DRAWS, rng)
    shown = torch.ones(len(choices), GRID * GRID)
    for grid, gone in zip(shown, choices, strict=True):
        grid[gone] = 0
    pictures = model.encoders.picture(covered(to_pixels([explanation.view]), shown.view(-1, GRID, GRID)))
    return explanation.shares.logit - model.logit(pictures, text.expand(len(choices), -1)).numpy()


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
    args = parser.parse_args()
    scorer, rng = meme_models.load(), np.random.default_rng(0)
    examples, pictures, texts = zip(*flagged(scorer.model, read_layout(args.data)[args.split]), strict=True)
    explained = [Explanation(scorer, meme) for meme in read_memes(examples)]

    worded = [(one, picture) for one, picture in zip(explained, pictures, strict=True) if one.words]
    report("Words", [word_falls(*pair, rng) for pair in worded], rng)
    report("Regions", [region_falls(*pair, rng) for pair in zip(explained, texts, strict=True)], rng)
    alike = [
        likeness(one, Explanation(randomised(scorer.model, seed), one.meme))
        for seed, (one, _) in enumerate(worded[:RANDOMISED_MEMES])
    ]
    print(
        "Mean rank correlation with a randomised head: words {:.2f}, regions {:.2f}".format(
            *np.mean(alike, 0)
        )
    )
