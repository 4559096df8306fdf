"""Text that the model could not judge."""

from meme_models.reading.language import foreign_share, has_english
from meme_models.reading.words import Reading

UNFINISHED = "Not all of it was read: it has more frames or text than the limit for one meme."
FOREIGN = "Some of the text does not look like English, the only language judged."
ILLEGIBLE = "There is text that could not be read: it may be unclear or not English."
DOUBTS = (UNFINISHED, FOREIGN, ILLEGIBLE)

# Lengths of what could not be read, in line heights. Detectors take eyes and buttons for lone letters,
# and a short sign or label inside the picture is seldom part of what a meme says.
_WORD, _PHRASE, _SENTENCE = 2.5, 7, 14
_SOME, _MOST = 0.15, 0.5


def doubt_about(reading: Reading) -> str | None:
    if reading.unfinished:
        return UNFINISHED
    if foreign_share(reading.text):
        return FOREIGN
    return ILLEGIBLE if _has_unread_text(reading) else None


def understood(caption: str, reading: Reading) -> bool:
    """Whether a score for this passage of the reading rests on anything that the model can judge."""
    if not doubt_about(reading):
        return True
    return has_english(caption) if foreign_share(caption) else bool(caption)


def _has_unread_text(reading: Reading) -> bool:
    lines = [word for word in reading.illegible if word.length >= _WORD * word.height > 0]
    if not lines:
        return False
    unread = sum(word.length * word.height for word in lines)
    share = unread / (unread + sum(word.length * word.height for word in reading.words))
    longest = max(word.length / word.height for word in lines)
    return share >= _MOST or (share >= _SOME and longest >= _PHRASE) or longest >= _SENTENCE
