"""A cache by content: a file that comes again in the same run is scored once. Nothing is kept on disk."""

import hashlib
from collections import OrderedDict
from dataclasses import dataclass

from PIL import Image

from meme_models.reading.media.inputs import Source, name_of, settle
from meme_models.scoring.options import ScoreOptions
from meme_models.scoring.rows import Row, failed_row
from meme_models.sources.files import UnreadableFile, read_bytes

REMEMBERED = 50_000
_AS_IT_IS = ScoreOptions()


@dataclass(slots=True)
class Outcome:
    """Shared by a file and its copies. It gets a `row`, or else the `cause` of the failure."""

    row: Row | None = None
    cause: str = ""

    def row_for(self, name: str | None, model: str) -> Row:
        if self.row is None:
            return failed_row(name, model, str(UnreadableFile(name, self.cause)))
        return {**self.row, "path": name}


@dataclass(frozen=True)
class Job:
    """`source` is None where there is nothing left to work out."""

    name: str | None
    outcome: Outcome
    source: Source | None = None
    asked: ScoreOptions = _AS_IT_IS


class Reposts:
    def __init__(self, remembered: int) -> None:
        self._remembered = remembered
        self._outcomes: OrderedDict[bytes, Outcome] = OrderedDict()

    def job(self, source: Source | UnreadableFile, asked: ScoreOptions = _AS_IT_IS) -> Job:
        if isinstance(source, UnreadableFile):
            return Job(source.name, Outcome(cause=source.cause))
        try:
            source = settle(source)
            if isinstance(source, Image.Image) or not self._remembered:
                return Job(name_of(source), Outcome(), source, asked)
            digest = hashlib.sha256(ascii(asked).encode() + read_bytes(source)).digest()
        except UnreadableFile as error:
            return self.job(error, asked)
        if digest in self._outcomes:
            self._outcomes.move_to_end(digest)
            return Job(name_of(source), self._outcomes[digest])
        outcome = self._outcomes[digest] = Outcome()
        if len(self._outcomes) > self._remembered:
            self._outcomes.popitem(last=False)
        return Job(name_of(source), outcome, source, asked)
