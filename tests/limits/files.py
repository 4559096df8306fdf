"""Damaged files, and small files that claim to hold too much."""

import random
import struct
import zlib

from PIL import Image, ImageCms

from meme_models.sources.files import MAX_BYTES
from tests.support.pictures import encoded, scenery


def sound_files():
    """A small file of each form that the decoder reads."""
    still, *later = (scenery(seed, (40, 24)) for seed in range(3))
    clear = still.convert("RGBA")
    clear.putalpha(later[0].convert("L"))
    exif = Image.Exif()
    exif[0x0112] = 6
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    return [
        *(
            encoded(still, form, exif=exif.tobytes())
            for form in ("JPEG", "PNG", "WEBP", "AVIF", "HEIF", "TIFF")
        ),
        *(encoded(clear, form) for form in ("PNG", "WEBP", "AVIF", "HEIF", "TIFF", "BMP")),
        *(encoded(still.convert("P"), form, transparency=0) for form in ("PNG", "GIF", "BMP")),
        *(
            encoded(still, form, save_all=True, append_images=later)
            for form in ("GIF", "PNG", "WEBP", "AVIF", "TIFF", "MPO")
        ),
        *(encoded(still, "TIFF", compression=method) for method in ("tiff_lzw", "jpeg", "packbits")),
        *(encoded(still.convert("L").convert(mode), "TIFF") for mode in ("I", "F", "1", "LA")),
        encoded(still, "JPEG", progressive=True),
        encoded(still.convert("CMYK"), "JPEG", icc_profile=profile),
        encoded(still.convert("L").convert("I;16")),
    ]


def damaged_files(count, seed=0):
    chance, sound = random.Random(seed), sound_files()
    for _ in range(count):
        content = bytearray(chance.choice(sound))
        for _ in range(chance.choice([1, 1, 2, 8])):
            # Headers decide most, so they are hit most.
            at = chance.randrange(min(len(content), chance.choice([64, 400, 10**6])) or 1)
            span, patch = chance.choice(
                [
                    (1, chance.randbytes(1)),
                    (1, chance.randbytes(1)),
                    (2, chance.choice([b"\0\0", b"\0\1", b"\xff\xff", b"\x7f\xff"])),
                    (4, chance.choice([bytes(4), b"\xff" * 4, b"\0\0\x10\0"])),
                    (0, chance.choice(sound)[at : at + 40]),
                    (chance.choice([3, 50, len(content)]), b""),
                ]
            )
            content[at : at + span] = patch
        yield _with_right_checksums(bytes(content)) if content.startswith(b"\x89PNG") else bytes(content)


def _with_right_checksums(png):
    """Otherwise nearly every damaged PNG would be refused at its first chunk."""
    whole, at = png[:8], 8
    while (end := at + 12 + int.from_bytes(png[at : at + 4], "big")) <= len(png):
        whole, at = whole + _chunk(png[at + 4 : at + 8], png[at + 8 : end - 4]), end
    return whole + png[at:]


def _chunk(kind, content):
    return struct.pack(">I", len(content)) + kind + content + struct.pack(">I", zlib.crc32(kind + content))


def gif(size, frames):
    dot = b",\0\0\0\0\1\0\1\0\0\2\2D\1\0"
    return b"GIF89a" + struct.pack("<HH", *size) + b"\x80\0\0\0\0\0\xff\xff\xff" + dot * frames + b";"


def tiff(pages):
    tags = [(256, 1), (257, 1), (258, 8), (262, 1), (273, 0), (279, 1)]
    page = struct.pack("<H", len(tags)) + b"".join(
        struct.pack("<HHII", tag, 4, 1, value) for tag, value in tags
    )
    following = [8 + number * (len(page) + 4) for number in range(1, pages)]
    return b"II*\0\x08\0\0\0" + b"".join(page + struct.pack("<I", start) for start in [*following, 0])


def png(size, *chunks):
    header = _chunk(b"IHDR", struct.pack(">IIBBBBB", *size, 8, 6, 0, 0, 0))
    return (
        b"\x89PNG\r\n\x1a\n"
        + header
        + b"".join(chunks)
        + _chunk(b"IDAT", zlib.compress(bytes(99)))
        + _chunk(b"IEND", b"")
    )


def metadata(kind, megabytes):
    """A compressed chunk of text, or of a colour profile."""
    header = b"k\0\1\0\0\0" if kind == b"iTXt" else b"k\0\0"
    return _chunk(kind, header + zlib.compress(b"a" * megabytes * 2**20))


def animated_png(size, frames):
    first = struct.pack(">IIIIIHHBB", 0, *size, 0, 0, 1, 1, 1, 0)
    return png(size, _chunk(b"acTL", struct.pack(">II", frames, 0)), _chunk(b"fcTL", first))


def claiming(form, size):
    """A small picture whose header gives another size."""
    small = scenery(size=(72, 66))
    if form == "WEBP":
        content = encoded(small, form, save_all=True, append_images=[scenery(1, small.size)])
        return content[:24] + b"".join((side - 1).to_bytes(3, "little") for side in size) + content[30:]
    layout, order = {"JPEG": (">HH", -1), "BMP": ("<II", 1), "AVIF": (">II", 1), "HEIF": (">II", 1)}[form]
    return encoded(small, form).replace(
        *(struct.pack(layout, *sides[::order]) for sides in (small.size, size)), 1
    )


def jpeg_of_scans(count):
    content = encoded(Image.new("L", (2000, 2000)), "JPEG", progressive=True)
    last_scan = content[content.rindex(b"\xff\xda") :][:14]
    return content[:-2] + last_scan * count + content[-2:]


def over_the_limits():
    """name: (content, words that its refusal must have)"""
    sizes = {"just over": (8001, 8000), "far over": (16000, 16000)}
    small_gif, small_jpeg = gif((1, 1), 1), encoded(scenery(size=(8, 8)), "JPEG")
    return {
        "JPEG scans": (jpeg_of_scans(1_000_000), "100 scans"),
        "JPEG parts": (small_jpeg[:2] + b"\xff\xe5\0\2" * 6_000_000 + small_jpeg[2:], "too many parts"),
        "PNG parts": (png((1, 1), _chunk(b"abCd", b"") * 2_000_000), "too many parts"),
        "GIF parts": (small_gif[:19] + b"!\xfe" + b"\1a" * 12_000_000 + small_gif[19:], "too many parts"),
        "bytes": (encoded(scenery(), "JPEG") + bytes(MAX_BYTES), "25 MB"),
        **{
            f"{form} {how}": (claiming(form, size), "64 megapixels")
            for form in ("JPEG", "BMP", "WEBP", "AVIF", "HEIF")
            for how, size in sizes.items()
        },
        **{f"PNG {how}": (png(size), "64 megapixels") for how, size in sizes.items()},
        **{f"GIF {how}": (gif(size, 2), "64 megapixels") for how, size in sizes.items()},
        "animated PNG, far over": (animated_png((40000, 40000), 2), "64 megapixels"),
        "GIF frames": (gif((1, 1), 1_700_000), "2000 frames"),
        "TIFF pages": (tiff(300_000), "2000 frames"),
        "PNG frames": (animated_png((1, 1), 2**30), "2000 frames"),
        "GIF pixels in all": (gif((8000, 8000), 16), "billion pixels"),
        "PNG pixels in all": (animated_png((8000, 8000), 16), "billion pixels"),
        "PNG text": (png((1, 1), metadata(b"zTXt", 65)), "64 MB"),
        "PNG text in all": (png((1, 1), metadata(b"iTXt", 40) * 2), "64 MB"),
        "PNG profile": (png((1, 1), metadata(b"iCCP", 65)), "64 MB"),
        "PNG profiles": (png((1, 1), metadata(b"iCCP", 60) * 300), "chunks of metadata"),
    }
