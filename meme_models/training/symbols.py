"""Set up the search for hate symbols. It is zero-shot: no picture of one is trained on."""

from torch import Tensor

from meme_models.models.config import PictureSpec, Symbols
from meme_models.scoring.signs import symbol_shares
from meme_models.training.features import prompt_features
from meme_models.training.recipe import SymbolPrompts


def fit_symbols(spec: PictureSpec, asked: SymbolPrompts, pictures: Tensor) -> tuple[Symbols, Tensor]:
    """`pictures` are the features of training memes, few of which show a symbol."""
    names, described = zip(
        *((name, one) for name, some in asked.symbols.items() for one in some), strict=True
    )
    prompts = prompt_features(spec, [*described, *asked.look_alikes, *asked.ordinary])
    seen_from = symbol_shares(pictures, prompts, len(names)).quantile(1 - asked.false_alarms)
    return Symbols(
        names=names, look_alikes=len(asked.look_alikes), seen_from=round(float(seen_from), 4)
    ), prompts
