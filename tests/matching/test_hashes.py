import numpy as np
import pytest
from PIL import Image

from meme_models.matching.hashes import picture_hash

NOISE = np.random.RandomState(0).randint(0, 256, (512, 512, 3)).astype(np.uint8)


@pytest.mark.parametrize(
    ("image", "bits", "quality"),
    [
        (
            Image.new("RGB", (300, 200), (201, 33, 97)),
            "00002c4b00002c4b11342c4b000082002c4b017e000000002c4b5e01554bcc53",
            0,
        ),
        (Image.linear_gradient("L"), "4f542a651c84278518c3360a04123d424d2913111c0ce2078d41006f8e542b94", 44),
        (Image.radial_gradient("L"), "e674f8d8e99852666e6788c8999922666667dddd9999e266666699d819990ae2", 87),
        (Image.fromarray(NOISE), "bb192d148d27d1cec74741beecb80bb92349a593a62ef99634057905f823d56d", 100),
    ],
    ids=["flat", "linear", "radial", "noise"],
)
def test_a_hash_equals_that_of_metas_reference_code_which_earlier_releases_stored(image, bits, quality):
    assert picture_hash(image.convert("RGB")) == (bits, quality)
