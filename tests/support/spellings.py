"""Ways to respell a caption that leave it readable."""

import re
from string import ascii_lowercase


def letters_as(alphabet, gap=""):
    """Swap a to z for the letters of `alphabet`, with `gap` between all characters."""
    table = str.maketrans(dict(zip(ascii_lowercase, alphabet, strict=True)))
    return lambda text: gap.join(text.lower().translate(table))


def block(start, gap=""):
    return letters_as([chr(start + at) for at in range(26)], gap)


def swapped(plain, alike):
    return lambda text: text.translate(str.maketrans(plain, alike))


def marked(marks):
    return lambda text: "".join(letter + marks for letter in text)


def apart(sign):
    return lambda text: " ".join(map(sign.join, text.split()))


def joined(start, gap, end="", case=str.lower):
    return lambda text: start + gap.join(map(case, re.findall(r"\w+", text.replace("'", "")))) + end


SPELLINGS = {
    "boxed": block(0x1F170),
    "flags": block(0x1F1E6, " "),
    "small capitals": letters_as("ᴀʙᴄᴅᴇꜰɢʜɪᴊᴋʟᴍɴᴏᴘǫʀꜱᴛᴜᴠᴡxʏᴢ"),  # noqa: RUF001
    "Cyrillic": swapped("aceopxy", "\u0430\u0441\u0435\u043e\u0440\u0445\u0443"),
    "struck": marked("\u0336"),
    "spaced": " ".join,
    "dotted": apart("."),
    "leet": swapped("aeios", "4310$"),
    "handles": joined("@", " @"),
    "address": joined("", "-", ".com"),
    "hashtag": joined("#", "", case=str.title),
}
