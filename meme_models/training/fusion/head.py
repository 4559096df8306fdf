"""Fit `fusion`'s head, from nothing or from a trained model."""

from collections.abc import Collection, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from typing import cast

import numpy as np
import torch
from sklearn.model_selection import GroupKFold
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, normalize

from meme_models.datasets.examples import Example
from meme_models.datasets.features import Features
from meme_models.evaluation.metrics import auroc, minority_count
from meme_models.models.config import Blocks
from meme_models.models.heads import BothLinear, Paired
from meme_models.models.labels import ATTACKS, TARGETS
from meme_models.models.model import Model
from meme_models.training.fitting import (
    FOLDS,
    Fitted,
    Task,
    best_of,
    block_freedom,
    cross_validated,
    fit_logistic,
    minimise,
    predict_logits,
)
from meme_models.training.fusion.text_examples import Lesson

# How much of the logit's variance the judgement may take, and all of the picture's features. With more,
# a head learns how each source looks, and does worse on memes from any other.
_JUDGEMENT_SHARE, _PICTURE_SHARE = 4.0, 0.15
# Less this much, the mean of the text encoder's logits decides only where they all see hate.
_WORDS_MARGIN = 1.5
_ADAPTING_SHARES = {"picture": 1.0, "hate-logits": 0.1, "hate-embedding": 1.0}
_ADAPTING_VARIANCES = (0.02, 0.1, 0.35, 1.5)
_SLIGHT_GAIN = 0.02


@dataclass(frozen=True)
class Source:
    """Rows that share a name in `groups`, such as a template's, are held out together."""

    rows: Features
    groups: list[str]
    weight: float


def fit(
    sources: Mapping[str, Source], blocks: Blocks, output: int, impression: Tensor
) -> tuple[Paired, dict[str, np.ndarray]]:
    """The head, and for each source its logits when held out.

    The judgement is the text encoder's logit `output`, plus the picture's features along `impression`.
    """
    rows = Features.joined([source.rows for source in sources.values()])
    weights = torch.cat([torch.full([len(one.rows)], one.weight) for one in sources.values()])
    picture, text = torch.eye(sum(blocks.sizes)).split(list(blocks.sizes), dim=1)
    logits = text[:, blocks.text_columns("hate-logits")]
    judgement = logits[:, output] + picture @ impression
    mixing = torch.cat([judgement[:, None], picture], dim=1)
    columns = _columns(rows) @ mixing
    freedom = block_freedom(columns, [1, picture.shape[1]], [_JUDGEMENT_SHARE, _PICTURE_SHARE])

    def fit_on(kept: np.ndarray) -> Paired:
        layer, head = fit_logistic(columns[kept], rows.labels[kept], freedom, weights[kept]), Paired(blocks)
        head.meme.load_state_dict({"weight": layer.weight @ mixing.T, "bias": layer.bias})
        head.words.load_state_dict(
            {"weight": logits.mean(dim=1)[None], "bias": torch.tensor([-_WORDS_MARGIN])}
        )
        return head

    held_out = np.empty(len(rows))
    groups = [group for source in sources.values() for group in source.groups]
    for inside, outside in GroupKFold(FOLDS).split(held_out, groups=groups):
        held_out[outside] = predict_logits(fit_on(inside), rows[outside])
    ends = np.cumsum([len(source.rows) for source in sources.values()])
    return fit_on(np.arange(len(rows))), dict(zip(sources, np.split(held_out, ends[:-1]), strict=True))


def adapt(start: Model, task: Task) -> Fitted:
    """Add a correction that is held near zero, so that a small set does not undo what the model knows.

    The correction is zero for the mean harmless meme, so scores stay on the starting model's scale.
    """
    blocks = start.config.blocks
    widths = [blocks.sizes[0], *blocks.text.values()]
    shares = [_ADAPTING_SHARES.get(name, 0.0) for name in ("picture", *blocks.text)]

    def corrected(variance: float, memes: Features) -> nn.Module:
        head = cast(Paired, deepcopy(start.head))
        columns, known = _columns(memes), head(memes.picture, memes.text)
        freedom = block_freedom(columns, widths, shares) * variance**0.5
        # Unpinned, hate that the model did not see would raise the score of every other kind of meme.
        pins = torch.stack([columns[memes.labels == 0].mean(dim=0), start.background["usual"]])
        correction = fit_logistic(columns, memes.labels, freedom, offset=known, zero_at=pins)
        head.correction.weight.add_(correction.weight)
        head.correction.bias.add_(correction.bias)
        return head

    fits = [cross_validated(partial(corrected, variance), task) for variance in _ADAPTING_VARIANCES]
    areas = [auroc(fitted.labels, fitted.logits) for fitted in fits]
    # A freer correction forgets more, so a slight gain that a single meme could give does not earn it.
    enough = max(areas) - min(_SLIGHT_GAIN, 1 / minority_count(fits[0].labels))
    return next(fitted for fitted, area in zip(fits, areas, strict=True) if area >= enough)


def fit_half(task: Task) -> Fitted:
    """A linear head on one encoder's features, to see what it knows alone."""

    def fit_on(variance: float, memes: Features) -> nn.Module:
        columns = _columns(memes)
        return BothLinear(
            fit_logistic(columns, memes.labels, block_freedom(columns, [columns.shape[1]], [variance]))
        )

    return best_of(_ADAPTING_VARIANCES, lambda variance: cross_validated(partial(fit_on, variance), task))


def _columns(memes: Features) -> Tensor:
    return torch.cat([memes.picture, memes.text], dim=1)


# How much of a logit's variance a correction may take, before the votes speak for more.
_CORRECTION_VARIANCE = 10.0


def harm_loss(logits: Tensor, named: Sequence[Collection[str]], vocabulary: Collection[str]) -> Tensor:
    """Summed over the rows. The names of a row share it equally, and one with no name adds nothing."""
    wanted = torch.tensor([[float(name in names) for name in vocabulary] for names in named])
    return cross_entropy(logits, normalize(wanted, p=1, dim=1), reduction="sum")


def adapt_harms(head: Paired, text: Tensor, examples: Sequence[Example] | Sequence[Lesson]) -> None:
    """Correct the head by the rows that have targets or attacks. `text` has a row for each example."""
    targets, attacks = [one.targets for one in examples], [one.attacks for one in examples]
    if not any(targets) and not any(attacks):
        return
    embedding, known = text[:, head.embedding], torch.cat(head.harms(text), dim=1)
    centre = embedding.mean(dim=0)
    freedom = (_CORRECTION_VARIANCE / embedding.var(dim=0).sum().clamp(min=1e-6)) ** 0.5
    weight = nn.Parameter(torch.zeros_like(head.harm_correction.weight))
    bias = nn.Parameter(torch.zeros_like(head.harm_correction.bias))

    def loss() -> Tensor:
        logits = known + (embedding - centre) * freedom @ weight.T + bias
        whom, how = logits.split([len(TARGETS), len(ATTACKS)], dim=1)
        error = harm_loss(whom, targets, TARGETS) + harm_loss(how, attacks, ATTACKS)
        return error + (weight.square().sum() + bias.square().sum()) / 2

    minimise(loss, [weight, bias])
    head.harm_correction.weight.add_(weight.detach() * freedom)
    head.harm_correction.bias.add_(bias.detach() - weight.detach() * freedom @ centre)
