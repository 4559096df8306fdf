"""A model as data: a folder with a config, safetensors for the trained part, and a card."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from meme_models.errors import MemeModelsError
from meme_models.scoring.catalogue import model_folder
from meme_models.scoring.config import CONFIG_FILE, ModelConfig, read_config
from meme_models.scoring.features import Encoders
from meme_models.scoring.heads import HEADS

WEIGHTS_FILE = "weights.safetensors"
CARD_FILE = "README.md"


@dataclass
class Model:
    """`tuned` is the trained part of the text encoder.

    `background` holds `picture` and `text` features that stand for an ordinary meme: means of groups
    of training memes, never one meme's own. Explanations are measured from them.
    """

    config: ModelConfig
    head: nn.Module
    tuned: dict[str, Tensor]
    background: dict[str, Tensor]

    @cached_property
    def encoders(self) -> Encoders:
        return Encoders(self.config.architecture, self.tuned)

    def logit(self, picture: Tensor, text: Tensor) -> Tensor:
        """The calibrated logit, whose sigmoid is the score."""
        return self.config.calibration.slope * self.head(picture, text) + self.config.calibration.intercept

    def save(self, folder: Path, card: str) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        parts = {"head": self.head.state_dict(), "tuned": self.tuned, "background": self.background}
        tensors = {f"{part}.{key}": got[key].contiguous() for part, got in parts.items() for key in got}
        save_file(tensors, folder / WEIGHTS_FILE)
        (folder / CARD_FILE).write_text(card, encoding="utf-8")
        # Last, so that a folder with a config is a whole model.
        (folder / CONFIG_FILE).write_text(self.config.model_dump_json(indent=2) + "\n", encoding="utf-8")


def load_model(model: str | Path) -> Model:
    """The encoders load when first used."""
    folder = model_folder(model)
    config = read_config(folder)
    try:
        tensors = load_file(folder / WEIGHTS_FILE)
        head = HEADS[config.architecture.head](config.picture_size, config.text_size)
        head.load_state_dict(_part(tensors, "head."))
    except (OSError, SafetensorError, RuntimeError, KeyError) as error:
        raise MemeModelsError(f"{folder / WEIGHTS_FILE} is damaged or is another model's: {error}") from error
    head.eval().requires_grad_(False)
    return Model(config, head, _part(tensors, "tuned."), _part(tensors, "background."))


def _part(tensors: dict[str, Tensor], prefix: str) -> dict[str, Tensor]:
    return {key.removeprefix(prefix): tensor for key, tensor in tensors.items() if key.startswith(prefix)}
