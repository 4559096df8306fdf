"""Find copies of a meme: pictures that the matcher finds alike, with much the same caption."""

import json
from collections.abc import Mapping, Sequence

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
_SAME_CAPTION_FROM = 75
_HELD_WITHIN_FROM = 90
_SHORTEST_HELD = 15


def fingerprints(examples: Sequence[Example]) -> list[str | None]:
    """Each picture's, encoded and made without OCR; None (and reported) where it is unreadable."""

    def key(example: Example) -> str:
        try:
            return f"fingerprint {VERSION} {example.digest}"
        except UnreadableFile as error:
            return f"unreadable {error}"

    def fingerprint(at: int) -> bytes:
        try:
            return Fingerprint.of(examples[at].picture()).encode().encode()
        except UnreadableFile as error:
            return b"!" + error.cause.encode()

    found = cached("Looking for duplicates", [*map(key, examples)], lambda at: parallel_map(fingerprint, at))
    for example, value in zip(examples, found, strict=True):
        if value.startswith(b"!"):
            say(f"Left out {example.name}: {value[1:].decode()}")
    return [None if value.startswith(b"!") else value.decode() for value in found]


def duplicate_groups(examples: Sequence[Example], encoded: Sequence[str | None]) -> list[int]:
    """A number for each example, shared by its copies."""
    groups = DisjointSet(range(len(examples)))
    first_with: dict[str, int] = {}
    for at, example in enumerate(examples):
        groups.merge(at, first_with.setdefault(example.digest, at))
    memes = {digest: (examples[at], one) for digest, at in sorted(first_with.items()) if (one := encoded[at])}
    key = f"copies {VERSION} {[(digest, example.text) for digest, (example, _) in memes.items()]}"
    (pairs,) = cached(None, [key], lambda _: [json.dumps(_copies(memes)).encode()])
    for one, other in json.loads(pairs):
        groups.merge(first_with[one], first_with[other])
    return [groups[at] for at in range(len(examples))]


def _copies(memes: Mapping[str, tuple[Example, str]]) -> list[tuple[str, str]]:
    """Only look-alikes need a caption. With it they are sought again, since a template may have hundreds."""
    pairs = _look_alikes({digest: encoded for digest, (_, encoded) in memes.items()})
    alike = sorted({digest for pair in pairs for digest in pair})
    captions = dict(zip(alike, captions_of([memes[digest][0] for digest in alike], given=True), strict=True))
    pairs += _look_alikes(
        {one: Fingerprint.decode(memes[one][1]).captioned(captions[one]).encode() for one in alike}
    )
    return [(one, other) for one, other in pairs if _are_alike(captions[one], captions[other])]


def _look_alikes(encoded: Mapping[str, str]) -> list[tuple[str, str]]:
    index, pairs = Index(), []
    for digest in progress(encoded, "Comparing pictures", len(encoded)):
        pairs += [(digest, other) for other in index.family(Fingerprint.decode(encoded[digest]))]
        index.add(digest, encoded[digest])
    return pairs


def _are_alike(one: str, other: str) -> bool:
    """A screenshot's reading holds the caption among an app's words."""
    if fuzz.token_sort_ratio(one, other, processor=utils.default_process) >= _SAME_CAPTION_FROM:
        return True
    shorter, longer = sorted((letters(one), letters(other)), key=len)
    return len(shorter) >= _SHORTEST_HELD and fuzz.partial_ratio(shorter, longer) >= _HELD_WITHIN_FROM
