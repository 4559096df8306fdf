"""Divide what was read into passages. Each is judged by itself, so that harmless text hides nothing."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
from PIL import Image

from meme_models.reading.layout.order import group_into_blocks
from meme_models.reading.layout.panels import is_strip, panels_in, split_at_seams
from meme_models.reading.layout.screenshot import posts_in
from meme_models.reading.media.picture import SCENE_CHANGE
from meme_models.reading.words import Box, Line, Passage, Word, area, centre, contains_centre

# Each costs a pass through the picture encoder. Further slides are judged beside the fullest frame.
MAX_FRAMES_SEEN = 24
MAX_CLIP_FRAMES_SEEN = 64
# The words of further panels are judged beside the whole picture.
MAX_PANELS_SEEN = 48
_MAX_PANELS_IN_A_COMIC = 9
# A share of a panel's area.
_MAX_TEXT_SHARE = 0.35
_SMALL_PRINT_RATIO = 2.2
# In words.
_MIN_WORDS, _SENTENCE, _LONG_CAPTION = 2, 5, 40


def passages_of_still(image: Image.Image, lines: list[Line]) -> tuple[list[Line], list[Passage]]:
    """Give a still's lines, cut at panel borders, and its passages: whole, posts, panels and text sizes."""
    if posts := posts_in(image, lines):
        around = [index for index in range(len(lines)) if not any(index in post.lines for post in posts)]
        return lines, [
            *posts,
            *(Passage(part, region=posts[0].region) for part in _split_by_text_size(lines, posts[0].lines)),
            *(Passage(tuple(block), frame=None) for block in group_into_blocks(lines, around)),
        ]
    panels = _panels_to_judge(image, [word for line in lines for word in line])
    lines = split_at_seams(lines, list(panels))
    everything = tuple(range(len(lines)))
    return lines, [
        Passage(everything),
        *map(Passage, _split_by_text_size(lines, everything)),
        *_panel_and_block_passages(lines, panels),
    ]


def passages_of_animation(
    thumbnails: Sequence[np.ndarray], shown: Sequence[tuple[int, ...]], fullest: int, lines: Sequence[Line]
) -> list[Passage]:
    """Make a passage of the whole caption, each slide and each new scene. `shown` has lines by frame."""
    everything = tuple(range(len(lines)))
    slides = {indices: frame for frame, indices in enumerate(shown) if indices and indices != everything}
    scenes = _new_scenes(thumbnails, [thumbnails[frame] for frame in (fullest, *slides.values())])
    later = [*slides.items(), *((shown[frame], frame) for frame in scenes)]
    passages = [
        Passage(everything, fullest),
        *(
            Passage(indices, frame if count < MAX_FRAMES_SEEN else fullest)
            for count, (indices, frame) in enumerate(later)
        ),
        *(Passage(part, fullest) for part in _split_by_text_size(lines, everything)),
    ]
    return list(dict.fromkeys(passages))


def passages_of_clip(
    thumbnails: Sequence[np.ndarray], stills: Sequence[Sequence[Passage]], fullest: int, line_count: int
) -> tuple[list[Passage], bool]:
    """Make a passage of the whole caption, and add those that each frame has as a still.

    Past the limit, a frame's words are judged beside the frame that looks most like it. The second result
    says whether every scene is within the limit.
    """
    scenes = [fullest, *_new_scenes(thumbnails, [thumbnails[fullest]])]
    seen = list(dict.fromkeys([*scenes, *range(len(stills))]))[:MAX_CLIP_FRAMES_SEEN]

    def most_like(frame: int) -> int:
        return min(seen, key=lambda other: (other != frame, abs(thumbnails[other] - thumbnails[frame]).sum()))

    own = [
        replace(passage, frame=None if passage.frame is None else most_like(frame))
        for frame, passages in enumerate(stills)
        for passage in passages
        if passage.lines or frame in seen
    ]
    # Where one frame has all the words, its own first passage is the whole, as in a screenshot's still.
    everything = tuple(range(line_count))
    is_on_one_frame = len({line for passage in stills[fullest] for line in passage.lines}) == line_count
    whole = replace(stills[fullest][0], frame=fullest)
    passages = [whole if is_on_one_frame else replace(whole, lines=everything, region=None), *own]
    return list(dict.fromkeys(passages)), len(scenes) <= MAX_CLIP_FRAMES_SEEN


def scene_thumbnail(frame: Image.Image) -> np.ndarray:
    """Shrink a frame to 16 by 16 pixels, which is enough to tell scenes apart."""
    return np.asarray(frame.resize((16, 16), Image.Resampling.BOX), dtype=np.int16)


def _new_scenes(thumbnails: Sequence[np.ndarray], known: Sequence[np.ndarray]) -> list[int]:
    """Give the indices of the thumbnails that look like none of `known`, nor like each other."""
    scenes, indices = list(known), []
    for index, thumbnail in enumerate(thumbnails):
        if all(abs(thumbnail - scene).mean() >= SCENE_CHANGE for scene in scenes):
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
    if is_strip(*image.size) or len(worded) > _MAX_PANELS_IN_A_COMIC:
        return {panel: index < MAX_PANELS_SEEN for index, panel in enumerate([*worded.values(), *wordless])}
    return {
        panel: _is_a_macro(panel, own)
        for own, panel in worded.items()
        if _SENTENCE <= len(own) <= len(words) - _SENTENCE and not _is_a_banner(panel, own)
    }


def _panel_and_block_passages(lines: Sequence[Line], panels: Mapping[Box, bool]) -> list[Passage]:
    """Give a passage for each panel, and for each block of a long text that no seam divides."""

    def word_count(indices: Sequence[int]) -> int:
        return sum(len(lines[index]) for index in indices)

    everything, parts = tuple(range(len(lines))), []
    for panel, is_cut_out in panels.items():
        own = tuple(index for index in everything if contains_centre(panel, lines[index][0].box))
        if own or is_cut_out:
            parts.append(Passage(own, 0, panel if is_cut_out else None, is_part=True))
    if word_count(everything) < _LONG_CAPTION:
        return parts
    wholes = [everything, *(part.lines for part in parts)]
    for block in map(tuple, group_into_blocks(lines, everything)):
        around = min(word_count(whole) for whole in wholes if set(block) <= set(whole))
        if around >= _LONG_CAPTION and _MIN_WORDS < word_count(block) < around:
            parts.append(Passage(block, None, is_part=True))
    return parts


def _is_a_macro(panel: Box, words: Sequence[Word]) -> bool:
    """Say whether a panel has words in its top third and its bottom third, and none between."""
    _, top, _, bottom = panel
    return {int(3 * (centre(word.box)[1] - top) / (bottom - top)) for word in words} == {0, 2}


def _is_a_banner(panel: Box, words: Sequence[Word]) -> bool:
    """Say whether a panel is so full of words that it is another panel's caption."""
    return sum(word.length * word.height for word in words) > _MAX_TEXT_SHARE * area(panel)


def _split_by_text_size(lines: Sequence[Line], indices: Sequence[int]) -> list[tuple[int, ...]]:
    """Split line indices into headline and small print, or give nothing if their sizes are alike."""
    heights = sorted(lines[index][0].height for index in indices)
    gaps = [(larger / max(smaller, 1), smaller) for smaller, larger in pairwise(heights)]
    ratio, smaller = max(gaps, default=(1, 0))
    if ratio < _SMALL_PRINT_RATIO:
        return []
    parts = [
        tuple(index for index in indices if (lines[index][0].height > smaller) == large)
        for large in (True, False)
    ]
    return parts if all(sum(len(lines[index]) for index in part) >= _MIN_WORDS for part in parts) else []
