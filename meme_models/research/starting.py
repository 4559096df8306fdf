"""Choose what `train` starts from, and whose thresholds the new model keeps."""

from dataclasses import dataclass, replace
from pathlib import Path

from meme_models.common.errors import UsageError
from meme_models.common.settings import settings
from meme_models.models.heads import Paired
from meme_models.models.model import Model
from meme_models.models.registry import DEFAULT_MODEL, SHIPPED_MODELS
from meme_models.research.evaluating import AnyModel, model_of
from meme_models.training.recipe import RECIPES, Recipe, named_recipe, read_recipe


@dataclass(frozen=True)
class Start:
    """`model` is the one to adapt, if the recipe adapts one. It has the thresholds of `thresholds_of`.

    `thresholds_lost` names a model that the user has in use, whose thresholds cannot be kept.
    """

    recipe: Recipe
    model: Model | None
    thresholds_of: str | None = None
    thresholds_lost: str | None = None


def choose_start(model: AnyModel, recipe_file: Path | None, compare: AnyModel | None) -> Start:
    """Start from the user's own `model`, or from a recipe: that in `recipe_file`, or that named by `model`.

    A recipe that adapts the shipped model takes the thresholds of the model in use, which is `compare` or
    else the served one. Their scales must agree, as they do for whatever came from the shipped model.
    """
    if not recipe_file and not _names_a_recipe(model):
        return _from_own_model(model_of(model))
    recipe = read_recipe(recipe_file) if recipe_file else named_recipe(str(model))
    shipped = model_of(DEFAULT_MODEL) if recipe.adapts else None
    in_use = [one for one in (compare, settings().model) if one and one not in SHIPPED_MODELS]
    own = model_of(in_use[0]).config if in_use else None
    if shipped and own and own.calibration == shipped.config.calibration:
        config = shipped.config.model_copy(update={"thresholds": own.thresholds, "base_rate": own.base_rate})
        return Start(recipe, replace(shipped, config=config), own.name)
    return Start(recipe, shipped, DEFAULT_MODEL if shipped else None, own.name if own else None)


def _names_a_recipe(model: AnyModel) -> bool:
    """A bare word that is no folder is taken for a recipe's name too, so that a slip gets their list."""
    return isinstance(model, str) and (model in RECIPES or not ("/" in model or Path(model).exists()))


def _from_own_model(model: Model) -> Start:
    name = model.config.name
    if not isinstance(model.head, Paired):
        raise UsageError(
            f"{name} cannot be trained further, and its thresholds would not fit another model's scores. "
            f"Train one of {', '.join(RECIPES)}, and then run `meme-models calibrate` on the result."
        )
    recipe = named_recipe(DEFAULT_MODEL).model_copy(update={"architecture": model.config.architecture})
    return Start(recipe, model, name)
