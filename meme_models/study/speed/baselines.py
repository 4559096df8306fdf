"""What `bench` times ours against: the papers' stacks as a user would write them, and ours untuned.

All run in fp32, one meme at a time, with each library's defaults.
"""

from collections.abc import Callable
from importlib.resources import files
from pathlib import Path

import numpy as np
import pytesseract
import torch
from PIL import Image
from rapidocr import RapidOCR

from meme_models.models.encoders import build
from meme_models.models.features import encode_captions, encode_pictures
from meme_models.models.model import Model, load_model
from meme_models.models.views import encoder_view
from meme_models.reading.layout.order import reading_order
from meme_models.reading.media.decode import decode
from meme_models.reading.ocr import load_engine
from meme_models.reading.ocr.easy import open_reader
from meme_models.reading.words import corners_of, spread
from meme_models.runtime.gpu import gpu, uses_gpu
from meme_models.runtime.threads import cores

Ocr = Callable[[Image.Image], str]


class PaperModel:
    """A shipped model of one of the papers. It gets the GPU too, where there is one."""

    @uses_gpu
    def __init__(self, name: str) -> None:
        self._model = load_model(name)
        architecture, device = self._model.config.architecture, gpu() or "cpu"
        self._picture = build(architecture.picture_encoder).to(device)
        self._texts = [build(spec).to(device) for spec in architecture.text_encoders]

    @uses_gpu
    def score(self, ocr: Ocr, file: Path) -> float:
        """Read one meme with the given OCR function, and return the paper's model's score."""
        image = decode(file).image
        caption = ocr(image)
        view = encoder_view(image, self._model.config.architecture.picture_encoder.side)
        picture = encode_pictures(self._picture, [view])
        texts = [encode_captions(encoder, [caption], picture) for encoder in self._texts]
        return self._model.logit(picture, torch.cat([torch.empty(1, 0), *texts], dim=1)).sigmoid().item()


def easyocr_caption() -> Ocr:
    """Load EasyOCR with its defaults, and return a function that reads a picture's caption."""
    reader = open_reader(quantize=False)
    return lambda image: " ".join(reader.readtext(np.asarray(image)[:, :, ::-1].copy(), detail=0))


def tesseract_caption() -> Ocr:
    """Check that Tesseract is installed, and return a function that reads a picture's caption."""
    load_engine("tesseract")
    return pytesseract.image_to_string


def no_caption(_: Image.Image) -> str:
    """Return an empty caption, for a model that needs no OCR."""
    return ""


class Untuned:
    def __init__(self, model: Model) -> None:
        self._model = model
        self._encoders = model.encoders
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
        image = decode(file).image
        found = self._ocr(image)
        read = zip(found.txts, found.boxes, found.scores, strict=True) if found.txts else ()
        lines = [spread(text, corners_of(box), confidence) for text, box, confidence in read]
        words = [word for line in reading_order(lines, image) for word in line]
        view = encoder_view(image, self._model.config.architecture.picture_encoder.side)
        features = self._encoders.features([view], [" ".join(word.text for word in words)])
        return round(self._model.logit(*features).sigmoid().item(), 4)
