"""Format results as tables and sentences, for a terminal or a notebook."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from jinja2 import Template

from meme_models.common.terminal import aligned, escape_controls
from meme_models.evaluation.metrics import format_estimate
from meme_models.evaluation.predictions import Comparison, in_words, measure_rows
from meme_models.policies import Policy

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


def measures_table(title: str, columns: Iterable[tuple[str, Mapping[str, Any]]], policy: Policy) -> Table:
    """Build the table of metrics, from a heading and a result of `measure` for each column."""
    headings, results = zip(*columns, strict=True)
    return Table(title, ["", *headings], measure_rows(results, policy))


def thresholds_table(title: str, results: Sequence[Mapping[str, Any]], policy: Policy) -> Table:
    """Build the table of recall, false positive rate and precision at each threshold."""
    rates = {
        "recall": "{positive} caught",
        "false_positive_rate": "{others} caught",
        "precision": "Precision",
    }
    rows = []
    for result in results:
        threshold = f"{result['threshold']:.2f}" + (f" ({result['starts']})" if result["starts"] else "")
        rows.append([threshold, *(format_estimate(result[key], as_percent=True) for key in rates)])
    return Table(title, ["Score from", *(in_words(heading, policy) for heading in rates.values())], rows)


def targets_table(title: str, results: Sequence[Mapping[str, Any]], policy: Policy) -> Table:
    """Build the table of AUROC and verdict rates for each choice of the first detail."""
    targets = ["Target" if policy.is_hate else "Choice", *(result["target"] for result in results)]
    measures = measure_rows(
        results, policy, ("auroc", "hateful_flagged", "hateful_cleared", "harmless_flagged")
    )
    headings, *rows = zip(targets, *measures, strict=True)
    return Table(title, headings, rows)


def comparison_parts(comparison: Comparison, headings: Sequence[str], policy: Policy) -> list[Part]:
    """Build a comparison's table, if it has measures, and the sentences under it."""
    if not comparison.measures:
        return [*comparison.lines()]
    columns = zip(headings, comparison.measures, strict=True)
    return [measures_table("{} beside {}".format(*comparison.names), columns, policy), *comparison.lines()]


def opinion_parts(ours: Mapping[str, Any], second: Mapping[str, Any], policy: Policy) -> list[Part]:
    """Build the table of our model, a second opinion alone and the cascade, and the sentences under it."""
    columns = {"Ours": ours, "The opinion alone": second["alone"], "The cascade": second["cascade"]}
    title = f"With a second opinion from {second['model']}"
    parts: list[Part] = [
        measures_table(title, ((name, one) for name, one in columns.items() if one), policy),
        f"The cascade sends {format_estimate(second['sent'], as_percent=True)}. To measure "
        "the opinion alone, all memes were sent. It may have been trained on any public meme.",
    ]
    if count := second["unanswered"]:
        parts.append(
            f"{count:,} got no answer. The opinion alone lacks them, and in the cascade ours stands."
        )
    return parts


def as_text(parts: Iterable[Part]) -> str:
    """Render tables and sentences as plain text, with control characters escaped."""
    return "\n\n".join(
        escape_controls(part)
        if isinstance(part, str)
        else "\n".join([escape_controls(part.title), *aligned(part.headings, part.rows)])
        for part in parts
    )


def as_html(parts: Iterable[Part]) -> str:
    """Render tables and sentences as escaped HTML, for a notebook."""
    return Template(_HTML, autoescape=True, finalize=escape_controls).render(parts=parts)
