"""Adapt a trained `fusion` model's head to a labelled set."""

from collections.abc import Collection, Sequence
from copy import deepcopy
from functools import partial
from typing import cast

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, normalize

from meme_models.datasets.features import Features
from meme_models.evaluation.metrics import auroc, minority_count
from meme_models.models.config import ATTACKS, TARGETS
from meme_models.models.heads import BothLinear, Paired
from meme_models.models.model import Model
from meme_models.policies import Answers
from meme_models.policies.policy import names_in
from meme_models.training.fitting import (
    Fitted,
    Task,
    best_of,
    block_scales,
    cross_validated,
    fit_logistic,
    minimise,
)

_ADAPTING_SHARES = {"picture": 1.0, "hate-logits": 0.1, "hate-embedding": 1.0}
_ADAPTING_VARIANCES = (0.02, 0.1, 0.35, 1.5)
_MIN_AUROC_GAIN = 0.02
# The prior variance of the correction to a target's or an attack's logit.
_CORRECTION_VARIANCE = 10.0


def adapt(start: Model, task: Task) -> Fitted:
    """Fine-tune a trained head with a regularised linear correction, chosen by cross-validation.

    The penalty keeps a small set from undoing what the model knows. The correction is zero for the mean
    harmless meme, so scores stay on the starting model's scale.
    """
    blocks = start.config.blocks
    widths = [blocks.sizes[0], *blocks.text.values()]
    shares = [_ADAPTING_SHARES.get(name.rstrip("-234"), 0.0) for name in ("picture", *blocks.text)]

    def corrected(variance: float, memes: Features) -> nn.Module:
        """Copy the starting head, and add a correction fitted to these memes with this prior variance."""
        head = cast(Paired, deepcopy(start.head))
        columns, start_logits = memes.columns, head(memes.picture, memes.text)
        scales = block_scales(columns, widths, shares) * variance**0.5
        # Without anchors, hate that the model did not see would raise every other meme's score too.
        anchors = torch.stack([columns[memes.labels == 0].mean(dim=0), start.background["usual"]])
        correction = fit_logistic(columns, memes.labels, scales, offset=start_logits, zero_at=anchors)
        head.correction.weight.add_(correction.weight)
        head.correction.bias.add_(correction.bias)
        return head

    fits = [cross_validated(partial(corrected, variance), task) for variance in _ADAPTING_VARIANCES]
    aurocs = [auroc(fitted.labels, fitted.logits) for fitted in fits]
    # A weaker penalty forgets more, so it must gain more AUROC than a single meme could give.
    enough = max(aurocs) - min(_MIN_AUROC_GAIN, 1 / minority_count(fits[0].labels))
    return next(fitted for fitted, value in zip(fits, aurocs, strict=True) if value >= enough)


def fit_half(task: Task) -> Fitted:
    """Fit a linear head on one encoder's features, for the study's picture-only and text-only ablations."""

    def fit(variance: float, memes: Features) -> nn.Module:
        scales = block_scales(memes.columns, [memes.columns.shape[1]], [variance])
        return BothLinear(fit_logistic(memes.columns, memes.labels, scales))

    return best_of(cross_validated(partial(fit, variance), task) for variance in _ADAPTING_VARIANCES)


def harm_loss(logits: Tensor, named: Sequence[Collection[str]], vocabulary: Collection[str]) -> Tensor:
    """Sum the cross-entropy of target or attack logits. A row's names share it; a row with none adds 0."""
    wanted = torch.tensor([[float(name in names) for name in vocabulary] for names in named])
    return cross_entropy(logits, normalize(wanted, p=1, dim=1), reduction="sum")


def adapt_harms(head: Paired, text: Tensor, answers: Sequence[Answers]) -> None:
    """Correct the head's target and attack logits in place. `text` has a row for each of `answers`."""
    targets, attacks = ([names_in(one.get(id_)) for one in answers] for id_ in ("targets", "attacks"))
    if not any(targets) and not any(attacks):
        return
    embedding, start_logits = head.embeddings(text), torch.cat(head.harms(text), dim=1)
    centre = embedding.mean(dim=0)
    scale = (_CORRECTION_VARIANCE / embedding.var(dim=0).sum().clamp(min=1e-6)) ** 0.5
    weight = nn.Parameter(torch.zeros_like(head.harm_correction.weight))
    bias = nn.Parameter(torch.zeros_like(head.harm_correction.bias))

    def penalised_loss() -> Tensor:
        logits = start_logits + (embedding - centre) * scale @ weight.T + bias
        target_logits, attack_logits = logits.split([len(TARGETS), len(ATTACKS)], dim=1)
        error = harm_loss(target_logits, targets, TARGETS) + harm_loss(attack_logits, attacks, ATTACKS)
        return error + (weight.square().sum() + bias.square().sum()) / 2

    minimise(penalised_loss, [weight, bias])
    head.harm_correction.weight.add_(weight.detach() * scale)
    head.harm_correction.bias.add_(bias.detach() - weight.detach() * scale @ centre)
