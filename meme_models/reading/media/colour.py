"""Convert any colour mode to the RGB that a viewer would show."""

import io
from contextlib import suppress

import numpy as np
from PIL import Image, ImageCms

# Grey level of each backdrop, and how much more it must reveal before it is preferred to white.
_BACKDROPS = {255: 0.0, 0: 0.02, 128: 0.1}
_MIN_CONTRAST = 48


def to_rgb(image: Image.Image) -> Image.Image:
    """Convert an image to RGB, putting any transparency over a backdrop on which its text shows."""
    if image.mode.startswith(("I", "F")):
        image = _to_eight_bit(image)
    if image.mode == "CMYK" and (profile := image.info.get("icc_profile")):
        srgb = ImageCms.createProfile("sRGB")
        with suppress(ImageCms.PyCMSError):  # Viewers ignore a profile that is damaged or is not for CMYK.
            image = ImageCms.profileToProfile(image, io.BytesIO(profile), srgb, outputMode="RGB") or image
    if not image.has_transparency_data:
        return image.convert("RGB")
    rgba = image.convert("RGBA")
    flat = Image.new("RGB", rgba.size, (_choose_backdrop(rgba),) * 3)
    flat.paste(rgba, mask=rgba)
    return flat


def _to_eight_bit(image: Image.Image) -> Image.Image:
    """Rescale 16-bit or float samples to 8 bits. Pillow would clip them, and turn the picture white."""
    samples = np.nan_to_num(np.asarray(image, dtype=np.float32), posinf=0).clip(0)
    peak = float(samples.max())
    white = next((level for level in (1, 255, 65535) if peak <= level), peak)
    return Image.fromarray(np.rint(samples * (255 / white)).astype(np.uint8))


def _choose_backdrop(rgba: Image.Image) -> int:
    """Choose the grey level that hides least of what borders the transparency, which is mostly text."""
    alpha = np.asarray(rgba.getchannel("A"))
    solid = alpha > alpha.max() // 2
    inner = solid[1:-1, 1:-1]
    outline = inner & ~(solid[:-2, 1:-1] & solid[2:, 1:-1] & solid[1:-1, :-2] & solid[1:-1, 2:])
    if not outline.any():
        return 255
    levels = np.asarray(rgba.convert("L"))[1:-1, 1:-1][outline].astype(np.int16)
    return min(_BACKDROPS, key=lambda grey: np.mean(abs(levels - grey) < _MIN_CONTRAST) + _BACKDROPS[grey])
