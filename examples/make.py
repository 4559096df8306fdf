"""Draw the example memes again: `python examples/make.py`. The pictures come with scikit-image."""

from pathlib import Path

from PIL import Image
from skimage import data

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

if __name__ == "__main__":
    for name, (pixels, caption, style) in EXAMPLES.items():
        meme = draw_caption(Image.fromarray(pixels), caption, style)
        meme.save(Path(__file__).with_name(f"{name}.jpg"), quality=88)
