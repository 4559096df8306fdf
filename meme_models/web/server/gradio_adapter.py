"""Wrap all that we use of Gradio beyond its documented API, and guard its routes.

`static/shared/gradio.js` and `gradio.css` do the same for its markup. Before allowing a new minor version
in requirements.txt, run tests/web/test_gradio_adapter.py, which names whatever has moved.
"""

import json
import re
from collections.abc import Container

import gradio as gr
from gradio import http_server, utils
from gradio.context import LocalContext
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from meme_models.common.refusals import NotFound, Refused, Unfinished
from meme_models.web.server.http import json_reply, message_and_status, read_body
from meme_models.web.server.uploads import MAX_FIELD_BYTES, NOT_AN_UPLOAD, UPLOAD_SECONDS

API_PREFIX = "/gradio_api/"
# A route of ours answers here, ahead of Gradio's, which would write each upload to disk.
UPLOAD_PATH = f"{API_PREFIX}upload"

_TOO_LARGE = f"The request is over the limit of {MAX_FIELD_BYTES >> 10} kB, apart from its upload."
_GUARDED = re.compile(r"/gradio_api/|/login/?$")
_NEEDED = re.compile(
    r"/login/?|/gradio_api/(info|openapi\.json|app_id|user|login_check|startup-events|theme\.css|cancel|reset"
    r"|queue/(join|data|status)|(heartbeat|call)/[^=]+|file=/[^:]+\.svg)/?"
)


def is_guarded(path: str) -> bool:
    """Tell whether a path is one of Gradio's routes that take a body or name a file."""
    return path != UPLOAD_PATH and bool(_GUARDED.match(path))


def is_needed(path: str) -> bool:
    """Tell whether the page or a client uses this guarded route. The others are closed."""
    return bool(_NEEDED.fullmatch(path))


def default_host() -> str:
    """Give the address that Gradio listens on when it is given no host."""
    return http_server.LOCALHOST_NAME


def on_space() -> bool:
    """Tell whether Gradio sees a Hugging Face Space. Elsewhere it signs everyone in as the operator."""
    return bool(utils.get_space())


def upload_folder() -> str:
    """Give Gradio's upload folder. It passes a file's path to a function only if it lies there."""
    return utils.get_upload_folder()


def forget_upload(page: gr.Blocks, path: object) -> None:
    """Remove a path from Gradio's list of temporary files, which would otherwise grow for ever."""
    for noted in page.temp_file_sets:
        noted.discard(path)


def current_request() -> Request:
    """Give the HTTP request behind the `gr.api` call that is running."""
    return LocalContext.request.get().request


def set_current_request(request: Request) -> None:
    """Make this Gradio's current request, where ZeroGPU finds the visitor whose quota to spend."""
    LocalContext.request.set(gr.Request(request))


def set_current_page(page: gr.Blocks) -> None:
    """Make this Gradio's current app, so that ZeroGPU's forked worker closes the sockets that it inherits."""
    LocalContext.blocks.set(page)


async def client_disconnected(page: gr.Blocks) -> bool:
    """Tell whether the client of the running `gr.api` call has gone. Gradio would let the call run on."""
    call = page._queue.event_ids_to_events.get(LocalContext.event_id.get())
    return call is not None and not call.alive


def client_error_reply(error: Exception) -> Response:
    """Turn an error into a 422 response, the only kind whose message `gradio_client` shows."""
    message, _ = message_and_status(error)
    detail = {"__type__": "validate", "is_valid": False, "parameter_name": "request", "message": message}
    return json_reply({"detail": [detail]}, 422)


class GradioGuard:
    """ASGI middleware for Gradio's own routes, which would fetch any URL and take a body of any size.

    It closes the routes that we do not need, and checks the body sent to the rest.
    """

    def __init__(self, app: ASGIApp, uploads: Container[str]) -> None:
        self._app = app
        self._uploads = uploads

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Refuse a request to a closed route or with a bad body, and pass any other on to the app."""
        path = scope.get("path", "").removeprefix(scope.get("root_path", ""))
        if scope["type"] != "http" or not is_guarded(path):
            return await self._app(scope, receive, send)
        if not is_needed(path):
            return await json_reply({"detail": "Not Found"}, NotFound.status)(scope, receive, send)
        try:
            body = await read_body(Request(scope, receive), MAX_FIELD_BYTES, _TOO_LARGE, UPLOAD_SECONDS)
            if body and path.startswith(API_PREFIX):
                self._check_files(body)
        except (ClientDisconnect, Unfinished):
            reply = json_reply({"detail": "The request was not finished."}, Unfinished.status)
            return await reply(scope, receive, send)
        except Refused as refusal:
            return await client_error_reply(refusal)(scope, receive, send)
        unread: list[Message] = [{"type": "http.request", "body": body}]

        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        return await self._app(scope, replay, send)

    def _check_files(self, body: bytes) -> None:
        """Refuse a JSON body that names any file but a held upload. Gradio fetches a `path` at any depth."""

        def check(found: dict[str, object]) -> dict[str, object]:
            if "path" in found and found["path"] not in self._uploads:
                raise Refused(NOT_AN_UPLOAD)
            return found

        try:
            json.loads(body, object_hook=check)
        except (ValueError, RecursionError):
            raise Refused("The request is not JSON.") from None
