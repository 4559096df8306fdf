"""The share of each set's captions that the language check calls foreign, and what the check costs.

    python -m benchmarks.language ../shared/data

With lingua-language-detector installed, --lingua compares it, alone and with ours. The check was tuned on
the English sets and the first half of dimemex. A few captions of the English sets are really foreign.
"""

import argparse
import json
import random
import time
from collections.abc import Callable
from pathlib import Path

import psutil

from meme_models.reading.language.detection import foreign_share

ENGLISH = {
    "template-memes/unlabelled.jsonl": 1500,
    "text/meme-captions-train.jsonl": 1000,
    "text/dynahate-train.jsonl": 1000,
    "text/social-bias.jsonl": 1000,
    "harmeme/train/metadata.jsonl": 1500,
    "multioff/train/metadata.jsonl": 445,
}
LINGUA_CODES = "en es fr de pt it nl id tr pl sv tl ro cs hu fi da hr vi"


def shuffled(path: Path) -> list[str]:
    with path.open(encoding="utf-8") as lines:
        captions = [text for line in lines if (text := json.loads(line)["text"])]
    random.Random(0).shuffle(captions)
    return captions


def lingua() -> Callable[[str], bool]:
    from lingua import IsoCode639_1, Language, LanguageDetectorBuilder

    codes = map(IsoCode639_1.from_str, LINGUA_CODES.split())
    detector = LanguageDetectorBuilder.from_iso_codes_639_1(*codes).build()

    def is_foreign(caption: str) -> bool:
        ranked = detector.compute_language_confidence_values(caption)
        english = next(each.value for each in ranked if each.language == Language.ENGLISH)
        # Taking the likeliest language as it stands doubts one English meme in 25.
        return english < ranked[0].value / 5

    return is_foreign


def measure(name: str, build: Callable[[], Callable[[str], float]], captions: set[str]) -> set[str]:
    start, memory = time.process_time(), psutil.Process().memory_info().rss
    check = build()
    check("when you wake up early")
    loaded = time.process_time()
    foreign = set(filter(check, captions))
    grown = psutil.Process().memory_info().rss - memory
    print(
        f"{name}: loads in {loaded - start:.1f} s, {grown / 1e6:.0f} MB, "
        f"{1000 * (time.process_time() - loaded) / len(captions):.2f} ms a caption"
    )
    return foreign


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--lingua", action="store_true")
    args = parser.parse_args()
    sets = {name: shuffled(args.data / name)[:size] for name, size in ENGLISH.items()}
    sets["all of the above"] = [caption for captions in sets.values() for caption in captions]
    spanish = shuffled(args.data / "dimemex/train/metadata.jsonl")
    for name, half in ("first", spanish[: len(spanish) // 2]), ("second", spanish[len(spanish) // 2 :]):
        sets[f"dimemex, {name} half, five words or more"] = [text for text in half if len(text.split()) >= 5]
    sets["dimemex, under five words"] = [text for text in spanish if len(text.split()) < 5]
    everything = set().union(*sets.values())
    found = {"ours": measure("ours", lambda: foreign_share, everything)}
    if args.lingua:
        found["lingua"] = measure("lingua", lingua, everything)
        found |= {"both": found["ours"] & found["lingua"], "either": found["ours"] | found["lingua"]}
    for name, captions in sets.items():
        shares = (
            f"{way} {sum(text in foreign for text in captions) / len(captions):.2%}"
            for way, foreign in found.items()
        )
        print(f"{name} ({len(captions)}):", ", ".join(shares))
