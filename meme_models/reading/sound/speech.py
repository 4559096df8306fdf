"""Transcribe a clip's sound, and say whether any speech in it may have been missed.

Whisper makes up words for music, and is often sure of them. So only a voice that Silero hears can raise a
doubt. Silero can miss a song, so the tiny Whisper listens to the rest. The small one writes all words down:
the sizes below it mishear too many slurs and names of groups.
"""

import threading
import time
from collections.abc import Iterator

import numpy as np

from meme_models.common.errors import MemeModelsError, first_line
from meme_models.common.terminal import say
from meme_models.reading.media.clip import SAMPLE_RATE
from meme_models.reading.sound.voices import STEP, voice_probabilities
from meme_models.reading.sound.whisper import SMALL, TINY, Transcript, Whisper, Window
from meme_models.reading.words import SpokenWord
from meme_models.runtime.cache import has_disk_cache
from meme_models.runtime.threads import parallel_map

_STEPS_A_SECOND = SAMPLE_RATE / STEP
_SHORTEST_WINDOW, _LONGEST_WINDOW = (int(seconds * _STEPS_A_SECOND) for seconds in (20, 29))
# Of 32,768. Dither and the like, which no speaker plays.
_INAUDIBLE = 8
_MAYBE_A_VOICE, _A_VOICE = 0.5, 0.75
# What Whisper must give for its words to count where Silero hears nobody.
_MAX_NO_SPEECH, _MIN_LANGUAGE_PROBABILITY, _SURE = 0.3, 0.5, -0.7
# Under these, a voice was not made out. The first is the paper's limit. Speech has four tokens a second.
_MIN_LOG_PROBABILITY, _MIN_TOKENS_A_SECOND = -1.0, 1
_SECONDS_BETWEEN_DOWNLOADS = 300
# Unprompted, Whisper may write "seek" for "Sikhs", and an attack loses its target.
_NAMES_OF_GROUPS = (
    "Women, men, gay people, gays, lesbians, bisexuals, trans people, Black people, white people, Asians, "
    "Africans, Indians, Chinese, Pakistanis, Mexicans, Arabs, Roma, Muslims, Jews, Christians, Hindus, "
    "Sikhs, immigrants, foreigners, refugees, disabled people."
)


class _Loader:
    """Loads a Whisper once. After a failure it gives None for a while, so that no clip waits for the Hub."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._lock = threading.Lock()
        self._whisper: Whisper | None = None
        self._no_download_until = 0.0

    def __call__(self) -> Whisper | None:
        with self._lock:
            if not self._whisper and (time.monotonic() >= self._no_download_until or has_disk_cache()):
                say(f"Loading {self._name}")
                try:
                    self._whisper = Whisper(self._name)
                except Exception as error:  # Each library wraps a failed download in a type of its own.
                    message = (
                        f"Could not get {self._name}, so clips with sound go to review. ({first_line(error)})"
                    )
                    if has_disk_cache():  # It would keep the reading without its speech.
                        raise MemeModelsError(message) from error
                    say(message)
                    self._no_download_until = time.monotonic() + _SECONDS_BETWEEN_DOWNLOADS
            return self._whisper


_load_tiny, _load_small = _Loader(TINY), _Loader(SMALL)


def transcribe(sound: np.ndarray) -> tuple[list[SpokenWord], bool]:
    """Give each word of 16-bit sound with its time, and whether every voice was made out."""
    if (peak := max(int(sound.max()), -int(sound.min()))) <= _INAUDIBLE:
        return [], True
    samples = sound.astype(np.float32) / peak
    voice = voice_probabilities(samples)

    def hear(steps: slice) -> tuple[list[SpokenWord], bool]:
        text, is_whole = _hear(samples[steps.start * STEP : steps.stop * STEP], voice[steps])
        # Words are spread evenly over the time in which the voice speaks.
        voiced = np.flatnonzero(voice[steps] >= min(_MAYBE_A_VOICE, voice[steps].max() / 2))
        starts = steps.start + voiced[np.linspace(0, len(voiced), len(text.split()), False, dtype=int)]
        times = (starts / _STEPS_A_SECOND).round(2).tolist()
        return list(map(SpokenWord, text.split(), times)), is_whole

    heard = parallel_map(hear, _windows(voice))
    return [word for words, _ in heard for word in words], all(is_whole for _, is_whole in heard)


def _windows(voice: np.ndarray) -> Iterator[slice]:
    """Divide the steps into windows that Whisper takes whole, each ending where a voice is least likely."""
    start = 0
    while len(voice) - start > _LONGEST_WINDOW:
        stop = start + _SHORTEST_WINDOW + int(voice[start:][_SHORTEST_WINDOW:_LONGEST_WINDOW].argmin())
        yield slice(start, stop)
        start = stop
    yield slice(start, len(voice))


def _hear(samples: np.ndarray, voice: np.ndarray) -> tuple[str, bool]:
    """Give one window's words, and whether they are all that a voice says in it."""
    if not samples.any():
        return "", True
    if not (has_a_voice := voice.max() >= _A_VOICE):
        if not (tiny := _load_tiny()):
            return "", False
        if not _may_have_words(tiny.listen(samples)):
            return "", True
    if not (small := _load_small()):
        return "", False
    window = small.listen(samples)
    written = small.transcribe(window, _NAMES_OF_GROUPS if has_a_voice else "")
    if has_a_voice:
        return written.text, _is_made_out(written, (voice >= _MAYBE_A_VOICE).sum() / _STEPS_A_SECOND)
    is_sure = _may_have_words(window) and written.ended and written.log_probability >= _SURE
    return written.text if is_sure else "", True


def _may_have_words(window: Window) -> bool:
    return window.no_speech <= _MAX_NO_SPEECH and window.language_probability >= _MIN_LANGUAGE_PROBABILITY


def _is_made_out(written: Transcript, voiced_seconds: float) -> bool:
    is_long_enough = written.tokens >= _MIN_TOKENS_A_SECOND * voiced_seconds
    return (
        bool(written.text)
        and written.ended
        and is_long_enough
        and written.log_probability >= _MIN_LOG_PROBABILITY
    )
