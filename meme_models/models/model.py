"""The classifier that we ship and train: encoders and a head, stored as a config and safetensors."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice, pairwise
from os import PathLike
from pathlib import Path
from textwrap import wrap
from typing import Annotated, Literal, cast

import numpy as np
import torch
from PIL import Image
from pydantic import BaseModel, StringConstraints, ValidationError
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor, nn

from meme_models.common.errors import MemeModelsError, first_problem
from meme_models.common.terminal import say
from meme_models.common.whole_files import all_or_none
from meme_models.models.config import (
    FORMAT_VERSION,
    MAX_FEATURES,
    ClassifierConfig,
    EncoderSpec,
    Lettering,
    ModelConfig,
    read_model_config,
)
from meme_models.models.contract import NO_ENCODER, Classifier, PassageInput, Prediction
from meme_models.models.encoders import ModelUnavailable, identity
from meme_models.models.encoders.features import Encoders
from meme_models.models.files import CARD_FILE, CONFIG_FILE, DIGESTS_FILE, WEIGHTS_FILE, checked_file
from meme_models.models.heads import HEADS, BothLinear, Paired, find_symbols, likely_choices, likely_labels
from meme_models.models.registry import model_folder, model_name
from meme_models.models.trust import check_encoders
from meme_models.reading.language.lexicon import ENGLISH
from meme_models.runtime import zerogpu
from meme_models.runtime.networks import Network

_SECONDS_BETWEEN_DOWNLOADS = 300
_MAX_BACKGROUND_ROWS = 64
_HALF_A_WINDOW = 100  # In bytes.
# Format 2 had no field for it, and ran just these encoders in int8.
_INT8_IN_FORMAT_2 = (
    "siglip-picture:google/siglip2-base-patch16-224:75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2:176",
    "pictured-hate-text:cross-encoder/nli-deberta-v3-base:6c749ce3425cd33b46d187e45b92bbf96ee12ec7:"
    "0d50c2efa784222c",
)


class _DigestsFile(BaseModel):
    format_version: Literal[1]
    memes: list[Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{48}$")]]


@dataclass
class Model(Classifier):
    """A classifier whose logit is `head(picture features, text features)`. Its encoders load on first use.

    `tuned` is the trained part of the text encoders. `background` holds `picture` and `text` features of
    ordinary memes, which explanations are measured from: means of groups, never one meme's own. A model that
    redraws captions has there a blank `picture`'s features, and the mean of its training features, `usual`.
    `details` has a matrix for each of `config.learnt_details`: a row for each choice, with its bias last.
    """

    config: ModelConfig
    head: nn.Module
    tuned: dict[str, Tensor]
    background: dict[str, Tensor]
    symbol_prompts: Tensor = field(default_factory=lambda: torch.empty(0))
    digests: tuple[str, ...] | None = None
    details: dict[str, Tensor] = field(default_factory=dict)
    _no_download_until: float = field(default=0, init=False, repr=False)

    @classmethod
    def from_folder(cls, folder: Path, config: ClassifierConfig) -> "Model":
        config = cast(ModelConfig, config)
        check_encoders(folder, config)
        try:
            tensors = load_file(checked_file(folder, WEIGHTS_FILE))
            _check_tensors(tensors, config)
            head = HEADS[config.architecture.head](config.blocks)
            head.load_state_dict(_with_prefix(tensors, "head."))
            prompts = tensors["symbols.prompts"] if config.symbols else torch.empty(0)
        except (OSError, SafetensorError, RuntimeError, KeyError, ValueError) as error:
            raise MemeModelsError(
                f"{folder / WEIGHTS_FILE} is damaged or is another model's: {error}"
            ) from error
        head.eval().requires_grad_(False)
        tuned, background = _with_prefix(tensors, "tuned."), _with_prefix(tensors, "background.")
        config, details = _in_current_format(config, tuned), _with_prefix(tensors, "details.")
        return cls(config, head, tuned, background, prompts, _read_digests(folder), details)

    def save(self, folder: Path, card: str) -> None:
        """Write the model and its card to a folder. A failure leaves none of its files."""
        folder.mkdir(parents=True, exist_ok=True)
        parts = {"head": self.head.state_dict(), "tuned": self.tuned, "background": self.background}
        parts["details"] = self.details
        tensors = {f"{part}.{key}": got[key].contiguous() for part, got in parts.items() for key in got}
        if self.config.symbols:
            tensors["symbols.prompts"] = self.symbol_prompts
        with all_or_none(folder):
            # safetensors' own `save_file` lets only the owner read it.
            (folder / WEIGHTS_FILE).write_bytes(save(tensors))
            (folder / CARD_FILE).write_text(card, encoding="utf-8")
            if self.digests is not None:
                # Sorted, so that their order tells nothing of labels or splits.
                digests = _DigestsFile(format_version=1, memes=sorted(set(self.digests)))
                (folder / DIGESTS_FILE).write_text(digests.model_dump_json() + "\n", encoding="utf-8")
            # Last, so that a folder with a config is a whole model.
            (folder / CONFIG_FILE).write_text(self.config.as_json(), encoding="utf-8")

    def named_after(self, folder: Path) -> "Model":
        """Give a copy with the name that it will have when it is opened from this folder."""
        return self.with_config(name=model_name(folder))

    @cached_property
    def encoders(self) -> Encoders:
        return Encoders(self.config.architecture, self.tuned)

    @property
    def networks(self) -> Sequence[Network]:
        return self.encoders.networks

    @property
    def batch_size(self) -> int:
        return self.encoders.picture.batch_size

    @property
    def lettering(self) -> Lettering:
        return self.config.architecture.lettering

    @property
    def reads_text(self) -> bool:
        return bool(self.config.architecture.text_encoders)

    def logit(self, picture: Tensor, text: Tensor) -> Tensor:
        """Give the calibrated logit for each row of features. Its sigmoid is the score."""
        return self.config.calibration.slope * self.head(picture, text) + self.config.calibration.intercept

    def classify(self, passages: Sequence[PassageInput]) -> list[Prediction]:
        if not isinstance(self.head, BothLinear):
            return self._classify_reachable(passages)
        # Of a long text, one encoder gives the mean, and the others the window with the most hate.
        stretches = [[replace(one, text=text) for text in _stretches(one.text)] for one in passages]
        predictions = iter(self._classify_reachable([one for some in stretches for one in some]))
        return [max(islice(predictions, len(some)), key=lambda one: one.score) for some in stretches]

    def _classify_reachable(self, passages: Sequence[PassageInput]) -> list[Prediction]:
        """Classify the passages. With no connection, English is judged, and other languages get a doubt."""
        is_foreign = [self._needs_later_encoder(passage) for passage in passages]
        if not any(is_foreign):
            return self._classify(passages)
        if time.monotonic() >= self._no_download_until:
            try:
                return self._classify(passages)
            except ModelUnavailable as error:
                say(str(error))
                self._no_download_until = time.monotonic() + _SECONDS_BETWEEN_DOWNLOADS
        as_english = self._classify([replace(passage, languages=(ENGLISH,)) for passage in passages])
        return [
            replace(prediction, doubt=NO_ENCODER if foreign else None)
            for prediction, foreign in zip(as_english, is_foreign, strict=True)
        ]

    def _needs_later_encoder(self, passage: PassageInput) -> bool:
        specs = zip(self.config.architecture.text_encoders, self.encoders.readers(passage), strict=True)
        return any(reads and spec.languages for spec, reads in specs)

    def _classify(self, passages: Sequence[PassageInput]) -> list[Prediction]:
        features = zerogpu.run(Model._encode, self, passages)
        pictures, texts = torch.from_numpy(features).split(self.config.blocks.sizes, dim=1)
        details: dict[str, list[tuple[str, ...]]] = {}
        if isinstance(self.head, Paired):
            logits = dict(zip(("targets", "attacks"), self.head.harms(texts), strict=True))
            details = {
                detail: likely_labels(logits[detail], names)
                for detail, names in self.config.labels.items()
                if detail in logits
            }
        for id_ in self.config.learnt_details:
            weights = self.details[id_].float()
            choices = torch.from_numpy(features) @ weights[:, :-1].T + weights[:, -1]
            details[id_] = likely_choices(choices, self.config.policy.detail(id_))
        if symbols := self.config.symbols:
            are_parts = [passage.is_part for passage in passages]
            details["symbols"] = find_symbols(symbols, self.symbol_prompts, pictures, are_parts)
        return [
            Prediction(score, {detail: rows[index] for detail, rows in details.items()}, features[index])
            for index, score in enumerate(self.logit(pictures, texts).double().sigmoid().tolist())
        ]

    def _encode(self, passages: Sequence[PassageInput]) -> np.ndarray:
        """Give a row for each passage: its picture features, and then its text features."""
        pictures, texts = self.encoders.features(passages)
        if (pictures.shape[1], texts.shape[1]) != self.config.blocks.sizes:
            raise MemeModelsError(
                f"The encoders of {self.config.name} do not give the features that it lists."
            )
        return torch.cat([pictures, texts], dim=1).numpy()

    def prefetch(self, passage: PassageInput) -> None:
        if not self.config.architecture.words_painted_out:
            self.encoders.picture_features([passage])

    def view(self, passage: PassageInput) -> Image.Image:
        return self.encoders.view(passage)

    def background_logits(self, prediction: Prediction) -> tuple[float, float, float] | None:
        # Each encoder of such a model gets some of both picture and words, so features cannot be swapped.
        if self.lettering == "redrawn":
            return None
        picture, text = torch.tensor(prediction.features)[None].split(self.config.blocks.sizes, dim=1)
        pictures, texts = self.background["picture"], self.background["text"]
        return (
            self._mean_logit(pictures, texts),
            self._mean_logit(picture, texts),
            self._mean_logit(pictures, text),
        )

    def _mean_logit(self, pictures: Tensor, texts: Tensor) -> float:
        """Average the logit over every picture paired with every caption."""
        pairs = pictures.repeat_interleave(len(texts), dim=0), texts.repeat(len(pictures), 1)
        return float(self.logit(*pairs).double().mean())


def _stretches(text: str) -> list[str]:
    """Cut a text into stretches that overlap by half, and that each fit a text encoder's window."""
    # A Chinese character is about one token, where three or four letters are.
    width = _HALF_A_WINDOW * len(text) // max(len(text.encode(errors="replace")), 1)
    halves = wrap(text, max(width, 1), break_on_hyphens=False)
    return [" ".join(pair) for pair in pairwise(halves)] if len(halves) > 2 else [text]


def load_model(model: str | PathLike[str]) -> Model:
    """Open a model that can be trained further or saved, by its name, folder or repository."""
    folder = model_folder(model)
    return Model.from_folder(folder, read_model_config(folder))


def _in_current_format(config: ModelConfig, tuned: dict[str, Tensor]) -> ModelConfig:
    """Finish the migration of an older config, by marking the encoders that ran in int8."""
    if config.format_version == FORMAT_VERSION:
        return config

    def marked(spec: EncoderSpec) -> EncoderSpec:
        return (
            spec.model_copy(update={"quantisation": "int8"})
            if identity(spec, tuned) in _INT8_IN_FORMAT_2
            else spec
        )

    architecture = config.architecture.with_encoders(map(marked, config.architecture.encoders))
    return config.model_copy(update={"format_version": FORMAT_VERSION, "architecture": architecture})


def _read_digests(folder: Path) -> tuple[str, ...] | None:
    """Read the digests of the memes that a model was trained on. None if it keeps none."""
    if not (folder / DIGESTS_FILE).exists():
        return None
    try:
        return tuple(_DigestsFile.model_validate_json(checked_file(folder, DIGESTS_FILE).read_bytes()).memes)
    except ValidationError as error:
        raise MemeModelsError(
            f"{folder / DIGESTS_FILE} is damaged, or from a newer meme-models: {first_problem(error)}"
        ) from error


def _check_tensors(tensors: dict[str, Tensor], config: ModelConfig) -> None:
    """Raise if a tensor is not finite or has a wrong shape, which could make its products fill memory."""
    picture, text = config.blocks.sizes
    widths = {"background.picture": picture, "background.text": text, "symbols.prompts": picture}
    for id_ in config.learnt_details:
        if tensors[f"details.{id_}"].shape != (len(config.policy.detail(id_).choices), picture + text + 1):
            raise ValueError(f"details.{id_} has the wrong shape")
    for name, tensor in tensors.items():
        if max(tensor.shape, default=0) > MAX_FEATURES or not tensor.isfinite().all():
            raise ValueError(f"{name} is too large, or holds what is not a number")
        max_rows = _MAX_BACKGROUND_ROWS if name.startswith("background.") else MAX_FEATURES
        if name in widths and (tensor.shape[1:] != (widths[name],) or not 0 < len(tensor) <= max_rows):
            raise ValueError(f"{name} has the wrong shape")


def _with_prefix(tensors: dict[str, Tensor], prefix: str) -> dict[str, Tensor]:
    """Select the tensors whose names have this prefix, and strip it."""
    return {key.removeprefix(prefix): tensor for key, tensor in tensors.items() if key.startswith(prefix)}
