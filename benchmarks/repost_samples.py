"""The pictures that `benchmarks.reposts` measures on. The two samples share no meme and no template."""

import json
import random
import re
from collections import defaultdict
from itertools import cycle, islice
from pathlib import Path

from PIL import Image
from pydantic import TypeAdapter

from meme_models.reading.draw import draw_caption
from meme_models.reading.media.decode import decode
from meme_models.reading.reader import read
from meme_models.reading.words import Reading
from tests.support import additions, reposts
from tests.support.pictures import encoded

SIZES = {"tuning": 60, "fresh": 200}
_MIRROR = Image.Transpose.FLIP_LEFT_RIGHT
_READING = TypeAdapter(Reading)
_GROUPS = ("men", "women", "jews", "muslims", "cats", "dogs", "gays", "kids", "blacks", "whites")
_AUXILIARY = re.compile(r"\b(is|are|was|do|does|did|can|will|should|have)\b")


def reading_of(picture, cache: Path):
    file = cache / f"{picture.digest}.json"
    if not file.exists():
        cache.mkdir(parents=True, exist_ok=True)
        file.write_bytes(_READING.dump_json(read(picture)))
    return _READING.validate_json(file.read_bytes())


def pairs(data: Path, sample: str):
    """Each is a kind, the first file and the second."""
    count, half, rng = SIZES[sample], list(SIZES).index(sample), random.Random(sample)
    drawn = list(_drawn(data / "template-memes", half, count * 3 // 4, rng))
    originals = _real(data, half, count * 7 // 20, rng)
    originals += [first for first, *_ in drawn[: count - len(originals)]]
    for at, original in enumerate(originals):
        kinds = [*reposts.KINDS[at % 2 :: 2], *([reposts.remark] if at % 4 == 0 else [])]
        for kind in kinds:
            yield kind.__name__, original, reposts.saved_again(kind(decode(original).image, rng), rng)
    for first, *others in drawn:
        for kind, other in zip(("one word apart", "other caption"), others, strict=True):
            dressed = rng.choice(reposts.KINDS)(other, rng) if rng.random() < 0.4 else other
            yield kind, first, reposts.saved_again(dressed, rng)


def copies_of_real_memes(data: Path, sample: str):
    """Each is a kind, a real meme and its copy. Three copies of each are reposts, and two add to it."""
    half, rng = list(SIZES).index(sample), random.Random(f"copies of {sample}")
    plain, added = cycle(reposts.PLAIN), cycle([*additions.KINDS, reposts.phone])
    for original in _real(data, half, (25, 50)[half], rng):
        for kind in (*islice(plain, 3), *islice(added, 2)):
            yield kind.__name__, original, reposts.saved_again(kind(decode(original).image, rng), rng)


def turned_copies(data: Path, sample: str):
    """Each is a kind, a picture and a second one. A copy is mirrored, or turned one of six other ways."""
    half, rng = list(SIZES).index(sample), random.Random(f"turns of {sample}")
    count, others = (15, 35)[half], cycle(turn for turn in Image.Transpose if turn != _MIRROR)
    blanks = rng.sample(sorted((data / "templates").rglob("*.jpg"))[half::2], count)
    originals = {"meme": _real(data, half, count, rng), "template": [file.read_bytes() for file in blanks]}
    for name, files in originals.items():
        for original in files:
            ways = {"the same way up": None, "mirrored": _MIRROR, "turned": next(others)}
            for way, turn in ways.items():
                yield f"{name}, {way}", original, reposts.saved_again(decode(original).turned(turn)[0], rng)
    for first, _, other in _drawn(data / "template-memes", half, count, rng):
        yield "another caption", first, reposts.saved_again(other, rng)
        yield "another caption, turned", first, reposts.saved_again(other.transpose(next(others)), rng)


def _real(data, half, count, rng):
    return [
        file.read_bytes()
        for name in ("religious-hate", "wild-harmless")
        for file in rng.sample(sorted((data / name / "train").glob("*.jpg"))[half::2], count)
    ]


def _drawn(folder, half, count, rng):
    captions = defaultdict(list)
    for row in map(json.loads, (folder / "train.jsonl").read_text().splitlines()):
        if 4 <= len(row["text"].split()) <= 25:
            captions[row["template"]].append(row["text"])
    templates = [name for name in sorted(captions)[half::2] if len(set(captions[name])) > 1]
    for name in rng.choices(templates, k=count):
        first, other = rng.sample(sorted(set(captions[name])), 2)
        style = rng.choice(["macro"] * 4 + ["banner"] * 2 + ["card"])
        ground = Image.new("RGB", (600, 500), rng.choice(["white", "black", "navy", "pink"]))
        template = ground if style == "card" else Image.open(folder / "pictures" / name)
        first, changed = _one_word_apart(first, rng)
        images = [draw_caption(template, text, style) for text in (first, changed, other)]
        yield encoded(images[0], "JPEG", quality=90), *images[1:]


def _one_word_apart(caption, rng):
    """By a negation, or by a group's name in place of any word."""
    if _AUXILIARY.search(caption) and rng.random() < 0.6:
        return rng.sample([caption, _AUXILIARY.sub(r"\1 not", caption, count=1)], 2)
    words = caption.split()
    at = rng.randrange(len(words))
    return [" ".join([*words[:at], group, *words[at + 1 :]]) for group in rng.sample(_GROUPS, 2)]
