"""The API's routes and errors. They are matched before Gradio's, which has an `/openapi.json` of its own."""

from functools import partial

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from meme_models.common.refusals import Busy, NotFound, Refused
from meme_models.scoring.rows import detail_cells
from meme_models.sources.files import NamedBytes, UnreadableFile
from meme_models.web.auth.callers import Caller
from meme_models.web.inference.options import Options, make_options
from meme_models.web.inference.service import ScoringService
from meme_models.web.routes.api.moderation import moderate, receive_messages
from meme_models.web.routes.api.openapi import docs_page, openapi_document
from meme_models.web.routes.api.schemas import ErrorReply, Health, ReplyTypes, reply_types
from meme_models.web.server.http import json_reply, message_and_status, retry_headers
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
    limited = partial(
        LimitedEndpoint, service.canceller, service.scoring, service.callers.from_api, on_error=_error_reply
    )
    receive_meme = partial(receive_form, file_field="file", fields=Options.model_json_schema()["properties"])
    replies = reply_types(service.models.policy)
    document = openapi_document(list(service.models.about), service.models.policy, replies)
    return [
        Route("/v1/score", limited(receive_meme, partial(_score, service, replies)), methods=["POST"]),
        Route(
            "/v1/moderations",
            limited(receive_messages, partial(moderate, service, replies)),
            methods=["POST"],
        ),
        Route("/v1/{rest:path}", _no_such_route, methods=["GET", "POST", "PUT", "PATCH", "DELETE"]),
        Route("/moderations", _no_such_route, methods=["POST"]),
        Route("/health", partial(_health, service)),
        Route("/openapi.json", lambda _: json_reply(document)),
        Route("/docs", lambda _: docs_page(document)),
    ]


async def _score(
    service: ScoringService, replies: ReplyTypes, form: tuple[NamedBytes, dict[str, str]], caller: Caller
) -> Response:
    """Answer `/v1/score` with the row of the form's meme."""
    file, fields = form
    options = make_options(**fields)
    await service.charge(service.scoring, caller, [options])
    scored = await service.score_with_opinion(file, options, caller)
    return json_reply(
        replies.score.model_validate(detail_cells(service.models.policy, {}) | dict(scored.row))
    )


async def _health(service: ScoringService, _: Request) -> Response:
    """Answer `/health` with 200 once the served model has loaded, and with 503 until then."""
    loading = service.models.latest()
    if loading.done() and not loading.exception():
        return json_reply(Health(status="ok", model=service.models.name))
    health = Health(status="failed" if loading.done() else "loading", model=service.models.name)
    return json_reply(health, 503, retry_headers(Busy()))


async def _no_such_route(_: Request) -> Response:
    return _error_reply(NotFound("This server has POST /v1/score and POST /v1/moderations. See its /docs."))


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
