"""From votes to labels.

The model is Dawid and Skene's (1979), with imaginary votes added to each worker's confusion matrix and
to the class shares. Without them, a worker with three votes looks perfect or useless, and a split vote
gets confidence 1.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from meme_models.common.errors import MemeModelsError

MAX_LABELS = 20
# Before any evidence, a worker is taken to have been right twice and wrong once about each class.
RIGHT, WRONG = 2.0, 1.0
TASKS_PER_CLASS = 5.0
ITERATIONS = 30

Vote = tuple[Hashable, Hashable, Hashable]  # task, worker, label


@dataclass(frozen=True)
class Verdict:
    label: Any
    confidence: float


def aggregate(votes: Iterable[Vote], truth: Mapping[Any, Any] | None = None) -> dict[Any, Verdict]:
    """A verdict for each task. A worker's last vote on a task counts. Known `truth` sharpens the weights."""
    latest = {(task, worker): label for task, worker, label in votes}
    counts: dict[Hashable, Counter[Hashable]] = defaultdict(Counter)
    for (task, _), label in latest.items():
        counts[task][label] += 1
    labels = sorted(set(latest.values()), key=str)
    if len(labels) > MAX_LABELS:
        raise MemeModelsError(f"The votes have {len(labels)} different labels; the limit is {MAX_LABELS}")
    if len(labels) < 2:
        return {task: Verdict(labels[0], _ceiling(count, labels[0])) for task, count in counts.items()}

    known = {task: label for task, label in (truth or {}).items() if task in counts and label in labels}
    verdicts = {}
    for task, chances in posteriors(latest, labels, known).items():
        # The model weighs votes; it never picks a label that nobody chose.
        label = max(sorted(counts[task], key=str), key=chances.__getitem__)
        verdicts[task] = Verdict(label, round(min(chances[label], _ceiling(counts[task], label)), 4))
    return verdicts


def posteriors(
    votes: Mapping[tuple[Hashable, Hashable], Hashable],
    labels: Sequence[Hashable],
    truth: Mapping[Hashable, Hashable],
) -> dict[Hashable, dict[Hashable, float]]:
    """Each task's probability of each label. `votes` maps a task and a worker to a label."""
    tasks = _numbered(task for task, _ in votes)
    workers = _numbered(worker for _, worker in votes)
    classes = _numbered(labels)
    size = len(classes)
    task_of, worker_of, said = np.array(
        [(tasks[task], workers[worker], classes[label]) for (task, worker), label in votes.items()]
    ).T
    known = [tasks[task] for task in truth]
    certain = np.eye(size)[[classes[label] for label in truth.values()]]
    imagined = np.where(np.eye(size), RIGHT, WRONG / (size - 1))

    chances = _sums(np.eye(size)[said], task_of, len(tasks))
    chances /= chances.sum(axis=1, keepdims=True)
    chances[known] = certain
    for _ in range(ITERATIONS):
        # confusion[worker, label, class] is the chance that the worker says the label of a task in the class.
        seen = _sums(chances[task_of], worker_of * size + said, len(workers) * size)
        confusion = seen.reshape(-1, size, size) + imagined
        confusion /= confusion.sum(axis=1, keepdims=True)
        shares = chances.sum(axis=0) + TASKS_PER_CLASS
        evidence = np.log(shares) + _sums(np.log(confusion)[worker_of, said], task_of, len(tasks))
        chances = np.exp(evidence - evidence.max(axis=1, keepdims=True))
        chances /= chances.sum(axis=1, keepdims=True)
        chances[known] = certain
    return {
        task: dict(zip(labels, row, strict=True)) for task, row in zip(tasks, chances.tolist(), strict=True)
    }


def _sums(rows: np.ndarray, groups: np.ndarray, count: int) -> np.ndarray:
    return np.column_stack([np.bincount(groups, column, count) for column in rows.T])


def _numbered(names: Iterable[Hashable]) -> dict[Hashable, int]:
    return {name: number for number, name in enumerate(dict.fromkeys(names))}


def _ceiling(count: Counter[Hashable], label: Hashable) -> float:
    """The model takes workers to be independent, which people reading one joke are not.

    So confidence is capped by the raw votes: 0.94 for 3 to 0, 0.81 for 2 to 1, 0.88 for 4 to 1.
    """
    against = count.total() - count[label]
    return 1 - (against + 0.5) / (2 * (count.total() + 1))


def alpha(units: Iterable[Iterable[Hashable]]) -> float | None:
    """Krippendorff's alpha over each unit's labels. None until two labels occur in units with two votes."""
    pairable = [labels for labels in map(list, units) if len(labels) > 1]
    if len({label for labels in pairable for label in labels}) < 2:
        return None

    from nltk.metrics.agreement import AnnotationTask

    # Alpha does not depend on who gave a label, so a label's place in its unit stands for the coder.
    ratings = [
        (coder, unit, label) for unit, labels in enumerate(pairable) for coder, label in enumerate(labels)
    ]
    return round(AnnotationTask(ratings).alpha(), 4)


def chosen_by_half(choices: Iterable[Iterable[str]]) -> list[str]:
    """Where several answers are allowed: those that at least half of the people gave."""
    sets = [set(chosen) for chosen in choices]
    counts = Counter(name for chosen in sets for name in chosen)
    return sorted(name for name, count in counts.items() if 2 * count >= len(sets))


def most_common(values: Iterable[str | None]) -> str | None:
    counts = Counter(value for value in values if value is not None)
    return max(sorted(counts), key=counts.__getitem__, default=None)
