"""Measure the shared queue: a team at work on real memes, and the next meme's time by its length.

python -m benchmarks.shared_queue team DATA
python -m benchmarks.shared_queue length
"""

import random
import shutil
import statistics
import sys
import tempfile
import time
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

from benchmarks.measured_sets import layout
from meme_models.web.inference.models import ServedModels
from meme_models.web.routes.shared_queue import SharedQueue
from tests.labelling.queueing import Owner, queue_memes
from tests.labelling.support import open_service
from tests.support.moderator import small_meme
from tests.support.team import work_a_stream


def team(folder, data):
    """The example bot sends 200 real memes to the default model."""
    (posts := folder / "posts").mkdir()
    for number, example in enumerate(random.Random(0).sample(layout(Path(data), "real-memes/train"), 200)):
        (posts / f"{number}.jpg").write_bytes(example.content())
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium-headless-shell") or shutil.which("chromium")
        )
        print(
            work_a_stream(
                lambda **options: browser.new_context(**options).new_page(), folder, posts, real_model=True
            )
        )


def length(folder):
    """The request that sends a decision and brings the next meme, as the Score tab makes it."""
    served, picture, draw, medians = ServedModels("fusion"), small_meme("good morning"), random.Random(0), []
    served.scorer().result()
    for count in (100, 100_000):
        service = open_service(folder / str(count))
        # They share a picture only once they are dealt, which keeps the pool small.
        queue_memes(service.store, [draw.random() for _ in range(count)], picture=lambda _: b"")
        owner, queue, drawn, times = Owner(service, "ana"), SharedQueue(service, served), {}, []
        for _ in range(60):
            (meme,) = owner.holds()
            for dealt in (meme, service.store.queue.next_for("")):
                service.store.pictures.add(dealt, picture)
            choice, began = owner.choice(meme, "keep"), time.perf_counter()
            reply = queue.sync(owner.actions, "a browser", True, [choice], drawn)
            times.append(time.perf_counter() - began)
            drawn = {one["meme"]: one["stamp"] for one in reply["memes"]}
        medians.append(statistics.median(times))
        print(f"{count:,} queued: {1000 * medians[-1]:.1f} ms, and {1000 * max(times):.1f} ms at worst")
    print(f"The ratio is {medians[1] / medians[0]:.2f}.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        {"team": team, "length": length}[sys.argv[1]](Path(scratch), *sys.argv[2:])
