"""Every labelling endpoint, in one table, behind one gate.

They are plain routes, outside Gradio's queue and file cache: a vote never waits behind a score, and a
picture has no address of its own.
"""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import anyio
from pydantic import ValidationError
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from meme_models.common.errors import MemeModelsError, first_problem
from meme_models.common.examples import example_paths
from meme_models.common.rates import Limiter
from meme_models.common.refusals import Closed, Forbidden, NotFound, Refused, SignedOut, TooFast
from meme_models.common.terminal import say
from meme_models.labelling import vocabulary
from meme_models.labelling.actions.annotator import AnnotatorActions
from meme_models.labelling.actions.owner import OwnerActions
from meme_models.labelling.actions.service import Account, LabellingService
from meme_models.labelling.importing.finds import find_files
from meme_models.labelling.importing.importer import CaptionsOnly, Importer, Scores
from meme_models.labelling.importing.uploads import MAX_UPLOAD_BYTES, Upload, Uploads
from meme_models.labelling.pool import Pool
from meme_models.labelling.queue.questions import MAX_TEXT, Form, practice_round
from meme_models.labelling.vocabulary import TOPICS
from meme_models.models.labels import ATTACKS, TARGETS
from meme_models.web.auth.sessions import Access, check_origin
from meme_models.web.routes import labelling_forms as forms
from meme_models.web.routes.rulings import Receipts, Ruled, Rulings, receive_ruled
from meme_models.web.server.http import EXPECTED_ERRORS, NO_STORE, error_reply, json_reply, stream_body

PREFIX = "/labelling/api"
MAX_BODY_BYTES = 2**20
_PATH = f"{PREFIX}/{{name:path}}"
ANYONE, ANNOTATOR, OWNER = "anyone", "annotator", "owner"
UP_TO_DATE = "anyone whose page knows who is signed in"
OWNER_OR_LOCAL = "an owner, or the local user who has not signed in"


@dataclass(frozen=True)
class Endpoint:
    """`handler` gets the form's fields after the request (for anyone), the account, or `OwnerActions`.

    A `slow` one may wait for the Hub or a fit, so it never uses the threads that take votes.
    """

    role: str
    form: type[Form]
    handler: Callable[..., Any]
    slow: bool = False


class Api:
    def __init__(
        self,
        service: LabellingService,
        host: str,
        scorer: Callable[[], Scores],
        examples: Sequence[Path] = (),
    ) -> None:
        self._service = service
        self._access = Access(service, host)
        for name in sorted(self._access.unknown_owners):
            say(f"MEME_MODELS_OWNERS names {name!r}, which is no account. Put commas between names.")
        self._annotating = annotating = AnnotatorActions(service)
        self._uploads = Uploads(service.pool, scorer)
        rulings = Rulings(service, scorer)
        self._examples = examples
        self._requests = Limiter(service.limits.requests)
        self._threads = {False: anyio.CapacityLimiter(8), True: anyio.CapacityLimiter(8)}
        self.endpoints = {
            "state": Endpoint(ANYONE, forms.Nothing, self._state),
            "sign-in": Endpoint(UP_TO_DATE, forms.SignIn, self._sign_in),
            "sign-out": Endpoint(UP_TO_DATE, forms.Nothing, self._access.sign_out),
            "signed-out": Endpoint(ANYONE, forms.Held, self._signed_out),
            "join": Endpoint(ANNOTATOR, forms.Nothing, annotating.join),
            "consent": Endpoint(ANNOTATOR, forms.Nothing, annotating.consent),
            "preferences": Endpoint(ANNOTATOR, forms.Preferences, annotating.set_preferences),
            "answers": Endpoint(ANNOTATOR, forms.Outbox, self._answers),
            "next": Endpoint(ANNOTATOR, forms.Next, self._next),
            "recalled": Endpoint(ANNOTATOR, forms.Held, annotating.recalled_cards),
            "picture": Endpoint(ANNOTATOR, forms.Leased, annotating.picture, slow=True),
            "withdraw": Endpoint(
                ANNOTATOR, forms.Nothing, lambda account: {"token": annotating.withdraw(account)}
            ),
            "owner/overview": Endpoint(OWNER, forms.Overview, OwnerActions.overview, slow=True),
            "owner/activity": Endpoint(OWNER, forms.Activity, self._activity, slow=True),
            "owner/memes": Endpoint(OWNER, forms.Browse, OwnerActions.memes, slow=True),
            "owner/picture": Endpoint(OWNER, forms.Meme, OwnerActions.picture, slow=True),
            "owner/rule": Endpoint(OWNER, forms.Decision, OwnerActions.rule),
            "owner/gold": Endpoint(OWNER, forms.Decision, OwnerActions.set_gold),
            "owner/dismiss": Endpoint(OWNER, forms.Meme, OwnerActions.dismiss_reports),
            "owner/take-down": Endpoint(OWNER, forms.Meme, OwnerActions.take_down),
            "owner/admit": Endpoint(OWNER, forms.Person, OwnerActions.admit),
            "owner/invite": Endpoint(OWNER, forms.Named, OwnerActions.invite),
            "owner/block": Endpoint(OWNER, forms.Block, OwnerActions.block),
            "owner/rules": Endpoint(OWNER, forms.Rules, OwnerActions.set_rules),
            "owner/guidelines": Endpoint(OWNER, forms.Guidelines, OwnerActions.set_guidelines),
            "owner/votes.csv": Endpoint(OWNER, forms.Nothing, OwnerActions.votes_csv, slow=True),
            "owner/examples": Endpoint(OWNER, forms.Nothing, self._add_examples, slow=True),
            "owner/upload": Endpoint(OWNER, forms.Upload, self._add_upload, slow=True),
            "rulings/add": Endpoint(OWNER_OR_LOCAL, Ruled, rulings.add, slow=True),
            "rulings/check": Endpoint(OWNER_OR_LOCAL, Receipts, rulings.check, slow=True),
        }

    def route(self) -> Route:
        return Route(_PATH, self._serve, methods=["POST"])

    async def _serve(self, request: Request) -> Response:
        endpoint = self.endpoints.get(request.path_params["name"])
        if self._service.pool.config.zero_gpu:
            from meme_models.web.server import gradio_adapter

            gradio_adapter.set_current_request(request)
        try:
            check_origin(request)
            if endpoint is None:
                raise NotFound("There is no such endpoint.")
            caller = await anyio.to_thread.run_sync(
                self._caller, endpoint, request, limiter=self._threads[False]
            )
            if endpoint.form is forms.Upload:
                fields = await self._receive(request)
            elif endpoint.form is Ruled:
                fields = await receive_ruled(request)
            else:
                fields = dict(endpoint.form.model_validate(await _json(request)))
            result = await anyio.to_thread.run_sync(
                lambda: endpoint.handler(caller, **fields), limiter=self._threads[endpoint.slow]
            )
        except ValidationError as error:
            return error_reply(Refused(first_problem(error)))
        except EXPECTED_ERRORS as error:
            return error_reply(error, otherwise=503)
        except OSError as error:
            return error_reply(MemeModelsError(f"The server could not use its disk: {error.strerror}."), 507)
        if isinstance(result, bytes):
            return Response(
                result, 200, NO_STORE, "image/webp" if result.startswith(b"RIFF") else "image/jpeg"
            )
        if isinstance(result, str):
            return Response(result.encode("utf-8-sig"), 200, NO_STORE, "text/csv")
        return json_reply(result or {})

    def _caller(self, endpoint: Endpoint, request: Request) -> Request | Account | OwnerActions:
        """The gate. It runs before any of the body is read."""
        if endpoint.role == ANYONE:
            return request
        if endpoint.role == UP_TO_DATE:
            if session := self._access.session(request):
                self._access.check_person(request, session.account)
            return request
        self._access.check_open(request)
        signed_in = self._access.account(request)
        account = signed_in or (self._access.local_owner if endpoint.role == OWNER_OR_LOCAL else None)
        if account is None:
            raise SignedOut("Please sign in first.")
        self._access.check_person(request, signed_in)
        if not self._requests.allow(account.id):
            raise TooFast("That is too many requests. Please wait a moment.")
        return account if endpoint.role == ANNOTATOR else OwnerActions(self._service, account)

    def _state(self, request: Request) -> dict[str, Any]:
        signed_in = self._access.signed_in(request)
        try:
            self._access.check_open(request)
            account = self._access.account(request)
            me = account and self._annotating.me(account)
        except Closed as reason:
            return {"closed": str(reason), "signed_in": signed_in}
        questions = ("labels", "modalities", "meme_types", "skip_reasons", "report_reasons")
        lists = {"targets": TARGETS, "attacks": ATTACKS, "topics": TOPICS}
        return {
            "sign_in": self._access.mode,
            "signed_in": signed_in,
            "me": me,
            "may_rule": account.owner if account else bool(self._access.local_owner),
            "on_hub": self._service.saving()["on_hub"],
            "examples": self._offers_examples(),
            "words": {name: getattr(vocabulary, name.upper()) for name in questions} | lists,
            "practice": practice_round(),
            "max_text": MAX_TEXT,
        }

    def _sign_in(self, request: Request, name: str, password: str) -> dict[str, str]:
        self._access.check_open(request)
        return {"token": self._access.sign_in(request, name, password)}

    def _signed_out(self, _: Request, tokens: list[str]) -> dict[str, list[str]]:
        return {"statuses": [self._access.sign_outs.take(ending) for ending in tokens]}

    def _answers(self, account: Account, outbox: list[object]) -> dict[str, Any]:
        return {
            "receipts": self._annotating.submit(account, outbox),
            "trouble": bool(self._service.saving()["problem"]),
            "choices": self._annotating.choices(account),
        }

    def _next(self, account: Account, outbox: list[object], avoid: list[str]) -> dict[str, Any]:
        with self._service.store.transaction():
            answered = self._answers(account, outbox)
            try:
                return answered | self._annotating.next_cards(account, avoid)
            except Forbidden as reason:
                return answered | {"stopped": str(reason)}

    def _activity(self, managing: OwnerActions, afresh: bool, sent: list[str]) -> dict[str, Any]:
        # In this order, an import that ends in between is counted as waiting or as unsaved, never as neither.
        return {"uploads": self._uploads.state(afresh, sent), "saving": managing.saving()}

    def _offers_examples(self) -> bool:
        return (
            bool(self._examples) and not self._service.pool.mirror and not self._service.store.memes.count()
        )

    def _add_examples(self, _: OwnerActions) -> None:
        if not self._offers_examples():
            raise Refused("The examples are only for an empty pool on your own computer.")
        with Importer(self._service.pool, CaptionsOnly) as importer:
            importer.add((find for path in self._examples for find in find_files(path)), keyword="example")

    def _add_upload(self, _: OwnerActions, upload: Upload) -> None:
        self._uploads.add(upload)

    async def _receive(self, request: Request) -> dict[str, Upload]:
        """The body is the file itself, and the form is in the query."""
        upload = Upload(**dict(forms.Upload.model_validate(dict(request.query_params))))
        with self._uploads.receiving(upload) as file:
            await _copy(request, file.write, MAX_UPLOAD_BYTES)
        return {"upload": upload}


@contextmanager
def labelling_route(
    host: str, scorer: Callable[[], Scores]
) -> Iterator[tuple[Route, LabellingService | None]]:
    """Leaving the context saves what is pending. A broken pool leaves the other tabs working."""
    try:
        service = LabellingService(Pool())
    except (MemeModelsError, OSError) as error:
        say(f"Labelling is off. {error}")
        off = Closed("Labelling is off, because its pool could not be opened. The server's log says why.")
        yield Route(_PATH, lambda _: error_reply(off), methods=["POST"]), None
        return
    service.start()
    try:
        yield Api(service, host, scorer, example_paths()).route(), service
    finally:
        service.stop()


async def _copy(request: Request, write: Callable[[bytes], object], limit: int) -> None:
    async for chunk in stream_body(request, limit, f"That is over the limit of {limit >> 20} MB."):
        write(chunk)


async def _json(request: Request) -> object:
    body = bytearray()
    await _copy(request, body.extend, MAX_BODY_BYTES)
    try:
        return json.loads(body or b"{}")
    except (ValueError, RecursionError) as error:
        raise Refused("The request is not JSON, or is nested too deeply.") from error
