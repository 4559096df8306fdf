"""Readings and features of labelled memes, by the scoring pipeline's stages and through the cache on disk."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor

from meme_models.common.terminal import progress
from meme_models.datasets.examples import Example
from meme_models.models.config import Architecture, EncoderSpec, PictureSpec
from meme_models.models.encoders import identity
from meme_models.models.encoders.features import (
    Encoders,
    encode_texts,
    encode_views,
    encoder_view,
    from_bytes,
    picture_network,
    text_network,
    to_bytes,
)
from meme_models.reading.ocr import DEFAULT_ENGINE
from meme_models.reading.words import Reading
from meme_models.runtime.cache import cached, disk_cache
from meme_models.runtime.processes import WorkerProcesses
from meme_models.runtime.threads import BATCH_SIZE, batches, parallel_map, parallel_stream
from meme_models.scoring.edits import apply_edits
from meme_models.scoring.judging import passage_input
from meme_models.scoring.pipeline import ScoreRequest, cached_readings, or_raise, read_batch
from meme_models.sources.files import UnreadableFile

_CAPTIONS_PER_BATCH = 256
# The text tower is loaded again for each batch.
_PROMPTS_PER_BATCH = 1024


@dataclass(frozen=True)
class Features:
    """Picture features, text features and labels, with a row for each meme."""

    picture: Tensor
    text: Tensor
    labels: Tensor

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, rows: Tensor | np.ndarray | list[int] | slice) -> "Features":
        return Features(self.picture[rows], self.text[rows], self.labels[rows])

    @property
    def columns(self) -> Tensor:
        """The picture's and the text's features, side by side."""
        return torch.cat([self.picture, self.text], dim=1)

    @staticmethod
    def joined(parts: Sequence["Features"]) -> "Features":
        """Concatenate the rows of several."""
        columns = zip(*((part.picture, part.text, part.labels) for part in parts), strict=True)
        return Features(*(torch.cat(column) for column in columns))


def readings(examples: Sequence[Example], ocr: str = DEFAULT_ENGINE) -> list[Reading]:
    """Read each meme by OCR."""
    digests = [example.digest for example in examples]
    with disk_cache():
        return cached_readings(
            digests, lambda at: examples[at].picture(), ocr, task="Reading captions", batch_size=BATCH_SIZE
        )


def captions_of(examples: Sequence[Example], ocr: str = DEFAULT_ENGINE, given: bool = False) -> list[str]:
    """Give each meme's caption by OCR. With `given`, OCR supplies only the captions that the set lacks."""
    texts = [example.text if given else None for example in examples]
    by_ocr = iter(readings([one for one, text in zip(examples, texts, strict=True) if text is None], ocr))
    return [next(by_ocr).text if text is None else text for text in texts]


def features(
    architecture: Architecture,
    examples: Sequence[Example],
    tuned: Mapping[str, Tensor] | None = None,
    ocr: str = DEFAULT_ENGINE,
    given_captions: bool = False,
) -> Features:
    """Encode each meme's main passage, as scoring would."""
    encoders = Encoders(architecture, tuned)
    requests = (example.request(given_captions) for example in progress(examples, "Encoding memes"))
    with disk_cache(), WorkerProcesses(partial(_encode, encoders, ocr), ScoreRequest.crashed) as workers:
        encoded = parallel_stream(workers, batches(requests, encoders.picture.batch_size))
        pictures, texts = zip(*(or_raise(one) for batch in encoded for one in batch), strict=True)
    labels = torch.tensor([float(one.label) for one in examples])
    return Features(torch.from_numpy(np.stack(pictures)), torch.from_numpy(np.stack(texts)), labels)


def _encode(
    encoders: Encoders, ocr: str, requests: list[ScoreRequest]
) -> Sequence[tuple[np.ndarray, np.ndarray] | UnreadableFile]:
    """Give the picture features and the text features of each meme's main passage."""
    memes, lettering = map(or_raise, read_batch(requests, ocr)), encoders.architecture.lettering
    edited = (apply_edits(one.meme, one.request.options, lettering) for one in memes)
    pictures, texts = encoders.features([passage_input(meme, meme.reading.passages[0]) for meme in edited])
    return list(zip(pictures.numpy(), texts.numpy(), strict=True))


def picture_features(spec: PictureSpec, examples: Sequence[Example]) -> Tensor:
    """Encode each file's whole first frame, as the papers do."""
    network = picture_network(spec)

    def compute(indices: list[int]) -> list[bytes]:
        views = parallel_map(lambda at: encoder_view(examples[at].picture().image, spec.side), indices)
        return to_bytes(encode_views(network, views))

    keys = [f"{network.cache_key} file {one.digest}" for one in examples]
    return from_bytes(cached("Encoding pictures", keys, compute))


def text_features(specs: Sequence[EncoderSpec], captions: Sequence[str]) -> Tensor:
    """Encode captions with text encoders that are not tuned. Their columns are side by side."""

    def encode(batch: list[str]) -> Tensor:
        return torch.cat([encode_texts(text_network(spec), batch) for spec in specs], dim=1)

    with disk_cache():
        groups = batches(progress(captions, "Encoding captions"), _CAPTIONS_PER_BATCH)
        return torch.cat(list(map(encode, groups)))


def prompt_features(spec: PictureSpec, prompts: Sequence[str]) -> Tensor:
    """Encode descriptions of pictures into the space of SigLIP's picture features."""
    from meme_models.models.encoders.siglip import encode_prompts

    def compute(indices: list[int]) -> list[bytes]:
        return to_bytes(encode_prompts(spec, [prompts[at] for at in indices]))

    keys = [f"{identity(spec)} prompt {prompt}" for prompt in prompts]
    return from_bytes(cached("Encoding prompts", keys, compute, _PROMPTS_PER_BATCH))
