"""`meme-models aggregate`: turn a table of votes into one label for each task."""

import argparse
import json
import re
import sys
from pathlib import Path

from meme_models.cli.options import add_label_options, add_policy_option, label_options
from meme_models.common.errors import MemeModelsError, UsageError
from meme_models.common.terminal import aligned, say
from meme_models.common.whole_files import atomic_write

_VALUE = rb'("([^"\\]|\\.)*"|[\w.+-]+)'
_OUTPUT_LINE = re.compile(rb'\{"task": %b, "label": %b, "confidence": [\d.e-]+\}\r?\n' % (_VALUE, _VALUE))


def add_aggregate_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "votes",
        type=Path,
        metavar="VOTES",
        help="a CSV, TSV, JSONL or XLSX of task, worker and label, or an export of Label Studio",
    )
    add_label_options(parser, captions=False)
    add_policy_option(parser, "the policy whose answers and details the table holds (default: hate)")
    parser.add_argument(
        "--output",
        type=Path,
        metavar="FILE",
        help="for the JSONL of task, label and confidence (default: stdout)",
    )


def aggregate_command(args: argparse.Namespace) -> None:
    from meme_models.datasets.details import DetailReader
    from meme_models.labelling.consensus.agreement import in_words
    from meme_models.labelling.consensus.verdicts import aggregate
    from meme_models.labelling.consensus.vote_files import agreement_in, read_votes

    if args.output and args.output.is_file() and not _is_earlier_output(args.output):
        raise UsageError(
            f"{args.output} was not written by `aggregate`, and would be lost. Name another file."
        )
    options = label_options(args)
    details = DetailReader(options.policy, options.policy.choice_details)
    votes = read_votes(args.votes, options, details.columns)
    verdicts = aggregate(vote[:3] for vote in votes)
    if not verdicts:
        raise MemeModelsError(f"{args.votes} holds no votes.")
    rows = [[one["question"], one["memes"], in_words(one)] for one in agreement_in(votes, options, details)]
    for line in aligned(["Agreement on", "Tasks", "Krippendorff's alpha (95% interval)"], rows):
        say(line)
    lines = "".join(f"{json.dumps({'task': task, **vars(verdict)})}\n" for task, verdict in verdicts.items())
    if not args.output:
        sys.stdout.write(lines)
    elif args.output.exists() and (not args.output.is_file() or args.output.is_relative_to("/dev")):
        args.output.write_text(lines)
    else:
        with atomic_write(args.output.resolve()) as file:
            file.write(lines.encode())


def _is_earlier_output(path: Path) -> bool:
    """Tell whether every line of a file is one that `aggregate` writes, so that it is safe to replace."""
    with path.open("rb") as file:
        return all(map(_OUTPUT_LINE.fullmatch, file))
