"""Memes drawn by code."""

import io

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from meme_models.reading.draw import MEME_FONT, draw_caption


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


def animated(frames):
    return encoded(frames[0], "GIF", save_all=True, append_images=frames[1:])


def poster(small_print, size, place, seed=0):
    picture = Image.blend(scenery(seed, (1080, 1350)), Image.new("RGB", (1080, 1350), "white"), 0.4)
    ImageDraw.Draw(picture).text((70, 80), "GOOD MORNING", "black", ImageFont.truetype(MEME_FONT, 150))
    return write(picture, place, small_print, size)
