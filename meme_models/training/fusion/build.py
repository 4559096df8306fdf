"""Build `fusion` from nothing: from the labelled memes, and from all that its recipe adds to them."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from meme_models.datasets.features import Features, features, prompt_features
from meme_models.datasets.layouts import read_layout
from meme_models.datasets.sets import LabelledSet
from meme_models.models.config import ModelConfig, PictureSpec, Symbols, Thresholds, labels_for
from meme_models.models.contract import PassageInput
from meme_models.models.encoders.features import Encoders
from meme_models.models.heads import symbol_shares
from meme_models.models.model import Model
from meme_models.runtime.cache import disk_cache
from meme_models.training.calibration import calibrate, calibrated_scores
from meme_models.training.fitting import Fitted
from meme_models.training.fusion.head import SourceRows, adapt_harms, fit_head
from meme_models.training.fusion.text_examples import draw_captions, harm_examples, head_captions
from meme_models.training.fusion.text_tuning import tune_text_encoder
from meme_models.training.recipe import Recipe, Source, Supplements, SymbolPrompts

_LABELLED, _HARMLESS = "labelled memes", "harmless memes"


def build_fusion(
    recipe: Recipe, extra: Supplements, data: LabelledSet, root: Path, ocr: str, seed: int
) -> tuple[Model, Fitted]:
    """Train `fusion` from nothing: tune its text encoder, fit and calibrate its head, and set thresholds.

    Return the model, and its held-out logits for the labelled memes.
    """
    architecture, labelled = recipe.architecture, data.splits["train"]
    harmless = [replace(meme, label=0) for meme in read_layout(root / extra.harmless_memes)["train"]]
    # Half of the real memes tune the text encoder, and the other half fit the head.
    tuned = tune_text_encoder(architecture, extra, labelled[::2], harmless[::2], root, ocr, seed)

    real = {_LABELLED: labelled[1::2] + data.unleaked("validation"), _HARMLESS: harmless[1::2]}
    sources = {
        name: SourceRows(features(architecture, memes, tuned, ocr), [meme.digest for meme in memes], 1.0)
        for name, memes in real.items()
    }
    for name, captions in head_captions(extra, root, seed).items():
        drawn = draw_captions(captions, root / extra.templates.data / "pictures", seed)
        rows = features(architecture, [replace(row, skips_ocr=True) for row in drawn], tuned)
        rows = replace(rows, labels=torch.tensor([float(caption.label) for caption in captions]))
        sources[name] = SourceRows(rows, [row.template or row.text for row in captions], extra.drawn_weight)

    spec, encoders = architecture.picture_encoder, Encoders(architecture, tuned)
    looks = extra.impressions
    hateful, innocent = (prompt_features(spec, side).mean(dim=0) for side in (looks.hateful, looks.harmless))
    impression = looks.weight * (hateful - innocent)
    head, logits = fit_head(sources, encoders.blocks, extra.templates.output, impression)
    harms = harm_examples(extra, root, seed)
    pictures = sources[_HARMLESS].rows.picture[torch.arange(len(harms)) % len(sources[_HARMLESS].rows)]
    with disk_cache():
        texts = encoders.text_features([caption.text for caption in harms], pictures)
    adapt_harms(head.requires_grad_(False), texts, harms)

    labels = {name: source.rows.labels.numpy() for name, source in sources.items()}
    every_logit, every_label = (np.concatenate(list(by_source.values())) for by_source in (logits, labels))
    undisputed = every_label % 1 == 0
    calibration = calibrate(every_logit[undisputed], every_label[undisputed])
    harmless_scores = {
        name: calibrated_scores(logits[name][labels[name] == 0], calibration) for name in sources
    }
    rows = Features.joined([source.rows for source in sources.values()])
    symbols, symbol_prompts = fit_symbols(spec, extra.symbols, rows.picture)
    config = ModelConfig(
        name=recipe.name,
        architecture=architecture,
        labels=labels_for(architecture.head),
        blocks=encoders.blocks,
        calibration=calibration,
        thresholds=_lowest_thresholds(harmless_scores, extra),
        symbols=symbols,
        trained_on=f"{data.description}, {extra.description}.",
        training_set_digest=data.digest,
    )
    background = {
        "picture": Encoders(architecture.unquantised).picture_features([PassageInput("")]),
        "usual": rows.columns.mean(dim=0),
    }
    fitted = Fitted(head, logits[_LABELLED], labels[_LABELLED])
    return Model(config, head, tuned, background, symbol_prompts), fitted


def _lowest_thresholds(harmless: dict[str, np.ndarray], extra: Supplements) -> Thresholds:
    """Find the lowest thresholds that flag and stop no more of each source's harmless rows than allowed."""

    def lowest_threshold(limits: dict[Source, float]) -> float:
        return round(max(float(np.quantile(harmless[name], 1 - share)) for name, share in limits.items()), 4)

    review, hateful = sorted(map(lowest_threshold, (extra.most_stopped, extra.most_flagged)))
    return Thresholds(review=review, hateful=hateful)


def fit_symbols(spec: PictureSpec, prompts: SymbolPrompts, pictures: Tensor) -> tuple[Symbols, Tensor]:
    """Encode the hate symbols' prompts, and set their threshold so that few training `pictures` reach it.

    Detection is zero-shot: no picture of a symbol is trained on.
    """
    names = tuple(name for name, texts in prompts.symbols.items() for _ in texts)
    described = [text for texts in prompts.symbols.values() for text in texts]
    encoded = prompt_features(spec, [*described, *prompts.look_alikes, *prompts.ordinary])
    threshold = symbol_shares(pictures, encoded, len(names)).quantile(1 - prompts.false_alarms)
    symbols = Symbols(names=names, look_alikes=len(prompts.look_alikes), seen_from=round(float(threshold), 4))
    return symbols, encoded
