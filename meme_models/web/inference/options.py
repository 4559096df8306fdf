"""What a visitor may send with a picture."""

import json

from pydantic import BaseModel, ConfigDict, NonNegativeInt, ValidationError

from meme_models.common.errors import UsageError, first_problem
from meme_models.common.refusals import Refused
from meme_models.scoring.caption import check_caption, check_post

# Lower than the command's limit: a caption's cost follows its length, and other visitors wait behind it.
MAX_CAPTION_LENGTH = 5_000


class Options(BaseModel):
    """`text` replaces the caption that is read. `struck` are the places of words to take out of it."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    text: str | None = None
    post: str | None = None
    model: str | None = None
    struck: frozenset[NonNegativeInt] = frozenset()


def make_options(**fields: object) -> Options:
    return parse_options(json.dumps(fields))


def parse_options(sent: str) -> Options:
    try:
        return Options.model_validate_json(sent)
    except ValidationError as error:
        raise Refused(f"The request was not understood: {first_problem(error)}.") from None


def text_cost(options: Options) -> int:
    """Count the memes that the caption and the post are worth, and refuse a caption that is too long.

    It normalises both, so keep it off the event loop.
    """
    from meme_models.reading.language.plain_text import plain_caption
    from meme_models.scoring.posts import post_size
    from meme_models.scoring.text_size import MEME_SIZE

    try:
        caption = check_caption(options.text, limit=MAX_CAPTION_LENGTH)
    except UsageError as error:
        raise Refused(str(error), "text") from None
    return (
        len(plain_caption(caption or "").encode()) + post_size(check_post(options.post) or "")
    ) // MEME_SIZE
