"""Verdicts and explanations as HTML, for the page and for a report. Jinja escapes everything it is given."""

from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from meme_models.explaining import drawing, wording
from meme_models.reading.pixels import data_url
from meme_models.scoring.rows import Row
from meme_models.scoring.verdict import verdict_of

if TYPE_CHECKING:
    from meme_models.scoring.scorer import Scorer

_FOLDER = Path(__file__).parent / "templates"
# The start of a report's <head>. Its policy lets the page run no script and fetch nothing.
OFFLINE_HEAD = (
    '<meta charset="utf-8">\n'
    '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
    '<meta http-equiv="Content-Security-Policy" '
    "content=\"default-src 'none'; img-src data:; style-src 'unsafe-inline'\">"
)


def signed(value: float, digits: int = 2) -> str:
    """Write a number with a plus or a minus sign, or as 0 if it rounds to that."""
    return f"{value:+.{digits}f}".replace("-", "\u2212") if round(value, digits) else "0"


_templates = Environment(
    loader=FileSystemLoader(_FOLDER), autoescape=True, undefined=StrictUndefined, trim_blocks=True
)
_templates.filters.update(signed=signed, percent=wording.percent, data_url=data_url)
_templates.globals.update(drawing=drawing, wording=wording, verdict_of=verdict_of, offline_head=OFFLINE_HEAD)


def verdict_html(row: Row, scorer: "Scorer", source: str | None = None, listed: str | None = None) -> str:
    """Give the headline, gauge and reason. `source` is from `wording.source_note`.

    `listed` tells of the verdict in the Score list. It is given when `scorer` is not the list's model.
    """
    return render(
        "verdict.html", row=row, scorer=scorer, source=source, listed=listed, names_model=bool(listed)
    )


def render(template: str, **values: object) -> str:
    """Render one of the templates to HTML."""
    # A file name may hold bytes that are not text.
    return _templates.get_template(template).render(values).encode(errors="replace").decode()


def save_report(report: str, meme_name: str | None, folder: Path) -> Path:
    """Write a report named after the meme's file, with a number if that is taken, and give its path."""
    stem = Path(meme_name or "meme").stem[:60]
    for number in count(1):
        path = folder / (f"{stem}.html" if number == 1 else f"{stem}-{number}.html")
        if not path.exists():
            break
    with path.open("x", encoding="utf-8") as file:
        file.write(report)
    return path
