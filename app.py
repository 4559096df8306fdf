"""The Space's entry. `python app.py` is `meme-models serve`."""

import sys

from meme_models.cli import main

if __name__ == "__main__":
    sys.exit(main(["serve", *sys.argv[1:]]))
