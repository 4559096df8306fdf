"""Quick ways to get at a picture's pixels, to resize them and to send them."""

import base64
import io
import math

import cv2
import numpy as np
from PIL import Image

# Memes are worked on side by side, and OpenCV's own threads would spin on their cores.
cv2.setNumThreads(1)


def rgbx_pixels(image: Image.Image) -> np.ndarray:
    """Copy an RGB image to an array with a fourth, unused channel, which is how Pillow stores it."""
    return np.frombuffer(image.tobytes("raw", "RGBX"), np.uint8).reshape(image.height, image.width, 4)


def resize(pixels: np.ndarray, width: int, height: int) -> np.ndarray:
    """Resize an image. It shrinks by halves and then linearly, which is far quicker than averaging."""
    if height >= pixels.shape[0]:
        return cv2.resize(pixels, (width, height), interpolation=cv2.INTER_CUBIC)
    while pixels.shape[0] >= 2 * height and pixels.shape[1] >= 2 * width:
        pixels = cv2.resize(pixels, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    return cv2.resize(pixels, (width, height))


def data_url(image: Image.Image, pixels: int = 640 * 640) -> str:
    """Encode a picture as a JPEG `data:` URL of at most about this area, so that a tall one stays legible."""
    scale = min(1, math.sqrt(pixels / (image.width * image.height)), 8000 / max(image.size))
    file = io.BytesIO()
    image.resize((math.ceil(image.width * scale), math.ceil(image.height * scale))).save(
        file, "JPEG", quality=85
    )
    return f"data:image/jpeg;base64,{base64.b64encode(file.getvalue()).decode()}"
