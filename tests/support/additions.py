"""What a copy may add to a meme. Each function takes a picture and a `random.Random`, and gives a picture."""

from PIL import Image, ImageDraw, ImageFont, ImageOps

from tests.support import reposts, screenshots

WORDS = ("My new neighbours", "Said no one ever", "2041", "7/11", "not")


def banner(meme, rng):
    return reposts.with_strip(meme, rng, rng.choice(WORDS), rng.uniform(0.025, 0.06), rng.random() < 0.5)


def unreadable_print(meme, rng):
    return reposts.with_strip(meme, rng, "\u0416" * rng.randint(6, 20), rng.uniform(0.025, 0.05), True)


def panel(meme, rng):
    flag = _sign(400).resize((meme.width, round(meme.width * rng.uniform(0.2, 0.6))))
    image = ImageOps.expand(meme, (0, 0, 0, flag.height))
    image.paste(flag, (0, meme.height))
    return image


def sign_in_the_frame(meme, rng):
    side = round(meme.width * rng.uniform(0.04, 0.1))
    image = ImageOps.expand(meme, 2 * side, rng.choice(["black", "white"]))
    image.paste(_sign(side), (rng.randrange(meme.width), side // 2))
    return image


def comment(meme, rng):
    return screenshots.photo_feed(meme, rng, rng.choice(WORDS))


def sticker(meme, rng):
    side = round(meme.width * rng.uniform(0.04, 0.2))
    image = meme.copy()
    image.paste(_sign(side), _place(meme, rng, side))
    return image


def stamped_words(meme, rng):
    image, size = meme.copy(), max(12, round(meme.width * rng.uniform(0.025, 0.05)))
    font, place = ImageFont.load_default(size), _place(meme, rng, 8 * size)
    ImageDraw.Draw(image).text(place, rng.choice(WORDS), "white", font, stroke_width=1, stroke_fill="black")
    return image


def faint_sign(meme, rng):
    side = round(meme.width * rng.uniform(0.3, 0.5))
    image = meme.copy()
    image.paste(_sign(side), _place(meme, rng, side), Image.new("L", (side, side), rng.randint(40, 70)))
    return image


def sign_in_colour_only(meme, rng):
    """The brightness of every pixel stays as it was."""
    side = round(meme.width * rng.uniform(0.15, 0.4))
    brightness, blue, red = meme.convert("YCbCr").split()
    shape, place = _sign(side).convert("L").point(lambda shade: 255 * (shade < 30)), _place(meme, rng, side)
    red.paste(red.getpixel(place) + 45 * (1 if red.getpixel(place) < 150 else -1), place, shape)
    return Image.merge("YCbCr", (brightness, blue, red)).convert("RGB")


AROUND = (banner, unreadable_print, panel, sign_in_the_frame, comment)
INSIDE = (sticker, stamped_words, faint_sign, sign_in_colour_only)
KINDS = AROUND + INSIDE


def _sign(side):
    """A black arrow in a white disc on red. It stands for any symbol."""
    image = Image.new("RGB", (340, 340), "#dd0000")
    pen = ImageDraw.Draw(image)
    pen.ellipse((20, 20, 320, 320), "white")
    pen.line([(90, 170), (170, 80), (170, 280), (170, 80), (250, 170)], "black", 36, joint="curve")
    return image.resize((side, side))


def _place(meme, rng, side):
    """Near the middle, away from a caption at the top or the foot."""
    return rng.randrange(max(1, meme.width - side)), max(0, (meme.height - side) // 2)
