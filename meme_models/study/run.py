"""Run a study's parts, keep each as it ends, and write the results and the report."""

import importlib
import json
from collections.abc import Collection
from importlib.metadata import version
from pathlib import Path
from typing import Any

from meme_models.common.errors import UsageError
from meme_models.common.settings import settings
from meme_models.common.terminal import say
from meme_models.common.whole_files import atomic_write
from meme_models.datasets.sets import LabelledSet
from meme_models.runtime.cache import cached
from meme_models.study import PARTS
from meme_models.study.inputs import Figures, Skipped, Study, fingerprint, held_out_examples
from meme_models.study.parts.ocr import installed_engines
from meme_models.study.report import report

FORMAT_VERSION = 2
RESULTS_FILE = "results.json"
REPORT_FILE = "report.html"
# A part keeps what shows single memes under this key, so that it can be left out.
SINGLE_MEMES = "single_memes"
_NOT_RUN: Figures = {"status": "skipped", "reason": "It has not been run.", "format_version": FORMAT_VERSION}


def run_study(
    study: Study, output: Path, only: Collection[str] = PARTS, aggregates_only: bool = False
) -> dict[str, Figures]:
    """Run the parts in `only`, and write `results.json` and `report.html` to the output folder.

    Other parts keep the figures that the folder has, marked `kept` if they came from other inputs.
    """
    results = dict.fromkeys(PARTS, _NOT_RUN) | _read_earlier_results(output)
    inputs = {name: fingerprint(study, part.sets) for name, part in PARTS.items()}
    for name, figures in results.items():
        if figures["status"] == "done":
            figures["kept"] = figures["inputs"] != inputs[name]
    output.mkdir(parents=True, exist_ok=True)
    for name in (name for name in PARTS if name in only):
        say(f"Part: {name}")
        results[name] = _run_part(name, study, inputs[name]) | {
            "format_version": FORMAT_VERSION,
            "inputs": inputs[name],
            "kept": False,
            "sets": [_set_summary(data) for data in study.used(PARTS[name].sets)],
            "seed": study.seed,
            "full_precision": settings().full_precision,
        }
        if aggregates_only:
            for figures in results.values():
                figures.pop(SINGLE_MEMES, None)
        _write_text(output / RESULTS_FILE, json.dumps(results, indent=1, allow_nan=False) + "\n")
    _write_text(output / REPORT_FILE, report(results))
    return results


def _run_part(name: str, study: Study, inputs: str) -> Figures:
    """Run one part, or load its figures from the cache, and return them with its status."""

    def compute(_: list[int]) -> list[bytes]:
        return [json.dumps(importlib.import_module(f"{__package__}.parts.{name}").run(study)).encode()]

    asked = {"curve": study.curve_sizes, "fairness": study.hatecheck_sample}.get(name, ())
    options = installed_engines() if name == "ocr" else asked
    key = f"study {FORMAT_VERSION} {version('meme-models')} {name} {inputs} {options}"
    try:
        return {"status": "done", **json.loads(cached(None, [key], compute)[0])}
    except Skipped as reason:
        say(f"Skipped {name}: {reason}")
        return {"status": "skipped", "reason": str(reason)}


def _read_earlier_results(output: Path) -> dict[str, Any]:
    """Load the results that the output folder has, of either format. Refuse another program's files."""
    if not (output / RESULTS_FILE).exists():
        if (output / REPORT_FILE).exists():
            raise UsageError(f"{output / REPORT_FILE} is not from a study. Name another folder.")
        return {}
    try:
        results = json.loads((output / RESULTS_FILE).read_bytes())
        if results and all(
            name in PARTS and part["status"] and part["format_version"] <= FORMAT_VERSION
            for name, part in results.items()
        ):
            return results
    except (ValueError, KeyError, TypeError, AttributeError):
        pass
    raise UsageError(f"{output / RESULTS_FILE} is not from this version's study. Name another folder.")


def _set_summary(data: LabelledSet) -> Figures:
    """Record a set's name, its sizes and its share of label 1, for the results."""
    return {
        "name": data.name,
        "memes": len(data.examples),
        "share_of_label_1": round(sum(one.label for one in data.examples) / len(data.examples), 2),
        "train": len(data.splits["train"]),
        "held_out": len(held_out_examples(data)),
        "held_out_split": data.measured_split,
    }


def _write_text(path: Path, text: str) -> None:
    with atomic_write(path) as file:
        file.write(text.encode(errors="replace"))
