"""Policies for tests, and a model of one that needs no weights."""

import re
from pathlib import Path

from meme_models.policies import load_policy
from meme_models.policies.files import parse_policy

EXAMPLES = Path(__file__).parents[2] / "examples" / "policies"
MISOGYNY_FILE = EXAMPLES / "misogyny.yaml"
MISOGYNY_TEXT = MISOGYNY_FILE.read_text(encoding="utf-8")
MISOGYNY = load_policy(MISOGYNY_FILE)
YES, NO = "misogynistic", "not-misogynistic"
HATE_WORDING = re.compile(r"\bhate|harmless|protected trait", re.IGNORECASE)
MARKUP = "<img src=x onerror=alert(1)> ${1+1} {{7*7}} {0} `a` | [b](c) $x$"


def edited(before, after, text=MISOGYNY_TEXT):
    """The misogyny policy's file, with one change."""
    assert before in text
    return text.replace(before, after)


def policy_of(text):
    return parse_policy(text.encode(), "policy.yaml")
