"""A model as data: a folder with a config, safetensors for the trained part, and a card."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from os import PathLike
from pathlib import Path

import torch
from PIL import Image
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor, nn

from meme_models.common.errors import MemeModelsError
from meme_models.common.whole_files import all_or_none
from meme_models.models.config import MOST_FEATURES, ModelConfig, read_config
from meme_models.models.digests import read_digests, write_digests
from meme_models.models.features import Encoders
from meme_models.models.files import CARD_FILE, CONFIG_FILE, WEIGHTS_FILE, checked_file
from meme_models.models.heads import HEADS, Paired
from meme_models.models.labels import ATTACKS, TARGETS
from meme_models.models.registry import model_folder, model_name
from meme_models.models.trust import check_encoders
from meme_models.models.views import passage_view
from meme_models.reading.meme import Meme
from meme_models.reading.words import Passage

_MOST_BACKGROUND_ROWS = 64
_FAIR_CHANCE = 0.3


@dataclass
class Model:
    """`tuned` is the trained part of the text encoder.

    `background` holds `picture` and `text` features that stand for an ordinary meme: means of groups
    of training memes, never one meme's own. Explanations are measured from them. A model that
    redraws captions is measured from no picture and no words, so its `background` is that `picture`,
    and the mean of its training features, `usual`.

    `digests` has one for each meme that it was trained on, or is None where that is not known.
    """

    config: ModelConfig
    head: nn.Module
    tuned: dict[str, Tensor]
    background: dict[str, Tensor]
    symbol_prompts: Tensor = field(default_factory=lambda: torch.empty(0))
    digests: tuple[str, ...] | None = None

    @cached_property
    def encoders(self) -> Encoders:
        """In full precision, for gradients and for a GPU."""
        return self._checked(Encoders(self.config.architecture, self.tuned))

    @cached_property
    def quick_encoders(self) -> Encoders:
        return self._checked(Encoders(self.config.architecture, self.tuned, quick=True))

    def view(self, meme: Meme, passage: Passage) -> Image.Image:
        """What the picture encoder is shown."""
        return passage_view(meme, passage, self.config.architecture)

    def _checked(self, encoders: Encoders) -> Encoders:
        if encoders.blocks.sizes != self.config.blocks.sizes:
            raise MemeModelsError(
                f"The encoders of {self.config.name} do not give the features that it lists."
            )
        return encoders

    def logit(self, picture: Tensor, text: Tensor) -> Tensor:
        """The calibrated logit, whose sigmoid is the score."""
        return self.config.calibration.slope * self.head(picture, text) + self.config.calibration.intercept

    def harms(self, text: Tensor) -> tuple[tuple[str, ...], tuple[str, ...]]:
        """The targets and the attacks for one row of text features. Only a paired head knows of any."""
        if not isinstance(self.head, Paired):
            return (), ()
        targets, attacks = self.head.harms(text)
        return likeliest(targets, TARGETS), likeliest(attacks, ATTACKS)

    def called(self, name: str) -> "Model":
        return replace(self, config=self.config.model_copy(update={"name": name}))

    def called_after(self, folder: Path) -> "Model":
        return self.called(model_name(folder))

    def save(self, folder: Path, card: str) -> None:
        """A failure leaves none of its files."""
        folder.mkdir(parents=True, exist_ok=True)
        parts = {"head": self.head.state_dict(), "tuned": self.tuned, "background": self.background}
        tensors = {f"{part}.{key}": got[key].contiguous() for part, got in parts.items() for key in got}
        if self.config.symbols:
            tensors["symbols.prompts"] = self.symbol_prompts
        with all_or_none(folder):
            # safetensors' own `save_file` lets only the owner read it.
            (folder / WEIGHTS_FILE).write_bytes(save(tensors))
            (folder / CARD_FILE).write_text(card, encoding="utf-8")
            if self.digests is not None:
                write_digests(folder, self.digests)
            # Last, so that a folder with a config is a whole model.
            (folder / CONFIG_FILE).write_text(self.config.model_dump_json(indent=2) + "\n", encoding="utf-8")


def load_model(model: str | PathLike[str]) -> Model:
    """The encoders load when first used."""
    folder = model_folder(model)
    config = read_config(folder)
    check_encoders(folder, config)
    try:
        tensors = load_file(checked_file(folder, WEIGHTS_FILE))
        _check_tensors(tensors, config)
        head = HEADS[config.architecture.head](config.blocks)
        head.load_state_dict(_part(tensors, "head."))
        prompts = tensors["symbols.prompts"] if config.symbols else torch.empty(0)
    except (OSError, SafetensorError, RuntimeError, KeyError, ValueError) as error:
        raise MemeModelsError(f"{folder / WEIGHTS_FILE} is damaged or is another model's: {error}") from error
    head.eval().requires_grad_(False)
    tuned, background = _part(tensors, "tuned."), _part(tensors, "background.")
    return Model(config, head, tuned, background, prompts, read_digests(folder))


def _check_tensors(tensors: dict[str, Tensor], config: ModelConfig) -> None:
    """A small file can declare shapes whose products would fill any memory."""
    picture, text = config.blocks.sizes
    widths = {"background.picture": picture, "background.text": text, "symbols.prompts": picture}
    for name, tensor in tensors.items():
        if max(tensor.shape, default=0) > MOST_FEATURES or not tensor.isfinite().all():
            raise ValueError(f"{name} is too large, or holds what is not a number")
        most_rows = _MOST_BACKGROUND_ROWS if name.startswith("background.") else MOST_FEATURES
        if name in widths and (tensor.shape[1:] != (widths[name],) or not 0 < len(tensor) <= most_rows):
            raise ValueError(f"{name} has the wrong shape")


def likeliest(logits: Tensor, names: Iterable[str]) -> tuple[str, ...]:
    """The likeliest name, and any other with a fair chance."""
    chances = dict(zip(names, logits.softmax(dim=0).tolist(), strict=True))
    ranked = sorted(chances, key=chances.__getitem__, reverse=True)
    return (ranked[0], *(name for name in ranked[1:] if chances[name] >= _FAIR_CHANCE))


def _part(tensors: dict[str, Tensor], prefix: str) -> dict[str, Tensor]:
    return {key.removeprefix(prefix): tensor for key, tensor in tensors.items() if key.startswith(prefix)}
