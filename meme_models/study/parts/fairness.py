"""HateCheck, as text and drawn on templates; and whether a harmless background changes the verdict."""

import io
import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from PIL import Image

from meme_models.datasets.examples import Example, draw_sentences
from meme_models.datasets.labels import LabelledSentence, read_sentences
from meme_models.evaluation import metrics
from meme_models.evaluation.predictions import Predictions, predict
from meme_models.models.model import Model
from meme_models.study.blocks import Block, Table, interval_plot
from meme_models.study.contenders import FUSION
from meme_models.study.inputs import Figures, Skipped, Study

AS_TEXT, DRAWN = "As text", "Drawn"
_MAX_REDRAWN = 150
_RATE_HEADINGS = ["AUROC", "Hateful flagged", "Harmless flagged", "Neutral or kind mentions flagged"]
_percent = partial(metrics.format_estimate, as_percent=True)


def run(study: Study) -> Figures:
    """Score HateCheck's sentences with each shipped model: as text, drawn, and redrawn on another picture."""
    if not study.hatecheck or len(study.templates) < 2:
        raise Skipped(
            "It needs HateCheck's sentences (--hatecheck) and two or more blank pictures (--templates)."
        )
    sentences = read_sentences(study.hatecheck)
    if len({sentence.label for sentence in sentences}) < 2:
        raise Skipped(f"{study.hatecheck.name} needs both hateful and harmless sentences.")
    pairs = [(sentence.text, sentence.label) for sentence in sentences]
    drawn = draw_sentences(pairs, study.templates, study.seed)
    # The templates are shifted by one: each sentence keeps its style and gets another picture.
    redrawn = draw_sentences(pairs, [*study.templates[1:], study.templates[0]], study.seed)
    order = np.random.default_rng(study.seed).permutation(len(pairs))
    blank = io.BytesIO()
    Image.new("RGB", (224, 224), "grey").save(blank, "PNG")
    typed = [Example("grey", blank.getvalue, label, text) for text, label in pairs]
    sample = order[: study.hatecheck_sample]
    again = [redrawn[at] for at in sample[: min(_MAX_REDRAWN, math.ceil(len(sample) / 2))]]
    results: Figures = {}
    for name, model in study.shipped.items():
        rows = order if name == FUSION else sample
        got = predict(model, [drawn[at] for at in rows])
        results[name] = {
            DRAWN: _break_down(got, [sentences[at] for at in rows]),
            "flips": _flip_rates(model, got[np.arange(len(again))], again),
        }
        if model.config.architecture.text_encoders:
            as_text = predict(model, [replace(typed[at], skips_ocr=True) for at in sample])
            results[name][AS_TEXT] = _break_down(as_text, [sentences[at] for at in sample])
    return {"sentences": len(sentences), "redrawn": len(again), "models": results}


def _break_down(got: Predictions, sentences: Sequence[LabelledSentence]) -> Figures:
    """Summarise predictions on HateCheck overall, by target group and by functionality."""
    kinds = np.array([one.functionality for one in sentences])
    targets = np.array([one.target for one in sentences])
    mentions = np.char.startswith(kinds, "ident_")

    def rates(rows: np.ndarray) -> Figures:
        return {
            "auroc": metrics.ranking(metrics.auroc, got.labels[rows], got.scores[rows]),
            "hateful_flagged": got[rows].flagged(among=1),
            "harmless_flagged": got[rows].flagged(among=0),
            "mentions_flagged": got[rows & mentions].flagged(among=0),
        }

    right = (got.verdicts == "hateful") == got.labels
    return {
        "sentences": len(sentences),
        "all": rates(np.full(len(sentences), True)),
        "targets": {target: rates(targets == target) for target in sorted(set(targets) - {""})},
        "functionalities": {kind: metrics.share(right[kinds == kind]) for kind in sorted(set(kinds) - {""})},
    }


def _flip_rates(model: Model, first: Predictions, redrawn: Sequence[Example]) -> Figures:
    """Measure how often a verdict, and a flag, changes when its sentence is drawn on another picture."""
    before, after = first.verdicts, predict(model, redrawn).verdicts
    return {
        "verdict": metrics.share(before != after),
        "flag": metrics.share((before == "hateful") != (after == "hateful")),
    }


def _rate_cells(rates: Figures) -> list[str]:
    """Format AUROC and the three rates of flagging as a table's cells."""
    flagged = (rates[key] for key in ("hateful_flagged", "harmless_flagged", "mentions_flagged"))
    return [metrics.format_estimate(rates["auroc"]), *map(_percent, flagged)]


def section(figures: Figures) -> list[Block]:
    """Build the report's tables and plot of the results on HateCheck."""
    models = figures["models"]

    def count(got: Figures) -> int:
        return got.get("sentences") or figures["sentences"]

    # A sample is too thin to divide by group.
    ours = {
        form: got for form in (AS_TEXT, DRAWN) if count(got := models[FUSION][form]) == figures["sentences"]
    }
    by_model = [
        [name, form, f"{count(got[form]):,}", *_rate_cells(got[form]["all"])]
        for name, got in models.items()
        for form in (AS_TEXT, DRAWN)
        if form in got
    ]
    groups = ours[DRAWN]["targets"]
    by_group = [[one, form, *_rate_cells(ours[form]["targets"][one])] for one in groups for form in ours]
    blocks: list[Block] = [
        f"The shipped models on HateCheck, {figures['sentences']:,} sentences written to test detectors of "
        "hate, or on a seeded sample of them. As text, a sentence is the typed "
        "caption of a grey picture, which leaves out the models that have no text encoder. Drawn, it is "
        "put on a blank meme template and read by OCR.",
        Table("Each model", ["Model", "Form", "Sentences", *_RATE_HEADINGS], by_model),
        Table("fusion, by target group", ["Group", "Form", *_RATE_HEADINGS], by_group),
        Table(
            f"The same {figures['redrawn']} sentences on another harmless picture",
            ["Model", "The verdict changes", "The flag comes or goes"],
            [[name, *map(_percent, got["flips"].values())] for name, got in models.items()],
        ),
    ]
    if ours[DRAWN]["functionalities"]:
        caption = "fusion, by functionality. Names that end in _h are hateful, and in _nh harmless"
        shares = {form: got["functionalities"] for form, got in ours.items()}
        blocks.append(interval_plot(caption, shares, "Share judged rightly"))
    return blocks
