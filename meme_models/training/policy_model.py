"""Fit a model for a question other than hate, and fit any policy's details. Both are logistic regressions."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import cast

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from meme_models.datasets.examples import Example
from meme_models.datasets.features import Features, prompt_features
from meme_models.evaluation.metrics import MIN_PER_CLASS, auroc, minority_count
from meme_models.models.config import Architecture, Blocks, EncoderSpec, PictureSpec
from meme_models.models.encoders.origins import SENTENCE_ENCODER, pinned
from meme_models.models.heads import BothLinear, Paired
from meme_models.models.model import Model
from meme_models.policies import Detail, Policy
from meme_models.policies.policy import names_in
from meme_models.training.fitting import Fitted, Task, block_scales, cross_validated, fit_logistic

# The prior variance of the logit that comes from each encoder, and from the zero-shot reading.
_ENCODER_SHARE, _ZERO_SHOT_SHARE, _DETAIL_SHARE = 4.0, 1.0, 8.0
_MAX_PROMPTS = 64
# So that a choice which everyone or nobody took gets a finite logit.
_SMOOTHING = 0.01


@dataclass(frozen=True)
class PolicyFit:
    """A head for a policy, the `architecture` that it needs, and the `task` with that one's features."""

    fitted: Fitted
    architecture: Architecture
    task: Task
    uses_hate_model: bool


def with_sentence_encoder(start: Architecture) -> Architecture:
    """Add a general text encoder to the hate model's, which have forgotten much of what is not hate."""
    sentences = pinned(EncoderSpec(kind="sentence-text", name=SENTENCE_ENCODER))
    return start.model_copy(
        update={"text_encoders": (*start.text_encoders, sentences), "head": "both-linear"}
    )


def fit_policy(start: Model, policy: Policy, task: Task) -> PolicyFit:
    """Fit a head on the features of `with_sentence_encoder`, from a zero-shot reading of the policy.

    The hate model's text encoders are kept only if cross-validation shows that they help.
    """
    whole, hate_width = with_sentence_encoder(start.config.architecture), start.config.blocks.sizes[1]
    direction = _zero_shot_direction(whole.picture_encoder, policy)

    def fit(text_widths: list[int], memes: Features) -> nn.Module:
        columns = torch.cat([memes.columns, memes.picture @ direction[:, None]], dim=1)
        widths = [len(direction), *text_widths]
        scales = block_scales(columns, [*widths, 1], [*[_ENCODER_SHARE] * len(widths), _ZERO_SHOT_SHARE])
        layer = fit_logistic(columns, memes.labels, scales)
        weight = layer.weight[:, :-1].clone()
        weight[0, : len(direction)] += layer.weight[0, -1] * direction
        layer.weight = nn.Parameter(weight, requires_grad=False)
        return BothLinear(layer)

    def candidate(uses_hate_model: bool) -> PolicyFit:
        first = 0 if uses_hate_model else hate_width
        train, validation = (replace(one, text=one.text[:, first:]) for one in (task.train, task.validation))
        own = replace(task, train=train, validation=validation)
        fit_head = partial(fit, [hate_width - first, task.train.text.shape[1] - hate_width])
        # Labels are few, so the head that is kept learns from the validation memes too.
        fitted = replace(cross_validated(fit_head, own), head=fit_head(Features.joined([train, validation])))
        encoders = whole.text_encoders[0 if uses_hate_model else -1 :]
        return PolicyFit(fitted, whole.model_copy(update={"text_encoders": encoders}), own, uses_hate_model)

    plain = candidate(False)
    if minority_count(plain.fitted.labels) < MIN_PER_CLASS:
        return plain
    return max(plain, candidate(True), key=lambda one: auroc(one.fitted.labels, one.fitted.logits))


def _zero_shot_direction(spec: PictureSpec, policy: Policy) -> Tensor:
    """Give the way from any meme to one that the policy describes, for SigLIP, which reads lettering too."""
    sentences = re.split(r"(?<=[.!?])\s+|\n\s*\n", policy.guidelines)[:_MAX_PROMPTS]
    prompts = ["a meme", f"a meme that is {policy.positive}", *(" ".join(one.split()) for one in sentences)]
    plain, positive, *described = prompt_features(spec, prompts)
    return normalize(positive - plain + torch.stack(described).mean(dim=0), dim=0)


def languages_learnt(start: Model, memes: Features) -> tuple[str, ...]:
    """List the languages of each of `start`'s text encoders that read enough of these memes.

    On any other, a head and its thresholds are untried, and could clear a meme whatever its words.
    """
    labels, specs = memes.labels.numpy(), start.config.architecture.text_encoders
    readers = cast(Paired, start.head).readers(memes.text[:, : start.config.blocks.sizes[1]])
    counts = [minority_count(labels[read]) for read in readers.T.numpy()]
    encoder_of = {language: at for at, spec in enumerate(specs) for language in spec.languages}
    enough = min(MIN_PER_CLASS, max(counts))
    return tuple(one for one in start.config.languages if counts[encoder_of.get(one, 0)] >= enough)


def fit_details(
    details: Sequence[Detail], blocks: Blocks, memes: Features, examples: Sequence[Example]
) -> dict[str, Tensor]:
    """Fit each choice on the memes that answer its detail, and give the result as `Model.details`."""
    (picture, text), sentence = blocks.sizes, blocks.text.get("sentence-embedding", 0)
    fitted = {}
    for detail in details:
        answers = [set(names_in(one.details.get(detail.id))) & detail.choices.keys() for one in examples]
        if not (rows := [at for at, names in enumerate(answers) if names]):
            continue
        columns = memes[rows].columns
        scales = block_scales(memes.columns, [picture, text - sentence, sentence], [_DETAIL_SHARE] * 3)
        chosen = torch.tensor([[float(name in answers[at]) for at in rows] for name in detail.choices])
        layers = [fit_logistic(columns, one.clamp(_SMOOTHING, 1 - _SMOOTHING), scales) for one in chosen]
        fitted[detail.id] = torch.stack([torch.cat([layer.weight[0], layer.bias]) for layer in layers])
    return fitted
