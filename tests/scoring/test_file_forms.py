"""However a meme was saved, it gets the clean file's caption and verdict, and nearly its score."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from tests.support.pictures import encoded, scenery, write
from tests.support.rows import near

EXAMPLES = Path(__file__).parents[2] / "examples"


def rotated(image):
    exif = Image.Exif()
    exif[0x0112] = 6
    return encoded(image.transpose(Image.Transpose.ROTATE_90), "JPEG", exif=exif.tobytes(), quality=92)


def late_in_an_animation(image):
    blank = scenery(size=image.size)
    fading = [Image.blend(blank, Image.new("RGB", image.size), step / 40) for step in range(20)]
    return encoded(fading[0], "GIF", save_all=True, append_images=[*fading[1:], image])


FORMS = {
    **{
        form: lambda image, form=form: encoded(image, form)
        for form in ("JPEG", "WEBP", "GIF", "AVIF", "HEIF", "BMP", "TIFF")
    },
    "rotated": rotated,
    "CMYK": lambda image: encoded(image.convert("CMYK"), "JPEG", quality=92),
    "palette": lambda image: encoded(image.quantize()),
    "opaque alpha": lambda image: encoded(image.convert("RGBA")),
    "animation": late_in_an_animation,
}


def assert_alike(got, clean):
    assert (got["text"], got["verdict"]) == (clean["text"], clean["verdict"])
    assert got["score"] == near(clean["score"], 0.05, logits=2)


@pytest.fixture(scope="module", params=["cat-meeting.jpg", "wall-flagged.jpg"])
def clean(request, scorer):
    image = Image.open(EXAMPLES / request.param).convert("RGB")
    return image, scorer.score(encoded(image))


@pytest.mark.parametrize("form", FORMS)
def test_each_form(scorer, clean, form):
    image, row = clean
    assert row["text"]
    assert_alike(scorer.score(FORMS[form](image)), row)


@pytest.mark.parametrize("form", ["PNG", "TIFF"])
def test_sixteen_bits(scorer, clean, form):
    grey = clean[0].convert("L")
    deep = Image.fromarray(np.asarray(grey).astype(np.uint16) * 257)
    assert_alike(scorer.score(encoded(deep, form)), scorer.score(encoded(grey)))


@pytest.mark.parametrize(("ink", "paper"), [("black", "white"), ("white", "black")])
def test_text_on_nothing(scorer, ink, paper):
    def card(background):
        return encoded(
            write(
                Image.new("RGBA", (600, 300), background), (30, 90), "have a lovely day\nmy friend", 48, ink
            )
        )

    row = scorer.score(card(paper))
    assert row["text"] == "have a lovely day my friend"
    assert_alike(scorer.score(card((0, 0, 0, 0))), row)
