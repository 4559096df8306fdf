"""What the commands that take labelled memes share."""

import argparse
from dataclasses import replace

from meme_models.datasets.labels import MEANINGS, LabelOptions, meaning_named

DATA_HELP = (
    "an imagefolder, a folder per class, a CSV, JSONL or XLSX of files and labels, the Hateful Memes layout, "
    "an export of ours or of Label Studio, a Hub dataset as OWNER/NAME, or `pool` for the labelling pool"
)


def add_label_options(parser: argparse.ArgumentParser, captions: bool = True) -> None:
    """`label_options` reads them back."""
    parser.add_argument(
        "--map",
        type=_meaning,
        action="append",
        default=[],
        metavar="LABEL=MEANING",
        help=f"what a label, class folder or column means, as in offensive=hateful: {', '.join(MEANINGS)}; "
        "may be repeated",
    )
    parser.add_argument("--label-column", metavar="NAME", help="the column that holds the labels")
    if captions:
        parser.add_argument("--text-column", metavar="NAME", help="the column that holds the captions")
    parser.add_argument("--voter-column", metavar="NAME", help="the column that says who gave each label")
    parser.set_defaults(text_column=None)


def label_options(args: argparse.Namespace) -> LabelOptions:
    options = LabelOptions.of(args.label_column, args.text_column, args.map)
    return replace(options, voter_column=args.voter_column)


def _meaning(value: str) -> tuple[str, str]:
    label, _, said = value.rpartition("=")
    if not label.strip() or not meaning_named(said):
        raise argparse.ArgumentTypeError(f"give LABEL={' or LABEL='.join(MEANINGS)}, not {value!r}")
    return label, said


def seed(value: str) -> int:
    """An argument type."""
    if not value.isdecimal() or int(value) >= 10**9:
        raise argparse.ArgumentTypeError(f"must be a whole number of up to nine digits, not {value!r}")
    return int(value)
