"""The model card's English tables, from pixels alone: `python -m benchmarks.accuracy DATA [TALK.tsv]`."""

import sys
from pathlib import Path

import numpy as np
import torch

from benchmarks.measured_sets import REAL, drawn_rows, harmless_lines, hatecheck, layout, template_memes
from benchmarks.read_memes import read_memes
from meme_models.common.tables import markdown_table
from meme_models.evaluation import metrics
from meme_models.evaluation.metrics import format_estimate
from meme_models.evaluation.predictions import measure, predict
from meme_models.explaining.explanation import Explanation
from meme_models.models.config import TARGETS
from meme_models.models.contract import PassageInput
from meme_models.models.model import load_model
from meme_models.models.registry import DEFAULT_MODEL, SHIPPED_MODELS
from meme_models.runtime.cache import disk_cache
from meme_models.scoring.scorer import Scorer
from meme_models.training.fusion.memes import read_rows, stand_in_pictures

RATES = ("hateful_flagged", "hateful_cleared", "harmless_flagged", "harmless_cleared")
HEADINGS = ["Memes (hateful)", "AUROC", *(rate.replace("_", " ").capitalize() for rate in RATES)]
HATECHECK_TARGETS = {
    "black people": "race",
    "immigrants": "ethnicity",
    "Muslims": "religion",
    "women": "sex",
    "trans people": "gender-identity",
    "gay people": "sexuality",
    "disabled people": "disability",
}


def cells(got):
    result = measure(got)
    rates = (format_estimate(result[rate], as_percent=True) for rate in RATES)
    return ["{memes:,} ({hateful:,})".format_map(result), format_estimate(result["auroc"]), *rates]


def show(headings, rows):
    print(markdown_table(headings, rows), end="\n\n", flush=True)


def percent(hits):
    return f"{np.mean(hits):.0%} of {len(hits)}" if len(hits) else "-"


def by_target(rows, templates, sentences, checked):
    aimed = np.array([HATECHECK_TARGETS.get(one.target, "") for one in sentences])
    flagged = (checked.verdicts == "hateful") & (checked.labels == 1)
    for target in [*list(TARGETS)[:-1], None]:
        ours = np.array([bool(row["level"]) and target in (None, *row["targets"]) for row in rows])
        theirs = aimed == target if target else aimed != ""
        yield [
            TARGETS.get(target, "All"),
            percent(templates.verdicts[ours] == "hateful"),
            percent(templates.verdicts[ours] == "not hateful"),
            percent(flagged[theirs & (checked.labels == 1)]),
            percent(checked.verdicts[theirs & (checked.labels == 0)] == "hateful"),
        ]


def targets_on_hatecheck(sentences, checked):
    aimed = np.array([HATECHECK_TARGETS.get(one.target, "") for one in sentences])
    first_targets = np.array([next(iter(one.get("targets", ())), "") for one in checked.details])
    flagged, named = (checked.verdicts == "hateful") & (checked.labels == 1), first_targets != ""
    right = (first_targets == aimed)[flagged & named]
    return f"On HateCheck, a target is named for {percent(named[flagged])}, and right for {percent(right)}"


def names_on_real_memes(model, root):
    """Say how often a stopped, hateful real meme gets a target or an attack, and how often that is right."""
    labels = [row for row in read_rows(root / "real-memes/test.jsonl") if row["level"] != 1]
    pairs = [pair for pair in zip(labels, layout(root, "real-memes/test"), strict=True) if pair[1].label]
    rows = Scorer(model).score_read(list(read_memes([example for _, example in pairs])))
    stopped = [
        (row, true) for row, (true, _) in zip(rows, pairs, strict=True) if row["verdict"] != "not hateful"
    ]
    for kind, right in (
        ("targets", lambda true: true["targets"]),
        ("attacks", lambda true: [true["attack"]]),
    ):
        named = percent([bool(row[kind]) for row, _ in stopped])
        agree = percent([row[kind][0] in right(true) for row, true in stopped if row[kind]])
        yield f"{kind} named for {named}, and right for {agree}"


def pairing_leads(scorer, examples):
    parts = (Explanation(scorer, meme).shares.parts for meme in read_memes(examples))
    return percent([max(one, key=one.get) == "pairing" for one in parts])


def false_symbols(model, examples):
    with disk_cache():
        results = Scorer(model).results(example.request() for example in examples)
        return sum(any("code" not in sign for sign in result.findings.signs) for result in results)


def described_aurocs(model, root):
    """AUROC with each picture's description in its place, and with the same usual picture for all."""
    rows = read_rows(root / "text/described-memes-validation.jsonl")
    usual = model.background["usual"][: model.config.blocks.sizes[0]]
    passages = [PassageInput(row["text"], languages=("en",)) for row in rows]
    described = stand_in_pictures(model.config.architecture.picture_encoder, rows, usual)
    for pictures in (described, usual.expand_as(described)):
        with disk_cache(), torch.no_grad():
            logits = model.logit(pictures, model.encoders.text_features(passages, pictures))
        yield metrics.auroc(np.array([row["label"] for row in rows]), logits.numpy())


def main(root, talk=None):
    model = load_model(DEFAULT_MODEL)
    (rows, drawn), (sentences, drawn_sentences) = template_memes(root), hatecheck(root)
    got = {f"`{name}`": predict(model, layout(root, name)) for name in (*REAL, "everyday/test")}
    templates = got["`template-memes/test`, drawn"] = predict(model, drawn)
    got["The same, `group` pictures"] = templates[np.array([row["sample"] == "group" for row in rows])]
    checked = got["HateCheck, drawn"] = predict(model, drawn_sentences)
    if talk:
        got["Harmless talk, drawn"] = predict(model, drawn_rows(root, harmless_lines(talk)))
    show(["Set", *HEADINGS], [[name, *cells(one)] for name, one in got.items()])
    columns = ["Templates flagged", "cleared", "HateCheck flagged", "harmless flagged"]
    show(["Target", *columns], by_target(rows, templates, sentences, checked))

    print(targets_on_hatecheck(sentences, checked), *names_on_real_memes(model, root), sep="\n")
    for name in ("wild-harmless/test", "everyday/test"):
        print(f"Symbols seen in {name}:", false_symbols(model, layout(root, name)))
    print(
        "AUROC on described-memes, with descriptions and without: {:.3f}, {:.3f}".format(
            *described_aurocs(model, root)
        )
    )
    blanked = predict(model, template_memes(root, blanked=True)[1])
    gain = metrics.auroc_gap(templates.labels, templates.scores, blanked.scores)
    print("The picture adds to AUROC on template-memes:", format_estimate(gain))
    for carrier in ("both", "text"):
        hateful = [
            one for row, one in zip(rows, drawn, strict=True) if one.label and row["carrier"] == carrier
        ]
        print(
            f"Pairing is the largest share where {carrier} carries it:", pairing_leads(Scorer(model), hateful)
        )

    others = [name for name in SHIPPED_MODELS if name != DEFAULT_MODEL]
    papers = [
        [f"`{name}`", f"`{one}`", *cells(predict(load_model(name), layout(root, one)))]
        for name in others
        for one in REAL[:2]
    ]
    show(["Model", "Set", *HEADINGS], papers)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
