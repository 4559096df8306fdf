"""Join the tabs and the routes into one app, and serve it."""

import os
import signal
import sys
import time
from contextlib import ExitStack, suppress
from functools import partial

import gradio as gr
from starlette.middleware import Middleware

from meme_models.common.settings import settings
from meme_models.common.terminal import say
from meme_models.labelling.importing.importer import CaptionsOnly
from meme_models.labelling.memory import PoolMemory
from meme_models.models.registry import DEFAULT_MODEL
from meme_models.runtime import zerogpu
from meme_models.scoring.opinion.second_opinion import policy_to_follow
from meme_models.sources.files import MAX_CLIP_BYTES
from meme_models.web.auth.callers import ApiKeys
from meme_models.web.auth.sessions import HUGGING_FACE, LINK
from meme_models.web.inference.models import ServedModels
from meme_models.web.inference.opinions import served_opinion
from meme_models.web.inference.service import ScoringService
from meme_models.web.layout import add_tabs, page_head, page_theme
from meme_models.web.routes.api.endpoints import api_routes
from meme_models.web.routes.client_api import add_client_api
from meme_models.web.routes.labelling import labelling_route
from meme_models.web.routes.page import page_routes
from meme_models.web.routes.sign_in import OwnerLink, logout_route
from meme_models.web.server import gradio_adapter
from meme_models.web.server.gradio_adapter import GradioGuard


def serve(
    host: str | None = None,
    port: int | None = None,
    model: str | None = None,
    second_opinion: str | None = None,
    policy: str | None = None,
) -> None:
    """Serve the app until Ctrl-C or SIGTERM. The default host is loopback, or a Space's own address."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    keys = ApiKeys(settings().api_keys)
    second = served_opinion(second_opinion)
    served = ServedModels(model or settings().model or DEFAULT_MODEL, policy_to_follow(policy, second))
    service = ScoringService(gradio_adapter.upload_folder(), served, keys, second)
    with ExitStack() as on_exit:
        if second:
            on_exit.callback(lambda: say(second.summary()))
        # These are matched before Gradio's own routes.
        routes = [*page_routes(service), *api_routes(service)]
        with gr.Blocks(title="meme-models", analytics_enabled=False) as page:
            add_tabs(served, second.settings if second else None)
            add_client_api(page, service)
        page.queue(api_open=False, max_size=64)
        zerogpu.prepare(partial(gradio_adapter.set_current_page, page))
        on_exit.callback(page.close, verbose=False)
        on_exit.callback(service.wait_until_idle, seconds=1)
        # The pool keeps an import's score, and an untrained model's means nothing.
        scorer = (lambda: served.scorer().result()) if served.is_trained else CaptionsOnly
        route, labelling = on_exit.enter_context(
            labelling_route(host or gradio_adapter.default_host(), scorer, served)
        )
        routes.append(route)
        link = None
        if labelling:
            service.pool, service.memory = labelling.service, PoolMemory(labelling.service.pool)
            service.metrics.watch(labelling.service)
            service.callers.access = access = labelling.access
            if access.mode == LINK:
                link = OwnerLink(access)
                routes += link.routes()
            elif access.mode == HUGGING_FACE:
                routes.append(logout_route(access))
        # Undone in reverse: work is dropped, votes are saved, senders are told, and the port is closed.
        on_exit.callback(service.canceller.stop)
        page.launch(
            server_name=host,
            server_port=port,
            app_kwargs={"routes": routes, "middleware": [Middleware(GradioGuard, uploads=service.uploads)]},
            theme=page_theme(),
            head=page_head(),
            max_file_size=MAX_CLIP_BYTES,
            # Gradio remembers each client's last arguments, a typed caption among them.
            state_session_capacity=100,
            ssr_mode=False,
            share=False,
            mcp_server=False,
            enable_monitoring=False,
            run_history=False,
            footer_links=["api"],
            prevent_thread_lock=True,
            quiet=True,
        )
        print(f"meme-models is running at {page.local_url} (Ctrl-C stops it)", flush=True)
        if link:
            link.announce(page.local_url)
        service.models.scorer()
        # Not `block_thread`, which spends up to half of a Space's last seconds before the votes are saved.
        with suppress(KeyboardInterrupt):
            while page.is_running:
                time.sleep(0.1)
    if not service.idle:
        # Python would wait for a step that cannot be interrupted, such as a download.
        sys.stdout.flush()
        os._exit(0)
