"""What a moderation result says, and what a request's text costs, with the real service in this process."""

import asyncio
import json

import pytest

from meme_models.common.rates import Limiter, Rate
from meme_models.common.refusals import Refused, TooFast
from meme_models.models.registry import DEFAULT_MODEL
from meme_models.policies import HATE
from meme_models.scoring.known_memes import KnownMatch
from meme_models.web.auth.callers import ApiKeys, Caller
from meme_models.web.inference.models import ServedModels
from meme_models.web.inference.service import ScoringService
from meme_models.web.routes.api.moderation import moderate, parse_messages
from meme_models.web.routes.api.schemas import reply_types
from tests.support.encoded_text import record_encoded_text
from tests.support.moderator import small_meme
from tests.web.test_bot_api import ATTACK, KIND, picture, text

FOREIGN, CODE = "Danke schön, das ist wirklich sehr nett", "remember 14/88 brothers"
OWNER = Caller(None, known=True)


@pytest.fixture
def service(keywords, tmp_path):
    return ScoringService(str(tmp_path), ServedModels(keywords), ApiKeys(None))


def results(service, given, caller=OWNER):
    messages = parse_messages(json.dumps({"input": given}).encode())
    return json.loads(asyncio.run(moderate(service, reply_types(HATE), messages, caller)).body)["results"]


def said(service, given, caller=OWNER):
    return [
        (one["verdict"], one["flagged"], one["categories"]["hate"]) for one in results(service, given, caller)
    ]


def test_hate_is_set_for_an_attack_or_a_code_and_not_for_a_doubt(service):
    assert said(service, [KIND, FOREIGN, CODE, ATTACK, f"{FOREIGN}. {ATTACK}"]) == [
        ("not hateful", False, False),
        ("review", True, False),
        ("review", True, True),
        ("hateful", True, True),
        ("hateful", True, True),
    ]


def test_the_cause_may_be_in_the_post_or_in_any_picture(service):
    foreign, coded = picture(small_meme(FOREIGN)), picture(small_meme(CODE))
    assert said(service, [text(KIND), foreign]) == [("review", True, False)]
    for given in ([text(CODE), foreign], [text(FOREIGN), coded], [foreign, coded, foreign]):
        assert said(service, given) == [("review", True, True)]


@pytest.mark.parametrize(
    ("caption", "label", "expected"),
    [
        (KIND, "hateful", ("hateful", True, True)),
        (ATTACK, "not-hateful", ("review", True, False)),
        (KIND, None, ("review", True, False)),
    ],
    ids=["ruled hateful", "ruled harmless", "taken down"],
)
def test_only_a_ruling_of_hateful_is_a_cause(service, caption, label, expected):
    class OneMeme:
        def recall(self, *_):
            return KnownMatch(label and {"id": "a", "label": label})

    service.memory = OneMeme()
    assert said(service, [text(FOREIGN), picture(small_meme(caption))]) == [expected]


def test_a_key_may_flag_hateful_alone_but_padding_does_not_get_past_it(service):
    gateway = Caller(None, flags_review=False)
    assert said(service, [FOREIGN, CODE, ATTACK, " " * 10**6 + ATTACK], gateway) == [
        ("review", False, False),
        ("review", False, False),
        ("hateful", True, True),
        ("review", True, False),
    ]


@pytest.mark.slow
def test_a_post_is_encoded_once_for_all_pictures(service, monkeypatch):
    service.models = ServedModels(DEFAULT_MODEL)
    encoded = record_encoded_text(monkeypatch)
    results(service, [text(ATTACK), *(picture(small_meme(KIND, seed)) for seed in range(3))])
    assert encoded.count(ATTACK.lower()) == 1


def test_long_text_counts_against_the_rate(service):
    bot = Caller("key bot", limiter=Limiter(Rate(burst=5, per_minute=0.001)))
    long = f"Good morning.{' ' * 6_000}"
    assert said(service, long, bot) == [("not hateful", False, False)]
    with pytest.raises(TooFast):
        results(service, long, bot)
    with pytest.raises(Refused, match="counts as 8 memes"):
        results(service, [long, long], bot)


def test_each_sentence_that_is_judged_alone_counts_against_the_rate(service):
    bot = Caller("key bot", limiter=Limiter(Rate(burst=5, per_minute=0.001)))
    with pytest.raises(Refused, match="counts as 9 memes"):
        results(service, "".join(f"go {at:04}. " for at in range(200)), bot)
