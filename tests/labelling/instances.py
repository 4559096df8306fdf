"""The labelling routes in a process of their own, which can be killed. It saves to the stand-in."""

import json
import logging
import multiprocessing
import signal
import time
from contextlib import closing
from http.client import HTTPConnection, HTTPException

from huggingface_hub import utils
from pytest import MonkeyPatch
from starlette.middleware import Middleware
from starlette.middleware.sessions import SessionMiddleware

from meme_models.labelling.actions.service import LabellingService
from meme_models.labelling.consensus.results import read_results
from meme_models.labelling.sync import outgoing, repository
from meme_models.labelling.sync.saver import SaveSchedule
from meme_models.web.routes.labelling import PREFIX, Api
from tests.labelling import support
from tests.labelling.support import ENDLESS, NO_LIMITS, SESSION_SECRET, Unread, wait_until

TIMEOUT = 1.5
PATIENCE = 180
# Made-up memes take these keywords in turn. Each is on a topic that can be avoided, or on none.
TOPICS = {"racist": "race", "sexist": "sex", "cats": None, "dogs": None}
_SCHEDULE = SaveSchedule(interval=0.2, first_retry=0.02, last_retry=0.2, flush=PATIENCE, early=ENDLESS)
# What each instance would otherwise import for itself.
_PRELOADED = [
    *(__name__, "meme_models.labelling.sync.mirror", "pandas", "httpcore2"),
    *("uvicorn.protocols.http.auto", "uvicorn.protocols.websockets.auto", "anyio._backends._asyncio"),
]


def keyword_of(number):
    return list(TOPICS)[number % len(TOPICS)]


class _Commands:
    """What the parent can ask of an instance, beside what a page can."""

    def __init__(self, service):
        self.service = service

    def is_open(self):
        return not self.service.why_closed()

    def unsynced(self):
        return self.service.pool.count_unsynced()

    def pull(self):
        self.service.pool.refresh()

    def add(self, numbers):
        store = self.service.store
        with store.transaction():
            return [support.add_memes(store, [one], keyword=keyword_of(one))[0] for one in numbers]

    def add_files(self, files):
        support.add_files(self.service.pool, *files)

    def decision(self, owner, token):
        return self.service.tokens.read_decision(owner, token)

    def era(self, annotator):
        return self.service.store.log.era(annotator)

    def counted_notes(self):
        return {vote.note for result in read_results(self.service.store) for vote in result.votes}

    def stop_saving(self):
        self.service.pool.mirror._lock.acquire()

    def save_early(self):
        self.service.pool.mirror.sync(quick=True)

    def stop_regular_saves(self):
        saver = self.service._saver
        saver._schedule = _SCHEDULE._replace(interval=10 * PATIENCE)
        wait_until(lambda: saver._due > time.monotonic() + PATIENCE, PATIENCE)


def _serve(home, hub_url, settings, pipe):
    support.point_client_at(hub_url, MonkeyPatch())
    utils.disable_progress_bars()
    logging.disable(logging.WARNING)
    repository.TIMEOUT_SECONDS, outgoing.SMALL_SHARDS = TIMEOUT, 6
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    pool = support.open_pool(home, hub_url, **settings)
    service = LabellingService(pool, NO_LIMITS._replace(schedule=_SCHEDULE, reports=10**9))
    service.start()
    commands, route = _Commands(service), Api(service, "127.0.0.1", Unread).route()
    with support.serving(route, middleware=[Middleware(SessionMiddleware, secret_key=SESSION_SECRET)]) as url:
        try:
            pipe.send(url)
            while True:
                # Python would not notice a signal that came just before an endless wait began.
                if pipe.poll(0.1):
                    command, values = pipe.recv()
                    pipe.send(getattr(commands, command)(*values))
        except (KeyboardInterrupt, EOFError):
            service.stop()


class Instance:
    def __init__(self, home, hub, settings):
        context = multiprocessing.get_context("forkserver")
        context.set_forkserver_preload(_PRELOADED)
        self.home = home
        self._pipe, theirs = context.Pipe()
        self.process = context.Process(target=_serve, args=(home, hub.url, settings, theirs), daemon=True)
        self.process.start()
        theirs.close()
        self._address = self._pipe.recv().removeprefix("http://")
        wait_until(lambda: self.ask("is_open"), PATIENCE)

    def ask(self, command, *values):
        self._pipe.send((command, values))
        return self._pipe.recv()

    def post(self, endpoint, headers, body=None):
        """Give the status and the reply. The body is a form, or a file."""
        content = body if isinstance(body, bytes) else json.dumps(body or {}).encode()
        with closing(HTTPConnection(self._address, timeout=PATIENCE)) as connection:
            try:
                connection.request("POST", f"{PREFIX}/{endpoint}", content, {"X-Meme-Models": "-"} | headers)
                response = connection.getresponse()
                return response.status, json.load(response)
            except HTTPException as error:
                raise ConnectionError("The reply was cut off") from error

    def end(self, by):
        {signal.SIGKILL: self.process.kill, signal.SIGTERM: self.process.terminate}[by]()
        self.process.join(PATIENCE / 3)
        assert not self.process.is_alive(), "the instance did not stop"
