"""The API's request and reply types. They validate both, and the OpenAPI document is generated from them."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, Discriminator, Field, Tag

from meme_models.models.config import ATTACKS, TARGETS
from meme_models.scoring.options import MAX_POST_SIZE
from meme_models.web.inference.options import ABOUT_LONG_POSTS

MAX_ITEMS = 32
# The characters that are judged, over all of the strings of a list.
MAX_LIST_LENGTH = 4 * MAX_POST_SIZE
# OpenAI's typed clients need every one of them. Only `hate` is judged.
CATEGORIES = (
    *("harassment", "harassment/threatening", "hate", "hate/threatening", "illicit", "illicit/violent"),
    *("self-harm", "self-harm/instructions", "self-harm/intent", "sexual", "sexual/minors"),
    *("violence", "violence/graphic"),
)


class TextPart(BaseModel):
    type: Literal["text"]
    text: str


class ImageUrl(BaseModel):
    url: str = Field(json_schema_extra={"pattern": "^data:"})


class ImagePart(BaseModel):
    type: Literal["image_url"]
    image_url: ImageUrl


def _input_kind(value: object) -> str | None:
    """Tell which of its three forms `input` has, so that a validation error is about that form alone."""
    if isinstance(value, list):
        return "parts" if value and isinstance(value[0], dict) else "strings"
    return "string" if isinstance(value, str) else None


_BOUNDED = Field(min_length=1, max_length=MAX_ITEMS)


class ModerationRequest(BaseModel):
    input: Annotated[
        Annotated[str, Tag("string")]
        | Annotated[list[str], _BOUNDED, Tag("strings")]
        | Annotated[list[Annotated[TextPart | ImagePart, Discriminator("type")]], _BOUNDED, Tag("parts")],
        Discriminator(
            _input_kind,
            custom_error_type="input",
            custom_error_message="Send a string, a list of strings, or a list of text and image_url parts",
        ),
    ] = Field(
        description=f"A string, up to {MAX_ITEMS} strings, or up to {MAX_ITEMS} `text` and `image_url` "
        f"parts. A picture must be a base64 `data:` address. Text is the post. {ABOUT_LONG_POSTS} "
        f"A list of strings may have {MAX_LIST_LENGTH:,} characters to judge.",
        json_schema_extra={"type": ["string", "array"]},
    )
    model: str | None = None


class KnownMeme(BaseModel):
    id: str = Field(description="The meme's id in the pool.")
    label: Literal["hateful", "not-hateful"] = Field(description="What people settled on.")


_Verdict = Annotated[
    Literal["hateful", "review", "not hateful"],
    Field(description="`review` means that a person should look."),
]
_Reason = Annotated[str, Field(description="Why, in a sentence for a moderator.")]
_Target = Annotated[str, Field(json_schema_extra={"enum": [*TARGETS]})]
_Targets = Annotated[list[_Target], Field(description="Whom it seems to attack.")]
_Attack = Annotated[str, Field(json_schema_extra={"enum": [*ATTACKS]})]
_Attacks = Annotated[list[_Attack], Field(description="How it seems to attack them.")]
_Known = Annotated[
    KnownMeme | None,
    Field(
        description="The settled meme in the pool that this is a repost of. "
        "Always null for visitors and annotators."
    ),
]


# It has each column of `Row`, and drops any that it lacks.
class ScoreReply(BaseModel):
    path: str = Field(description="The name that the file was sent with.")
    score: float = Field(description="The model's score, from 0 to 1. Act on `verdict`.", ge=0, le=1)
    verdict: _Verdict
    reason: _Reason
    text: str = Field(description="The caption that was read, or the one that was given.")
    model: str = Field(description="The model that scored it.")
    error: None = Field(description="Always null here: a file that cannot be read is refused.")
    targets: _Targets
    attacks: _Attacks
    known: _Known
    language: str | None = Field(
        description="The ISO 639 code of the text's main language, `und` if unknown, or null with no text."
    )


def _per_category(description: str) -> Any:
    """Declare a field that has a value for each of OpenAI's categories."""
    return Field(description=description, json_schema_extra={"required": [*CATEGORIES]})


class ModerationResult(BaseModel):
    flagged: bool = Field(
        description="True when `verdict` is `hateful` or `review`. A key that ends in `:hateful` leaves out "
        "`review`, unless the post was cut."
    )
    categories: dict[str, bool] = _per_category(
        "`hate` is true when it is flagged for an attack, a hate symbol or a ruling, "
        "and false when it is only in doubt. The others are not judged."
    )
    category_scores: dict[str, float] = _per_category("`hate` is the model's score. The others are 0.")
    category_applied_input_types: dict[str, list[Literal["text"]]] = _per_category(
        "`hate` has `text`, even for a picture. The others are empty."
    )
    verdict: _Verdict
    reason: _Reason
    targets: _Targets
    attacks: _Attacks
    known: _Known


class ModerationReply(BaseModel):
    id: str = Field(description="Random. The server keeps no record of it.")
    model: str = Field(description="The model that answered.")
    results: list[ModerationResult] = Field(
        description="One for each string. Parts get one together: the worst."
    )


class Health(BaseModel):
    status: Literal["ok", "loading", "failed"] = Field(description="The state of the served model.")
    model: str = Field(description="Its name.")


class ErrorDetail(BaseModel):
    message: str = Field(description="What went wrong, in plain words.")
    type: Literal["invalid_request_error", "rate_limit_error", "server_error"] = Field(
        description="Its kind."
    )
    param: str | None = Field(description="The field at fault, where one is known.")
    code: str | None = Field(
        description="Such as `invalid_api_key`, `invalid_image` or `rate_limit_exceeded`."
    )


class ErrorReply(BaseModel):
    error: ErrorDetail
