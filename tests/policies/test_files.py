"""Policy files as people write them, right and wrong."""

import random
import re

import pytest

from meme_models.common.errors import UsageError
from meme_models.policies import HATE, load_policy
from meme_models.policies.files import MAX_BYTES, parse_policy, policy_text
from tests.support.manual import fenced
from tests.support.policies import EXAMPLES, MARKUP, MISOGYNY, MISOGYNY_TEXT, edited, policy_of

LEAST = "name: spam\nquestion: Is it spam?\npositive: spam\nnegative: not spam\nguidelines: Adverts.\n"


def test_the_manuals_policy_asks_what_the_example_does():
    assert policy_of(fenced("policies.md", "name: misogyny")).change_of_meaning(MISOGYNY) is None


def test_five_keys_are_enough_and_the_examples_open():
    least = policy_of(LEAST + "details:\npractice:\n")
    assert (least.classes, least.details, least.practice) == (("not-spam", "spam"), (), ())
    assert list(load_policy(EXAMPLES / "community.yaml").details[0].choices) == [
        *("harassment", "self-harm", "sexual-content", "violence")
    ]
    assert [(one.id, one.is_required) for one in MISOGYNY.details] == [
        ("kind", True),
        ("strength", True),
        ("why", False),
    ]
    assert MISOGYNY.shortcuts() == {"kind": "1234", "strength": "56", "why": "7"}
    assert load_policy("hate") is HATE


@pytest.mark.parametrize(
    "content",
    [
        MISOGYNY_TEXT.replace("\n", "\r\n").encode(),
        MISOGYNY_TEXT.encode("utf-8-sig"),
        MISOGYNY_TEXT.encode("utf-16"),
        f"# Ours\n\n---\n{MISOGYNY_TEXT}\n\n---\n".encode(),
        edited("question:", "Question:", edited("answer: positive", "answer: Positive")).encode(),
    ],
)
def test_a_file_is_the_same_however_it_was_saved(content):
    assert parse_policy(content, "policy.yaml") == MISOGYNY


def test_words_that_yaml_would_take_for_values_stay_as_typed():
    policy = policy_of(
        edited("positive: spam\nnegative: not spam", "positive: yes\nnegative: no", LEAST)
        + "details:\n- {id: level, ask: 1:30?, one: [3, 2.0, 01, null, off]}\n"
    )
    assert policy.verdicts == ("no", "review", "yes")
    assert list(policy.details[0].choices.values()) == ["3", "2.0", "01", "null", "off"]


@pytest.mark.parametrize(
    "policy",
    [
        HATE,
        MISOGYNY,
        MISOGYNY.model_copy(update={"question": MARKUP, "guidelines": "a: b\n  # c \n\n\x07\u2028- d"}),
    ],
)
def test_a_written_policy_reads_back_the_same(policy):
    assert policy_of(policy_text(policy)) == policy


@pytest.mark.parametrize(
    ("before", "after", "line", "cause"),
    [
        ("question:", "questoin:", 2, "no key “questoin”. Did you mean question?"),
        ("negative: not misogynistic\n", "", 1, "negative is missing"),
        ("negative: not misogynistic", "negative: Misogynistic", 4, "same as the positive"),
        ("negative: not misogynistic", "negative: review", 4, "has a meaning of its own"),
        ("positive: misogynistic", "positive: no", 3, "is the other answer"),
        ("positive: misogynistic", "positive:", 3, "positive: it is empty"),
        ("positive: misogynistic", "positive: [a, b]", 3, "it must be text"),
        ("positive: misogynistic", "positive: *bold*", 3, "not YAML"),
        ("positive: misogynistic", "positive: *bold", 3, "alias"),
        ("positive: misogynistic", "positive: a\npositive: b", 4, "positive is given twice"),
        ("name: misogyny", "name: hate", 1, "the name hate is for the shipped policy"),
        ("Is this meme misogynistic?", "Say: is it?", 2, "quotation marks"),
        ("  - {id: strength", "\t- {id: strength", 18, "not tabs"),
        ("[mild, strong]}", "[mild, strong}", 18, "close each bracket"),
        ("How strong?,", "How strong, really?,", 18, "no key “really?”"),
        ("[mild, strong]", "[mild, Mild]", 18, "two choices are the same"),
        ("[mild, strong]", "mild", 18, "give the choices as a list"),
        ("[mild, strong]", "[mild]", 18, "from 2 to 20 choices"),
        ("[mild, strong]", "[mild, strong], text: true", 18, "just one of many, one and text"),
        ("[mild, strong]", "[mild, strong], publish: true", 18, "publish is for text"),
        ("[mild, strong]", "[mild, strong], keys: zm", 18, "keys needs"),
        ("id: strength", "id: label", 18, "choose another id"),
        ("id: strength", "id: verdict", 18, "choose another id"),
        ("id: strength", "id: How strong", 18, "small letters"),
        ("id: strength", "id: kind", 16, "two have the id kind"),
        ("text: true", "text: maybe", 19, "true or false"),
        ("answer: negative", "answer: nope", 23, "'positive' or 'negative'"),
        ("    because: It blames", "    becuase: It blames", 28, "Did you mean because?"),
        ("[mild, strong]", "[" * 500 + "]" * 500, 18, "nested over the limit"),
        ("practice:", "---\npractice:", 21, "second document"),
    ],
)
def test_a_mistake_gets_its_line_and_its_cause(before, after, line, cause):
    with pytest.raises(UsageError, match=f"^policy.yaml, line {line}: .*{re.escape(cause)}"):
        policy_of(edited(before, after))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "line 1: the file is empty"),
        (b"just words", "line 1: the policy: it must be keys with values"),
        (LEAST.replace("Adverts", "Caf\xe9s").encode("cp1252"), "line 5: this is not UTF-8"),
        (b"#" * (MAX_BYTES + 1), "over the limit of 100 kB"),
    ],
    ids=["empty", "words", "cp1252", "large"],
)
def test_what_is_no_policy_is_refused(content, cause):
    with pytest.raises(UsageError, match=cause):
        parse_policy(content, "policy.yaml")


def test_a_damaged_file_opens_or_gets_a_line_and_never_a_trace():
    rng, refused = random.Random(0), 0
    for _ in range(1500):
        text = list(rng.choice([MISOGYNY_TEXT, policy_text(HATE)]))
        for _ in range(rng.randint(1, 3)):
            at = rng.randrange(len(text))
            text[at : at + rng.choice([0, 1, 20])] = rng.choice(
                ["", *"{}[]:,-&*!|>'\"#?\n \t\0", "[[a]: b]", "{}"]
            )
        try:
            policy = policy_of("".join(text))
        except UsageError as error:
            assert re.match(r"policy\.yaml, line \d+: ", str(error))
            refused += 1
        else:
            assert policy_of(policy_text(policy)) == policy
    assert 300 < refused < 1400
