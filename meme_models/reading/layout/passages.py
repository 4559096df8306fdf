"""Divide what was read into passages. Each is judged by itself, so that none can bury another."""

from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np
from PIL import Image

from meme_models.reading.layout.order import group_into_blocks
from meme_models.reading.layout.panels import is_strip, panels_in, split_at_seams
from meme_models.reading.layout.screenshot import posts_in
from meme_models.reading.words import Box, Line, Passage, Word, centre, contains_centre

# Each costs a pass through the picture encoder. Further slides are judged beside the fullest frame.
MOST_FRAMES_SEEN = 24
# The words of further panels are judged beside the whole picture.
MOST_PANELS_SEEN = 48
_MOST_PANELS_IN_A_COMIC = 9
# A share of a panel's area.
_MOST_LETTERED = 0.35
_SMALL_PRINT_FROM = 2.2
# The mean difference between two thumbnails, in grey levels.
_SCENE_CHANGE = 20
# In words.
_FEWEST_WORDS, _SENTENCE, _LONG_CAPTION = 2, 5, 40


def passages_of_still(image: Image.Image, lines: list[Line]) -> tuple[list[Line], list[Passage]]:
    """Give the lines, split where they run from one panel into the next, and the passages."""
    if posts := posts_in(image, lines):
        around = [at for at in range(len(lines)) if not any(at in post.lines for post in posts)]
        return lines, [
            *(Passage(post.lines, region=post.region) for post in posts),
            *(Passage(part, region=posts[0].region) for part in _by_size(lines, posts[0].lines)),
            *(Passage(tuple(block), frame=None) for block in group_into_blocks(lines, around)),
        ]
    panels = _panels_to_judge(image, [word for line in lines for word in line])
    lines = split_at_seams(lines, list(panels))
    everything = tuple(range(len(lines)))
    return lines, [Passage(everything), *map(Passage, _by_size(lines, everything)), *_parts(lines, panels)]


def passages_of_animation(
    thumbnails: Sequence[np.ndarray], shown: Sequence[tuple[int, ...]], fullest: int, lines: Sequence[Line]
) -> list[Passage]:
    """The whole caption, each slide, and each change of scene. `shown` has each frame's lines."""
    everything = tuple(range(len(lines)))
    slides = {places: frame for frame, places in enumerate(shown) if places and places != everything}
    scenes = _new_scenes(thumbnails, [thumbnails[frame] for frame in (fullest, *slides.values())])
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


def scene_thumbnail(frame: Image.Image) -> np.ndarray:
    """Shrink a frame to 16 by 16 pixels, which is enough to tell scenes apart."""
    return np.asarray(frame.resize((16, 16), Image.Resampling.BOX), dtype=np.int16)


def _new_scenes(thumbnails: Sequence[np.ndarray], known: Sequence[np.ndarray]) -> list[int]:
    """Give the indices of the thumbnails that look like none of `known`, nor like each other."""
    scenes, indices = list(known), []
    for index, thumbnail in enumerate(thumbnails):
        if all(abs(thumbnail - scene).mean() >= _SCENE_CHANGE for scene in scenes):
            scenes.append(thumbnail)
            indices.append(index)
    return indices


def _panels_to_judge(image: Image.Image, words: Sequence[Word]) -> dict[Box, bool]:
    """Find the panels to judge, those with words first, and say which are seen cut out of the picture.

    All of a long strip's are. A short comic's need a sentence, with another outside. Since a picture costs
    four captions, they are cut out only if they are lettered at top and bottom, like memes of their own.
    """
    if not is_strip(*image.size) and len(words) < 2 * _SENTENCE:
        return {}
    # Of nested panels with the same words, the outermost shows most of the picture that they go with.
    worded: dict[tuple[Word, ...], Box] = {}
    wordless: list[Box] = []
    for panel in panels_in(image):
        if own := tuple(word for word in words if contains_centre(panel, word.box)):
            worded.setdefault(own, panel)
        elif not any(contains_centre(outer, panel) for outer in wordless):
            wordless.append(panel)
    if is_strip(*image.size) or len(worded) > _MOST_PANELS_IN_A_COMIC:
        return {panel: at < MOST_PANELS_SEEN for at, panel in enumerate([*worded.values(), *wordless])}
    return {
        panel: _is_a_macro(panel, own)
        for own, panel in worded.items()
        if _SENTENCE <= len(own) <= len(words) - _SENTENCE and not _is_a_banner(panel, own)
    }


def _parts(lines: Sequence[Line], panels: Mapping[Box, bool]) -> list[Passage]:
    """Give a passage for each panel, and for each block of a long text that no seam divides."""

    def words_in(places: Sequence[int]) -> int:
        return sum(len(lines[at]) for at in places)

    everything, parts = tuple(range(len(lines))), []
    for panel, is_cut_out in panels.items():
        if (own := tuple(at for at in everything if contains_centre(panel, lines[at][0].box))) or is_cut_out:
            parts.append(Passage(own, 0, panel if is_cut_out else None, is_part=True))
    wholes = [everything, *(part.lines for part in parts)]
    for block in map(
        tuple, group_into_blocks(lines, everything) if words_in(everything) >= _LONG_CAPTION else ()
    ):
        around = min(words_in(whole) for whole in wholes if set(block) <= set(whole))
        if around >= _LONG_CAPTION and _FEWEST_WORDS < words_in(block) < around:
            parts.append(Passage(block, None, is_part=True))
    return parts


def _is_a_macro(panel: Box, words: Sequence[Word]) -> bool:
    """Whether a panel has words in its top third and its bottom third, and none between."""
    _, top, _, bottom = panel
    return {int(3 * (centre(word.box)[1] - top) / (bottom - top)) for word in words} == {0, 2}


def _is_a_banner(panel: Box, words: Sequence[Word]) -> bool:
    """Whether a panel is so full of words that it is another's caption."""
    left, top, right, bottom = panel
    return sum(word.length * word.height for word in words) > _MOST_LETTERED * (right - left) * (bottom - top)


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
