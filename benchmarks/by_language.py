"""The table of languages: `python -m benchmarks.by_language DATA [ABROAD.tsv] [--model FOLDER]`."""

import argparse
from pathlib import Path

from benchmarks.accuracy import HEADINGS, cells, percent, show
from benchmarks.measured_sets import drawn_rows, harmless_lines, layout
from meme_models.evaluation.predictions import predict
from meme_models.models.model import load_model
from meme_models.models.registry import DEFAULT_MODEL
from meme_models.training.fusion.memes import load_memes, read_rows
from meme_models.training.fusion.supplements import Memes


def main(model, root, abroad):
    real = {f"`multi3hate-{one}`": layout(root, f"multi3hate-{one}/validation") for one in ("de", "es", "zh")}
    fifth = load_memes(Memes(data="dimemex/train/metadata.jsonl", unused_one_in=5), root, unused=True)
    real["`dimemex`, the unused fifth"] = [meme.example for meme in fifth]
    show(["Set", *HEADINGS], [[name, *cells(predict(model, memes))] for name, memes in real.items()])

    checks, lines = (
        read_rows(root / "text/languages/hatecheck.jsonl"),
        harmless_lines(abroad) if abroad else [],
    )
    table = []
    for language in dict.fromkeys(row["language"] for row in checks):
        checked, harmless = (
            predict(model, drawn_rows(root, [row for row in rows if row["language"] == language]))
            for rows in (checks, lines)
        )
        table.append([language, *cells(checked), percent(harmless.verdicts == "not hateful")])
    show(["HateCheck, drawn", *HEADINGS, "Harmless talk cleared"], table)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("abroad", type=Path, nargs="?")
    parser.add_argument("--model", default=DEFAULT_MODEL)
    args = parser.parse_args()
    main(load_model(args.model), args.data, args.abroad)
