"""`meme-models ocr`: the words on each meme, with their boxes."""

import argparse
import json

from meme_models.cli.options import add_ocr_option, pictures_in
from meme_models.common.terminal import escape_controls
from meme_models.reading.filters import FILTERS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("paths", nargs="+", metavar="PATH", help="a picture, or a folder to search")
    add_ocr_option(parser)
    parser.add_argument(
        "--filter",
        choices=FILTERS,
        default="none",
        help="one of the filters of Memes in the Wild, applied first",
    )
    parser.add_argument("--format", choices=("table", "jsonl"), default="table")


def run(args: argparse.Namespace) -> int:
    from meme_models.common.terminal import progress
    from meme_models.explaining.ocr import ocr_rows

    paths = pictures_in(args.paths)
    failed = False
    for row in progress(ocr_rows(paths, args.ocr, args.filter), "Reading", len(paths)):
        failed |= row["error"] is not None
        if args.format == "jsonl":
            print(json.dumps(row), flush=True)
        else:
            print(
                escape_controls(row["error"] or f"{row['path']}  {row['text'] or '(no words)'}"), flush=True
            )
    return int(failed)
