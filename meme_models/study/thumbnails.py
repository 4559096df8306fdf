"""Thumbnails for a report. The blur is in the pixels, so that no setting of the page can lift it."""

from PIL import ImageFilter, ImageOps

from meme_models.datasets.examples import Example
from meme_models.explaining.drawing import data_url


def blurred(example: Example) -> str:
    return data_url(ImageOps.fit(example.picture().image, (144, 144)).filter(ImageFilter.GaussianBlur(6)))
