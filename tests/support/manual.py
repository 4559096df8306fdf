"""The examples in the manual, for tests to run as they stand."""

import re
from pathlib import Path

_DOCS = Path(__file__).parents[2] / "docs"
_ADDRESS = "http://127.0.0.1:7860"


def fenced(page, holding):
    """The one fenced block of a page that holds these words."""
    blocks = re.findall(r"^```\w*\n(.*?)^```", (_DOCS / page).read_text(encoding="utf-8"), re.S | re.M)
    (block,) = (block for block in blocks if holding in block)
    return block


def example(page, holding, url):
    """A fenced block, pointed at a test's server."""
    block = fenced(page, holding)
    assert _ADDRESS in block
    return block.replace(_ADDRESS, url)
