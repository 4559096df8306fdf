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
from meme_models.labelling.export.folder import check_folder, write_folder
from meme_models.labelling.pool import Pool
from meme_models.labelling.splits import held_out_with_look_alikes
from meme_models.labelling.sync import shards
from meme_models.labelling.sync.shards import IMAGE, INT, TEXT, TEXTS
from meme_models.labelling.vocabulary import CLASSES, HATEFUL, NOT_HATEFUL, SKIP, UNSURE
from meme_models.runtime.threads import batches
from meme_models.sources.exports import CARD, EXPORT, FORMAT, MANIFEST, RELEASE

# A release has these columns and no others: a new field stays private until it is listed here.
_PUBLIC_MEMES = {
    "meme": TEXT,
    "label": INT,
    "confidence": pa.float64(),
    "decided_by": TEXT,
    "disputed": pa.bool_(),
    **dict.fromkeys(("votes_hateful", "votes_not_hateful", "votes_unsure", "skips"), INT),
    **{"targets": TEXTS, "attacks": TEXTS, "modality": TEXT, "meme_type": TEXT},
    **{"keywords": TEXTS, "noisy_label": TEXT, "addresses": TEXTS},
    **{"sha256": TEXTS, "pdq": TEXT, "family": TEXT, "held_out": pa.bool_()},
}
_PUBLIC_VOTES = {
    **{"meme": TEXT, "annotator": TEXT, "label": TEXT, "targets": TEXTS, "attacks": TEXTS},
    **{"modality": TEXT, "meme_type": TEXT, "skip_reason": TEXT, "guidelines": INT},
}
_PRIVATE_MEMES = {"image": IMAGE, "text": TEXT, **_PUBLIC_MEMES, "descriptions": TEXTS, "score": pa.float64()}
_PRIVATE_VOTES = {**_PUBLIC_VOTES, "caption": TEXT, "note": TEXT}
_PICTURES_PER_FILE = 500


def by_split(pool: Pool) -> dict[str, list[Result]]:
    """Group the memes that are not under review by split, with their verdicts. Empty splits are absent."""
    store = pool.store
    results = read_results(store, store.memes.ids())
    held_out = held_out_with_look_alikes(results, (result for result in results if result.is_settled))
    order = (splits.TRAIN, splits.VALIDATION, splits.TEST, splits.UNSETTLED)
    divided: dict[str, list[Result]] = {split: [] for split in order}
    for result in add_verdicts([result for result in results if not result.under_review]):
        split = splits.split_of(result.facts.family, result.meme in held_out)
        divided[split if result.is_settled else splits.UNSETTLED].append(result)
    return {split: memes for split, memes in divided.items() if memes}


def export(pool: Pool, folder: Path, public: bool) -> dict[str, int]:
    """Write the pool to a folder and return each split's size. An earlier export stays until the end."""
    with FileLock(pool.store.path.with_name("export.lock")):
        check_folder(folder)
        sizes, files = contents(pool, public)
        write_folder(folder, files)
    return sizes


def contents(pool: Pool, public: bool) -> tuple[dict[str, int], Iterator[tuple[str, bytes]]]:
    """Return each split's size, and a lazy iterator over the export's file names and bytes."""
    divided = by_split(pool)
    if not divided:
        raise MemeModelsError("The pool has no memes yet. Add some with `meme-models import`.")
    return {split: len(results) for split, results in divided.items()}, _encode_files(pool, divided, public)


def _encode_files(pool: Pool, divided: dict[str, list[Result]], public: bool) -> Iterator[tuple[str, bytes]]:
    """Yield the name and bytes of each file of an export: the tables, the card, then the manifest."""
    for split, results in divided.items():
        size = len(results) if public else _PICTURES_PER_FILE
        for number, batch in enumerate(batches(progress(results, f"Writing {split}", len(results)), size)):
            rows = [_meme_row(result, split != splits.UNSETTLED) for result in batch]
            if not public:
                rows = [row | {"image": {"bytes": pool.picture(row["meme"])}} for row in rows]
            columns = _PUBLIC_MEMES if public else _PRIVATE_MEMES
            table = shards.write(rows, columns, {"label": CLASSES}, FORMAT)
            yield f"data/{split}-{number:05d}.parquet", table

    votes = [vote for results in divided.values() for result in results for vote in result.votes]
    rows = [vote.to_data() | {"meme": vote.meme, "annotator": vote.annotator} for vote in votes]
    if public:
        # Random numbers, and rows in their order, so that even a leaked key ties no vote to an account.
        people = list({row["annotator"] for row in rows})
        random.SystemRandom().shuffle(people)
        numbers = {person: f"annotator-{number}" for number, person in enumerate(people, 1)}
        rows = [row | {"annotator": numbers[row["annotator"]]} for row in rows]
    rows.sort(key=lambda row: (row["meme"], row["annotator"]))
    configs = {"memes": {split: f"data/{split}-*.parquet" for split in divided}}
    if rows:
        configs["votes"] = {"train": "data/votes.parquet"}
        columns = _PUBLIC_VOTES if public else _PRIVATE_VOTES
        yield "data/votes.parquet", shards.write(rows, columns, version=FORMAT)
    yield CARD, export_card(pool.store, divided, configs, public).encode()
    yield MANIFEST, json.dumps({"format": FORMAT, "holds": RELEASE if public else EXPORT}).encode()


def _meme_row(result: Result, settled: bool) -> dict[str, Any]:
    """Build a meme's row of an export. An unsettled one has no label, so that nothing trains on it."""
    counts = result.counts
    row = {
        "pdq": result.facts.pdq,
        "family": result.facts.family,
        "held_out": result.facts.held_out,
        "score": result.facts.score,
        "meme": result.meme,
        "text": result.caption,
        "disputed": result.disputed,
        "votes_hateful": counts[HATEFUL],
        "votes_not_hateful": counts[NOT_HATEFUL],
        "votes_unsure": counts[UNSURE],
        "skips": counts[SKIP],
        "meme_type": result.most_common_answer("meme_type"),
        "keywords": result.file_values("keyword"),
        "noisy_label": result.noisy_label,
        "addresses": result.file_values("address"),
        "sha256": result.file_values("sha256"),
        "descriptions": result.file_values("description"),
        "targets": [],
        "attacks": [],
    }
    if not settled:
        return row
    return row | {
        "label": CLASSES.index(str(result.label)),
        "confidence": result.confidence,
        "decided_by": result.decided_by,
        "targets": result.agreed_choices("targets"),
        "attacks": result.agreed_choices("attacks"),
        "modality": result.most_common_answer("modality") if result.label == HATEFUL else None,
    }
