"""The `/score`, `/explain` and `/ocr` endpoints for `gradio_client`."""

from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from typing import Any

import gradio as gr
from starlette.requests import ClientDisconnect

from meme_models.common.errors import MemeModelsError
from meme_models.scoring.rows import failed_row
from meme_models.sources.files import NamedBytes, UnreadableFile
from meme_models.web.auth.callers import Caller
from meme_models.web.inference.options import make_options
from meme_models.web.inference.service import ScoringService
from meme_models.web.server import gradio_adapter
from meme_models.web.server.limits import Admission

AnyRow = Mapping[str, Any]


def add_client_api(page: gr.Blocks, service: ScoringService) -> None:
    """Add the three endpoints to the Gradio app that is being built."""
    disconnected = partial(gradio_adapter.client_disconnected, page)
    resolve, policy = service.models.resolve, service.models.policy

    async def answer(
        route: str,
        image: object,
        admission: Admission,
        work: Callable[[NamedBytes, Caller], Awaitable[AnyRow]],
        failed: Callable[[str], AnyRow],
    ) -> dict[str, Any]:
        """Run `work` on an upload within the caller's limits. An unreadable file gets the `failed` row."""
        path = image.get("path") if isinstance(image, dict) else None
        gradio_adapter.forget_upload(page, path)
        try:
            with service.metrics.timing(route):
                file = service.uploads.take(path)
                caller = await service.callers.from_api(gradio_adapter.current_request())
                with admission.slot(caller):
                    row = await service.canceller.run(work(file, caller), disconnected)
        except ClientDisconnect:
            raise gr.Error("The connection was lost.", print_exception=False) from None
        except UnreadableFile as error:
            row = failed(str(error))
        except MemeModelsError as error:
            raise gr.Error(str(error), print_exception=False) from None
        # The client takes any object with a string in `path` for a file, and tries to download it.
        return {**row, "path": None}

    async def score(
        image: gr.FileData, text: str | None = None, model: str | None = None, post: str | None = None
    ) -> dict[str, Any]:
        """Score one meme. `text` replaces the caption, and `post` is the text that came with it.

        Returns the row of `meme-models score`.
        """

        async def work(file: NamedBytes, caller: Caller) -> AnyRow:
            options = make_options(text=text, model=model, post=post)
            await service.charge_file(service.scoring, caller, options, file)
            scored = await service.score_with_opinion(file, options, caller)
            service.metrics.count("/score", scored.result, caller)
            return scored.row

        return await answer(
            "/score", image, service.scoring, work, lambda why: failed_row(None, resolve(model), why, policy)
        )

    async def explain(
        image: gr.FileData, text: str | None = None, model: str | None = None
    ) -> dict[str, Any]:
        """What picture, words and their pairing each add. Returns the row of `meme-models explain`."""

        async def work(file: NamedBytes, caller: Caller) -> AnyRow:
            options = make_options(text=text, model=model)
            await service.charge_file(service.inspecting, caller, options, file)
            scored = await service.score(file, options, caller)
            explained = await service.inspect(lambda: scored.explained(options).row(), caller.visitor)
            return {**explained, **scored.row}

        def failed(why: str) -> AnyRow:
            from meme_models.explaining.explanation import failed_explain_row

            return failed_explain_row(None, resolve(model), why, policy)

        return await answer("/explain", image, service.inspecting, work, failed)

    async def ocr(image: gr.FileData, filter: str = "none") -> dict[str, Any]:
        """The words on one meme, with their boxes. Returns the row of `meme-models ocr`."""

        async def work(file: NamedBytes, caller: Caller) -> AnyRow:
            await service.charge_file(service.inspecting, caller, make_options(), file)
            engine = (await service.scorer(None, caller.visitor)).ocr

            def read() -> AnyRow:
                from meme_models.explaining.ocr import ocr_row

                return ocr_row(file, engine, str(filter))

            return await service.inspect(read, caller.visitor)

        return await answer(
            "/ocr", image, service.inspecting, work, lambda why: {"text": None, "words": None, "error": why}
        )

    for endpoint in (score, explain, ocr):
        # The service has its own queue, which answers "busy" when it is full.
        gr.api(endpoint, api_name=endpoint.__name__, concurrency_limit=None)
