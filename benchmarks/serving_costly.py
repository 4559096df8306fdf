"""Time a visitor's meme alone, then while another visitor's costly files are scored.

    python -m benchmarks.serving_costly FILE

The target is a ratio of at most 3 on two cores. Last, it times the server's exit under the same load.
"""

import argparse
import itertools
import statistics
import tempfile
import time
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from pathlib import Path

import httpx

from tests.support import pictures
from tests.support.server import PATIENCE_SECONDS, running_server

TIMES_ALONE = 15
ORDINARY = pictures.encoded(pictures.meme("when the meeting could have been an email"), "JPEG")
_visitors = itertools.count()


def post(http, content, visitor):
    # The header that a proxy adds makes each a visitor of their own, under a visitor's limits.
    return http.post("/page/score", files={"files": content}, headers={"X-Forwarded-For": visitor})


def ordinary_seconds(http):
    """Each comes from a new visitor, so that no rate limit is met."""
    started = time.monotonic()
    post(http, ORDINARY, f"203.0.113.{next(_visitors) % 256}").raise_for_status()
    return time.monotonic() - started


def measure(server, http, costly, copies):
    def send_costly():
        return [senders.submit(post, http, costly, "198.51.100.1") for _ in range(copies)]

    ordinary_seconds(http)
    alone = statistics.median(ordinary_seconds(http) for _ in range(TIMES_ALONE))
    print(f"Alone: median {alone:.3f} s")
    with ThreadPoolExecutor(2 * copies) as senders:
        started, sent, beside = time.monotonic(), send_costly(), []
        while not (done := wait(sent, 0.3, FIRST_COMPLETED).done):
            beside.append(ordinary_seconds(http))
        took = time.monotonic() - started
        print(f"The first of {copies} costly files: HTTP {done.pop().result().status_code} in {took:.1f} s")
        for name, pick in (("median", statistics.median), ("worst", max)) if beside else ():
            print(
                f"Meanwhile, {name} of {len(beside)}: {pick(beside):.3f} s, ratio {pick(beside) / alone:.2f}"
            )

        wait(send_costly(), 1)
        started = time.monotonic()
        server.process.terminate()
        status = server.process.wait()
        print(f"From SIGTERM to exit: {time.monotonic() - started:.1f} s, with status {status}")
    print("Traces in the server's log:", server.log.read_text().count("Traceback"))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--copies", type=int, choices=range(1, 7), default=1, help="costly files in flight")
    args = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as home,
        running_server(Path(home), real_model=True) as server,
        httpx.Client(base_url=server.url, timeout=PATIENCE_SECONDS) as http,
    ):
        measure(server, http, args.file.read_bytes(), args.copies)
