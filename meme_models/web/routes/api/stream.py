"""What the API has for keys and owners alone: the shared queue, its decisions, and `/metrics`."""

import asyncio
import re
from functools import partial

from prometheus_client import generate_latest
from starlette.requests import Request
from starlette.responses import Response

from meme_models.common.refusals import Closed, Refused, SignedOut
from meme_models.explaining.wording import source_note
from meme_models.labelling.actions.intake import PENDING, SAVED
from meme_models.labelling.actions.service import LabellingService
from meme_models.labelling.importing.importer import clears
from meme_models.labelling.importing.queueing import enqueue, entry_for
from meme_models.labelling.queue.decisions import decisions_after
from meme_models.sources.files import NamedBytes
from meme_models.web.auth.callers import Caller
from meme_models.web.inference.service import Scored, ScoringService
from meme_models.web.routes.api.schemas import Decisions
from meme_models.web.server.http import NO_STORE, json_reply

# In saves to the Hub. A server that is being replaced has saved all that it will by then.
_LAG = 2


def check_queue(service: ScoringService, caller: Caller) -> LabellingService:
    """Give the pool, or refuse a caller who may not use its shared queue, or a pool that cannot serve one."""
    _check_known(caller, "the shared queue")
    if not (pool := service.pool):
        raise Closed("There is no shared queue, because the pool could not be opened. The log says why.")
    pool.key()
    if (policy := pool.store.policy()).id != service.models.policy.id:
        raise Refused(
            f"The pool is labelled for {policy.name}, and the model answers another question.", "queue"
        )
    return pool


async def queue_if_stopped(
    service: ScoringService,
    pool: LabellingService,
    file: NamedBytes,
    scored: Scored,
    caller: Caller,
    ref: str | None,
) -> str | None:
    """Put a stopped meme in the shared queue. Say whether it is saved or pending there, or give None."""
    config, verdict = scored.scorer.model.config, scored.row["verdict"]
    if verdict == config.policy.negative:
        return None
    is_flagged, source = verdict == config.policy.positive, source_note(scored.result, config)
    entry = entry_for(scored.result, is_flagged, source, caller.visitor, ref)

    def store() -> str | None:
        pool.key()
        stored = enqueue(pool.pool, file, scored.result, entry, partial(clears, scored.scorer))
        return (SAVED if pool.pool.is_saved(stored) else PENDING) if stored else None

    return await service.run(store, caller.visitor)


async def decisions(service: ScoringService, request: Request) -> Response:
    """Answer `/v1/decisions` with the caller's next decisions."""
    caller = await service.callers.from_api(request)
    pool = await asyncio.to_thread(check_queue, service, caller)
    after = request.query_params.get("after") or "0"
    if request.query_params.keys() - {"after"} or not re.fullmatch(r"[0-9]{1,18}", after):
        raise Refused("Give only `after`, with the `cursor` of the last reply, or nothing to start.", "after")
    lag = _LAG * pool.limits.schedule.interval
    page = await asyncio.to_thread(decisions_after, pool.pool, int(after), caller.visitor, lag)
    return json_reply(Decisions.model_validate(page._asdict() | {"cursor": str(page.cursor)}))


async def metrics(service: ScoringService, request: Request) -> Response:
    """Answer `/metrics` in Prometheus's text format."""
    _check_known(await service.callers.from_api(request), "/metrics")
    text = await asyncio.to_thread(generate_latest, service.metrics.registry)
    return Response(text, headers=NO_STORE, media_type="text/plain; version=0.0.4")


def _check_known(caller: Caller, what: str) -> None:
    if not caller.known:
        raise SignedOut(f"Only an API key or an owner may use {what}.")
