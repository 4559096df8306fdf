"""Fit `fusion`'s head: its two experts and their gate, from nothing or from a trained model."""

from collections.abc import Mapping
from copy import deepcopy
from functools import partial
from typing import NamedTuple, cast

import torch
from torch import Tensor, nn

from meme_models.scoring.config import Architecture
from meme_models.scoring.encoders.contract import HATE_LOGITS
from meme_models.scoring.heads import TwoExperts
from meme_models.scoring.model import Model
from meme_models.training.features import Features, text_features
from meme_models.training.fitting import Fitted, Task, best_of, cross_validated, validated
from meme_models.training.logistic import block_freedom, logistic

# How much of the logit's variance each block of features may take, and then all of them.
_PICTURE, _HATE_LOGITS, _HATE_EMBEDDING, _OTHER_TEXT, _PAIRING = 1.0, 0.1, 0.5, 1.0, 0.1
_TOGETHER_VARIANCE = 0.35
_GATE_VARIANCE = 2.0
_ADAPTING_VARIANCES = (0.02, 0.1, 0.35, 1.5)
# Weights of rows beside a labelled meme's 1. Half of the sentences are hateful, and far fewer real captions.
_HARMLESS_IN_TOGETHER, _SENTENCES_IN_WORDS, _SENTENCES_IN_GATE = 0.1, 0.15, 0.35
# Where the gate is in doubt, the expert that sees both modalities has the larger say.
_GATE_LEAN = 2.0


class OtherRows(NamedTuple):
    """What is not among the labelled memes. The labels of `captions` are not used."""

    harmless: Features
    sentences: Features
    captions: Features


def text_widths(architecture: Architecture, tuned: Mapping[str, Tensor]) -> list[int]:
    return [text_features([spec], [""], tuned).shape[1] for spec in architecture.text_encoders]


def fit(task: Task, widths: list[int], others: OtherRows | None = None) -> Fitted:
    """Without `others` there is one expert, and no gate."""
    words = others and _words_expert(others)

    def fit_on(memes: Features) -> nn.Module:
        head = TwoExperts(memes.picture.shape[1], memes.text.shape[1])
        freedom = _freedom(memes, widths)
        rows, weights = _weighted(
            (memes, 1), (others.harmless if others else memes[:0], _HARMLESS_IN_TOGETHER)
        )
        head.together = logistic(_terms(rows), rows.labels, freedom * _TOGETHER_VARIANCE**0.5, weights)
        head.words = words or head.together
        if others:
            head.gate = _gate(memes, others, freedom)
        return head

    return cross_validated(fit_on, task)


def _words_expert(others: OtherRows) -> nn.Linear:
    """It weighs the hate encoder's logits and nothing else."""
    rows, weights = _weighted((others.harmless, 1), (others.sentences, _SENTENCES_IN_WORDS))
    freedom = torch.zeros(_terms(rows[:1]).shape[1])
    freedom[rows.picture.shape[1] :][:HATE_LOGITS] = 0.5
    return logistic(_terms(rows), rows.labels, freedom, weights)


def _gate(memes: Features, others: OtherRows, freedom: Tensor) -> nn.Linear:
    """It tells the labelled memes, of either class, from everything else."""
    rows, weights = _weighted(
        (memes, 1), (others.harmless, 1), (others.sentences, _SENTENCES_IN_GATE), (others.captions, 1)
    )
    ours = (torch.arange(len(rows)) < len(memes)).float()
    gate = logistic(_terms(rows), ours, freedom * _GATE_VARIANCE**0.5, weights)
    gate.bias.add_(_GATE_LEAN)
    return gate


def _weighted(*parts: tuple[Features, float]) -> tuple[Features, Tensor]:
    weights = [torch.full([len(rows)], float(weight)) for rows, weight in parts]
    return Features.joined([rows for rows, _ in parts]), torch.cat(weights)


def adapt(start: Model, task: Task, seen: bool) -> Fitted:
    """Add to both experts a correction that is held near zero, so a small set does not undo what they know.

    A model that has `seen` the training memes would do too well on their folds, so only validation judges it.
    """
    widths = text_widths(start.config.architecture, start.tuned)

    def corrected(variance: float, memes: Features) -> nn.Module:
        head = cast(TwoExperts, deepcopy(start.head))
        freedom = _freedom(memes, widths) * variance**0.5
        correction = logistic(_terms(memes), memes.labels, freedom, offset=head(memes.picture, memes.text))
        for expert in (head.words, head.together):
            expert.weight.add_(correction.weight)
            expert.bias.add_(correction.bias)
        return head

    def fit_with(variance: float) -> Fitted:
        fit_on = partial(corrected, variance)
        return validated(fit_on(task.train), task) if seen else cross_validated(fit_on, task)

    return best_of(_ADAPTING_VARIANCES, fit_with)


def _terms(memes: Features) -> Tensor:
    return TwoExperts.terms(memes.picture, memes.text)


def _freedom(memes: Features, widths: list[int]) -> Tensor:
    side, (hate, *others) = memes.picture.shape[1], widths
    return block_freedom(
        _terms(memes),
        [side, HATE_LOGITS, hate - HATE_LOGITS, *others, side],
        [_PICTURE, _HATE_LOGITS, _HATE_EMBEDDING, *[_OTHER_TEXT] * len(others), _PAIRING],
    )
