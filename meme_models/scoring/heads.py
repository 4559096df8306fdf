"""Heads: `head(picture features, text features) -> logit`, one logit a row. Stored ones are in `HEADS`."""

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize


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


class TwoExperts(nn.Module):
    """One expert judges the words, the other picture and words together, and a gate blends their logits.

    The second learns from few memes, so the gate trusts it only on memes like those. All three are linear in
    the picture, the text, and their element-wise product in CLIP's shared space, which is large only where
    both hold the same trait. The text features must end with CLIP's.
    """

    def __init__(self, picture_size: int, text_size: int) -> None:
        super().__init__()
        self.words, self.together, self.gate = (nn.Linear(2 * picture_size + text_size, 1) for _ in range(3))

    @staticmethod
    def terms(picture: Tensor, text: Tensor) -> Tensor:
        return torch.cat([picture, text, picture * text[..., -picture.shape[-1] :]], dim=-1)

    def forward(self, picture: Tensor, text: Tensor) -> Tensor:
        terms = self.terms(picture, text)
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


HEADS: dict[str, type[nn.Module]] = {
    "picture-linear": PictureLinear,
    "concat-mlp": ConcatMlp,
    "wide-mlp": WideMlp,
    "two-experts": TwoExperts,
}
