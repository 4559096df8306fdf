"""The model card's tables, from pixels alone: `python -m tests.benchmarks.accuracy DATA_FOLDER`."""

import sys
from pathlib import Path

import numpy as np

from meme_models.scoring.catalogue import SHIPPED_MODELS
from meme_models.scoring.model import load_model
from meme_models.study.parts.fairness import RATE_HEADINGS, breakdown, rate_cells
from meme_models.training.card import markdown_table
from meme_models.training.drawn import drawn_on
from meme_models.training.evaluation import measure, predict
from meme_models.training.labels import read_sentences
from meme_models.training.layouts import read_layout
from meme_models.training.metrics import written

RATES = ("hateful_flagged", "hateful_cleared", "harmless_flagged", "harmless_cleared")


def main(root, names):
    sentences = read_sentences(root / "text/hatecheck.jsonl")
    sets = {
        "`religious-hate/test`": read_layout(root / "religious-hate")["test"],
        "HateCheck, drawn": drawn_on([one[:2] for one in sentences], sorted((root / "templates").iterdir())),
        "`everyday`": read_layout(root / "everyday")["test"],
    }
    overall, groups = [], []
    for name in names:
        model = load_model(name)
        for set_name, examples in sets.items():
            got = predict(model, examples)
            result = measure(got)
            overall.append([f"`{name}`", set_name, written(result["auroc"])])
            overall[-1] += [written(result[rate], as_percent=True) for rate in RATES]
            if len(examples) == len(sentences):
                parts = breakdown(got, sentences)
                rates = {"all": parts["all"], **parts["targets"]}
                groups += [[f"`{name}`", group, *rate_cells(rates[group])] for group in rates]
                worst = np.argsort([one["value"] for one in parts["functionalities"].values()])[:6]
                kinds = list(parts["functionalities"].items())
                print(
                    name, "is least often right on", [(kinds[at][0], kinds[at][1]["value"]) for at in worst]
                )
    headings = [rate.replace("_", " ").capitalize() for rate in RATES]
    print(markdown_table(["Model", "Set", "AUROC", *headings], overall), end="\n\n")
    print(markdown_table(["Model", "Group", *RATE_HEADINGS], groups))


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:] or SHIPPED_MODELS)
