"""Twenty visitors score on loopback, while a volunteer votes.

    python -m benchmarks.serving_crowd [--seconds 1800]

Half use `gradio_client`. Half call the page's own route, two requests at a time, so the queue overflows.
Each answer must be about the meme that was sent, or "busy". Where its words lack the meme's number, the meme
is scored again alone, to tell OCR's slip from another visitor's result.
"""

import argparse
import itertools
import random
import tempfile
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import httpx
import numpy as np
import psutil
from gradio_client import Client, handle_file
from gradio_client.exceptions import AppError

from meme_models.common.examples import example_paths
from meme_models.reading.draw import draw_caption
from meme_models.web.auth.sessions import FOR_HEADER, HEADER
from meme_models.web.routes.labelling import PREFIX
from tests.labelling.support import KEY, add_memes, entry, open_pool
from tests.support.pictures import scenery
from tests.support.server import PATIENCE_SECONDS, running_server

VISITORS = 20
SECONDS_BETWEEN_VOTES = 1.5
BUSY, OWN, DOUBTED = "busy", "own result", "without its number"


def new_memes(path, seed):
    """Each has a new size and a number of its own, which it yields. Memory that grows by size would show."""
    rng = random.Random(seed)
    while True:
        number, size = rng.randrange(100, 1000), (rng.randrange(400, 900), rng.randrange(300, 900))
        draw_caption(scenery(number, size), f"table {number} is ready").resize(size).save(path)
        yield str(number)


def by_page(http, path):
    reply = http.post("/page/score", files={"files": path.read_bytes()})
    if reply.status_code in (429, 503) and BUSY in reply.json()["error"]:
        return BUSY
    return reply.raise_for_status().json()["row"]


def by_api(client, path):
    try:
        return client.predict(handle_file(path), api_name="/score")
    except AppError as error:
        if BUSY not in str(error):
            raise
        return BUSY


def keep_scoring(ask, path, until, doubted):
    """Outcomes, each with the seconds that it took. `doubted` gains files and their rows."""
    outcomes, numbers = [], new_memes(path, path.name)
    number = next(numbers)
    while (started := time.monotonic()) < until:
        try:
            row = ask(path)
        except Exception as error:  # One failure must not lose half an hour's figures.
            outcomes.append((f"FAILED: {type(error).__name__}", time.monotonic() - started))
            time.sleep(3)
            continue
        if row == BUSY:
            outcomes.append((BUSY, time.monotonic() - started))
            time.sleep(3)
        else:
            own = number in row["text"].replace(" ", "")
            outcomes.append((OWN if own else DOUBTED, time.monotonic() - started))
            if not own:
                doubted.append((number, path.read_bytes(), row))
            number = next(numbers)
    return outcomes


def check_alone(http, doubted, path):
    for number, content, row in doubted:
        path.write_bytes(content)
        alone = by_page(http, path)
        same = all(alone[field] == row[field] for field in ("text", "score", "verdict"))
        print(f"Table {number} was read as {row['text']!r}:", "the same alone" if same else "A WRONG RESULT")


def votes(url):
    """Casts a vote each time it is asked, and yields the seconds that it took."""
    with httpx.Client(
        base_url=url + PREFIX, headers={HEADER: "none", "Connection": "close"}, timeout=PATIENCE_SECONDS
    ) as http:

        def call(endpoint, **form):
            return http.post(endpoint, json=form).raise_for_status().json()

        http.headers[HEADER] = call("sign-in", name="volunteer")["token"]
        http.headers[FOR_HEADER] = call("state")["me"]["annotator"]
        call("consent")
        reply = call("next", outbox=[])
        while True:
            started = time.monotonic()
            reply = call("next", outbox=[entry(reply["cards"][0])])
            assert reply["receipts"][0]["status"] == "saved"
            yield time.monotonic() - started


def spread(seconds):
    return "median {:.3f} s, 99th percentile {:.3f} s, worst {:.3f} s".format(
        *np.percentile(seconds, [50, 99, 100])
    )


def crowd(server, folder, seconds):
    def connect(**headers):
        return httpx.Client(base_url=server.url, headers=headers, timeout=PATIENCE_SECONDS)

    with connect() as local:
        # An explanation loads all that the server will ever hold.
        local.post("/page/explain", files={"files": example_paths()[0].read_bytes()}).raise_for_status()
    askers, doubted = [], []
    for at in range(VISITORS):
        # The header that a proxy adds makes each a visitor of their own, under a visitor's limits.
        visitor = {"X-Forwarded-For": f"203.0.113.{at}"}
        if at % 2:
            askers += [(at, partial(by_page, connect(**visitor)))] * 2
        else:
            patient = {"timeout": PATIENCE_SECONDS}
            client = Client(
                server.url, headers=visitor, verbose=False, analytics_enabled=False, httpx_kwargs=patient
            )
            askers.append((at, partial(by_api, client)))

    voting, process = votes(server.url), psutil.Process(server.process.pid)
    idle, loaded, memory = list(itertools.islice(voting, 20)), [], defaultdict(list)
    until, cpu_before = time.monotonic() + seconds, sum(process.cpu_times()[:2])
    with ThreadPoolExecutor(len(askers)) as pool:
        running = [
            pool.submit(keep_scoring, ask, folder / f"{at}.jpg", until, doubted)
            for at, (_, ask) in enumerate(askers)
        ]
        while time.monotonic() < until:
            time.sleep(SECONDS_BETWEEN_VOTES)
            loaded.append(next(voting))
            memory[int(seconds + time.monotonic() - until) // 60].append(process.memory_info().rss / 2**20)
        cores = (sum(process.cpu_times()[:2]) - cpu_before) / seconds
    outcomes = [one.result() for one in running]

    for outcome, count in Counter(outcome for one in outcomes for outcome, _ in one).items():
        print(
            f"{outcome}: {count}, {spread([took for one in outcomes for got, took in one if got == outcome])}"
        )
    with connect() as local:
        check_alone(local, doubted, folder / "doubted.jpg")
    served = Counter(
        at for (at, _), one in zip(askers, outcomes, strict=True) for got, _ in one if got != BUSY
    )
    print(f"Fewest results for a visitor: {min(served[at] for at in range(VISITORS))}")
    print(f"Cores that the server used: {cores:.2f}")
    peaks = list(map(max, memory.values()))
    print("Peak memory in each minute, MB:", *(f"{peak:.0f}" for peak in peaks))
    if len(peaks) > 10:
        print(f"The highest after the tenth minute is {max(peaks[10:]) / peaks[9]:.3f} times that minute's.")
    print(f"A vote, idle: {spread(idle)}\nA vote, in the crowd ({len(loaded)}): {spread(loaded)}")
    print("Traces in the server's log:", server.log.read_text().count("Traceback"))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=300)
    seconds = parser.parse_args().seconds
    with tempfile.TemporaryDirectory() as scratch:
        home = Path(scratch, "home")
        add_memes(open_pool(home).store, range(seconds + 100))
        with running_server(home, {"MEME_MODELS_KEY": KEY}, real_model=True) as server:
            crowd(server, Path(scratch), seconds)
