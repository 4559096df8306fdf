"""Find where a voice speaks, with the network in Silero VAD's package."""

from functools import cache
from importlib.metadata import distribution
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from meme_models.runtime.onnx_session import OnnxSession

# In samples: each step's own, and those before it that the network also takes.
STEP, _CONTEXT = 512, 64
# About a syllable. A drum passes for a voice for a step or two.
_SMOOTHED_STEPS = 6


def voice_probabilities(sound: np.ndarray) -> np.ndarray:
    """Give the probability of a voice at each `STEP` of 16 kHz sound, whose samples are from -1 to 1."""
    padded = np.pad(sound, (_CONTEXT, _SMOOTHED_STEPS * STEP))
    steps, state = sliding_window_view(padded, _CONTEXT + STEP)[::STEP], np.zeros((1, 1, 128), np.float32)
    probabilities = _network()(input=np.ascontiguousarray(steps), h=state, c=state)
    return np.convolve(probabilities, np.full(_SMOOTHED_STEPS, 1 / _SMOOTHED_STEPS), "same")


@cache
def _network() -> OnnxSession:
    # Importing the package would keep torch to one thread for the whole process.
    file = distribution("silero-vad").locate_file("silero_vad/data/silero_vad_16k_sequence.onnx")
    return OnnxSession(Path(str(file)))
