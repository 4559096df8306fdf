"""A recipe: all that `train` needs besides the labelled memes. Each shipped model keeps its own beside it."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field, ValidationError

from meme_models.errors import UsageError
from meme_models.scoring.catalogue import SHIPPED_FOLDER, SHIPPED_MODELS
from meme_models.scoring.config import Architecture
from meme_models.training.text_tuning import Tuning

RECIPE_FILE = "recipe.json"
# name: recipe file. The others are trained on demand, and are not shipped trained.
RECIPES = {name: SHIPPED_FOLDER / name / RECIPE_FILE for name in SHIPPED_MODELS} | {
    path.stem: path for path in sorted((Path(__file__).parent / "recipes").glob("*.json"))
}


class _Strict(BaseModel, extra="forbid"):
    pass


class Sentences(_Strict):
    """A table of `text` and `label`, of which a seeded sample of the caption-length ones is used."""

    data: str
    max_words: int = Field(gt=0)
    at_most: int = Field(gt=0)


class HarmlessMemes(_Strict):
    """A seeded sample of another set's train split (or of its `only_label`), taken as not hateful."""

    data: str
    at_most: int = Field(gt=0)
    only_label: int | None = None


class Supplements(_Strict):
    """What `fusion` learns from besides the labelled memes. Paths start at the folder that holds DATA.

    The labels of `gate_sentences` are not used: they only show the gate what other captions look like.
    """

    tuning: Tuning
    tuning_sentences: list[Sentences] = Field(min_length=1, max_length=3)
    head_sentences: list[Sentences] = Field(min_length=1)
    gate_sentences: list[Sentences] = Field(min_length=1)
    harmless_memes: list[HarmlessMemes] = Field(min_length=1)
    description: str


class Recipe(_Strict):
    format_version: Literal[1] = 1
    name: str
    architecture: Architecture
    method: Literal["zero-shot", "probe", "concat-mlp", "fusion", "wide-mlp"]
    supplements: Supplements | None = None
    card_note: str = ""


def read_recipe(path: Path) -> Recipe:
    try:
        return Recipe.model_validate_json(path.read_bytes())
    except ValidationError as error:
        fault = error.errors()[0]
        raise UsageError(
            f"{path} is not a recipe: {'.'.join(map(str, fault['loc']))} {fault['msg']}"
        ) from error


def named_recipe(name: str) -> Recipe:
    """Without its supplements: `fusion` then starts from the shipped model, which has learnt from them."""
    if name not in RECIPES:
        raise UsageError(f"There is no model '{name}' to train. Choose from: {', '.join(RECIPES)}.")
    return read_recipe(RECIPES[name]).model_copy(update={"supplements": None, "card_note": ""})
