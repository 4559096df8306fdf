"""The Score tab's way into the pool: one meme with a ruling. `labelling.py` lists these, behind its gate."""

import hashlib
from collections.abc import Callable
from functools import partial
from typing import Annotated, Any

from pydantic import Field, StringConstraints
from starlette.requests import Request

from meme_models.common.refusals import Refused
from meme_models.labelling.actions.intake import PENDING, SAVED
from meme_models.labelling.actions.service import LabellingService
from meme_models.labelling.importing.finds import MAX_FILE_NAME, GivenInfo, clean_text
from meme_models.labelling.importing.importer import Scores, clears
from meme_models.labelling.importing.placing import MAX_CAPTION, Arrival, make_file_info, place
from meme_models.labelling.queue.questions import Form, Label
from meme_models.labelling.store.events import Ruling
from meme_models.reading.media.decode import decode
from meme_models.sources.files import NamedBytes, UnreadableFile
from meme_models.web.server.uploads import receive_upload

LOST = "lost"
MAX_RECEIPTS = 1000


class Ruled(Form):
    """The `options` beside the file. `text` is a corrected caption."""

    label: Label
    text: Annotated[str, StringConstraints(max_length=MAX_CAPTION)] | None = None


class Receipt(Form):
    meme: Annotated[str, StringConstraints(max_length=64)]
    at: int


class Receipts(Form):
    receipts: Annotated[list[Receipt], Field(max_length=MAX_RECEIPTS)]


async def receive_ruled(request: Request) -> dict[str, Any]:
    file, options = await receive_upload(request)
    return {"file": file, **dict(Ruled.model_validate_json(options))}


class Rulings:
    """The browser keeps each file, and sends it again if its ruling is lost before it is saved."""

    def __init__(self, service: LabellingService, scorer: Callable[[], Scores]) -> None:
        self._service = service
        self._scorer = scorer

    def add(self, _: object, file: NamedBytes, label: str, text: str | None) -> dict[str, Any]:
        try:
            picture = decode(file.content)
            reading = self._scorer().read(picture)
        except UnreadableFile as error:
            raise Refused(f"It could not be read: {error.cause}.") from None
        given = GivenInfo(label=label, caption=text)
        sha256, name = hashlib.sha256(file.content).hexdigest(), clean_text(file.name, MAX_FILE_NAME)
        arrival = Arrival.of(picture, reading, make_file_info(sha256, given, file_name=name), given)
        placed = place(self._service.pool, arrival, partial(clears, self._scorer()))
        self._service.stats.invalidate()
        ruling = self._ruling_on(placed.meme)
        if placed.how == "taken down" or ruling is None:
            raise Refused("It is, or looks like, a meme that was taken down.")
        if placed.conflict and placed.how != "added":
            raise Refused(f"The pool has it already, and {placed.conflict}.")
        receipt = Receipt(meme=placed.meme, at=ruling.at)
        warning = f"{placed.conflict.capitalize()}." if placed.conflict else self._overruling(ruling)
        return {"receipt": receipt.model_dump(), "state": self._state(receipt), "warning": warning}

    def check(self, _: object, receipts: list[Receipt]) -> dict[str, list[str]]:
        return {"states": [self._state(receipt) for receipt in receipts]}

    def _state(self, receipt: Receipt) -> str:
        """A later ruling stands in for this one, so that sending again never overrides it."""
        ruling = self._ruling_on(receipt.meme)
        if ruling is None or ruling.at < receipt.at:
            return LOST
        return SAVED if self._service.pool.is_saved(ruling) else PENDING

    def _overruling(self, ruling: Ruling) -> str | None:
        """Tell of an opposite ruling that this one has replaced."""
        history = self._service.store.log.of_meme(ruling.meme)
        labels = [event.label for event in history if isinstance(event, Ruling) and event.at < ruling.at]
        if labels and labels[-1] not in (None, ruling.label):
            return f"It or a copy was ruled {labels[-1]} before, and this ruling replaces that."
        return None

    def _ruling_on(self, meme: str) -> Ruling | None:
        with self._service.store.snapshot():
            return next((state.ruling for state in self._service.store.states_of([meme])), None)
