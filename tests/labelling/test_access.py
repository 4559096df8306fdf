"""Every endpoint, called directly over HTTP by people who should and should not get through."""

import csv
import io
import json
from contextlib import ExitStack, closing
from http.client import HTTPConnection

import pytest
from starlette.middleware import Middleware
from starlette.middleware.sessions import SessionMiddleware

from meme_models.common.rates import Rate
from meme_models.labelling.importing.uploads import MAX_UPLOAD_BYTES
from meme_models.labelling.store.events import Import
from meme_models.policies import HATE
from meme_models.policies.files import policy_text
from meme_models.web.routes.labelling import PREFIX, Api
from tests.labelling.support import (
    NO_LIMITS,
    SESSION_SECRET,
    Unread,
    add_memes,
    all_events,
    entry,
    meme_id,
    open_service,
    report,
    serving,
    session_cookie,
    wait_until,
)
from tests.support.pictures import encoded, scenery

MEME = meme_id(0)
OPEN = {"state": {}, "sign-in": {"name": "someone"}, "sign-out": {}, "signed-out": {"tokens": []}}
FOR_THE_SIGNED_IN = {"join": {}, "answers": {"outbox": []}, "next": {"outbox": []}, "withdraw": {}}
FOR_THE_ADMITTED = {
    "consent": {},
    "preferences": {"avoid": [], "blur": False, "practised": True},
    "picture": {"token": "none"},
    "recalled": {"tokens": []},
}
FOR_THE_LOCAL_USER_TOO = {
    **{"rulings/add": {}, "rulings/check": {"receipts": []}},
    **{"owner/picture": {"meme": MEME}, "owner/history.csv": {}},
    "queue/sync": {"browser": "", "working": True, "choices": [], "drawn": {}},
}
FOR_OWNERS = {
    **FOR_THE_LOCAL_USER_TOO,
    **{f"owner/{name}": {} for name in ("overview", "activity", "votes.csv", "examples")},
    "owner/memes": {"view": "all"},
    **{"owner/share": {"meme": MEME}, "queue/figures": {}},
    "owner/rule": {"meme": MEME, "label": "hateful"},
    "owner/gold": {"meme": MEME, "label": "hateful"},
    "owner/dismiss": {"meme": MEME},
    "owner/take-down": {"meme": MEME},
    "owner/admit": {"annotator": "someone"},
    "owner/block": {"annotator": "someone", "blocked": True},
    "owner/invite": {"name": "someone"},
    "owner/rules": {"open": True, "votes_per_meme": 1},
    "owner/guidelines": {"text": "Anything goes"},
    "owner/policy-preview": {"text": policy_text(HATE)},
    "owner/policy": {"text": policy_text(HATE)},
    "owner/upload?name=a.png": {},
}
GUARDED = FOR_THE_SIGNED_IN | FOR_THE_ADMITTED | FOR_OWNERS
ACCOUNTS = {"accounts": "boss:boss-password, ann:ann-password", "owners": frozenset({"boss"})}


class Visitor:
    def __init__(self, url, **headers):
        self.url, self.headers = url, {"X-Meme-Models": "-"} | headers

    def call(self, endpoint, body=None, **headers):
        connection = HTTPConnection(self.url.removeprefix("http://"), timeout=120)
        content = body if isinstance(body, bytes) else json.dumps(body or {}).encode()
        connection.request("POST", f"{PREFIX}/{endpoint}", content, self.headers | headers)
        with closing(connection), connection.getresponse() as response:
            is_json = "json" in response.headers["Content-Type"]
            return response.status, json.load(response) if is_json else response.read()

    def ask(self, endpoint, **body):
        status, reply = self.call(endpoint, body)
        assert status == 200, reply
        return reply

    def statuses(self, calls):
        return {self.call(endpoint, body)[0] for endpoint, body in calls.items()}

    def sign_in(self, name, password=""):
        token = self.ask("sign-in", name=name, password=password)["token"]
        return Visitor(self.url, **{"X-Meme-Models": token}).loaded()

    def with_hugging_face(self, name, **details):
        return Visitor(self.url, Cookie=f"session={session_cookie(name, **details)}").loaded()

    def loaded(self):
        """As a page does, learn who is signed in, and name them in each request from now on."""
        signed_in = self.ask("state").get("signed_in")
        self.headers["X-Meme-Models-For"] = signed_in["annotator"] if signed_in else ""
        return self

    @property
    def me(self):
        return self.ask("state")["me"]


@pytest.fixture
def site(tmp_path):
    """Starts labelling with one meme. Returns it, and a visitor who is signed out."""
    with ExitStack() as running:

        def open_site(host="127.0.0.1", **settings):
            service = open_service(tmp_path, **settings)
            add_memes(service.store, [0])
            sessions = Middleware(SessionMiddleware, secret_key=SESSION_SECRET)
            url = running.enter_context(serving(Api(service, host, Unread).route(), middleware=[sessions]))
            return service, Visitor(url)

        yield open_site


@pytest.fixture
def on_a_space(site, hub):
    return site(hub_url=hub.url, on_space=True, owners=frozenset({"boss"}))


def test_these_tests_know_every_endpoint(service):
    assert {name.partition("?")[0] for name in OPEN | GUARDED} == Api(service, "", Unread).endpoints.keys()


def test_on_a_space_each_endpoint_refuses_those_it_is_not_for(on_a_space):
    service, nobody = on_a_space
    boss, ann = nobody.with_hugging_face("Boss"), nobody.with_hugging_face("ann")
    before = all_events(service.store)
    forged = nobody.with_hugging_face("boss", secret="a guess")
    for visitor in (nobody, forged, nobody.with_hugging_face("boss", expires_at=1)):
        assert visitor.statuses(GUARDED) == {401}
    assert nobody.call("sign-in", {"name": "boss"})[0] == 403
    assert ann.statuses(FOR_THE_ADMITTED | FOR_OWNERS) == {403}
    assert "cards" not in ann.ask("next", outbox=[])
    assert all_events(service.store) == before

    ann.ask("join")
    boss.ask("owner/admit", annotator=ann.me["annotator"])
    assert "content warning" in ann.ask("next", outbox=[])["stopped"]
    ann.ask("consent")
    (card,) = ann.ask("next", outbox=[])["cards"]
    assert ann.ask("picture", token=card["token"]) == service.pool.picture(MEME)
    before = all_events(service.store)
    assert ann.statuses(FOR_OWNERS) == {403}
    assert all_events(service.store) == before

    boss.ask("consent")
    assert boss.call("picture", {"token": card["token"]})[0] == 403
    assert boss.ask("answers", outbox=[entry(card)])["receipts"][0]["status"] == "refused"
    boss.ask("owner/block", annotator=ann.me["annotator"], blocked=True)
    assert ann.call("picture", {"token": card["token"]})[0] == 403
    assert ann.ask("answers", outbox=[entry(card)])["receipts"][0]["status"] == "refused"
    assert not boss.statuses(FOR_OWNERS) & {401, 403, 500}


def test_a_pseudonym_follows_the_account_and_an_invitation_works_once(on_a_space):
    _, nobody = on_a_space
    boss = nobody.with_hugging_face("boss")
    boss.ask("owner/invite", name="Ann")
    ann = nobody.with_hugging_face("ann", stable_id="1").me
    renamed = nobody.with_hugging_face("annabel", stable_id="1").me
    heir = nobody.with_hugging_face("ann", stable_id="2")
    assert (renamed["annotator"], renamed["stage"]) == (ann["annotator"], "consent")
    assert heir.me["stage"] == "stranger"
    boss.ask("owner/rules", open=True, votes_per_meme=3)
    assert heir.me["stage"] == "consent"


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ({"on_space": True}, "MEME_MODELS_OWNERS"),
        ({"on_space": True, "owners": frozenset({"boss"})}, "MEME_MODELS_DATASET"),
        ({"host": "0.0.0.0"}, "MEME_MODELS_ACCOUNTS"),
        ({"accounts": "boss:boss-password"}, "no account is an owner"),
        (ACCOUNTS | {"accounts": "boss:short"}, "at least 8"),
    ],
)
def test_an_unsafe_set_up_is_closed_and_says_why(site, settings, reason):
    _, nobody = site(**settings)
    assert reason in nobody.ask("state")["closed"]
    assert nobody.with_hugging_face("boss").statuses(GUARDED | {"sign-in": {"name": "boss"}}) == {503}


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "memes.example"}, 503),
        ({"X-Forwarded-For": "127.0.0.1"}, 503),
        ({"Forwarded": "for=127.0.0.1"}, 503),
        ({"Origin": "https://memes.example"}, 403),
        ({"Sec-Fetch-Site": "cross-site"}, 403),
    ],
)
def test_a_bare_name_works_only_from_this_computers_own_page(site, headers, status):
    _, nobody = site()
    ann = nobody.sign_in("ann")
    assert {name for name in GUARDED if nobody.call(name)[0] != 401} == FOR_THE_LOCAL_USER_TOO.keys()
    assert Visitor(nobody.url, **headers).statuses(FOR_THE_LOCAL_USER_TOO) == {status}
    assert ann.me["owner"]
    assert Visitor(ann.url, **ann.headers, **headers).statuses(GUARDED | {"sign-in": {"name": "a"}}) == {
        status
    }


def test_configured_accounts_need_their_passwords_and_guessing_is_slowed(site):
    _, nobody = site(host="0.0.0.0", **ACCOUNTS)
    assert nobody.with_hugging_face("boss").statuses(GUARDED) == {401}
    assert nobody.sign_in("ann", "ann-password").statuses(FOR_OWNERS) == {403}
    assert nobody.sign_in("Boss", "boss-password").me["owner"]
    assert nobody.call("sign-in", {"name": "eve"})[0] == 401
    guesses = [nobody.call("sign-in", {"name": "boss", "password": str(guess)})[0] for guess in range(15)]
    assert (guesses[0], guesses[-1]) == (401, 429)


def test_signing_out_ends_that_session_even_after_a_wipe(site, hub, tmp_path):
    service, nobody = site(hub_url=hub.url, **ACCOUNTS)
    phone, laptop = (nobody.sign_in("ann", "ann-password") for _ in range(2))
    phone.ask("sign-out")
    assert phone.statuses(GUARDED) == {401}
    assert laptop.me and nobody.sign_in("ann", "ann-password").me
    service.pool.mirror.sync(quick=True)
    with serving(Api(open_service(tmp_path / "wiped", hub.url, **ACCOUNTS), "", Unread).route()) as url:
        assert not Visitor(url, **phone.headers).me and Visitor(url, **laptop.headers).me


def test_manage_says_who_is_shut_out_when_the_pool_closes_and_who_withdrew(on_a_space):
    service, nobody = on_a_space
    boss, ann, bob = map(nobody.with_hugging_face, ("Boss", "ann", "bob"))
    boss.ask("owner/rules", open=True, votes_per_meme=3)
    for person in (boss, ann, bob):
        person.ask("consent")
    ann.ask("answers", outbox=[entry(ann.ask("next", outbox=[])["cards"][0])])
    bob.ask("answers", outbox=[report(bob.ask("next", outbox=[])["cards"][0])])
    bob.ask("withdraw")
    service.pool.mirror.sync()
    boss.ask("owner/rules", open=False, votes_per_meme=3)

    def standings():
        return {
            row["name"]: (row["waiting"], row["withdrawn"]) for row in boss.ask("owner/overview")["people"]
        }

    assert ann.me["stage"] == "waiting"
    assert standings() == {"Boss": (False, False), "ann": (True, False), None: (False, True)}
    boss.ask("owner/admit", annotator=ann.me["annotator"])
    assert (ann.me["stage"], standings()["ann"]) == ("ready", (False, False))


def test_a_full_disk_is_named_and_the_vote_goes_through_once_there_is_room(site):
    service, nobody = site()
    ann = nobody.sign_in("ann")
    ann.ask("consent")
    vote = entry(ann.ask("next", outbox=[])["cards"][0], note="\N{SNOWMAN}" * 2000)
    service.store._database.rows("PRAGMA max_page_count = 1")
    for endpoint, body in {"next": {"outbox": [vote]}, "owner/guidelines": {"text": "x" * 10_000}}.items():
        status, reply = ann.call(endpoint, body)
        assert status == 507 and "disk is full" in reply["error"]
    service.store._database.rows("PRAGMA max_page_count = 100000")
    assert ann.ask("next", outbox=[vote])["receipts"] == [{"status": "saved"}]
    service.store.path.with_name("uploads").write_text("in the folder's way")
    status, reply = ann.call("owner/upload?name=a.png", b"picture")
    assert status == 507 and "could not use its disk" in reply["error"]


def test_a_name_is_the_same_with_or_without_its_invisible_joiner(site):
    name = "علی\u200cمحمد"
    _, nobody = site(accounts=f"{name}:long-password", owners=frozenset({name}))
    for typed in (name, name.replace("\u200c", "")):
        assert nobody.sign_in(typed, "long-password").me["owner"]
    for typed in ("\u200c", "ann\u202e"):
        assert nobody.call("sign-in", {"name": typed})[0] == 400


def test_each_annotators_requests_are_limited(site):
    _, nobody = site(limits=NO_LIMITS._replace(requests=Rate(burst=2, per_minute=0)))
    ann = nobody.sign_in("ann")
    assert [ann.call("join")[0] for _ in range(3)] == [200, 200, 429]
    assert nobody.sign_in("bob").call("join")[0] == 200


def test_bad_requests_get_a_reason(site):
    ann = site()[1].sign_in("ann")
    for endpoint in GUARDED:
        if "upload" not in endpoint:
            for body in (b"{", b"[]", b"[" * 100_000, b'{"\\ud800": 1}', b"\xff"):
                status, reply = ann.call(endpoint, body)
                assert status == 400 and reply["error"]
    for endpoint, body in GUARDED.items():
        for name in body:
            for value in ("\ud800", "\0", 10**30, None, [None]):
                assert ann.call(endpoint, body | {name: value})[0] < 500
    assert ann.call("next", b"", **{"Content-Length": str(2**20 + 1)})[0] == 413
    assert ann.call("owner/upload?name=a.zip", b"", **{"Content-Length": str(MAX_UPLOAD_BYTES + 1)})[0] == 413


def test_an_upload_is_its_body_and_never_a_path_on_the_server(site, tmp_path):
    service, nobody = site()
    scenery(1).save(tmp_path / "private.png")
    scenery(2).save(tmp_path / "beside.png")
    (tmp_path / "beside.png.json").write_text('{"description": "private"}')
    ann = nobody.sign_in("ann")
    ann.call(f"owner/upload?name={tmp_path}/private.png", str(tmp_path / "private.png").encode())
    ann.call(f"owner/upload?name={tmp_path}/beside.png&keyword=cute", encoded(scenery(3)))
    wait_until(lambda: not ann.ask("owner/activity")["uploads"]["waiting"])
    assert ann.ask("owner/activity")["uploads"]["summary"].startswith("1 added")
    added = service.store.log.of_kind(Import)[-1].file_info
    assert (added.noisy_label, added.description) == ("not-hateful", None)


def test_names_notes_and_captions_stay_text_in_the_csv(site, command, tmp_path):
    ann = site()[1].sign_in("=1+1")
    ann.ask("consent")
    (card,) = ann.ask("next", outbox=[])["cards"]
    ann.ask("answers", outbox=[entry(card, note='@SUM(A1)",\n=2', caption="-1+2")])
    content = ann.ask("owner/votes.csv")
    (row,) = csv.DictReader(io.StringIO(content.decode("utf-8-sig")))
    assert (row["name"], row["note"], row["caption"]) == ("'=1+1", "'@SUM(A1)\",\n=2", "'-1+2")
    (tmp_path / "votes.csv").write_bytes(content)
    assert json.loads(command("aggregate", tmp_path / "votes.csv")[1])["label"] == "not-hateful"
