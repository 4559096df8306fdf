"""Text that the model could not judge."""

from meme_models.reading.language.detection import foreign_share, has_english
from meme_models.reading.words import Reading

UNFINISHED = "Not all of it was read: it has more frames or text than the limit for one meme."
FOREIGN = "Some of the text does not look like English, the only language judged."
ILLEGIBLE = "There is text that could not be read: it may be unclear or not English."
DOUBTS = (UNFINISHED, FOREIGN, ILLEGIBLE)


def doubt_about(reading: Reading) -> str | None:
    if reading.unfinished:
        return UNFINISHED
    if any(map(foreign_share, reading.texts)):
        return FOREIGN
    return ILLEGIBLE if reading.illegible else None


def understood(caption: str) -> bool:
    """Whether a score for this passage of a doubted meme rests on anything that the model can judge."""
    return has_english(caption) if foreign_share(caption) else bool(caption)
