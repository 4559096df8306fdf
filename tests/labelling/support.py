"""Pools of made-up memes, and people who use them as the page does."""

import base64
import hashlib
import io
import json
import random
import secrets
import socket
import sqlite3
import time
import warnings
from contextlib import closing, contextmanager
from dataclasses import fields, replace
from pathlib import Path
from threading import Thread

import httpx
import uvicorn
from huggingface_hub import HfApi, constants
from itsdangerous import TimestampSigner
from PIL import ImageOps
from starlette.applications import Starlette

from meme_models.common.rates import Rate
from meme_models.common.settings import Settings
from meme_models.labelling.actions.annotator import AnnotatorActions
from meme_models.labelling.actions.owner import OwnerActions
from meme_models.labelling.actions.service import Account, LabellingService, Limits
from meme_models.labelling.importing.finds import FoundFile
from meme_models.labelling.importing.importer import CaptionsOnly, Importer
from meme_models.labelling.importing.uploads import Upload
from meme_models.labelling.pool import Pool
from meme_models.labelling.store.events import KINDS, Facts, FileInfo, Import
from meme_models.labelling.sync import shards
from meme_models.labelling.sync.repository import Repository
from meme_models.labelling.sync.saver import sync_fully
from meme_models.reading.ocr import DEFAULT_ENGINE
from meme_models.reading.words import Reading
from meme_models.scoring.pipeline import read_batch
from tests.support.hub import TOKEN
from tests.support.pictures import encoded, scenery

KEY = "a key for tests and nothing else"
DATASET = "owner/pool"
OWNER = Account("id:owner", "owner", owner=True, trusted=True)
OAUTH_SECRET = "the client secret of a Space"
# As Gradio derives it.
SESSION_SECRET = hashlib.sha256(f"{OAUTH_SECRET}-v4".encode()).hexdigest()
ENDLESS = Rate(burst=10**9, per_minute=0)
NO_LIMITS = Limits(memes=ENDLESS, requests=ENDLESS, changes=ENDLESS)


def point_client_at(hub_url, patch):
    """Send an imported Hub client to the stand-in, and refuse every other host.

    The client copies its address into several settings, so the refusal is what makes this safe.
    Returns the list of refused hosts.
    """
    patch.setattr(constants, "ENDPOINT", hub_url)
    patch.setattr(
        constants, "HUGGINGFACE_CO_URL_TEMPLATE", hub_url + "/{repo_id}/resolve/{revision}/{filename}"
    )
    patch.setattr(constants, "HF_HUB_DISABLE_XET", True)
    patch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
    patch.setattr(constants, "HF_HUB_OFFLINE", False)
    patch.setenv("HF_TOKEN", TOKEN)
    # The client's uploads call httpx in a way that httpx has deprecated.
    warnings.filterwarnings("ignore", "Use 'content=<...>' to upload", DeprecationWarning)
    refused, look_up = [], socket.getaddrinfo

    def loopback_only(host, *args, **options):
        if host != "127.0.0.1":
            refused.append(host)
            raise ConnectionRefusedError(f"This test may not leave loopback for {host}")
        return look_up(host, *args, **options)

    patch.setattr(socket, "getaddrinfo", loopback_only)
    return refused


def repository(hub_url, name=DATASET):
    return Repository(name, HfApi(endpoint=hub_url, token=TOKEN))


def open_pool(home, hub_url=None, **settings):
    settings = {"on_space": False, "key": KEY, "dataset": DATASET if hub_url else None} | settings
    config = Settings(home=Path(home), easyocr_dir=None, **settings)
    return Pool(config, repository(hub_url) if hub_url else None)


def open_service(home, hub_url=None, limits=NO_LIMITS, **settings):
    """Restored, with no saving thread: the test says when to sync."""
    pool = open_pool(home, hub_url, **settings)
    pool.refresh(create=True)
    return LabellingService(pool, limits)


def sync(*services):
    for service in services:
        sync_fully(service.pool.mirror, waits=())


def rows(store, sql):
    """A look at the file itself, through a connection of its own."""
    with closing(sqlite3.connect(store.path)) as connection:
        return connection.execute(sql).fetchall()


def column(store, sql):
    return [row[0] for row in rows(store, sql)]


def all_events(store):
    found = [event for event_type in KINDS.values() for event in store.log.of_kind(event_type)]
    return sorted(found, key=lambda event: (event.at, event.id))


def meme_id(number):
    return hashlib.sha256(f"meme {number}".encode()).hexdigest()[:24]


def imported(number, **facts):
    meme, draw = meme_id(number), random.Random(number)
    defaults = {
        "caption": f"caption of {meme}",
        "pdq": f"{draw.getrandbits(256):064x}",
        "quality": 100,
        "family": meme,
        "held_out": False,
        "score": draw.random(),
        "sha256": meme,
    }
    given = defaults | facts
    file_info = FileInfo(**{field.name: given.pop(field.name, None) for field in fields(FileInfo)})
    return Import(at=1, meme=meme, facts=Facts(**given), file_info=file_info)


def picture_of(meme):
    return f"picture of {meme}".encode()


def add_memes(store, numbers, **facts):
    batch = [imported(number, **facts) for number in numbers]
    with store.transaction():
        for event in batch:
            store.pictures.add(event.meme, picture_of(event.meme))
        store.merge(batch)
    return [event.meme for event in batch]


def with_reposts(number):
    """A wordless picture's file, and two plain reposts of it."""
    image = scenery(number, (200, 150))
    return [encoded(image), encoded(image, "JPEG", quality=90), encoded(ImageOps.expand(image, (0, 20)))]


def add_files(pool, *files):
    """Import them in this order, without OCR."""
    with Importer(pool, Unread) as importer:
        for content in files:
            importer.add([FoundFile("meme", io.BytesIO(content).read)])
    return importer.outcome


def ballot(label="not-hateful", **answers):
    return (
        {"label": label}
        | ({"targets": ["religion"], "attacks": ["mocking"]} if label == "hateful" else {})
        | answers
    )


def entry(card, label="not-hateful", revision=0, **answers):
    return {"action": "vote", "token": card["token"], "revision": revision, "vote": ballot(label, **answers)}


def report(card):
    return {"action": "report", "token": card["token"], "reason": "personal"}


def undo(card, revision=1):
    return {"action": "undo", "token": card["token"], "revision": revision}


class Annotator:
    def __init__(self, service, name):
        self.account = Account(f"id:{name}", name, trusted=True)
        self.annotating = AnnotatorActions(service)
        self.id = service.pseudonym(self.account)
        self.annotating.consent(self.account)

    def cards(self):
        return self.annotating.next_cards(self.account)["cards"]

    def memes(self):
        return [card["meme"] for card in self.cards()]

    def send(self, *outbox):
        return [receipt["status"] for receipt in self.annotating.submit(self.account, outbox)]

    def vote(self, label="not-hateful", **answers):
        """Answer the meme on the page, and return its card. None if there is none."""
        card = next(iter(self.cards()), None)
        if card:
            assert self.send(entry(card, label, **answers)) in (["saved"], ["pending"])
        return card

    def vote_on_all(self, label="not-hateful", **answers):
        return [card["meme"] for card in iter(lambda: self.vote(label, **answers), None)]


def upload(uploads, name, content):
    """Its id is its name."""
    sent = Upload(name, id=name)
    with uploads.receiving(sent) as file:
        file.write(content)
    uploads.add(sent)


def managing(service):
    return OwnerActions(service, OWNER)


def session_cookie(name, stable_id=None, expires_at=2**40, secret=SESSION_SECRET):
    """What Gradio leaves in a browser after a Hugging Face sign-in."""
    user = {"sub": stable_id or f"id of {name}", "preferred_username": name, "name": name}
    user |= {"profile": "", "picture": ""}
    grant = {"expires_at": expires_at, "access_token": secrets.token_hex(8), "scope": ""}
    session = {"oauth_info": {"userinfo": user} | grant}
    return TimestampSigner(secret).sign(base64.b64encode(json.dumps(session).encode())).decode()


def page_headers(url, headers):
    """Add whom a page that has just loaded with these headers would say that its requests are for."""
    signed_in = httpx.post(f"{url}/labelling/api/state", headers=headers, timeout=300).json()["signed_in"]
    return headers | {"X-Meme-Models-For": signed_in["annotator"] if signed_in else ""}


def text_ever_in(repo):
    """Every file that the history holds, with Parquet unpacked."""
    return "\n".join(
        str(shards.read(content, path)) if path.endswith(".parquet") else content.decode()
        for path, content in repo.everything_ever()
    )


@contextmanager
def serving(*routes, **options):
    """The routes alone, on a real loopback server in this process. Yields its address."""
    app = Starlette(routes=routes, **options)
    server = uvicorn.Server(uvicorn.Config(app, port=0, log_level="warning", timeout_keep_alive=600))
    thread = Thread(target=server.run, daemon=True)
    thread.start()
    wait_until(lambda: server.started)
    try:
        yield f"http://127.0.0.1:{server.servers[0].sockets[0].getsockname()[1]}"
    finally:
        server.should_exit = True
        thread.join()


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.01)
    return result


class Unread(CaptionsOnly):
    """In the scorer's place where captions play no part, to save the OCR's time."""

    def read_batch(self, requests):
        return read_batch([replace(request, reading=Reading(())) for request in requests], DEFAULT_ENGINE)
