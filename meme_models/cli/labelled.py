"""What the commands that take labelled memes share."""

import argparse
from collections.abc import Mapping
from typing import Any

from meme_models.cli.options import print_table

DATA_HELP = (
    "an imagefolder, a folder per class, a CSV or JSONL of files and labels, the Hateful Memes layout, "
    "a Hub dataset as OWNER/NAME, or `pool` for the labelling pool"
)


def seed(value: str) -> int:
    """An argument type."""
    if not value.isdecimal() or int(value) >= 10**9:
        raise argparse.ArgumentTypeError(f"must be a whole number of up to nine digits, not {value!r}")
    return int(value)


def print_measures(columns: Mapping[str, Mapping[str, Any]]) -> None:
    from meme_models.training.evaluation import measure_rows

    print_table(["", *columns], measure_rows(list(columns.values())))
