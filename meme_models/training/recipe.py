"""A recipe: all that `train` needs besides the labelled memes. Each shipped model keeps its own beside it."""

import json
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, Field, NonNegativeInt, ValidationError, model_validator

from meme_models.common.errors import UsageError, first_problem
from meme_models.datasets.groups import GROUPS
from meme_models.models.config import TARGETS, Architecture, Share, architecture_from_format_1
from meme_models.models.encoders import PICTURE_KINDS, PICTURED_KIND, TEXT_KINDS, TUNED_KINDS
from meme_models.models.encoders.base import HATE_LOGITS
from meme_models.models.registry import SHIPPED_FOLDER, SHIPPED_MODELS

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
Source = Literal[
    "labelled memes", "harmless memes", "templates", "ordinary", "ordinary on groups", "sentences"
]


class _Strict(BaseModel, extra="forbid"):
    pass


class Tuning(_Strict):
    """The hyperparameters of one pass of adapter (LoRA) tuning."""

    tuned_layers: int = Field(gt=0)
    rank: int = Field(gt=0)
    learning_rate: float = Field(gt=0)
    batch_size: int = Field(gt=0)


class Sentences(_Strict):
    """A table of `text` and `label`, of which a seeded sample of the caption-length ones is used.

    `output` is the text encoder's logit that learns them. `target` is whom all of its hateful ones attack.
    """

    data: str
    max_words: int = Field(gt=0)
    at_most: int = Field(gt=0)
    output: int = Field(default=0, ge=0, lt=HATE_LOGITS)
    target: str | None = None
    only_label: Literal[0, 1] | None = None
    only_naming_a_group: bool = False
    judged_with_pictures: bool = False


class Stage(_Strict):
    """One pass of tuning the text encoder, and the tables of sentences that it uses."""

    tuning: Tuning
    sentences: list[Sentences] = Field(min_length=1)


class PictureStage(Stage):
    """A tuning stage in which captions come with scenes. The counts are of harmless captions to add.

    `kept` is the share of its change to the weights that stays (Wortsman et al., 2022).
    """

    ordinary: NonNegativeInt
    ordinary_naming_groups: NonNegativeInt = 0
    real_memes: bool = False
    kept: Share = 1


class Templates(_Strict):
    """A folder laid out as `template-memes` is. The head is fitted on the templates that tuning holds out."""

    data: str
    output: int = Field(ge=0, lt=HATE_LOGITS)
    hold_out_every: int = Field(gt=1)
    ordinary_tuned_on: int = Field(gt=0)
    ordinary_drawn: int = Field(gt=1)


class Scene(_Strict):
    """A kind of picture. One that looks like `prompt` puts these two `words` before its caption."""

    prompt: str
    words: str = Field(pattern=r"^\S+ \S+$")
    group: str | None = None


class Impressions(_Strict):
    """Prompts for how a whole meme looks, lettering included. `weight` turns their likeness into logits."""

    hateful: list[str] = Field(min_length=1)
    harmless: list[str] = Field(min_length=1)
    weight: float


class SymbolPrompts(_Strict):
    """Prompts for hate symbols. `false_alarms` is the share of training pictures that may trigger one."""

    symbols: dict[str, list[str]] = Field(min_length=1)
    look_alikes: list[str]
    ordinary: list[str] = Field(min_length=1)
    false_alarms: float = Field(gt=0, lt=1)


class Supplements(_Strict):
    """What `fusion` learns from besides the labelled memes. Paths start at the folder that holds DATA.

    The text encoder is tuned on `sentences_alone`, and then `with_pictures`. It may take every second real
    meme, and the head is fitted on the others and on drawn captions. The thresholds are the lowest that flag,
    and that stop, no more than the given share of each source's harmless rows.
    """

    sentences_alone: Stage
    with_pictures: list[PictureStage] = Field(min_length=1)
    templates: Templates
    scenes: list[Scene]
    drawn_sentences: list[Sentences] = Field(min_length=1)
    harmless_memes: str
    impressions: Impressions
    lessons_a_harm: int = Field(gt=0)
    drawn_weight: float = Field(gt=0)
    most_flagged: dict[Source, Share] = Field(min_length=1)
    most_stopped: dict[Source, Share] = Field(min_length=1)
    symbols: SymbolPrompts
    description: str

    @model_validator(mode="after")
    def _parts_fit(self) -> "Supplements":
        """Refuse stages whose adapters differ, missing scenes, and unknown targets."""
        stages = [self.sentences_alone, *self.with_pictures]
        if len({(stage.tuning.tuned_layers, stage.tuning.rank) for stage in stages}) > 1:
            raise ValueError("all stages tune the same adapters, so their layers and rank must be the same")
        if {scene.group for scene in self.scenes} != {None, *GROUPS}:
            raise ValueError(
                f"it needs scenes with no group, and of each of these alone: {', '.join(GROUPS)}"
            )
        if any(source.target not in (None, *TARGETS) for stage in stages for source in stage.sentences):
            raise ValueError(f"a target is one of {', '.join(TARGETS)}")
        return self


class Recipe(_Strict):
    """What `train` builds and how: the architecture, the fitting method, and any further data."""

    format_version: Literal[2] = 2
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
            f"fusion needs a siglip-picture encoder, one {PICTURED_KIND} encoder and redrawn lettering": (
                fusion
                and (picture, texts, architecture.lettering) != ("siglip-picture", [PICTURED_KIND], "redrawn")
            ),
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
    """Read and validate a recipe file, of this format or the last."""
    try:
        return Recipe.model_validate(_upgrade(json.loads(path.read_bytes())))
    except ValidationError as error:
        raise UsageError(f"{path} is not a recipe: {first_problem(error)}") from error
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise UsageError(f"{path} is not a recipe: {error}") from error


def _upgrade(stored: dict[str, Any]) -> dict[str, Any]:
    """Convert a recipe of format 1 to the current format. The `fusion` of 0.1.0 cannot be converted."""
    if stored.get("format_version", 1) != 1:
        return stored
    if stored["method"] == "fusion":
        raise ValueError(f"it is for the fusion of 0.1.0. Start from {RECIPES['fusion']}")
    return stored | {"format_version": 2, "architecture": architecture_from_format_1(stored["architecture"])}


def named_recipe(name: str) -> Recipe:
    """Read a built-in recipe without its supplements, so that `fusion` starts from the shipped model."""
    if name not in RECIPES:
        raise UsageError(
            f"There is no model '{name}' to train. Choose from: {', '.join(RECIPES)}, or give the folder of "
            "a fusion model to start from."
        )
    return read_recipe(RECIPES[name]).model_copy(update={"supplements": None, "card_note": ""})
