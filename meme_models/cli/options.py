"""The options, argument types and table printing that several commands share."""

import argparse
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from meme_models.common.errors import UsageError
from meme_models.common.settings import settings
from meme_models.common.terminal import aligned
from meme_models.models.registry import DEFAULT_MODEL, SHIPPED_MODELS
from meme_models.reading.ocr import DEFAULT_ENGINE, ENGINES
from meme_models.sources.folders import find_pictures

if TYPE_CHECKING:
    from meme_models.datasets.labels import LabelOptions

DATA_HELP = (
    "an imagefolder, a folder per class, a CSV, JSONL or XLSX of files and labels, the Hateful Memes layout, "
    "an export of ours or of Label Studio, a Hub dataset as OWNER/NAME, or `pool` for the labelling pool"
)


def add_model_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--model",
        default=DEFAULT_MODEL,
        metavar="MODEL",
        help=f"{', '.join(SHIPPED_MODELS)}, a model's folder, or OWNER/NAME[@REVISION] on the Hub "
        "(default: %(default)s)",
    )


def add_ocr_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--ocr",
        default=DEFAULT_ENGINE,
        choices=ENGINES,
        metavar="ENGINE",
        help=f"what reads the captions: {', '.join(ENGINES)} (default: %(default)s)",
    )


def add_opinion_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--second-opinion",
        default=settings().opinion,
        metavar="MODEL",
        help="a large model to ask about doubtful memes, which are sent to MEME_MODELS_OPINION_URL "
        "(default: MEME_MODELS_OPINION, or off)",
    )


def pictures_in(paths: Sequence[str]) -> list[Path]:
    """List the pictures in these files and folders, and raise a usage error if there are none."""
    if not (pictures := list(find_pictures(paths))):
        raise UsageError(f"Found no pictures in {', '.join(paths)}.")
    return pictures


def positive_integer(value: str) -> int:
    """Parse an argument as a whole number from 1 up."""
    if not value.isdecimal() or int(value) < 1:
        raise argparse.ArgumentTypeError(f"must be a whole number from 1 up, not {value!r}")
    return int(value)


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print(*aligned(headings, rows), sep="\n")


def add_policy_option(parser: argparse.ArgumentParser, about: str) -> None:
    parser.add_argument("--policy", metavar="FILE", help=about)


def add_label_options(parser: argparse.ArgumentParser, captions: bool = True) -> None:
    """Add the options that say how to read a set's labels. `captions` adds `--text-column`."""
    parser.add_argument(
        "--map",
        type=_label_mapping,
        action="append",
        default=[],
        metavar="LABEL=MEANING",
        help="what a label, class folder or column means, as in offensive=hateful: one of the policy's two "
        "answers, or skip; may be repeated",
    )
    parser.add_argument("--label-column", metavar="NAME", help="the column that holds the labels")
    if captions:
        parser.add_argument("--text-column", metavar="NAME", help="the column that holds the captions")
    parser.add_argument("--voter-column", metavar="NAME", help="the column that says who gave each label")
    parser.set_defaults(text_column=None, policy=None)


def label_options(args: argparse.Namespace) -> "LabelOptions":
    """Collect the arguments that `add_label_options` added."""
    from meme_models.datasets.labels import LabelOptions

    options = LabelOptions.of(args.label_column, args.text_column, args.map, args.policy)
    return replace(options, voter_column=args.voter_column)


def _label_mapping(value: str) -> tuple[str, str]:
    """Parse a `--map LABEL=MEANING` argument into its two halves."""
    label, _, meaning = value.rpartition("=")
    if not label.strip() or not meaning.strip():
        raise argparse.ArgumentTypeError(f"give LABEL=MEANING, as in offensive=hateful, not {value!r}")
    return label, meaning


def seed(value: str) -> int:
    """Parse an argument as a random seed."""
    if not value.isdecimal() or int(value) >= 10**9:
        raise argparse.ArgumentTypeError(f"must be a whole number of up to nine digits, not {value!r}")
    return int(value)
