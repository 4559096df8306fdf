"""The share of memes with a face. Nothing is guessed about whose it is."""

import numpy as np
from PIL import ImageOps
from skimage import data as bundled
from skimage.feature import Cascade

from meme_models.common.terminal import progress
from meme_models.datasets.examples import Example
from meme_models.evaluation import metrics
from meme_models.study.blocks import Block, estimate_table, interval_plot
from meme_models.study.inputs import Figures, Study

_MEMES_PER_CLASS = 150
_SIDE = 400
_SMALLEST_FACE = 28


def run(study: Study) -> Figures:
    """Measure the share of each set's memes, by class, in which a face is detected."""
    detector = Cascade(bundled.lbp_frontal_face_cascade_filename())
    shares: Figures = {}
    for label in (1, 0):
        shares[f"Label {label}"] = by_set = {}
        for data in study.sets:
            memes = study.sample([one for one in data.examples if one.label == label], _MEMES_PER_CLASS)
            found = [has_face(detector, one) for one in progress(memes, "Looking for faces")]
            by_set[data.name] = metrics.share(np.array(found))
    return {"with_a_face": {name: by_set for name, by_set in shares.items() if any(by_set.values())}}


def has_face(detector: Cascade, example: Example) -> bool:
    """Return whether the cascade detector finds a frontal face in a meme."""
    grey = np.asarray(ImageOps.contain(example.picture().image.convert("L"), (_SIDE, _SIDE)))
    smallest, largest = (_SMALLEST_FACE,) * 2, (min(grey.shape),) * 2
    return min(grey.shape) > _SMALLEST_FACE and bool(
        detector.detect_multi_scale(grey, 1.15, 1, smallest, largest)
    )


def section(figures: Figures) -> list[Block]:
    """Build the report's plot and table of how many memes show a face."""
    shares = figures["with_a_face"]
    return [
        f"OpenCV's LBP cascade, on up to {_MEMES_PER_CLASS} memes a class. It finds only upright faces seen "
        "from the front, and sometimes takes a pattern for one, so the shares are rough. We do not guess "
        "age, gender, race or emotion.",
        interval_plot("Memes with a face", shares, "Share with a face found"),
        estimate_table("Memes with a face", "Set", shares, as_percent=True),
    ]
