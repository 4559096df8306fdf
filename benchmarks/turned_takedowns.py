"""Which mirrored and turned copies takedowns refuse, which other memes they refuse, and what asking costs.

python -m benchmarks.turned_takedowns ../shared/data --cache readings [--sample tuning]
"""

import argparse
import random
import tempfile
import time
from collections import Counter, defaultdict
from pathlib import Path

from benchmarks.repost_samples import SIZES, reading_of, turned_copies
from meme_models.labelling.reposts import is_taken_down
from meme_models.labelling.store.events import Takedown
from meme_models.labelling.store.store import Store
from meme_models.matching.fingerprint import Fingerprint
from meme_models.reading.media.decode import decode
from tests.labelling.support import imported

OTHER_SETS = ("harmeme", "multioff", "dimemex", "wild-harmless")
OTHERS_A_SET = 100


def cases_in(data, sample):
    """Give the files to take down, and each kind with a file to ask about."""
    cases, rng = list(turned_copies(data, sample)), random.Random(sample)
    originals = list(dict.fromkeys(first for _, first, _ in cases))
    asked = [(kind, second) for kind, _, second in cases]
    for name in OTHER_SETS:
        # The originals come from the other half of the files.
        files = sorted((data / name / "train").glob("*.jpg"))[1 - list(SIZES).index(sample) :: 2]
        asked += [("another real meme", file.read_bytes()) for file in rng.sample(files, OTHERS_A_SET)]
    return originals, asked


def fingerprinted(content, cache):
    picture = decode(content)
    return Fingerprint.of(picture, reading_of(picture, cache)), picture


def takedown_of(number, made, is_hash_only):
    facts = {"pdq": made.pdq, "quality": made.quality, "caption": made.caption}
    event = imported(number, **facts, fingerprint=None if is_hash_only else made.encode())
    return Takedown.of(event.meme, event.facts, ())


def count_refused(takedowns, asked, cache):
    """`takedowns` has the events of each kind of tombstone. Every file is asked about all of one kind."""
    counts, seconds = defaultdict(Counter), Counter()
    with tempfile.TemporaryDirectory() as folder:
        stores = {name: Store(Path(folder, name, "pool.sqlite")) for name in takedowns}
        for name, store in stores.items():
            store.merge(takedowns[name])
        for kind, content in asked:
            made, picture = fingerprinted(content, cache)
            counts[kind]["of"] += 1
            for name, store in stores.items():
                # A fingerprint keeps what it has worked out, which the next kind must not get for nothing.
                fresh, start = Fingerprint.decode(made.encode()), time.process_time()
                counts[kind][name] += is_taken_down(store, "new", fresh, picture)
                seconds[name] += (time.process_time() - start) * (kind == "another real meme")
    for kind, count in counts.items():
        print(f"{kind}: {', '.join(f'{name} {number}' for name, number in count.items())}")
    for name, events in takedowns.items():
        each = 1000 * seconds[name] / counts["another real meme"]["of"]
        print(f"Asking {len(events)} tombstones ({name}) about a new meme: {each:.1f} ms of CPU time")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--cache", type=Path, required=True, help="a folder that keeps OCR's readings")
    parser.add_argument("--sample", choices=SIZES, default="fresh")
    args = parser.parse_args()
    originals, asked = cases_in(args.data, args.sample)
    made = [fingerprinted(content, args.cache)[0] for content in originals]
    takedowns = {
        name: [takedown_of(number, one, name == "hash only") for number, one in enumerate(made)]
        for name in ("full", "hash only")
    }
    count_refused(takedowns, asked, args.cache)
