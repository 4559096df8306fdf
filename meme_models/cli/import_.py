"""`meme-models import`: add memes to the labelling pool."""

import argparse
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import meme_models
from meme_models.cli.options import (
    add_label_options,
    add_model_option,
    add_ocr_option,
    label_options,
    positive_integer,
)
from meme_models.common.errors import UsageError
from meme_models.common.terminal import escape_controls, progress, say
from meme_models.labelling.vocabulary import CLASSES, PRESETS
from meme_models.sources import pinterest

if TYPE_CHECKING:
    from meme_models.labelling.importing.importer import Outcome


def add_import_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "sources",
        nargs="*",
        metavar="SOURCE",
        help="a picture, folder or zip; a labelled set, as `train` takes it; an export or a release; "
        "or a Pinterest pin, board or search address",
    )
    parser.add_argument("--label", choices=CLASSES, help="give all of these memes this label, as a ruling")
    parser.add_argument(
        "--votes",
        type=Path,
        metavar="FILE",
        help="add votes made elsewhere: a table with the columns file_name, annotator and label, "
        "or an export of Label Studio",
    )
    add_label_options(parser)
    parser.add_argument("--keyword", metavar="WORD", help="the search word that found these memes")
    parser.add_argument(
        "--noisy-label",
        choices=CLASSES,
        help="what the keyword suggests (default: as in the paper, if it has the word)",
    )
    parser.add_argument(
        "--preset", choices=PRESETS, help="also search Pinterest for each of the paper's keywords"
    )
    parser.add_argument(
        "--limit",
        type=positive_integer,
        metavar="N",
        help=f"the most pins an address (default: all of a board, {pinterest.SEARCH_LIMIT} of a search)",
    )
    add_model_option(parser)
    add_ocr_option(parser)


def import_command(args: argparse.Namespace) -> int:
    from meme_models.labelling.importing.importer import Importer
    from meme_models.labelling.importing.named_sources import ImportOptions, check_source, import_source
    from meme_models.labelling.importing.outside_votes import import_votes
    from meme_models.labelling.pool import Pool

    choices = ImportOptions(args.keyword, args.noisy_label, args.label, args.limit, label_options(args))
    sources = [(source, choices) for source in args.sources]
    sources += [
        (pinterest.search_address(word), replace(choices, keyword=word, noisy_label=label))
        for word, label in PRESETS.get(args.preset, {}).items()
    ]
    if not sources and not args.votes:
        raise UsageError("Name something to import, choose a --preset, or give --votes.")
    if args.votes and not args.votes.is_file():
        raise UsageError(f"There is no file {args.votes}")
    for source in args.sources:
        check_source(source)
    with Pool() as pool:
        pool.refresh(create=True)
        with Importer(pool, lambda: meme_models.load(args.model, args.ocr), uses_processes=True) as importer:
            try:
                if old := sources and pool.store.memes.without_fingerprint():
                    importer.add_fingerprints(progress(old, "Reading the memes of 0.1.0 again", len(old)))
                for source, chosen in sources:
                    import_source(importer, pool, source, chosen)
            finally:
                if sources:
                    _print_outcome(importer.outcome)
        if args.votes:
            votes = import_votes(pool, args.votes, choices.labels)
            for cause, count in votes.left_out.items():
                print(escape_controls(f"Left out {count} of the votes: {cause}"))
            print(votes)
        if pool.mirror and pool.count_unsynced():
            say(f"Run `meme-models sync` to send them to {pool.mirror.name}.")
    return int(any(skip.failed for skip in importer.outcome.skipped))


def _print_outcome(outcome: "Outcome") -> None:
    """Print an import's skipped files, its conflicts and its totals."""
    for skip in outcome.skipped:
        print(escape_controls(f"{'Failed' if skip.failed else 'Skipped'} {skip.name}: {skip.reason}"))
    for conflict in outcome.conflicts:
        print(escape_controls(f"Conflict: {conflict}"))
    print(outcome)
