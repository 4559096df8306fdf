"""Find the example memes: beside the package in a checkout or a Space, under `share/` once installed."""

from importlib.metadata import files
from pathlib import Path

# file name: what it is called on the page
TITLES = {
    "cat-meeting.jpg": "A cat",
    "cat-dinner.jpg": "Same cat, new words",
    "rocket-meeting.jpg": "Same words, new picture",
    "coffee-morning.jpg": "A banner",
    "wall-welcome.jpg": "A friendly mention",
    "wall-flagged.jpg": "A mild attack",
}
FLAGGED = "wall-flagged.jpg"

DEMO_FOLDER = Path(__file__).parents[1] / "web" / "static" / "demo"
# The first screen's memes. file name: (picture, caption)
DEMO = {
    f"{picture.split()[-1]}-{name}.jpg": (picture, caption)
    for picture in ("A cat", "A pride flag")
    for name, caption in (("welcome", "Always welcome in my house"), ("unwelcome", "Not welcome in my house"))
}
DEMO_FLAGGED = "flag-unwelcome.jpg"


def example_folder() -> Path:
    """Find the folder of example memes, in a checkout or an installed package."""
    beside = Path(__file__).parents[2] / "examples"
    if (beside / FLAGGED).is_file():
        return beside
    installed = (Path(str(file.locate())) for file in files("meme-models") or () if file.name == FLAGGED)
    return next(installed, beside / FLAGGED).parent.resolve()


def example_paths() -> list[Path]:
    folder = example_folder()
    return [folder / name for name in TITLES if (folder / name).is_file()]
