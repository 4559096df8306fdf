"""Build `fusion` from nothing: from the labelled memes, and from all that its recipe adds to them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from meme_models.datasets.examples import Example
from meme_models.datasets.features import (
    Features,
    features,
    passage_features,
    prompt_features,
    text_features,
    without_ocr,
)
from meme_models.datasets.layouts import read_layout
from meme_models.datasets.sets import LabelledSet
from meme_models.models.config import Architecture, Calibration, PictureSpec, Symbols, Thresholds
from meme_models.models.features import Encoders
from meme_models.models.views import encoder_view
from meme_models.reading.meme import NO_PICTURE
from meme_models.scoring.signs import symbol_shares
from meme_models.training.calibration import calibrate, calibrated_scores
from meme_models.training.fitting import Fitted
from meme_models.training.fusion import head as fusion
from meme_models.training.fusion.head import adapt_harms
from meme_models.training.fusion.head_examples import drawn_lessons, harm_lessons, head_lessons
from meme_models.training.fusion.tuning_stages import tune
from meme_models.training.recipe import Source, Supplements, SymbolPrompts

_LABELLED, _HARMLESS = "labelled memes", "harmless memes"


@dataclass(frozen=True)
class Built:
    """`fitted` has the held-out logits of the labelled memes."""

    fitted: Fitted
    tuned: dict[str, Tensor]
    calibration: Calibration
    thresholds: Thresholds
    symbols: Symbols
    symbol_prompts: Tensor
    background: dict[str, Tensor]


def halves(examples: Sequence[Example]) -> tuple[list[Example], list[Example]]:
    """For the text encoder, and for the head."""
    return list(examples[::2]), list(examples[1::2])


def build(
    architecture: Architecture, extra: Supplements, data: LabelledSet, root: Path, ocr: str, seed: int
) -> Built:
    ours = halves(data.splits["train"])
    harmless = halves([replace(one, label=0) for one in read_layout(root / extra.harmless_memes)["train"]])
    tuned = tune(architecture, extra, ours[0], harmless[0], root, ocr, seed)

    real = {_LABELLED: ours[1] + data.unleaked("validation"), _HARMLESS: harmless[1]}
    sources = {
        name: fusion.Source(features(architecture, memes, tuned, ocr), [one.digest for one in memes], 1.0)
        for name, memes in real.items()
    }
    for name, lessons in head_lessons(extra.templates, extra.drawn_sentences, root, seed).items():
        drawn = drawn_lessons(lessons, root / extra.templates.data / "pictures", seed)
        rows = passage_features(architecture, [without_ocr(one) for one in drawn], tuned)
        rows = replace(rows, labels=torch.tensor([float(lesson.label) for lesson in lessons]))
        sources[name] = fusion.Source(rows, [one.template or one.text for one in lessons], extra.drawn_weight)

    spec, encoders = architecture.picture_encoder, Encoders(architecture, tuned)
    asked = extra.impressions
    hateful, innocent = (prompt_features(spec, side).mean(dim=0) for side in (asked.hateful, asked.harmless))
    head, logits = fusion.fit(
        sources, encoders.blocks, extra.templates.output, asked.weight * (hateful - innocent)
    )
    harms = harm_lessons(extra, root, seed)
    beside = sources[_HARMLESS].rows.picture[torch.arange(len(harms)) % len(sources[_HARMLESS].rows)]
    texts = text_features(architecture.text_encoders, [lesson.text for lesson in harms], tuned, beside)
    adapt_harms(head.requires_grad_(False), texts, harms)

    labels = {name: source.rows.labels.numpy() for name, source in sources.items()}
    every_logit, every_label = (np.concatenate(list(by_source.values())) for by_source in (logits, labels))
    undisputed = every_label % 1 == 0
    calibration = calibrate(every_logit[undisputed], every_label[undisputed])
    harmless_scores = {
        name: calibrated_scores(logits[name][labels[name] == 0], calibration) for name in sources
    }
    rows = Features.joined([source.rows for source in sources.values()])
    return Built(
        Fitted(head, logits[_LABELLED], labels[_LABELLED]),
        tuned,
        calibration,
        _thresholds(harmless_scores, extra),
        *fit_symbols(spec, extra.symbols, rows.picture),
        {
            "picture": encoders.picture_features([encoder_view(NO_PICTURE, spec.side)]),
            "usual": torch.cat([rows.picture, rows.text], dim=1).mean(dim=0),
        },
    )


def _thresholds(harmless: dict[str, np.ndarray], extra: Supplements) -> Thresholds:
    """The lowest at which no source has more of its harmless rows flagged, or stopped, than its limit."""

    def lowest(limits: dict[Source, float]) -> float:
        return round(max(float(np.quantile(harmless[name], 1 - share)) for name, share in limits.items()), 4)

    review, hateful = sorted(map(lowest, (extra.most_stopped, extra.most_flagged)))
    return Thresholds(review=review, hateful=hateful)


def fit_symbols(spec: PictureSpec, asked: SymbolPrompts, pictures: Tensor) -> tuple[Symbols, Tensor]:
    """`pictures` are the features of training memes, few of which show a symbol."""
    names, described = zip(
        *((name, one) for name, some in asked.symbols.items() for one in some), strict=True
    )
    prompts = prompt_features(spec, [*described, *asked.look_alikes, *asked.ordinary])
    seen_from = symbol_shares(pictures, prompts, len(names)).quantile(1 - asked.false_alarms)
    return Symbols(
        names=names, look_alikes=len(asked.look_alikes), seen_from=round(float(seen_from), 4)
    ), prompts
