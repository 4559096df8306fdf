"""How results and refusals go out over HTTP."""

import asyncio
import json
from collections.abc import AsyncGenerator

from pydantic import ValidationError
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from meme_models.common.errors import MemeModelsError, first_problem
from meme_models.common.refusals import Refused, TooLarge, Unfinished

NO_STORE = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}
# What a route catches and hands to `refusal`. Anything else is a bug, and gets a 500.
EXPECTED_ERRORS = (MemeModelsError, ValidationError, ClientDisconnect)


def json_reply(content: object, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    return Response(json.dumps(content), status, NO_STORE | (headers or {}), "application/json")


def error_reply(error: Exception, otherwise: int = 400) -> Response:
    message, status = message_and_status(error, otherwise)
    return json_reply({"error": message}, status, retry_headers(error))


def retry_headers(error: Exception) -> dict[str, str]:
    return {"Retry-After": str(error.retry_after)} if isinstance(error, Refused) and error.retry_after else {}


def message_and_status(error: Exception, otherwise: int = 400) -> tuple[str, int]:
    """`otherwise` is the status of an error that has none of its own, such as a bad file or a Hub outage."""
    if isinstance(error, ValidationError):
        error = Refused(first_problem(error))
    elif isinstance(error, ClientDisconnect):
        error = Refused("The request was cut off.")
    # A message may quote half an emoji from the request, which is not valid text.
    return str(error).encode(errors="replace").decode(), error.status if isinstance(
        error, Refused
    ) else otherwise


async def stream_body(request: Request, limit: int, complaint: str) -> AsyncGenerator[bytes, None]:
    """The body, cut off at the limit whether or not its length was declared."""
    if int(request.headers.get("content-length", 0)) > limit:
        raise TooLarge(complaint)
    size = 0
    async for chunk in request.stream():
        size += len(chunk)
        if size > limit:
            raise TooLarge(complaint)
        yield chunk


async def read_body(request: Request, limit: int, complaint: str, seconds: float) -> bytes:
    async def read() -> bytes:
        return b"".join([chunk async for chunk in stream_body(request, limit, complaint)])

    try:
        return await asyncio.wait_for(read(), seconds)
    except asyncio.TimeoutError:
        raise Unfinished(f"The request took more than {seconds} seconds to arrive.") from None
