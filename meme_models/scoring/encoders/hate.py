"""A text transformer fine-tuned on hate speech. Its features are `HATE_LOGITS` logits, then the embedding."""

import re
import unicodedata
from collections.abc import Mapping, Sequence

import torch
from torch import Tensor, nn

from meme_models.scoring.encoders import adapters
from meme_models.scoring.encoders.bert import BertText
from meme_models.scoring.encoders.contract import HATE_LOGITS

WINDOW = 62
_STRIDE = 42
_WINDOWS_AT_ONCE = 32
# Links and handles tell where a caption came from, not what it says.
_NOT_SPEECH = re.compile(r"https?://\S+|(?<!\S)\S+\.(?:com|net|org)\b\S*|(?<!\w)@\w+|\burl\b")
_STRAIGHT_QUOTES = str.maketrans("\u2018\u2019\u201c\u201d", "''\"\"")


def plain_caption(caption: str) -> str:
    """Fold away what varies with the font and the layout: letter case, line breaks, styled letters."""
    folded = unicodedata.normalize("NFKC", caption).lower().translate(_STRAIGHT_QUOTES)
    visible = "".join(letter for letter in folded if unicodedata.category(letter) != "Cf")
    return " ".join(_NOT_SPEECH.sub("", visible).split())


def _keep_near_positions(encoder: nn.Module) -> None:
    """DeBERTa projects 512 relative positions in every layer of every call. A window can reach only 128."""
    reach = WINDOW + 2
    table = encoder.get_parameter("rel_embeddings.weight")
    table.data = table.data[len(table) // 2 - reach : len(table) // 2 + reach]
    for attention in encoder.modules():
        if hasattr(attention, "pos_ebd_size"):
            attention.pos_ebd_size = reach  # type: ignore[assignment]


class HateText(BertText):
    """Sets draw the line of hate in different places, so each has a logit: a shared one plus its offset."""

    def __init__(self, name: str, tuned: Mapping[str, Tensor] | None = None) -> None:
        super().__init__(name)
        if self.network.config.model_type == "deberta-v2":
            _keep_near_positions(self.network.encoder)
        width = self.network.config.hidden_size
        self.shared = nn.Linear(width, 1)
        self.offsets = nn.Linear(width, HATE_LOGITS)
        for key, parameter in self.named_parameters():
            if not key.startswith("network."):
                parameter.data = tuned[key].float() if tuned else torch.zeros_like(parameter)
        adapters.merge(self, tuned or {})

    def tokens(self, text: str) -> list[int]:
        return super().tokens(plain_caption(text))

    def forward(self, captions: Sequence[list[int]]) -> Tensor:
        """A long caption is judged by its most hateful stretch, so padding cannot bury a sentence."""
        return self._features([self._worst_window(tokens) for tokens in captions])

    def _worst_window(self, tokens: list[int]) -> list[int]:
        if len(tokens) <= WINDOW:
            return tokens
        last = len(tokens) - WINDOW
        windows = [tokens[start : start + WINDOW] for start in (*range(0, last, _STRIDE), last)]
        with torch.no_grad():
            starts = range(0, len(windows), _WINDOWS_AT_ONCE)
            features = torch.cat([self._features(windows[at : at + _WINDOWS_AT_ONCE]) for at in starts])
        return windows[int(features[:, :HATE_LOGITS].mean(dim=1).argmax())]

    def _features(self, captions: Sequence[list[int]]) -> Tensor:
        pooled = self.pooled(captions)
        embedding = nn.functional.layer_norm(pooled, pooled.shape[1:])
        return torch.cat([self.shared(embedding) + 0.3 * self.offsets(embedding), embedding], dim=1)
