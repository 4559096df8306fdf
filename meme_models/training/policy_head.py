"""Fit a head for a question other than hate on `fusion`'s features, and fit any policy's details."""

import re
from collections.abc import Sequence
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from meme_models.datasets.examples import Example
from meme_models.datasets.features import Features, prompt_features
from meme_models.evaluation.metrics import MIN_PER_CLASS, auroc, minority_count
from meme_models.models.config import Blocks, PictureSpec
from meme_models.models.heads import Paired, PolicyHead
from meme_models.models.model import Model
from meme_models.policies import Detail, Policy
from meme_models.policies.policy import names_in
from meme_models.training.fitting import Fitted, Task, block_scales, cross_validated, fit_logistic

ZERO_SHOT, HATE_MODEL = "the encoders' zero-shot reading of its guidelines", "the hate model"
# The prior variance of the logit that comes from the picture, the words, the hate logit, and its targets.
_SHARES = {ZERO_SHOT: [4.0, 4.0, 0.0, 0.0], HATE_MODEL: [4.0, 4.0, 0.5, 2.0]}
_ZERO_SHOT_SHARE = 1.0
# Leaning on the hate model brings its flags on every other kind of hate, so it must gain more than noise.
_MIN_AUROC_GAIN = 0.01
_MAX_PROMPTS = 64
_DETAIL_SHARE = 8.0
# So that a choice which everyone or nobody took gets a finite logit.
_SMOOTHING = 0.01


def fit_policy_head(start: Model, policy: Policy, task: Task) -> tuple[Fitted, str]:
    """Fit a ridge logistic regression for a policy, and say what it started from.

    That is the hate model too, if cross-validation shows a gain, and otherwise the guidelines alone.
    """
    direction = _zero_shot_direction(start.config.architecture.picture_encoder, policy)

    def fit(shares: list[float], memes: Features) -> nn.Module:
        head = PolicyHead(start.config.blocks).requires_grad_(False)
        head.hate.load_state_dict(start.head.state_dict())
        columns = torch.cat(
            [head.columns(memes.picture, memes.text), memes.picture @ direction[:, None]], dim=1
        )
        scales = block_scales(columns, [*head.widths, 1], [*shares, _ZERO_SHOT_SHARE])
        layer = fit_logistic(columns, memes.labels, scales)
        head.linear.load_state_dict({"weight": layer.weight[:, :-1], "bias": layer.bias})
        head.linear.weight[0, : len(direction)] += layer.weight[0, -1] * direction
        return head

    fits = {name: cross_validated(partial(fit, shares), task) for name, shares in _SHARES.items()}
    aurocs = {name: auroc(fitted.labels, fitted.logits) for name, fitted in fits.items()}
    can_tell = minority_count(fits[ZERO_SHOT].labels) >= MIN_PER_CLASS
    chosen = (
        HATE_MODEL if can_tell and aurocs[HATE_MODEL] - aurocs[ZERO_SHOT] >= _MIN_AUROC_GAIN else ZERO_SHOT
    )
    return fits[chosen], chosen


def _zero_shot_direction(spec: PictureSpec, policy: Policy) -> Tensor:
    """Give the way from any meme to one that the policy describes, for SigLIP, which reads lettering too."""
    sentences = re.split(r"(?<=[.!?])\s+|\n\s*\n", policy.guidelines)[:_MAX_PROMPTS]
    prompts = ["a meme", f"a meme that is {policy.positive}", *(" ".join(one.split()) for one in sentences)]
    plain, positive, *described = prompt_features(spec, prompts)
    return normalize(positive - plain + torch.stack(described).mean(dim=0), dim=0)


def languages_learnt(start: Model, head: Paired, memes: Features) -> tuple[str, ...]:
    """List the languages of each text encoder that had enough of these memes.

    What one encoder learns is nothing to another, which would clear a meme whatever its words.
    """
    labels, specs = memes.labels.numpy(), start.config.architecture.text_encoders
    counts = [minority_count(labels[read]) for read in head.readers(memes.text).T.numpy()]
    encoder_of = {language: at for at, spec in enumerate(specs) for language in spec.languages}
    enough = min(MIN_PER_CLASS, max(counts))
    return tuple(one for one in start.config.languages if counts[encoder_of.get(one, 0)] >= enough)


def fit_details(
    details: Sequence[Detail], blocks: Blocks, memes: Features, examples: Sequence[Example]
) -> dict[str, Tensor]:
    """Fit a logistic regression for each choice, on the memes that answer its detail, as `Model.details`."""
    fitted = {}
    for detail in details:
        answers = [set(names_in(one.details.get(detail.id))) & detail.choices.keys() for one in examples]
        if not (rows := [at for at, names in enumerate(answers) if names]):
            continue
        columns = memes[rows].columns
        scales = block_scales(memes.columns, list(blocks.sizes), [_DETAIL_SHARE] * 2)
        chosen = torch.tensor([[float(name in answers[at]) for at in rows] for name in detail.choices])
        layers = [fit_logistic(columns, one.clamp(_SMOOTHING, 1 - _SMOOTHING), scales) for one in chosen]
        fitted[detail.id] = torch.stack([torch.cat([layer.weight[0], layer.bias]) for layer in layers])
    return fitted
