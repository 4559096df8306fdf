"""The card of an export or a release. It says of the pool only what the pool's events show."""

import textwrap
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from itertools import accumulate, starmap

from meme_models.common.tables import markdown_table
from meme_models.labelling import splits
from meme_models.labelling.consensus.results import Result, agreement
from meme_models.labelling.queue.questions import LICENCE, default_guidelines
from meme_models.labelling.splits import UNSETTLED
from meme_models.labelling.store.events import Consent, Guidelines, Rules, Takedown, Vote, rules_before
from meme_models.labelling.store.meme_state import FRESH, votes_wanted
from meme_models.labelling.store.store import Store
from meme_models.labelling.sync.shards import WARNING, dataset_card
from meme_models.labelling.vocabulary import HATEFUL, SKIP

_DECIDED_BY = {
    "votes": "A smoothed Dawid-Skene consensus of the votes",
    "ruling": "An owner's ruling",
    "gold": "An owner's gold label, which is a known answer that annotators can be tested on",
    "import": "The label that came with an imported set, or that the whole import was given",
    "release": "The label that came with another pool's release",
}


def export_card(
    store: Store, by_split: Mapping[str, list[Result]], configs: Mapping[str, Mapping[str, str]], public: bool
) -> str:
    """Write an export's README: its terms, its splits, and how its memes and labels were collected."""
    results = [result for split in by_split.values() for result in split]
    settled = [result for split, memes in by_split.items() if split != UNSETTLED for result in memes]
    votes = [vote for result in results for vote in result.votes]
    has_imported_labels = any(result.decided_by in ("import", "release") for result in results)
    has_imports = has_imported_labels or not all(map(_is_from_the_page, votes))
    terms = _describe_release_terms(results, has_imports) if public else _describe_private_terms(votes)
    blocks: list[Iterable[str]] = [
        ["# Memes labelled for hate"],
        [WARNING, *terms],
        [markdown_table(["Split", "Memes", "Hateful", "Disputed"], starmap(_split_row, by_split.items()))],
        _describe_splits(by_split),
        ["## Where the memes came from"],
        _describe_sources(store, results),
        ["## How the labels were made"],
        [_decided_by_table(settled)],
        _describe_targets_and_attacks(settled),
        _describe_voting(store, results, votes),
        _describe_agreement(results, votes),
    ]
    text = "\n\n".join(filter(None, [*map("\n".join, blocks), *_quote_guidelines(store, votes)])) + "\n"
    licence = LICENCE if public and not has_imports else "other"
    return dataset_card(configs, text, license=licence, task_categories=["image-classification"])


def _describe_release_terms(results: list[Result], has_imports: bool) -> Iterator[str]:
    yield "It holds labels and hashes, and no picture, caption, note or user name."
    yield "The labels that were made in this pool are under CC BY 4.0."
    if has_imports:
        yield "Those that were imported keep the terms of their source."
    yield "The pictures belong to their makers."
    if pins := sum(bool(result.file_values("address")) for result in results):
        yield (
            f"It has the pin address of {_counted(pins, 'meme')}; to fetch those that are still up, run "
            "`meme-models import OWNER/NAME`."
        )


def _describe_private_terms(votes: list[Vote]) -> Iterator[str]:
    notes = ", and annotators' notes" * any(vote.note for vote in votes)
    yield f"It holds pictures that belong to their makers{notes}. **Keep it private.**"
    yield "`meme-models export --public` writes a version that can be shared."


def _split_row(split: str, memes: list[Result]) -> list[str]:
    """Make a split's row of the card's table: its name, and its counts of all, hateful and disputed memes."""
    hateful = "" if split == UNSETTLED else str(sum(meme.label == HATEFUL for meme in memes))
    return [f"`{split}`", str(len(memes)), hateful, str(sum(meme.disputed for meme in memes))]


def _decided_by_table(settled: list[Result]) -> str:
    if not settled:
        return "No meme has a label yet."
    counts = Counter(str(result.decided_by) for result in settled).most_common()
    rows = [[f"`{name}`", str(count), _DECIDED_BY.get(name, "Unknown")] for name, count in counts]
    return markdown_table(["`decided_by`", "Memes", "`label` is"], rows)


def _describe_agreement(results: list[Result], votes: list[Vote]) -> Iterator[str]:
    if not votes:
        yield "There are no votes."
        return
    alpha = "too few votes to say" if (value := agreement(results)) is None else value
    yield 'The `votes` config has every answer. "Unsure" is no class. `disputed` means that the votes differ.'
    yield f"Agreement on hateful or not, as Krippendorff's alpha: {alpha}."


def _quote_guidelines(store: Store, votes: list[Vote]) -> Iterator[str]:
    """Yield a section of the card for each version of the guidelines that somebody answered under."""
    answers = Counter(vote.guidelines for vote in votes)
    versions = {one.version: one for one in (default_guidelines(), *store.log.of_kind(Guidelines))}
    for version, guidelines in versions.items():
        if answers[version]:
            yield f"## Guidelines, version {version}"
            yield f"In force for {_counted(answers[version], 'answer')}."
            yield textwrap.indent(guidelines.text, "    ")


def _counted(number: int, thing: str) -> str:
    """Put a number before a noun, in the plural if need be."""
    return f"{number:,} {thing}{'' if number == 1 else 's'}"


def _is_from_the_page(vote: Vote) -> bool:
    """Return whether a vote was made here and not imported. Only such a vote records its guidelines."""
    return vote.guidelines is not None


def _describe_sources(store: Store, results: list[Result]) -> Iterator[str]:
    of_all = f"of the {_counted(len(results), 'meme')}"
    pins = [result for result in results if result.file_values("address")]
    if pins:
        yield f"{len(pins):,} {of_all} came from Pinterest."
    if len(pins) < len(results):
        yield f"{len(results) - len(pins):,} {of_all} came from files whose origin is not recorded here."
    if searched := sum(bool(result.file_values("keyword")) for result in results):
        yield f"{searched:,} {of_all} had a search keyword."
    if any(result.file_values("keyword") for result in pins):
        yield "Pinterest bans searches for racist memes, so those are under-represented among its pins."
    if noisy := sum(result.noisy_label is not None for result in results):
        yield f"The `noisy_label` of {_counted(noisy, 'meme')} was set at import, and is nobody's vote."
    # A takedown with no tombstone may name only another file of a meme that is counted.
    takedowns = [event for event in store.log.of_kind(Takedown) if event.has_tombstone]
    if taken_down := len({meme for one in takedowns for meme in (one.meme, *(one.reposts or ()))}):
        yield f"This leaves out {_counted(taken_down, 'meme')} that an owner had taken down."


def _describe_voting(store: Store, results: list[Result], votes: list[Vote]) -> Iterator[str]:
    here = [vote for vote in votes if _is_from_the_page(vote)]
    if here:
        people = {vote.annotator for vote in here}
        yield f"{_counted(len(people), 'annotator')} gave {_counted(len(here), 'answer')} on the pool's page."
        if agreed := len(people & store.log.annotators_with(Consent)):
            who = "Each" if agreed == len(people) else f"{agreed:,} of them"
            yield f"{who} had agreed to its content warning, and to the release of their answers."
    if elsewhere := [vote for vote in votes if not _is_from_the_page(vote)]:
        voters = _counted(len({vote.annotator for vote in elsewhere}), "voter")
        yield (
            f"{_counted(len(elsewhere), 'vote')} by {voters} came from files of votes made elsewhere. The "
            "pool does not know what those people were told or asked, or on what terms they voted."
        )
    if votes:
        sizes = sorted(Counter(len(result.votes) for result in results if result.votes).items())
        each = ", ".join(f"{size} ({_counted(memes, 'meme')})" for size, memes in sizes)
        yield f"Answers to a meme, skips included: {each}."
    rules = store.log.of_kind(Rules)
    if extra := sum(_had_extra_voters(result, rules) for result in results):
        yield f"{_counted(extra, 'meme')} went to more people because the first disagreed or were unsure."
    if chosen := _count_chosen_by_uncertainty(results):
        yield (
            f"The queue dealt {_counted(chosen, 'meme')} ahead of others that still have no answer, because "
            "a model was least sure of them. So the memes with answers are not a random sample of the pool."
        )
    if blocked := sum(len(result.blocked_votes) for result in results):
        yield f"This leaves out {_counted(blocked, 'answer')} from people whom an owner blocked."


def _describe_targets_and_attacks(settled: list[Result]) -> Iterator[str]:
    named = [one for one in settled if one.agreed_choices("targets") or one.agreed_choices("attacks")]
    given = sum(bool(one.ruling and (one.ruling.targets or one.ruling.attacks)) for one in named)
    if given:
        yield f"The `targets` or `attacks` of {_counted(given, 'meme')} were imported with the label."
    if len(named) > given:
        yield (
            f"The `targets` and `attacks` of {_counted(len(named) - given, 'meme')} were chosen by at least "
            "half of the voters who found it hateful and named any."
        )


def _describe_splits(by_split: Mapping[str, list[Result]]) -> Iterator[str]:
    test = by_split.get(splits.TEST, [])
    drawn = sum(splits.is_sampled("held-out", one.facts.family, splits.HELD_OUT_SHARE) for one in test)
    if drawn:
        yield f"`test` has {_counted(drawn, 'meme')} drawn by a hash, with look-alikes kept together."
    if len(test) > drawn:
        yield (
            f"{_counted(len(test) - drawn, 'meme')} went to `test` for being in the test split of an "
            "imported set, or for looking like a meme that is held out."
        )
    if splits.VALIDATION in by_split:
        yield "A hash drew `validation` from the labelled memes that are not held out."
    if splits.UNSETTLED in by_split:
        yield "`unsettled` memes have no label yet."


def _had_extra_voters(result: Result, rules: list[Rules]) -> bool:
    """Return whether the queue asked for more votes on a meme than the quorum of the time."""
    votes = [vote for vote in result.votes if vote.label != SKIP]
    for before, vote in enumerate(votes):
        quorum = rules_before(vote.at, rules).votes_per_meme
        earlier = [one.label for one in votes[:before]]
        if _is_from_the_page(vote) and before >= quorum and votes_wanted(earlier, quorum):
            return not result.gold
    return False


def _count_chosen_by_uncertainty(results: list[Result]) -> int:
    """Count the memes that were shown while one that the model was surer of waited, and still waits."""
    ranked = [
        (result, abs(facts.score - 0.5))
        for result in results
        if (facts := result.facts).score is not None and not facts.held_out and not result.gold
    ]
    waiting = sorted((result.imports[0].at, sureness) for result, sureness in ranked if result.state == FRESH)
    surest = list(accumulate((sureness for _, sureness in waiting), max, initial=0.0))
    return sum(
        surest[bisect_left(waiting, (result.votes[0].at,))] > sureness
        for result, sureness in ranked
        if result.votes and _is_from_the_page(result.votes[0])
    )
