"""Phone screenshots drawn around a meme."""

import random

from PIL import Image, ImageDraw, ImageFont

WIDTH, HEIGHT = 1170, 2532


class _Phone:
    def __init__(self, ground, ink, rng):
        self.image = Image.new("RGB", (WIDTH, HEIGHT), ground)
        self.pen, self.ink, self.rng = ImageDraw.Draw(self.image), ink, rng

    def write(self, x, y, text, size=40, ink=None):
        self.pen.text((x, y), text, ink or self.ink, ImageFont.load_default(size))

    def status_bar(self):
        self.write(70, 40, f"{self.rng.randint(1, 12)}:{self.rng.randint(10, 59)}", 46)
        self.write(880, 44, f"5G {self.rng.randint(10, 99)}%", 38)
        self.pen.rounded_rectangle((1060, 48, 1130, 84), 8, self.ink)

    def avatar(self, x, y):
        self.pen.ellipse((x, y, x + 100, y + 100), f"#{self.rng.randrange(2**24):06x}")

    def paste(self, meme, x, y, width):
        scale = min(width / meme.width, 1500 / meme.height)
        shown = meme.convert("RGB").resize((round(meme.width * scale), round(meme.height * scale)))
        self.image.paste(shown, (x + (width - shown.width) // 2, y))
        return y + shown.height


def photo_feed(meme, rng, comment="View all 14 comments"):
    phone = _Phone("white", "black", rng)
    phone.status_bar()
    phone.write(490, 170, "Explore", 50)
    phone.avatar(30, 290)
    phone.write(150, 316, rng.choice(["daily_laughs", "memeharbour", "the.funny.page"]))
    foot = phone.paste(meme, 0, 420, WIDTH)
    for at in range(3):
        phone.pen.ellipse((40 + 120 * at, foot + 30, 110 + 120 * at, foot + 100), outline="black", width=6)
    phone.write(40, foot + 140, f"Liked by {rng.randint(20, 900)} people")
    phone.write(40, foot + 210, comment, ink="#737373")
    phone.write(40, foot + 280, "Add a comment...", ink="#737373")
    return phone.image


def dark_timeline(meme, rng):
    phone = _Phone("#15202b", "white", rng)
    phone.status_bar()
    phone.write(530, 170, "Post", 52)
    phone.pen.line((0, 260, WIDTH, 260), "#38444d", 2)
    phone.avatar(40, 300)
    phone.write(165, 300, "Meme Harbour", 42)
    phone.write(165, 355, "@memeharbour", 38, "#8899a6")
    phone.write(40, 450, rng.choice(["lol", "this is so true", "saw this today and had to share"]), 48)
    foot = phone.paste(meme, 40, 550, WIDTH - 80)
    phone.write(40, foot + 40, f"8:15 PM · 3 Mar · {rng.randint(2, 90)}K Views", 38, "#8899a6")
    phone.write(40, foot + 130, f"{rng.randint(5, 99)} Reposts      {rng.randint(100, 999)} Likes")
    phone.write(40, HEIGHT - 150, "Post your reply", ink="#8899a6")
    return phone.image


def chat(meme, rng):
    phone = _Phone("#ece5dd", "white", rng)
    phone.pen.rectangle((0, 0, WIDTH, 280), "#075e54")
    phone.status_bar()
    phone.avatar(90, 150)
    phone.write(220, 150, "Family group", 46)
    phone.write(220, 210, f"{rng.randint(4, 30)} members", 34)
    phone.pen.rounded_rectangle((40, 340, 720, 470), 24, "white")
    phone.write(70, 360, "are we still on for dinner", ink="black")
    phone.write(600, 420, "18:02", 30, "#667781")
    foot = phone.paste(meme, 250, 540, 880)
    phone.write(1030, foot + 16, "18:04", 30, "#667781")
    phone.pen.rounded_rectangle((30, HEIGHT - 170, 1000, HEIGHT - 50), 60, "white")
    phone.write(90, HEIGHT - 134, "Message", 44, "#667781")
    return phone.image


LAYOUTS = (photo_feed, dark_timeline, chat)


def screenshot(meme, layout, seed=0, **options):
    return layout(meme, random.Random(seed), **options)
