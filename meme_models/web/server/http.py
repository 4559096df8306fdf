"""Read request bodies within a limit, and turn results and errors into responses."""

import asyncio
import json
from collections.abc import AsyncGenerator

from pydantic import BaseModel
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from meme_models.common.errors import MemeModelsError
from meme_models.common.refusals import Refused, TooLarge, Unfinished

NO_STORE = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}
# What a route catches and hands to `error_reply`. Anything else is a bug, and gets a 500.
EXPECTED_ERRORS = (MemeModelsError, ClientDisconnect)


def json_reply(content: object, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    """Make a JSON response, of plain data or a pydantic model, that no cache may store."""
    body = json.dumps(content, default=BaseModel.model_dump)
    return Response(body, status, NO_STORE | (headers or {}), "application/json")


def error_reply(error: Exception, otherwise: int = 400) -> Response:
    """Turn an error into the `{"error": message}` response that the page reads."""
    message, status = message_and_status(error, otherwise)
    return json_reply({"error": message}, status, retry_headers(error))


def retry_headers(error: Exception) -> dict[str, str]:
    """Give the `Retry-After` header for an error that waiting will cure, and else no headers."""
    return {"Retry-After": str(error.retry_after)} if isinstance(error, Refused) and error.retry_after else {}


def message_and_status(error: Exception, otherwise: int = 400) -> tuple[str, int]:
    """Give an error's message and HTTP status. `otherwise` is for one with no status, such as a bad file."""
    if isinstance(error, ClientDisconnect):
        error = Refused("The request was cut off.")
    status = error.status if isinstance(error, Refused) else otherwise
    # A message may quote half an emoji from the request, which is not valid text.
    return str(error).encode(errors="replace").decode(), status


async def stream_body(request: Request, limit: int, too_large: str) -> AsyncGenerator[bytes, None]:
    """Yield a request's body in chunks. Past `limit` bytes, declared or not, raise `TooLarge(too_large)`."""
    if int(request.headers.get("content-length", 0)) > limit:
        raise TooLarge(too_large)
    size = 0
    async for chunk in request.stream():
        size += len(chunk)
        if size > limit:
            raise TooLarge(too_large)
        yield chunk


async def read_body(request: Request, limit: int, too_large: str, seconds: float) -> bytes:
    """Read a request's whole body, and refuse it if it exceeds `limit` bytes or takes over `seconds`."""

    async def read() -> bytes:
        return b"".join([chunk async for chunk in stream_body(request, limit, too_large)])

    try:
        return await asyncio.wait_for(read(), seconds)
    except asyncio.TimeoutError:
        raise Unfinished(f"The request took more than {seconds} seconds to arrive.") from None
