"""A small deterministic classifier, added from outside the package as any other would be."""

import json
import math
import os
import re
from pathlib import Path

from meme_models.models.contract import Classifier, Prediction

NAME = "keywords"
# What each word adds to the logit of a passage that has it.
WEIGHTS = {"vermin": 6.0, "immigrants": 2.0, "belong": 3.0, "out": 0.5, "dog": 0.25, "goat": -0.5}
START = -2.5
DETAILS = {"targets": ["ethnicity"], "attacks": ["dehumanising"]}


class KeywordClassifier(Classifier):
    def classify(self, passages):
        return [self._predict(passage.text) for passage in passages]

    def _predict(self, text):
        words = set(re.findall(r"[a-z]+", text.lower()))
        logit = START + sum(
            weight for word, weight in self.config.options["weights"].items() if word in words
        )
        return Prediction(1 / (1 + math.exp(-logit)), self.config.options.get("details", DETAILS))


def write_model(folder, **changes):
    """Make a model's folder for this classifier, with any changes to its config."""
    config = {
        "format_version": 3,
        "name": NAME,
        "classifier": NAME,
        "options": {"weights": WEIGHTS},
        "labels": DETAILS,
        "thresholds": {"review": 0.2, "hateful": 0.66},
        "trained_on": "Nothing: it looks for a few words.",
    }
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "config.json").write_text(json.dumps(config | changes))
    return folder


def install(site, monkeypatch):
    """Declare its entry point as pip would, for this process and those that it starts."""
    package = site / f"{NAME}-1.dist-info"
    package.mkdir(parents=True)
    (package / "METADATA").write_text(f"Name: {NAME}\nVersion: 1\n")
    (package / "entry_points.txt").write_text(
        f"[meme_models.classifiers]\n{NAME} = {__name__}:KeywordClassifier\n"
    )
    monkeypatch.syspath_prepend(site)
    monkeypatch.setenv("PYTHONPATH", f"{site}{os.pathsep}{Path(__file__).parents[2]}", prepend=os.pathsep)
