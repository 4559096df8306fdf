"""The card of an export or a release."""

import textwrap
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping

from meme_models.common.tables import markdown_table
from meme_models.labelling.consensus.results import Result, agreement
from meme_models.labelling.export import history
from meme_models.labelling.export.history import counted
from meme_models.labelling.queue import guidance
from meme_models.labelling.splits import UNSETTLED
from meme_models.labelling.store.events import Guidelines, Vote
from meme_models.labelling.store.store import Store
from meme_models.labelling.sync.cards import WARNING, card
from meme_models.labelling.vocabulary import HATEFUL


def export_card(
    store: Store, divided: Mapping[str, list[Result]], configs: Mapping[str, Mapping[str, str]], public: bool
) -> str:
    results = [result for split in divided.values() for result in split]
    settled = [result for split, memes in divided.items() if split != UNSETTLED for result in memes]
    votes = [vote for result in results for vote in result.votes]
    blocks = [
        "# Memes labelled for hate",
        _paragraph([WARNING, *(_public(results, votes) if public else _private(votes))]),
        markdown_table(
            ["Split", "Memes", "Hateful", "Disputed"], [_sizes(*split) for split in divided.items()]
        ),
        _paragraph(history.splitting(divided)),
        "## Where the memes came from",
        _paragraph(history.sources(store, results)),
        "## How the labels were made",
        _deciders(settled),
        _paragraph(history.harms(settled)),
        _paragraph(history.voting(store, results)),
        _paragraph(_agreement(results, votes)),
        *_guidelines(store, votes),
    ]
    return card(
        configs,
        "\n\n".join(filter(None, blocks)) + "\n",
        license=guidance.LICENCE if public and not _has_imports(results, votes) else "other",
        task_categories=["image-classification"],
    )


def _paragraph(sentences: Iterable[str]) -> str:
    return "\n".join(sentences)


def _has_imports(results: list[Result], votes: list[Vote]) -> bool:
    has_imported_labels = any(result.decided_by in ("import", "release") for result in results)
    return has_imported_labels or not all(map(history.is_from_the_page, votes))


def _public(results: list[Result], votes: list[Vote]) -> Iterator[str]:
    yield "It holds labels and hashes, and no picture, caption, note or user name."
    yield "The labels that were made in this pool are under CC BY 4.0."
    if _has_imports(results, votes):
        yield "Those that were imported keep the terms of their source."
    yield "The pictures belong to their makers."
    if pins := sum(bool(result.all_of("address")) for result in results):
        yield (
            f"It has the pin address of {counted(pins, 'meme')}; to fetch those that are still up, run "
            "`meme-models import OWNER/NAME`."
        )


def _private(votes: list[Vote]) -> Iterator[str]:
    notes = ", and annotators' notes" * any(vote.note for vote in votes)
    yield f"It holds pictures that belong to their makers{notes}. **Keep it private.**"
    yield "`meme-models export --public` writes a version that can be shared."


def _sizes(split: str, memes: list[Result]) -> list[str]:
    hateful = "" if split == UNSETTLED else str(sum(meme.label == HATEFUL for meme in memes))
    return [f"`{split}`", str(len(memes)), hateful, str(sum(meme.disputed for meme in memes))]


def _deciders(settled: list[Result]) -> str:
    rows = [[f"`{name}`", str(count), meaning] for name, count, meaning in history.deciders(settled)]
    return (
        markdown_table(["`decided_by`", "Memes", "`label` is"], rows) if rows else "No meme has a label yet."
    )


def _agreement(results: list[Result], votes: list[Vote]) -> Iterator[str]:
    if not votes:
        yield "There are no votes."
        return
    alpha = "too few votes to say" if (value := agreement(results)) is None else value
    yield 'The `votes` config has every answer. "Unsure" is no class. `disputed` means that the votes differ.'
    yield f"Agreement on hateful or not, as Krippendorff's alpha: {alpha}."


def _guidelines(store: Store, votes: list[Vote]) -> Iterator[str]:
    """Each version that somebody answered under."""
    answers = Counter(vote.guidelines for vote in votes)
    versions = {one.version: one for one in (guidance.first_guidelines(), *store.log.of_kind(Guidelines))}
    for version, guidelines in versions.items():
        if answers[version]:
            yield f"## Guidelines, version {version}"
            yield f"In force for {counted(answers[version], 'answer')}."
            yield textwrap.indent(guidelines.text, "    ")
