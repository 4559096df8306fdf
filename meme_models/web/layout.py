"""A tab's body is a template that a script brings to life.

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
_STYLESHEETS = [
    Path(explaining.__file__).parent / "templates" / "explanation.css",
    _STATIC / "shared" / "panels.css",
    _STATIC / "shared" / "gradio.css",
]
_templates = Environment(
    loader=FileSystemLoader(_HERE / "templates"), autoescape=True, undefined=StrictUndefined
)


def panel(name: str, **values: object) -> None:
    """Show `templates/NAME.html`, and pass its element to `start` of `static/NAME/main.js`."""
    script = f"new URL('page/static/{name}/main.js', document.baseURI)"
    gr.HTML(
        _templates.get_template(f"{name}.html").render(values),
        js_on_load=f"import({script}).then((module) => module.start(element));",
        apply_default_css=False,
    )


def stylesheet() -> str:
    """For the page's head. Passed as `css`, Gradio would rewrite its selectors and drop some rules."""
    return f"<style>{''.join(path.read_text(encoding='utf-8') for path in _STYLESHEETS)}</style>"


MAX_LISTED = 500


def score_tab(served: ServedModels) -> None:
    with gr.Tab("Score", id="score"):
        panel(
            "score",
            examples={path.name: TITLES[path.name] for path in example_paths()},
            flagged_example=FLAGGED,
            verdicts=VERDICTS,
            other_models=served.others,
            trained_on=served.trained_on,
            max_bytes=MAX_BYTES,
            max_caption=MAX_CAPTION_LENGTH,
            max_listed=MAX_LISTED,
        )


def inspect_tab(served: ServedModels) -> None:
    with gr.Tab("Inspect", id="inspect"):
        panel(
            "inspect", models=served.about, engines=ENGINES, filters=FILTERS, max_caption=MAX_CAPTION_LENGTH
        )


# Loaded with the page, so that a browser resends its pending votes whichever tab is open.
LABELLING_HEAD = '<script type="module" src="page/static/labelling/main.js"></script>'


def add_labelling_tabs() -> None:
    with gr.Tab("Label", id="label"):
        # The button is what turns Gradio's OAuth on. Off a Space it would sign everyone in as the operator.
        # It is hidden, since the tabs have their own buttons, which know when a session has been ended.
        if gradio_adapter.on_space() and os.environ.get("OAUTH_CLIENT_ID"):
            gr.LoginButton(visible=False)
        gr.HTML("<meme-label></meme-label>", js_on_load=None, apply_default_css=False)
    with gr.Tab("Manage", id="manage"):
        gr.HTML("<meme-manage></meme-manage>", js_on_load=None, apply_default_css=False)


def study_tab() -> None:
    page = (files("meme_models.study") / "shipped" / "report.html").read_text(encoding="utf-8")
    with gr.Tab("Study", id="study"):
        gr.HTML(
            page[page.index("<article") : page.index("</body>")], apply_default_css=False, js_on_load=None
        )
