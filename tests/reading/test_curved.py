from unittest.mock import AsyncMock

import pytest
from rapidfuzz import fuzz

from meme_models.reading.meme import read_meme
from meme_models.reading.ocr.curved_text import CurvedTextReader
from tests.support.lettering import along_curve, arc, wave
from tests.support.pictures import scenery

CAPTION = "THE GARDEN LOOKS LOVELY IN SPRING"


@pytest.mark.parametrize(
    ("curve", "upright"),
    [
        (arc(40), False),
        (arc(170), False),
        (arc(-90, 15), False),
        (wave(1, 0.1), False),
        (wave(2, 0.03), True),
    ],
)
def test_a_curved_line_is_read(curve, upright):
    reading = read_meme(along_curve(scenery(), CAPTION, curve, upright=upright)).reading
    assert fuzz.ratio(reading.text, CAPTION) > 95 and not reading.illegible


def test_an_arc_within_an_arc_keeps_its_order():
    outer = along_curve(scenery(size=(600, 600)), CAPTION, arc(100))
    both = along_curve(outer, "COME AND SEE IT SOON", arc(100), top=0.24, width=0.62)
    assert fuzz.ratio(read_meme(both).reading.text, f"{CAPTION} COME AND SEE IT SOON") > 95


@pytest.mark.parametrize("degrees", [60, 170])
def test_a_curve_that_cannot_be_traced_is_reported_as_unread(monkeypatch, degrees):
    monkeypatch.setattr(CurvedTextReader, "_trace", AsyncMock(return_value=None))
    assert read_meme(along_curve(scenery(), CAPTION, arc(degrees))).reading.illegible
