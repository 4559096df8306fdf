"""A cache by content, so that a file that comes again in a run is scored once. It is kept in memory."""

import hashlib
from collections import OrderedDict
from dataclasses import dataclass

from PIL import Image

from meme_models.policies import Policy
from meme_models.reading.media.inputs import Source, name_of, snapshot_source
from meme_models.scoring.options import ScoreOptions
from meme_models.scoring.rows import Row, failed_row
from meme_models.sources.files import UnreadableFile, read_bytes

CACHED_RESULTS = 50_000


@dataclass(slots=True)
class Outcome:
    """The row that a file and its copies share, or else the cause of their failure."""

    row: Row | None = None
    cause: str = ""


@dataclass(frozen=True)
class Job:
    """One file of a run. `source` is None if it has failed, or an earlier copy fills in its `outcome`."""

    name: str | None
    outcome: Outcome
    options: ScoreOptions
    source: Source | None = None

    def row(self, model: str, policy: Policy) -> Row:
        """Give the outcome as a row, under this file's own name."""
        if self.outcome.row is None:
            return failed_row(self.name, model, str(UnreadableFile(self.name, self.outcome.cause)), policy)
        return {**self.outcome.row, "path": self.name}


class ResultCache:
    """Keeps the outcomes of the last `size` distinct files."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._outcomes: OrderedDict[bytes, Outcome] = OrderedDict()

    def job(self, source: Source | UnreadableFile, options: ScoreOptions) -> Job:
        """Make the job for a file. It shares the outcome of any earlier copy with the same options."""
        if isinstance(source, UnreadableFile):
            return Job(source.name, Outcome(cause=source.cause), options)
        try:
            source = snapshot_source(source)
            if isinstance(source, Image.Image) or not self._size:
                return Job(name_of(source), Outcome(), options, source)
            digest = hashlib.sha256(ascii(options).encode() + read_bytes(source)).digest()
        except UnreadableFile as error:
            return self.job(error, options)
        if digest in self._outcomes:
            self._outcomes.move_to_end(digest)
            return Job(name_of(source), self._outcomes[digest], options)
        outcome = self._outcomes[digest] = Outcome()
        if len(self._outcomes) > self._size:
            self._outcomes.popitem(last=False)
        return Job(name_of(source), outcome, options, source)
