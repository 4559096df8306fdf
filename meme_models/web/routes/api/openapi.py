"""Generate the API's OpenAPI document from its types, and render it as a page."""

import re
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader
from markupsafe import Markup, escape
from pydantic import BaseModel
from starlette.responses import HTMLResponse

from meme_models.policies import Policy
from meme_models.sources.files import MAX_BYTES, MAX_CLIP_BYTES
from meme_models.web.routes.api import schemas

Schema = dict[str, Any]

_HATE = "Score memes for hate: an attack on people for a protected trait."
_ABOUT = (
    "A score is advice to a person. Nothing else is judged, so keep your other checks. "
    "An API key is optional. Send it as `Authorization: Bearer KEY` or `X-API-Key: KEY`, "
    "for a rate of its own, `known` and the shared queue."
)
_ERRORS = {
    "400": "The request is wrong, or a picture cannot be read. Nothing was judged.",
    "401": "The key is not one of this server's, or a key is needed.",
    "413": "The request or a picture is too large.",
    "429": "Too many memes in a short time. Wait for `Retry-After` seconds.",
    "500": "The model could not be loaded, or the server failed.",
    "503": "The server is busy or is stopping. Wait for `Retry-After` seconds.",
}
_RETRY_AFTER = {"Retry-After": {"description": "Seconds to wait.", "schema": {"type": "integer"}}}
_FILE = {
    "type": "string",
    "format": "binary",
    "description": f"A picture of up to {MAX_BYTES >> 20} MB, or a clip of up to {MAX_CLIP_BYTES >> 20} MB.",
}
_OMITTED_KEYWORDS = {"$defs", "$ref", "anyOf", "default", "discriminator", "title"}


def openapi_document(models: list[str], policy: Policy, replies: schemas.ReplyTypes) -> Schema:
    """Describe the API of a server that has these models. The first of them is its default."""
    purpose = _HATE if policy.is_hate else f"Score memes by one question: \u201c{policy.question}\u201d"
    form, moderation = _schema(schemas.ScoreForm), _schema(schemas.ModerationRequest)
    form |= {"properties": {"file": _FILE, **form["properties"]}, "required": ["file"]}
    form["properties"]["model"] |= {"description": f"By default, `{models[0]}`.", "enum": models}
    moderation["properties"]["model"]["description"] = (
        f"One of {', '.join(models)}. OpenAI's names, or none, mean `{models[0]}`."
    )
    error, state = {"$ref": "#/components/schemas/Error"}, _schema(schemas.Health)
    errors = {status: _response(about, error, status in ("429", "503")) for status, about in _ERRORS.items()}
    score = {
        "operationId": "score",
        "summary": "Score one meme",
        "requestBody": {"required": True, "content": {"multipart/form-data": {"schema": form}}},
        "responses": {"200": _response("The meme's row.", _schema(replies.score)), **errors},
    }
    moderate = {
        "operationId": "moderate",
        "summary": "Judge posts and pictures, in OpenAI's protocol",
        "requestBody": {"required": True, "content": {"application/json": {"schema": moderation}}},
        "responses": {"200": _response("The verdicts.", _schema(replies.moderation)), **errors},
    }
    after = {
        "name": "after",
        "in": "query",
        "description": "The last `cursor`.",
        "schema": {"type": "string"},
    }
    decisions = {
        "operationId": "decisions",
        "summary": "The decisions on what you queued, each once and in order",
        "security": [{"key": []}, {"keyHeader": []}],
        "parameters": [after],
        "responses": {
            "200": _response("The next decisions.", _schema(schemas.Decisions)),
            **{status: errors[status] for status in ("400", "401", "503")},
        },
    }
    health = {
        "operationId": "health",
        "summary": "Whether the server can score",
        "security": [],
        "responses": {
            "200": _response("The model is loaded.", state),
            "503": _response("The model is loading, or could not be loaded.", state, retry=True),
        },
    }
    return {
        "openapi": "3.1.0",
        "info": {"title": "meme-models API", "version": "1", "description": f"{purpose} {_ABOUT}"},
        # Relative, so that it holds behind a proxy that serves the app under a path.
        "servers": [{"url": "."}],
        "security": [{}, {"key": []}, {"keyHeader": []}],
        "paths": {
            "/v1/score": {"post": score},
            "/v1/moderations": {"post": moderate},
            "/v1/decisions": {"get": decisions},
            "/health": {"get": health},
        },
        "components": {
            "securitySchemes": {
                "key": {"type": "http", "scheme": "bearer"},
                "keyHeader": {"type": "apiKey", "in": "header", "name": "X-API-Key"},
            },
            "schemas": {"Error": _schema(schemas.ErrorReply)},
        },
    }


def _response(description: str, schema: Schema, retry: bool = False) -> Schema:
    """Describe one JSON response in OpenAPI's format. `retry` adds the `Retry-After` header."""
    response = {"description": description, "content": {"application/json": {"schema": schema}}}
    return {**response, "headers": _RETRY_AFTER} if retry else response


def _schema(model: type[BaseModel]) -> Schema:
    """Give a type's JSON schema with its references inlined, and with `X | None` written as a `type`."""
    whole = model.model_json_schema(ref_template="{model}")

    def inline(node: Any) -> Any:
        if isinstance(node, list):
            return [inline(item) for item in node]
        if not isinstance(node, dict):
            return node
        if "$ref" in node:
            node = whole["$defs"][node["$ref"]] | node
        if "anyOf" in node:
            value, _null = inline(node["anyOf"])
            # A field with a default is documented as optional, rather than as nullable.
            node = value | node | ({} if "default" in node else {"type": [value["type"], "null"]})
        return {key: inline(item) for key, item in node.items() if key not in _OMITTED_KEYWORDS}

    return inline(whole)


def docs_page(document: Schema) -> HTMLResponse:
    """Render an OpenAPI document as a page that has no script and may fetch nothing."""
    templates = Environment(loader=FileSystemLoader(Path(__file__).parents[2] / "templates"), autoescape=True)
    templates.filters["with_code"] = lambda text: Markup(
        re.sub("`(.+?)`", r"<code>\1</code>", str(escape(text)))
    )
    policy = {"Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'"}
    return HTMLResponse(templates.get_template("api_docs.html").render(document), headers=policy)
