"""What a new release of Gradio may move. Each failure names the thing, and the file that relies on it."""

import asyncio
import contextvars
import gc
import re
import threading
from contextlib import closing
from pathlib import Path

import gradio as gr
import httpx
import pytest
from fastapi.routing import iter_route_contexts
from gradio_client import utils as client_utils
from playwright.sync_api import expect
from starlette.requests import Request

import meme_models.web
from meme_models.common.refusals import Refused
from meme_models.web.server import gradio_adapter
from tests.support.server import free_port

WEB = Path(meme_models.web.__file__).parent
MOVED = f"Gradio {gr.__version__} has moved or changed"

# Gradio's routes, with * for a parameter. Those in UNGUARDED are outside the gate.
UNGUARDED = """/ /openapi.json /logout /svelte/* /config /static/* /assets/* /favicon.ico /theme.css
    /robots.txt /pwa_icon /pwa_icon/* /manifest.json /monitoring /monitoring/summary /monitoring/*
    /gradio_api/upload"""
ALLOWED = """user login_check app_id info openapi.json reset heartbeat/* call/* call/*/* call/v2/* call/v2/*/*
    queue/join queue/data queue/status cancel startup-events theme.css"""
CLOSED = """deep_link token dev/reload runs run-history/connect run-history/disconnect run-history/buckets
    run-history/records run-history/records/*/*/assets/* custom_component/*/*/*/* proxy=* file=* file/*
    stream/* stream/*/close stream/*/*/*/playlist.m3u8 stream/*/*/*/*.* stream/*/*/*/playlist-file api/* run/*
    component_server upload_progress process_recording vibe-edit undo-vibe-edit vibe-code
    vibe-starter-queries"""
ROUTES = {
    **dict.fromkeys(UNGUARDED.split(), "unguarded"),
    **{f"/gradio_api/{route}": "allowed" for route in ALLOWED.split()},
    **{f"/gradio_api/{route}": "closed" for route in CLOSED.split()},
    "/login": "allowed",
}


# Gradio, run in this process, leaves event loops open and sets an option that pandas has deprecated.
pytestmark = pytest.mark.filterwarnings(
    "ignore:unclosed (event loop|<socket):ResourceWarning", "ignore:.*(no_silent_downcasting|copy keyword)"
)


@pytest.fixture
def loops_collected():
    """Else the loops that Gradio left open would be blamed on some later test."""
    yield
    asyncio.set_event_loop(None)
    gc.collect()


@pytest.fixture
def page(loops_collected):
    with gr.Blocks(analytics_enabled=False) as page:
        gr.File()
    return page


def test_every_route_of_gradio_is_allowed_or_known_to_be_closed(page):
    paths = (route.path for route in iter_route_contexts(gr.routes.App.create_app(page).routes))
    found = {re.sub(r"\{.*?\}", "*", path).rstrip("/") or "/" for path in paths}
    assert not found - ROUTES.keys(), f"{MOVED} its routes. Decide in gradio_adapter.py, then list these here"
    assert not ROUTES.keys() - found, f"{MOVED} its routes. These are gone"

    def treatment(path):
        if not gradio_adapter.is_guarded(path):
            return "unguarded"
        return "allowed" if gradio_adapter.is_needed(path) else "closed"

    assert {route: treatment(route.replace("*", "x")) for route in found} == ROUTES


def test_clients_upload_to_the_route_that_we_shadow():
    assert gradio_adapter.API_PREFIX + client_utils.UPLOAD_URL == gradio_adapter.UPLOAD_PATH, (
        f"{MOVED} gradio_client.utils.UPLOAD_URL"
    )


def test_the_client_shows_the_message_of_our_refusal():
    reply = gradio_adapter.client_error_reply(Refused("Not that."))
    shown = client_utils.extract_validation_message(httpx.Response(reply.status_code, content=reply.body))
    assert "Not that." in (shown or ""), f"{MOVED} the shape of a validation error"


def test_the_default_host_the_upload_folder_and_a_space_are_found(page, monkeypatch):
    assert gradio_adapter.default_host() == "127.0.0.1", f"{MOVED} LOCALHOST_NAME"
    assert gradio_adapter.upload_folder() == page.GRADIO_CACHE, f"{MOVED} get_upload_folder"
    assert not gradio_adapter.on_space(), f"{MOVED} get_space"
    monkeypatch.setenv("SYSTEM", "spaces")
    monkeypatch.setenv("SPACE_ID", "owner/space")
    assert gradio_adapter.on_space(), f"{MOVED} get_space"


def test_a_request_of_ours_becomes_the_current_one():
    request, context = Request({"type": "http", "headers": []}), contextvars.copy_context()
    context.run(gradio_adapter.set_current_request, request)
    assert context.run(gradio_adapter.current_request) is request, f"{MOVED} LocalContext.request"


def test_gradios_page_makes_the_zero_gpu_handshake_that_ours_follows():
    scripts = "".join(
        file.read_text() for file in Path(gr.__file__).parent.glob("templates/frontend/*/index-*.js")
    )
    for word in ("window.supports_zerogpu_headers=", "`zerogpu-headers`"):
        assert word in scripts, f"{MOVED} {word}, which static/shared/gradio.js uses"


def test_a_call_finds_its_request_its_noted_files_and_its_place_in_the_queue(seen_in_a_call):
    seen = seen_in_a_call
    assert seen["header"] == "here", f"{MOVED} LocalContext.request"
    assert seen["noted"] == [True, False], f"{MOVED} Blocks.temp_file_sets"
    assert seen["left"] == [False, True], f"{MOVED} LocalContext.event_id or Blocks._queue"


@pytest.fixture
def seen_in_a_call(loops_collected):
    """What the adapter sees from inside a real call."""
    path, seen = str(Path(gradio_adapter.upload_folder(), "never-written")), {}

    def noted():
        return any(path in paths for paths in page.temp_file_sets)

    async def call(file: gr.FileData) -> str:
        seen["header"] = gradio_adapter.current_request().headers.get("x-marker")
        seen["noted"] = [noted()]
        gradio_adapter.forget_upload(page, path)
        seen["noted"].append(noted())
        seen["left"] = [await gradio_adapter.client_disconnected(page)]
        # This is what Gradio does when a client's stream of results is cut.
        await page._queue.clean_events(session_hash="session")
        seen["left"].append(await gradio_adapter.client_disconnected(page))
        done.set()
        return ""

    with gr.Blocks(analytics_enabled=False) as page:
        gr.api(call, api_name="call")
    done = threading.Event()
    with closing(page):
        page.launch(server_port=free_port(), prevent_thread_lock=True, quiet=True, ssr_mode=False)
        file = {"path": path, "meta": {"_type": "gradio.FileData"}}
        body = {"data": [file], "fn_index": 0, "session_hash": "session"}
        httpx.post(f"{page.local_url}gradio_api/queue/join", json=body, headers={"x-marker": "here"})
        assert done.wait(30), f"{MOVED} what a call can see; its trace is on stderr. It saw {seen}"
    return seen


def test_no_other_module_reaches_into_gradio():
    private = re.compile(r"from gradio[. ]|import gradio\.|\._queue\b|temp_file_sets")
    assert [path.name for path in WEB.rglob("*.py") if private.search(path.read_text(encoding="utf-8"))] == [
        "gradio_adapter.py"
    ]


def test_the_markup_that_our_styles_and_scripts_rely_on_is_there(open_app):
    page = open_app(color_scheme="dark")
    css = re.sub(r"/\*.*?\*/", "", (WEB / "static/shared/gradio.css").read_text(encoding="utf-8"), flags=re.S)
    # Selectors with no class hold only names of our own.
    styled = [found.strip() for found in re.findall(r"([^{};]+)\{", css) if "." in found and "@" not in found]
    scripted = page.evaluate(
        """async () => Object.values(await import("./page/static/shared/gradio.js"))
            .filter((value) => typeof value === "string")"""
    )
    assert styled and scripted
    for file, selectors in {"gradio.css": styled, "gradio.js": scripted}.items():
        if file == "gradio.js":
            # So narrow that Gradio moves some tabs into its menu.
            page.set_viewport_size({"width": 240, "height": 700})
        for selector in selectors:
            message = f"{MOVED} `{selector}`, which {file} relies on"
            expect(page.locator(selector).first, message).to_be_attached(timeout=15_000)
    for variable in re.findall(r"var\((--[\w-]+)", css):
        value = page.locator("#score-tab").evaluate(
            "(tab, name) => getComputedStyle(tab).getPropertyValue(name)", variable
        )
        assert value, f"{MOVED} `{variable}`, which gradio.css relies on"
