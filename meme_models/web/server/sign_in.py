"""Identify who is asking: a Hugging Face account on a Space, a configured account, or a bare name.

A bare name is for someone at this computer or, once API keys are set, for whoever opened the owner's link.
"""

import hmac
import json
import re
import secrets
import time
import unicodedata
from typing import Any

from starlette.requests import Request

from meme_models.common.rates import Limiter, Rate
from meme_models.common.refusals import Closed, Forbidden, Refused, SignedOut, TooFast
from meme_models.labelling.actions.service import Account, LabellingService
from meme_models.labelling.store.events import SignOut
from meme_models.web.server.addresses import is_from_another_site, is_local, is_loopback

HUGGING_FACE, PASSWORD, LINK, NAME = "huggingface", "password", "link", "name"
# Every request carries this header, which a form or a link on another site cannot set.
HEADER = "x-meme-models"
MIN_PASSWORD = 8

_SESSION_SECONDS = 30 * 24 * 3600
_OPEN_THE_LINK = (
    "This server has API keys, so you must sign in. If it is yours, open the owner's sign-in link that "
    "meme-models serve printed last. To let others label, set MEME_MODELS_ACCOUNTS and MEME_MODELS_OWNERS."
)
# Persian and Indic names hold these invisible marks, which not every keyboard can type.
_JOINERS = str.maketrans("", "", "\N{ZERO WIDTH NON-JOINER}\N{ZERO WIDTH JOINER}")


def check_origin(request: Request) -> None:
    """Gradio lets any site make requests with a visitor's cookie, so these endpoints check for themselves."""
    if is_from_another_site(request) or HEADER not in request.headers:
        raise Forbidden("Labelling works only from the app's own page.")


class Access:
    """`host` is the address that the server listens on."""

    def __init__(self, service: LabellingService, host: str) -> None:
        config = service.pool.config
        own_sign_in = PASSWORD if config.accounts else LINK if config.api_keys else NAME
        self.mode = HUGGING_FACE if config.on_space else own_sign_in
        self._service = service
        self._owners = set(map(_plain, config.owners))
        self._listens_on_loopback = is_loopback(host)
        pairs = (entry.strip().partition(":") for entry in re.split(r"[,\n]", config.accounts or ""))
        self._passwords = {_plain(name): password for name, _, password in pairs if name}
        self._guesses = Limiter(Rate(burst=10, per_minute=5))
        # Where any bare name would be an owner's, whoever passes `check_open` need not type one.
        is_own_pool = self.mode == LINK or (self.mode == NAME and not self._owners)
        self.local_owner = Account("local", "", owner=True, trusted=True) if is_own_pool else None

    def check_open(self, request: Request) -> None:
        if self.mode == NAME and not (self._listens_on_loopback and is_local(request)):
            raise Closed(
                "Labelling is off, because other computers can reach this page and it has no accounts. "
                "To turn it on, set MEME_MODELS_ACCOUNTS and MEME_MODELS_OWNERS."
            )
        if self.mode == PASSWORD and not self._owners & self._passwords.keys():
            raise Closed("Labelling is off, because no account is an owner. Name one in MEME_MODELS_OWNERS.")
        if self.mode == PASSWORD and min(map(len, self._passwords.values())) < MIN_PASSWORD:
            raise Closed(
                "Labelling is off. MEME_MODELS_ACCOUNTS must be name:password pairs, separated by commas, "
                f"with at least {MIN_PASSWORD} characters in each password."
            )
        self._service.key()
        if self.mode == LINK and not self._session(request):
            raise Closed(_OPEN_THE_LINK)

    def link_session(self) -> str:
        """Start a session, with no name yet, for someone who has shown the secret of the owner's link."""
        return self._token("", _new_term())

    def sign_in(self, request: Request, name: str, password: str) -> str:
        """A token for the browser to send back in the header."""
        if self.mode == HUGGING_FACE:
            raise Forbidden("Sign in with Hugging Face.")
        if not _plain(name) or not name.translate(_JOINERS).isprintable():
            raise Refused("A name can have only ordinary letters, digits and signs.")
        if self.mode == PASSWORD:
            client = request.client.host if request.client else ""
            if not self._guesses.allow(f"{client} {_plain(name) if _plain(name) in self._passwords else ''}"):
                raise TooFast("Too many tries. Please wait a minute.")
            expected = self._passwords.get(_plain(name))
            if expected is None or not hmac.compare_digest(expected.encode(), password.encode()):
                raise SignedOut("That name and password do not match.")
        if self.mode != LINK:
            return self._token(name, _new_term())
        if not (session := self._session(request)):
            raise Closed(_OPEN_THE_LINK)
        # Taking a name does not start a new session, or whoever holds one could renew it for ever.
        return self._token(name, session[2:])

    def sign_out(self, request: Request) -> None:
        """End the session, for any copy of its token too. The local user's has no secret to protect."""
        if self.mode in (PASSWORD, LINK) and (session := self._session(request)):
            ending = self._ending(session)
            self._service.store.merge([ending])
            self._service.save_if_urgent(ending)

    def account(self, request: Request) -> Account | None:
        return self._hugging_face(request) if self.mode == HUGGING_FACE else self._from_token(request)

    def is_owner(self, request: Request) -> bool:
        if is_from_another_site(request):
            return False
        try:
            self.check_open(request)
            account = self.account(request) or self.local_owner
        except Closed:
            return False
        return bool(account and account.owner)

    def _hugging_face(self, request: Request) -> Account | None:
        # Gradio's OAuth puts this in a cookie that it signs with the Space's client secret.
        signed_in = request.scope.get("session", {}).get("oauth_info")
        if not signed_in or (signed_in.get("expires_at") or float("inf")) < time.time():
            return None
        stable_id, name = (signed_in["userinfo"][field] for field in ("sub", "preferred_username"))
        return Account(f"huggingface:{stable_id}", name, owner=name.casefold() in self._owners)

    def _from_token(self, request: Request) -> Account | None:
        name, *_ = self._session(request) or [""]
        if not name:
            return None
        owner = _plain(name) in self._owners or (self.mode != PASSWORD and not self._owners)
        return Account(f"named:{_plain(name)}", name, owner, trusted=True)

    def _token(self, name: str, term: list[Any]) -> str:
        return self._service.key().sign("session", [name, self._proof(name), *term])

    def _session(self, request: Request) -> list[Any] | None:
        """Give the name, proof, expiry and id of the request's session, if it has one that still holds."""
        session = self._service.key().verify("session", request.headers.get(HEADER, "")) or ["", "", 0]
        name, proof, expiry, *_ = session
        if expiry < time.time() or proof != self._proof(name):
            return None
        return None if self._service.store.log.has(self._ending(session)) else session

    def _ending(self, session: list[Any]) -> SignOut:
        """A link's session ends under every name that it has taken."""
        ended = session[2:] if self.mode == LINK else session
        return SignOut(session=self._service.key().pseudonym(f"session:{json.dumps(ended)}"))

    def _proof(self, name: str) -> str:
        """Changing or removing a password ends its sessions, and changing the API keys ends the link's."""
        secret = (
            self._service.pool.config.api_keys if self.mode == LINK else self._passwords.get(_plain(name))
        )
        return self._service.key().pseudonym(f"proof:{[self.mode, _plain(name), secret]}")


def _new_term() -> list[Any]:
    """Make a new session's expiry and id."""
    return [int(time.time()) + _SESSION_SECONDS, secrets.token_hex(8)]


def _plain(name: str) -> str:
    return unicodedata.normalize("NFKC", name.translate(_JOINERS)).strip().casefold()
