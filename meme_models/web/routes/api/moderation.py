"""`/v1/moderations`: parse a request in OpenAI's moderation protocol, and answer it."""

from __future__ import annotations

import asyncio
import base64
import re
import secrets
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from pydantic import ValidationError
from starlette.requests import Request
from starlette.responses import Response

from meme_models.common.errors import first_problem
from meme_models.common.refusals import Refused, TooLarge
from meme_models.policies import REVIEW, Policy
from meme_models.scoring.options import check_post
from meme_models.scoring.rows import detail_cells, severity
from meme_models.sources.files import MAX_BYTES, NamedBytes
from meme_models.sources.kinds import is_clip
from meme_models.web.auth.callers import Caller
from meme_models.web.inference.options import Options, make_options
from meme_models.web.inference.service import ScoringService
from meme_models.web.routes.api.schemas import (
    CATEGORIES,
    MAX_ITEMS,
    MAX_LIST_LENGTH,
    ImagePart,
    ModerationRequest,
    ReplyTypes,
    TextPart,
)
from meme_models.web.server.http import json_reply, read_body
from meme_models.web.server.uploads import UPLOAD_SECONDS

if TYPE_CHECKING:
    from meme_models.scoring.judging import Result

# The largest picture in base64, and room for text.
MAX_BODY_BYTES = MAX_BYTES * 4 // 3 + 2 * 2**20
# Parsed, a body of tiny values takes many times its size. Text that can be judged has fewer delimiters.
_MAX_DELIMITERS = 2 * MAX_LIST_LENGTH
_OPENAI_MODEL = re.compile(r"(omni|text)-moderation(-[\w-]+)?")
_DATA_URL = re.compile(r"data:[^,]{0,200};base64,", re.IGNORECASE)


@dataclass(frozen=True)
class Message:
    """One item to moderate: a post, and the pictures that came with it."""

    options: Options
    pictures: tuple[NamedBytes, ...] = ()


async def receive_messages(request: Request) -> list[Message]:
    """Read a moderation request, within the size and time limits, and parse it off the event loop."""
    too_large = f"The request is over the limit of {MAX_BODY_BYTES >> 20} MB."
    body = await read_body(request, MAX_BODY_BYTES, too_large, UPLOAD_SECONDS)
    return await asyncio.to_thread(parse_messages, body)


def parse_messages(content: bytes) -> list[Message]:
    """Parse a JSON body into messages. Each string is one, and a list of parts is one together."""
    if sum(map(content.count, b",[{")) > _MAX_DELIMITERS:
        raise Refused(f"The request has too many items. A list takes at most {MAX_ITEMS}.", field="input")
    try:
        body = ModerationRequest.model_validate_json(content)
    except ValidationError as error:
        field = next(map(str, error.errors(include_input=False)[0]["loc"]), None)
        raise Refused(f"The request was not understood: {first_problem(error)[:300]}.", field) from None
    model = None if _OPENAI_MODEL.fullmatch(body.model or "") else body.model
    items = [body.input] if isinstance(body.input, str) else body.input
    if posts := [check_post(item) or "" for item in items if isinstance(item, str)]:
        if sum(map(len, posts)) > MAX_LIST_LENGTH:
            raise Refused(
                f"The strings have over {MAX_LIST_LENGTH:,} characters. Send fewer at once.", "input"
            )
        return [Message(make_options(post=post, model=model)) for post in posts]
    post = check_post("\n".join(item.text for item in items if isinstance(item, TextPart)))
    urls = [item.image_url.url for item in items if isinstance(item, ImagePart)]
    pictures = tuple(_decode_data_url(url, f"Picture {number}") for number, url in enumerate(urls, 1))
    return [Message(make_options(post=post, model=model), pictures)]


def _decode_data_url(url: str, name: str) -> NamedBytes:
    """Decode a base64 `data:` URL into a file. Any other URL is refused, and never fetched."""
    if not (start := _DATA_URL.match(url)):
        raise Refused(f"{name}: addresses are never fetched. Send it as data:image/...;base64,...", "input")
    try:
        # The `base64` command breaks its lines, and some encoders use - and _ or leave out the padding.
        encoded = url[start.end() :].encode("ascii").translate(None, b" \t\r\n").rstrip(b"=")
        content = base64.b64decode(encoded + b"=" * (-len(encoded) % 4), altchars=b"-_", validate=True)
    except ValueError:
        raise Refused(f"{name}: its data is not base64.", "input") from None
    if is_clip(content):
        raise Refused(
            f"{name} is a clip, and this protocol has only pictures. Send it to /v1/score.", "input"
        )
    if len(content) > MAX_BYTES:
        raise TooLarge(f"{name}: the file is over the limit of {MAX_BYTES >> 20} MB.", "input")
    return NamedBytes(name, content)


async def moderate(
    service: ScoringService, replies: ReplyTypes, messages: list[Message], caller: Caller
) -> Response:
    """Charge the caller's rate limit, score each message, and reply in OpenAI's format.

    A picture that cannot be read fails the whole request, so that it is never taken for harmless.
    """
    model = service.models.resolve(messages[0].options.model)
    memes = sum(len(message.pictures) or 1 for message in messages)
    await service.charge(service.scoring, caller, [message.options for message in messages], memes)
    results = [await _moderate_message(service, message, caller) for message in messages]
    return json_reply(replies.moderation(id=f"modr-{secrets.token_hex(16)}", model=model, results=results))


def _severity(policy: Policy, result: Result) -> tuple[int, bool, float]:
    """Give a sort key for results: the verdict, whether it has more cause than a doubt, and the score."""
    verdict, score = severity(result.row, policy)
    return verdict, result.is_positive, score


async def _moderate_message(service: ScoringService, message: Message, caller: Caller) -> dict[str, object]:
    """Score a message's post and pictures, and give the worst of them as its result."""
    options, post, policy = message.options, None, service.models.policy
    if options.post or not message.pictures:
        post = await service.post_result(options, caller.visitor)
    memes = [await service.score(picture, options, caller, post) for picture in message.pictures]
    if all(meme.row["verdict"] != policy.positive for meme in memes):
        memes = await service.with_opinions(memes, caller)
    worst = max([meme.result for meme in memes] or filter(None, [post]), key=partial(_severity, policy))
    service.metrics.count("/v1/moderations", worst, caller)
    row = worst.row
    # A post that was cut is flagged for every key, or padding would get anything through.
    flags_review = caller.flags_review or bool(post and post.findings.reading.unfinished)
    flagged = row["verdict"] == policy.positive or (row["verdict"] == REVIEW and flags_review)
    result = {
        "flagged": flagged,
        "categories": dict.fromkeys(CATEGORIES, False) | {policy.name: flagged and worst.is_positive},
        "category_scores": dict.fromkeys(CATEGORIES, 0.0) | {policy.name: row["score"]},
        # OpenAI's types allow no "image" under `hate`, and a strict client would refuse the reply.
        "category_applied_input_types": {name: [] for name in CATEGORIES} | {policy.name: ["text"]},
    }
    return {**detail_cells(policy, {}), **row, **result}
