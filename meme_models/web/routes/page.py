"""The routes behind the Score and Inspect tabs. Each request brings its picture, so none is kept."""

import asyncio
import json
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import asdict
from functools import cache, partial
from pathlib import Path
from typing import Any

from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from starlette.routing import BaseRoute, Mount, Route
from starlette.staticfiles import StaticFiles

from meme_models.common.examples import example_folder
from meme_models.common.tables import spreadsheet_text
from meme_models.explaining.report import verdict_html
from meme_models.explaining.wording import figure, in_brief, quoted, source_note, type_in_words
from meme_models.reading.ocr import ENGINES, EngineMissing
from meme_models.reading.ocr.filters import FILTERS, apply_filter
from meme_models.reading.pixels import data_url
from meme_models.scoring.judging import Result
from meme_models.scoring.opinion.cascade import needs_opinion
from meme_models.scoring.rows import Row, as_cell
from meme_models.sources.files import NamedBytes
from meme_models.web.auth.addresses import visitor_id
from meme_models.web.auth.callers import Caller
from meme_models.web.inference.demo import Demo
from meme_models.web.inference.models import load_failure
from meme_models.web.inference.options import Options, parse_options
from meme_models.web.inference.service import Scored, ScoringService
from meme_models.web.server.gradio_adapter import UPLOAD_PATH
from meme_models.web.server.http import EXPECTED_ERRORS, NO_STORE, error_reply, json_reply
from meme_models.web.server.limits import Admission, LimitedEndpoint
from meme_models.web.server.uploads import receive_upload
from meme_models.web.server.workers import Stopping

_PREVIEW_PIXELS = 520 * 520

Handler = Callable[[ScoringService, NamedBytes, Options, Caller], Awaitable[Response]]


def page_routes(service: ScoringService) -> list[BaseRoute]:
    """Make the routes of the Score and Inspect tabs, of uploads, and of the page's static files."""

    def post(path: str, handler: Handler, admission: Admission) -> Route:
        """Make a POST route that reads an upload, charges it to the caller's limits and calls `handler`."""

        async def answer(upload: tuple[NamedBytes, str], caller: Caller) -> Response:
            file, options = upload[0], parse_options(upload[1], Options)
            await service.charge_file(admission, caller, options, file)
            return await handler(service, file, options, caller)

        identify = service.callers.from_api if path == UPLOAD_PATH else service.callers.from_page
        timing = partial(service.metrics.timing, path)
        limited = LimitedEndpoint(
            timing, service.canceller, admission, identify, receive_upload, answer, error_reply
        )
        return Route(path, limited, methods=["POST"])

    return [
        Route("/page/status", partial(_status, service)),
        Route("/page/demo", partial(_demo, Demo(service))),
        post("/page/score", _score, service.scoring),
        post("/page/opinion", _opinion, service.scoring),
        post("/page/glance", _glance, service.scoring),
        post("/page/explain", _explain, service.inspecting),
        post("/page/engines", _compare_engines, service.inspecting),
        post(UPLOAD_PATH, _hold_upload, service.uploading),
        Mount("/page/static", _Revalidated(directory=Path(__file__).parents[1] / "static")),
        Mount("/page/examples", _Revalidated(directory=example_folder(), check_dir=False)),
    ]


async def _status(service: ScoringService, request: Request) -> Response:
    """Tell the page whether the served model is ready, or why it failed to load."""
    if service.canceller.stopping:
        return error_reply(Stopping())
    loading = service.models.latest()
    error = loading.exception() if loading.done() else None
    cause = error and str(load_failure(visitor_id(request), error))
    return json_reply({"ready": loading.done() and not error, "error": cause})


async def _demo(demo: Demo, request: Request) -> Response:
    """Reply with the served model's verdicts on the first screen's four memes."""
    try:
        return json_reply(await demo.verdicts(visitor_id(request)))
    except EXPECTED_ERRORS as error:
        return error_reply(error)


async def _hold_upload(service: ScoringService, file: NamedBytes, _: Options, caller: Caller) -> Response:
    """Keep an upload from `gradio_client` in memory, and reply with the path that its call will name."""
    return json_reply([service.uploads.hold(file, caller.visitor)])


async def _score(service: ScoringService, file: NamedBytes, options: Options, caller: Caller) -> Response:
    """Score one meme for the Score tab, by our model alone."""
    scored = await service.score(file, options, caller)
    service.metrics.count("/page/score", scored.result, caller)
    return json_reply(await asyncio.to_thread(_score_reply, service, scored))


async def _opinion(service: ScoringService, file: NamedBytes, options: Options, caller: Caller) -> Response:
    """Score a meme as `_score` does, and wait for its second opinion. No browser chooses what is sent."""
    scored = await service.score_with_opinion(file, options, caller)
    return json_reply(await asyncio.to_thread(_score_reply, service, scored, "failed"))


async def _glance(service: ScoringService, file: NamedBytes, options: Options, caller: Caller) -> Response:
    """Reply with the scores of a meme's words alone and picture alone, less any struck words."""
    scored = await service.score(file, Options(text=options.text), Caller(caller.visitor))

    def glance() -> dict[str, object]:
        explanation = scored.explained(options)
        what_if = _what_if(scored, explanation.scored) if options.struck else None
        return {"explanation": explanation.glance_html(), "what_if": what_if}

    return json_reply(await service.run(glance, caller.visitor))


async def _explain(service: ScoringService, file: NamedBytes, options: Options, caller: Caller) -> Response:
    """Stream a meme's verdicts, its explanation, its regions and its type, each as soon as it is ready.

    `listed` is what `_score` would give, whichever model was chosen and whichever words are struck.
    """
    visitor, words = caller.visitor, Options(text=options.text, post=options.post)
    model = service.models.resolve(options.model)
    if is_other_model := model != service.models.name:
        await service.charge(service.inspecting, caller, [words])
    scored = listed = await service.score(file, words, caller)
    listed_note = what_if = None
    if is_other_model:
        scored = await service.score(file, words.model_copy(update={"model": model}), caller)
        brief = in_brief(listed.result, listed.scorer.model.config)
        listed_note = f"The list's model, {listed.scorer.name}, says: {brief}."
    if options.struck:
        # Scored without the post or the pool.
        without_struck = await service.score(file, options.model_copy(update={"post": None}), Caller(visitor))
        scored.features.update(without_struck.features)
        what_if = _what_if(scored, without_struck.row)

    def verdicts() -> dict[str, object]:
        other = _verdict_fields(scored, listed_note) if is_other_model else None
        return {"listed": _score_reply(service, listed), "other": other, "what_if": what_if}

    explained = cache(partial(scored.explained, options))

    @cache
    def whole() -> Result:
        """Give the result with any second opinion that the list has fetched for it."""
        if is_other_model or not service.opinions:
            return scored.result
        return service.opinions.remembered(scored.result, scored.scorer.model.config)

    def explain() -> dict[str, object]:
        return {"explanation": explained().html(interactive=True, whole=whole())}

    def map_regions() -> dict[str, object]:
        report = explained().report(whole(), options.post, listed_note)
        return {"regions": explained().map_html(), "report": report}

    def classify_type() -> dict[str, object]:
        from meme_models.models.meme_type import meme_type

        return {"type": type_in_words(*meme_type(scored.result.meme.image))}

    async def parts() -> AsyncIterator[dict[str, object]]:
        yield await asyncio.to_thread(verdicts)
        for step in (explain, map_regions, classify_type):
            yield await service.inspect(step, visitor)

    return _stream_json_lines(parts())


async def _compare_engines(
    service: ScoringService, file: NamedBytes, options: Options, caller: Caller
) -> Response:
    """Stream a meme's filtered pictures, then what each OCR engine reads behind each filter.

    `options.text` is the true caption, to measure each reading against.
    """
    truth, visitor = options.text, caller.visitor
    scored = await service.score(file, Options(model=options.model), Caller(visitor))

    from meme_models.explaining.ocr import shrink_for_comparison, try_engine

    image = await service.inspect(partial(shrink_for_comparison, scored.result.meme.image), visitor)

    def filtered_previews() -> dict[str, object]:
        return {"filters": {name: data_url(apply_filter(image, name), _PREVIEW_PIXELS) for name in FILTERS}}

    async def parts() -> AsyncIterator[dict[str, object]]:
        yield await service.inspect(filtered_previews, visitor)
        for engine in ENGINES:
            try:
                for name in FILTERS:
                    trial = await service.inspect(partial(try_engine, image, engine, name, truth), visitor)
                    yield {"engine": engine, "filter": name, **asdict(trial)}
            except EngineMissing as error:
                # How to get it names folders on the server, which are no visitor's business.
                yield {"engine": engine, "missing": "Not installed." if visitor else str(error)}

    return _stream_json_lines(parts())


def _what_if(scored: Scored, without_struck: Row) -> str:
    """Say how striking words changes the verdict on picture and caption."""
    rows = scored.result.alone, without_struck
    return " \u2192 ".join(quoted(row, scored.scorer.model.config) for row in rows)


def _score_reply(service: ScoringService, scored: Scored, if_lacking: str = "awaited") -> dict[str, object]:
    """Give all that the Score tab shows of a meme: its verdict, CSV cells, OCR text and thumbnail.

    `second_opinion` is `if_lacking` for a meme that needs one and has none.
    """
    result, reading = scored.result, scored.result.meme.reading
    # A clip's poster is the frame that decided its score.
    frame = result.meme.frames.get(result.passage.frame or 0) if reading.times else None
    is_needed = service.opinions and needs_opinion(scored.result, scored.scorer.model.config)
    return {
        "second_opinion": if_lacking if is_needed and not scored.row["opinion"] else None,
        **_verdict_fields(scored),
        "cells": {column: spreadsheet_text(as_cell(value)) for column, value in scored.row.items()},
        "read": reading.text,
        "preview": data_url(frame or result.meme.image, _PREVIEW_PIXELS),
        "clip": {"seconds": result.seconds or 0, "heard": reading.transcript} if reading.times else None,
    }


def _verdict_fields(scored: Scored, listed_note: str | None = None) -> dict[str, object]:
    """Give a meme's row, with its verdict as a summary, a figure and HTML."""
    row, scorer = scored.row, scored.scorer
    return {
        "row": row,
        "brief": in_brief(scored.result, scorer.model.config),
        "figure": figure(row, scorer.thresholds),
        "verdict": verdict_html(row, scorer, source_note(scored.result, scorer.model.config), listed_note),
    }


def _stream_json_lines(parts: AsyncIterator[dict[str, object]]) -> Response:
    """Make a response that sends each part as a line of JSON as soon as it is ready."""
    lines = (json.dumps(part) + "\n" async for part in parts)
    # Else nginx holds the first lines back until the last is ready.
    headers = NO_STORE | {"X-Accel-Buffering": "no"}
    return StreamingResponse(lines, headers=headers, media_type="application/x-ndjson")


class _Revalidated(StaticFiles):
    """Static files that a browser must revalidate, so that it runs no old script after an upgrade."""

    def file_response(self, *args: Any, **kwargs: Any) -> Response:
        response = super().file_response(*args, **kwargs)
        response.headers["Cache-Control"] = "no-cache"
        return response
