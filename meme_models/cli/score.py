"""`meme-models score`: a row for each meme."""

import argparse
from contextlib import ExitStack
from dataclasses import fields
from pathlib import Path

from meme_models.cli.options import add_model_option, add_ocr_option, add_opinion_option, add_policy_option
from meme_models.common.terminal import say

_FORMAT_BY_SUFFIX = {
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".json": "jsonl",
    ".csv": "csv",
    ".parquet": "parquet",
}


def add_score_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "paths",
        nargs="+",
        metavar="PATH",
        help="a picture, a folder, a zip, an export, or a Hub dataset as OWNER/NAME",
    )
    add_model_option(parser)
    add_ocr_option(parser)
    add_opinion_option(parser)
    add_policy_option(parser, "the question for a second opinion to answer (default: the model's)")
    parser.add_argument("--text", metavar="CAPTION", help="use this caption in place of the one read")
    parser.add_argument(
        "--post", metavar="TEXT", help="the text that came with the meme; the worse of the two counts"
    )
    parser.add_argument(
        "--known", action="store_true", help="give a repost the label that the pool has settled"
    )
    parser.add_argument("--threshold", type=float, metavar="SCORE", help="flag from this score up (0 to 1)")
    parser.add_argument(
        "--format",
        choices=("table", "jsonl", "csv", "parquet"),
        help="default: what the name of --output ends with, or else table",
    )
    parser.add_argument("--output", type=Path, metavar="FILE", help="write to this new file, not to stdout")
    parser.add_argument("--resume", action="store_true", help="add to --output the memes that it lacks")
    parser.add_argument(
        "--engine",
        choices=("local", "ray"),
        default="local",
        help="ray uses the cluster at RAY_ADDRESS, or else starts one here (default: %(default)s)",
    )
    parser.add_argument("--subset", metavar="NAME", help="a Hub dataset's subset (default: its main one)")
    parser.add_argument("--split", metavar="NAME", help="an export's or Hub dataset's split (default: all)")


def score_command(args: argparse.Namespace) -> int:
    from meme_models.batch.run import score_archives
    from meme_models.batch.work import Request

    args.format = args.format or _FORMAT_BY_SUFFIX.get(args.output and args.output.suffix.lower(), "table")
    request = Request(**{field.name: getattr(args, field.name) for field in fields(Request)})
    with ExitStack() as opened:
        memory = None
        if args.known:
            from meme_models.labelling.memory import open_pool_memory
            from meme_models.models.config import policy_of
            from meme_models.policies import load_policy

            policy = load_policy(args.policy) if args.policy else policy_of(args.model)
            memory = opened.enter_context(open_pool_memory(policy))
        tally = score_archives(request, memory)
    if tally.total() > 1 or args.output:
        counts = ", ".join(f"{count:,} {outcome}" for outcome, count in sorted(tally.items()))
        say(f"{tally.total():,} in all: {counts}.")
    return 1 if tally["failed"] else 0
