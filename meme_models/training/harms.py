"""Learn whom memes attack, and how."""

from collections.abc import Collection, Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, normalize

from meme_models.models.heads import Paired
from meme_models.models.labels import ATTACKS, TARGETS
from meme_models.training.examples import Example
from meme_models.training.lessons import Lesson
from meme_models.training.logistic import minimise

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
