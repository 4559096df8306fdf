"""Results as tables and sentences, which a terminal prints and a notebook draws."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from jinja2 import Template

from meme_models.common.terminal import aligned, escape_controls
from meme_models.evaluation.comparison import Comparison
from meme_models.evaluation.metrics import format_estimate
from meme_models.evaluation.predictions import measure_rows

# It has no style sheet, so it takes the notebook's look. The classes keep MathJax away from a `$`.
_HTML = """\
<div class="tex2jax_ignore mathjax_ignore" style="overflow-x: auto">
{% for part in parts %}{% if part is string %}<p>{{ part }}</p>
{% else %}<p><b>{{ part.title }}</b></p>
<table><thead><tr>{% for cell in part.headings %}<th>{{ cell }}</th>{% endfor %}</tr></thead><tbody>
{% for row in part.rows %}<tr>{% for cell in row %}<td>{{ cell }}</td>{% endfor %}</tr>
{% endfor %}</tbody></table>
{% endif %}{% endfor %}</div>"""


class Table(NamedTuple):
    title: str
    headings: Sequence[str]
    rows: Sequence[Sequence[str]]


Part = Table | str


def measures_table(title: str, columns: Iterable[tuple[str, Mapping[str, Any]]]) -> Table:
    headings, results = zip(*columns, strict=True)
    return Table(title, ["", *headings], measure_rows(results))


def thresholds_table(title: str, results: Sequence[Mapping[str, Any]]) -> Table:
    rows = [
        [
            f"{one['threshold']:.2f}" + (f" ({one['starts']})" if one["starts"] else ""),
            *(
                format_estimate(one[key], as_percent=True)
                for key in ("recall", "false_positive_rate", "precision")
            ),
        ]
        for one in results
    ]
    return Table(title, ["Score from", "Hateful caught", "Harmless caught", "Precision"], rows)


def targets_table(title: str, results: Sequence[Mapping[str, Any]]) -> Table:
    rates = {
        "hateful_flagged": "Hateful, flagged",
        "hateful_cleared": "Hateful, cleared",
        "harmless_flagged": "Harmless, flagged",
    }
    rows = [
        [
            one["target"],
            "{memes:,} ({hateful:,})".format_map(one),
            format_estimate(one["auroc"]),
            *(format_estimate(one[key], as_percent=True) for key in rates),
        ]
        for one in results
    ]
    return Table(title, ["Target", "Memes (hateful)", "AUROC", *rates.values()], rows)


def comparison_parts(comparison: Comparison, headings: Sequence[str]) -> list[Part]:
    if not comparison.measures:
        return [*comparison.lines()]
    columns = zip(headings, comparison.measures, strict=True)
    return [measures_table("{} beside {}".format(*comparison.names), columns), *comparison.lines()]


def as_text(parts: Iterable[Part]) -> str:
    """Safe to print."""
    blocks = [escape_controls(part) if isinstance(part, str) else _text_of(part) for part in parts]
    return "\n\n".join(blocks)


def _text_of(table: Table) -> str:
    return "\n".join([escape_controls(table.title), *aligned(table.headings, table.rows)])


def as_html(parts: Iterable[Part]) -> str:
    return Template(_HTML, autoescape=True, finalize=escape_controls).render(parts=parts)
