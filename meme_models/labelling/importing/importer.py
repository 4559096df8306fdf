"""Read, score and store memes on every core. An import can stop anywhere and be run again."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from functools import cache, partial
from itertools import chain, islice
from typing import Any, NamedTuple, Protocol

from filelock import FileLock

from meme_models.labelling.importing.finds import (
    MAX_FILE_NAME,
    MAX_KEYWORD,
    FoundFile,
    GivenInfo,
    Skipped,
    clean_text,
)
from meme_models.labelling.importing.placing import Arrival, Placed, make_file_info, place, place_known_file
from meme_models.labelling.pool import Pool
from meme_models.labelling.store.events import FileInfo, Import
from meme_models.labelling.vocabulary import noisy_label_of
from meme_models.matching.fingerprint import Fingerprint
from meme_models.policies import HATE, Policy
from meme_models.reading.meme import Meme
from meme_models.reading.ocr import DEFAULT_ENGINE
from meme_models.runtime import zerogpu
from meme_models.runtime.processes import CRASH_CAUSE, WorkerProcesses
from meme_models.runtime.threads import batches, parallel_stream
from meme_models.scoring.pipeline import ReadMeme, ScoreRequest, read_batch
from meme_models.sources.files import UnreadableFile

BATCH = 4
_TAKEN_DOWN = "it is, or looks like, a meme that was taken down"


class _NewFile(NamedTuple):
    name: str
    content: bytes
    file_info: FileInfo
    given: GivenInfo

    def crashed(self) -> UnreadableFile:
        return UnreadableFile(self.name, CRASH_CAUSE)


class Scores(Protocol):
    """The part of `Scorer` that an import uses."""

    batch_size: int
    policy: Policy

    def read_batch(self, requests: Sequence[ScoreRequest]) -> list[ReadMeme | UnreadableFile]: ...

    def score_read(self, memes: Sequence[Meme]) -> Sequence[Mapping[str, Any]]: ...

    def score_post(self, post: str) -> Mapping[str, Any]: ...


def clears(scorer: Scores, text: str) -> bool:
    """Return whether the model clears a text by itself. With no model, nothing is cleared."""
    return scorer.score_post(text).get("verdict") == scorer.policy.negative


class CaptionsOnly:
    """Reads and does not score, so that no model has to be downloaded."""

    batch_size = BATCH
    policy = HATE

    def __init__(self, ocr: str = DEFAULT_ENGINE) -> None:
        self._ocr = ocr

    def read_batch(self, requests: Sequence[ScoreRequest]) -> list[ReadMeme | UnreadableFile]:
        return read_batch(requests, self._ocr)

    def score_read(self, memes: Sequence[Meme]) -> Sequence[Mapping[str, Any]]:
        return [{} for _ in memes]

    def score_post(self, post: str) -> Mapping[str, Any]:
        return {}


def scorer_for(pool: Pool, policy: Policy, load: Callable[[], Scores], ocr: str = DEFAULT_ENGINE) -> Scores:
    """Load the scorer of a model with this policy, if it answers the pool's question. Otherwise only read."""
    return load() if policy.id == pool.store.policy().id else CaptionsOnly(ocr)


@dataclass
class Outcome:
    """The totals of an import. `conflicts` describes each file whose label goes against the pool's."""

    added: int = 0
    merged: int = 0
    known: int = 0
    skipped: list[Skipped] = field(default_factory=list)
    conflicts: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        return (
            f"{self.added} added, {self.merged} merged as duplicates, "
            f"{self.known} already in the pool, {len(self.skipped)} skipped"
        ) + (f"; {len(self.conflicts)} with a label that conflicts" if self.conflicts else "")


class Importer:
    """Adds files to a pool, as a context that locks out other imports. `scorer` is loaded on first need.

    A server leaves `uses_processes` off, since visitors need its cores and its memory.
    """

    def __init__(self, pool: Pool, scorer: Callable[[], Scores], uses_processes: bool = False) -> None:
        self.outcome = Outcome()
        self.memes: set[str] = set()
        self._pool = pool
        self._store = pool.store
        self._scorer = cache(scorer)
        self._uses_processes = uses_processes
        self._lock = FileLock(pool.store.path.with_suffix(".import.lock"))

    def __enter__(self) -> "Importer":
        self._lock.acquire()
        return self

    def __exit__(self, *_: object) -> None:
        self._lock.release()

    def add(
        self, files: Iterable[FoundFile | Skipped], keyword: str | None = None, noisy_label: str | None = None
    ) -> None:
        """Read, score and store these files, and add what became of each to `outcome`."""
        new_files = self._new_files(files, clean_text(keyword, MAX_KEYWORD), noisy_label)
        if not (first := list(islice(new_files, 1))):
            return
        scorer = self._scorer()
        groups = batches(chain(first, new_files), scorer.batch_size)
        with WorkerProcesses(partial(_arrivals, scorer), _NewFile.crashed, self._uses_processes) as workers:
            for batch, arrivals in parallel_stream(lambda batch: (batch, workers(batch)), groups):
                for file, arrival in zip(batch, arrivals, strict=True):
                    if isinstance(arrival, UnreadableFile):
                        self.outcome.skipped.append(Skipped(file.name, arrival.cause))
                    else:
                        self._count(file, place(self._pool, arrival, partial(clears, scorer)))

    def add_fingerprints(self, memes: Iterable[str]) -> None:
        """Give memes that 0.1.0 stored a full fingerprint. Their pictures must be on this disk."""
        scorer = self._scorer()

        def fingerprint(batch: list[str]) -> dict[str, str]:
            read = scorer.read_batch([ScoreRequest(self._store.pictures.get(meme) or b"") for meme in batch])
            return {
                meme: Fingerprint.of(one.picture, one.meme.reading).encode()
                for meme, one in zip(batch, read, strict=True)
                if isinstance(one, ReadMeme)
            }

        for fingerprints in parallel_stream(fingerprint, batches(memes, BATCH)):
            with self._store.transaction():
                for state in self._store.states_of(list(fingerprints)):
                    facts = replace(state.facts, fingerprint=fingerprints[state.meme]).next_revision()
                    self._store.record(Import(meme=state.meme, facts=facts, file_info=state.files[0]))

    def _new_files(
        self, files: Iterable[FoundFile | Skipped], keyword: str | None, noisy_label: str | None
    ) -> Iterator[_NewFile]:
        """Yield the files that the pool has never seen, and count the rest without decoding them."""
        has_presets = self._store.policy().is_hate
        for found in files:
            if isinstance(found, Skipped):
                self.outcome.skipped.append(found)
                continue
            try:
                content = found.read()
            except UnreadableFile as error:
                self.outcome.skipped.append(Skipped(found.name, error.cause))
                continue
            search = keyword or found.keyword
            file_info = make_file_info(
                hashlib.sha256(content).hexdigest(),
                found.given,
                address=found.address,
                description=found.description,
                keyword=search,
                noisy_label=noisy_label
                or found.given.noisy_label
                or noisy_label_of(search if has_presets else None),
                file_name=clean_text(found.file_name, MAX_FILE_NAME),
            )
            if placed := place_known_file(self._store, file_info, found.given):
                self._count(found, placed)
            else:
                yield _NewFile(found.name, content, file_info, found.given)

    def _count(self, found: FoundFile | _NewFile, placed: Placed) -> None:
        """Add what became of one file to the import's totals, and its meme to `memes`."""
        self.memes.add(placed.meme)
        if placed.how == "taken down":
            self.outcome.skipped.append(Skipped(found.name, _TAKEN_DOWN))
        self.outcome.added += placed.how == "added"
        self.outcome.merged += placed.how == "merged"
        self.outcome.known += placed.how == "known"
        if placed.conflict:
            self.outcome.conflicts.append(
                f"{found.name} (meme {placed.meme}) came as {found.given.label}, but {placed.conflict}"
            )


def _arrivals(scorer: Scores, files: list[_NewFile]) -> list[Arrival | UnreadableFile]:
    """Take a batch through the scoring pipeline, and make each file ready for the pool."""
    read = scorer.read_batch([ScoreRequest(file.content) for file in files])
    memes = [one.meme for one in read if isinstance(one, ReadMeme)]
    with zerogpu.allow_one_call() if len(memes) > 1 else nullcontext():
        rows = iter(scorer.score_read(memes))

    def arrival(file: _NewFile, one: ReadMeme) -> Arrival:
        row, unscored = next(rows), Arrival.of(one.picture, one.meme.reading, file.file_info, file.given)
        return replace(unscored, score=row.get("score"), model=row.get("model"))

    pairs = zip(files, read, strict=True)
    return [arrival(file, one) if isinstance(one, ReadMeme) else one for file, one in pairs]
