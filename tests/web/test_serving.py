import asyncio
import random
from contextlib import ExitStack
from dataclasses import replace
from types import SimpleNamespace

import pytest
from starlette.requests import HTTPConnection

from meme_models.common import rates
from meme_models.common.rates import Limiter, Rate
from meme_models.common.refusals import Busy, Refused, TooFast
from meme_models.common.settings import settings
from meme_models.policies import HATE
from meme_models.scoring.rows import Known, columns_of
from meme_models.sources.files import MAX_CLIP_BYTES, NamedBytes
from meme_models.web.auth import addresses
from meme_models.web.auth.callers import Caller
from meme_models.web.inference.models import ServedModels
from meme_models.web.routes.api.schemas import reply_types
from meme_models.web.server import uploads
from meme_models.web.server.http import error_reply
from meme_models.web.server.limits import Admission
from meme_models.web.server.workers import Stopping
from tests.support.models import model_copy
from tests.support.rows import COLUMNS


@pytest.mark.parametrize(
    ("peer", "headers", "on_space", "visitor"),
    [
        ("127.0.0.1", {}, False, None),
        ("127.0.0.1", {"host": "memes.example"}, False, "127.0.0.1"),
        ("::ffff:127.0.0.1", {"host": "[::1]:7860"}, False, None),
        ("127.0.0.1", {"cf-connecting-ip": "11.0.0.1"}, False, "127.0.0.1"),
        ("127.0.0.1", {"via": "1.1 tunnel"}, False, "127.0.0.1"),
        ("127.0.0.1", {}, True, "127.0.0.1"),
        ("192.168.1.5", {"x-forwarded-for": "11.0.0.1"}, False, "192.168.1.5"),
        ("10.0.0.1", {"x-forwarded-for": "11.0.0.1, 11.0.0.2, 10.0.0.9"}, True, "11.0.0.2"),
        ("2001:db8::1:2", {}, False, "2001:db8::/64"),
    ],
)
def test_who_a_visitor_is(monkeypatch, peer, headers, on_space, visitor):
    monkeypatch.setattr(addresses, "settings", lambda: replace(settings(), on_space=on_space))
    raw = [(name.encode(), value.encode()) for name, value in ({"host": "localhost:7860"} | headers).items()]
    request = HTTPConnection({"type": "http", "path": "/", "client": (peer, 1), "headers": raw})
    assert addresses.visitor_id(request) == visitor


@pytest.mark.parametrize("setting", ["api_keys", "accounts"])
def test_once_keys_or_accounts_are_set_the_local_user_is_a_visitor(monkeypatch, setting):
    monkeypatch.setattr(addresses, "settings", lambda: replace(settings(), **{setting: "name:secret"}))
    scope = {"type": "http", "client": ("127.0.0.1", 1), "headers": [(b"host", b"127.0.0.1:7860")]}
    assert addresses.visitor_id(HTTPConnection(scope)) == "127.0.0.1"


def test_a_bare_nginx_is_not_the_local_user():
    scope = {
        "type": "http",
        "path": "/",
        "client": ("127.0.0.1", 1),
        "headers": [(b"host", b"127.0.0.1:7860")],
    }
    assert addresses.visitor_id(HTTPConnection(scope | {"http_version": "1.0"})) == "127.0.0.1"


def test_the_queue_is_bounded_and_no_visitor_fills_it():
    admission = Admission(slots=6, slots_each=2, rate=Rate(burst=100, per_minute=0))
    with ExitStack() as held:
        for admitted, refused in (("aa", "a"), ("b", "b"), ("cde", None)):
            for visitor in admitted:
                held.enter_context(admission.slot(Caller(visitor)))
            with pytest.raises(Busy, match="busy"):
                held.enter_context(admission.slot(Caller(refused)))
    with admission.slot(Caller("a")), admission.slot(Caller("a")):
        pass


def test_a_key_may_take_half_of_the_places_and_no_more():
    admission = Admission(slots=8, slots_each=2, rate=Rate(burst=1, per_minute=1))
    bot = Caller("key bot", limiter=Limiter(Rate(burst=10, per_minute=10)))
    with ExitStack() as held:
        for _ in range(4):
            held.enter_context(admission.slot(bot))
        with pytest.raises(Busy):
            held.enter_context(admission.slot(bot))
        with pytest.raises(Refused, match="at most 10 at once"):
            admission.charge(bot, 11)


def test_whoever_waits_as_long_as_they_were_told_gets_in(monkeypatch):
    draw, clock, waits = random.Random(0), [0.0], 0
    monkeypatch.setattr(rates, "time", SimpleNamespace(monotonic=lambda: clock[0]))
    admission, caller = Admission(slots=1, slots_each=1, rate=Rate(burst=60, per_minute=30)), Caller("a")

    def send(length):
        with admission.slot(caller):
            admission.charge(caller, length)

    for _ in range(300):
        length = draw.randint(1, 32)
        clock[0] += draw.uniform(2, 30)
        try:
            send(length)
        except TooFast as refused:
            assert refused.retry_after <= 2 * length
            clock[0] += refused.retry_after
            waits += 1
            send(length)
    assert waits > 50


@pytest.mark.parametrize("error", [Busy(), TooFast("Wait."), Stopping()], ids=repr)
def test_busy_and_too_fast_say_when_to_come_back(error):
    assert int(error_reply(error).headers["Retry-After"]) >= 1


def test_a_held_upload_is_bounded_good_once_and_dropped_if_never_used(monkeypatch, tmp_path):
    monkeypatch.setattr(uploads, "HELD_SECONDS", 0)
    held, file = uploads.HeldUploads(str(tmp_path)), NamedBytes("a.png", bytes(MAX_CLIP_BYTES // 2))

    async def use():
        used, unused = held.hold(file, "a"), held.hold(file, "a")
        with pytest.raises(Busy):
            held.hold(file, "a")
        assert held.take(used) is file
        with pytest.raises(Refused):
            held.take(used)
        assert unused in held
        await asyncio.sleep(0.01)
        assert unused not in held

    asyncio.run(use())


def test_a_model_takes_the_place_of_the_shipped_one_of_its_name(tmp_path):
    served = ServedModels(str(model_copy(tmp_path / "clip-probe", "clip-probe")))
    assert served.resolve(None) == served.resolve("clip-probe") == "clip-probe"
    assert served.folder_of("clip-probe") == tmp_path / "clip-probe"
    assert list(served.about) == ["clip-probe", "fusion", "pixels", "clip-zero-shot"]
    with pytest.raises(Refused, match="no such model"):
        served.resolve(str(tmp_path / "clip-probe"))


def test_the_api_drops_no_field_of_a_row():
    advice = "Give the reply's type in web/routes/api/schemas.py the same fields"
    schema = reply_types(HATE).score.model_json_schema()
    assert tuple(schema["required"]) == columns_of(HATE) == COLUMNS, advice
    assert schema["$defs"]["KnownMeme"]["properties"].keys() == Known.__annotations__.keys(), advice
