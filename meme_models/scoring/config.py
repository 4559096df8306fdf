"""A model's `config.json`: the encoders that it names, its head, its calibration and its thresholds."""

from pathlib import Path

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from meme_models.errors import MemeModelsError

FORMAT_VERSION = 1
CONFIG_FILE = "config.json"


class _Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class _Versioned(BaseModel):
    format_version: int


class EncoderSpec(_Frozen):
    """`kind` picks the code that runs the encoder, and `name` the weights on the Hub."""

    kind: str
    name: str


class Architecture(_Frozen):
    picture_encoder: EncoderSpec
    words_painted_out: bool = False
    text_encoders: tuple[EncoderSpec, ...] = ()
    head: str


class Calibration(_Frozen):
    slope: float = 1.0
    intercept: float = 0.0


class Thresholds(_Frozen):
    """A score from `review` up goes to a person; from `hateful` up it is flagged."""

    review: float = Field(ge=0, le=1)
    hateful: float = Field(ge=0, le=1)


class ModelConfig(_Frozen):
    format_version: int = FORMAT_VERSION
    name: str
    architecture: Architecture
    picture_size: int
    text_size: int
    calibration: Calibration
    thresholds: Thresholds
    trained_on: str
    training_set_digest: str = ""


def read_config(folder: Path) -> ModelConfig:
    path = folder / CONFIG_FILE
    content = path.read_bytes()
    try:
        if (version := _Versioned.model_validate_json(content).format_version) > FORMAT_VERSION:
            raise MemeModelsError(f"{folder} is a model of format {version}. Upgrade meme-models to open it.")
        return ModelConfig.model_validate_json(content)
    except ValidationError as error:
        fault = error.errors()[0]
        where = ".".join(map(str, fault["loc"]))
        raise MemeModelsError(f"{path} is not a meme-models config: {where} {fault['msg']}") from error
