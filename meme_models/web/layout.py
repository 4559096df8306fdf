"""Lay out the page's tabs. Each tab's body is an HTML template or a custom element, driven by a script.

Gradio's own picture components would copy each meme into a cache on disk that anyone can fetch from.
"""

import os
from importlib.resources import files
from pathlib import Path

import gradio as gr
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from meme_models import explaining
from meme_models.common.examples import FLAGGED, TITLES, example_paths
from meme_models.explaining.wording import VERDICTS
from meme_models.reading.ocr import ENGINES
from meme_models.reading.ocr.filters import FILTERS
from meme_models.sources.files import MAX_BYTES
from meme_models.web.inference.models import ServedModels
from meme_models.web.inference.options import MAX_CAPTION_LENGTH
from meme_models.web.server import gradio_adapter

_HERE = Path(__file__).parent
_STATIC = _HERE / "static"
MAX_LISTED = 500
_STYLESHEETS = [
    Path(explaining.__file__).parent / "templates" / "explanation.css",
    _STATIC / "shared" / "panels.css",
    _STATIC / "shared" / "gradio.css",
]
_templates = Environment(
    loader=FileSystemLoader(_HERE / "templates"), autoescape=True, undefined=StrictUndefined
)


def add_tabs(served: ServedModels) -> None:
    """Add the masthead and the five tabs to the `gr.Blocks` that is being built."""
    _panel("masthead")
    with gr.Tabs():
        with gr.Tab("Score", id="score"):
            _panel(
                "score",
                examples={path.name: TITLES[path.name] for path in example_paths()},
                flagged_example=FLAGGED,
                verdicts=VERDICTS,
                other_models=served.others,
                trained_on=served.trained_on,
                languages=served.languages,
                max_bytes=MAX_BYTES,
                max_caption=MAX_CAPTION_LENGTH,
                max_listed=MAX_LISTED,
            )
        with gr.Tab("Inspect", id="inspect"):
            _panel(
                "inspect",
                models=served.about,
                engines=ENGINES,
                filters=FILTERS,
                max_caption=MAX_CAPTION_LENGTH,
            )
        with gr.Tab("Label", id="label"):
            # The button turns Gradio's OAuth on. Off a Space it would sign everyone in as the operator.
            # It is hidden, since the tabs have their own buttons, which know when a session has been ended.
            if gradio_adapter.on_space() and os.environ.get("OAUTH_CLIENT_ID"):
                gr.LoginButton(visible=False)
            _html("<meme-label></meme-label>")
        with gr.Tab("Manage", id="manage"):
            _html("<meme-manage></meme-manage>")
        with gr.Tab("Study", id="study"):
            report = (files("meme_models.study") / "shipped" / "report.html").read_text(encoding="utf-8")
            _html(report[report.index("<article") : report.index("</body>")])


def _panel(name: str, **values: object) -> None:
    """Add the template `templates/NAME.html` to the page, and run `start` of `static/NAME/main.js` on it."""
    script = f"new URL('page/static/{name}/main.js', document.baseURI)"
    markup = _templates.get_template(f"{name}.html").render(values)
    _html(markup, f"import({script}).then((module) => module.start(element));")


def _html(markup: str, script: str | None = None) -> None:
    """Add HTML to the page, without Gradio's default styles and script."""
    gr.HTML(markup, js_on_load=script, apply_default_css=False)


def page_head() -> str:
    """Give the styles and the script for the page's `<head>`.

    Passed as `css`, the styles would be rewritten by Gradio, which drops some rules. The script loads
    with the page, so that a browser resends its pending votes whichever tab is open.
    """
    styles = "".join(path.read_text(encoding="utf-8") for path in _STYLESHEETS)
    return f'<style>{styles}</style><script type="module" src="page/static/labelling/main.js"></script>'
