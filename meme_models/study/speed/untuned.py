"""Our model with no speed-up: fp32 on the CPU, one meme at a time, read by RapidOCR's own pipeline."""

from importlib.resources import files
from pathlib import Path

from rapidocr import RapidOCR

from meme_models.models.model import Model
from meme_models.models.views import encoder_view
from meme_models.reading.layout.order import reading_order
from meme_models.reading.media.decode import decode
from meme_models.reading.words import corners_of, spread
from meme_models.runtime.threads import cores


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
