"""Answer in OpenAI's moderation protocol."""

from __future__ import annotations

import secrets
from typing import TYPE_CHECKING

from starlette.responses import Response

from meme_models.scoring.rows import severity
from meme_models.web.routes.api.moderation_request import Message
from meme_models.web.server.callers import Caller
from meme_models.web.server.replies import json_reply
from meme_models.web.server.scoring import ScoringService

if TYPE_CHECKING:
    from meme_models.scoring.judging import Judged

# Typed clients need every one of them. Only `hate` is judged.
CATEGORIES = (
    *("harassment", "harassment/threatening", "hate", "hate/threatening", "illicit", "illicit/violent"),
    *("self-harm", "self-harm/instructions", "self-harm/intent", "sexual", "sexual/minors"),
    *("violence", "violence/graphic"),
)
FROM_THE_ROW = ("verdict", "reason", "targets", "attacks", "known")


async def moderate(service: ScoringService, messages: list[Message], caller: Caller) -> Response:
    """A picture that cannot be read fails the whole request, so that it is never taken for harmless."""
    model = service.models.served.name_of(messages[0].options.model)
    memes = sum(len(message.pictures) or 1 for message in messages)
    await service.charge(service.scoring, caller, [message.options for message in messages], memes)
    results = [await _result(service, message, caller) for message in messages]
    return json_reply({"id": f"modr-{secrets.token_hex(16)}", "model": model, "results": results})


def _severity(judged: Judged) -> tuple[int, bool, float]:
    """Order results by verdict, then by whether hate is the cause, and then by score."""
    verdict, score = severity(judged.row)
    return verdict, judged.hate_found, score


async def _result(service: ScoringService, message: Message, caller: Caller) -> dict[str, object]:
    options, visitor, post = message.options, caller.visitor, None
    if options.post or not message.pictures:
        post = await service.judge_post(options, visitor)
    memes = [
        (await service.score(one, options, visitor, caller.known, post)).judged for one in message.pictures
    ]
    worst = max(memes or filter(None, [post]), key=_severity)
    row = worst.row
    # A post that was cut is flagged for every key, or padding would get anything through.
    flags_review = caller.flags_review or bool(post and post.found.reading.unfinished)
    flagged = row["verdict"] == "hateful" or (row["verdict"] == "review" and flags_review)
    return {
        "flagged": flagged,
        "categories": dict.fromkeys(CATEGORIES, False) | {"hate": flagged and worst.hate_found},
        "category_scores": dict.fromkeys(CATEGORIES, 0.0) | {"hate": row["score"]},
        # OpenAI's types allow no "image" under `hate`, and a strict client would refuse the reply.
        "category_applied_input_types": {name: ["text"] if name == "hate" else [] for name in CATEGORIES},
        **{column: value for column, value in row.items() if column in FROM_THE_ROW},
    }
