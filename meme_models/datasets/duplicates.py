"""Find duplicate memes: pictures that the matcher finds alike, with much the same caption."""

import json
from collections.abc import Mapping, Sequence
from functools import partial

from rapidfuzz import fuzz, utils
from scipy.cluster.hierarchy import DisjointSet

from meme_models.common.terminal import progress, say
from meme_models.datasets.examples import Example
from meme_models.datasets.features import captions_of
from meme_models.matching.captions import letters
from meme_models.matching.fingerprint import VERSION, Fingerprint
from meme_models.matching.index import Index
from meme_models.runtime.cache import cached
from meme_models.runtime.threads import parallel_map
from meme_models.sources.files import UnreadableFile

# Two typings or readings of one caption differ; wrongly parting them would leak, so this is lenient.
_MIN_CAPTION_SIMILARITY = 75
_MIN_SUBSTRING_SIMILARITY = 90
_MIN_SUBSTRING_LENGTH = 15


def fingerprints(examples: Sequence[Example]) -> list[str | None]:
    """Compute each picture's encoded fingerprint, cached. An unreadable one is reported, and gets None."""

    def cache_key(example: Example) -> str:
        try:
            return f"fingerprint {VERSION} {example.digest}"
        except UnreadableFile as error:
            return f"unreadable {error}"

    def encode_fingerprint(index: int) -> bytes:
        try:
            return Fingerprint.of(examples[index].picture()).encode().encode()
        except UnreadableFile as error:
            return b"!" + error.cause.encode()

    keys = list(map(cache_key, examples))
    found = cached("Looking for duplicates", keys, partial(parallel_map, encode_fingerprint))
    for example, value in zip(examples, found, strict=True):
        if value.startswith(b"!"):
            say(f"Left out {example.name}: {value[1:].decode()}")
    return [None if value.startswith(b"!") else value.decode() for value in found]


def duplicate_groups(examples: Sequence[Example], encoded: Sequence[str | None]) -> list[int]:
    """Give each example a group id, which it shares with its duplicates. `encoded` has their fingerprints."""
    groups = DisjointSet(range(len(examples)))
    first_with: dict[str, int] = {}
    for index, example in enumerate(examples):
        groups.merge(index, first_with.setdefault(example.digest, index))
    memes = {digest: (examples[at], one) for digest, at in sorted(first_with.items()) if (one := encoded[at])}
    key = f"copies {VERSION} {[(digest, example.text) for digest, (example, _) in memes.items()]}"
    (pairs,) = cached(None, [key], lambda _: [json.dumps(_duplicate_pairs(memes)).encode()])
    for one, other in json.loads(pairs):
        groups.merge(first_with[one], first_with[other])
    return [groups[index] for index in range(len(examples))]


def _duplicate_pairs(memes: Mapping[str, tuple[Example, str]]) -> list[tuple[str, str]]:
    """Find the pairs of digests whose pictures and captions both match.

    Only look-alikes need a caption. With it they are sought again, since a template may have hundreds.
    """
    pairs = _look_alikes({digest: encoded for digest, (_, encoded) in memes.items()})
    alike = sorted({digest for pair in pairs for digest in pair})
    captions = dict(zip(alike, captions_of([memes[digest][0] for digest in alike], given=True), strict=True))
    captioned = {one: Fingerprint.decode(memes[one][1]).captioned(captions[one]).encode() for one in alike}
    pairs += _look_alikes(captioned)
    return [(one, other) for one, other in pairs if _captions_match(captions[one], captions[other])]


def _look_alikes(encoded: Mapping[str, str]) -> list[tuple[str, str]]:
    """Find the pairs of digests whose fingerprints match."""
    index, pairs = Index(), []
    for digest in progress(encoded, "Comparing pictures", len(encoded)):
        pairs += [(digest, other) for other in index.family(Fingerprint.decode(encoded[digest]))]
        index.add(digest, encoded[digest])
    return pairs


def _captions_match(one: str, other: str) -> bool:
    """Check whether two captions are nearly the same, or one holds the other, as a screenshot's may."""
    if fuzz.token_sort_ratio(one, other, processor=utils.default_process) >= _MIN_CAPTION_SIMILARITY:
        return True
    shorter, longer = sorted((letters(one), letters(other)), key=len)
    return (
        len(shorter) >= _MIN_SUBSTRING_LENGTH
        and fuzz.partial_ratio(shorter, longer) >= _MIN_SUBSTRING_SIMILARITY
    )
