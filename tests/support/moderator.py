"""A moderator who works through the Score tab's list by keyboard. The tests and a benchmark share it."""

import csv
import random

from playwright.sync_api import expect

from meme_models.reading.draw import draw_caption
from tests.support.gestures import look
from tests.support.pictures import encoded, scenery

PICKER = "#score-tab input[type=file]"
PHONE = {"viewport": {"width": 360, "height": 740}}
REMOTE = {"extra_http_headers": {"X-Forwarded-For": "203.0.113.7"}}
DECISIONS = {"k": "keep", "r": "remove", "e": "escalate"}
CORRECTION = "a lovely day for a walk"
_CAPTIONS = ("good morning", "immigrants do not belong here", "time for tea", "el gato duerme en la casa")
_NAMES = ("{}.jpg", 'say "hi", {}.png', "-{}.webp", "мем {}.gif")
_FORMATS = ("JPEG", "PNG", "WEBP", "GIF")


def file(name, content):
    return {"name": name, "mimeType": "application/octet-stream", "buffer": content}


def small_meme(caption, seed=0, form="JPEG"):
    return encoded(draw_caption(scenery(seed, (320, 240)), caption), form)


def mixed_files(count):
    """Harmless, flagged and foreign memes, in four formats and under awkward names. Every sixth is junk."""
    return [
        file(
            _NAMES[at % 4].format(at),
            b"junk" if at % 6 == 5 else small_meme(_CAPTIONS[(at + at // 4) % 4], at, _FORMATS[at % 4]),
        )
        for at in range(count)
    ]


def part(page, name):
    return page.locator(f"#score-tab [data-part={name}]")


def started(page):
    page.wait_for_selector("#score-tab[data-started]")
    return page


def start_list(page):
    """Bring up the moderator's controls for a lone meme."""
    page.get_by_role("button", name="Start a list").click()


def decide(page, key):
    look(page)
    page.keyboard.press(key)


def downloaded_rows(page):
    with page.expect_download() as download:
        page.get_by_role("button", name="Download CSV").click()
    with download.value.path().open(encoding="utf-8-sig", newline="") as sheet:
        return list(csv.DictReader(sheet))


def work_through(page, files, seed=0):
    """Decide every file as it comes up, with a correction, an undo and a reload. It checks each step.

    Returns how many files were still waiting at the first decision and at the reload.
    """
    rng, decided, corrected, waiting = random.Random(seed), {}, None, []
    page.set_input_files(PICKER, files)
    expect(part(page, "count")).to_have_text(f"Decided 0 of {len(files)}")
    bar = part(page, "decisions")
    while len(decided) < len(files):
        expect(bar.get_by_role("button", name="Keep")).to_be_enabled()
        if not decided:
            # Any key stops a worse meme from taking this one's place.
            page.keyboard.press("z")
        name = part(page, "name").text_content()
        assert name not in decided
        if decided and not corrected and part(page, "caption").is_visible():
            corrected = name
            page.keyboard.press("c")
            page.keyboard.press("ControlOrMeta+a")
            page.keyboard.type(CORRECTION)
            page.keyboard.press("Escape")
            expect(part(page, "verdict")).to_have_attribute("aria-busy", "false")
        key = rng.choice(list(DECISIONS))
        if len(decided) == 2:
            decide(page, rng.choice([other for other in DECISIONS if other != key]))
            page.keyboard.press("z")
            expect(part(page, "name")).to_have_text(name)
        decide(page, key)
        decided[name] = DECISIONS[key]
        if len(decided) in (1, len(files) // 3):
            waiting.append(int(page.locator("[data-filter=waiting] b").text_content()))
        if len(decided) == len(files) // 3:
            page.reload()
            started(page)
        expect(part(page, "count")).to_have_text(f"Decided {len(decided)} of {len(files)}")
        expect(bar).to_be_in_viewport(ratio=1)

    expect(part(page, "end")).to_contain_text("The end of the list")
    expect(part(page, "status")).to_contain_text("kept in this browser")
    rows = downloaded_rows(page)
    assert len(rows) == len(files)
    listed = {row["path"].removeprefix("./"): row for row in rows}
    for one in files:
        name, row = one["name"], listed[one["name"]]
        assert row["decision"] == decided[name]
        assert row["status"] == ("failed" if one["buffer"] == b"junk" else "scored"), row
        assert bool(row["verdict"]) != bool(row["error"])
        assert row["typed_caption"] == (CORRECTION if name == corrected else "")
    assert listed[corrected]["text"] == CORRECTION
    return waiting
