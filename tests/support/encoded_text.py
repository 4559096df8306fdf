"""Count the text encoder's work, which tells a cost without a clock."""

from meme_models.models.encoders.base import Windowed
from meme_models.reading.language.plain_text import plain_caption

# One character, which normalising spells out as 18.
LIGATURE = "\N{ARABIC LIGATURE SALLALLAHOU ALAYHE WASALLAM}"


def record_encoded_text(monkeypatch):
    """Give a list that gains each text as the real encoder is handed it."""
    texts, tokens = [], Windowed.tokens

    def recording(self, text):
        texts.append(plain_caption(text))
        return tokens(self, text)

    monkeypatch.setattr(Windowed, "tokens", recording)
    return texts
