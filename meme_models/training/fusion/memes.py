"""Load real memes with soft labels, and memes of which we have only the caption and a description."""

import json
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from torch import Tensor

from meme_models.common.errors import UsageError
from meme_models.datasets.examples import Example
from meme_models.datasets.features import prompt_features
from meme_models.models.config import ATTACKS, TARGETS, PictureSpec
from meme_models.sources.files import read_bytes
from meme_models.training.fusion.supplements import Memes
from meme_models.training.fusion.text_examples import in_vocabulary, is_one_in

# Texts differ from each other more than pictures differ in their likeness to a text.
_DESCRIPTION_SCALE = 0.5


@dataclass(frozen=True)
class RealMeme:
    """A meme's picture, with a soft label."""

    example: Example
    label: float


def read_rows(table: Path) -> list[dict[str, Any]]:
    """Read a JSONL table of a recipe."""
    if not table.is_file():
        raise UsageError(f"The recipe needs {table}. Give the folder that holds all of its sets.")
    with table.open(encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def load_memes(source: Memes, root: Path, unused: bool = False) -> list[RealMeme]:
    """Load a table's memes, or else those that it keeps `unused`."""
    table, memes = root / source.data, []
    for row in read_rows(table):
        path = root / row["path"] if "path" in row else table.parent / row["file_name"]
        label = float(row.get("chance", row.get("label", 0)))
        harms = {
            "targets": in_vocabulary(row.get("targets") or (), TARGETS),
            "attacks": in_vocabulary([row.get("attack")], ATTACKS),
        }
        if unused == bool(source.unused_one_in and is_one_in(source.unused_one_in, path.name)):
            memes.append(
                RealMeme(Example(str(path), partial(read_bytes, path), round(label), None, harms), label)
            )
    return memes


def stand_in_pictures(spec: PictureSpec, rows: list[dict[str, Any]], usual: Tensor) -> Tensor:
    """Make picture features from each row's description, through SigLIP's text tower.

    Texts and pictures lie in different parts of its space, so the descriptions' mean is swapped for that of
    `usual` pictures (Zhang et al., 2024).
    """
    descriptions = [
        ", ".join(
            filter(
                None, [row["picture"].removeprefix("It is an image of "), (row["people"] or {}).get("race")]
            )
        )
        for row in rows
    ]
    encoded = prompt_features(spec, descriptions)
    return usual + _DESCRIPTION_SCALE * (encoded - encoded.mean(dim=0))
