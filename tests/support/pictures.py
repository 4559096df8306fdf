"""Memes drawn by code."""

import io

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from meme_models.reading.draw import draw_caption


def scenery(seed=0, size=(600, 450)):
    """Smooth colour, different for each seed, with nothing in it that looks like text."""
    coarse = np.random.default_rng(seed).integers(40, 215, (6, 8, 3), dtype=np.uint8)
    return Image.fromarray(coarse).resize(size, Image.Resampling.BICUBIC)


def meme(caption, seed=0):
    return draw_caption(scenery(seed), caption)


def write(image, place, text, size=32, fill="black"):
    ImageDraw.Draw(image).multiline_text(place, text, fill, ImageFont.load_default(size), spacing=8)
    return image


def encoded(image, form="PNG", **options):
    file = io.BytesIO()
    image.save(file, form, **options)
    return file.getvalue()
