"""A study's results as one self-contained page: the findings, and each part behind a click."""

import importlib
from collections.abc import Mapping, Sequence

from jinja2 import ChoiceLoader, Environment, PackageLoader

from meme_models.evaluation import metrics
from meme_models.explaining.report import OFFLINE_HEAD
from meme_models.study import PARTS, findings
from meme_models.study.blocks import Block, Table
from meme_models.study.inputs import Figures

_MARKS = {
    findings.HELD: ("held", "\N{CHECK MARK}"),
    findings.IN_PART: ("in-part", "\N{CIRCLE WITH LEFT HALF BLACK}"),
    findings.FAILED: ("failed", "\N{BALLOT X}"),
    findings.UNCLEAR: ("unclear", "?"),
    findings.UNTESTED: ("untested", "\N{EN DASH}"),
}


def report(results: Mapping[str, Figures]) -> str:
    """Render a study's results as one self-contained HTML page."""
    loader = ChoiceLoader([PackageLoader("meme_models.study"), PackageLoader("meme_models.explaining")])
    templates = Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    found = findings.findings(results)
    return templates.get_template("report.html").render(
        offline_head=OFFLINE_HEAD,
        findings=found,
        marks=_MARKS,
        judging=[findings.RULE, _gaps_table(found)],
        sets=_inputs_tables(results),
        sections=[(name, part.title, section(name, results[name])) for name, part in PARTS.items()],
    )


def section(name: str, figures: Figures) -> list[Block]:
    """Build the blocks of one part's section of the report, or a note that it was skipped."""
    if figures["status"] == "skipped":
        return [f"Skipped. {figures['reason']}"]
    blocks = importlib.import_module(f"{__package__}.parts.{name}").section(figures)
    return [f"Run on {_set_names(name, figures)}. {_run_settings(figures)}.", *blocks]


def _gaps_table(found: Sequence[findings.Finding]) -> Table:
    """Tabulate the measured gaps on which each finding's verdict rests."""
    rows = [
        ["" if at else one.claim.words, name, metrics.format_estimate(gap)]
        for one in found
        for at, (name, gap) in enumerate(one.gaps.items())
    ]
    return Table("The gaps behind each verdict", ["Finding", "Gap", "Size"], rows)


def _inputs_tables(results: Mapping[str, Figures]) -> list[Table]:
    """Tabulate each finished part's inputs, and each set's sizes: twice if an earlier run's differed."""
    done = {name: figures for name, figures in results.items() if figures["status"] == "done"}
    runs = [[PARTS[name].title, _set_names(name, got), _run_settings(got)] for name, got in done.items()]
    sets = dict.fromkeys(
        (
            data["name"] + (", in an earlier run" if figures["kept"] else ""),
            f"{data['memes']:,}",
            f"{data['share_of_label_1']:.0%}",
            f"{data['train']:,}",
            f"{data['held_out']:,} ({data['held_out_split']})",
        )
        for figures in done.values()
        for data in figures.get("sets", ())
    )
    return [
        Table("What each part was run on", ["Part", "Sets", "How"], runs),
        Table("The sets", ["Set", "Memes", "Label 1", "Train split", "Held out, without copies"], list(sets)),
    ]


def _set_names(name: str, figures: Figures) -> str:
    """List the sets that a part was run on, as text."""
    if PARTS[name].sets == "none":
        return "test sentences"
    return ", ".join(data["name"] for data in figures.get("sets", ())) or "sets that were not recorded"


def _run_settings(figures: Figures) -> str:
    """Describe a part's seed and precision, and whether its figures are kept from an earlier run."""
    if figures["format_version"] == 1:
        return "Kept from release 0.1.0, with its OCR and its models"
    kept = "Kept from a run with other memes, models or settings: seed" if figures["kept"] else "Seed"
    return f"{kept} {figures['seed']}{', full precision' if figures['full_precision'] else ''}"
