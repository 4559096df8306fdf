"""Check explanations against the model itself, on a seeded sample of the real memes that it stops.

    python -m benchmarks.explaining_faithfulness ../shared/data

It checks the map of regions, the words' weights, and that each reason agrees with its chart.
"""

import argparse
import copy
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from PIL import Image

import meme_models
from benchmarks.measured_sets import layout
from benchmarks.read_memes import read_memes
from meme_models.explaining.attribution import logits_of
from meme_models.explaining.explanation import Explanation
from meme_models.explaining.regions import LETTERING, as_grid, region_masks
from meme_models.models.contract import PassageInput
from meme_models.scoring.judging import judge, passage_input
from meme_models.scoring.scorer import Scorer
from tests.support.explanations import contradiction
from tests.support.models import edited

WORD_DRAWS, RANDOMISED_MEMES = 3, 10


def stopped(scorer, examples):
    """Yield the result of each meme that is flagged, or sent to review by its score."""
    for example in examples:
        (result,) = judge(scorer.model, list(read_memes([example])))
        if result.row["verdict"] != "not hateful" and result.row["score"] >= scorer.thresholds.review:
            yield result


def interval(values, rng):
    means = np.array(values)[rng.integers(len(values), size=(2000, len(values)))].mean(axis=1)
    return "{:.2f} ({:.2f} to {:.2f})".format(np.mean(values), *np.percentile(means, [2.5, 97.5]))


def correlation(one, other):
    """Pearson's correlation of two maps. It is 0 if only one is empty, and None if both are."""
    one, other = np.ravel(one), np.ravel(other)
    if one.any() and other.any():
        return np.corrcoef(one, other)[0, 1]
    return 0.0 if one.any() or other.any() else None


def cropped(scorer, image):
    """Explain a picture less 1% of its width and height, from OCR on."""
    left, top = round(image.width / 100), round(image.height / 100)
    return Explanation.of_file(scorer, image.crop((left, top, image.width, image.height)))


def falls_under_black(scorer, result):
    """How far the logit falls with each region painted black at full size, which the map never does."""
    passage = passage_input(result.edited, result.passage)
    pictures = {None: passage.image}
    for name, mask in region_masks(result).items():
        pictures[name] = passage.image.copy()
        pictures[name].paste("black", mask=Image.fromarray(mask).resize(passage.image.size))
    inputs = [PassageInput(passage.text, one, languages=passage.languages) for one in pictures.values()]
    whole, *rests = logits_of(scorer.model, inputs)
    return {name: whole - rest for name, rest in zip(list(pictures)[1:], rests, strict=True)}


def scene_only(regions):
    return [region for region in regions if region.is_scene]


def report_regions(title, trials, rng):
    """Print the figures of the maps. A trial is a meme's regions, its crop's, and its falls under black."""
    alike = [correlation(as_grid(regions), as_grid(of_crop)) for regions, of_crop, _ in trials]
    shown = [(regions[0], falls) for regions, _, falls in trials if regions]
    right = sum(np.sign(falls[top.name]) == np.sign(top.effect) for top, falls in shown)
    # The mean over all regions is what a random one gives.
    lead = [falls[top.name] - np.mean(list(falls.values())) for top, falls in shown]
    print(
        f"{title}: {len(shown)} of {len(trials)} maps show a region. Median correlation with the crop's: "
        f"{np.median([one for one in alike if one is not None]):.2f}, leaving out the {alike.count(None)} "
        f"where both are empty, or {np.median([one or 0 for one in alike]):.2f} with those as 0. "
        f"The strongest's sign is right in {right} of {len(shown)}, and it falls {interval(lead, rng)} "
        "further than a random region."
    )


def word_falls(explanation, rng):
    """How far the logit falls without the heaviest fifth of the words, and without a random fifth."""
    scorer, weights = explanation.scorer, np.array([word.weight for word in explanation.words])
    count = max(1, round(len(weights) / 5))
    choices = [np.argsort(-weights)[:count]]
    choices += [rng.choice(len(weights), count, replace=False) for _ in range(WORD_DRAWS)]
    memes = [edited(scorer, explanation.meme, struck=set(gone)) for gone in choices]
    top, *others = (explanation.shares.logit - one.prediction.logit for one in judge(scorer.model, memes))
    return top, np.mean(others)


def with_randomised_head(explanation, seed):
    torch.manual_seed(seed)
    model = explanation.scorer.model
    head = copy.deepcopy(model.head)
    for parameter in head.parameters():
        parameter.normal_(0, float(parameter.square().mean().sqrt()))
    return Explanation(Scorer(replace(model, head=head)), explanation.meme)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--sets", nargs="+", default=["real-memes/test", "religious-hate/test"])
    parser.add_argument("--memes", type=int, default=40, help="for the regions and the words")
    parser.add_argument("--reasons", type=int, default=200)
    args = parser.parse_args()
    scorer, rng = meme_models.load(), np.random.default_rng(0)
    examples = [example for name in args.sets for example in layout(args.data, name)]
    found = stopped(scorer, (examples[at] for at in rng.permutation(len(examples))))
    results = [result for _, result in zip(range(max(args.memes, args.reasons)), found, strict=False)]
    explained = [Explanation(scorer, result.meme) for result in results]

    faults = [fault for one in explained if (fault := contradiction(one))]
    print(f"Reasons that contradict their chart: {len(faults)} of {len(explained)}", *faults, sep="\n  ")

    explained = explained[: args.memes]
    trials = [
        (
            one.region_effects,
            cropped(scorer, one.meme.image).region_effects,
            falls_under_black(scorer, result),
        )
        for one, result in zip(explained, results, strict=False)
    ]
    report_regions("All regions", trials, rng)
    of_scene = [
        (scene_only(regions), scene_only(of_crop), {name: falls[name] for name in falls.keys() - {LETTERING}})
        for regions, of_crop, falls in trials
    ]
    report_regions("The scene alone", of_scene, rng)

    worded = [one for one in explained if len(one.words) > 1 and not one.judged_in_part]
    top, chance = zip(*(word_falls(one, rng) for one in worded), strict=True)
    print(f"Words, {len(worded)} memes: heaviest fifth {interval(top, rng)}, random {interval(chance, rng)}")
    alike = [
        correlation(*([word.weight for word in two.words] for two in (one, with_randomised_head(one, seed))))
        for seed, one in enumerate(worded[:RANDOMISED_MEMES])
    ]
    print(f"Correlation of the words' weights with a randomised head's: {interval(alike, rng)}")
