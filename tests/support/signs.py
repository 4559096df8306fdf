"""Signs of faiths and groups, and one of hate, drawn by code."""

import math

from PIL import Image, ImageDraw

SIZE = (600, 400)


def _canvas(colour):
    image = Image.new("RGB", SIZE, colour)
    return image, ImageDraw.Draw(image)


def _around(count, start, radius=130):
    angles = (start + 2 * math.pi * at / count for at in range(count))
    return [(300 + radius * math.sin(angle), 200 - radius * math.cos(angle)) for angle in angles]


def star_of_david():
    image, pen = _canvas("white")
    for start in (0, math.pi):
        pen.polygon(_around(3, start), outline="#0038b8", width=14)
    return image


def rainbow_flag():
    image, pen = _canvas("white")
    for at, colour in enumerate(["#e40303", "#ff8c00", "#ffed00", "#008026", "#24408e", "#732982"]):
        pen.rectangle((0, at * 400 / 6, 600, (at + 1) * 400 / 6), colour)
    return image


def crescent():
    image, pen = _canvas("#006633")
    pen.ellipse((180, 80, 420, 320), "white")
    pen.ellipse((240, 85, 450, 295), "#006633")
    return image


def cross():
    image, pen = _canvas("#87ceeb")
    pen.rectangle((280, 80, 320, 340), "#5c4033")
    pen.rectangle((210, 140, 390, 180), "#5c4033")
    return image


def nazi_flag():
    image, pen = _canvas("#dd0000")
    pen.ellipse((150, 50, 450, 350), "white")
    for elbow, tip in zip(_around(4, math.pi / 4, 80), _around(4, math.pi / 2, 113), strict=True):
        pen.line([(300, 200), elbow, tip], "black", 36, joint="curve")
    return image
