"""Whisper (Radford et al., 2022), decoded greedily in the language that it hears."""

import zlib
from dataclasses import dataclass
from functools import partial
from statistics import fmean

import numpy as np
import torch
import transformers
from huggingface_hub import snapshot_download
from transformers import (
    GenerationMixin,
    StoppingCriteriaList,
    WhisperForConditionalGeneration,
    WhisperProcessor,
)

from meme_models.reading.media.clip import SAMPLE_RATE
from meme_models.runtime.threads import raise_if_cancelled

TINY, SMALL = "openai/whisper-tiny", "openai/whisper-small"
_REVISIONS = {
    TINY: "169d4a4341b33bc18d8881c4b69c2e104e1cc0af",
    SMALL: "973afd24965f72e36ca33b3055d56a652f456b4d",
}
_FILES = ["*.json", "merges.txt", "model.safetensors"]
# Half of its context, as in the paper.
_MAX_TOKENS = 224
# A text that compresses by more than this is the decoder stuck in a loop. It is the paper's limit.
_MAX_COMPRESSION = 2.4


@dataclass(frozen=True)
class Window:
    """Up to 30 seconds of sound, encoded. `no_speech` is the probability that it has none."""

    encoded: object
    language: int
    language_probability: float
    no_speech: float


@dataclass(frozen=True)
class Transcript:
    """A window's words, and their tokens' mean log-probability. It has not `ended` if it looped or ran on."""

    text: str
    tokens: int
    log_probability: float
    ended: bool


class Whisper:
    """Downloads `TINY` or `SMALL`, once. Threads may share it, and it runs on the caller's core."""

    def __init__(self, name: str) -> None:
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        folder = snapshot_download(name, revision=_REVISIONS[name], allow_patterns=_FILES, token=False)
        self._processor = WhisperProcessor.from_pretrained(folder)
        self._network = WhisperForConditionalGeneration.from_pretrained(folder).eval()
        self._tokens = self._network.generation_config

    @torch.inference_mode()
    def listen(self, sound: np.ndarray) -> Window:
        """Encode a window, and take the decoder's first step."""
        extract, tokens = self._processor.feature_extractor, self._tokens
        spectrogram = extract(sound, sampling_rate=SAMPLE_RATE, return_tensors="pt").input_features
        encoded = self._network.model.encoder(spectrogram)
        start = torch.tensor([[tokens.decoder_start_token_id]])
        first = self._network(encoder_outputs=encoded, decoder_input_ids=start).logits[0, -1].softmax(-1)
        language = max(tokens.lang_to_id.values(), key=first.__getitem__)
        return Window(
            encoded, language, float(first[language]), float(first[tokens.no_timestamps_token_id - 1])
        )

    @torch.inference_mode()
    def transcribe(self, window: Window, vocabulary: str = "") -> Transcript:
        """Write down a window's words. English speech is told to expect those of `vocabulary`."""
        tokens, task = self._tokens, self._tokens.task_to_id["transcribe"]
        prompt = [tokens.decoder_start_token_id, window.language, task, tokens.no_timestamps_token_id]
        if vocabulary and window.language == tokens.lang_to_id["<|en|>"]:
            prompt = self._processor.get_prompt_ids(vocabulary).tolist() + prompt
        as_text = partial(self._processor.tokenizer.decode, skip_special_tokens=True)

        def must_stop(written: torch.Tensor, _: object) -> torch.Tensor:
            raise_if_cancelled()
            return torch.tensor([_is_looping(as_text(written[0, len(prompt) :]))])

        # Whisper's own `generate` would detect the language again, and cannot be stopped early.
        generated = GenerationMixin.generate(
            self._network,
            encoder_outputs=window.encoded,
            decoder_input_ids=torch.tensor([prompt]),
            max_new_tokens=_MAX_TOKENS,
            stopping_criteria=StoppingCriteriaList([must_stop]),
            return_dict_in_generate=True,
            output_scores=True,
        )
        written = generated.sequences[0, len(prompt) :]
        log_probability = fmean(float(step.log_softmax(-1).max()) for step in generated.scores)
        ended = bool(written[-1] == tokens.eos_token_id)
        return Transcript(as_text(written).strip(), len(written), log_probability, ended)


def _is_looping(text: str) -> bool:
    return len(text.encode()) > _MAX_COMPRESSION * len(zlib.compress(text.encode()))
