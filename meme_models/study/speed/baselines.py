"""What `bench` times ours against: the papers' stacks as a user would write them, and ours untuned.

All run in fp32, one meme at a time, with each library's defaults.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np
import pytesseract
import torch
from PIL import Image
from rapidocr import RapidOCR

from meme_models.common.terminal import say
from meme_models.models.encoders import build
from meme_models.models.encoders.features import encoder_view, run_on_captions, run_on_views
from meme_models.models.model import Model, load_model
from meme_models.reading.layout.order import reading_order
from meme_models.reading.media.decode import decode
from meme_models.reading.ocr import EngineMissing, load_engine
from meme_models.reading.ocr.easy import open_reader
from meme_models.reading.words import corners_of, line_from_text
from meme_models.runtime.gpu import gpu, uses_gpu
from meme_models.runtime.threads import cores

ScoreFiles = Callable[[Sequence[Path]], Iterable[float | None]]


def load_baselines(model: Model) -> dict[str, ScoreFiles]:
    """Load each way of scoring that ours is timed against, as a function from files to scores."""
    reader, pixels = open_reader(quantize=False), PaperModel("pixels")

    def easyocr(image: Image.Image) -> str:
        return " ".join(reader.readtext(np.asarray(image)[:, :, ::-1].copy(), detail=0))

    paths = {"untuned": Untuned(model).score, "easyocr_stack": partial(pixels.score, easyocr)}
    try:
        load_engine("tesseract")
        paths["tesseract_stack"] = partial(pixels.score, pytesseract.image_to_string)
    except EngineMissing as error:
        say(f"The Tesseract stack is left out. {error}")
    paths["clip_zero_shot"] = partial(PaperModel("clip-zero-shot").score, lambda _: "")
    return {name: partial(map, score) for name, score in paths.items()}


class PaperModel:
    """A shipped model of one of the papers. It gets the GPU too, where there is one."""

    @uses_gpu
    def __init__(self, name: str) -> None:
        self._model = load_model(name)
        architecture, device = self._model.config.architecture, gpu() or "cpu"
        self._encoders = [build(spec).to(device) for spec in architecture.encoders]

    @uses_gpu
    def score(self, ocr: Callable[[Image.Image], str], file: Path) -> float:
        """Read one meme with the given OCR function, and return the paper's model's score."""
        image = decode(file).image
        return _plain_score(self._model, self._encoders, image, ocr(image))


class Untuned:
    """Our model with no speed-up: fp32 on the CPU, one meme at a time, read by RapidOCR's own pipeline."""

    def __init__(self, model: Model) -> None:
        self._model = model
        networks_and_specs = zip(model.networks, model.config.architecture.encoders, strict=True)
        self._encoders = [network.fp32 for network, spec in networks_and_specs if not spec.languages]
        networks = files("rapidocr") / "models"
        self._ocr = RapidOCR(
            params={
                "Global.use_cls": False,
                "Global.log_level": "critical",
                "Det.model_path": str(networks / "PP-OCRv6_det_small.onnx"),
                "Rec.model_path": str(networks / "PP-OCRv6_rec_small.onnx"),
                "Det.limit_type": "max",
                "Det.limit_side_len": 640,
                "EngineConfig.onnxruntime.intra_op_num_threads": cores(),
            }
        )

    def score(self, file: Path) -> float:
        """Read one meme with RapidOCR's own pipeline, and return our model's fp32 score."""
        image = decode(file).image
        found = self._ocr(image)
        read = zip(found.txts, found.boxes, found.scores, strict=True) if found.txts else ()
        lines = [line_from_text(text, corners_of(box), confidence) for text, box, confidence in read]
        caption = " ".join(word.text for line in reading_order(lines, image) for word in line)
        return round(_plain_score(self._model, self._encoders, image, caption), 4)


def _plain_score(model: Model, encoders: Sequence[Any], image: Image.Image, caption: str) -> float:
    """Score one picture and caption in plain torch, with these encoders, the picture's first."""
    picture = run_on_views(encoders[0], [encoder_view(image, model.config.architecture.picture_encoder.side)])
    texts = [run_on_captions(encoder, [(caption, picture[0])]) for encoder in encoders[1:]]
    # Encoders for other languages read nothing here.
    unread = torch.zeros(1, model.config.blocks.sizes[1] - sum(text.shape[1] for text in texts))
    return model.logit(picture, torch.cat([*texts, unread], dim=1)).sigmoid().item()
