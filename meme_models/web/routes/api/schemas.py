"""The API's request and reply types. They validate both, and the OpenAPI document is generated from them."""

from collections.abc import Iterable
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import BaseModel, ConfigDict, Discriminator, Field, Tag, create_model

from meme_models.policies import Detail, Policy
from meme_models.scoring.options import MAX_POST_SIZE
from meme_models.web.inference.options import ABOUT_LONG_POSTS, Options

MAX_ITEMS = 32
MAX_REF_LENGTH = 500
# The characters that are judged, over all of the strings of a list.
MAX_LIST_LENGTH = 4 * MAX_POST_SIZE
_ABOUT_QUEUED = (
    "Only with `queue`. `saved`: a decision will follow. `pending`: a restart could still lose it, so send "
    "it again later. Null: it was cleared, or is a meme that was taken down."
)
# OpenAI's typed clients need every one of them. Only the policy's own is judged.
CATEGORIES = (
    *("harassment", "harassment/threatening", "hate", "hate/threatening", "illicit", "illicit/violent"),
    *("self-harm", "self-harm/instructions", "self-harm/intent", "sexual", "sexual/minors"),
    *("violence", "violence/graphic"),
)


class ScoreForm(Options):
    """What may be sent beside a meme to `/v1/score`."""

    ref: str | None = Field(
        default=None,
        max_length=MAX_REF_LENGTH,
        description="Your own name for the post. The reply repeats it.",
    )
    queue: bool = Field(
        default=False,
        description="Keep the meme and its post for the owners to decide, if it is stopped. It needs a key.",
    )


class Decision(BaseModel):
    cursor: str = Field(description="Give this as `after` to go on from this decision.")
    meme: str | None = Field(description="The meme's id in the pool, or null if it was taken down.")
    decision: Literal["keep", "remove", "reopen"] = Field(
        description="`reopen` takes the last decision on these posts back. Another will follow."
    )
    breaks_policy: bool = Field(description="Whether it was removed for that, and not for another reason.")
    refs: list[str] = Field(description="Each of your posts that it settles.")


class Decisions(BaseModel):
    decisions: list[Decision] = Field(description="Oldest first.")
    cursor: str = Field(description="Give this as `after` next time.")
    more: bool = Field(description="Whether to ask again at once.")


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


class SecondOpinion(BaseModel):
    model: str = Field(description="The large model that was asked.")
    chance: int = Field(description="Its chance that the answer is positive.", ge=0, le=100)
    reason: str = Field(description="Its own words. A meme can steer them, so treat them as a user's text.")


class ReplyTypes(NamedTuple):
    score: type[BaseModel]
    moderation: type[BaseModel]


def reply_types(policy: Policy) -> ReplyTypes:
    """Make the types of the two replies, whose verdicts and details are the policy's."""
    known = _type(
        "KnownMeme",
        id=(str, Field(description="The meme's id in the pool.")),
        label=(_one_of(reversed(policy.classes)), Field(description="What people settled on.")),
    )
    about_known = (
        "The settled meme in the pool that this is a repost of. Always null for visitors and annotators."
    )
    verdict = {
        "verdict": (
            _one_of(reversed(policy.verdicts)),
            Field(description="`review` means that a person should look."),
        ),
        "reason": (str, Field(description="Why, in a sentence for a moderator.")),
    }
    found = {
        # An id may be no name for a field, such as `copy`.
        **{f"detail_{at}": _detail_field(detail) for at, detail in enumerate(policy.predicted_details)},
        "known": (known | None, Field(description=about_known)),
    }
    about_opinion = "A large model's opinion, if the server asked for one and got it."
    opinion = (SecondOpinion | None, Field(description=about_opinion))
    language = "The ISO 639 code of the text's main language, `und` if unknown, or null with no text."
    # It has each column of a row, and drops any that it lacks.
    score = _type(
        "ScoreReply",
        path=(str, Field(description="The name that the file was sent with.")),
        score=(float, Field(description="The model's score, from 0 to 1. Act on `verdict`.", ge=0, le=1)),
        **verdict,
        text=(str, Field(description="The caption that was read, or the one that was given.")),
        model=(str, Field(description="The model that scored it.")),
        error=(None, Field(description="Always null here: a file that cannot be read is refused.")),
        **found,
        language=(str | None, Field(description=language)),
        opinion=opinion,
        ref=(str, Field(default_factory=str, description="Only if you gave one.")),
        queued=(str | None, Field(default_factory=lambda: None, description=_ABOUT_QUEUED)),
    )
    result = _type("ModerationResult", **_openai_fields(policy), **verdict, **found, opinion=opinion)
    moderation = _type(
        "ModerationReply",
        id=(str, Field(description="Random. The server keeps no record of it.")),
        model=(str, Field(description="The model that answered.")),
        results=(
            _list_of(result),
            Field(description="One for each string. Parts get one together: the worst."),
        ),
    )
    return ReplyTypes(score, moderation)


def _openai_fields(policy: Policy) -> dict[str, Any]:
    """Declare the fields of a result that are OpenAI's."""

    def per_category(description: str) -> Any:
        return Field(
            description=f"`{policy.name}` {description}", json_schema_extra={"required": [*CATEGORIES]}
        )

    flagged = (
        f"True when `verdict` is `{policy.positive}` or `review`. A key that ends in `:hateful` leaves out "
        "`review`, unless the post was cut."
    )
    causes = "an attack, a hate symbol" if policy.is_hate else "its score"
    return {
        "flagged": (bool, Field(description=flagged)),
        "categories": (
            dict[str, bool],
            per_category(
                f"is true when it is flagged for {causes}, a ruling or a second opinion, "
                "and false when it is only in doubt. The others are not judged."
            ),
        ),
        "category_scores": (dict[str, float], per_category("is the model's score. The others are 0.")),
        "category_applied_input_types": (
            dict[str, list[Literal["text"]]],
            per_category("has `text`, even for a picture. The others are empty."),
        ),
    }


def _detail_field(detail: Detail) -> tuple[Any, Any]:
    """Declare a detail's field. A classifier of the user's own may give other names than its choices."""
    names: list[Any] = [*detail.choices] if detail.many else [*detail.choices, None]
    choice: Any = Annotated[str if detail.many else str | None, Field(json_schema_extra={"enum": names})]
    field = Field(alias=detail.id, description=f"The likely answer to \u201c{detail.ask}\u201d")
    return _list_of(choice) if detail.many else choice, field


def _type(name: str, /, **fields: Any) -> type[BaseModel]:
    return create_model(name, __config__=ConfigDict(serialize_by_alias=True), **fields)


def _one_of(words: Iterable[str]) -> Any:
    return Literal[tuple(words)]


def _list_of(item: Any) -> Any:
    return list[item]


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
