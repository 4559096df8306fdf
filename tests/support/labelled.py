"""Small labelled sets, drawn by code. Label 1 stands for "about rain, on a blue picture": nothing hateful."""

import json
import random

from PIL import Image

from meme_models.reading.draw import draw_caption
from tests.support.pictures import scenery

_TOPICS = (
    ["sun", "beach", "summer", "picnic", "sand", "warm"],
    ["rain", "storm", "umbrella", "cloud", "flood", "wet"],
)
_FILLERS = [
    "today",
    "again",
    "friends",
    "monday",
    "forever",
    "tonight",
    "please",
    "maybe",
    "outside",
    "morning",
]


def sentence(label, seed):
    rng = random.Random(f"{label} {seed}")
    return " ".join(rng.sample(_TOPICS[label], 2) + rng.sample(_FILLERS, 3))


def write_set(folder, count, start=0, splits=None, captions=True):
    """An imagefolder of `count` memes. `splits` names each one's split in turn, two memes at a time."""
    folder.mkdir(parents=True)
    rows = []
    for at in range(start, start + count):
        label = at % 2
        tint = Image.new("RGB", (300, 220), ("orange", "navy")[label])
        picture = draw_caption(Image.blend(scenery(at, tint.size), tint, 0.5), sentence(label, at))
        picture.resize((400, 293)).save(folder / f"{at}.jpg")
        rows.append({"file_name": f"{at}.jpg", "label": label})
        rows[-1] |= {"text": sentence(label, at)} if captions else {}
        rows[-1] |= {"split": splits[at // 2 % len(splits)]} if splits else {}
    write_rows(folder / "metadata.jsonl", rows)
    return folder


def write_rows(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path
