"""The contract that every classifier meets: passages in, predictions out.

The pipeline, the explanations, the server and `evaluate` know a model through this alone.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from meme_models.models.config import ClassifierConfig, Lettering

if TYPE_CHECKING:
    import numpy as np
    from PIL import Image

    from meme_models.reading.words import Word
    from meme_models.runtime.networks import Network

AnyClassifier = TypeVar("AnyClassifier", bound="Classifier")

NO_ENCODER = "The text is not English, and the encoder for other languages could not be downloaded."


@dataclass(frozen=True)
class PassageInput:
    """Some words, and the picture that they are judged beside. With no `image` they are judged alone.

    `lettering` has the boxes of all text in the image. `is_part` marks a panel cut from a larger meme.
    `languages` are those of the meme's caption, where that is known: a few words alone may not show theirs.
    """

    text: str
    image: Image.Image | None = None
    lettering: Sequence[Word] = ()
    is_part: bool = False
    languages: tuple[str, ...] = ()


@dataclass(frozen=True)
class Prediction:
    """A classifier's answer for one passage. `score` is the probability of its policy's positive answer.

    `details` may list the likely choices of the policy's details, and any hate `symbols` in the picture.
    `doubt` says in a sentence why the text could not be judged, and keeps the meme from being cleared.
    """

    score: float
    details: Mapping[str, Sequence[str]] = field(default_factory=dict)
    features: np.ndarray | None = None
    doubt: str | None = None

    @property
    def logit(self) -> float:
        score = min(max(self.score, 1e-15), 1 - 1e-15)
        return math.log(score / (1 - score))


class Classifier(ABC):
    """Scores passages. Only `classify` must be written, and any method may be called from several threads."""

    # One for each meme that it was trained on, or None where that is not known.
    digests: tuple[str, ...] | None = None

    def __init__(self, config: ClassifierConfig) -> None:
        self.config = config

    @classmethod
    def from_folder(cls, folder: Path, config: ClassifierConfig) -> Classifier:
        """Open the model in a folder, whose config names this class."""
        return cls(config)

    @abstractmethod
    def classify(self, passages: Sequence[PassageInput]) -> list[Prediction]:
        """Give a prediction for each of one or more passages, in order."""

    @property
    def batch_size(self) -> int:
        """How many memes to take through the pipeline together."""
        return 4

    @property
    def lettering(self) -> Lettering:
        """What it sees of the words in the picture, which decides how a corrected caption is applied."""
        return "seen"

    @property
    def reads_text(self) -> bool:
        """Whether it heeds a passage's `text`, and not only its image."""
        return True

    @property
    def networks(self) -> Sequence[Network]:
        """The networks that ZeroGPU may run for it."""
        return ()

    def prefetch(self, passage: PassageInput) -> None:  # noqa: B027
        """Start work on a passage's image while its words are still being read, into the active cache."""

    def view(self, passage: PassageInput) -> Image.Image | None:
        """Give the image as the classifier sees it, if it changes it first."""
        return None

    def background_logits(self, prediction: Prediction) -> tuple[float, float, float] | None:
        """Give the mean logits of ordinary memes: as they are, with this picture, and with these words.

        With None, an explanation measures from a blank picture and no words.
        """
        return None

    def with_config(self: AnyClassifier, **changes: object) -> AnyClassifier:
        """Give a copy with these fields of its config changed."""
        changed = copy(self)
        changed.config = self.config.model_copy(update=changes)
        return changed
