"""The routes of the owner's one-use sign-in link, and `/logout`."""

import asyncio
import hmac
import secrets
from pathlib import Path

from starlette.requests import Request
from starlette.responses import FileResponse, RedirectResponse, Response
from starlette.routing import Route

from meme_models.common.refusals import SignedOut
from meme_models.web.auth.sessions import Access, check_origin
from meme_models.web.server.http import EXPECTED_ERRORS, NO_STORE, error_reply, json_reply, read_body

_PAGE = Path(__file__).parents[1] / "static" / "owner_link" / "index.html"
_POLICY = {"Content-Security-Policy": "default-src 'self'; style-src 'unsafe-inline'; frame-ancestors 'none'"}
_MAX_BODY_BYTES, _BODY_SECONDS = 1024, 10
_WRONG_LINK = (
    "This link is incomplete, has been used, or is from before a restart. "
    "Open the one that meme-models serve printed last."
)


class OwnerLink:
    """The sign-in link that `serve` prints for the owner of a server with API keys and no accounts.

    Its secret is in the URL's fragment, which reaches no server or proxy, and the page posts it for a
    session. It works once, so a browser's history is of no use. Only the event loop changes it.
    """

    def __init__(self, access: Access) -> None:
        self._access = access
        self._secret = secrets.token_urlsafe(32)
        self._app_url = ""

    def routes(self) -> list[Route]:
        """Make the routes that serve the sign-in page and take its secret."""
        return [
            Route("/sign-in", lambda _: FileResponse(_PAGE, headers=NO_STORE | _POLICY)),
            Route("/sign-in", self._redeem, methods=["POST"]),
        ]

    def announce(self, app_url: str) -> None:
        """Print the current link."""
        self._app_url = app_url.rstrip("/")
        print(f"Owner's sign-in link, good for one use: {self._app_url}/sign-in#{self._secret}", flush=True)

    async def _redeem(self, request: Request) -> Response:
        """Exchange the link's secret for a session token. An owner who reuses a link stays signed in."""
        try:
            check_origin(request)
            secret = await read_body(request, _MAX_BODY_BYTES, _WRONG_LINK, _BODY_SECONDS)
            # Made first, so that the secret is not spent while the pool is closed.
            token = await asyncio.to_thread(self._access.link_session)
            if hmac.compare_digest(secret, self._secret.encode()):
                self._secret = secrets.token_urlsafe(32)
                self.announce(self._app_url)
                return json_reply({"token": token})
            if await asyncio.to_thread(self._access.is_owner, request):
                return json_reply({})
            raise SignedOut(_WRONG_LINK)
        except EXPECTED_ERRORS as error:
            return error_reply(error)


def logout_route(access: Access) -> Route:
    """Make a `/logout` that ends the session. Gradio's only clears the cookie, so its copies work on."""

    def log_out(request: Request) -> Response:
        """Sign out, and redirect to the page with the sign-out token, which it resends until it is saved."""
        is_asked_for = request.headers.get("sec-fetch-site", "none") in ("none", "same-origin")
        ending = access.sign_out(request)["ending"] if is_asked_for else None
        return RedirectResponse(f"/?signed-out={ending}" if ending else "/", headers=NO_STORE)

    return Route("/logout", log_out)
