"""The labelling endpoints, in one table, behind one access check.

They are plain routes, outside Gradio's queue and file cache: a vote never waits behind a score, and a
picture has no address of its own.
"""

import json
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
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
from meme_models.labelling.actions.annotator import AnnotatorActions
from meme_models.labelling.actions.owner import OwnerActions
from meme_models.labelling.actions.service import Account, LabellingService
from meme_models.labelling.importing.finds import find_files
from meme_models.labelling.importing.importer import CaptionsOnly, Importer, Scores, scorer_for
from meme_models.labelling.importing.uploads import MAX_UPLOAD_BYTES, Upload, Uploads
from meme_models.labelling.pool import Pool
from meme_models.labelling.queue.questions import MAX_TEXT, Form, check_label, page_questions
from meme_models.policies import HATE
from meme_models.sources.kinds import is_clip
from meme_models.web.auth.sessions import Access, check_origin, check_person
from meme_models.web.inference.models import ServedModels
from meme_models.web.routes import labelling_forms as forms
from meme_models.web.routes.rulings import Rulings
from meme_models.web.routes.shared_queue import SharedQueue
from meme_models.web.server.http import EXPECTED_ERRORS, NO_STORE, error_reply, json_reply, stream_body
from meme_models.web.server.uploads import receive_upload

PREFIX = "/labelling/api"
MAX_BODY_BYTES = 2**20
_PATH = f"{PREFIX}/{{name:path}}"
ANYONE, ANNOTATOR, OWNER = "anyone", "annotator", "owner"
UP_TO_DATE = "anyone whose page knows who is signed in"
OWNER_OR_LOCAL = "an owner, or the local user who has not signed in"


@dataclass(frozen=True)
class Endpoint:
    """Who may call an endpoint, the form of its body, and its handler.

    The handler gets what `Api._authorise` returns, and then the form's fields. A `slow` one may wait for
    the Hub or a fit, so it never uses the threads that take votes.
    """

    role: str
    form: type[Form]
    handler: Callable[..., Any]
    slow: bool = False


class Api:
    """The labelling API of one pool, which the Label and Manage tabs call."""

    def __init__(
        self,
        service: LabellingService,
        host: str,
        scorer: Callable[[], Scores],
        examples: Sequence[Path] = (),
        served: ServedModels | None = None,
    ) -> None:
        self.service = service
        self.access = Access(service, host)
        for name in sorted(self.access.unknown_owners):
            say(f"MEME_MODELS_OWNERS names {name!r}, which is no account. Put commas between names.")
        self._annotator = annotator = AnnotatorActions(service)
        self._uploads = uploads = Uploads(service.pool, scorer)
        rulings, shared_queue = Rulings(service, scorer), SharedQueue(service, served)
        self._examples = examples
        self._requests = Limiter(service.limits.requests)
        self._threads = {False: anyio.CapacityLimiter(8), True: anyio.CapacityLimiter(8)}
        self.endpoints = {
            "state": Endpoint(ANYONE, forms.Nothing, self._state),
            "sign-in": Endpoint(UP_TO_DATE, forms.SignIn, self._sign_in),
            "sign-out": Endpoint(UP_TO_DATE, forms.Nothing, self.access.sign_out),
            "signed-out": Endpoint(ANYONE, forms.Held, self._end_sessions),
            "join": Endpoint(ANNOTATOR, forms.Nothing, annotator.join),
            "consent": Endpoint(ANNOTATOR, forms.Consent, annotator.consent),
            "preferences": Endpoint(ANNOTATOR, forms.Preferences, annotator.set_preferences),
            "answers": Endpoint(ANNOTATOR, forms.Outbox, self._submit_answers),
            "next": Endpoint(ANNOTATOR, forms.Next, self._submit_and_get_next),
            "recalled": Endpoint(ANNOTATOR, forms.Held, annotator.recalled_cards),
            "picture": Endpoint(ANNOTATOR, forms.Leased, annotator.picture, slow=True),
            "withdraw": Endpoint(
                ANNOTATOR, forms.Nothing, lambda account: {"token": annotator.withdraw(account)}
            ),
            "owner/overview": Endpoint(OWNER, forms.Overview, OwnerActions.overview, slow=True),
            "owner/activity": Endpoint(OWNER, forms.Activity, self._activity, slow=True),
            "owner/memes": Endpoint(OWNER, forms.Browse, OwnerActions.memes, slow=True),
            "owner/picture": Endpoint(OWNER_OR_LOCAL, forms.Meme, OwnerActions.picture, slow=True),
            "owner/rule": Endpoint(OWNER, forms.Decision, OwnerActions.rule),
            "owner/gold": Endpoint(OWNER, forms.Decision, OwnerActions.set_gold),
            "owner/share": Endpoint(OWNER, forms.Meme, OwnerActions.share),
            "owner/history.csv": Endpoint(OWNER_OR_LOCAL, forms.AnyMeme, OwnerActions.history_csv, slow=True),
            "owner/dismiss": Endpoint(OWNER, forms.Meme, OwnerActions.dismiss_reports),
            "owner/take-down": Endpoint(OWNER, forms.Meme, OwnerActions.take_down),
            "owner/admit": Endpoint(OWNER, forms.Person, OwnerActions.admit),
            "owner/invite": Endpoint(OWNER, forms.Named, OwnerActions.invite),
            "owner/block": Endpoint(OWNER, forms.Block, OwnerActions.block),
            "owner/rules": Endpoint(OWNER, forms.Rules, OwnerActions.set_rules),
            "owner/guidelines": Endpoint(OWNER, forms.Guidelines, OwnerActions.set_guidelines),
            "owner/policy-preview": Endpoint(OWNER, forms.PolicyFile, OwnerActions.preview_policy, slow=True),
            "owner/policy": Endpoint(OWNER, forms.PolicyFile, OwnerActions.set_policy, slow=True),
            "owner/votes.csv": Endpoint(OWNER, forms.Nothing, OwnerActions.votes_csv, slow=True),
            "owner/examples": Endpoint(OWNER, forms.Nothing, self._add_examples, slow=True),
            "owner/upload": Endpoint(OWNER, forms.Upload, lambda _, upload: uploads.add(upload), slow=True),
            "queue/sync": Endpoint(OWNER_OR_LOCAL, forms.Sync, shared_queue.sync, slow=True),
            "queue/figures": Endpoint(OWNER, forms.Nothing, shared_queue.figures),
            "rulings/add": Endpoint(OWNER_OR_LOCAL, forms.Ruled, rulings.add, slow=True),
            "rulings/check": Endpoint(OWNER_OR_LOCAL, forms.Receipts, rulings.check, slow=True),
        }

    def route(self) -> Route:
        """Make the one route that serves every endpoint."""
        return Route(_PATH, self._handle, methods=["POST"])

    async def _handle(self, request: Request) -> Response:
        """Check a request's access, read its form, run its handler on a thread, and send the result."""
        endpoint = self.endpoints.get(request.path_params["name"])
        if self.service.pool.config.zero_gpu:
            from meme_models.web.server import gradio_adapter

            gradio_adapter.set_current_request(request)
        try:
            check_origin(request)
            if endpoint is None:
                raise NotFound("There is no such endpoint.")
            caller = await anyio.to_thread.run_sync(
                self._authorise, endpoint, request, limiter=self._threads[False]
            )
            fields = await self._read_fields(request, endpoint.form)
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
            kind = (
                "video/mp4"
                if is_clip(result)
                else "image/webp"
                if result.startswith(b"RIFF")
                else "image/jpeg"
            )
            return Response(result, 200, NO_STORE, kind)
        if isinstance(result, str):
            return Response(result.encode("utf-8-sig"), 200, NO_STORE, "text/csv")
        return json_reply(result or {})

    def _authorise(self, endpoint: Endpoint, request: Request) -> Request | Account | OwnerActions:
        """Refuse a caller who lacks the endpoint's role, and give the handler's first argument.

        That is the request for an open endpoint, the account for an annotator's, and else `OwnerActions`.
        It runs before any of the body is read.
        """
        if endpoint.role == ANYONE:
            return request
        if endpoint.role == UP_TO_DATE:
            if session := self.access.session(request):
                check_person(request, session)
            return request
        self.access.check_open(request)
        session = self.access.session(request)
        signed_in = session.account if session else None
        account = signed_in or (self.access.local_owner if endpoint.role == OWNER_OR_LOCAL else None)
        if account is None:
            raise SignedOut("Please sign in first.")
        check_person(request, session)
        if not self._requests.allow(account.id):
            raise TooFast("That is too many requests. Please wait a moment.")
        return account if endpoint.role == ANNOTATOR else OwnerActions(self.service, account)

    def _state(self, request: Request) -> dict[str, Any]:
        """Give what the labelling tabs need to start: who is signed in, their rights, and the questions."""
        signed_in = self.access.signed_in(request)
        try:
            self.access.check_open(request)
            account = self.access.account(request)
            me = account and self._annotator.me(account)
        except Closed as reason:
            return {"closed": str(reason), "signed_in": signed_in}
        current = self.service.store.policies().current
        may_rule = account.owner if account else bool(self.access.local_owner)
        return {
            "sign_in": self.access.mode,
            "signed_in": signed_in,
            "me": me,
            "may_rule": may_rule,
            "has_queue": may_rule
            and bool(self.service.pool.config.api_keys or self.service.store.queue.outcomes()),
            "on_hub": self.service.saving()["on_hub"],
            "examples": self._offers_examples(),
            "words": page_questions(current.policy),
            "version": current.number,
            "max_text": MAX_TEXT,
        }

    def _sign_in(self, request: Request, name: str, password: str) -> dict[str, str]:
        """Sign a person in, and give their session token."""
        self.access.check_open(request)
        return {"token": self.access.sign_in(request, name, password)}

    def _end_sessions(self, _: Request, tokens: list[str]) -> dict[str, list[str]]:
        """End the sessions of these sign-out tokens, and give the status of each."""
        return {"statuses": [self.access.end_session(ending) for ending in tokens]}

    def _submit_answers(self, account: Account, outbox: list[object]) -> dict[str, Any]:
        """Record an annotator's pending answers, and give a receipt for each."""
        return {
            "receipts": self._annotator.submit(account, outbox),
            "trouble": bool(self.service.saving()["problem"]),
            "choices": self._annotator.choices(account),
        }

    def _submit_and_get_next(
        self, account: Account, outbox: list[object], avoid: list[str]
    ) -> dict[str, Any]:
        """Record an annotator's pending answers and give their next memes, in one transaction."""
        with self.service.store.transaction():
            answered = self._submit_answers(account, outbox)
            try:
                return answered | self._annotator.next_cards(account, avoid)
            except Forbidden as reason:
                return answered | {"stopped": str(reason)}

    def _activity(self, owner: OwnerActions, afresh: bool, sent: list[str]) -> dict[str, Any]:
        """Report the progress of the owner's uploads, and of saving to the Hub."""
        # In this order, an import that ends in between is counted as waiting or as unsaved, never as neither.
        return {"uploads": self._uploads.state(afresh, sent), "saving": owner.saving()}

    def _offers_examples(self) -> bool:
        """Tell whether the example memes may be imported: only into an empty pool with no Hub dataset."""
        return bool(self._examples) and not self.service.pool.mirror and not self.service.store.memes.count()

    def _add_examples(self, _: OwnerActions) -> None:
        """Import the example memes into an empty local pool."""
        if not self._offers_examples():
            raise Refused("The examples are only for an empty pool on your own computer.")
        with Importer(self.service.pool, CaptionsOnly) as importer:
            importer.add((find for path in self._examples for find in find_files(path)), keyword="example")

    async def _read_fields(self, request: Request, form: type[Form]) -> dict[str, Any]:
        """Read and validate a request's body, as keyword arguments for its handler."""
        if form is forms.Ruled:
            picture, options = await receive_upload(request)
            return {"file": picture, **dict(form.model_validate_json(options))}
        if form is forms.Upload:
            # The body is the file itself, and the form is in the query.
            upload = Upload(**dict(form.model_validate(dict(request.query_params))))
            await anyio.to_thread.run_sync(
                lambda: check_label(self.service.store.policy(), upload.noisy_label)
            )
            with self._uploads.receiving(upload) as file:
                await _copy_body(request, file.write, MAX_UPLOAD_BYTES)
            return {"upload": upload}
        body = bytearray()
        await _copy_body(request, body.extend, MAX_BODY_BYTES)
        try:
            fields = json.loads(body or b"{}")
        except (ValueError, RecursionError) as error:
            raise Refused("The request is not JSON, or is nested too deeply.") from error
        return dict(form.model_validate(fields))


@contextmanager
def labelling_route(
    host: str, scorer: Callable[[], Scores], served: ServedModels | None = None
) -> Iterator[tuple[Route, Api | None]]:
    """Open the pool, and yield its route and its API. Leaving the context saves what is pending.

    `served` has the scorer's model.
    If the pool cannot be opened there is no API and the route answers 503, so the other tabs still work.
    """
    try:
        service = LabellingService(Pool())
    except (MemeModelsError, OSError) as error:
        say(f"Labelling is off. {error}")
        off = Closed("Labelling is off, because its pool could not be opened. The server's log says why.")
        yield Route(_PATH, lambda _: error_reply(off), methods=["POST"]), None
        return
    service.start()
    threading.Thread(target=service.upkeep.run, args=[lambda: not service.why_closed()], daemon=True).start()
    try:
        policy = served.policy if served else HATE
        api = Api(service, host, partial(scorer_for, service.pool, policy, scorer), example_paths(), served)
        yield api.route(), api
    finally:
        service.upkeep.stop()
        service.stop()


async def _copy_body(request: Request, write: Callable[[bytes], object], limit: int) -> None:
    """Pass each chunk of a request's body to `write`, and refuse a body of over `limit` bytes."""
    async for chunk in stream_body(request, limit, f"That is over the limit of {limit >> 20} MB."):
        write(chunk)
