"""Over HTTP, in each way of signing in: whom a request is for, and what signing out ends."""

from contextlib import ExitStack
from dataclasses import dataclass

import httpx
import pytest
from starlette.middleware import Middleware
from starlette.middleware.sessions import SessionMiddleware

from meme_models.common.settings import settings
from meme_models.labelling.actions.service import LabellingService
from meme_models.web.auth.sessions import Access
from meme_models.web.routes.labelling import Api
from meme_models.web.routes.sign_in import logout_route
from tests.labelling.support import (
    NO_LIMITS,
    SESSION_SECRET,
    Unread,
    add_memes,
    all_events,
    entry,
    open_pool,
    serving,
)
from tests.labelling.test_access import GUARDED, Visitor

FOR = "X-Meme-Models-For"
OWNERS = {"owners": frozenset({"ann", "bob"})}
MODES = {
    "name": {},
    "password": {"accounts": "ann:password, bob:password", **OWNERS},
    "link": {"api_keys": "bot:0123456789abcdef"},
    "huggingface": {"on_space": True, **OWNERS},
}
on_a_space = pytest.mark.parametrize("mode", ["huggingface"])


@dataclass
class Container:
    service: LabellingService
    url: str

    def sign_in(self, name):
        access = Access(self.service, "127.0.0.1")
        if access.mode == "huggingface":
            return Visitor(self.url).with_hugging_face(name)
        token = access.link_session() if access.mode == "link" else "-"
        return Visitor(self.url, **{"X-Meme-Models": token}).sign_in(name, "password")

    def copy_of(self, visitor):
        return Visitor(self.url, **visitor.headers)

    def confirms(self, ending):
        """What a browser is told when it resends a sign-out, with no cookie or token."""
        return Visitor(self.url).ask("signed-out", tokens=[ending])["statuses"][0]

    def admits(self, visitor):
        return self.copy_of(visitor).call("owner/votes.csv")[0] == 200


@pytest.fixture(params=MODES)
def mode(request):
    return request.param


@pytest.fixture
def start(mode, hub, tmp_path_factory):
    """Starts a container on an empty disk. It saves only when the test says."""
    with ExitStack() as running:

        def container(restored=True, **changes):
            pool = open_pool(tmp_path_factory.mktemp("disk"), hub.url, **MODES[mode] | changes)
            if restored:
                pool.refresh(create=True)
            service = LabellingService(pool, NO_LIMITS)
            sessions = Middleware(SessionMiddleware, secret_key=SESSION_SECRET)
            routes = Api(service, "127.0.0.1", Unread).route(), logout_route(Access(service, ""))
            return Container(service, running.enter_context(serving(*routes, middleware=[sessions])))

        yield container


def test_a_request_for_someone_else_is_refused_with_nothing_done(start):
    space = start()
    add_memes(space.service.store, [0])
    ann, bob = space.sign_in("ann"), space.sign_in("bob")
    for person in (ann, bob):
        person.ask("consent")
        person.ask("answers", outbox=[entry(person.ask("next", outbox=[])["cards"][0])])
    before = all_events(space.service.store)
    credentials = {name: value for name, value in bob.headers.items() if name != FOR}
    for claim in ({FOR: ann.me["annotator"]}, {FOR: ""}, {}):
        stale = Visitor(space.url, **credentials, **claim)
        assert stale.statuses(GUARDED | {"sign-out": {}, "sign-in": {"name": "cat"}}) == {409}
        assert stale.me["name"] == "bob"
    assert all_events(space.service.store) == before


@pytest.mark.parametrize("mode", ["name"])
def test_the_local_user_does_not_stand_in_for_one_who_has_signed_out(start):
    ann = start().sign_in("ann")
    stale = Visitor(ann.url, **{FOR: ann.me["annotator"]})
    assert stale.call("rulings/check", {"receipts": []})[0] == 409


def test_signing_out_ends_every_copy_of_that_session_and_no_other(start):
    first = start()
    phone, laptop = first.sign_in("ann"), first.sign_in("ann")
    reply = first.copy_of(phone).ask("sign-out")
    assert not first.admits(phone) and first.admits(laptop)
    assert reply["status"] == first.confirms(reply["ending"]) == "pending"
    first.service.pool.mirror.sync(quick=True)
    assert first.confirms(reply["ending"]) == "saved"

    wiped = start(restored=False)
    assert not wiped.admits(phone)
    wiped.service.pool.refresh()
    assert not wiped.admits(phone) and wiped.admits(laptop) and wiped.admits(wiped.sign_in("ann"))


def test_a_sign_out_that_a_wipe_took_was_never_called_saved_and_can_be_resent(start, hub):
    first = start()
    ann = first.sign_in("ann")
    hub.fail("/commit/", 503, times=10_000)
    ending = ann.ask("sign-out")["ending"]
    with pytest.raises(Exception, match="503"):
        first.service.pool.mirror.sync(quick=True)
    assert first.confirms(ending) == "pending"
    hub.faults.clear()

    wiped = start(restored=False)
    assert wiped.confirms(ending) == "pending"
    wiped.service.pool.mirror.sync(quick=True)
    assert not wiped.admits(ann)
    assert (wiped.confirms(ending), wiped.confirms(ending[:-2])) == ("saved", "refused")


def test_one_can_sign_out_before_the_dataset_is_loaded(start):
    ann, fresh = start().sign_in("ann"), start(restored=False)
    state = fresh.copy_of(ann).ask("state")
    assert "restored" in state["closed"] and state["signed_in"]["name"] == "ann"
    assert fresh.copy_of(ann).ask("sign-out") == {"ending": state["signed_in"]["ending"], "status": "pending"}
    fresh.service.pool.mirror.sync()
    assert not fresh.admits(ann) and not start().admits(ann)


@on_a_space
def test_a_sign_out_under_the_wrong_key_is_not_called_saved_or_dropped(start):
    first = start()
    ann = first.sign_in("ann")
    ann.ask("consent")
    first.service.pool.mirror.sync()
    ending = ann.ask("state")["signed_in"]["ending"]
    misconfigured = start(key="another key, set by mistake")
    reply = misconfigured.copy_of(ann).loaded().ask("sign-out")
    misconfigured.service.pool.mirror.sync()
    assert {misconfigured.confirms(token) for token in (ending, reply["ending"])} == {"pending"}


@on_a_space
def test_gradios_logout_address_ends_the_session_too_but_not_for_another_site(start):
    space = start()
    ann = space.sign_in("ann")
    cookie = {"Cookie": ann.headers["Cookie"]}
    httpx.get(f"{space.url}/logout", headers=cookie | {"Sec-Fetch-Site": "cross-site"})
    assert space.admits(ann)
    reply = httpx.get(f"{space.url}/logout", headers=cookie)
    assert not space.admits(ann) and reply.headers["Set-Cookie"].startswith("session=null")
    assert space.confirms(httpx.URL(reply.headers["Location"]).params["signed-out"]) == "pending"


@pytest.fixture
def owners_from(monkeypatch):
    def read(value):
        monkeypatch.setenv("MEME_MODELS_OWNERS", value)
        settings.cache_clear()
        return settings().owners

    yield read
    settings.cache_clear()


@pytest.mark.parametrize("mode", ["password"])
def test_an_owners_name_of_two_words_makes_no_other_account_an_owner(start, owners_from):
    names = ("Ann Lee", "ann", "lee", "bob")
    accounts = ",".join(f"{name}:password" for name in names)
    site = start(accounts=accounts, owners=owners_from(" Ann Lee ,\nBob,"))
    assert [site.sign_in(name).me["owner"] for name in names] == [True, False, False, True]


@on_a_space
def test_a_space_whose_owners_are_parted_by_spaces_says_what_to_change(start, owners_from, capsys):
    space = start(owners=owners_from("ann bob"))
    assert "commas" in Visitor(space.url).ask("state")["closed"]
    assert not space.admits(space.sign_in("ann"))
    space = start(owners=owners_from("cat, ann bob"))
    assert "'ann bob'" in capsys.readouterr().err
    assert [space.admits(space.sign_in(name)) for name in ("cat", "ann", "bob")] == [True, False, False]
