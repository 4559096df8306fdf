"""Reposts through the real importer and real takedowns, and how long a takedown takes in a large pool.

python -m benchmarks.labelling_reposts ../shared/data --cache readings [--pool 100000]
"""

import argparse
import hashlib
import io
import random
import statistics
import tempfile
import time
from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path

from benchmarks.repost_samples import pairs, reading_of
from benchmarks.reposts import crowd
from meme_models.labelling.importing.finds import FoundFile
from meme_models.labelling.importing.importer import CaptionsOnly, Importer
from meme_models.labelling.store.events import Import
from meme_models.reading.media.decode import decode
from tests.labelling.support import imported, managing, open_service


class Cached(CaptionsOnly):
    def __init__(self, folder):
        self._folder = folder

    def read_batch(self, requests):
        read = [replace(one, reading=reading_of(decode(one.source), self._folder)) for one in requests]
        return super().read_batch(read)


def add(service, files, reader):
    """The state of the meme that each file became or joined. None for one that was refused."""
    store = service.store
    with Importer(service.pool, lambda: reader) as importer:
        importer.add(FoundFile("meme", io.BytesIO(file).read) for file in files)
    memes = (store.log.meme_with_file(hashlib.sha256(file).hexdigest()) for file in files)
    return [meme and store.states_of([meme])[0] for meme in memes]


def measure(cases, reader, folder):
    originals, seconds = list(dict.fromkeys(first for _, first, _ in cases)), [case[2] for case in cases]
    living, emptied = open_service(folder / "living"), open_service(folder / "emptied")
    firsts = dict(zip(originals, add(living, originals, reader), strict=True))
    emptied.store.merge(living.store.log.of_kind(Import))
    for meme in living.store.memes.ids():
        emptied.store.pictures.add(meme, living.pool.picture(meme))
    joined = add(living, seconds, reader)
    while memes := emptied.store.memes.ids():
        managing(emptied).take_down(memes[0])
    counts = defaultdict(Counter)
    for (kind, first, _), one, later in zip(cases, joined, add(emptied, seconds, reader), strict=True):
        family, refused = one.facts.family == firsts[first].facts.family, later is None
        merged = one.meme == firsts[first].meme
        counts[kind].update(of=1, merged=merged, family=family, refused=refused, both=family and refused)
    for kind, count in counts.items():
        print(f"{kind}: {', '.join(f'{name} {number}' for name, number in count.items())}", flush=True)
    return living


def time_takedowns(service, data, size):
    """The pool is filled with other captions on its own pictures, which is the hard case."""
    store = service.store
    states = store.states_of(store.memes.ids())
    doomed = [state.meme for state in random.Random(0).sample(states, 40)]

    def seconds(meme):
        start = time.perf_counter()
        managing(service).take_down(meme)
        return time.perf_counter() - start

    small = statistics.median(map(seconds, filter(store.memes.state, doomed[:20])))
    bases = {
        state.meme: state.facts.decoded_fingerprint() for state in states if state.meme not in doomed[:20]
    }
    with store.transaction():
        for number, (_, encoded) in enumerate(crowd(data, bases, size)):
            store.record(imported(number, fingerprint=encoded))
    first, *rest = map(seconds, filter(store.memes.state, doomed[20:]))
    large = statistics.median(rest)
    print(
        f"A takedown: {small:.2f} s among {len(states)}; {large:.2f} s among {size}, the first {first:.1f} s"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--cache", type=Path, required=True, help="a folder that keeps OCR's readings")
    parser.add_argument("--pool", type=int, default=100_000)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        service = measure(list(pairs(args.data, "fresh")), Cached(args.cache), Path(scratch))
        time_takedowns(service, args.data, args.pool)
