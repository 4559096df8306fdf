"""Heads: `head(picture features, text features) -> logit`, one logit a row. Stored ones are in `HEADS`."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from meme_models.models.config import Blocks
from meme_models.models.encoders.contract import zero_linear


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
    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        self.linear = linear

    def forward(self, picture: Tensor, text: Tensor) -> Tensor:
        return self.linear(torch.cat([picture, text], dim=-1)).squeeze(-1)


class Paired(nn.Module):
    """The head of `fusion`. It can be nearly linear, since each encoder has had both picture and words.

    The logit is that of the whole meme or that of its words alone, whichever is higher, so that an innocent
    look cannot excuse plain hate. The corrections are zero until `train` adapts the model.
    """

    def __init__(self, blocks: Blocks) -> None:
        super().__init__()
        self.targets, self.attacks, self.embedding = map(
            blocks.text_columns, ("targets", "attacks", "hate-embedding")
        )
        self._counts = [blocks.text["targets"], blocks.text["attacks"]]
        self.meme, self.words, self.correction = (zero_linear(sum(blocks.sizes), 1) for _ in range(3))
        self.harm_correction = zero_linear(blocks.text["hate-embedding"], sum(self._counts))

    def forward(self, picture: Tensor, text: Tensor) -> Tensor:
        both = torch.cat([picture, text], dim=-1)
        return (torch.maximum(self.meme(both), self.words(both)) + self.correction(both)).squeeze(-1)

    def harms(self, text: Tensor) -> list[Tensor]:
        """Logits for the targets and for the attacks: the text encoder's, as corrected by a user's votes."""
        own = torch.cat([text[..., self.targets], text[..., self.attacks]], dim=-1)
        return list((own + self.harm_correction(text[..., self.embedding])).split(self._counts, dim=-1))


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
    "picture-linear": lambda blocks: PictureLinear(*blocks.sizes),
    "concat-mlp": lambda blocks: ConcatMlp(*blocks.sizes),
    "wide-mlp": lambda blocks: WideMlp(*blocks.sizes),
    "two-experts": TwoExperts,
}
