"""Identify who is asking: a Hugging Face account on a Space, a configured account, or a bare name.

A bare name is for someone at this computer or, once API keys are set, for whoever opened the owner's link.
"""

import hmac
import json
import secrets
import time
import unicodedata
from typing import Any, NamedTuple

from starlette.requests import Request

from meme_models.common.rates import Limiter, Rate
from meme_models.common.refusals import Closed, Forbidden, Refused, SignedOut, SomeoneElse, TooFast
from meme_models.common.settings import names_in
from meme_models.labelling.actions.intake import PENDING, REFUSED, SAVED
from meme_models.labelling.actions.service import Account, LabellingService
from meme_models.labelling.keys import Key
from meme_models.labelling.store.events import SignOut
from meme_models.web.auth.addresses import is_from_another_site, is_local, is_loopback

HUGGING_FACE, PASSWORD, LINK, NAME = "huggingface", "password", "link", "name"
# Every request carries this header, which a form or a link on another site cannot set.
HEADER = "x-meme-models"
# The pseudonym of whoever the page thinks is signed in. It is empty for nobody.
FOR_HEADER = "x-meme-models-for"
MIN_PASSWORD = 8

# Gradio's OAuth keeps this in a cookie that it signs with the Space's client secret.
_OAUTH = "oauth_info"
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


class Session(NamedTuple):
    """`id` is what a sign-out is filed under. The owner's link gives no account until a name is taken."""

    id: str
    account: Account | None


class Access:
    """`host` is the address that the server listens on."""

    def __init__(self, service: LabellingService, host: str) -> None:
        config = service.pool.config
        own_sign_in = PASSWORD if config.accounts else LINK if config.api_keys else NAME
        self.mode = HUGGING_FACE if config.on_space else own_sign_in
        self._service = service
        self.sign_outs = SignOuts(service)
        self._owners = set(map(_plain, config.owners))
        self._listens_on_loopback = is_loopback(host)
        pairs = (entry.partition(":") for entry in names_in(config.accounts or ""))
        self._passwords = {_plain(name): password for name, _, password in pairs if name}
        # Owners whom nobody can sign in as. Most likely, several names have only a space between them.
        self.unknown_owners = {
            name
            for name in self._owners
            if (self.mode == HUGGING_FACE and len(name.split()) > 1)
            or (self.mode == PASSWORD and name not in self._passwords)
        }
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
        if self._owners == self.unknown_owners and (self._owners or self.mode == PASSWORD):
            raise Closed(
                "Labelling is off, because no account is an owner. "
                "Name one in MEME_MODELS_OWNERS, or several with commas between them."
            )
        if self.mode == PASSWORD and min(map(len, self._passwords.values())) < MIN_PASSWORD:
            raise Closed(
                "Labelling is off. MEME_MODELS_ACCOUNTS must be name:password pairs, separated by commas, "
                f"with at least {MIN_PASSWORD} characters in each password."
            )
        self._service.key()
        if self.mode == LINK and not self.session(request):
            raise Closed(_OPEN_THE_LINK)

    def check_person(self, request: Request, account: Account | None) -> None:
        """Refuse a page that was drawn for someone else: all of a browser's tabs share one sign-in."""
        if request.headers.get(FOR_HEADER, "") != self._pseudonym(account):
            raise SomeoneElse(
                "Nothing was done, because the account in this browser has changed. Reload the page."
            )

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
        if not (self.session(request) and (token := self._token_of(request))):
            raise Closed(_OPEN_THE_LINK)
        # Taking a name does not start a new session, or whoever holds one could renew it for ever.
        return self._token(name, token[2:])

    def sign_out(self, request: Request) -> dict[str, str | None]:
        """End the session, for any copy of its token or cookie too."""
        session = self.session(request)
        ending = session and self.sign_outs.ending(session.id)
        status = ending and self.sign_outs.take(ending)
        _clear_cookie(request)
        return {"ending": ending, "status": status}

    def session(self, request: Request) -> Session | None:
        """Give the session that the request holds. It grants nothing until `check_open` has passed."""
        session = self._from_cookie(request) if self.mode == HUGGING_FACE else self._from_token(request)
        return None if session is None or self.sign_outs.has_ended(session.id) else session

    def account(self, request: Request) -> Account | None:
        session = self.session(request)
        return session.account if session else None

    def signed_in(self, request: Request) -> dict[str, str] | None:
        """Give what a page needs to name the person, and to sign them out while the server is away."""
        if not (session := self.session(request)):
            _clear_cookie(request)
            return None
        return {
            "name": session.account.name if session.account else "",
            "annotator": self._pseudonym(session.account),
            "ending": self.sign_outs.ending(session.id),
        }

    def is_owner(self, request: Request) -> bool:
        if is_from_another_site(request):
            return False
        try:
            self.check_open(request)
            account = self.account(request) or self.local_owner
        except Closed:
            return False
        return bool(account and account.owner)

    def _from_cookie(self, request: Request) -> Session | None:
        grant = request.scope.get("session", {}).get(_OAUTH)
        if not grant or (grant.get("expires_at") or float("inf")) < time.time():
            return None
        user = grant["userinfo"]
        name = user["preferred_username"]
        account = Account(f"huggingface:{user['sub']}", name, owner=name.casefold() in self._owners)
        # Not the cookie's own text, which changes whenever Gradio signs it again.
        return self._identified([user["sub"], user.get("nonce"), grant.get("access_token")], account)

    def _from_token(self, request: Request) -> Session | None:
        if not (token := self._token_of(request)):
            return None
        name = token[0]
        owner = _plain(name) in self._owners or (self.mode != PASSWORD and not self._owners)
        account = Account(f"named:{_plain(name)}", name, owner, trusted=True) if name else None
        # A link's session ends under every name that it has taken.
        return self._identified(token[2:] if self.mode == LINK else token, account)

    def _identified(self, marks: list[Any], account: Account | None) -> Session | None:
        key = self._service.pool.key
        return Session(key.pseudonym(f"session:{json.dumps(marks)}"), account) if key else None

    def _pseudonym(self, account: Account | None) -> str:
        key = self._service.pool.key
        return key.pseudonym(account.id) if key and account else ""

    def _token(self, name: str, term: list[Any]) -> str:
        key = self._service.key()
        return key.sign("session", [name, self._proof(key, name), *term])

    def _token_of(self, request: Request) -> list[Any] | None:
        """Give the name, proof, expiry and id in the request's token, unless it is false or out of date."""
        key = self._service.pool.key
        if not (key and (token := key.verify("session", request.headers.get(HEADER, "")))):
            return None
        name, proof, expiry, *_ = token
        return token if expiry >= time.time() and proof == self._proof(key, name) else None

    def _proof(self, key: Key, name: str) -> str:
        """Changing or removing a password ends its sessions, and changing the API keys ends the link's."""
        secret = (
            self._service.pool.config.api_keys if self.mode == LINK else self._passwords.get(_plain(name))
        )
        return key.pseudonym(f"proof:{[self.mode, _plain(name), secret]}")


def _clear_cookie(request: Request) -> None:
    request.scope.get("session", {}).pop(_OAUTH, None)


def _new_term() -> list[Any]:
    """Make a new session's expiry and id."""
    return [int(time.time()) + _SESSION_SECONDS, secrets.token_hex(8)]


def _plain(name: str) -> str:
    return unicodedata.normalize("NFKC", name.translate(_JOINERS)).strip().casefold()


_PURPOSE = "sign-out"


class SignOuts:
    """It works while labelling is closed too, as it is until a new container has read the dataset."""

    def __init__(self, service: LabellingService) -> None:
        self._service = service

    def has_ended(self, session_id: str) -> bool:
        return self._service.store.log.has(SignOut(session=session_id))

    def ending(self, session_id: str) -> str:
        key = self._service.pool.key
        return key.sign(_PURPOSE, session_id) if key else ""

    def take(self, ending: str) -> str:
        """End the session, and give the receipt's status. A closed pool may have the wrong key or no Hub."""
        service, key = self._service, self._service.pool.key
        session_id = key and key.verify(_PURPOSE, ending)
        if not session_id:
            return PENDING if service.why_closed() else REFUSED
        event = SignOut(session=session_id)
        if not self.has_ended(session_id):
            service.store.merge([event])
            service.save_if_urgent(event)
        return SAVED if service.pool.is_saved(event) and not service.why_closed() else PENDING
