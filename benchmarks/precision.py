"""What int8 does to the model card's table: `python -m benchmarks.precision DATA_FOLDER [SET/SPLIT...]`."""

import os
import sys
from pathlib import Path

import numpy as np

from benchmarks.measured_sets import REAL, hatecheck, layout, template_memes
from meme_models.common.settings import settings
from meme_models.common.tables import markdown_table
from meme_models.evaluation.metrics import auroc
from meme_models.evaluation.predictions import predict
from meme_models.models.encoders import features
from meme_models.models.model import load_model
from meme_models.models.registry import DEFAULT_MODEL


def predicted(examples, precision):
    os.environ["MEME_MODELS_PRECISION"] = precision
    settings.cache_clear()
    features._networks.clear()  # Each keeps the precision that it was made with.
    return predict(load_model(DEFAULT_MODEL), examples)


def main(root, names):
    sets = {name: layout(root, name) for name in names or (*REAL, "everyday/test")}
    if not names:
        sets |= {"template-memes/test": template_memes(root)[1], "HateCheck": hatecheck(root)[1]}
    rows, agreed = [], []
    for name, examples in sets.items():
        full, rounded = predicted(examples, "full"), predicted(examples, "")
        same = full.verdicts == rounded.verdicts
        agreed += list(same)
        areas = [
            f"{auroc(got.labels, got.scores):.4f}" if len(set(got.labels)) > 1 else ""
            for got in (full, rounded)
        ]
        moved = np.abs(full.scores - rounded.scores)
        rows.append(
            [name, f"{same.sum()} of {len(same)}", *areas, f"{moved.mean():.4f}", f"{moved.max():.3f}"]
        )
        print(*rows[-1], file=sys.stderr)
    headings = ["Set", "Same verdict", "AUROC, fp32", "AUROC, int8", "Mean change of score", "Largest"]
    print(markdown_table(headings, rows))
    print(f"{np.mean(agreed):.2%} of {len(agreed)} verdicts are the same.")


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
