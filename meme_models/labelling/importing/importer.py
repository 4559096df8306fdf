"""Read, score and store memes on every core. An import can stop anywhere and be run again."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import Any, NamedTuple, Protocol

from filelock import FileLock

from meme_models.labelling.importing.finds import MAX_FILE_NAME, MAX_KEYWORD, FoundFile, Skipped, clean_text
from meme_models.labelling.importing.placing import Arrival, Placed, make_file_info, place, place_known_file
from meme_models.labelling.pool import Pool
from meme_models.labelling.store.events import FileInfo, Import
from meme_models.labelling.vocabulary import noisy_label_of
from meme_models.matching.fingerprint import Fingerprint
from meme_models.reading.media.decode import decode
from meme_models.reading.media.picture import Picture
from meme_models.reading.meme import Meme
from meme_models.reading.ocr import DEFAULT_ENGINE
from meme_models.reading.reader import read
from meme_models.reading.words import Reading
from meme_models.runtime.threads import batches, pipeline
from meme_models.sources.files import UnreadableFile

BATCH = 4
_TAKEN_DOWN = "it is, or looks like, a meme that was taken down"


class Scores(Protocol):
    def read(self, picture: Picture) -> Reading: ...

    def score_on_one_core(self, memes: Sequence[Meme]) -> Sequence[Mapping[str, Any]]: ...

    def score_post(self, post: str) -> Mapping[str, Any]: ...


def clears(scorer: Scores, text: str) -> bool:
    """Whether the model clears some text alone. With no model, nothing is cleared."""
    return scorer.score_post(text).get("verdict") == "not hateful"


class CaptionsOnly:
    """Reads and does not score, so that no model has to be downloaded."""

    def read(self, picture: Picture) -> Reading:
        return read(picture, DEFAULT_ENGINE)

    def score_on_one_core(self, memes: Sequence[Meme]) -> Sequence[Mapping[str, Any]]:
        return [{} for _ in memes]

    def score_post(self, post: str) -> Mapping[str, Any]:
        return {}


@dataclass
class Outcome:
    """`conflicts` are sentences, one for each file whose label goes against the pool's."""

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


class _NewFile(NamedTuple):
    find: FoundFile
    content: bytes
    file_info: FileInfo


class _Read(NamedTuple):
    find: FoundFile
    arrival: Arrival
    meme: Meme


class Importer:
    """Hold it as a context: imports take turns. `scorer` is called only if there is a new picture."""

    def __init__(self, pool: Pool, scorer: Callable[[], Scores]) -> None:
        self.outcome = Outcome()
        self._pool = pool
        self._store = pool.store
        self._scorer = cache(scorer)
        self._lock = FileLock(pool.store.path.with_suffix(".import.lock"))

    def __enter__(self) -> "Importer":
        self._lock.acquire()
        return self

    def __exit__(self, *_: object) -> None:
        self._lock.release()

    def add(
        self, finds: Iterable[FoundFile | Skipped], keyword: str | None = None, noisy_label: str | None = None
    ) -> None:
        files = self._new_files(finds, clean_text(keyword, MAX_KEYWORD), noisy_label)
        for batch in pipeline(self._read, self._score, batches(files, BATCH)):
            for one in batch:
                if isinstance(one, Skipped):
                    self.outcome.skipped.append(one)
                else:
                    self._count(one.find, place(self._pool, one.arrival, partial(clears, self._scorer())))

    def add_fingerprints(self, memes: Iterable[str]) -> None:
        """Give memes that 0.1.0 stored a full fingerprint. Their pictures must be on this disk."""
        scorer = self._scorer()

        def fingerprinted(meme: str) -> tuple[str, str | None]:
            try:
                picture = decode(self._store.pictures.get(meme) or b"")
            except UnreadableFile:
                return meme, None
            return meme, Fingerprint.of(picture, scorer.read(picture)).encode()

        done: Iterator[dict[str, str | None]] = pipeline(fingerprinted, dict, batches(memes, BATCH))
        for batch in done:
            with self._store.transaction():
                for state in self._store.states_of([meme for meme in batch if batch[meme]]):
                    facts = replace(state.facts, fingerprint=batch[state.meme]).revised()
                    self._store.record(Import(meme=state.meme, facts=facts, file_info=state.files[0]))

    def _new_files(
        self, finds: Iterable[FoundFile | Skipped], keyword: str | None, noisy_label: str | None
    ) -> Iterator[_NewFile]:
        """Whatever can be decided without opening a picture is decided here."""
        for find in finds:
            if isinstance(find, Skipped):
                self.outcome.skipped.append(find)
                continue
            try:
                content = find.read()
            except UnreadableFile as error:
                self.outcome.skipped.append(Skipped(find.name, error.cause))
                continue
            file_info = make_file_info(
                hashlib.sha256(content).hexdigest(),
                find.given,
                address=find.address,
                description=find.description,
                keyword=keyword or find.keyword,
                noisy_label=noisy_label or find.given.noisy_label or noisy_label_of(keyword or find.keyword),
                file_name=clean_text(find.file_name, MAX_FILE_NAME),
            )
            if placed := place_known_file(self._store, file_info, find.given):
                self._count(find, placed)
            else:
                self._scorer()  # Loaded here, before several threads ask for it.
                yield _NewFile(find, content, file_info)

    def _read(self, file: _NewFile) -> _Read | Skipped:
        try:
            picture = decode(file.content)
            reading = self._scorer().read(picture)
        except UnreadableFile as error:
            return Skipped(file.find.name, error.cause)
        arrival = Arrival.of(picture, reading, file.file_info, file.find.given)
        return _Read(file.find, arrival, Meme.of(picture, reading))

    def _score(self, batch: list[_Read | Skipped]) -> list[_Read | Skipped]:
        rows = iter(self._scorer().score_on_one_core([one.meme for one in batch if isinstance(one, _Read)]))

        def scored(one: _Read, row: Mapping[str, Any]) -> _Read:
            return one._replace(arrival=replace(one.arrival, score=row.get("score"), model=row.get("model")))

        return [scored(one, next(rows)) if isinstance(one, _Read) else one for one in batch]

    def _count(self, find: FoundFile, placed: Placed) -> None:
        if placed.how == "taken down":
            self.outcome.skipped.append(Skipped(find.name, _TAKEN_DOWN))
        self.outcome.added += placed.how == "added"
        self.outcome.merged += placed.how == "merged"
        self.outcome.known += placed.how == "known"
        if placed.conflict:
            self.outcome.conflicts.append(
                f"{find.name} (meme {placed.meme}) came as {find.given.label}, but {placed.conflict}"
            )
