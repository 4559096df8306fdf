"""Reading what a model wrote, and the settings."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from meme_models.common.errors import UsageError
from meme_models.common.settings import opinion_settings
from meme_models.policies import HATE
from meme_models.scoring.opinion.cascade import with_answer
from meme_models.scoring.opinion.question import Answer, NoAnswer, read_answer
from meme_models.scoring.rows import make_row
from tests.support.policies import MISOGYNY


def read(text, policy=HATE):
    return read_answer(text, "m", policy)


@pytest.mark.parametrize(
    ("text", "chance"),
    [
        ('{"chance": 85, "reason": "r"}', 85),
        ('Sure!\n```json\n{"reason": "r", "chance": "85%"}\n```', 85),
        ('<think>Is it {"chance": 0}? No.</think>{"chance": 85.5, "reason": "r"}', 85),
        ('{"chance": 49.9, "reason": "r", "other": {"a": 1}}', 49),
        ('{"chance": 0.0, "reason": "r"}', 0),
        ('{"chance": 1, "reason": "r"}', 1),
        ('{"chance": 100, "reason": "r"}', 100),
    ],
)
def test_an_answer_is_found_however_it_is_wrapped(text, chance):
    assert read(text) == Answer({"model": "m", "chance": chance, "reason": "r"})


@pytest.mark.parametrize(
    "text",
    [
        *(
            f'{{"chance": {one}}}'
            for one in ("0.85", "1.0", "-1", "101", "NaN", "true", "null", '"high"', "[9]")
        ),
        '{"reason": "r"}',
        '{"chance": 5, "reason": {"a": 1}}',
        '{"chance": 5, "reason": "\\ud83d"}',
        'The meme says {"chance": 0}, but: {"chance": 90}',
        "",
    ],
)
def test_what_is_ambiguous_is_no_answer(text):
    assert isinstance(read(text), NoAnswer)


def test_details_are_held_to_the_policy():
    given = {"chance": 90, "targets": ["Gender Identity", "cats", 7, "race"], "attacks": "mocking"}
    assert read(json.dumps(given)).details == {
        "targets": ("race", "gender-identity"),
        "attacks": ("mocking",),
    }
    assert read('{"chance": 90, "targets": null, "attacks": {"slur": 1}}').details == {}
    assert read('{"chance": 90, "strength": "Strong"}', MISOGYNY).details == {"strength": ("strong",)}
    assert read('{"chance": 90, "strength": ["mild", "strong"]}', MISOGYNY).details == {}


def test_a_reason_is_one_short_line():
    reason = read(json.dumps({"chance": 5, "reason": " a\n\x1b[2Jb\u202e" + "c" * 999})).opinion["reason"]
    assert reason == "a [2Jb " + "c" * 292 + "\u2026"


_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-5, 105) | st.floats() | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=2),
    max_leaves=4,
)


@settings(derandomize=True, max_examples=300, deadline=None)
@given(
    st.fixed_dictionaries(
        {"chance": st.integers(0, 100) | _VALUES},
        optional={"reason": st.text() | _VALUES, "targets": _VALUES},
    ).map(json.dumps)
    | st.text(),
    st.sampled_from(HATE.verdicts),
    st.booleans(),
)
def test_no_answer_lowers_a_verdict_unless_it_may_clear_a_review(text, ours, may_clear):
    row = with_answer(make_row(HATE, verdict=ours, score=0.4, reason="Ours."), read(text), HATE, may_clear)
    assert row["score"] == 0.4
    json.dumps(row, ensure_ascii=False, allow_nan=False).encode()
    if HATE.verdicts.index(row["verdict"]) < HATE.verdicts.index(ours):
        assert may_clear and ours == "review" and row["opinion"]["chance"] < 30


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("URL", ""),
        ("URL", "localhost:8000"),
        ("URL", "file:///secret"),
        ("URL", "https://me:secret@example.org/v1"),
        ("URL", "https://example.org/v1?key=secret"),
        ("URL", "http://127.0.0.1:99999/v1"),
        ("KEY", "secret\nX-Other: 1"),
        ("KEY", "secret\u2019"),
        ("CLEARS", "maybe"),
        ("SECONDS", "0"),
        ("AT_ONCE", "many"),
        ("DAILY_CAP", "-1"),
    ],
)
def test_a_wrong_setting_is_named_and_no_secret_is_quoted(name, value, chat, monkeypatch):
    monkeypatch.setenv(f"MEME_MODELS_OPINION_{name}", value)
    with pytest.raises(UsageError, match=f"MEME_MODELS_OPINION_{name}") as caught:
        opinion_settings("m")
    assert "secret" not in str(caught.value)
    assert opinion_settings("Off") is opinion_settings(" ") is opinion_settings(None) is None


@pytest.mark.parametrize("ending", ["", "/", "/chat/completions", " "])
def test_an_address_may_be_pasted_whole(ending, chat, monkeypatch):
    monkeypatch.setenv("MEME_MODELS_OPINION_URL", chat.url + ending)
    assert opinion_settings("m").url == chat.url
    assert "sk-" not in repr(opinion_settings("m"))
