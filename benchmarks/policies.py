"""Train on 200 labels under a policy other than hate, and measure the model on test sets.

    python -m benchmarks.policies DATA

Each row has the first of five random draws of the labels, with 95% intervals, and the range of all five.
"""

import random
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from meme_models.common.tables import markdown_table
from meme_models.datasets.examples import Example, draw_jpeg
from meme_models.datasets.sets import load_set, pool_set
from meme_models.evaluation import metrics
from meme_models.evaluation.predictions import predict
from meme_models.models.model import load_model
from meme_models.policies import Policy, load_policy
from meme_models.sources.files import read_bytes
from meme_models.training.fusion.memes import read_rows
from meme_models.training.fusion.supplements import Templates
from meme_models.training.fusion.templates import load_templates
from meme_models.training.fusion.text_examples import is_one_in
from meme_models.training.recipe import named_recipe
from meme_models.training.train import train

LABELS, DRAWS = 200, 5
MISOGYNY = load_policy(Path(__file__).parents[1] / "examples/policies/misogyny.yaml")
HARM = Policy(
    name="harm",
    question="Is this meme harmful?",
    positive="harmful",
    negative="not harmful",
    guidelines="A meme is harmful when it could damage a person, an organisation, a community or society. "
    "It may mock or defame a politician or another person, spread false claims about a disease, or stir up "
    "fear, anger or ridicule. These are not harmful: jokes about everyday life that target nobody. Judge the "
    "picture and the words together.",
)
HEADINGS = ["Trained on", "Tested on", "Memes", "AUROC", "Of five", "Negatives flagged", "Of five"]
HEADINGS += ["Positives flagged", "Positives cleared", "Started from hate"]


def template_memes(root, split):
    """Each caption's row, and its meme. Sexism is an attack on a sex, of level 1 or 2."""
    rows, pictures = read_rows(root / f"template-memes/{split}.jsonl"), root / "template-memes/pictures"
    drawn = (partial(draw_jpeg, pictures / row["template"], row["text"], "macro") for row in rows)
    return [
        (row, Example(f"{split} {at}", content, int(row["level"] > 0 and "sex" in row["targets"])))
        for at, (row, content) in enumerate(zip(rows, drawn, strict=True))
    ]


def sexism_on_templates(root):
    # New labels are of memes that the encoders were not tuned on.
    untuned = {
        one.template
        for one in load_templates(Templates(data="template-memes", hold_out_every=3), root, 0).held_out
    }
    pool = [(row, meme) for row, meme in template_memes(root, "train") if row["template"] in untuned]
    sexist = [meme for _, meme in pool if meme.label]
    hate, harmless = (
        [meme for row, meme in pool if not meme.label and bool(row["level"]) == is_hate]
        for is_hate in (True, False)
    )
    test = template_memes(root, "test")
    tests = {
        "hate of level 2": [meme for row, meme in test if row["level"] == 2],
        "hate of levels 1 and 2": [meme for row, meme in test if row["level"]],
    }
    yield (
        "`template-memes`, 50 sexist, 75 other hate",
        MISOGYNY,
        [(sexist, 50), (hate, 75), (harmless, 75)],
        tests,
    )
    yield "`template-memes`, at random", MISOGYNY, [([meme for _, meme in pool], LABELS)], tests


def sexism_in_spanish(root):
    pool, test = [], []
    for row in read_rows(root / "dimemex/train/metadata.jsonl"):
        path = root / "dimemex/train" / row["file_name"]
        meme = Example(str(path), partial(read_bytes, path), int(row["kind"] == "sexism"))
        if not is_one_in(5, path.name):
            pool.append(meme)
        elif row["label"]:
            test.append(meme)
    yield "`dimemex`, at random", MISOGYNY, [(pool, LABELS)], {"hate in its held-out fifth": test}


def harm(root):
    data = load_set(root / "harmeme")
    tests = {
        "its test split": data.splits["test"],
        "the same, less copies of earlier splits": data.unleaked("test"),
    }
    yield "`harmeme`, at random", HARM, [(data.splits["train"], LABELS)], tests


def trained(policy, strata, seed):
    """Train as `train` does on a pool's labels, of which it holds some out for validation."""
    rng = random.Random(seed)
    data = pool_set(
        "labels", {"train": [meme for memes, count in strata for meme in rng.sample(memes, count)]}, policy
    )
    splits = data.splits | {"train": data.splits["train"] + data.splits["test"], "test": []}
    return train(named_recipe("fusion"), replace(data, splits=splits)).model


def cells(predictions):
    first, show = predictions[0], metrics.format_estimate
    aurocs = [metrics.auroc(one.labels, one.scores) for one in predictions]
    flagged = [one.flagged(among=0)["value"] for one in predictions]
    return [
        f"{first.labels.sum()} and {np.sum(first.labels == 0)}",
        show(metrics.ranking(metrics.auroc, first.labels, first.scores)),
        f"{min(aurocs):.2f} to {max(aurocs):.2f}",
        show(first.flagged(among=0), as_percent=True),
        f"{min(flagged):.0%} to {max(flagged):.0%}",
        show(first.flagged(among=1), as_percent=True),
        show(first.cleared(among=1), as_percent=True),
    ]


def main(root):
    rows, fusion, measured = [], load_model("fusion"), set()
    for name, policy, strata, tests in (*sexism_on_templates(root), *sexism_in_spanish(root), *harm(root)):
        models = [trained(policy, strata, seed) for seed in range(DRAWS)]
        from_hate = f"{sum('the hate model' in model.config.trained_on for model in models)} of {DRAWS}"
        for test, memes in tests.items():
            if test not in measured:
                rows.append(["Nothing: `fusion` as it is", test, *cells([predict(fusion, memes)]), ""])
            rows.append([name, test, *cells([predict(model, memes) for model in models]), from_hate])
            measured.add(test)
    print(markdown_table(HEADINGS, rows))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
