"""`meme-models train`: fit a model to labelled memes, and compare it with the current one."""

import argparse
from pathlib import Path

from meme_models.cli.labelled import DATA_HELP, add_label_options, label_options, seed
from meme_models.cli.options import add_ocr_option
from meme_models.models.files import check_empty_folder
from meme_models.models.registry import DEFAULT_MODEL, SHIPPED_MODELS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data", metavar="DATA", help=DATA_HELP)
    add_label_options(parser)
    what = parser.add_mutually_exclusive_group()
    what.add_argument(
        "--model",
        default=DEFAULT_MODEL,
        metavar="MODEL",
        help=f"{', '.join(SHIPPED_MODELS)}, clip-large, or a fusion model of your own, whose thresholds are "
        "kept (default: %(default)s)",
    )
    what.add_argument(
        "--recipe", type=Path, metavar="FILE", help="train as this file says, in place of --model"
    )
    parser.add_argument("--output", type=Path, required=True, metavar="DIR", help="a new or empty folder")
    add_ocr_option(parser)
    parser.add_argument("--given-captions", action="store_true", help="use the set's captions, not OCR")
    parser.add_argument("--seed", type=seed, default=0, metavar="N", help="default: %(default)s")
    parser.add_argument(
        "--compare",
        metavar="MODEL",
        help="measure this model beside the new one on the test split (default for a pool: the model "
        "that it starts from)",
    )
    parser.add_argument(
        "--save-anyway",
        action="store_true",
        help="save a model that is no better than chance, or that your thresholds no longer fit",
    )


def run(args: argparse.Namespace) -> int:
    check_empty_folder(args.output)

    from meme_models.evaluation.display import as_text
    from meme_models.training.trainer import train_model

    done = train_model(
        args.data,
        label_options(args),
        args.output,
        model=args.model,
        recipe=args.recipe,
        compare=args.compare,
        ocr=args.ocr,
        given_captions=args.given_captions,
        seed=args.seed,
        save_anyway=args.save_anyway,
    )
    print(as_text(done.parts()))
    return 1 if done.unreadable else 0
