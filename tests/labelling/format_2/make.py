"""Writes the files in this folder. It runs on commit 779bb72 only; see README.md."""

import json
import shutil
import sys
import tempfile
from pathlib import Path

from pytest import MonkeyPatch

from meme_models.labelling.export.dataset import export
from meme_models.labelling.store.events import Ruling
from meme_models.labelling.sync.saver import sync_fully
from tests.labelling.support import (
    DATASET,
    Annotator,
    add_memes,
    entry,
    managing,
    open_service,
    point_client_at,
)
from tests.support.hub import Hub

ANSWERS = {
    "Ann": {"targets": ["race", "religion"], "modality": "both", "note": "a note"},
    "Bob": {"attacks": ["slur", "contempt"], "modality": "text"},
    "Zoë": {"modality": "both", "meme_type": "text"},
}


def label(service):
    memes, owner = add_memes(service.store, range(5), file_name="a.png"), managing(service)
    owner.set_guidelines("Judge the picture and the words together.")
    imported = {"source": "import", "targets": ("sex",), "attacks": ("mocking",)}
    service.store.record(Ruling(meme=memes[0], label="hateful", **imported))
    outbox = []
    for name, answers in ANSWERS.items():
        person = Annotator(service, name)
        while cards := person.cards():
            is_hateful = cards[0]["meme"] in memes[1:3]
            outbox.append(entry(cards[0], "hateful", **answers) if is_hateful else entry(cards[0]))
            person.send(outbox[-1])
    add_memes(service.store, [5])
    unsent = entry(person.cards()[0], "hateful", modality="picture")
    sync_fully(service.pool.mirror)
    return {"votes": owner.votes_csv(), "sent": outbox[-4:], "unsent": unsent}


if __name__ == "__main__":
    out = Path(sys.argv[1])
    with Hub() as hub, tempfile.TemporaryDirectory() as home:
        point_client_at(hub.url, MonkeyPatch())
        service = open_service(home, hub.url)
        (out / "expected.json").write_text(json.dumps(label(service)) + "\n")
        export(service.pool, out / "export", public=False)
        service.store.close()
        (out / "home" / "labelling").mkdir(parents=True)
        shutil.copy(service.store.path, out / "home" / "labelling")
        for name, content in hub.repo(DATASET).files.items():
            if name != ".gitattributes":
                (out / "dataset" / name).parent.mkdir(parents=True, exist_ok=True)
                (out / "dataset" / name).write_bytes(content)
