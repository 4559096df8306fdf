"""`meme-models study`: both papers' comparisons on any labelled memes."""

import argparse
from pathlib import Path

from meme_models.cli.options import DATA_HELP, add_label_options, label_options, seed
from meme_models.common.errors import UsageError
from meme_models.common.terminal import say
from meme_models.study import CURVE_SIZES, PARTS


def add_study_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data", metavar="DATA", help=DATA_HELP)
    add_label_options(parser)
    parser.add_argument(
        "--wild", action="append", default=[], metavar="DATA", help="another set; may be repeated"
    )
    parser.add_argument(
        "--synthetic",
        metavar="DATA",
        help="synthetic memes to train on, or captions with their blank templates",
    )
    parser.add_argument(
        "--synthetic-sample",
        type=_count,
        metavar="N",
        help="use at most N of each class from each of its splits",
    )
    parser.add_argument(
        "--curve-sizes",
        type=lambda sizes: tuple(map(_count, sizes.split(","))),
        default=CURVE_SIZES,
        metavar="N,...",
        help=f"labelled memes, for the learning curve (default: {','.join(map(str, CURVE_SIZES))})",
    )
    parser.add_argument(
        "--only", type=_part_names, default=list(PARTS), metavar="PART,...", help=", ".join(PARTS)
    )
    parser.add_argument(
        "--output", type=Path, required=True, metavar="DIR", help="for the report and results"
    )
    parser.add_argument(
        "--hatecheck",
        type=_existing_path,
        metavar="FILE",
        help="test sentences (default: text/hatecheck.jsonl beside DATA)",
    )
    parser.add_argument(
        "--hatecheck-sample", type=_count, metavar="N", help="use N of them, except for fusion on templates"
    )
    parser.add_argument(
        "--templates",
        type=_existing_path,
        metavar="DIR",
        help="blank meme pictures (default: templates/ beside DATA)",
    )
    parser.add_argument(
        "--east-weights", type=_existing_path, metavar="FILE", help="frozen_east_text_detection.pb"
    )
    parser.add_argument(
        "--aggregates-only", action="store_true", help="show no single meme, not even blurred"
    )
    parser.add_argument("--seed", type=seed, default=0, metavar="N", help="default: %(default)s")


def _part_names(names: str) -> list[str]:
    """Parse a comma-separated list of the study's parts."""
    parts = names.replace(",", " ").lower().split()
    if not parts or not set(parts) <= set(PARTS):
        raise argparse.ArgumentTypeError(f"choose from {', '.join(PARTS)}, not {names!r}")
    return parts


def _count(text: str) -> int:
    """Parse a whole number above 0."""
    if not text.strip().isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"give a whole number above 0, not {text!r}")
    return int(text)


def _existing_path(name: str) -> Path:
    if not Path(name).exists():
        raise argparse.ArgumentTypeError(f"there is no {name}")
    return Path(name)


def study_command(args: argparse.Namespace) -> int:
    from meme_models.study.inputs import Study, open_sets, sentences_and_templates
    from meme_models.study.run import REPORT_FILE, run_study

    if args.synthetic_sample and not args.synthetic:
        raise UsageError("--synthetic-sample needs --synthetic.")
    names, labels = [args.data, *args.wild], label_options(args)
    with open_sets(names, args.synthetic, args.synthetic_sample, args.seed, labels) as (real, synthetic):
        study = Study(
            real[0],
            real[1:],
            *sentences_and_templates(args.data, args.hatecheck, args.templates),
            args.east_weights,
            args.seed,
            synthetic,
            args.curve_sizes,
            args.hatecheck_sample,
        )
        run_study(study, args.output, args.only, args.aggregates_only)
    say(f"Wrote {args.output / REPORT_FILE}.")
    return 1 if any(one.unreadable for one in study.used("real and synthetic")) else 0
