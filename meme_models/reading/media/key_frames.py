"""Choose the frames of a clip that are worth reading: those where the scene or the lettering is new.

Frames are compared after the camera's motion is undone, and only a change that is left goes to the text
detector. So noise, panning and zooming cost no reading.
"""

import io
import math
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, partial
from typing import NamedTuple

import av
import cv2
import numpy as np
from av.video.reformatter import VideoReformatter
from PIL import Image

from meme_models.reading.media.clip import Track, has_alpha
from meme_models.reading.media.picture import MAX_FRAMES_KEPT, SCENE_CHANGE, LazyFrames
from meme_models.reading.ocr_networks.graph import load_graph
from meme_models.reading.pixels import resize
from meme_models.runtime.onnx_session import OnnxSession

# Whatever is on screen for half a second is on screen at one of these ticks.
_TICK_SECONDS = 0.4
# Every cut is sampled too, so a strobe would otherwise cost as much as it liked.
_MAX_SAMPLES = 1000
_COMPARED_PIXELS, _DETECTED_PIXELS = 240_000, 100_000
# Mean differences between neighbouring frames, in grey levels: a cut if it is sudden, and a cut in any case.
_SUDDEN_CUT, _CUT = 12, 45
_SUDDEN_RATIO = 2.5
# A scene that changes with no cut, as under a moving camera, is read again this often.
_DRIFT_SECONDS = 3
# A patch of this side has changed if its strokes differ by this many levels, and this share of their energy.
_PATCH, _MIN_STROKE, _MIN_ENERGY_SHARE = 15, 4, 0.4
# Something large has come if this share of the frame differs by this many grey levels.
_LARGE_SHARE, _MIN_CONTRAST = 0.02, 40
_CHANGED_LINE = 0.3
_MARGIN = 24


class _Sample(NamedTuple):
    seconds: float
    frame: av.VideoFrame
    follows_a_cut: bool


def choose_key_frames(track: Track) -> tuple[LazyFrames, list[float], bool]:
    """Give the frames to read, their times, and whether that is all of them. They are held compressed."""
    files: list[bytes] = []
    times: list[float] = []
    changes = None
    is_complete = True
    for count, (seconds, frame, follows_a_cut) in enumerate(_samples(track.frames())):
        if not (is_complete := count < _MAX_SAMPLES and len(files) < MAX_FRAMES_KEPT):
            break
        grey = _grey(track, frame)
        if not changes or changes.is_new(grey, follows_a_cut or seconds - times[-1] >= _DRIFT_SECONDS):
            changes = _Changes(grey)
            file = io.BytesIO()
            track.upright(frame).save(file, "JPEG", quality=97, subsampling=0)
            files.append(file.getvalue())
            times.append(round(seconds, 3))
    if not files:
        raise ValueError("it has no frames")
    decode = partial(_decompress, files)
    return LazyFrames(next(decode([0])), range(len(files)), decode), times, is_complete


def _decompress(files: Sequence[bytes], indices: Sequence[int]) -> Iterator[Image.Image]:
    return (Image.open(io.BytesIO(files[index])).convert("RGB") for index in indices)


def _samples(frames: Iterable[tuple[float, av.VideoFrame]]) -> Iterator[_Sample]:
    """Yield the first and last frames, the one on screen at each tick, and the first after each cut."""
    shrink = partial(VideoReformatter().reformat, width=32, height=32, format="gray", interpolation="POINT")
    unsampled, before, last_step, last_seconds = None, None, 0.0, 0.0
    for seconds, frame in frames:
        if unsampled and seconds // _TICK_SECONDS != last_seconds // _TICK_SECONDS:
            yield unsampled
        thumbnail = shrink(frame).to_ndarray().astype(np.int16)
        step = _CUT if before is None else abs(thumbnail - before).mean()
        # In a slide show, every step is as sudden as the last.
        is_sudden = step >= _SUDDEN_RATIO * last_step or abs(seconds - last_seconds) >= _TICK_SECONDS / 2
        unsampled = _Sample(seconds, frame, step >= (_SUDDEN_CUT if is_sudden else _CUT))
        if unsampled.follows_a_cut:
            yield unsampled
            unsampled = None
        before, last_step, last_seconds = thumbnail, step, seconds
    if unsampled:
        yield unsampled


def _grey(track: Track, frame: av.VideoFrame) -> np.ndarray:
    """Give a frame's brightness, at the size at which frames are compared."""
    scale = min(2, math.sqrt(_COMPARED_PIXELS / math.prod(track.size)))
    width, height = (min(max(round(side * scale), 64), 2000) for side in track.size)
    if has_alpha(frame):
        return np.asarray(track.upright(frame, _COMPARED_PIXELS).convert("L").resize((width, height)))
    grey = frame.to_ndarray(width=width, height=height, format="gray")
    return np.ascontiguousarray(np.rot90(grey, round(frame.rotation / 90)))


class _Reference:
    """An earlier sample, which follows its own motion through the later ones that it is compared with."""

    def __init__(self, grey: np.ndarray) -> None:
        self._grey = grey
        self._corners = cv2.goodFeaturesToTrack(grey, 150, 0.02, 12)
        self._move: np.ndarray = np.eye(2, 3)

    def compare(self, grey: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Mark the patches of a sample whose strokes are new, and give each one's difference in brightness.

        It is compared with this one as it is, and then moved as a whole.
        """
        strokes = _strokes(grey)
        changed, difference = np.ones(grey.shape, bool), np.full(grey.shape, 255, np.uint8)
        for moved in self._movements(grey):
            theirs = _strokes(moved)
            apart = cv2.blur((strokes - theirs) ** 2, (_PATCH, _PATCH))
            energy = cv2.blur(strokes**2 + theirs**2, (_PATCH, _PATCH))
            changed &= apart > np.maximum(_MIN_ENERGY_SHARE * energy, _MIN_STROKE**2)
            difference = np.minimum(difference, cv2.blur(cv2.absdiff(grey, moved), (_PATCH, _PATCH)))
            if not changed.any():
                break
        return changed, difference

    def _movements(self, grey: np.ndarray) -> Iterator[np.ndarray]:
        yield self._grey
        if self._corners is not None and len(self._corners) > 2:
            guess, flags = cv2.transform(self._corners, self._move), cv2.OPTFLOW_USE_INITIAL_FLOW
            tracked, _, _ = cv2.calcOpticalFlowPyrLK(
                self._grey, grey, self._corners, guess, maxLevel=2, flags=flags
            )
            move, _ = cv2.estimateAffinePartial2D(self._corners, tracked, ransacReprojThreshold=1)
            self._move = np.eye(2, 3) if move is None else move
        yield cv2.warpAffine(self._grey, self._move, grey.shape[::-1], borderMode=cv2.BORDER_REPLICATE)


class _Changes:
    """Tells which samples of a clip show something that the last one to be chosen does not."""

    def __init__(self, first: np.ndarray) -> None:
        # The last sample that was chosen, and the last in which text was looked for.
        self._chosen = self._searched = _Reference(first)
        self._differs_much = False

    def is_new(self, grey: np.ndarray, may_be_a_scene: bool) -> bool:
        """Say whether this sample must be read. A scene counts only after a cut, or after a while."""
        changed, difference = self._searched.compare(grey)
        if not changed.any() and difference.mean() < SCENE_CHANGE / 2:
            # Something came, such as a sticker, and has come to rest.
            return self._differs_much
        if self._searched is not self._chosen:
            changed, difference = self._chosen.compare(grey)
        if may_be_a_scene and difference.mean() >= SCENE_CHANGE / 2:
            return True
        self._searched = _Reference(grey)
        self._differs_much = bool((difference > _MIN_CONTRAST).mean() >= _LARGE_SHARE)
        return bool(changed.any()) and _is_in_text(grey, changed)


def _strokes(grey: np.ndarray) -> np.ndarray:
    """Keep the detail that is about as fine as lettering, without the grain and the broad shading."""
    return cv2.GaussianBlur(grey, (0, 0), 0.8).astype(np.float32) - cv2.GaussianBlur(grey, (0, 0), 2)


def _is_in_text(grey: np.ndarray, changed: np.ndarray) -> bool:
    """Say whether a line of text has changed. The smaller the change, the closer the detector looks."""
    left, top, width, height = cv2.boundingRect(changed.view(np.uint8))
    across = max(_MARGIN, 2 * height - width)
    region = np.s_[
        max(0, top - _MARGIN) : top + height + _MARGIN, max(0, left - across) : left + width + across
    ]
    grey, changed = grey[region], changed[region]
    scale = min(1.5, math.sqrt(_DETECTED_PIXELS / grey.size))
    height, width = (max(32, round(side * scale / 32) * 32) for side in grey.shape)
    text = _detector()(pixels=cv2.cvtColor(resize(grey, width, height), cv2.COLOR_GRAY2BGR)[None])[0, 0] > 0.5
    changed = cv2.resize(changed.view(np.uint8), (width, height), interpolation=cv2.INTER_NEAREST)
    _, lines, boxes, _ = cv2.connectedComponentsWithStats(text.view(np.uint8))
    changed_pixels = np.bincount(lines.ravel(), changed.ravel())
    # One new word is enough, however long its line. Eyes and buttons are taken for lone letters.
    return any(
        max(wide, high) >= 2 * min(wide, high) and count >= min(_CHANGED_LINE * area, min(wide, high) ** 2)
        for (_, _, wide, high, area), count in zip(boxes[1:], changed_pixels[1:], strict=True)
    )


@cache
def _detector() -> OnnxSession:
    """Load the text detector, on the CPU alone, so that a cached reading always names the same frames."""
    return OnnxSession(load_graph("PP-OCRv6_det_small.onnx").SerializeToString())
