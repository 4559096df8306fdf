"""Heads: `head(picture features, text features) -> logit`, one logit a row. Stored ones are in `HEADS`."""

from collections.abc import Callable, Sequence
from itertools import compress

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from meme_models.models.config import Blocks, Symbols
from meme_models.models.encoders.base import zero_linear
from meme_models.policies import Detail

# Below this, the likeliest target or attack was more often wrong than right.
_MIN_LABEL_PROBABILITY = 0.6
# Low, so that a small symbol counts beside whatever else the picture shows.
_SYMBOL_SHARPNESS = 25
_SYMBOL_FACTOR_IN_A_PART = 1.5


class PictureLinear(nn.Module):
    """A linear probe. Zero-shot CLIP is one too: its weights are the difference of two prompts."""

    def __init__(self, picture_size: int, text_size: int) -> None:
        super().__init__()
        self.linear = nn.Linear(picture_size, 1)

    def forward(self, picture: Tensor, text: Tensor) -> Tensor:
        return self.linear(picture).squeeze(-1)


class ConcatMlp(nn.Module):
    """The head of Hate Speech in Pixels."""

    def __init__(self, picture_size: int, text_size: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.Linear(picture_size + text_size, 100),
            nn.ReLU(),
            nn.Dropout(0.2),
            nn.Linear(100, 100),
            nn.ReLU(),
            nn.Linear(100, 1),
        )

    def forward(self, picture: Tensor, text: Tensor) -> Tensor:
        return self.layers(torch.cat([picture, text], dim=-1)).squeeze(-1)


class BothLinear(nn.Module):
    """One linear layer on the picture and text features together."""

    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        self.linear = linear

    def forward(self, picture: Tensor, text: Tensor) -> Tensor:
        return self.linear(torch.cat([picture, text], dim=-1)).squeeze(-1)


class Paired(nn.Module):
    """The head of `fusion`. It can be nearly linear, since each encoder has had both picture and words.

    Each text encoder that read the caption gives a logit for the whole meme and one for its words alone. The
    highest counts, so neither an innocent look nor another language can excuse plain hate. The corrections
    are zero until `train` adapts the model.
    """

    def __init__(self, blocks: Blocks) -> None:
        super().__init__()
        self._targets, self._attacks, self._embedding = map(
            blocks.text_columns, ("targets", "attacks", "hate-embedding")
        )
        self._counts = [blocks.text["targets"], blocks.text["attacks"]]
        self._encoders = sum(name.startswith("hate-embedding") for name in blocks.text)
        width = sum(blocks.sizes)
        self.meme, self.words = zero_linear(width, self._encoders), zero_linear(width, self._encoders)
        self.correction = zero_linear(width, 1)
        self.harm_correction = zero_linear(self._encoders * blocks.text["hate-embedding"], sum(self._counts))

    def forward(self, picture: Tensor, text: Tensor) -> Tensor:
        both = torch.cat([picture, text], dim=-1)
        logits = torch.maximum(self.meme(both), self.words(both))
        highest = logits.masked_fill(~self.readers(text), -torch.inf).amax(-1)
        return highest + self.correction(both).squeeze(-1)

    def readers(self, text: Tensor) -> Tensor:
        """Mark the text encoders that gave each row's features. The first counts if none did."""
        has_read = self._by_encoder(text).any(dim=-1)
        has_read[..., 0] |= ~has_read.any(dim=-1)
        return has_read

    def embeddings(self, text: Tensor) -> Tensor:
        """Give the text encoders' embeddings, side by side."""
        return self._by_encoder(text)[..., self._embedding].flatten(-2)

    def harms(self, text: Tensor) -> list[Tensor]:
        """Give the logits of targets and of attacks: the text encoders', as corrected by a user's votes."""
        mean = self._by_encoder(text).sum(dim=-2) / self.readers(text).sum(dim=-1, keepdim=True)
        own = torch.cat([mean[..., self._targets], mean[..., self._attacks]], dim=-1)
        return list((own + self.harm_correction(self.embeddings(text))).split(self._counts, dim=-1))

    def _by_encoder(self, text: Tensor) -> Tensor:
        return text.unflatten(-1, (self._encoders, -1))


class TwoExperts(nn.Module):
    """The head of the `fusion` models that users trained with 0.1.0. Nothing fits it now.

    A gate blends the logits of two experts. All three are linear in the picture, the text, and their product
    in CLIP's shared space.
    """

    def __init__(self, blocks: Blocks) -> None:
        super().__init__()
        picture_size, text_size = blocks.sizes
        self.clip_text = blocks.text_columns("clip-text")
        self.words, self.together, self.gate = (nn.Linear(2 * picture_size + text_size, 1) for _ in range(3))

    def forward(self, picture: Tensor, text: Tensor) -> Tensor:
        terms = torch.cat([picture, text, picture * text[..., self.clip_text]], dim=-1)
        return torch.lerp(self.words(terms), self.together(terms), self.gate(terms).sigmoid()).squeeze(-1)


class WideMlp(nn.Module):
    """One hidden layer on standardised features."""

    def __init__(self, picture_size: int, text_size: int) -> None:
        super().__init__()
        size = picture_size + text_size
        self.centre: Tensor = nn.Buffer(torch.zeros(size))
        self.scale: Tensor = nn.Buffer(torch.ones(size))
        self.layers = nn.Sequential(
            nn.Dropout(0.5), nn.Linear(size, 512), nn.ReLU(), nn.Dropout(0.5), nn.Linear(512, 1)
        )

    def forward(self, picture: Tensor, text: Tensor) -> Tensor:
        return self.layers((torch.cat([picture, text], dim=-1) - self.centre) * self.scale).squeeze(-1)


class HateClipper(nn.Module):
    """The head of Hate-CLIPper (Kumar and Nandakumar, 2022)."""

    def __init__(self, picture_size: int, text_size: int, width: int = 1024) -> None:
        super().__init__()
        self.picture = nn.Sequential(nn.Linear(picture_size, width), nn.Dropout(0.2))
        self.text = nn.Sequential(nn.Linear(text_size, width), nn.Dropout(0.2))
        hidden = (layer for _ in range(3) for layer in (nn.Linear(width, width), nn.ReLU(), nn.Dropout(0.1)))
        self.layers = nn.Sequential(nn.Dropout(0.4), *hidden, nn.Linear(width, 1))

    def forward(self, picture: Tensor, text: Tensor) -> Tensor:
        product = normalize(self.picture(picture), dim=-1) * normalize(self.text(text), dim=-1)
        return self.layers(product).squeeze(-1)


HEADS: dict[str, Callable[[Blocks], nn.Module]] = {
    "paired": Paired,
    "both-linear": lambda blocks: BothLinear(nn.Linear(sum(blocks.sizes), 1)),
    "picture-linear": lambda blocks: PictureLinear(*blocks.sizes),
    "concat-mlp": lambda blocks: ConcatMlp(*blocks.sizes),
    "wide-mlp": lambda blocks: WideMlp(*blocks.sizes),
    "two-experts": TwoExperts,
}


def likely_labels(logits: Tensor, names: Sequence[str]) -> list[tuple[str, ...]]:
    """For each row of logits, give the name that is likely, if one is."""
    are_likely = logits.softmax(dim=1) >= _MIN_LABEL_PROBABILITY
    return [tuple(compress(names, row)) for row in are_likely.tolist()]


def likely_choices(logits: Tensor, detail: Detail) -> list[tuple[str, ...]]:
    """For each row of logits, one for each choice, give the choices that are more likely than not."""
    lowest = logits.amax(dim=1, keepdim=True).clamp(min=0) if detail.one else 0
    return [tuple(compress(detail.choices, row)) for row in ((logits > 0) & (logits >= lowest)).tolist()]


def symbol_shares(pictures: Tensor, prompts: Tensor, symbols: int) -> Tensor:
    """Give the share of each picture's softmax over the prompts that goes to the first `symbols` of them."""
    return (_SYMBOL_SHARPNESS * pictures @ prompts.T).softmax(dim=1)[:, :symbols].sum(dim=1)


def find_symbols(
    symbols: Symbols, prompts: Tensor, pictures: Tensor, are_parts: Sequence[bool]
) -> list[tuple[str, ...]]:
    """Name the hate symbol that each picture shows, if any. A look-alike, such as a faith's sign, wins.

    A picture that is part of a meme must show it more clearly, or each panel would add its false alarms.
    """
    threshold = symbols.seen_from * torch.where(torch.tensor(are_parts), _SYMBOL_FACTOR_IN_A_PART, 1)
    count = len(symbols.names)
    nearest = (pictures @ prompts[: count + symbols.look_alikes].T).argmax(dim=1)
    seen = (symbol_shares(pictures, prompts, count) >= threshold) & (nearest < count)
    return [
        (symbols.names[at],) if is_seen else () for at, is_seen in zip(nearest.tolist(), seen, strict=True)
    ]
