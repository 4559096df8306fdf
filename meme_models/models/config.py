"""A model's `config.json`: its encoders, its features, its head, its calibration and its thresholds."""

import json
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, ValidationError, model_validator

from meme_models.common.errors import MemeModelsError, first_problem
from meme_models.models.files import CONFIG_FILE, checked_file
from meme_models.models.registry import SPACE_FOLDER, is_linked, model_name

FORMAT_VERSION = 2
# A config may be a stranger's, and these keep what it asks for within a laptop's memory.
MOST_FEATURES = 2**15
_MOST_TEXT_ENCODERS = 4
_LONGEST_SIDE = 512

# What the picture encoder gets of the words. `redrawn` is `seen`, and a typed caption is drawn in.
Lettering = Literal["painted out", "seen", "redrawn"]
Rate = Annotated[float, Field(gt=0, lt=1)]
Share = Annotated[float, Field(ge=0, le=1)]


class _Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class _Versioned(BaseModel):
    format_version: int


class EncoderSpec(_Frozen):
    """`kind` picks the code that runs the encoder, and `name` and `revision` the weights on the Hub."""

    kind: str
    name: str
    revision: str | None = Field(default=None, pattern=r"^[0-9a-f]{40}$")


class PictureSpec(EncoderSpec):
    """Pictures are squeezed to a square of this `side`."""

    side: int = Field(ge=32, le=_LONGEST_SIDE)


class Architecture(_Frozen):
    picture_encoder: PictureSpec
    lettering: Lettering = "seen"
    text_encoders: tuple[EncoderSpec, ...] = Field(default=(), max_length=_MOST_TEXT_ENCODERS)
    head: str

    @property
    def encoders(self) -> tuple[EncoderSpec, ...]:
        return self.picture_encoder, *self.text_encoders

    @property
    def words_painted_out(self) -> bool:
        return self.lettering == "painted out"


class Blocks(_Frozen):
    """The names and widths of the blocks of features, in the order of their columns."""

    picture: dict[str, NonNegativeInt]
    text: dict[str, NonNegativeInt]

    @model_validator(mode="after")
    def _is_bounded(self) -> "Blocks":
        if sum(self.sizes) > MOST_FEATURES:
            raise ValueError(f"a model has at most {MOST_FEATURES:,} features")
        return self

    @property
    def sizes(self) -> tuple[int, int]:
        return sum(self.picture.values()), sum(self.text.values())

    def text_columns(self, name: str) -> slice:
        start = sum(list(self.text.values())[: list(self.text).index(name)])
        return slice(start, start + self.text[name])


class Calibration(_Frozen):
    """A score is the chance of hate in a stream where `hateful_share` of the memes are hateful."""

    slope: float = 1.0
    intercept: float = 0.0
    hateful_share: Rate = 0.5


class Thresholds(_Frozen):
    """A score from `review` up goes to a person; from `hateful` up it is flagged."""

    review: Share
    hateful: Share


class Symbols(_Frozen):
    """The stored prompts are one for each of `names`, then those of `look_alikes`, then ordinary things."""

    names: tuple[str, ...]
    look_alikes: NonNegativeInt
    seen_from: Share


class ModelConfig(_Frozen):
    format_version: int = FORMAT_VERSION
    name: str
    architecture: Architecture
    blocks: Blocks
    calibration: Calibration
    thresholds: Thresholds
    symbols: Symbols | None = None
    trained_on: str
    training_set_digest: str = ""
    base_rate: Rate | None = None

    def chance(self, score: float) -> float | None:
        """Of hate, in the user's stream. None unless they have said what share of that is hateful."""
        if self.base_rate is None:
            return None
        assumed = self.calibration.hateful_share
        hateful = score * self.base_rate / assumed
        return hateful / (hateful + (1 - score) * (1 - self.base_rate) / (1 - assumed))


def read_config(folder: Path) -> ModelConfig:
    """Its `name` is that of the folder or repository, whatever it was when the file was written."""
    stored = _stored_config(folder)
    name = model_name(folder)
    return stored if name == SPACE_FOLDER or is_linked(folder) else stored.model_copy(update={"name": name})


def _stored_config(folder: Path) -> ModelConfig:
    path = checked_file(folder, CONFIG_FILE)
    content = path.read_bytes()
    try:
        if (version := _Versioned.model_validate_json(content).format_version) > FORMAT_VERSION:
            raise MemeModelsError(f"{folder} is a model of format {version}. Upgrade meme-models to open it.")
        stored = json.loads(content)
        return ModelConfig.model_validate(_from_format_1(stored) if version == 1 else stored)
    except ValidationError as error:
        raise MemeModelsError(f"{path} is not a meme-models config: {first_problem(error)}") from error
    except (KeyError, TypeError, AttributeError) as error:
        raise MemeModelsError(f"{path} is not a meme-models config of format 1: {error}") from error


def architecture_from_format_1(stored: dict[str, Any]) -> dict[str, Any]:
    """Every picture was 224 pixels a side."""
    kept = {key: value for key, value in stored.items() if key != "words_painted_out"}
    return kept | {
        "picture_encoder": stored["picture_encoder"] | {"side": 224},
        "lettering": "painted out" if stored.get("words_painted_out") else "seen",
    }


def _from_format_1(stored: dict[str, Any]) -> dict[str, Any]:
    """Only `two-experts` told blocks apart: its text features end with CLIP's."""
    picture, text = stored.pop("picture_size"), stored.pop("text_size")
    paired = picture if stored["architecture"]["head"] == "two-experts" else 0
    return stored | {
        "format_version": FORMAT_VERSION,
        "architecture": architecture_from_format_1(stored["architecture"]),
        "blocks": {"picture": {"picture": picture}, "text": {"text": text - paired, "clip-text": paired}},
    }
