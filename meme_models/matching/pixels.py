"""Align two pictures and compare their pixels. A copy differs a little everywhere, an edit a lot in one spot.

Points and boxes are in fractions of a picture's size, and transforms are 3 by 3 affine matrices.
"""

from collections.abc import Sequence

import cv2
import numpy as np
from PIL import Image

from meme_models.matching.views import crop_box
from meme_models.reading.words import Box, Point

WHOLE = (0.0, 0.0, 1.0, 1.0)
_ALIGNED_SIDES = (40, 112)
_ECC_CRITERIA = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 10, 1e-4)
_COMPARED_SIDE = 352
_BLUR = 1.3
_RIM = 5
_MAX_DIFFERENCE = 56
_CLOSE_SIDE = 768
_MAX_CLOSE_DIFFERENCE = 64
_IDENTITY_TOLERANCE = 0.004
_KEYPOINT_SIDE = 480
_MAX_KEYPOINTS = 1500
_MIN_KEYPOINTS = 12


def is_plain_copy(new: Sequence[Image.Image], old: Sequence[Image.Image]) -> bool:
    """Return whether the new frames are the old ones, only resized or recompressed.

    Nothing has to be aligned, so one changed letter of small print shows.
    """
    small, large = sorted((new[0].size, old[0].size))
    if len(new) != len(old) or abs(large[1] * small[0] / large[0] - small[1]) > 1 + small[1] / small[0]:
        return False
    width, height = (max(1, round(side * min(1, _CLOSE_SIDE / min(small)))) for side in small)

    def blurred(frame: Image.Image) -> np.ndarray:
        even = frame.convert("L").resize((width, height), Image.Resampling.LANCZOS)
        return cv2.GaussianBlur(np.asarray(even), (0, 0), 1)

    parts = (cv2.absdiff(*map(blurred, pair)) for pair in zip(new, old, strict=True))
    return all(
        part.max() <= min(_MAX_CLOSE_DIFFERENCE, 12 + 3 * np.percentile(part[::2, ::2], 99)) for part in parts
    )


def fit_windows(new: Image.Image, new_window: Box, old: Image.Image, old_window: Box) -> np.ndarray:
    """Estimate the transform from the old picture to the new, given a window of each that roughly match.

    The fit is ECC (Evangelidis and Psarakis 2008).
    """
    new_grey, old_grey = np.asarray(new.convert("L")), np.asarray(old.convert("L"))
    ours, theirs = crop_box(new_grey, new_window), crop_box(old_grey, old_window)
    fit = np.eye(3)
    for side in _ALIGNED_SIDES:
        fit = _refine_by_ecc(fit, _resized(ours, side, side), _resized(theirs, side, side))
    return _crop_matrix(new_window, new_grey) @ fit @ np.linalg.inv(_crop_matrix(old_window, old_grey))


def fit_keypoints(new: Image.Image, old: Image.Image) -> np.ndarray | None:
    """Estimate the transform from the old picture to the new by SIFT, or None. It works in a collage too."""

    def keypoints(frame: Image.Image) -> tuple[np.ndarray, np.ndarray | None]:
        scale = min(1, _KEYPOINT_SIDE / (frame.width * frame.height) ** 0.5)
        size = max(1, round(frame.width * scale)), max(1, round(frame.height * scale))
        sift = cv2.SIFT.create(_MAX_KEYPOINTS, enable_precise_upscale=True)
        points, descriptors = sift.detectAndCompute(np.asarray(frame.convert("L").resize(size)), None)
        return (np.reshape([point.pt for point in points], (-1, 2)) + 0.5) / size, descriptors

    (our_points, ours), (their_points, theirs) = keypoints(new), keypoints(old)
    if ours is None or theirs is None:
        return None
    matches = cv2.BFMatcher(crossCheck=True).match(theirs, ours)
    if len(matches) < _MIN_KEYPOINTS:
        return None
    starts = their_points[[one.queryIdx for one in matches]]
    ends = our_points[[one.trainIdx for one in matches]]
    fit, inliers = cv2.estimateAffine2D(starts, ends, ransacReprojThreshold=1.5 / _KEYPOINT_SIDE)
    if fit is None or inliers.sum() < _MIN_KEYPOINTS:
        return None
    is_degenerate = min(fit[0, 0], fit[1, 1], np.linalg.det(fit[:, :2])) < 0.01
    return None if is_degenerate else np.vstack([fit, [0, 0, 1]])


class Overlay:
    """The grey differences between two memes, once aligned by the transform `to_new`."""

    def __init__(self, new: Sequence[Image.Image], old: Sequence[Image.Image], to_new: np.ndarray) -> None:
        self._new, self._old = ([np.asarray(frame.convert("L")) for frame in one] for one in (new, old))
        self._to_new = to_new
        # The transform moves next to nothing, so the copy is neither cropped nor framed.
        self.is_identity = bool(abs(to_new - np.eye(3)).max() <= _IDENTITY_TOLERANCE)
        self._differences = [self._difference(*pair) for pair in zip(self._new, self._old, strict=False)]

    def agrees(self, within: Box = WHOLE) -> bool:
        """Return whether the pixels match wherever both memes show this box of the old one."""
        parts = (crop_box(difference, within) for difference in self._differences)
        return len(self._new) == len(self._old) and all(
            part.max() <= min(_MAX_DIFFERENCE, 14 + 3 * np.percentile(part[::2, ::2], 99)) for part in parts
        )

    def _difference(self, new: np.ndarray, old: np.ndarray) -> np.ndarray:
        """Warp a new frame onto the old, and return their blurred absolute difference where they overlap."""
        spans = np.clip(abs(self._to_new.diagonal()[:2]), 0.05, 20)
        old_size, new_size = np.array(old.shape[::-1]), np.array(new.shape[::-1])
        scale = min(1, _COMPARED_SIDE / old_size.prod() ** 0.5, *(spans * new_size / old_size))
        ours, theirs = (
            cv2.GaussianBlur(_resized(grey, *np.ceil(size).astype(int)), (0, 0), _BLUR)
            for grey, size in ((new, old_size * scale / spans), (old, old_size * scale))
        )
        warp = (to_pixels_matrix(ours) @ self._to_new @ np.linalg.inv(to_pixels_matrix(theirs)))[:2]
        warped, shown = (
            cv2.warpAffine(layer, warp, theirs.shape[::-1], flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)
            for layer in (ours, np.ones_like(ours))
        )
        inside = cv2.erode(shown, square_kernel(2 * _RIM + 1), borderValue=(0,)) > 0.99
        return abs(warped - theirs) * inside


def _refine_by_ecc(fit: np.ndarray, new: np.ndarray, old: np.ndarray) -> np.ndarray:
    """Improve an affine transform by ECC alignment, or keep it if that does not converge."""
    pixels = to_pixels_matrix(new)
    warp = (pixels @ fit @ np.linalg.inv(pixels))[:2].astype(np.float32)
    try:
        cv2.findTransformECC(old, new, warp, cv2.MOTION_AFFINE, _ECC_CRITERIA)
    except cv2.error:  # Its way to say that they are flat, or have nothing in common.
        return fit
    return np.linalg.inv(pixels) @ np.vstack([warp, [0, 0, 1]]) @ pixels


def _crop_matrix(box: Box, grey: np.ndarray) -> np.ndarray:
    """Build the transform from fractions of a `crop_box` crop to fractions of the whole picture."""
    sides = grey.shape[::-1] * 2
    left, top, right, bottom = (round(edge * side) / side for edge, side in zip(box, sides, strict=True))
    across, down = max(right - left, 1 / sides[0]), max(bottom - top, 1 / sides[1])
    return np.array([[across, 0, left], [0, down, top], [0, 0, 1]])


def to_pixels_matrix(grey: np.ndarray) -> np.ndarray:
    """Build the transform from fractions of a picture to its pixel coordinates."""
    return np.array([[grey.shape[1], 0, -0.5], [0, grey.shape[0], -0.5], [0, 0, 1]])


def square_kernel(side: int) -> np.ndarray:
    """Build a square of ones, for eroding or dilating."""
    return np.ones((side, side), np.uint8)


def maps_inside(matrix: np.ndarray, point: Point) -> bool:
    """Return whether a transform takes a point to somewhere inside the picture."""
    return all(0 < share < 1 for share in (matrix @ [*point, 1])[:2])


def _resized(grey: np.ndarray, width: int, height: int) -> np.ndarray:
    """Resize a grey array bicubically, as floats."""
    return np.asarray(Image.fromarray(grey).resize((width, height), Image.Resampling.BICUBIC), np.float32)
