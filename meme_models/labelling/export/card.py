"""The card of an export or a release. It says of the pool only what the pool's events show."""

import textwrap
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from itertools import accumulate, starmap

from meme_models.common.tables import markdown_table, markdown_text
from meme_models.labelling import splits
from meme_models.labelling.consensus.agreement import in_words
from meme_models.labelling.consensus.results import Result, agreements
from meme_models.labelling.export.citation import ReleaseOptions, bibtex, title_of
from meme_models.labelling.queue.questions import LICENCE
from meme_models.labelling.splits import UNSETTLED
from meme_models.labelling.store.events import Consent, Rules, Takedown, Vote, rules_before
from meme_models.labelling.store.meme_state import FRESH, votes_wanted
from meme_models.labelling.store.store import Store
from meme_models.labelling.sync.shards import content_warning, dataset_card
from meme_models.labelling.vocabulary import SKIP
from meme_models.policies import Policy
from meme_models.policies.policy import capitalised

_DECIDED_BY = {
    "votes": "A smoothed Dawid-Skene consensus of the votes",
    "ruling": "An owner's ruling",
    "gold": "An owner's gold label, which is a known answer that annotators can be tested on",
    "import": "The label that came with an imported set, or that the whole import was given",
    "release": "The label that came with another pool's release",
}


def export_card(
    store: Store,
    by_split: Mapping[str, list[Result]],
    configs: Mapping[str, Mapping[str, str]],
    public: bool,
    options: ReleaseOptions,
) -> str:
    """Write an export's README: its terms, its splits, and how its memes and labels were collected."""
    results = [result for split in by_split.values() for result in split]
    settled = [result for split, memes in by_split.items() if split != UNSETTLED for result in memes]
    votes = [vote for result in results for vote in result.votes]
    has_imported_labels = any(result.decided_by in ("import", "release") for result in results)
    has_imports = has_imported_labels or not all(map(_is_from_the_page, votes))
    policy = store.policy()
    terms = (
        _describe_release_terms(results, has_imports, policy, options)
        if public
        else _describe_private_terms(votes)
    )
    headings = ["Split", "Memes", markdown_text(capitalised(policy.positive)), "Disputed"]
    blocks: list[Iterable[str]] = [
        [f"# {markdown_text(title_of(policy))}"],
        [content_warning(policy), *terms],
        [markdown_table(headings, starmap(_split_row, by_split.items()))],
        _describe_splits(by_split),
        ["## The question"],
        _describe_policy(policy),
        ["## Where the memes came from"],
        _describe_sources(store, results),
        ["## How the labels were made"],
        [_decided_by_table(settled)],
        _describe_details(settled, policy),
        _describe_voting(store, results, votes),
        _describe_agreement(results, votes, policy),
    ]
    citation = _cite(store, has_imports, options) if public else ()
    text = (
        "\n\n".join(filter(None, [*map("\n".join, blocks), *_quote_guidelines(store, votes), *citation]))
        + "\n"
    )
    licence = LICENCE if public and not has_imports else "other"
    return dataset_card(configs, text, policy, license=licence, task_categories=["image-classification"])


def _describe_release_terms(
    results: list[Result], has_imports: bool, policy: Policy, options: ReleaseOptions
) -> Iterator[str]:
    yield "It holds labels and hashes, and no picture, caption, note or user name."
    if options.file_names:
        yield "`file_names` has the names that each meme was imported under, to join it to those files."
    for id_ in policy.published_text:
        yield f"`{id_}` has the written answers of those who had agreed beforehand to their release."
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
    """Make a split's row of the card's table: its name, and how many memes, positive and disputed."""
    positive = "" if split == UNSETTLED else str(sum(one.label == one.policy.classes[1] for one in memes))
    return [f"`{split}`", str(len(memes)), positive, str(sum(meme.disputed for meme in memes))]


def _decided_by_table(settled: list[Result]) -> str:
    if not settled:
        return "No meme has a label yet."
    counts = Counter(str(result.decided_by) for result in settled).most_common()
    rows = [[f"`{name}`", str(count), _DECIDED_BY.get(name, "Unknown")] for name, count in counts]
    return markdown_table(["`decided_by`", "Memes", "`label` is"], rows)


def _describe_policy(policy: Policy) -> Iterator[str]:
    positive, negative = markdown_text(policy.positive), markdown_text(policy.negative)
    yield f"The question was: {markdown_text(policy.question)}"
    yield f"A `label` of 1 is {positive}, and 0 is {negative}. `policy.yaml` has the whole policy."
    if policy.details:
        yield ""
        rows = [
            [
                f"`{one.id}`",
                markdown_text(one.ask),
                f"{'Any' if one.many else 'One'} of {', '.join(f'`{name}`' for name in one.choices)}"
                if one.choices
                else "Written",
            ]
            for one in policy.details
        ]
        yield markdown_table(["Column", "Asked after a 1", "Answer"], rows)


def _describe_agreement(results: list[Result], votes: list[Vote], policy: Policy) -> Iterator[str]:
    if not votes:
        yield "There are no votes."
        return
    yield 'The `votes` config has every answer. "Unsure" is no class. `disputed` means that the votes differ.'
    yield "Agreement is Krippendorff's alpha, on the memes that have two answers to the question or more.\n"
    rows = [
        [markdown_text(one["question"]), f"{one['memes']:,}", in_words(one)]
        for one in agreements(results, policy)
    ]
    yield markdown_table(["Question", "Memes", "Alpha (95% interval)"], rows)


def _cite(store: Store, has_imports: bool, options: ReleaseOptions) -> Iterator[str]:
    """Yield the card's section with the licence and a BibTeX entry."""
    current = store.policies().current
    licence = "CC BY 4.0, apart from imported labels" if has_imports else "CC BY 4.0"
    yield "## Licence and citation"
    yield f"The licence is {licence}: <https://creativecommons.org/licenses/by/4.0/>."
    yield textwrap.indent(bibtex(current.policy, current.number, licence, options), "    ")


def _quote_guidelines(store: Store, votes: list[Vote]) -> Iterator[str]:
    """Yield a section of the card for each version of the guidelines that somebody answered under."""
    answers = Counter(vote.guidelines for vote in votes)
    versions = {one.number: one.policy for one in store.policies().of_question(store.policy().id)}
    for version, policy in versions.items():
        if answers[version]:
            yield f"## Guidelines, version {version}"
            yield f"In force for {_counted(answers[version], 'answer')}."
            yield textwrap.indent(policy.guidelines, "    ")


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


def _describe_details(settled: list[Result], policy: Policy) -> Iterator[str]:
    for detail in policy.choice_details:
        named = [one for one in settled if one.agreed_choices(detail)]
        given = sum(bool(one.ruling and one.ruling.details.get(detail.id)) for one in named)
        if given:
            yield f"The `{detail.id}` of {_counted(given, 'meme')} came with an imported label."
        if len(named) > given:
            how = "what at least half" if detail.many else "what most"
            voted = _counted(len(named) - given, "meme")
            yield f"The `{detail.id}` of {voted} is {how} of those who answered it chose."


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
