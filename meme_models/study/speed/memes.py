"""The memes to time."""

import random
from pathlib import Path

from meme_models.common.errors import MemeModelsError, UsageError
from meme_models.common.terminal import say
from meme_models.datasets.layouts import read_layout
from meme_models.reading.media.decode import only_readable
from meme_models.sources.folders import find_pictures


def sample(folder: Path, limit: int | None) -> list[Path]:
    """Reading each once here also spares the first path that is timed a cold disk."""
    if not folder.is_dir():
        raise UsageError(f"There is no folder {folder}.")
    files = list(find_pictures([folder]))
    if limit and limit < len(files):
        files = sorted(random.Random(0).sample(files, limit))
    if readable := list(only_readable(files)):
        return readable
    raise UsageError(f"Found no pictures in {folder}.")


def labels_of(folder: Path, files: list[Path]) -> list[int] | None:
    """None unless every file has a label, and both classes occur."""
    try:
        known = {one.name: one.label for split in read_layout(folder).values() for one in split}
    except MemeModelsError as error:
        say(f"AUROC is left out. {error}")
        return None
    labels = [known[str(file)] for file in files if str(file) in known]
    if len(labels) < len(files) or len(set(labels)) < 2:
        say("AUROC is left out. It needs a label for every meme, and memes of both classes.")
        return None
    return labels
