"""The API's routes and errors. They are matched before Gradio's, which has an `/openapi.json` of its own."""

import asyncio
import json
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from meme_models.common.refusals import Busy, NotFound, Refused
from meme_models.scoring.rows import detail_cells
from meme_models.sources.files import NamedBytes, UnreadableFile
from meme_models.web.auth.callers import Caller
from meme_models.web.inference.options import parse_options
from meme_models.web.inference.service import ScoringService
from meme_models.web.routes.api import stream
from meme_models.web.routes.api.moderation import moderate, receive_messages
from meme_models.web.routes.api.openapi import docs_page, openapi_document
from meme_models.web.routes.api.schemas import ErrorReply, Health, ReplyTypes, ScoreForm, reply_types
from meme_models.web.server.http import EXPECTED_ERRORS, json_reply, message_and_status, retry_headers
from meme_models.web.server.limits import LimitedEndpoint
from meme_models.web.server.uploads import receive_form

_ERROR_CODES = {
    401: "invalid_api_key",
    404: "unknown_url",
    413: "request_too_large",
    429: "rate_limit_exceeded",
    503: "server_busy",
}


def api_routes(service: ScoringService) -> list[Route]:
    """Make the routes under `/v1`, the health check and the documentation."""

    def post(path: str, read: Callable[[Request], Awaitable[Any]], answer: Callable[..., Any]) -> Route:
        timing, identify = partial(service.metrics.timing, path), service.callers.from_api
        answer = partial(answer, service, replies)
        limited = LimitedEndpoint(
            timing, service.canceller, service.scoring, identify, read, answer, _error_reply
        )
        return Route(path, limited, methods=["POST"])

    def get(path: str, answer: Callable[[ScoringService, Request], Awaitable[Response]]) -> Route:
        async def endpoint(request: Request) -> Response:
            try:
                with service.metrics.timing(path):
                    return await answer(service, request)
            except EXPECTED_ERRORS as error:
                return _error_reply(error)

        return Route(path, endpoint)

    receive_meme = partial(
        receive_form, file_field="file", fields=ScoreForm.model_json_schema()["properties"]
    )
    replies = reply_types(service.models.policy)
    document = openapi_document(list(service.models.about), service.models.policy, replies)
    return [
        post("/v1/score", receive_meme, _score),
        post("/v1/moderations", receive_messages, moderate),
        get("/v1/decisions", stream.decisions),
        get("/metrics", stream.metrics),
        Route("/v1/{rest:path}", _no_such_route, methods=["GET", "POST", "PUT", "PATCH", "DELETE"]),
        Route("/moderations", _no_such_route, methods=["POST"]),
        Route("/health", partial(_health, service)),
        Route("/openapi.json", lambda _: json_reply(document)),
        Route("/docs", lambda _: docs_page(document)),
    ]


async def _score(
    service: ScoringService, replies: ReplyTypes, form: tuple[NamedBytes, dict[str, str]], caller: Caller
) -> Response:
    """Answer `/v1/score` with the row of the form's meme, and queue that if it is asked to."""
    file, fields = form
    options = parse_options(json.dumps(fields), ScoreForm)
    pool = await asyncio.to_thread(stream.check_queue, service, caller) if options.queue else None
    await service.charge_file(service.scoring, caller, options, file)
    scored = await service.score_with_opinion(file, options, caller)
    reply = detail_cells(service.models.policy, {}) | dict(scored.row)
    if options.ref is not None:
        reply["ref"] = options.ref
    if pool:
        reply["queued"] = await stream.queue_if_stopped(service, pool, file, scored, caller, options.ref)
    service.metrics.count("/v1/score", scored.result, caller)
    return json_reply(replies.score.model_validate(reply).model_dump(exclude_unset=True))


async def _health(service: ScoringService, _: Request) -> Response:
    """Answer `/health` with 200 once the served model has loaded, and with 503 until then."""
    loading = service.models.latest()
    if loading.done() and not loading.exception():
        return json_reply(Health(status="ok", model=service.models.name))
    health = Health(status="failed" if loading.done() else "loading", model=service.models.name)
    return json_reply(health, 503, retry_headers(Busy()))


async def _no_such_route(_: Request) -> Response:
    return _error_reply(
        NotFound(
            "This server has POST /v1/score and POST /v1/moderations, and GET /v1/decisions. See its /docs."
        )
    )


def _error_reply(error: Exception) -> Response:
    """Turn an error into a response in the shape that OpenAI's clients read."""
    message, status = message_and_status(error)
    refusal = "rate_limit_error" if status == 429 else "invalid_request_error"
    detail = {
        "message": message,
        "type": "server_error" if status >= 500 else refusal,
        "param": error.field if isinstance(error, Refused) else None,
        "code": "invalid_image" if isinstance(error, UnreadableFile) else _ERROR_CODES.get(status),
    }
    challenge = {"WWW-Authenticate": "Bearer"} if status == 401 else {}
    return json_reply(ErrorReply.model_validate({"error": detail}), status, retry_headers(error) | challenge)
