"""A recipe: all that `train` needs besides the labelled memes. Each shipped model keeps its own beside it."""

import json
from pathlib import Path
from typing import Any, Literal

from pydantic import ValidationError, model_validator

from meme_models.common.errors import UsageError, first_problem
from meme_models.models.config import Architecture, architecture_from_format_1
from meme_models.models.encoders import PICTURE_KINDS, PICTURED_KIND, TEXT_KINDS, TUNED_KINDS
from meme_models.models.registry import SHIPPED_FOLDER, SHIPPED_MODELS
from meme_models.training.fusion.supplements import Strict, Supplements

RECIPE_FILE = "recipe.json"
# name: recipe file. The others are trained on demand, and are not shipped trained.
RECIPES = {name: SHIPPED_FOLDER / name / RECIPE_FILE for name in SHIPPED_MODELS} | {
    path.stem: path for path in sorted((Path(__file__).parent / "recipes").glob("*.json"))
}
# The shipped model that a `fusion` recipe with no supplements starts from.
BASE_MODEL = "fusion"
# method: the head that it fits
_HEADS = {
    "zero-shot": "picture-linear",
    "probe": "picture-linear",
    "concat-mlp": "concat-mlp",
    "wide-mlp": "wide-mlp",
    "fusion": "paired",
}


class Recipe(Strict):
    """What `train` builds and how: the architecture, the fitting method, and any further data."""

    format_version: Literal[3] = 3
    name: str
    architecture: Architecture
    method: Literal["zero-shot", "probe", "concat-mlp", "fusion", "wide-mlp"]
    supplements: Supplements | None = None
    card_note: str = ""

    @property
    def adapts(self) -> bool:
        """Whether the recipe fine-tunes a trained model, and does not start from nothing."""
        return self.method == "fusion" and not self.supplements

    @model_validator(mode="after")
    def _parts_fit(self) -> "Recipe":
        """Refuse a method, head and encoders that do not work together."""
        architecture, head, fusion = self.architecture, _HEADS[self.method], self.method == "fusion"
        picture, texts = architecture.picture_encoder.kind, [spec.kind for spec in architecture.text_encoders]
        problems = {
            f"the method {self.method} fits a {head} head": architecture.head != head,
            f"a picture encoder is one of {', '.join(PICTURE_KINDS)}": picture not in PICTURE_KINDS,
            f"a text encoder is one of {', '.join(TEXT_KINDS)}": not set(texts) <= set(TEXT_KINDS),
            f"fusion needs a siglip-picture encoder, {PICTURED_KIND} encoders and redrawn lettering": fusion
            and (picture, set(texts), architecture.lettering)
            != ("siglip-picture", {PICTURED_KIND}, "redrawn"),
            "each of fusion's text encoders but the first needs `languages`": fusion
            and not all(spec.languages for spec in architecture.text_encoders[1:]),
            "supplements need an entry in `texts` for each text encoder": self.supplements
            and len(self.supplements.texts) != len(texts),
            "only fusion tunes a text encoder, redraws lettering or takes supplements": not fusion
            and (set(texts) & set(TUNED_KINDS) or architecture.lettering == "redrawn" or self.supplements),
            "a picture-linear head takes no text encoder": architecture.head == "picture-linear" and texts,
            "zero-shot needs a CLIP picture encoder": self.method == "zero-shot" and "clip" not in picture,
            "a wide-mlp head needs a text encoder": self.method == "wide-mlp" and not texts,
        }
        if problem := next((problem for problem, found in problems.items() if found), None):
            raise ValueError(f"its parts do not fit: {problem}")
        return self


def read_recipe(path: Path) -> Recipe:
    """Read and validate a recipe file, of any format."""
    try:
        return Recipe.model_validate(_upgrade(json.loads(path.read_bytes())))
    except ValidationError as error:
        raise UsageError(f"{path} is not a recipe: {first_problem(error)}") from error
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise UsageError(f"{path} is not a recipe: {error}") from error


def _upgrade(stored: dict[str, Any]) -> dict[str, Any]:
    """Convert an older recipe to the current format. One that builds an older `fusion` is refused."""
    if (version := stored.get("format_version", 1)) not in (1, 2):
        return stored
    if stored["method"] == "fusion" and (version == 1 or stored.get("supplements")):
        raise ValueError(f"it is for an earlier fusion. Start from {RECIPES['fusion']}")
    architecture = stored["architecture"]
    return stored | {
        "format_version": 3,
        "architecture": architecture_from_format_1(architecture) if version == 1 else architecture,
    }


def named_recipe(name: str) -> Recipe:
    """Read a built-in recipe without its supplements, so that `fusion` starts from the shipped model."""
    if name not in RECIPES:
        raise UsageError(
            f"There is no model '{name}' to train. Choose from: {', '.join(RECIPES)}, or give the folder of "
            "a fusion model to start from."
        )
    return read_recipe(RECIPES[name]).model_copy(update={"supplements": None, "card_note": ""})
