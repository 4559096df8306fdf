"""Who may learn what the pool has settled, under each way of signing in."""

import asyncio

import pytest
from starlette.requests import Request

from meme_models.common.errors import UsageError
from meme_models.common.refusals import Closed, SignedOut
from meme_models.web.auth.callers import ApiKeys, Callers
from meme_models.web.auth.sessions import HEADER, Access
from tests.labelling.support import open_service, point_client_at
from tests.support.hub import Hub

KEY = "0123456789abcdef"
BOSS = {"owners": frozenset({"boss"})}
ACCOUNTS = {"accounts": "boss:boss-password, ann:ann-password", **BOSS}
KEYS = {"api_keys": f"bot:{KEY}"}
ELSEWHERE = [{"origin": "https://other.example"}, {"origin": "null"}, {"sec-fetch-site": "same-site"}]


def request(headers=None, peer="127.0.0.1", **scope):
    sent = {"host": "localhost:7860"} | (headers or {})
    raw = [(name.encode(), value.encode()) for name, value in sent.items()]
    return Request({"type": "http", "client": (peer, 1), "headers": raw, **scope})


def knows(access, *sent, **more):
    callers = Callers(ApiKeys(None))
    callers.access = access
    return asyncio.run(callers.from_api(request(*sent, **more))).known


def session(access, name):
    return {HEADER: access.sign_in(request(), name, f"{name}-password")}


def test_with_no_accounts_only_the_local_user_of_a_loopback_server_knows(tmp_path):
    service = open_service(tmp_path)
    access = Access(service, "127.0.0.1")
    assert knows(access)
    assert knows(access, {"sec-fetch-site": "same-origin", "origin": "http://localhost:7860"})
    assert not knows(access, session(access, "anyone"), peer="192.168.1.5")
    assert not knows(access, {"authorization": f"Bearer {KEY}"}, peer="192.168.1.5")
    assert not knows(access, {"host": "rebound.example", "sec-fetch-site": "same-origin"})
    assert not any(knows(access, headers) for headers in ELSEWHERE)
    assert not knows(Access(service, "0.0.0.0"))
    assert not knows(None)


@pytest.mark.parametrize(("settings", "peer"), [(ACCOUNTS, "192.168.1.5"), (ACCOUNTS, "::1"), (BOSS, "::1")])
def test_with_named_owners_only_they_know(tmp_path, settings, peer):
    access = Access(open_service(tmp_path, **settings), "127.0.0.1")
    boss = session(access, "boss")
    assert knows(access, boss, peer)
    others = [{}, session(access, "ann"), {HEADER: "-"}, {HEADER: boss[HEADER][:-3]}]
    assert not any(
        knows(access, headers, peer) for headers in (*others, *(boss | site for site in ELSEWHERE))
    )


def test_an_owner_who_has_signed_out_does_not(tmp_path):
    access = Access(open_service(tmp_path, **ACCOUNTS), "127.0.0.1")
    boss = session(access, "boss")
    access.sign_out(request(boss))
    assert not knows(access, boss)


@pytest.mark.parametrize("owners", [{}, BOSS], ids=["no owners", "named owners"])
def test_with_keys_alone_being_local_gives_no_rights(tmp_path, owners):
    earlier = session(Access(open_service(tmp_path, **owners), "127.0.0.1"), "boss")
    access = Access(open_service(tmp_path, **KEYS, **owners), "127.0.0.1")
    for headers in ({}, earlier, {HEADER: KEY}):
        assert not knows(access, headers)
        with pytest.raises(Closed, match="sign-in link"):
            access.check_open(request(headers))
        with pytest.raises(Closed, match="sign-in link"):
            access.sign_in(request(headers), "boss", "")


def test_an_owners_session_outlasts_a_restart_but_not_a_change_of_keys(tmp_path):
    owner = {HEADER: Access(open_service(tmp_path, **KEYS), "127.0.0.1").link_session()}
    restarted = Access(open_service(tmp_path, **KEYS), "0.0.0.0")
    assert knows(restarted, owner, "192.168.1.5")
    assert not any(knows(restarted, owner | site) for site in ELSEWHERE)
    assert not knows(Access(open_service(tmp_path, api_keys=f"bot:{KEY}0"), "127.0.0.1"), owner)
    assert not knows(Access(open_service(tmp_path, **KEYS, **ACCOUNTS), "127.0.0.1"), owner)


def test_a_name_taken_after_the_link_keeps_its_votes_and_ends_with_the_links_session(tmp_path):
    before = Access(open_service(tmp_path), "127.0.0.1")
    access = Access(open_service(tmp_path, **KEYS), "127.0.0.1")
    owner, other_browser = ({HEADER: access.link_session()} for _ in range(2))
    assert access.account(request(owner)) is None
    named = {HEADER: access.sign_in(request(owner), "ann", "")}
    assert access.account(request(named)) == before.account(request(session(before, "ann")))
    access.sign_out(request(named))
    assert [knows(access, headers) for headers in (named, owner, other_browser)] == [False, False, True]


def test_on_a_space_an_owners_cookie_counts_only_from_our_page(tmp_path):
    def signed_in(name):
        return {"oauth_info": {"userinfo": {"sub": name, "preferred_username": name}}}

    with Hub() as hub, pytest.MonkeyPatch.context() as patch:
        point_client_at(hub.url, patch)
        access = Access(open_service(tmp_path, hub.url, on_space=True, **BOSS), "0.0.0.0")
        assert knows(access, {"sec-fetch-site": "same-origin"}, session=signed_in("boss"))
        assert not knows(access, {"sec-fetch-site": "same-origin"}, session=signed_in("ann"))
        assert not knows(access)
        assert not any(knows(access, headers, session=signed_in("boss")) for headers in ELSEWHERE)


def test_a_key_is_found_only_whole():
    keys = ApiKeys(f" bot:{KEY},\nslow:{KEY}==:5, ")
    assert keys.find({"authorization": f"bearer  {KEY} "}).visitor == "key bot"
    assert keys.find({"authorization": f"Bearer {KEY}=="}).limiter.rate.per_minute == 5
    assert keys.find({}) is keys.find({"authorization": "Basic YTpi"}) is None
    for wrong in ("", KEY[:-1], KEY.upper(), f"bot:{KEY}", "é" * 16):
        for headers in ({"authorization": f"Bearer {wrong}"}, {"x-api-key": wrong}):
            with pytest.raises(SignedOut):
                keys.find(headers)


def test_x_api_key_leaves_authorization_to_a_private_space():
    sent = request({"x-api-key": KEY, "authorization": "Bearer hf_a-token-for-the-hub"})
    assert asyncio.run(Callers(ApiKeys(f"bot:{KEY}")).from_api(sent)).visitor == "key bot"


@pytest.mark.parametrize(
    ("options", "rate", "flags_review"),
    [("", 600, True), (":5", 5, True), (":hateful", 600, False), (":5:hateful", 5, False)],
)
def test_a_key_may_be_set_to_flag_hateful_alone(options, rate, flags_review):
    caller = asyncio.run(Callers(ApiKeys(f"bot:{KEY}{options}")).from_api(request({"x-api-key": KEY})))
    assert (caller.limiter.rate.per_minute, caller.flags_review) == (rate, flags_review)


@pytest.mark.parametrize(
    "listed",
    [
        KEY,
        f"{KEY}:bot",
        f"bot:{KEY[:-1]}",
        f"bot:{KEY}:0",
        f"bot:{KEY}:hatefull",
        f"a:{KEY},b:{KEY}",
        f"a:{KEY},a:{KEY}0",
        f"a:{KEY}é",
    ],
)
def test_wrong_keys_are_refused_without_being_quoted(listed):
    with pytest.raises(UsageError, match="MEME_MODELS_API_KEYS") as refused:
        ApiKeys(listed)
    assert KEY[:8] not in str(refused.value)
