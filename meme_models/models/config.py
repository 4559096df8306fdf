"""A model's `config.json`: its policy, encoders, head, languages, calibration and thresholds."""

import json
from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeInt,
    ValidationError,
    field_validator,
    model_validator,
)

from meme_models.common.errors import MemeModelsError, UsageError, first_problem
from meme_models.models.files import CONFIG_FILE, checked_file
from meme_models.models.registry import SPACE_FOLDER, is_linked, model_folder, model_name
from meme_models.policies import HATE, Policy
from meme_models.policies.files import name_problem

FORMAT_VERSION = 3
# A config may be a stranger's, and these keep what it asks for within a laptop's memory.
MAX_FEATURES = 2**15
_MAX_TEXT_ENCODERS = 4
_MAX_SIDE = 512

OUR_CLASSIFIER = "encoders"
# The lowest, in hundredths, at which `fusion` sends under a quarter of its everyday training memes.
_OPINION_FROM = 0.09

# The details that the text encoders of `fusion` were tuned to give.
TARGETS, ATTACKS = HATE.detail("targets").choices, HATE.detail("attacks").choices

_LANGUAGE_NAMES = {
    "en": "English", "es": "Spanish", "de": "German", "pt": "Portuguese", "it": "Italian", "fr": "French",
    "nl": "Dutch", "pl": "Polish", "zh": "Chinese",
}  # fmt: skip

# What the picture encoder gets of the words. `redrawn` is `seen`, and a typed caption is drawn in.
Lettering = Literal["painted out", "seen", "redrawn"]
Rate = Annotated[float, Field(gt=0, lt=1)]
Share = Annotated[float, Field(ge=0, le=1)]
LanguageCode = Annotated[str, Field(pattern=r"^[a-z]{2,3}$")]
LabelName = Annotated[str, Field(pattern=r"^[a-z][a-z0-9-]{0,39}$")]


class _Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class _Versioned(BaseModel):
    format_version: int


class EncoderSpec(_Frozen):
    """An encoder. `kind` picks its code, `name` and `revision` its weights, `quantisation` its CPU form.

    A text encoder with `languages` gets only the captions in those, and is not fetched until one comes.
    """

    kind: str
    name: str
    revision: str | None = Field(default=None, pattern=r"^[0-9a-f]{40}$")
    quantisation: Literal["int8"] | None = None
    languages: tuple[LanguageCode, ...] = Field(default=(), exclude_if=lambda languages: not languages)


class PictureSpec(EncoderSpec):
    """A picture encoder. Pictures are squeezed to a square of this `side`."""

    side: int = Field(ge=32, le=_MAX_SIDE)


class Architecture(_Frozen):
    """A model's encoders, what they see of the lettering, and the name of its head."""

    picture_encoder: PictureSpec
    lettering: Lettering = "seen"
    text_encoders: tuple[EncoderSpec, ...] = Field(default=(), max_length=_MAX_TEXT_ENCODERS)
    head: str

    @model_validator(mode="after")
    def _routes_only_for_fusion(self) -> "Architecture":
        routed = self.encoders[2 : -1 if self.head == "both-linear" else None]
        expected = list(routed) if self.head in ("paired", "both-linear") else []
        if [spec for spec in self.encoders if spec.languages] not in ([], expected):
            raise ValueError("`languages` are for the text encoders of fusion, and for all but its first")
        return self

    @property
    def encoders(self) -> tuple[EncoderSpec, ...]:
        return self.picture_encoder, *self.text_encoders

    @property
    def unquantised(self) -> "Architecture":
        """The same architecture with every encoder in fp32."""
        return self.with_encoders(spec.model_copy(update={"quantisation": None}) for spec in self.encoders)

    def with_encoders(self, specs: Iterable[EncoderSpec]) -> "Architecture":
        """Give a copy with these encoders, the picture's first."""
        picture, *texts = specs
        return self.model_copy(update={"picture_encoder": picture, "text_encoders": tuple(texts)})

    @property
    def words_painted_out(self) -> bool:
        return self.lettering == "painted out"


class Blocks(_Frozen):
    """The names and widths of the blocks of features, in the order of their columns."""

    picture: dict[str, NonNegativeInt]
    text: dict[str, NonNegativeInt]

    @model_validator(mode="after")
    def _is_within_limit(self) -> "Blocks":
        if sum(self.sizes) > MAX_FEATURES:
            raise ValueError(f"a model has at most {MAX_FEATURES:,} features")
        return self

    @property
    def sizes(self) -> tuple[int, int]:
        return sum(self.picture.values()), sum(self.text.values())

    def text_columns(self, name: str) -> slice:
        """Give the columns of the text features that hold the named block."""
        start = sum(list(self.text.values())[: list(self.text).index(name)])
        return slice(start, start + self.text[name])


class Calibration(_Frozen):
    """Scales a logit to give the probability of a positive, where `hateful_share` of the memes are."""

    slope: float = 1.0
    intercept: float = 0.0
    hateful_share: Rate = 0.5


class Thresholds(_Frozen):
    """A score from `review` up goes to a person; from `hateful` up it is flagged."""

    review: Share
    hateful: Share


class Symbols(_Frozen):
    """The hate symbols to look for. Stored prompts are for `names`, `look_alikes`, then ordinary things."""

    names: tuple[str, ...]
    look_alikes: NonNegativeInt
    seen_from: Share


class ClassifierConfig(_Frozen):
    """What every model's config holds. `classifier` names its class, and `options` are for that class.

    `languages` are those that it can judge, and `labels` has the names that each of its details can take.
    `opinion_from` is the score from which a second opinion is asked, if `calibrate` has set that.
    `stopped_share` is the share of the user's sample that it stopped, for any cause, when it was calibrated.
    """

    format_version: int = FORMAT_VERSION
    name: str
    classifier: str
    policy: Policy = HATE
    options: dict[str, Any] = {}
    languages: tuple[str, ...] = ("en",)
    labels: dict[str, tuple[LabelName, ...]] = {}
    calibration: Calibration = Calibration()
    thresholds: Thresholds
    trained_on: str
    training_set_digest: str = ""
    base_rate: Rate | None = None
    opinion_from: Share | None = Field(default=None, exclude_if=lambda score: score is None)
    stopped_share: Share | None = Field(default=None, exclude_if=lambda share: share is None)

    @field_validator("policy")
    @classmethod
    def _check_name(cls, policy: Policy) -> Policy:
        if problem := name_problem(policy):
            raise ValueError(problem)
        return policy

    def as_json(self) -> str:
        """Write the config's file. The shipped policy goes without saying."""
        data = self.model_dump(mode="json") | {"policy": self.policy.as_data()}
        if self.policy == HATE:
            del data["policy"]
        return json.dumps(data, indent=2, ensure_ascii=False) + "\n"

    @property
    def language_names(self) -> str:
        """The languages that it judges, listed in words."""
        return ", ".join(_LANGUAGE_NAMES.get(code, code) for code in self.languages)

    @property
    def asks_from(self) -> float:
        """The score from which a second opinion is asked."""
        return min(_OPINION_FROM, self.thresholds.review) if self.opinion_from is None else self.opinion_from

    def chance(self, score: float) -> float | None:
        """Rescale a score to the probability of a positive in the user's stream, if `base_rate` is known."""
        if self.base_rate is None:
            return None
        assumed = self.calibration.hateful_share
        hateful = score * self.base_rate / assumed
        return hateful / (hateful + (1 - score) * (1 - self.base_rate) / (1 - assumed))


class ModelConfig(ClassifierConfig):
    """The config of a model that we ship or train: encoders, and a head on their features.

    `learnt_details` are the ids of the policy's details that a linear layer on those features predicts.
    """

    classifier: str = OUR_CLASSIFIER
    architecture: Architecture
    blocks: Blocks
    symbols: Symbols | None = None
    learnt_details: tuple[str, ...] = Field(default=(), exclude_if=lambda ids: not ids)

    @model_validator(mode="after")
    def _has_an_output_for_each_label(self) -> "ModelConfig":
        if any(len(names) != self.blocks.text.get(detail) for detail, names in self.labels.items()):
            raise ValueError("its labels do not match its blocks of features")
        if set(self.learnt_details) - {detail.id for detail in self.policy.predicted_details}:
            raise ValueError("it lists a detail that its policy lacks")
        return self


def labels_for(head: str) -> dict[str, tuple[str, ...]]:
    """Give the label names that `train` fits a head to. Only the paired head predicts any."""
    return {"targets": tuple(TARGETS), "attacks": tuple(ATTACKS)} if head == "paired" else {}


def read_config(folder: Path) -> ClassifierConfig:
    """Read a model's config in any format. Its `name` becomes that of its folder or repository."""
    stored = _parse_config(folder)
    name = model_name(folder)
    return stored if name == SPACE_FOLDER or is_linked(folder) else stored.model_copy(update={"name": name})


def policy_of(model: str | PathLike[str]) -> Policy:
    """Read the policy of a model that is named as `load` takes it."""
    return read_config(model_folder(model)).policy


def read_model_config(folder: Path) -> ModelConfig:
    """Read the config of a model with encoders and weights, and refuse any other classifier's."""
    config = read_config(folder)
    if not isinstance(config, ModelConfig):
        raise UsageError(
            f"{config.name} is a '{config.classifier}' classifier, which has no weights of ours."
        )
    return config


def _parse_config(folder: Path) -> ClassifierConfig:
    """Validate `config.json`, migrating an older format. `format_version` stays as it was stored."""
    path = checked_file(folder, CONFIG_FILE)
    content = path.read_bytes()
    try:
        if (version := _Versioned.model_validate_json(content).format_version) > FORMAT_VERSION:
            raise MemeModelsError(f"{folder} is a model of format {version}. Upgrade meme-models to open it.")
        stored = _from_format_1(json.loads(content)) if version == 1 else json.loads(content)
        if version < 3:
            stored["labels"] = labels_for(stored["architecture"]["head"])
        is_ours = stored.get("classifier", OUR_CLASSIFIER) == OUR_CLASSIFIER
        return (ModelConfig if is_ours else ClassifierConfig).model_validate(stored)
    except ValidationError as error:
        raise MemeModelsError(f"{path} is not a meme-models config: {first_problem(error)}") from error
    except (KeyError, TypeError, AttributeError) as error:
        raise MemeModelsError(f"{path} is not a meme-models config of format {version}: {error}") from error


def architecture_from_format_1(stored: dict[str, Any]) -> dict[str, Any]:
    """Migrate an architecture from format 1, in which every picture was 224 pixels a side."""
    kept = {key: value for key, value in stored.items() if key != "words_painted_out"}
    return kept | {
        "picture_encoder": stored["picture_encoder"] | {"side": 224},
        "lettering": "painted out" if stored.get("words_painted_out") else "seen",
    }


def _from_format_1(stored: dict[str, Any]) -> dict[str, Any]:
    """Migrate a config from format 1. The text features of `two-experts` end with CLIP's."""
    picture, text = stored.pop("picture_size"), stored.pop("text_size")
    paired = picture if stored["architecture"]["head"] == "two-experts" else 0
    return stored | {
        "architecture": architecture_from_format_1(stored["architecture"]),
        "blocks": {"picture": {"picture": picture}, "text": {"text": text - paired, "clip-text": paired}},
    }
