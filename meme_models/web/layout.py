"""Lay out the page's tabs. Each tab's body is an HTML template or a custom element, driven by a script.

Gradio's own picture components would copy each meme into a cache on disk that anyone can fetch from.
"""

import os
from importlib.resources import files
from pathlib import Path

import gradio as gr
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from meme_models import explaining
from meme_models.common.examples import DEMO, DEMO_FLAGGED, FLAGGED, TITLES, example_paths
from meme_models.common.settings import OpinionSettings
from meme_models.explaining.wording import verdicts
from meme_models.reading.ocr import ENGINES
from meme_models.reading.ocr.filters import FILTERS
from meme_models.sources.files import MAX_BYTES, MAX_CLIP_BYTES
from meme_models.web.inference.models import ServedModels
from meme_models.web.inference.options import MAX_CAPTION_LENGTH
from meme_models.web.server import gradio_adapter

_HERE = Path(__file__).parent
_STATIC = _HERE / "static"
MAX_LISTED = 500
_REPORT_STYLES = Path(explaining.__file__).parent / "templates"
_STYLESHEETS = [
    _REPORT_STYLES / "tokens.css",
    _REPORT_STYLES / "explanation.css",
    _STATIC / "shared" / "controls.css",
    _STATIC / "shared" / "panels.css",
    _STATIC / "score" / "first_screen.css",
    _STATIC / "shared" / "gradio.css",
]
_NOT_LOADED = (
    '<div class="mm"><p role="alert" class="mm-status" data-kind="error">'
    "Part of this page did not load. Reload it.</p></div>"
)
_templates = Environment(
    loader=FileSystemLoader(_HERE / "templates"), autoescape=True, undefined=StrictUndefined
)


def add_tabs(served: ServedModels, opinion: OpinionSettings | None = None) -> None:
    """Add the masthead and the tabs to the `gr.Blocks` that is being built. Study is about hate alone."""
    policy = served.policy
    examples = [path.name for path in example_paths() if policy.is_hate or path.name != FLAGGED]
    _panel("masthead")
    with gr.Tabs():
        with gr.Tab("Score", id="score"):
            _panel(
                "score",
                examples={name: TITLES[name] for name in examples},
                flagged_example=FLAGGED,
                demo=DEMO,
                flagged_in_demo=DEMO_FLAGGED,
                policy=policy,
                opinion=opinion,
                is_trained=served.is_trained,
                verdicts=verdicts(policy),
                details=" ".join(detail.id for detail in policy.predicted_details),
                trained_on=served.trained_on,
                languages=served.languages,
                max_bytes=MAX_BYTES,
                max_clip_bytes=MAX_CLIP_BYTES,
                max_caption=MAX_CAPTION_LENGTH,
                max_listed=MAX_LISTED,
            )
        with gr.Tab("Inspect", id="inspect"):
            _panel(
                "inspect",
                models=served.about,
                other_models=served.others,
                engines=ENGINES,
                filters=FILTERS,
                max_caption=MAX_CAPTION_LENGTH,
            )
        with gr.Tab("Label", id="label"):
            # The button turns Gradio's OAuth on. Off a Space it would sign everyone in as the operator.
            # It is hidden, since the header has its own, which knows when a session has been ended.
            if gradio_adapter.on_space() and os.environ.get("OAUTH_CLIENT_ID"):
                gr.LoginButton(visible=False)
            _html('<div class="mm"><meme-label></meme-label></div>', _start_script("labelling"))
        if policy.is_hate:
            with gr.Tab("Study", id="study"):
                report = (files("meme_models.study") / "shipped" / "report.html").read_text(encoding="utf-8")
                _html(f'<div class="mm">{report[report.index("<article") : report.index("</body>")]}</div>')
        # Last, since its button is hidden from all but owners.
        with gr.Tab("Manage", id="manage", elem_id="manage"):
            _html('<div class="mm"><meme-manage></meme-manage></div>', _start_script("labelling"))


def page_theme() -> gr.themes.Base:
    """Give Gradio's own parts, such as the tab bar, the page's colours and type."""
    # The system's fonts: the theme's own would be fetched from a third party.
    theme = gr.themes.Base(primary_hue="indigo", font=["system-ui", "sans-serif"], font_mono=["monospace"])
    return theme.set(
        color_accent="light-dark(#3d3fc4, #a9adff)",
        body_background_fill="#f8f9fb",
        body_background_fill_dark="#12151c",
        body_text_color_subdued="#555d6b",
        body_text_color_subdued_dark="#aab1be",
        section_header_text_size="1rem",
        section_header_text_weight="550",
    )


def _panel(name: str, **values: object) -> None:
    """Add the template `templates/NAME.html` to the page, and run `start` of `static/NAME/main.js` on it."""
    _html(_templates.get_template(f"{name}.html").render(values), _start_script(name))


def _start_script(name: str) -> str:
    """Give a script that loads `static/NAME/main.js` and runs its `start`, or says that it did not load."""
    address = f"new URL('page/static/{name}/main.js', document.baseURI)"
    tell = f"console.error(error); element.insertAdjacentHTML('afterbegin', `{_NOT_LOADED}`);"
    return f"import({address}).then((module) => module.start?.(element), (error) => {{ {tell} }});"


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
