"""Sign people in and out: by Hugging Face on a Space, by a configured password, or by a bare name.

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
    """Refuse a request that is not from our own page. Gradio lets any site use a visitor's cookie."""
    if is_from_another_site(request) or HEADER not in request.headers:
        raise Forbidden("Labelling works only from the app's own page.")


class Session(NamedTuple):
    """A signed-in browser. One that came by the owner's link has no account until it takes a name."""

    id: str
    account: Account | None
    # The account's name in the pool. It is empty while there is no account.
    pseudonym: str
    # It can only end this session. A browser resends it until that is saved.
    sign_out_token: str


def check_person(request: Request, session: Session | None) -> None:
    """Refuse a request whose page shows another account. All of a browser's tabs share one sign-in."""
    if request.headers.get(FOR_HEADER, "") != (session.pseudonym if session else ""):
        raise SomeoneElse(
            "Nothing was done, because the account in this browser has changed. Reload the page."
        )


class Access:
    """Signs people in and out, and decides who may label. `host` is where the server listens."""

    def __init__(self, service: LabellingService, host: str) -> None:
        config = service.pool.config
        own_sign_in = PASSWORD if config.accounts else LINK if config.api_keys else NAME
        self.mode = HUGGING_FACE if config.on_space else own_sign_in
        self._service = service
        self._owners = set(map(_normalise, config.owners))
        self._listens_on_loopback = is_loopback(host)
        pairs = (entry.partition(":") for entry in names_in(config.accounts or ""))
        self._passwords = {_normalise(name): password for name, _, password in pairs if name}
        # Owners whom nobody can sign in as. Most likely, several names have only a space between them.
        self.unknown_owners = {
            name
            for name in self._owners
            if (self.mode == HUGGING_FACE and len(name.split()) > 1)
            or (self.mode == PASSWORD and name not in self._passwords)
        }
        self._attempts = Limiter(Rate(burst=10, per_minute=5))
        # Where any bare name would be an owner's, whoever passes `check_open` need not type one.
        is_own_pool = self.mode == LINK or (self.mode == NAME and not self._owners)
        self.local_owner = Account("local", "", owner=True, trusted=True) if is_own_pool else None

    def check_open(self, request: Request) -> None:
        """Raise `Closed` unless labelling is set up safely and is open to this request."""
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

    def link_session(self) -> str:
        """Give the token of a new session, with no name yet, for someone who opened the owner's link."""
        return self._sign_token("")

    def sign_in(self, request: Request, name: str, password: str) -> str:
        """Check a name and password, and give a session token for the browser to send in the header."""
        if self.mode == HUGGING_FACE:
            raise Forbidden("Sign in with Hugging Face.")
        user = _normalise(name)
        if not user or not name.translate(_JOINERS).isprintable():
            raise Refused("A name can have only ordinary letters, digits and signs.")
        if self.mode == PASSWORD:
            client = request.client.host if request.client else ""
            expected = self._passwords.get(user)
            if not self._attempts.allow(f"{client} {'' if expected is None else user}"):
                raise TooFast("Too many tries. Please wait a minute.")
            if expected is None or not hmac.compare_digest(expected.encode(), password.encode()):
                raise SignedOut("That name and password do not match.")
        if self.mode != LINK:
            return self._sign_token(name)
        if not (self.session(request) and (token := self._read_token(request))):
            raise Closed(_OPEN_THE_LINK)
        # Taking a name does not start a new session, or whoever holds one could renew it for ever.
        return self._sign_token(name, token[2:])

    def sign_out(self, request: Request) -> dict[str, str | None]:
        """End the request's session, for any copy of it too, and give its sign-out token and status."""
        session = self.session(request)
        ending = session and session.sign_out_token
        status = ending and self.end_session(ending)
        _clear_cookie(request)
        return {"ending": ending, "status": status}

    def end_session(self, sign_out_token: str) -> str:
        """Record a sign-out, and say whether it is saved, pending or refused.

        While labelling is closed it stays pending, since the pool may have the wrong key or no Hub.
        """
        service, key = self._service, self._service.pool.key
        session_id = key and key.verify("sign-out", sign_out_token)
        if not session_id:
            return PENDING if service.why_closed() else REFUSED
        event = SignOut(session=session_id)
        if not self._has_ended(session_id):
            service.store.merge([event])
            service.save_if_urgent(event)
        return SAVED if service.pool.is_saved(event) and not service.why_closed() else PENDING

    def session(self, request: Request) -> Session | None:
        """Give the request's session, if it has a live one. It grants nothing until `check_open` passes."""
        read = self._session_from_cookie if self.mode == HUGGING_FACE else self._session_from_token
        session = read(request)
        return None if session is None or self._has_ended(session.id) else session

    def account(self, request: Request) -> Account | None:
        """Give the account that the request is signed in to, if any."""
        session = self.session(request)
        return session.account if session else None

    def signed_in(self, request: Request) -> dict[str, str] | None:
        """Give the signed-in person's name, pseudonym and sign-out token, or None if there is nobody."""
        if not (session := self.session(request)):
            _clear_cookie(request)
            return None
        name = session.account.name if session.account else ""
        return {"name": name, "annotator": session.pseudonym, "ending": session.sign_out_token}

    def is_owner(self, request: Request) -> bool:
        """Tell whether a request comes from an owner of the pool, and not from another site."""
        if is_from_another_site(request):
            return False
        try:
            self.check_open(request)
            account = self.account(request) or self.local_owner
        except Closed:
            return False
        return bool(account and account.owner)

    def _has_ended(self, session_id: str) -> bool:
        """Tell whether the pool holds a sign-out for this session."""
        return self._service.store.log.has(SignOut(session=session_id))

    def _session_from_cookie(self, request: Request) -> Session | None:
        """Give the session in Gradio's Hugging Face OAuth cookie, unless it is absent or has expired."""
        grant = request.scope.get("session", {}).get(_OAUTH)
        if not grant or (grant.get("expires_at") or float("inf")) < time.time():
            return None
        user = grant["userinfo"]
        name = user["preferred_username"]
        account = Account(f"huggingface:{user['sub']}", name, owner=name.casefold() in self._owners)
        # Not the cookie's own text, which changes whenever Gradio signs it again.
        return self._make_session([user["sub"], user.get("nonce"), grant.get("access_token")], account)

    def _session_from_token(self, request: Request) -> Session | None:
        """Give the session whose signed token is in the request's header, if that is valid."""
        if not (token := self._read_token(request)):
            return None
        name = token[0]
        owner = _normalise(name) in self._owners or (self.mode != PASSWORD and not self._owners)
        account = Account(f"named:{_normalise(name)}", name, owner, trusted=True) if name else None
        # A link's session ends under every name that it has taken.
        return self._make_session(token[2:] if self.mode == LINK else token, account)

    def _make_session(self, identifiers: list[Any], account: Account | None) -> Session | None:
        """Make a session whose id is a keyed hash of `identifiers`. There is none if the pool has no key."""
        if not (key := self._service.pool.key):
            return None
        session_id = key.pseudonym(f"session:{json.dumps(identifiers)}")
        pseudonym = key.pseudonym(account.id) if account else ""
        return Session(session_id, account, pseudonym, key.sign("sign-out", session_id))

    def _sign_token(self, name: str, expiry_and_id: list[Any] | None = None) -> str:
        """Make a signed token for this name: of a new session, or of the one with this expiry and id."""
        key = self._service.key()
        expiry_and_id = expiry_and_id or [int(time.time()) + _SESSION_SECONDS, secrets.token_hex(8)]
        return key.sign("session", [name, self._credential_digest(key, name), *expiry_and_id])

    def _read_token(self, request: Request) -> list[Any] | None:
        """Give the name, digest, expiry and id in the request's token, or None if it is forged or stale."""
        key = self._service.pool.key
        if not (key and (token := key.verify("session", request.headers.get(HEADER, "")))):
            return None
        name, digest, expiry, *_ = token
        return token if expiry >= time.time() and digest == self._credential_digest(key, name) else None

    def _credential_digest(self, key: Key, name: str) -> str:
        """Hash the name's password, or the API keys, for a token, so that changing them ends its session."""
        user = _normalise(name)
        secret = self._service.pool.config.api_keys if self.mode == LINK else self._passwords.get(user)
        return key.pseudonym(f"proof:{[self.mode, user, secret]}")


def _clear_cookie(request: Request) -> None:
    """Remove the Hugging Face sign-in from the browser's cookie."""
    request.scope.get("session", {}).pop(_OAUTH, None)


def _normalise(name: str) -> str:
    """Normalise a user name for comparison: no case, outer spaces or invisible joiners."""
    return unicodedata.normalize("NFKC", name.translate(_JOINERS)).strip().casefold()
