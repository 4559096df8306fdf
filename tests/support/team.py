"""A bot and three moderators at one server, which is killed twice. The tests and a benchmark share them."""

import os
import random
import subprocess
import sys
import time
from collections import Counter
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from playwright.sync_api import expect

from meme_models.labelling.store.events import Decision
from meme_models.labelling.store.store import Store
from tests.labelling.browsing import DESKTOP
from tests.support.moderator import part, started
from tests.support.server import free_port, running_server

NAMES = ("ana", "ben", "cy")
SECRET, PASSWORD = "the-key-of-the-bot", "a long password"
SETTINGS = {
    "MEME_MODELS_API_KEYS": f"bot:{SECRET}:100000",
    "MEME_MODELS_ACCOUNTS": ",".join(f"{name}:{PASSWORD}" for name in (*NAMES, "vi")),
    "MEME_MODELS_OWNERS": ",".join(NAMES),
}
BOT = Path(__file__).parents[2] / "examples" / "bot.py"
_KEYS = {"k": "keep", "r": "remove", "o": "remove", "e": None}
# Its name, if the page has an undecided meme that a key would decide.
_READY = """() => {
    const keep = document.querySelector("[data-decision=keep]");
    const isDecided = document.querySelector("[data-decision][aria-pressed=true]");
    const isFree = !keep.disabled && !keep.ariaDisabled && !isDecided;
    return isFree && document.querySelector("#score-tab [data-part=name]").textContent;
}"""


def signed_in(page, url, name):
    page.goto(f"{url}/?tab=manage")
    tab = page.locator("meme-manage")
    tab.get_by_label("name").fill(name)
    tab.get_by_label("Password").fill(PASSWORD)
    page.keyboard.press("Enter")
    expect(page.locator("meme-account")).to_contain_text(name)
    page.get_by_role("tab", name="Score").click()
    return started(page)


def at_the_queue(page, url, name):
    signed_in(page, url, name).get_by_role("button", name="Work the queue").click()
    expect(part(page, "shared-switch")).to_have_text("Leave the queue")
    return page


@contextmanager
def running_bot(url, posts, log):
    with log.open("wb") as output:
        bot = subprocess.Popen(
            [sys.executable, BOT, url, posts], env=os.environ | {"KEY": SECRET}, stdout=output
        )
    try:
        yield bot
    finally:
        bot.kill()
        bot.wait()


def work_a_stream(new_page, folder, posts, real_model=False, seconds=900):
    """Decide all that the bot queues of `posts`, and check that each was decided once and reached the bot."""
    total = sum(file.suffix != ".txt" for file in posts.iterdir())
    draw, port, log, home = random.Random(0), free_port(), folder / "bot.log", folder / "home"
    pressed, by, escalated, kills = {}, Counter(), set(), 0

    def told(*actions):
        lines = (line.partition(" ") for line in log.read_text().splitlines())
        return [(ref, action) for action, _, ref in lines if action in actions]

    with ExitStack() as servers:
        server = servers.enter_context(running_server(home, SETTINGS, port, real_model=real_model))
        pages = {name: at_the_queue(new_page(**DESKTOP), server.url, name) for name in NAMES}
        bot, deadline = servers.enter_context(running_bot(server.url, posts, log)), time.monotonic() + seconds
        while len(told("pass", "keep", "remove")) < total:
            assert time.monotonic() < deadline and bot.poll() is None and not told("check"), log.read_text()
            for name, page in pages.items():
                page.wait_for_timeout(30)
                if not (meme := page.evaluate(_READY)):
                    continue
                assert meme not in pressed, f"{meme} was given out twice"
                key = draw.choice("kro" if meme in escalated else "kkrroe")
                page.keyboard.press(key)
                by[name] += 1
                escalated.add(meme) if key == "e" else pressed.update({meme: _KEYS[key]})
                # At once, so that the decision and the bot's next meme are both under way.
                if kills < 2 and len(pressed) > (kills + 1) * total // 10:
                    server.process.kill()
                    server.process.wait()
                    server = servers.enter_context(
                        running_server(home, SETTINGS, port, real_model=real_model)
                    )
                    kills += 1
        for page in pages.values():
            expect(part(page, "shared-news")).to_have_text("has 0 waiting.")
            expect(part(page, "notice")).to_be_empty()
    held, decided = [ref for ref, _ in told("hold")], told("keep", "remove", "reopen")
    assert kills == 2 and len(by) == len(NAMES)
    assert sorted(ref for ref, _ in decided) == sorted(held) and pressed.items() <= set(decided)
    with closing(Store(home / "labelling" / "pool.sqlite")) as store:
        made = Counter(
            entry for one in store.log.of_kind(Decision) if one.choice != "escalate" for entry in one.entries
        )
    assert set(made.values()) == {1} and len(made) == len(held)
    return {
        "sent": total,
        "stopped": len(held),
        "decided": len(pressed),
        "escalated": len(escalated),
        "keys": dict(by),
    }
