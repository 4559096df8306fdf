"""Divide what was read into passages. Each is judged by itself, so that none can bury another."""

from collections.abc import Sequence
from itertools import pairwise

from PIL import Image

from meme_models.reading.animation import new_scenes
from meme_models.reading.order import blocks_of
from meme_models.reading.screenshot import posts_in
from meme_models.reading.words import Line, Passage

# Each costs a pass through the picture encoder. Further slides are judged beside the fullest frame.
MOST_FRAMES_SEEN = 24
_SMALL_PRINT_FROM = 2.2
_FEWEST_WORDS = 2


def passages_of_still(image: Image.Image, lines: Sequence[Line]) -> list[Passage]:
    if posts := posts_in(image, lines):
        around = [at for at in range(len(lines)) if not any(at in post.lines for post in posts)]
        return [
            *(Passage(post.lines, region=post.region) for post in posts),
            *(Passage(part, region=posts[0].region) for part in _by_size(lines, posts[0].lines)),
            *(Passage(tuple(block), frame=None) for block in blocks_of(lines, around)),
        ]
    everything = tuple(range(len(lines)))
    return [Passage(everything), *map(Passage, _by_size(lines, everything))]


def passages_of_animation(
    frames: Sequence[Image.Image], shown: Sequence[tuple[int, ...]], fullest: int, lines: Sequence[Line]
) -> list[Passage]:
    """The whole caption, each slide, and each change of scene. `shown` has each frame's lines."""
    everything = tuple(range(len(lines)))
    slides = {places: frame for frame, places in enumerate(shown) if places and places != everything}
    scenes = new_scenes(frames, [frames[frame] for frame in (fullest, *slides.values())])
    later = [*slides.items(), *((shown[frame], frame) for frame in scenes)]
    passages = [
        Passage(everything, fullest),
        *(
            Passage(places, at if count < MOST_FRAMES_SEEN else fullest)
            for count, (places, at) in enumerate(later)
        ),
        *(Passage(part, fullest) for part in _by_size(lines, everything)),
    ]
    return list(dict.fromkeys(passages))


def _by_size(lines: Sequence[Line], places: Sequence[int]) -> list[tuple[int, ...]]:
    """A headline and its small print, if the lines fall into two sizes that far apart."""
    heights = sorted(lines[at][0].height for at in places)
    gaps = [(larger / max(smaller, 1), smaller) for smaller, larger in pairwise(heights)]
    ratio, smaller = max(gaps, default=(1, 0))
    if ratio < _SMALL_PRINT_FROM:
        return []
    parts = [
        tuple(at for at in places if (lines[at][0].height > smaller) == large) for large in (True, False)
    ]
    return parts if all(sum(len(lines[at]) for at in part) >= _FEWEST_WORDS for part in parts) else []
