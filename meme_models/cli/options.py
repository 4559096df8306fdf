"""What several commands share: options and tables."""

import argparse
from collections.abc import Iterable, Sequence
from pathlib import Path

from meme_models.common.errors import UsageError
from meme_models.common.terminal import aligned
from meme_models.models.registry import DEFAULT_MODEL, SHIPPED_MODELS
from meme_models.reading.engines import DEFAULT_ENGINE, ENGINES
from meme_models.sources.folders import find_pictures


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


def pictures_in(paths: Sequence[str]) -> list[Path]:
    if not (pictures := list(find_pictures(paths))):
        raise UsageError(f"Found no pictures in {', '.join(paths)}.")
    return pictures


def positive_integer(value: str) -> int:
    """An argument type."""
    if not value.isdecimal() or int(value) < 1:
        raise argparse.ArgumentTypeError(f"must be a whole number from 1 up, not {value!r}")
    return int(value)


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print(*aligned(headings, rows), sep="\n")
