"""Validate the options that are sent with a picture, and count their text against the rate limit."""

import json
from typing import TypeVar

from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, ValidationError
from pydantic.json_schema import SkipJsonSchema

from meme_models.common.errors import UsageError, first_problem
from meme_models.common.refusals import Refused
from meme_models.scoring.options import MAX_POST_SIZE, check_caption, check_post

# Lower than the command's limit: a caption's cost follows its length, and other visitors wait behind it.
MAX_CAPTION_LENGTH = 5_000
ABOUT_LONG_POSTS = (
    f"A long post is split, and counts as several memes. Over {MAX_POST_SIZE:,} bytes, once normalised, "
    "it is cut and never cleared."
)


class Options(BaseModel):
    """What may be sent beside a picture."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    post: str | None = Field(
        default=None,
        description=f"The text that came with it. The worse of the two counts. {ABOUT_LONG_POSTS}",
    )
    # `text_cost` checks the length, since the limit holds after normalising too.
    text: str | None = Field(
        default=None,
        description="A caption to use in place of the one read.",
        json_schema_extra={"maxLength": MAX_CAPTION_LENGTH},
    )
    model: str | None = None
    # The indices of words to leave out of the caption. Only the Inspect tab sends them.
    struck: SkipJsonSchema[frozenset[NonNegativeInt]] = frozenset()


Form = TypeVar("Form", bound=Options)


def make_options(**fields: object) -> Options:
    """Validate keyword arguments as `Options`. Going through JSON refuses text that is not Unicode."""
    return parse_options(json.dumps(fields), Options)


def parse_options(sent: str, form: type[Form]) -> Form:
    """Validate a JSON string as `Options`, or refuse the request."""
    try:
        return form.model_validate_json(sent)
    except ValidationError as error:
        raise Refused(f"The request was not understood: {first_problem(error)}.") from None


def text_cost(options: Options) -> int:
    """Count how many extra memes the caption and the post cost, and refuse a caption that is too long.

    It normalises both, so keep it off the event loop.
    """
    from meme_models.reading.language.plain_text import plain_caption
    from meme_models.scoring.posts import MEME_SIZE, post_size

    try:
        caption = check_caption(options.text, limit=MAX_CAPTION_LENGTH)
    except UsageError as error:
        raise Refused(str(error), "text") from None
    return (
        len(plain_caption(caption or "").encode()) + post_size(check_post(options.post) or "")
    ) // MEME_SIZE
