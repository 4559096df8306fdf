"""The API's OpenAPI document. The tests hold real replies against it."""

import re
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader
from markupsafe import Markup, escape
from starlette.responses import HTMLResponse

from meme_models.models.labels import ATTACKS, TARGETS
from meme_models.scoring.caption import MAX_POST_SIZE
from meme_models.sources.files import MAX_BYTES
from meme_models.web.inference.options import MAX_CAPTION_LENGTH
from meme_models.web.routes.api.moderation import CATEGORIES, FROM_THE_ROW, MAX_ITEMS, MAX_LIST_LENGTH

Schema = dict[str, Any]

SCORE_FIELDS = ("post", "text", "model")

_ABOUT = (
    "Score memes for hate: an attack on people for a protected trait. A score is advice to a person. "
    "Hate is the only one of OpenAI's thirteen categories that is judged, so keep your other checks. "
    "An API key is optional. Send it as `Authorization: Bearer KEY` or `X-API-Key: KEY`, "
    "for a rate of its own and for `known`."
)
_LONG_POST = (
    f"A long post is split, and counts as several memes. Over {MAX_POST_SIZE:,} bytes, once normalised, "
    "it is cut and never cleared."
)
_REFUSALS = {
    "400": "The request is wrong, or a picture cannot be read. Nothing was judged.",
    "401": "The key is not one of this server's.",
    "413": "The request or a picture is too large.",
    "429": "Too many memes in a short time. Wait for `Retry-After` seconds.",
    "500": "The model could not be loaded, or the server failed.",
    "503": "The server is busy or is stopping. Wait for `Retry-After` seconds.",
}
_WAIT = {"Retry-After": {"description": "Seconds to wait.", "schema": {"type": "integer"}}}


def _of(kind: str | list[str], description: str, **more: object) -> Schema:
    return {"type": kind, "description": description, **more}


def _object(properties: dict[str, Schema], required: list[str] | None = None) -> Schema:
    return {"type": "object", "properties": properties, "required": required or list(properties)}


def _by_category(description: str, each: Schema) -> Schema:
    return _of("object", description, required=list(CATEGORIES), additionalProperties=each)


_ROW = {
    "path": _of("string", "The name that the file was sent with."),
    "score": _of("number", "The model's score, from 0 to 1. Act on `verdict`.", minimum=0, maximum=1),
    "verdict": _of(
        "string", "`review` means that a person should look.", enum=["hateful", "review", "not hateful"]
    ),
    "reason": _of("string", "Why, in a sentence for a moderator."),
    "text": _of("string", "The caption that was read, or the one that was given."),
    "model": _of("string", "The model that scored it."),
    "error": _of("null", "Always null here: a file that cannot be read is refused."),
    "targets": _of("array", "Whom it seems to attack.", items={"enum": list(TARGETS)}),
    "attacks": _of("array", "How it seems to attack them.", items={"enum": list(ATTACKS)}),
    "known": _of(
        ["object", "null"],
        "The settled meme in the pool that this is a repost of. Always null for visitors and annotators.",
        properties={
            "id": _of("string", "The meme's id in the pool."),
            "label": _of("string", "What people settled on.", enum=["hateful", "not-hateful"]),
        },
    ),
}
_RESULT = {
    "flagged": _of(
        "boolean",
        "True when `verdict` is `hateful` or `review`. A key that ends in `:hateful` leaves out `review`, "
        "unless the post was cut.",
    ),
    "categories": _by_category(
        "`hate` is true when it is flagged for an attack, a hate symbol or a ruling, "
        "and false when it is only in doubt. The others are not judged.",
        {"type": "boolean"},
    ),
    "category_scores": _by_category("`hate` is the model's score. The others are 0.", {"type": "number"}),
    "category_applied_input_types": _by_category(
        "`hate` has `text`, even for a picture. The others are empty.",
        {"type": "array", "items": {"const": "text"}},
    ),
    **{column: _ROW[column] for column in FROM_THE_ROW},
}
_ERROR = {
    "message": _of("string", "What went wrong, in plain words."),
    "type": _of("string", "Its kind.", enum=["invalid_request_error", "rate_limit_error", "server_error"]),
    "param": _of(["string", "null"], "The field at fault, where one is known."),
    "code": _of(["string", "null"], "Such as `invalid_api_key`, `invalid_image` or `rate_limit_exceeded`."),
}


def openapi_document(models: list[str]) -> dict[str, Any]:
    """The first of `models` is the served one."""
    return {
        "openapi": "3.1.0",
        "info": {"title": "meme-models API", "version": "1", "description": _ABOUT},
        # Relative, so that it holds behind a proxy that serves the app under a path.
        "servers": [{"url": "."}],
        "security": [{}, {"key": []}, {"keyHeader": []}],
        "paths": {
            "/v1/score": {"post": _score(models)},
            "/v1/moderations": {"post": _moderations(models)},
            "/health": {"get": _health()},
        },
        "components": {
            "securitySchemes": {
                "key": {"type": "http", "scheme": "bearer"},
                "keyHeader": {"type": "apiKey", "in": "header", "name": "X-API-Key"},
            },
            "schemas": {"Error": _object({"error": _object(_ERROR)})},
        },
    }


def _score(models: list[str]) -> dict[str, Any]:
    form = {
        "file": _of("string", f"The picture, of at most {MAX_BYTES >> 20} MB.", format="binary"),
        "post": _of("string", f"The text that came with it. Hate in either counts. {_LONG_POST}"),
        "text": _of("string", "A caption to use in place of the one read.", maxLength=MAX_CAPTION_LENGTH),
        "model": _of("string", f"By default, `{models[0]}`.", enum=models),
    }
    return {
        "operationId": "score",
        "summary": "Score one meme",
        "requestBody": _request("multipart/form-data", _object(form, ["file"])),
        "responses": {"200": _reply("The meme's row.", _object(_ROW)), **_refusals()},
    }


def _moderations(models: list[str]) -> dict[str, Any]:
    text = {"type": "string"}
    address = _object({"url": {"type": "string", "pattern": "^data:"}})
    parts = [
        _object({"type": {"const": "text"}, "text": text}),
        _object({"type": {"const": "image_url"}, "image_url": address}),
    ]
    listed = {"type": "array", "minItems": 1, "maxItems": MAX_ITEMS}
    body = {
        "input": _of(
            ["string", "array"],
            f"A string, up to {MAX_ITEMS} strings, or up to {MAX_ITEMS} `text` and `image_url` parts. "
            f"A picture must be a base64 `data:` address. Text is the post. {_LONG_POST} "
            f"A list of strings may have {MAX_LIST_LENGTH:,} characters to judge.",
            oneOf=[text, listed | {"items": text}, listed | {"items": {"oneOf": parts}}],
        ),
        "model": _of("string", f"One of {', '.join(models)}. OpenAI's names, or none, mean `{models[0]}`."),
    }
    reply = {
        "id": _of("string", "Random. The server keeps no record of it."),
        "model": _of("string", "The model that answered."),
        "results": _of(
            "array", "One for each string. Parts get one together: the worst.", items=_object(_RESULT)
        ),
    }
    return {
        "operationId": "moderate",
        "summary": "Judge posts and pictures for hate, in OpenAI's protocol",
        "requestBody": _request("application/json", _object(body, ["input"])),
        "responses": {"200": _reply("The verdicts.", _object(reply)), **_refusals()},
    }


def _health() -> dict[str, Any]:
    health = _object(
        {
            "status": _of("string", "The state of the served model.", enum=["ok", "loading", "failed"]),
            "model": _of("string", "Its name."),
        }
    )
    return {
        "operationId": "health",
        "summary": "Whether the server can score",
        "security": [],
        "responses": {
            "200": _reply("The model is loaded.", health),
            "503": _reply("The model is loading, or could not be loaded.", health) | {"headers": _WAIT},
        },
    }


def _request(media_type: str, schema: Schema) -> dict[str, Any]:
    return {"required": True, "content": {media_type: {"schema": schema}}}


def _reply(description: str, schema: Schema) -> dict[str, Any]:
    return {"description": description, "content": {"application/json": {"schema": schema}}}


def _refusals() -> dict[str, Any]:
    return {
        status: _reply(description, {"$ref": "#/components/schemas/Error"})
        | ({"headers": _WAIT} if status in ("429", "503") else {})
        for status, description in _REFUSALS.items()
    }


_POLICY = {"Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'"}


def _with_code(text: str) -> Markup:
    return Markup(re.sub("`(.+?)`", r"<code>\1</code>", str(escape(text))))


_templates = Environment(loader=FileSystemLoader(Path(__file__).parents[2] / "templates"), autoescape=True)
_templates.filters["with_code"] = _with_code


def docs_page(document: dict[str, Any]) -> HTMLResponse:
    return HTMLResponse(_templates.get_template("api_docs.html").render(document), headers=_POLICY)
