"""The part of a recipe that says what `fusion` learns from, when it is built from nothing."""

from typing import Literal

from pydantic import BaseModel, Field, NonNegativeInt, model_validator

from meme_models.datasets.groups import GROUPS
from meme_models.models.config import TARGETS, LanguageCode, Share
from meme_models.models.encoders.base import HATE_LOGITS

TEMPLATE_SOURCES = ("templates", "ordinary", "ordinary on groups")
# The logit that learns memes, by our own rule.
MEME_OUTPUT = HATE_LOGITS - 1


class Strict(BaseModel, extra="forbid"):
    """A part of a recipe. A misspelt field is an error."""


class Tuning(Strict):
    """The hyperparameters of one pass of adapter (LoRA) tuning."""

    tuned_layers: int = Field(gt=0)
    rank: int = Field(gt=0)
    learning_rate: float = Field(gt=0)
    batch_size: int = Field(gt=0)


class Sentences(Strict):
    """A table of `text` and `label`, of which a seeded sample of the caption-length ones is used.

    With no `data` it is our own harmless lines in that `language`. `output` is the text encoder's logit that
    learns it, and `target` is whom all of its hateful rows attack. `model_weight` is the weight of our
    model-made label against the table's own, and with any, rows that we did not label are left out. That
    label is a chance, which ranks an edgy line above a plain one, unless it is `sharpened` towards 0 and 1.
    `part` takes the seven rows in eight that are for tuning, or the eighth that is kept for the head.
    """

    data: str | None = None
    language: LanguageCode = "en"
    max_words: int = Field(gt=0)
    at_most: int = Field(gt=0)
    output: int = Field(default=0, ge=0, lt=HATE_LOGITS)
    target: str | None = None
    model_weight: Share = 0
    sharpened: bool = False
    part: Literal["tuning", "head"] | None = None
    only_label: Literal[0, 1] | None = None
    only_groups: list[str] = []

    @model_validator(mode="after")
    def _names_are_known(self) -> "Sentences":
        if self.target not in (None, *TARGETS):
            raise ValueError(f"a target is one of {', '.join(TARGETS)}")
        if not set(self.only_groups) <= set(GROUPS):
            raise ValueError(f"a group is one of {', '.join(GROUPS)}")
        return self


class Stage(Strict):
    """One pass of tuning a text encoder. The share `switched` of its English is code-switched."""

    tuning: Tuning
    sentences: list[Sentences] = Field(min_length=1)
    switched: Share = 0


class PictureStage(Stage):
    """A tuning stage in which captions come with scenes.

    The counts are of template captions, of described memes, of ordinary captions, of ordinary ones with a
    group's name put in, and of scenes with no caption. With `real_memes`, it has the half of those that the
    head is not fitted on.
    """

    template_captions: NonNegativeInt = 0
    described: NonNegativeInt = 0
    ordinary: NonNegativeInt = 0
    ordinary_naming_groups: NonNegativeInt = 0
    wordless: NonNegativeInt = 0
    real_memes: bool = False


class Memes(Strict):
    """A JSONL table of real memes. A row has a `chance` or a `label`, or else is presumed harmless.

    Its picture is at `path` in DATA, or at `file_name` beside the table. One in `unused_one_in` is never
    used, so that it can be measured on.
    """

    data: str
    unused_one_in: int | None = Field(default=None, gt=1)


class Limits(Strict):
    """The largest shares of one source's harmless rows that may be flagged, and that may be stopped."""

    flagged: Share = 1
    stopped: Share = 1


class TextRecipe(Strict):
    """How one text encoder is tuned, and what its part of the head is fitted on, by the source's name.

    The sources named in `limits` may also be "templates", "ordinary" and "ordinary on groups".
    """

    sentences_alone: Stage
    with_pictures: list[PictureStage] = Field(min_length=1)
    memes: dict[str, Memes]
    drawn: dict[str, list[Sentences]]
    ordinary_drawn: NonNegativeInt = 0
    limits: dict[str, Limits] = Field(min_length=1)

    @model_validator(mode="after")
    def _parts_fit(self) -> "TextRecipe":
        stages = [self.sentences_alone, *self.with_pictures]
        if len({(stage.tuning.tuned_layers, stage.tuning.rank) for stage in stages}) > 1:
            raise ValueError("all stages tune the same adapters, so their layers and rank must be the same")
        if unknown := set(self.limits) - {
            *self.memes,
            *self.drawn,
            *(TEMPLATE_SOURCES * bool(self.ordinary_drawn)),
        }:
            raise ValueError(f"there is no source called {min(unknown)}")
        return self


class Templates(Strict):
    """A folder laid out as `template-memes` is. The head is fitted on the templates that tuning holds out."""

    data: str
    hold_out_every: int = Field(gt=1)


class Scene(Strict):
    """A kind of picture. One that looks like `prompt` puts these two `words` before its caption."""

    prompt: str
    words: str = Field(pattern=r"^\S+ \S+$")
    group: str | None = None


class Impressions(Strict):
    """Prompts for how a whole meme looks, lettering included."""

    hateful: list[str] = Field(min_length=1)
    harmless: list[str] = Field(min_length=1)


class SymbolPrompts(Strict):
    """Prompts for hate symbols. `false_alarms` is the share of training pictures that may trigger one."""

    symbols: dict[str, list[str]] = Field(min_length=1)
    look_alikes: list[str]
    ordinary: list[str] = Field(min_length=1)
    false_alarms: float = Field(gt=0, lt=1)


class Supplements(Strict):
    """All that `fusion` learns from. `texts` has an entry for each text encoder. Paths start at DATA."""

    texts: list[TextRecipe] = Field(min_length=1)
    templates: Templates
    described: str
    scenes: list[Scene]
    impressions: Impressions
    drawn_weight: float = Field(gt=0)
    symbols: SymbolPrompts
    description: str

    @model_validator(mode="after")
    def _has_every_scene(self) -> "Supplements":
        if {scene.group for scene in self.scenes} != {None, *GROUPS}:
            raise ValueError(
                f"it needs scenes with no group, and of each of these alone: {', '.join(GROUPS)}"
            )
        return self
