"""`meme-models calibrate`: set a model's thresholds on a sample of your own stream."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from meme_models.cli.options import (
    add_label_options,
    add_model_option,
    add_ocr_option,
    label_options,
    print_table,
)
from meme_models.common.terminal import say
from meme_models.models.files import check_empty_folder

if TYPE_CHECKING:
    from meme_models.models.model import Model
    from meme_models.training.calibration import Sample

_FEW_STOPPED = 10
_REVIEW_SHARE = 0.05


def add_calibrate_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "data", metavar="DATA", help="a folder, zip or Hub dataset of memes; labels are optional"
    )
    add_model_option(parser)
    parser.add_argument(
        "--review-share",
        type=_share,
        metavar="SHARE",
        help="the share of the memes that can be judged to send to people, flags included "
        f"(default: {_REVIEW_SHARE}, or as it is with --opinion-share)",
    )
    parser.add_argument(
        "--opinion-share",
        type=_share,
        metavar="SHARE",
        help="the share of all memes to send for a second opinion",
    )
    parser.add_argument(
        "--base-rate", type=_share, metavar="SHARE", help="how much of the stream should be flagged"
    )
    parser.add_argument("--output", type=Path, required=True, metavar="DIR", help="a new or empty folder")
    add_ocr_option(parser)
    add_label_options(parser, captions=False)


def _share(value: str) -> float:
    """Parse an argument as a share between 0 and 1, written as 0.05 or as 5%."""
    try:
        share = float(value.removesuffix("%").replace(",", ".")) / (100 if value.endswith("%") else 1)
    except ValueError:
        share = 0
    if not 0 < share < 1:
        raise argparse.ArgumentTypeError(f"must be between 0 and 1, such as 0.05 or 5%, not {value!r}")
    return share


def calibrate_command(args: argparse.Namespace) -> int:
    check_empty_folder(args.output)

    from meme_models.training.calibration import calibrate_model

    share = args.review_share or (None if args.opinion_share else _REVIEW_SHARE)
    model, sample, table = calibrate_model(
        args.model,
        args.data,
        label_options(args),
        args.ocr,
        share,
        args.base_rate,
        args.output,
        args.opinion_share,
    )
    print_table(*table)
    say(f"Saved the model in {args.output}, from {len(sample.scores):,} memes that can be judged.")
    if args.opinion_share:
        sent = sample.share_sent(model.config.asks_from, model.config.thresholds.hateful)
        say(
            f"A second opinion is asked from a score of {model.config.asks_from:.4f}, which sends "
            f"{sent:.1%} of these memes. That includes the {sample.unjudged:,} that cannot be judged, which "
            "are always sent."
        )
    if share:
        _explain_review_share(model, sample, share)
    return 1 if sample.unreadable else 0


def _explain_review_share(model: "Model", sample: "Sample", share: float) -> None:
    """Say why more memes than `share` may go to people, and whether the sample is too small for it."""
    if sample.unjudged:
        total = len(sample.scores) + sample.unjudged
        causes = "a hate symbol or text" if model.config.policy.is_hate else "text"
        say(
            f"On top of that share, {sample.unjudged:,} of the {total:,} memes "
            f"({sample.unjudged / total:.1%}) go to a person whatever their score, for {causes} "
            "that cannot be judged."
        )
    if round(flagged := sample.share_stopped(model.config.thresholds.hateful), 9) > share:
        say(
            f"It stops more than you asked: flags alone are {flagged:.1%} of these memes, and a flagged meme "
            "is never cleared."
        )
    if share * len(sample.scores) < _FEW_STOPPED:
        say(f"That is few for this share. Use {round(_FEW_STOPPED / share):,} memes or more if you can.")
