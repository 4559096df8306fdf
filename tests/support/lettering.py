"""Captions drawn along a curve."""

import math

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from meme_models.reading.draw import MEME_FONT

STEPS = np.linspace(0, 1, 400)


def arc(degrees, tilt=0):
    """An arch, or a smile for negative degrees, as complex points."""
    half = math.radians(degrees) / 2
    points = np.sign(half) * -1j * np.exp(1j * half * (2 * STEPS - 1))
    return points * np.exp(1j * math.radians(tilt))


def wave(periods, height):
    """`height` is the amplitude, as a share of the width."""
    return STEPS + 1j * height * np.sin(2 * np.pi * periods * STEPS)


def along_curve(
    picture, text, curve, font=MEME_FONT, top=0.1, upright=False, fill="white", outline="black", width=0.84
):
    """Draw one line on a copy of the picture. `upright` letters follow the curve without turning."""
    points = curve * min(
        width * picture.width / np.ptp(curve.real), 0.8 * picture.height / np.ptp(curve.imag)
    )
    points += complex(picture.width / 2 - np.ptp(points.real) / 2 - points.real.min(), -points.imag.min())
    points += 1j * min(top * picture.height, 0.9 * picture.height - np.ptp(points.imag))
    steps = np.diff(points)
    reach = np.concatenate([[0], np.cumsum(steps.real if upright else abs(steps))])
    size = min(52, 100 * reach[-1] / ImageFont.truetype(font, 100).getlength(text))
    face, drawn = ImageFont.truetype(font, size), picture.convert("RGB")
    for at, letter in enumerate(text):
        middle = (
            face.getlength(text[:at]) + face.getlength(letter) / 2 + (reach[-1] - face.getlength(text)) / 2
        )
        step = min(np.searchsorted(reach, middle), len(steps) - 1)
        tile = Image.new("RGBA", (120, 120))
        ImageDraw.Draw(tile).text(
            (60, 60), letter, fill, face, "mm", stroke_width=2 if outline else 0, stroke_fill=outline
        )
        tile = tile.rotate(0 if upright else -np.angle(steps[step], deg=True), Image.Resampling.BICUBIC)
        place = np.interp(middle, reach, points)
        drawn.paste(tile, (round(place.real) - 60, round(place.imag) - 60), tile)
    return drawn
