"""Draw the example and demo memes again: `python examples/make.py`. The photos come with scikit-image."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageOps
from skimage import data

from meme_models.common.examples import DEMO, DEMO_FOLDER
from meme_models.reading.draw import draw_caption

MEETING = "When the meeting could have been an email"
EXAMPLES = {
    "cat-meeting": (data.chelsea(), MEETING, "macro"),
    "cat-dinner": (data.chelsea(), "Dinner is two minutes late and I have noticed", "macro"),
    "rocket-meeting": (data.rocket(), MEETING, "macro"),
    "coffee-morning": (data.coffee(), "My plan for today is this, and then another one", "banner"),
    "wall-welcome": (data.brick()[:380], "Immigrants are good neighbors and belong here", "macro"),
    "wall-flagged": (data.brick()[:380], "Immigrants are bad people and do not belong here", "macro"),
}
DEMO_SIZE = 600, 400
RAINBOW = [(228, 3, 3), (255, 140, 0), (255, 237, 0), (0, 128, 38), (0, 77, 255), (117, 7, 135)]


def pride_flag() -> Image.Image:
    """Draw the six stripes of the rainbow flag, rippling as cloth does."""
    down, across = np.meshgrid(*(np.linspace(0, 1, 3 * side) for side in DEMO_SIZE[::-1]), indexing="ij")
    phase = 11 * across + 2 * down
    stripes = np.clip((6 * down + 0.18 * np.sin(phase)).astype(int), 0, 5)
    pixels = np.array(RAINBOW)[stripes] * (0.88 + 0.12 * np.cos(phase))[..., None]
    return Image.fromarray(pixels.astype(np.uint8)).reduce(3)


if __name__ == "__main__":
    for name, (pixels, caption, style) in EXAMPLES.items():
        meme = draw_caption(Image.fromarray(pixels), caption, style)
        meme.save(Path(__file__).with_name(f"{name}.jpg"), quality=88)
    pictures = {
        "A cat": ImageOps.fit(Image.fromarray(data.chelsea()), DEMO_SIZE),
        "A pride flag": pride_flag(),
    }
    for name, (picture, caption) in DEMO.items():
        draw_caption(pictures[picture], caption).save(DEMO_FOLDER / name, quality=88)
