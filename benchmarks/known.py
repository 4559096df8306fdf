"""Which copies of real memes follow a decision on them, and what asking costs in a large pool.

python -m benchmarks.known ../shared/data --cache readings [--sample tuning] [--pool 100000]
"""

import argparse
import random
import statistics
import tempfile
import time
from collections import Counter, defaultdict
from pathlib import Path

import meme_models
from benchmarks.labelling_reposts import Cached, add
from benchmarks.repost_samples import SIZES, copies_of_real_memes
from benchmarks.reposts import crowd
from meme_models.labelling.importing.importer import clears
from meme_models.labelling.memory import PoolMemory
from meme_models.labelling.store.events import Ruling
from meme_models.policies import HATE
from meme_models.scoring.pipeline import ScoreRequest
from tests.labelling.support import imported, managing, open_service


def count_known(service, cases, reader, scorer):
    """Count the copies that follow each decision on their original. A watermark is judged, as in a score."""
    originals = list(dict.fromkeys(first for _, first, _ in cases))
    states = dict(zip(originals, add(service, originals, reader), strict=True))
    memory, counts = PoolMemory(service.pool), defaultdict(Counter)

    def matches():
        for kind, first, second in cases:
            (read,) = reader.read_batch([ScoreRequest(second)])
            match = memory.recall(read.picture, read.meme.reading, None, HATE)
            is_set_aside = match and match.watermark and not clears(scorer, match.watermark)
            yield counts[kind], states[first].meme, None if is_set_aside else match

    for label in ("not-hateful", "hateful"):
        for state in states.values():
            service.store.record(Ruling(meme=state.meme, label=label))
        for count, meme, match in matches():
            its_own = match is not None and match.known["id"] == meme
            count.update({label: its_own, "as another meme": match is not None and not its_own})
    while memes := service.store.memes.ids():
        managing(service).take_down(memes[0])
    for count, _, match in matches():
        count.update({"taken down": match is not None, "of": 1})
    for kind, count in counts.items():
        print(f"{kind}: {', '.join(f'{name} {number}' for name, number in count.items())}", flush=True)


def time_scores(service, data, cases, reader, size):
    """The pool is filled with other captions on its own pictures, which is the hard case."""
    states = add(service, list(dict.fromkeys(first for _, first, _ in cases)), reader)
    bases = {state.meme: state.facts.decoded_fingerprint() for state in states}
    others = [
        (imported(at, fingerprint=one), base) for at, (base, one) in enumerate(crowd(data, bases, size))
    ]
    service.store.merge(event for event, _ in others)
    # They borrow their pictures, which would take gigabytes to store.
    lenders, picture_of = {event.meme: base for event, base in others}, service.pool.picture
    service.pool.picture = lambda meme: picture_of(lenders.get(meme, meme))
    scorer, memory, rng = meme_models.load(), PoolMemory(service.pool), random.Random(0)
    streams = {
        "new memes": [
            file.read_bytes() for file in rng.sample(sorted(data.glob("multioff/train/*.jpg")), 20)
        ],
        "reposts": [second for kind, _, second in rng.sample(cases, 80) if kind in ("bars", "crop")][:20],
    }
    scorer.result(ScoreRequest(cases[0][2]), memory)
    for name, files in streams.items():
        clock, processor = defaultdict(list), defaultdict(list)
        for file in files:
            for asking in rng.sample([None, memory], 2):
                start = time.perf_counter(), time.process_time()
                scorer.result(ScoreRequest(file), asking)
                clock[asking].append(time.perf_counter() - start[0])
                processor[asking].append(time.process_time() - start[1])
        added = (
            statistics.mean(times[memory]) / statistics.mean(times[None]) - 1 for times in (clock, processor)
        )
        print(
            "{}, among {:,}: asking adds {:.1%} to the time and {:.1%} to the CPU".format(name, size, *added)
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--cache", type=Path, required=True, help="a folder that keeps OCR's readings")
    parser.add_argument("--sample", choices=SIZES, default="fresh")
    parser.add_argument("--pool", type=int, default=100_000, help="its size for the timing, or 0 for none")
    args = parser.parse_args()
    cases, reader = list(copies_of_real_memes(args.data, args.sample)), Cached(args.cache)
    with tempfile.TemporaryDirectory() as scratch:
        count_known(open_service(Path(scratch, "counted")), cases, reader, meme_models.load())
        if args.pool:
            time_scores(open_service(Path(scratch, "timed")), args.data, cases, reader, args.pool)
