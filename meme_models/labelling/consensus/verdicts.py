"""From votes to labels.

The model is Dawid and Skene's (1979), with a Dirichlet prior on each worker's confusion matrix and on the
class shares. Without it, a worker with three votes looks perfect or useless, and a split vote gets confidence
1. crowd-kit takes a prior for the first step only, which the later steps wash out.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from meme_models.common.errors import MemeModelsError

MAX_LABELS = 20
# Before any evidence, a worker is taken to have been right twice and wrong once about each class.
PRIOR_RIGHT, PRIOR_WRONG = 2.0, 1.0
PRIOR_TASKS_PER_CLASS = 5.0
ITERATIONS = 30

Vote = tuple[Hashable, Hashable, Hashable]  # task, worker, label


@dataclass(frozen=True)
class Verdict:
    label: Any
    confidence: float


def aggregate(votes: Iterable[Vote], truth: Mapping[Any, Any] | None = None) -> dict[Any, Verdict]:
    """Give each task a label and a confidence from its votes. Known `truth` sharpens the workers' weights."""
    latest = {(task, worker): label for task, worker, label in votes}  # A worker's last vote counts.
    counts: dict[Hashable, Counter[Hashable]] = defaultdict(Counter)
    for (task, _), label in latest.items():
        counts[task][label] += 1
    labels = sorted(set(latest.values()), key=str)
    if len(labels) > MAX_LABELS:
        raise MemeModelsError(f"The votes have {len(labels)} different labels; the limit is {MAX_LABELS}")
    if len(labels) < 2:
        return {task: Verdict(labels[0], _confidence_cap(count, labels[0])) for task, count in counts.items()}

    known = {task: label for task, label in (truth or {}).items() if task in counts and label in labels}
    verdicts = {}
    for task, posterior in _dawid_skene(latest, labels, known).items():
        # The model weighs votes; it never picks a label that nobody chose.
        label = max(sorted(counts[task], key=str), key=posterior.__getitem__)
        verdicts[task] = Verdict(label, round(min(posterior[label], _confidence_cap(counts[task], label)), 4))
    return verdicts


def _dawid_skene(
    votes: dict[tuple[Hashable, Hashable], Hashable], labels: list[Hashable], truth: dict[Hashable, Hashable]
) -> dict[Hashable, dict[Hashable, float]]:
    """Fit the model by EM and return each task's label probabilities. `votes` is by task and worker."""
    tasks = _indices(task for task, _ in votes)
    workers = _indices(worker for _, worker in votes)
    classes = _indices(labels)
    size = len(classes)
    task_of, worker_of, label_of = np.array(
        [(tasks[task], workers[worker], classes[label]) for (task, worker), label in votes.items()]
    ).T
    known = [tasks[task] for task in truth]
    certain = np.eye(size)[[classes[label] for label in truth.values()]]
    prior = np.where(np.eye(size), PRIOR_RIGHT, PRIOR_WRONG / (size - 1))

    posterior = _sum_by_group(np.eye(size)[label_of], task_of, len(tasks))
    posterior /= posterior.sum(axis=1, keepdims=True)
    posterior[known] = certain
    for _ in range(ITERATIONS):
        # confusion[worker, label, class] is the chance that the worker says the label of a task in the class.
        seen = _sum_by_group(posterior[task_of], worker_of * size + label_of, len(workers) * size)
        confusion = seen.reshape(-1, size, size) + prior
        confusion /= confusion.sum(axis=1, keepdims=True)
        shares = posterior.sum(axis=0) + PRIOR_TASKS_PER_CLASS
        evidence = np.log(shares) + _sum_by_group(np.log(confusion)[worker_of, label_of], task_of, len(tasks))
        posterior = np.exp(evidence - evidence.max(axis=1, keepdims=True))
        posterior /= posterior.sum(axis=1, keepdims=True)
        posterior[known] = certain
    return {
        task: dict(zip(labels, row, strict=True)) for task, row in zip(tasks, posterior.tolist(), strict=True)
    }


def _sum_by_group(rows: np.ndarray, groups: np.ndarray, count: int) -> np.ndarray:
    """Sum the rows that share a group index, giving one row for each of `count` groups."""
    return np.column_stack([np.bincount(groups, column, count) for column in rows.T])


def _indices(names: Iterable[Hashable]) -> dict[Hashable, int]:
    """Number the distinct names from 0, in order of first appearance."""
    return {name: number for number, name in enumerate(dict.fromkeys(names))}


def _confidence_cap(count: Counter[Hashable], label: Hashable) -> float:
    """Cap confidence by the raw votes: 0.94 for 3 to 0, 0.81 for 2 to 1, 0.88 for 4 to 1.

    The model takes workers to be independent, which people reading one joke are not.
    """
    against = count.total() - count[label]
    return 1 - (against + 0.5) / (2 * (count.total() + 1))
