"""Decode any supported file to upright RGB frames, within limits. The content decides the format."""

import hashlib
import io
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, islice
from pathlib import Path

import pillow_heif
from PIL import ExifTags, Image, ImageOps, ImageSequence, PngImagePlugin, UnidentifiedImageError
from PIL.JpegImagePlugin import JpegImageFile

from meme_models.common.terminal import say
from meme_models.reading.media.colour import to_rgb
from meme_models.reading.media.inputs import Source, name_of, snapshot_source
from meme_models.reading.media.picture import (
    MAX_PIXELS_IN_MEMORY,
    Clip,
    Frame,
    LazyFrames,
    OverLimit,
    Picture,
    choose_frames,
)
from meme_models.runtime.threads import raise_if_cancelled
from meme_models.sources.files import UnreadableFile, read_bytes
from meme_models.sources.kinds import is_clip

MAX_PIXELS = 64_000_000
MAX_FRAMES = 2000
MAX_ANIMATION_PIXELS = 1_000_000_000
# Each scan of a progressive JPEG is a pass over the whole picture. Encoders write about ten.
MAX_JPEG_SCANS = 100
# Once unpacked: a PNG's text in all, and its colour profile. An editor's history can take many megabytes.
MAX_PNG_METADATA = 64 * 2**20

# Reading gains nothing from more than this, and memory would follow the upload's size.
_WORKING_SHORT_SIDE = 1280
_WORKING_LONG_SIDE = 32_000
_WORKING_PIXELS = 12_000_000
# About twice what the largest sound GIF takes.
_MAX_READS = 1_500_000
_JPEG_SCAN = re.compile(rb"\xff\xda\x00(?:\x08\x01|\x0a\x02|\x0c\x03|\x0e\x04)")
_PNG_METADATA = re.compile(rb"zTXt|iTXt|iCCP")
_MAX_DEFLATE_RATIO = 1032
_MAX_BYTES_UNPACKED = 2**30
_FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "AVIF", "HEIF", "BMP", "TIFF")
# The further frames of a camera's JPEG or HEIC are previews and depth maps, which no viewer shows.
_ANIMATED_FORMATS = ("PNG", "WEBP", "GIF", "AVIF", "TIFF")

pillow_heif.register_heif_opener()
PngImagePlugin.MAX_TEXT_CHUNK = PngImagePlugin.MAX_TEXT_MEMORY = MAX_PNG_METADATA


class _ReadLimitedFile(io.BytesIO):
    """A file in memory that raises `OverLimit` after too many reads.

    Pillow walks a file's parts in Python, so millions of empty ones would cost seconds and a gigabyte.
    """

    _reads = 0

    def read(self, size: int | None = -1) -> bytes:
        self._reads += 1
        if self._reads > _MAX_READS:
            cause = f"the file has too many parts: it is damaged, or over the limit of {MAX_FRAMES} frames"
            raise OverLimit(cause)
        return super().read(size)


def decode(source: Source, name: str | None = None) -> Picture:
    """Decode a source to a `Picture`. Raises `UnreadableFile` if any of it is damaged or over a limit."""
    name = name or name_of(source)
    source = snapshot_source(source)
    try:
        if isinstance(source, Image.Image):
            return _picture(source, None)
        content = read_bytes(source, name)
        if is_clip(content):
            return _clip(content, name)
        if content.startswith(b"\xff\xd8") and len(_JPEG_SCAN.findall(content)) > MAX_JPEG_SCANS:
            raise UnreadableFile(name, f"the JPEG is over the limit of {MAX_JPEG_SCANS} scans")
        if content.startswith(b"\x89PNG") and _max_metadata_bytes(content) > _MAX_BYTES_UNPACKED:
            raise UnreadableFile(name, "the PNG has too many large chunks of metadata")
        with Image.open(_ReadLimitedFile(content), formats=_FORMATS) as opened:
            return _picture(opened, content)
    except UnreadableFile:
        raise
    except OverLimit as error:
        raise UnreadableFile(name, str(error)) from error
    except Image.DecompressionBombError as error:
        cause = f"the picture is over the limit of {MAX_PIXELS // 10**6} megapixels"
        raise UnreadableFile(name, cause) from error
    except UnidentifiedImageError as error:
        cause = "not a picture, or a damaged one (JPEG, PNG, WebP, GIF, AVIF, HEIC, BMP and TIFF are read)"
        raise UnreadableFile(name, cause) from error
    except MemoryError as error:
        raise UnreadableFile(name, "there was not enough memory to decode the picture") from error
    except Exception as error:  # Pillow's plugins raise nearly every built-in type on a damaged file.
        if "MAX_TEXT_" in str(error):
            cause = f"the PNG's metadata is over the limit of {MAX_PNG_METADATA >> 20} MB"
            raise UnreadableFile(name, cause) from error
        raise UnreadableFile(name, f"the picture is cut off or damaged ({error})") from error


def _clip(content: bytes, name: str | None) -> Picture:
    """Check a clip, and decode its sound and the frames that are worth reading."""
    from av import FFmpegError

    from meme_models.reading.media.clip import check_clip, decode_sound
    from meme_models.reading.media.key_frames import choose_key_frames

    try:
        track = check_clip(content)
        clip = Clip(content, *decode_sound(content))
        frames, times, is_complete = choose_key_frames(track)
    except (FFmpegError, ValueError) as error:
        cause = error.strerror if isinstance(error, FFmpegError) else error
        raise UnreadableFile(name, f"the clip is cut off or damaged ({cause})") from error
    width, height = track.size
    size = (
        (width, height) if (width > height) == (frames.first.width > frames.first.height) else (height, width)
    )
    digest = hashlib.sha256(content).hexdigest()
    return Picture(frames, size, digest, is_complete and track.alone, tuple(times), clip)


def _max_metadata_bytes(png: bytes) -> int:
    """Bound the size that a PNG's metadata could unpack to. Pillow's total omits profiles and bad text."""
    starts = (found.start() for found in _PNG_METADATA.finditer(png))
    lengths = (int.from_bytes(png[start - 4 : start], "big") for start in starts)
    return sum(min(length * _MAX_DEFLATE_RATIO, MAX_PNG_METADATA) for length in lengths if length < len(png))


def _picture(opened: Image.Image, content: bytes | None) -> Picture:
    """Go through every frame of an open image, checking the limits, and choose those to read.

    `content` is the file, from which a long animation is decoded again. Without it, the frames are all kept.
    """
    count = _frame_count(opened)
    if count > MAX_FRAMES:
        raise OverLimit(f"the animation is over the limit of {MAX_FRAMES} frames")
    width, height = opened.size
    is_drafted = bool(content) and isinstance(opened, JpegImageFile) and width * height <= MAX_PIXELS
    if is_drafted:
        opened.draft(None, _working_size(width, height))
    first = _upright_frame(opened, 0, count)
    size = first.size if not is_drafted else (width, height) if first.size == opened.size else (height, width)
    later = (_upright_frame(opened, index, count) for index in range(1, count))
    frames = _with_times(chain([first], later))
    times, images, is_complete = choose_frames(frames, MAX_PIXELS_IN_MEMORY if content else math.inf)
    kept: tuple[Image.Image, ...] | LazyFrames = tuple(images.values())
    if content and len(images) < len(times):
        kept = LazyFrames(images[0], list(times), partial(_decode_again, content, count))
    identity = content or b"".join(repr(image.size).encode() + image.tobytes() for image in kept)
    return Picture(kept, size, hashlib.sha256(identity).hexdigest(), is_complete, tuple(times.values()))


def _decode_again(content: bytes, count: int, indices: Sequence[int]) -> Iterator[Image.Image]:
    """Yield the frames at these indices of a file that `decode` has already accepted."""
    with Image.open(io.BytesIO(content), formats=_FORMATS) as opened:
        for index in indices:
            yield _working_copy(_upright_frame(opened, index, count))


def _upright_frame(opened: Image.Image, index: int, count: int) -> Image.Image:
    """Decode one of an image's `count` frames and apply its EXIF rotation. Refuse it if it is too large."""
    raise_if_cancelled()
    if count > 1:
        opened.seek(index)
    if opened.width * opened.height > MAX_PIXELS:
        raise Image.DecompressionBombError
    if opened.width * opened.height * count > MAX_ANIMATION_PIXELS:
        raise OverLimit("the animation is over the limit of a billion pixels in all")
    if isinstance(opened, JpegImageFile) and opened.getexif().get(ExifTags.Base.Orientation, 1) == 1:
        return opened  # Other formats are copied, since converting an open GIF can spoil its next frame.
    return ImageOps.exif_transpose(opened)


def _with_times(images: Iterable[Image.Image]) -> Iterator[Frame]:
    """Yield each frame's working copy, with the time at which it starts."""
    milliseconds = 0.0
    for image in images:
        duration = image.info.get("duration")
        yield Frame(_working_copy(image), milliseconds / 1000)
        # A PNG's text chunks land in `info` too.
        milliseconds += duration if isinstance(duration, int | float) else 0


def _frame_count(opened: Image.Image) -> int:
    """Count an image's frames, exactly up to `MAX_FRAMES`. A format that no viewer animates has one."""
    if opened.format == "TIFF":
        # Counting every page takes time that grows with the square of their number.
        return sum(1 for _ in islice(ImageSequence.Iterator(opened), MAX_FRAMES + 1))
    return getattr(opened, "n_frames", 1) if opened.format in _ANIMATED_FORMATS else 1


def _working_copy(image: Image.Image) -> Image.Image:
    """Convert a frame to RGB, shrink it to the largest size that reading needs, and drop its metadata."""
    rgb = to_rgb(image)
    if (size := _working_size(*rgb.size)) != rgb.size:
        rgb = rgb.resize(size, Image.Resampling.BICUBIC, reducing_gap=2)
    rgb.info = {}  # EXIF, with its location, must not follow the picture anywhere.
    return rgb


def _working_size(width: int, height: int) -> tuple[int, int]:
    """Give the largest size that reading needs, for a picture of this size."""
    short, long = sorted((width, height))
    scale = min(
        1, _WORKING_SHORT_SIDE / short, _WORKING_LONG_SIDE / long, math.sqrt(_WORKING_PIXELS / (short * long))
    )
    return max(1, round(width * scale)), max(1, round(height * scale))


def skip_unreadable(files: Iterable[Path]) -> Iterator[Path]:
    """Yield the files that decode, and report each of the others."""
    for file in files:
        try:
            decode(file)
        except UnreadableFile as error:
            say(f"Left out: {error}")
        else:
            yield file
