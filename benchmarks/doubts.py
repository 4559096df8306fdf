"""Which memes go to review as foreign or unreadable: `python -m benchmarks.doubts DATA`."""

import sys
from pathlib import Path

from meme_models.datasets.features import readings
from meme_models.datasets.layouts import read_layout
from meme_models.models.config import read_config
from meme_models.models.registry import DEFAULT_MODEL, model_folder
from meme_models.reading.language.detection import foreign_share
from meme_models.scoring.verdict import doubt_about


def main(root):
    languages = read_config(model_folder(DEFAULT_MODEL)).languages
    for name in ("wild-harmless", "everyday"):
        memes = read_layout(root / name)["test"]
        doubted = [
            (meme.name, why)
            for meme, seen in zip(memes, readings(memes), strict=True)
            if (why := doubt_about(seen, languages))
        ]
        print(f"{name}: {len(doubted)} of {len(memes)} are doubted. Look at them:", *doubted, sep="\n  ")
    spanish = [seen.text for seen in readings(read_layout(root / "dimemex")["train"]) if len(seen.words) >= 5]
    print(f"dimemex: {sum(foreign_share(text) > 0 for text in spanish)} of {len(spanish)} are not English")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
