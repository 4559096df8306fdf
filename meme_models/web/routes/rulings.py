"""Add a moderator's decisions from the Score tab to the pool, as rulings. `labelling.py` checks access."""

import hashlib
from collections.abc import Callable
from functools import partial
from typing import Any

from meme_models.common.refusals import Refused
from meme_models.labelling.actions.intake import PENDING, SAVED
from meme_models.labelling.actions.owner import OwnerActions
from meme_models.labelling.actions.service import LabellingService
from meme_models.labelling.importing.finds import MAX_FILE_NAME, GivenInfo, clean_text
from meme_models.labelling.importing.importer import Scores, clears
from meme_models.labelling.importing.placing import Arrival, make_file_info, place
from meme_models.labelling.queue.questions import check_label
from meme_models.labelling.store.events import Ruling
from meme_models.scoring.pipeline import ScoreRequest
from meme_models.sources.files import NamedBytes, UnreadableFile
from meme_models.web.routes.labelling_forms import Receipt

LOST = "lost"


class Rulings:
    """Adds rulings and reports on them. The browser keeps each file, and resends it if its ruling is lost."""

    def __init__(self, service: LabellingService, scorer: Callable[[], Scores]) -> None:
        self._service = service
        self._scorer = scorer

    def add(self, owner: OwnerActions, file: NamedBytes, label: str, text: str | None) -> dict[str, Any]:
        """Import a meme into the pool with this label as its ruling, and give a receipt for it."""
        check_label(self._service.store.policy(), label)
        (read,) = self._scorer().read_batch([ScoreRequest(file.content)])
        if isinstance(read, UnreadableFile):
            raise Refused(f"It could not be read: {read.cause}.")
        given = GivenInfo(label=label, caption=text, ruled_by=owner.signature())
        name = clean_text(file.name, MAX_FILE_NAME)
        info = make_file_info(hashlib.sha256(file.content).hexdigest(), given, file_name=name)
        arrival = Arrival.of(read.picture, read.meme.reading, info, given)
        placed = place(self._service.pool, arrival, partial(clears, self._scorer()))
        self._service.stats.invalidate()
        ruling = self._current_ruling(placed.meme)
        if placed.how == "taken down" or ruling is None:
            raise Refused("It is, or looks like, a meme that was taken down.")
        if placed.conflict and placed.how != "added":
            raise Refused(f"The pool has it already, and {placed.conflict}.")
        receipt = Receipt(meme=placed.meme, at=ruling.at)
        warning = f"{placed.conflict.capitalize()}." if placed.conflict else self._overrule_warning(ruling)
        return {"receipt": receipt.model_dump(), "state": self._receipt_state(receipt), "warning": warning}

    def check(self, _: object, receipts: list[Receipt]) -> dict[str, list[str]]:
        """Tell for each receipt whether its ruling is saved, pending or lost."""
        return {"states": [self._receipt_state(receipt) for receipt in receipts]}

    def _receipt_state(self, receipt: Receipt) -> str:
        """Tell whether a ruling is saved, pending or lost. A later one counts, so no resend undoes it."""
        ruling = self._current_ruling(receipt.meme)
        if ruling is None or ruling.at < receipt.at:
            return LOST
        return SAVED if self._service.pool.is_saved(ruling) else PENDING

    def _overrule_warning(self, ruling: Ruling) -> str | None:
        """Give a warning if this ruling has replaced an opposite one, and else None."""
        history = self._service.store.log.of_meme(ruling.meme)
        labels = [event.label for event in history if isinstance(event, Ruling) and event.at < ruling.at]
        if labels and labels[-1] not in (None, ruling.label):
            return f"It or a copy was ruled {labels[-1]} before, and this ruling replaces that."
        return None

    def _current_ruling(self, meme: str) -> Ruling | None:
        """Give the pool's current ruling on a meme, if it has one."""
        with self._service.store.snapshot():
            return next((state.ruling for state in self._service.store.states_of([meme])), None)
