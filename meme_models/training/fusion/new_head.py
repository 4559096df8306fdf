"""Fit `fusion`'s head from nothing, a text encoder's part at a time, and set its thresholds."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from scipy.special import logit
from sklearn.model_selection import GroupKFold
from torch import Tensor

from meme_models.datasets.features import Features
from meme_models.models.config import Blocks, Calibration, Thresholds
from meme_models.models.heads import Paired
from meme_models.training.calibration import calibrate, calibrated_scores
from meme_models.training.fitting import FOLDS, block_scales, fit_logistic
from meme_models.training.fusion.supplements import MEME_OUTPUT, Limits
from meme_models.training.fusion.text_examples import HARMLESS_BELOW, HATEFUL_FROM

# The prior variance of the logit that comes from each kind of feature. With more for the last two, a head
# learns how each source looks, and does worse on memes from any other.
_SHARES = {"judgement": 4.0, "impression": 1.0, "picture": 0.15, "embedding": 0.3}
# Taken off the mean of a text encoder's logits, so that words decide alone only where all see hate.
_WORDS_MARGIN = 1.5


@dataclass(frozen=True)
class SourceRows:
    """The training rows from one source, and their weight. Rows in the same group are held out together."""

    rows: Features
    groups: list[str]
    weight: float


@dataclass(frozen=True)
class Part:
    """One text encoder's part of the head: the `weights` and `biases` of its logits for meme and for words.

    `logits` and `labels` hold each source's out-of-fold results.
    """

    weights: Tensor
    biases: Tensor
    logits: dict[str, np.ndarray]
    labels: dict[str, np.ndarray]

    def cuts(self, limits: Mapping[str, Limits]) -> np.ndarray:
        """Find the lowest logits to stop and to flag from that keep every source within its limits."""
        harmless = {name: self.logits[name][self.labels[name] < HARMLESS_BELOW] for name in limits}
        cuts = [
            np.quantile(harmless[name], [1 - most.stopped, 1 - most.flagged]) for name, most in limits.items()
        ]
        return np.sort(np.max(cuts, axis=0))

    def undisputed(self, sources: Iterable[str]) -> tuple[np.ndarray, np.ndarray]:
        """Give the logits of these sources' plainly harmless and plainly hateful rows, and their labels."""
        logits, labels = np.concatenate([[self.logits[name], self.labels[name]] for name in sources], axis=1)
        kept = (labels < HARMLESS_BELOW) | (labels >= HATEFUL_FROM)
        return logits[kept], labels[kept].round()


def fit_part(sources: Mapping[str, SourceRows], blocks: Blocks, encoder: int, impression: Tensor) -> Part:
    """Fit a logistic regression on one text encoder's features and the picture's.

    The text encoder's logit for memes, and the picture's features along the direction `impression`, each get
    a column of their own with a wide prior.
    """
    rows = Features.joined([source.rows for source in sources.values()])
    weights = torch.cat([torch.full([len(source.rows)], source.weight) for source in sources.values()])
    picture, text = torch.eye(sum(blocks.sizes)).split(list(blocks.sizes), dim=1)
    suffix = f"-{encoder + 1}" if encoder else ""
    logits, embedding = (
        text[:, blocks.text_columns(name + suffix)] for name in ("hate-logits", "hate-embedding")
    )
    mixing = torch.cat([logits[:, [MEME_OUTPUT]], picture @ impression[:, None], picture, embedding], dim=1)
    columns = rows.columns @ mixing
    scales = block_scales(columns, [1, 1, picture.shape[1], embedding.shape[1]], list(_SHARES.values()))

    def fit(kept: np.ndarray) -> tuple[Tensor, Tensor]:
        layer = fit_logistic(columns[kept], rows.labels[kept], scales, weights[kept])
        both = torch.stack([mixing @ layer.weight[0], logits.mean(dim=1)])
        return both, torch.tensor([layer.bias.item(), -_WORDS_MARGIN])

    held_out = np.empty(len(rows))
    groups = [group for source in sources.values() for group in source.groups]
    for fit_rows, held_rows in GroupKFold(FOLDS).split(held_out, groups=groups):
        held_out[held_rows] = torch.nn.functional.linear(rows.columns[held_rows], *fit(fit_rows)).amax(dim=1)
    ends = np.cumsum([len(source.rows) for source in sources.values()])
    by_source = dict(zip(sources, np.split(held_out, ends[:-1]), strict=True))
    labels = {name: source.rows.labels.numpy() for name, source in sources.items()}
    return Part(*fit(np.arange(len(rows))), by_source, labels)


def join_parts(
    parts: Sequence[Part], limits: Sequence[Mapping[str, Limits]], blocks: Blocks
) -> tuple[Paired, Calibration, Thresholds]:
    """Make one head of the parts, calibrated on the first.

    The others are scaled and shifted, so that one pair of thresholds keeps each within its own limits.
    """
    first, head = parts[0], Paired(blocks).requires_grad_(False)
    wanted = first.cuts(limits[0])
    for index, (part, own_limits) in enumerate(zip(parts, limits, strict=True)):
        own = part.cuts(own_limits)
        scale = float(np.ptp(wanted) / np.ptp(own)) if np.ptp(own) and np.ptp(wanted) else 1.0
        for layer, weight, bias in zip((head.meme, head.words), part.weights, part.biases, strict=True):
            layer.weight[index], layer.bias[index] = scale * weight, scale * (bias - own[0]) + wanted[0]
    fitted = calibrate(*first.undisputed(first.logits))
    # A score is the chance of hate at even odds, since the sources' share of it is arbitrary.
    calibration = Calibration(slope=fitted.slope, intercept=fitted.intercept - logit(fitted.hateful_share))
    review, hateful = calibrated_scores(wanted, calibration).round(4).tolist()
    return head, calibration, Thresholds(review=review, hateful=hateful)
