"""Memes pasted together as the panels of one picture."""

import math

from PIL import Image


def strip(panels, columns, gutter=0, side=480):
    sheet = Image.new(
        "RGB", [count * (side + gutter) for count in (columns, math.ceil(len(panels) / columns))], "white"
    )
    for at, panel in enumerate(panels):
        sheet.paste(
            panel.resize((side, side)), (at % columns * (side + gutter), at // columns * (side + gutter))
        )
    return sheet
