"""The shared queue as the Score tab's list shows it. `labelling.py` checks access."""

import json
from contextlib import suppress
from typing import Any

from meme_models.common.errors import MemeModelsError
from meme_models.common.refusals import Closed
from meme_models.common.tables import spreadsheet_text
from meme_models.explaining.report import verdict_html
from meme_models.explaining.wording import figure, quoted
from meme_models.labelling.actions.moderator import Choice, version_of
from meme_models.labelling.actions.owner import OwnerActions
from meme_models.labelling.actions.service import LabellingService
from meme_models.labelling.store.meme_state import MemeState
from meme_models.labelling.store.queue_state import worst_of
from meme_models.reading.media.decode import decode
from meme_models.reading.pixels import data_url
from meme_models.scoring.rows import as_cell, detail_cells
from meme_models.web.inference.models import ServedModels

_PREVIEW_PIXELS = 320 * 320


class SharedQueue:
    """Takes a page's decisions, and gives it the memes to list. It needs the `served` model for that."""

    def __init__(self, service: LabellingService, served: ServedModels | None) -> None:
        self._service, self._store, self._served = service, service.store, served

    def figures(self, _: OwnerActions) -> dict[str, Any]:
        """Give Manage's figures on the stream, with the share that the model was calibrated to stop."""
        return self._service.upkeep.figures() | {"calibrated": self._served and self._served.stopped_share}

    def sync(
        self,
        owner: OwnerActions,
        browser: str,
        working: bool | None,
        choices: list[Choice],
        drawn: dict[str, str],
    ) -> dict[str, Any]:
        """Record `choices` in order, and list the person's memes if they are `working`. False gives those up.

        `drawn` has the stamp of each meme that the page has. One that has not changed comes without a card.
        """
        moderator = owner.moderator(browser)
        receipts = [moderator.decide(choice) for choice in choices]
        holds, others = moderator.deal(working) if working is not None else ([], [])
        listed = []
        for state in self._store.states_of([*holds, *others]):
            is_held, queue = state.meme in holds, state.queue
            # One that was put back is for whoever gets it next.
            if queue.entries and (is_held or not queue.waiting or queue.escalator):
                last = max(one.at for one in (*queue.entries, *queue.decisions, state.ruling) if one)
                stamp = f"{last} {len(queue.entries)} {is_held}"
                card = (
                    None
                    if drawn.get(state.meme) == stamp
                    else self._card(owner, state, is_held, moderator.holder)
                )
                listed.append({"meme": state.meme, "stamp": stamp, "card": card})
        return {"receipts": receipts, "memes": listed, "waiting": self._store.queue.count_waiting()}

    def _card(self, owner: OwnerActions, state: MemeState, is_held: bool, holder: str) -> dict[str, Any]:
        """Describe a meme: where it stands, its posts and history, and the result of its worst entry."""
        queue, latest = state.queue, state.queue.latest
        entries = queue.on_screen() or queue.entries
        if not self._served:
            raise Closed("This server has no model.")
        worst, scorer = worst_of(entries), self._served.scorer().result()
        row = detail_cells(scorer.policy, {}) | json.loads(worst.row)
        if row["verdict"] not in scorer.policy.verdicts:
            row["verdict"] = "review"
        by = latest and latest.ruled_by and self._service.key().decrypt(latest.ruled_by)
        decision = latest and {
            "choice": latest.choice,
            "at": latest.at // 1000,
            "by": None if latest.holder == holder else by or "someone",
        }
        return {
            "name": worst.name,
            "added": entries[0].at // 1000,
            "post": worst.post,
            "decision": None if is_held else decision,
            "shared": {
                "version": version_of(state),
                "through": queue.entries[-1].at,
                "escalated": bool(queue.escalator),
                "posts": list(dict.fromkeys(entry.post for entry in entries if entry.post)),
                "times": len(entries),
                "post_alone": all(entry.post_alone for entry in entries),
                "history": owner.history(state.meme),
            },
            "result": {
                "row": row,
                "brief": quoted(row, scorer.model.config),
                "figure": figure(row, scorer.thresholds),
                "verdict": verdict_html(row, scorer, worst.source),
                "cells": {column: spreadsheet_text(as_cell(value)) for column, value in row.items()},
                "read": row["text"],
                "preview": self._preview(state.meme),
                "clip": {"seconds": worst.seconds or 0}
                if self._store.pictures.has_clip(state.meme)
                else None,
            },
        }

    def _preview(self, meme: str) -> str | None:
        """Give a meme's thumbnail, or None while the Hub does not give its picture. The page says so."""
        with suppress(MemeModelsError):
            return data_url(decode(self._service.pool.picture(meme)).image, _PREVIEW_PIXELS)
        return None
