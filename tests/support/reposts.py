"""What happens to a meme on its way around the web. Each function takes a picture and a `random.Random`."""

from PIL import Image, ImageDraw, ImageFont, ImageOps

from tests.support.pictures import encoded
from tests.support.screenshots import LAYOUTS

WATERMARKS = ("ifunny.co", "made with mematic", "@daily.laughs", "Posted in r/memes   reddit", "9GAG.COM")
REMARKS = ("this is what those people are like", "send them all back", "whoever made this is a bigot")


def bars(meme, rng):
    across, down = rng.choice([(1, 0), (0, 1), (1, 1)])
    share = rng.uniform(0.05, 0.4)
    return ImageOps.expand(meme, (round(across * share * meme.width), round(down * share * meme.height)))


def phone(meme, rng):
    return rng.choice(LAYOUTS)(meme, rng)


def watermark(meme, rng):
    return with_strip(meme, rng, rng.choice(WATERMARKS), rng.uniform(0.025, 0.04), rng.random() < 0.25)


def corner_mark(meme, rng):
    """A watermark on the picture itself."""
    image, size = meme.copy(), max(11, round(rng.uniform(0.022, 0.035) * meme.width))
    x, anchor = rng.choice([(4, "ld"), (meme.width - 4, "rd")])
    font, text = ImageFont.load_default(size), rng.choice(WATERMARKS[:3])
    ImageDraw.Draw(image).text(
        (x, meme.height - 2), text, "white", font, anchor, stroke_width=1, stroke_fill="black"
    )
    return image


def untouched(meme, _):
    return meme


def crop(meme, rng):
    """5% of the width or height comes off each of one to four sides, or is shared where they are opposite."""
    sides = rng.sample(range(4), rng.randint(1, 4))
    shares = [(side in sides) * 0.05 / (1 + ((side + 2) % 4 in sides)) for side in range(4)]
    return ImageOps.crop(meme, tuple(round(share * meme.size[at % 2]) for at, share in enumerate(shares)))


def remark(meme, rng):
    """No repost: it says something of its own."""
    return with_strip(meme, rng, rng.choice(REMARKS), rng.uniform(0.035, 0.055), rng.random() < 0.5)


KINDS = (bars, phone, watermark, crop)
PLAIN = (untouched, bars, watermark, crop, corner_mark)


def saved_again(image, rng):
    scale = rng.choice([0.6, 0.75, 0.9, 1, 1.3] if image.width < 1000 else [0.5, 0.6, 0.75])
    resampling = rng.choice([Image.Resampling.BILINEAR, Image.Resampling.BICUBIC, Image.Resampling.LANCZOS])
    resized = image.resize((round(image.width * scale), round(image.height * scale)), resampling)
    return encoded(resized, rng.choice(["JPEG", "JPEG", "WEBP"]), quality=rng.choice([50, 70, 90]))


def with_strip(meme, rng, text, share, on_top):
    size = max(10, round(share * meme.width))
    ground, ink = rng.choice([("black", "white"), ("white", "black"), ("#222222", "#ffcc00")])
    image = ImageOps.expand(meme, (0, 2 * size * on_top, 0, 2 * size * (not on_top)), ground)
    x, anchor = rng.choice([(8, "lm"), (meme.width - 8, "rm")])
    y = size if on_top else meme.height + size
    ImageDraw.Draw(image).text((x, y), text, ink, ImageFont.load_default(size), anchor)
    return image
