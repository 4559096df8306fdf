"""Read a batch of pictures: detect their text, recognise it, and lay it out."""

from collections import deque
from collections.abc import Sequence

from PIL.Image import Transpose

from meme_models.reading.layout.builder import ReadingBuilder
from meme_models.reading.media.picture import Picture
from meme_models.reading.ocr import DEFAULT_ENGINE, Engine, load_engine
from meme_models.reading.ocr.batching import LineCache, OcrBudget, OcrFrame
from meme_models.reading.words import Reading
from meme_models.runtime.threads import parallel_map


def read(picture: Picture, engine: str = DEFAULT_ENGINE) -> Reading:
    """Read one picture."""
    return read_pictures([picture], engine)[0]


class _OcrPass:
    """One pass of OCR over a picture's frames, after `turn`, with a budget of its own."""

    def __init__(self, picture: Picture, turn: Transpose | None, ocr: Engine) -> None:
        self.builder = ReadingBuilder(picture, turn, ocr.min_confidence)
        self.budget = OcrBudget()
        line_cache: LineCache = deque()
        self._frames = (OcrFrame(frame.image, self.budget, line_cache) for frame in picture.stream(turn))

    def next_frame(self) -> OcrFrame | None:
        """Give the next frame to read, or None once the frames or the budget have run out."""
        return None if self.budget.ran_out else next(self._frames, None)


def read_pictures(pictures: Sequence[Picture], engine: str = DEFAULT_ENGINE) -> list[Reading]:
    """Read a batch of pictures, and then again those whose text shows them to be rotated or mirrored.

    Each reads the same as it would alone.
    """
    ocr = load_engine(engine)
    passes = [_OcrPass(picture, None, ocr) for picture in pictures]
    _read_frames(passes, ocr)
    turned = []
    for index, first in enumerate(passes):
        if not first.budget.ran_out and (turn := first.builder.upright_turn()) is not None:
            passes[index] = _OcrPass(pictures[index], turn, ocr)
            turned.append(passes[index])
    _read_frames(turned, ocr)
    return parallel_map(lambda one: one.builder.build(one.budget.ran_out), passes)


def _read_frames(passes: Sequence[_OcrPass], ocr: Engine) -> None:
    """Run OCR in rounds of one frame from each picture, and add each frame's lines to its builder."""
    while frames := {one: frame for one in passes if (frame := one.next_frame())}:
        read = zip(frames, frames.values(), ocr.read(list(frames.values())), strict=True)
        parallel_map(lambda job: job[0].builder.add_frame(job[1].image, job[2]), read)
