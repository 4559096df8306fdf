"""The routes that the Score and Inspect tabs call. Each request brings its picture, so none is kept."""

import asyncio
import json
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import asdict
from functools import partial

from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from starlette.routing import Route

from meme_models.common.tables import spreadsheet_text
from meme_models.explaining.drawing import data_url
from meme_models.explaining.report import verdict_html
from meme_models.explaining.wording import VERDICTS, shows_score, type_in_words
from meme_models.reading.engines import ENGINES, EngineMissing
from meme_models.reading.filters import FILTERS, apply_filter
from meme_models.scoring.rows import as_cell
from meme_models.sources.files import NamedBytes
from meme_models.web.server import gradio_adapter
from meme_models.web.server.admission import Admission
from meme_models.web.server.admitted import Admitted
from meme_models.web.server.callers import Caller
from meme_models.web.server.models import failure_for
from meme_models.web.server.options import Options, parse_options
from meme_models.web.server.replies import NO_STORE, json_reply, refusal
from meme_models.web.server.scoring import Scored, ScoringService
from meme_models.web.server.uploads import receive_upload
from meme_models.web.server.visitors import visitor_of

_PREVIEW_PIXELS = 520 * 520

Handler = Callable[[ScoringService, NamedBytes, Options, Caller], Awaitable[Response]]


def routes(service: ScoringService) -> list[Route]:
    def post(path: str, handler: Handler, admission: Admission) -> Route:
        async def answer(upload: tuple[NamedBytes, str], caller: Caller) -> Response:
            file, options = upload[0], parse_options(upload[1])
            await service.charge(admission, caller, [options])
            return await handler(service, file, options, caller)

        identify = service.callers.of_api if path == gradio_adapter.UPLOAD_PATH else service.callers.of_page
        admitted = Admitted(service.watch, admission, identify, receive_upload, answer, refusal)
        return Route(path, admitted, methods=["POST"])

    return [
        Route("/page/status", partial(_status, service)),
        post("/page/score", _score, service.scoring),
        post("/page/explain", _explain, service.inspecting),
        post("/page/engines", _compare_engines, service.inspecting),
        post(gradio_adapter.UPLOAD_PATH, _hold_upload, service.uploading),
    ]


async def _status(service: ScoringService, request: Request) -> Response:
    loading = service.models.latest()
    error = loading.exception() if loading.done() else None
    cause = error and str(failure_for(visitor_of(request), error))
    return json_reply({"ready": loading.done() and not error, "error": cause})


async def _hold_upload(service: ScoringService, file: NamedBytes, _: Options, caller: Caller) -> Response:
    return json_reply([service.uploads.hold(file, caller.visitor)])


async def _score(service: ScoringService, file: NamedBytes, options: Options, caller: Caller) -> Response:
    scored = await service.score(file, options, caller.visitor, caller.known)
    return json_reply(await asyncio.to_thread(_verdict, scored))


async def _explain(service: ScoringService, file: NamedBytes, options: Options, caller: Caller) -> Response:
    """The verdict goes out at once, then the explanation and the meme's type as each is ready."""
    visitor = caller.visitor
    post = await service.judge_post(options, visitor) if options.post else None
    scored = unstruck = await service.score(file, options, visitor, caller.known, post)
    if options.struck:
        whole = options.model_copy(update={"struck": frozenset()})
        unstruck = await service.score(file, whole, visitor, caller.known, post)

    def verdict() -> dict[str, object]:
        return _verdict(scored) | {"unstruck": _in_brief(unstruck) if options.struck else None}

    def explain() -> dict[str, object]:
        from meme_models.explaining.explanation import Explanation

        explanation = Explanation(scored.scorer, scored.meme, options.text, options.struck)
        return {
            "explanation": explanation.html(interactive=True),
            "report": explanation.report(unstruck.row, options.post),
        }

    def kind() -> dict[str, object]:
        from meme_models.scoring.meme_type import meme_type

        return {"type": type_in_words(*meme_type(scored.meme.image))}

    async def parts() -> AsyncIterator[dict[str, object]]:
        yield await asyncio.to_thread(verdict)
        yield await service.inspect(explain, visitor)
        yield await service.inspect(kind, visitor)

    return _lines(parts())


async def _compare_engines(
    service: ScoringService, file: NamedBytes, options: Options, caller: Caller
) -> Response:
    """The filtered pictures, then a line for each engine behind each filter. `text` is the true caption."""
    truth, visitor = options.text, caller.visitor
    scored = await service.score(file, Options(model=options.model), visitor)

    from meme_models.explaining.ocr import for_comparison, try_engine

    image = await service.inspect(partial(for_comparison, scored.meme.image), visitor)

    def filtered() -> dict[str, object]:
        return {"filters": {name: data_url(apply_filter(image, name), _PREVIEW_PIXELS) for name in FILTERS}}

    async def parts() -> AsyncIterator[dict[str, object]]:
        yield await service.inspect(filtered, visitor)
        for engine in ENGINES:
            try:
                for name in FILTERS:
                    trial = await service.inspect(partial(try_engine, image, engine, name, truth), visitor)
                    yield {"engine": engine, "filter": name, **asdict(trial)}
            except EngineMissing as error:
                # How to get it names folders on the server, which are no visitor's business.
                yield {"engine": engine, "missing": "Not installed." if visitor else str(error)}

    return _lines(parts())


def _verdict(scored: Scored) -> dict[str, object]:
    return {
        "row": scored.row,
        "cells": {column: spreadsheet_text(as_cell(value)) for column, value in scored.row.items()},
        **_in_brief(scored),
        "read": scored.meme.reading.text,
        "verdict": verdict_html(scored.row, scored.scorer),
        "preview": data_url(scored.meme.image, _PREVIEW_PIXELS),
    }


def _in_brief(scored: Scored) -> dict[str, object]:
    return {
        "headline": VERDICTS[scored.row["verdict"] or ""][0],
        "figure": f"{scored.row['score']:.2f}" if shows_score(scored.row, scored.scorer.thresholds) else None,
    }


def _lines(parts: AsyncIterator[dict[str, object]]) -> Response:
    lines = (json.dumps(part) + "\n" async for part in parts)
    # Else nginx holds the first lines back until the last is ready.
    headers = NO_STORE | {"X-Accel-Buffering": "no"}
    return StreamingResponse(lines, headers=headers, media_type="application/x-ndjson")
