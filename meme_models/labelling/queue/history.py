"""A meme's history: when it was queued, who decided what and when, and what was reversed."""

import csv
import io
from datetime import datetime, timezone
from typing import Any

from meme_models.common.tables import spreadsheet_text
from meme_models.labelling.keys import Key
from meme_models.labelling.store.events import Decision, Event, Gold, Queued, Ruling
from meme_models.labelling.store.queue_state import ESCALATE, KEEP, REMOVE, SETTLING, UNDO, VIOLATION
from meme_models.labelling.store.store import Store
from meme_models.runtime.threads import batches

_CHOICES = {
    KEEP: "Kept",
    VIOLATION: "Removed: breaks the policy",
    REMOVE: "Removed: another reason",
    ESCALATE: "Escalated",
    UNDO: "Put back in the queue",
}
_COLUMNS = ("meme", "time", "by", "action", "ruling", "reversed", "refs", "post")


def history_of(events: list[Event], key: Key) -> list[dict[str, Any]]:
    """Describe one meme's entries, decisions, rulings and gold answers, oldest first."""
    steps: list[dict[str, Any]] = []
    # The step that stands for each entry, and those for the ruling and the gold answer.
    standing: dict[str, tuple[str | None, dict[str, Any]]] = {}
    for event in events:
        if not isinstance(event, Queued | Ruling | Gold):
            continue
        time = datetime.fromtimestamp(event.at // 10**6, timezone.utc).isoformat()
        step = dict.fromkeys(_COLUMNS) | {"meme": event.meme, "time": time, "reversed": False}
        steps.append(step)
        if isinstance(event, Queued):
            step |= {"by": event.caller, "action": "Queued", "refs": event.ref, "post": event.post}
            continue
        step |= {"by": event.ruled_by and key.decrypt(event.ruled_by), "ruling": event.label}
        said: dict[str, str | None] = {}
        if isinstance(event, Decision):
            action = _CHOICES[event.choice] + ("" if event.ruled_by else ", by an earlier ruling")
            step |= {"action": action, "refs": " ".join(ref for _, ref in event.refs if ref)}
            said = dict.fromkeys(event.entries, event.choice if event.choice in SETTLING else None)
            said |= {Ruling.kind: event.label} if event.label else {}
        else:
            noun = (
                "Gold answer" if isinstance(event, Gold) else "Imported label" if event.source else "Ruling"
            )
            step["action"] = noun if event.label else f"{noun} taken back"
            said[event.kind] = event.label
        for subject, answer in said.items():
            earlier, its_step = standing.get(subject, (None, step))
            its_step["reversed"] |= earlier not in (None, answer)
            standing[subject] = answer, step
    return steps


def history_csv(store: Store, key: Key, meme: str | None) -> str:
    """Write the history of one meme, or of all that were queued or ruled on, as CSV."""
    file = io.StringIO()
    writer = csv.writer(file, quoting=csv.QUOTE_ALL)
    writer.writerow(_COLUMNS)
    with store.snapshot():
        for memes in batches([meme] if meme else store.log.memes_with(Queued, Ruling, Gold), 500):
            for events in store.log.histories(memes).values():
                for step in history_of(events, key):
                    writer.writerow(spreadsheet_text(step[column]) for column in _COLUMNS)
    return file.getvalue()
