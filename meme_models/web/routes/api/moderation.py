"""Read a request in OpenAI's moderation protocol."""

from __future__ import annotations

import asyncio
import base64
import re
import secrets
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import BaseModel, Discriminator, Field, Tag, ValidationError
from starlette.requests import Request
from starlette.responses import Response

from meme_models.common.errors import first_problem
from meme_models.common.refusals import Refused, TooLarge
from meme_models.scoring.caption import MAX_POST_SIZE, check_post
from meme_models.scoring.rows import severity
from meme_models.sources.files import MAX_BYTES, NamedBytes
from meme_models.web.auth.callers import Caller
from meme_models.web.inference.options import Options, make_options
from meme_models.web.inference.service import ScoringService
from meme_models.web.server.http import json_reply, read_body
from meme_models.web.server.uploads import UPLOAD_SECONDS

MAX_ITEMS = 32
# The characters that are judged, over all of the strings of a list.
MAX_LIST_LENGTH = 4 * MAX_POST_SIZE
# The largest picture in base64, and room for text.
MAX_BODY_BYTES = MAX_BYTES * 4 // 3 + 2 * 2**20
# Parsed, a body of tiny values takes many times its size. Text that can be judged has fewer marks.
_MOST_MARKS = 2 * MAX_LIST_LENGTH
_OPENAI_MODEL = re.compile(r"(omni|text)-moderation(-[\w-]+)?")
_DATA_ADDRESS = re.compile(r"data:[^,]{0,200};base64,", re.IGNORECASE)


class _Text(BaseModel):
    type: Literal["text"]
    text: str


class _Address(BaseModel):
    url: str


class _Picture(BaseModel):
    type: Literal["image_url"]
    image_url: _Address


def _form_of(given: object) -> str | None:
    if isinstance(given, list):
        return "parts" if given and isinstance(given[0], dict) else "strings"
    return "string" if isinstance(given, str) else None


_Bounded = Field(min_length=1, max_length=MAX_ITEMS)


class _Body(BaseModel):
    input: Annotated[
        Annotated[str, Tag("string")]
        | Annotated[list[str], _Bounded, Tag("strings")]
        | Annotated[list[Annotated[_Text | _Picture, Discriminator("type")]], _Bounded, Tag("parts")],
        Discriminator(
            _form_of,
            custom_error_type="input",
            custom_error_message="Send a string, a list of strings, or a list of text and image_url parts",
        ),
    ]
    model: str | None = None


@dataclass(frozen=True)
class Message:
    """What gets one result: a post, and the pictures that it came with."""

    options: Options
    pictures: tuple[NamedBytes, ...] = ()


async def receive_messages(request: Request) -> list[Message]:
    complaint = f"The request is over the limit of {MAX_BODY_BYTES >> 20} MB."
    return await asyncio.to_thread(
        parse_messages, await read_body(request, MAX_BODY_BYTES, complaint, UPLOAD_SECONDS)
    )


def parse_messages(content: bytes) -> list[Message]:
    """Each string is a message of its own. Parts are one message together, as they are for OpenAI."""
    if sum(map(content.count, b",[{")) > _MOST_MARKS:
        raise Refused(f"The request has too many items. A list takes at most {MAX_ITEMS}.", field="input")
    try:
        body = _Body.model_validate_json(content)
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
    post = check_post("\n".join(item.text for item in items if isinstance(item, _Text)))
    addresses = [item.image_url.url for item in items if isinstance(item, _Picture)]
    pictures = tuple(_picture(address, f"Picture {number}") for number, address in enumerate(addresses, 1))
    return [Message(make_options(post=post, model=model), pictures)]


def _picture(address: str, name: str) -> NamedBytes:
    if not (start := _DATA_ADDRESS.match(address)):
        raise Refused(f"{name}: addresses are never fetched. Send it as data:image/...;base64,...", "input")
    try:
        # The `base64` command breaks its lines, and some encoders use - and _ or leave out the padding.
        letters = address[start.end() :].encode("ascii").translate(None, b" \t\r\n").rstrip(b"=")
        content = base64.b64decode(letters + b"=" * (-len(letters) % 4), altchars=b"-_", validate=True)
    except ValueError:
        raise Refused(f"{name}: its data is not base64.", "input") from None
    if len(content) > MAX_BYTES:
        raise TooLarge(f"{name}: the file is over the limit of {MAX_BYTES >> 20} MB.", "input")
    return NamedBytes(name, content)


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
    model = service.models.served.resolve(messages[0].options.model)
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
