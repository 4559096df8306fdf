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
    add_opinion_option,
    add_policy_option,
    label_options,
    positive_integer,
)
from meme_models.common.errors import UsageError
from meme_models.common.settings import settings
from meme_models.common.terminal import escape_controls, progress, say
from meme_models.labelling.vocabulary import PRESETS
from meme_models.sources import pinterest

if TYPE_CHECKING:
    from meme_models.datasets.labels import LabelOptions
    from meme_models.labelling.importing.importer import Outcome, Scores
    from meme_models.labelling.pool import Pool
    from meme_models.scoring.opinion.second_opinion import SecondOpinion


def add_import_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "sources",
        nargs="*",
        metavar="SOURCE",
        help="a picture, folder or zip; a labelled set, as `train` takes it; an export or a release; "
        "or a Pinterest pin, board or search address",
    )
    add_policy_option(
        parser, "set the pool's question, or a new version of it (default: as it is; hate at first)"
    )
    parser.add_argument("--label", metavar="ANSWER", help="give all of these memes this label, as a ruling")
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
        metavar="ANSWER",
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
    add_opinion_option(parser)
    # Named with nothing to import, it is asked about the whole pool. The environment alone never does that.
    parser.set_defaults(second_opinion=None)


def import_command(args: argparse.Namespace) -> int:
    from meme_models.labelling.importing.importer import Importer, scorer_for
    from meme_models.labelling.importing.named_sources import ImportOptions, check_source, import_source
    from meme_models.labelling.importing.outside_votes import import_votes
    from meme_models.labelling.policy_changes import set_policy
    from meme_models.labelling.pool import Pool
    from meme_models.models.config import policy_of
    from meme_models.scoring.opinion.second_opinion import SecondOpinion

    labels, has_sources = label_options(args), bool(args.sources or args.preset)
    second = SecondOpinion.named(args.second_opinion or (settings().opinion if has_sources else None))
    if not (has_sources or args.votes or args.policy or second):
        raise UsageError("Name something to import, choose a --preset, or give --votes or --policy.")
    if args.votes and not args.votes.is_file():
        raise UsageError(f"There is no file {args.votes}")
    for source in args.sources:
        check_source(source)
    with Pool() as pool:
        pool.refresh(create=True)
        labels = labels.by_default(pool.store.policy())
        choices = ImportOptions(
            args.keyword, _answer(args.noisy_label, labels), _answer(args.label, labels), args.limit, labels
        )
        sources = [(source, choices) for source in args.sources]
        sources += [
            # A keyword's own noisy label follows from the keyword, if the pool is about hate.
            (pinterest.search_address(word), replace(choices, keyword=word, noisy_label=None))
            for word in PRESETS.get(args.preset, ())
        ]
        if args.policy:
            print(escape_controls(set_policy(pool.store, labels.policy)))

        def scorer() -> "Scores":
            policy = policy_of(args.model)
            if policy.id != pool.store.policy().id:
                say(f"{args.model} answers another question than the pool's, so nothing is scored.")
            return scorer_for(pool, policy, lambda: meme_models.load(args.model, args.ocr), args.ocr)

        with Importer(pool, scorer, uses_processes=True) as importer:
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
        if second:
            _suggest(pool, sorted(importer.memes) if has_sources else pool.store.memes.ids(), second, args)
        if pool.mirror and pool.count_unsynced():
            say(f"Run `meme-models sync` to send them to {pool.mirror.name}.")
    return int(any(skip.failed for skip in importer.outcome.skipped))


def _suggest(pool: "Pool", memes: list[str], second: "SecondOpinion", args: argparse.Namespace) -> None:
    """Store a second opinion's suggestions on these memes, and say how many calls that took."""
    from meme_models.labelling.importing.suggestions import suggest, without_suggestion
    from meme_models.models.classifiers import load_classifier
    from meme_models.scoring.scorer import Scorer

    try:
        if memes := without_suggestion(pool, memes, second.settings.model):
            scorer = Scorer(load_classifier(args.model, pool.store.policy()), args.ocr)
            print(f"{suggest(pool, memes, scorer, second)} model-labelled suggestions stored")
    finally:
        say(second.summary())


def _answer(words: str | None, labels: "LabelOptions") -> str | None:
    """Give the stored name of the policy's answer that an option names."""
    from meme_models.datasets.labels import normalise_label

    if words is None:
        return None
    if (label := labels.known_label(normalise_label(words))) is None:
        raise UsageError(
            f"The pool's labels are {' and '.join(reversed(labels.policy.classes))}, not {words!r}."
        )
    return labels.policy.classes[label]


def _print_outcome(outcome: "Outcome") -> None:
    """Print an import's skipped files, its conflicts and its totals."""
    for skip in outcome.skipped:
        print(escape_controls(f"{'Failed' if skip.failed else 'Skipped'} {skip.name}: {skip.reason}"))
    for conflict in outcome.conflicts:
        print(escape_controls(f"Conflict: {conflict}"))
    print(outcome)
