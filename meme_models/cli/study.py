"""`meme-models study`: both papers' comparisons on any labelled memes."""

import argparse
from contextlib import ExitStack
from pathlib import Path

from meme_models.cli.options import DATA_HELP, add_label_options, label_options, seed
from meme_models.common.errors import UsageError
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
    parser.add_argument("--only", type=_parts, default=list(PARTS), metavar="PART,...", help=", ".join(PARTS))
    parser.add_argument(
        "--output", type=Path, required=True, metavar="DIR", help="for the report and results"
    )
    parser.add_argument(
        "--hatecheck",
        type=_existing,
        metavar="FILE",
        help="test sentences (default: text/hatecheck.jsonl beside DATA)",
    )
    parser.add_argument(
        "--hatecheck-sample", type=_count, metavar="N", help="use N of them, except for fusion on templates"
    )
    parser.add_argument(
        "--templates",
        type=_existing,
        metavar="DIR",
        help="blank meme pictures (default: templates/ beside DATA)",
    )
    parser.add_argument(
        "--east-weights", type=_existing, metavar="FILE", help="frozen_east_text_detection.pb"
    )
    parser.add_argument(
        "--aggregates-only", action="store_true", help="show no single meme, not even blurred"
    )
    parser.add_argument("--seed", type=seed, default=0, metavar="N", help="default: %(default)s")


def _parts(names: str) -> list[str]:
    parts = names.replace(",", " ").lower().split()
    if not parts or not set(parts) <= set(PARTS):
        raise argparse.ArgumentTypeError(f"choose from {', '.join(PARTS)}, not {names!r}")
    return parts


def _count(text: str) -> int:
    if not text.strip().isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"give a whole number above 0, not {text!r}")
    return int(text)


def _existing(name: str) -> Path:
    if not Path(name).exists():
        raise argparse.ArgumentTypeError(f"there is no {name}")
    return Path(name)


def study_command(args: argparse.Namespace) -> int:
    from meme_models.common.terminal import say
    from meme_models.labelling.export.training_set import open_set
    from meme_models.reading.media.decode import only_readable
    from meme_models.sources.folders import find_pictures
    from meme_models.study.inputs import Study
    from meme_models.study.run import REPORT_FILE, run_study
    from meme_models.study.synthetic_sets import drawn_set, holds_captions, sampled

    if args.synthetic_sample and not args.synthetic:
        raise UsageError("--synthetic-sample needs --synthetic.")
    beside = Path(args.data).resolve().parent
    hatecheck, templates = (
        args.hatecheck or beside / "text/hatecheck.jsonl",
        args.templates or beside / "templates",
    )
    with ExitStack() as opened:
        data, *wild = (
            opened.enter_context(open_set(name, label_options(args))) for name in (args.data, *args.wild)
        )
        synthetic = None
        if args.synthetic and holds_captions(Path(args.synthetic)):
            synthetic = drawn_set(Path(args.synthetic), args.synthetic_sample, args.seed)
        elif args.synthetic:
            whole = opened.enter_context(open_set(args.synthetic, label_options(args)))
            synthetic = sampled(whole, args.synthetic_sample, args.seed)
        sets = [one for one in (data, *wild, synthetic) if one]
        if len({one.name for one in sets}) < len(sets):
            raise UsageError("Two of the sets have the same name, so the report could not tell them apart.")
        study = Study(
            data,
            tuple(wild),
            hatecheck if hatecheck.is_file() else None,
            tuple(sorted(only_readable(find_pictures([templates])))) if templates.is_dir() else (),
            args.east_weights,
            args.seed,
            synthetic,
            args.curve_sizes,
            args.hatecheck_sample,
        )
        run_study(study, args.output, args.only, args.aggregates_only)
    say(f"Wrote {args.output / REPORT_FILE}.")
    return 1 if any(one.unreadable for one in sets) else 0
