"""`meme-models train`, `evaluate` and `push`: fit a model, measure it and share it."""

import argparse
import json
from pathlib import Path

from meme_models.cli.options import (
    DATA_HELP,
    add_label_options,
    add_model_option,
    add_ocr_option,
    add_opinion_option,
    add_policy_option,
    label_options,
    seed,
)
from meme_models.common.terminal import say
from meme_models.models.files import check_empty_folder
from meme_models.models.registry import DEFAULT_MODEL, SHIPPED_MODELS


def add_train_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data", metavar="DATA", help=DATA_HELP)
    add_label_options(parser)
    add_policy_option(
        parser, "the question that the labels answer (default: a pool's or export's own, or hate)"
    )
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
        "--with-suggestions",
        action="store_true",
        help="also learn from a pool's model-labelled suggestions, where people have given no label",
    )
    parser.add_argument(
        "--save-anyway",
        action="store_true",
        help="save a model that is no better than chance, or that your thresholds no longer fit",
    )


def train_command(args: argparse.Namespace) -> int:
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
        with_suggestions=args.with_suggestions,
    )
    print(as_text(done.parts()))
    return 1 if done.unreadable else 0


def add_evaluate_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data", metavar="DATA", help=DATA_HELP)
    add_label_options(parser)
    add_policy_option(
        parser, "the question that the labels answer (default: a pool's or export's, or the model's)"
    )
    add_model_option(parser)
    add_ocr_option(parser)
    add_opinion_option(parser)
    parser.add_argument(
        "--split",
        choices=("train", "validation", "test", "all"),
        help="default: test, or all of a set with no splits",
    )
    parser.add_argument("--given-captions", action="store_true", help="use the set's captions, not OCR")
    parser.add_argument(
        "--compare",
        metavar="MODEL|FILE",
        help="say whether it is better than this model, or than a table of file and score",
    )
    parser.add_argument(
        "--predictions", type=Path, metavar="FILE", help="write each meme's row to this new .csv or .jsonl"
    )
    parser.add_argument("--format", choices=("table", "json"), default="table")


def evaluate_command(args: argparse.Namespace) -> int:
    from meme_models.evaluation.predictions_file import check_predictions_file, write_predictions

    if args.predictions:
        check_predictions_file(args.predictions, args.data)

    from meme_models.evaluation.evaluate import evaluate_model
    from meme_models.scoring.opinion.second_opinion import SecondOpinion

    options, second = label_options(args), SecondOpinion.named(args.second_opinion)
    report = evaluate_model(
        args.data, options, args.model, args.compare, args.split, args.ocr, args.given_captions, second
    )
    if args.predictions:
        write_predictions(report.predictions, args.predictions)
    print(json.dumps(report.figures, indent=2) if args.format == "json" else report)
    return 1 if report["unreadable"] else 0


def add_push_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="DIR", help="a folder that `train` or `calibrate` wrote")
    parser.add_argument("repository", metavar="OWNER/NAME", help="a new one, or an earlier push to update")
    parser.add_argument("--public", action="store_true", help="let anyone see it (default: private)")
    parser.add_argument(
        "--license", metavar="ID", help="as the Hub names it, such as cc-by-nc-4.0 (default: research use)"
    )
    parser.add_argument(
        "--with-digests",
        action="store_true",
        help="let whoever has the model test whether a meme was among its training memes",
    )


def push_command(args: argparse.Namespace) -> None:
    from meme_models.training.push import push_model

    print(push_model(args.model, args.repository, args.public, args.license, args.with_digests))
    say(f"It is {'public' if args.public else 'private'}. Use it with --model {args.repository}.")
