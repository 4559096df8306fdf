"""The pool as a dataset of consensus labels: with pictures for its owner, or without them as a release."""

import json
import random
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa
from filelock import FileLock

from meme_models.common.errors import MemeModelsError
from meme_models.common.terminal import progress
from meme_models.labelling import splits
from meme_models.labelling.consensus.results import Result, add_verdicts, read_results
from meme_models.labelling.export.card import export_card
from meme_models.labelling.export.citation import ReleaseOptions
from meme_models.labelling.export.folder import check_folder, check_same_question, write_folder
from meme_models.labelling.pool import Pool
from meme_models.labelling.splits import held_out_with_look_alikes
from meme_models.labelling.store.events import Consent, Vote
from meme_models.labelling.store.meme_state import PRIVATE
from meme_models.labelling.sync import shards
from meme_models.labelling.sync.shards import IMAGE, INT, TEXT, TEXTS
from meme_models.labelling.vocabulary import SKIP, UNSURE
from meme_models.policies import Policy
from meme_models.policies.files import policy_text
from meme_models.runtime.threads import batches
from meme_models.sources.exports import CARD, EXPORT, FORMAT, HATE_FORMAT, MANIFEST, POLICY, RELEASE

_PICTURES_PER_FILE = 500
_NO_OPTIONS = ReleaseOptions()


def _meme_columns(policy: Policy, public: bool, file_names: bool) -> dict[str, pa.DataType]:
    """Declare the columns of `memes`. A release has these alone, so a new field stays private."""
    columns = {
        **{
            "meme": TEXT,
            "label": INT,
            "confidence": pa.float64(),
            "decided_by": TEXT,
            "disputed": pa.bool_(),
        },
        **dict.fromkeys((*map(_votes_column, (*reversed(policy.classes), UNSURE)), "skips"), INT),
        **shards.detail_columns(policy.choice_details),
        **{"meme_type": TEXT, "keywords": TEXTS, "noisy_label": TEXT, "addresses": TEXTS},
        **{"sha256": TEXTS, "pdq": TEXT, "family": TEXT, "held_out": pa.bool_()},
        **({"file_names": TEXTS} if file_names else {}),
    }
    return (
        columns
        if public
        else {"image": IMAGE, "text": TEXT, **columns, "descriptions": TEXTS, "score": pa.float64()}
    )


def _vote_columns(policy: Policy, public: bool) -> dict[str, pa.DataType]:
    """Declare the columns of `votes`, likewise."""
    details = (one for one in policy.details if one.choices or one.publish or not public)
    columns = {
        **{"meme": TEXT, "annotator": TEXT, "label": TEXT, **shards.detail_columns(details)},
        **{"meme_type": TEXT, "skip_reason": TEXT, "guidelines": INT},
    }
    return columns if public else {**columns, "caption": TEXT, "note": TEXT}


def _votes_column(label: str) -> str:
    return f"votes_{label.replace('-', '_')}"


def by_split(pool: Pool, public: bool = False) -> dict[str, list[Result]]:
    """Group the memes that are not under review by split, with their verdicts. Empty splits are absent.

    A meme that only the shared queue has is left out until it is settled, and always if this is `public`.
    """
    store = pool.store
    results = read_results(store, store.memes.ids())
    held_out = held_out_with_look_alikes(results, (result for result in results if result.is_settled))
    order = (splits.TRAIN, splits.VALIDATION, splits.TEST, splits.UNSETTLED)
    divided: dict[str, list[Result]] = {split: [] for split in order}
    for result in add_verdicts([result for result in results if not result.under_review]):
        if result.is_private and (public or not result.is_settled):
            continue
        split = splits.split_of(result.facts.family, result.meme in held_out)
        divided[split if result.is_settled else splits.UNSETTLED].append(result)
    return {split: memes for split, memes in divided.items() if memes}


def export(pool: Pool, folder: Path, public: bool, options: ReleaseOptions = _NO_OPTIONS) -> dict[str, int]:
    """Write the pool to a folder and return each split's size. An earlier export stays until the end."""
    with FileLock(pool.store.path.with_name("export.lock")):
        check_folder(folder)
        check_same_question(folder, pool.store.policy())
        sizes, files = contents(pool, public, options)
        write_folder(folder, files)
    return sizes


def contents(
    pool: Pool, public: bool, options: ReleaseOptions = _NO_OPTIONS
) -> tuple[dict[str, int], Iterator[tuple[str, bytes]]]:
    """Return each split's size, and a lazy iterator over the export's file names and bytes."""
    divided = by_split(pool, public)
    if not divided and pool.store.memes.count_by_state()[PRIVATE]:
        raise MemeModelsError(
            "The pool has only the shared queue's memes. An owner can share those on Manage."
        )
    if not divided:
        raise MemeModelsError("The pool has no memes yet. Add some with `meme-models import`.")
    return {split: len(results) for split, results in divided.items()}, _encode_files(
        pool, divided, public, options
    )


def _encode_files(
    pool: Pool, divided: dict[str, list[Result]], public: bool, options: ReleaseOptions
) -> Iterator[tuple[str, bytes]]:
    """Yield the name and bytes of each file of an export: the tables, policy, card and then manifest."""
    policy = pool.store.policy()
    version = HATE_FORMAT if policy.is_hate else FORMAT
    columns = _meme_columns(policy, public, options.file_names)
    for split, results in divided.items():
        size = len(results) if public else _PICTURES_PER_FILE
        for number, batch in enumerate(batches(progress(results, f"Writing {split}", len(results)), size)):
            rows = [_meme_row(result, split != splits.UNSETTLED) for result in batch]
            if not public:
                rows = [row | {"image": {"bytes": pool.picture(row["meme"])}} for row in rows]
            table = shards.write(rows, columns, {"label": policy.classes}, version)
            yield f"data/{split}-{number:05d}.parquet", table

    votes = [vote for results in divided.values() for result in results for vote in result.votes]
    rows = [vote.to_data() | {"meme": vote.meme, "annotator": vote.annotator} for vote in votes]
    if public:
        rows = [row | hidden for row, hidden in zip(rows, _unconsented(pool, votes), strict=True)]
        # Random numbers, and rows in their order, so that even a leaked key ties no vote to an account.
        people = list({row["annotator"] for row in rows})
        random.SystemRandom().shuffle(people)
        numbers = {person: f"annotator-{number}" for number, person in enumerate(people, 1)}
        rows = [row | {"annotator": numbers[row["annotator"]]} for row in rows]
    rows.sort(key=lambda row: (row["meme"], row["annotator"]))
    configs = {"memes": {split: f"data/{split}-*.parquet" for split in divided}}
    if rows:
        configs["votes"] = {"train": "data/votes.parquet"}
        swayed = {"saw_suggestion": pa.bool_()} if any(vote.saw_suggestion for vote in votes) else {}
        yield (
            "data/votes.parquet",
            shards.write(rows, _vote_columns(policy, public) | swayed, version=version),
        )
    yield POLICY, policy_text(policy).encode()
    yield CARD, export_card(pool.store, divided, configs, public, options).encode()
    yield MANIFEST, json.dumps({"format": version, "holds": RELEASE if public else EXPORT}).encode()


def _unconsented(pool: Pool, votes: list[Vote]) -> Iterator[dict[str, None]]:
    """For each vote, blank the written answers that its author had not agreed to publish beforehand."""
    agreed: dict[tuple[str, str], int] = {}
    for consent in reversed(pool.store.log.of_kind(Consent)):
        agreed |= {(consent.annotator, id_): consent.at for id_ in consent.written or ()}
    policy = pool.store.policy()
    said = {one.number: one.policy.published_text for one in pool.store.policies().of_question(policy.id)}
    for vote in votes:
        allowed = (
            id_
            for id_ in said.get(vote.guidelines or 0, ())
            if agreed.get((vote.annotator, id_), vote.at) < vote.at
        )
        yield dict.fromkeys(set(policy.published_text).difference(allowed))


def _meme_row(result: Result, settled: bool) -> dict[str, Any]:
    """Build a meme's row of an export. An unsettled one has no label, so that nothing trains on it."""
    counts, policy = result.counts, result.policy
    row = {
        "pdq": result.facts.pdq,
        "family": result.facts.family,
        "held_out": result.facts.held_out,
        "score": result.facts.score,
        "meme": result.meme,
        "text": result.caption,
        "disputed": result.disputed,
        **{_votes_column(label): counts[label] for label in (*policy.classes, UNSURE)},
        "skips": counts[SKIP],
        "meme_type": result.most_common_answer("meme_type"),
        "keywords": result.file_values("keyword"),
        "noisy_label": result.noisy_label,
        "addresses": result.file_values("address"),
        "sha256": result.file_values("sha256"),
        "descriptions": result.file_values("description"),
        "file_names": result.file_values("file_name"),
        **{one.id: one.cell(result.agreed_choices(one) if settled else ()) for one in policy.choice_details},
    }
    if not settled:
        return row
    return row | {
        "label": policy.classes.index(str(result.label)),
        "confidence": result.confidence,
        "decided_by": result.decided_by,
    }
