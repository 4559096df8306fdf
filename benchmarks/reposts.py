"""How well and how fast the matcher knows reposts, and how often it takes another meme for one.

    python -m benchmarks.reposts ../shared/data --cache readings [--sample tuning] [--pool 100000]

Every first picture lies in one index, among other captions on the same templates.
"""

import argparse
import json
import random
import statistics
import time
from collections import Counter, defaultdict
from dataclasses import replace
from functools import cache
from pathlib import Path

import meme_models
from benchmarks.repost_samples import SIZES, pairs, reading_of
from meme_models.matching import takedowns
from meme_models.matching.captions import SURE, TextLine, Token
from meme_models.matching.fingerprint import Fingerprint
from meme_models.matching.index import Index
from meme_models.reading.media.decode import decode


def crowd(data, bases, count):
    """Real captions on the fingerprints of `bases`, which map a file to its fingerprint."""
    lines = (data / "template-memes" / "unlabelled.jsonl").read_text().splitlines()
    captions, rng = [json.loads(line)["text"].split() for line in lines], random.Random(0)
    for file in rng.choices(list(bases), k=count):
        caption = (TextLine(tuple(Token(word, SURE) for word in rng.choice(captions))),)
        yield file, replace(bases[file], lines=caption).encode()


def timed(work, *arguments):
    start = time.process_time()
    return work(*arguments), time.process_time() - start


def measure(data, sample, readings, size):
    @cache
    def fingerprinted(file):
        picture = decode(file)
        return timed(Fingerprint.of, picture, reading_of(picture, readings))

    cases = list(pairs(data, sample))
    stored = {first: fingerprinted(first)[0].encode() for _, first, _ in cases}
    bases = {second: fingerprinted(second)[0] for kind, _, second in cases if kind == "other caption"}
    others = list(crowd(data, bases, max(0, size - len(stored))))
    ids = {file: str(at) for at, file in enumerate(stored)}
    files = [*stored, *(file for file, _ in others)]
    encoded = [*stored.values(), *(one for _, one in others)]
    index, building = timed(Index, [(str(at), one) for at, one in enumerate(encoded)])
    small = Index((ids[file], one) for file, one in stored.items())
    counts, seconds = defaultdict(Counter), []
    for kind, first, second in cases:
        (new, making), meme = fingerprinted(second), ids[first]
        # The crowd was drawn from these very pictures, so it is left out where they are the question.
        asked = small if kind == "other caption" else index
        found, looking = timed(
            asked.look_up, new, decode(second).turned(None), lambda at: decode(files[int(at)]).turned(None)
        )
        seconds += [making + looking] * (asked is index)
        for name, repost in (("", found.repost), (", no pixels", asked.look_up(new).repost)):
            is_same = repost is not None and repost.id == meme
            counts[kind].update(
                {
                    f"same{name}": is_same,
                    f"same words{name}": is_same and not (repost.extra_words or repost.lost_words),
                }
            )
        stone = takedowns.tombstone(fingerprinted(first)[0], [])
        counts[kind].update(
            family=meme in {*found.family, *small.family(new)},
            refused=takedowns.covers(stone, None, new),
            of=1,
        )
    for kind, count in counts.items():
        print(f"{kind}: {', '.join(f'{name} {number}' for name, number in count.items())}")

    drawn = {first for kind, first, _ in cases if kind == "other caption"}
    real = {file: fingerprinted(file)[0] for file in stored if file not in drawn}
    kin = sum(any(meme != ids[file] for meme in small.family(one)) for file, one in real.items())
    stones = {file: takedowns.tombstone(one, []) for file, one in real.items()}
    wrong = sum(
        takedowns.covers(stones[file], None, real[other]) for file in real for other in real if file != other
    )
    print(f"Of {len(real)} distinct real memes, {kin} join another's family; {wrong} pairs refuse each other")
    print(f"{len(index)} memes of {statistics.mean(map(len, encoded)):.0f} bytes: built in {building:.2f} s")
    return statistics.mean(seconds), list(real)[::7]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--cache", type=Path, required=True, help="a folder that keeps OCR's readings")
    parser.add_argument("--sample", choices=SIZES, default="fresh")
    parser.add_argument("--pool", type=int, default=100_000)
    args = parser.parse_args()
    matching, memes = measure(args.data, args.sample, args.cache, args.pool)
    print(f"A fingerprint and a look-up: {1000 * matching:.0f} ms", flush=True)
    scorer = meme_models.load()
    scorer.score(memes.pop())
    scoring = statistics.mean(timed(scorer.score, meme)[1] for meme in memes)
    print(f"A score: {1000 * scoring:.0f} ms, so matching adds {matching / scoring:.1%}")
