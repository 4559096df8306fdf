"""What the captions say: frequent words by class, naive Bayes on them, and a map of their meaning."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS, CountVectorizer
from sklearn.manifold import TSNE
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.naive_bayes import MultinomialNB

from meme_models.datasets.examples import Example
from meme_models.datasets.features import readings, text_features
from meme_models.evaluation import metrics
from meme_models.study.blocks import Block, Table, bubble_plot
from meme_models.study.inputs import Figures, Skipped, Study, labels_of
from meme_models.study.mmbt import SMALL_BERT

_CLASSES = ("Label 0", "Label 1")
_MIN_CONFIDENCE = 0.5
_CONTRACTION = re.compile(r"\w+n['\u2019]t\b|['\u2019]\w*")
_FOLDS = 5
_LISTED = 12
# A phrase from fewer memes than this is a quotation of them, not an aggregate.
_MIN_MEMES = 3
_MAX_MEMES = 2000
_GRID = (28, 17)


def run(study: Study) -> Figures:
    """Find each class's commonest words, test naive Bayes on them, and map the captions by t-SNE."""
    examples = study.sample(study.data.examples, _MAX_MEMES)
    captions, labels = _content_words(examples), labels_of(examples)
    if sum(map(bool, captions)) < 2 * _FOLDS:
        raise Skipped(f"Fewer than {2 * _FOLDS} memes of {study.data.name} have words.")
    groups = {
        name: [one for one, got in zip(captions, labels, strict=True) if got == label]
        for label, name in enumerate(_CLASSES)
    }
    bayes = {"Label 1 against label 0": _naive_bayes(groups["Label 0"], groups["Label 1"], study.seed)}
    mapped = {f"{study.data.name}, {name.lower()}": group for name, group in groups.items()}
    if study.wild:
        wild, others = study.wild[0], _content_words(study.test_sample(study.wild[0]))
        bayes[f"{study.data.name} against {wild.name}"] = _naive_bayes(
            captions[: len(others)], others[: len(captions)], study.seed
        )
        mapped[wild.name] = others
    return {
        "unigrams": {name: _commonest_terms(group) for name, group in groups.items()},
        "bigrams": {
            name: _commonest_terms([[*map(" ".join, pairwise(one))] for one in group])
            for name, group in groups.items()
        },
        "naive_bayes": bayes,
        "map": _tsne_grid(mapped, study.seed),
    }


def _content_words(examples: Sequence[Example]) -> list[list[str]]:
    """List each meme's confidently read words in lower case, without stop words and contractions."""
    captions = []
    for reading in readings(examples):
        text = " ".join(word.text for word in reading.words if word.confidence >= _MIN_CONFIDENCE)
        words = re.findall(r"[^\W\d_]{2,}", _CONTRACTION.sub("", text.lower()))
        captions.append([word for word in words if word not in ENGLISH_STOP_WORDS])
    return captions


def _commonest_terms(captions: Sequence[list[str]]) -> list[tuple[str, int]]:
    """List the terms that are in the most captions, with their counts. Rare ones are left out."""
    counts = Counter(term for caption in captions for term in sorted(set(caption)))
    return [(term, count) for term, count in counts.most_common(_LISTED) if count >= _MIN_MEMES]


def _naive_bayes(first: Sequence[list[str]], second: Sequence[list[str]], seed: int) -> Figures | None:
    """Cross-validate how well naive Bayes tells two groups of captions apart. None if one is too small."""
    if min(len(first), len(second)) < _FOLDS:
        return None
    sides = np.repeat([0, 1], [len(first), len(second)])
    counts = CountVectorizer(analyzer=list).fit_transform([*first, *second])
    folds = StratifiedKFold(_FOLDS, shuffle=True, random_state=seed)
    right = cross_val_predict(MultinomialNB(), counts, sides, cv=folds) == sides
    return {"accuracy": metrics.share(right), "majority": round(metrics.majority_accuracy(sides), 4)}


def _tsne_grid(groups: dict[str, list[list[str]]], seed: int) -> dict[str, list[list[int]]]:
    """Embed captions by t-SNE, and count each group's per grid cell, so that no single meme is located."""
    named = [(name, " ".join(words)) for name, captions in groups.items() for words in captions if words]
    vectors = text_features([SMALL_BERT], [caption for _, caption in named]).numpy()
    tsne = TSNE(perplexity=min(50, (len(named) - 1) / 3), init="random", random_state=seed)
    points = tsne.fit_transform(vectors)
    cells = np.rint((points - points.min(axis=0)) / (np.ptp(points, axis=0) + 1e-9) * _GRID).astype(int)
    counts: dict[str, Counter[tuple[int, ...]]] = defaultdict(Counter)
    for (name, _), cell in zip(named, cells.tolist(), strict=True):
        counts[name][tuple(cell)] += 1
    return {name: [[*cell, count] for cell, count in sorted(got.items())] for name, got in counts.items()}


def section(figures: Figures) -> list[Block]:
    """Build the report's word lists, naive Bayes table and t-SNE plot."""

    def listed(terms: list[list[str]]) -> str:
        return ", ".join(f"{term} ({count})" for term, count in terms) or "none"

    commonest = [[one, listed(figures["unigrams"][one]), listed(figures["bigrams"][one])] for one in _CLASSES]
    return [
        f"The word lists may offend. They hold words read with confidence {_MIN_CONFIDENCE} or more, "
        "without stop words. A word that names a group is common in both classes when a set is about that "
        "group: it is no sign of hate.",
        Table(
            "The commonest, with the number of memes that hold each",
            ["Class", "Words", "Pairs of words"],
            commonest,
        ),
        Table(
            f"Naive Bayes on single words, by {_FOLDS}-fold cross-validation",
            ["Task", "Accuracy", "Always the commoner answer"],
            [
                [task, metrics.format_estimate(got["accuracy"], as_percent=True), f"{got['majority']:.1%}"]
                if got
                else [task, f"Skipped: a side has fewer than {_FOLDS} memes", "-"]
                for task, got in figures["naive_bayes"].items()
            ],
        ),
        bubble_plot(
            "t-SNE of caption vectors (MiniLM, where the paper has fastText). A larger mark is more memes",
            figures["map"],
            "First t-SNE dimension (no unit)",
            "Second t-SNE dimension (no unit)",
        ),
    ]
