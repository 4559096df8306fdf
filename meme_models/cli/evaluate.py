"""`meme-models evaluate`: how well a model does on labelled memes."""

import argparse
import json
from pathlib import Path

from meme_models.cli.labelled import DATA_HELP, add_label_options, label_options
from meme_models.cli.options import add_model_option, add_ocr_option


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data", metavar="DATA", help=DATA_HELP)
    add_label_options(parser)
    add_model_option(parser)
    add_ocr_option(parser)
    parser.add_argument(
        "--split",
        choices=("train", "validation", "test", "all"),
        help="default: test, or all of a set with no splits",
    )
    parser.add_argument("--given-captions", action="store_true", help="use the set's captions, not OCR")
    parser.add_argument("--compare", metavar="MODEL", help="say whether it is better than this model")
    parser.add_argument(
        "--predictions", type=Path, metavar="FILE", help="write each meme's row to this new .csv or .jsonl"
    )
    parser.add_argument("--format", choices=("table", "json"), default="table")


def run(args: argparse.Namespace) -> int:
    from meme_models.evaluation.predictions_file import check_predictions_file, write_predictions

    if args.predictions:
        check_predictions_file(args.predictions, args.data)

    from meme_models.evaluation.evaluate import evaluate_model

    report = evaluate_model(
        args.data, label_options(args), args.model, args.compare, args.split, args.ocr, args.given_captions
    )
    if args.predictions:
        write_predictions(report.predictions, args.predictions)
    print(json.dumps(report.figures, indent=2) if args.format == "json" else report)
    return 1 if report["unreadable"] else 0
