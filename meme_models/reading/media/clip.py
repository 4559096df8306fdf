"""Open an MP4, MOV or WebM clip within limits, and decode its frames and its sound.

FFmpeg is given bytes in memory and one demuxer, and may open nothing else.
"""

import io
import math
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any, NoReturn

import av
import numpy as np
from PIL import Image

from meme_models.reading.media.colour import to_rgb
from meme_models.reading.media.picture import OverLimit
from meme_models.runtime.threads import raise_if_cancelled
from meme_models.sources.kinds import WEBM

MAX_SECONDS = 180
SAMPLE_RATE = 16_000
MAX_FRAME_PIXELS = 4096 * 2304
# Three minutes of 1080p at 60 frames a second, or 90 seconds of 4K at 30.
MAX_CLIP_PIXELS = 23 * 10**9
MAX_PACKETS = 100_000
# Encoders pad a clip that was cut to the limit.
_SLACK_SECONDS = 1
_WORKING_PIXELS = 1280 * 720
_TOO_LONG = f"the clip is over the limit of {MAX_SECONDS // 60} minutes"
_TOO_MANY_PIXELS = f"the clip is over the limit of {MAX_CLIP_PIXELS // 10**9} billion pixels in all"
# Those that browsers, phones and editors write. FFmpeg has hundreds more, which few have ever tested.
_CODECS = (
    "h264,hevc,vp8,vp9,libvpx,libvpx-vp9,libdav1d,mpeg4,h263,mjpeg,png,prores,qtrle,"
    "aac,opus,libopus,vorbis,mp3,mp3float,ac3,eac3,flac,alac,amrnb,"
    "pcm_s16le,pcm_s16be,pcm_s24le,pcm_s24be,pcm_f32le"
)
_ALPHA_DECODERS = {"vp8": "libvpx", "vp9": "libvpx-vp9"}


@dataclass(frozen=True)
class Track:
    """A clip's first video track, not yet decoded. It is `alone` if there is no other, nor subtitles."""

    content: bytes
    size: tuple[int, int]
    alone: bool

    def frames(self) -> Iterator[tuple[float, av.VideoFrame]]:
        """Yield each frame, with its time in seconds."""
        with open_clip(self.content) as container:
            stream = container.streams.video[0]
            decoder, seconds, pixels = _video_decoder(stream), 0.0, 0
            for packet in container.demux(stream):
                for frame in decoder.decode(packet):
                    raise_if_cancelled()
                    if (pixels := pixels + frame.width * frame.height) > MAX_CLIP_PIXELS:
                        raise OverLimit(_TOO_MANY_PIXELS)
                    if frame.pts is not None:
                        seconds = max(0.0, float(frame.pts * stream.time_base) - _start(container))
                    yield seconds, frame

    def upright(self, frame: av.VideoFrame, pixels: int = _WORKING_PIXELS) -> Image.Image:
        """Convert a frame to RGB of at most this area, turned as a player shows it."""
        scale = min(1, math.sqrt(pixels / math.prod(self.size)))
        width, height = (max(2, round(side * scale / 2) * 2) for side in self.size)
        layout = "rgba" if has_alpha(frame) else "rgb24"
        array = frame.to_ndarray(width=width, height=height, format=layout, interpolation="BICUBIC")
        return to_rgb(Image.fromarray(np.rot90(array, round(frame.rotation / 90))))


def has_alpha(frame: av.VideoFrame) -> bool:
    return any(component.is_alpha for component in frame.format.components)


@contextmanager
def open_clip(content: bytes) -> Iterator[Any]:
    """Open a clip's container, by the format that its first bytes show."""
    demuxer = "matroska" if WEBM.matches_signature(content[:4]) else "mov"
    options = {"protocol_whitelist": "none", "codec_whitelist": _CODECS, "max_pixels": str(MAX_FRAME_PIXELS)}
    with av.open(io.BytesIO(content), "r", demuxer, options=options, io_open=_refuse_to_open) as container:
        yield container


def _refuse_to_open(*_: object) -> NoReturn:
    raise ValueError("it refers to another file")


def check_clip(content: bytes) -> Track:
    """Check a clip's limits, and that none of it is missing, without decoding it. Give its video track."""
    with open_clip(content) as container:
        streams = container.streams
        if not streams.video:
            raise OverLimit("the file has no picture, and sound alone is not read")
        video = streams.video[0]
        if not video.codec_context or video.codec_context.name not in _CODECS.split(","):
            raise OverLimit("the clip's codec is not read; save it as H.264 or VP9")
        width, height = video.codec_context.width, video.codec_context.height
        if not 0 < width * height <= MAX_FRAME_PIXELS:
            raise OverLimit("the clip is damaged, or over the limit of 4096 \u00d7 2304 pixels")
        if (declared := (container.duration or 0) / av.time_base) > MAX_SECONDS + _SLACK_SECONDS:
            raise OverLimit(_TOO_LONG)
        frames, end = 0, 0.0
        for count, packet in enumerate(container.demux()):
            if count > MAX_PACKETS:
                raise OverLimit(f"the clip is over the limit of {MAX_PACKETS:,} frames and pieces of sound")
            if packet.is_corrupt:
                raise ValueError("a part of it is missing")
            frames += packet.stream is video and packet.size > 0
            if packet.pts is not None:
                end = max(end, float((packet.pts + (packet.duration or 0)) * packet.time_base))
        if end - _start(container) > MAX_SECONDS + _SLACK_SECONDS:
            raise OverLimit(_TOO_LONG)
        if frames * width * height > MAX_CLIP_PIXELS:
            raise OverLimit(_TOO_MANY_PIXELS)
        if not frames or end < declared - _SLACK_SECONDS:
            raise ValueError("its end is missing")
        stretch = min(max(float(video.sample_aspect_ratio or 1), 0.25), 4)
        alone = len(streams.video) == 1 and not streams.subtitles
        return Track(content, (max(1, round(width * stretch)), height), alone)


def declared_seconds(content: bytes) -> float:
    """Give the length that a clip declares, up to the limit, which is also that of one that declares none."""
    with suppress(av.FFmpegError, ValueError), open_clip(content) as container:
        return min(container.duration / av.time_base, MAX_SECONDS) if container.duration else MAX_SECONDS
    return 0


def decode_sound(content: bytes) -> tuple[np.ndarray, bool]:
    """Give a clip's first sound track as 16-bit mono at `SAMPLE_RATE`, and whether that is all its sound."""
    pieces: list[np.ndarray] = [np.zeros((2, 0), np.int16)]
    length = 0
    with open_clip(content) as container:
        tracks = container.streams.audio
        is_whole = len(tracks) <= 1
        try:
            for piece in sound_pieces(container, "s16p", SAMPLE_RATE):
                pieces.append(piece.to_ndarray())
                if (length := length + piece.samples) > (MAX_SECONDS + _SLACK_SECONDS) * SAMPLE_RATE:
                    raise OverLimit(_TOO_LONG)
        except (av.FFmpegError, ValueError):
            is_whole = False
    left, right = np.concatenate(pieces, axis=1) // 2
    # Channels in opposite phase sound as usual, and add up to silence.
    return max(left + right, left - right, key=lambda mix: abs(mix).sum()), is_whole


def sound_pieces(container: Any, sample_format: str, rate: int) -> Iterator[av.AudioFrame]:
    """Decode a container's first sound track, if it has one, to stereo."""
    if not container.streams.audio:
        return
    decoder = container.streams.audio[0].codec_context
    if not decoder or decoder.name not in _CODECS.split(","):
        raise ValueError("the sound's codec is not read")
    resampler = av.AudioResampler(sample_format, "stereo", rate)
    for frame in container.decode(audio=0):
        raise_if_cancelled()
        yield from resampler.resample(frame)


def _start(container: Any) -> float:
    return max(container.start_time or 0, 0) / av.time_base


def _video_decoder(stream: Any) -> Any:
    """Give a track's decoder, kept to one core. FFmpeg's own for WebM would drop any transparency."""
    decoder = stream.codec_context
    has_alpha_track = any(key.lower() == "alpha_mode" for key in stream.metadata)
    if has_alpha_track and decoder.name in _ALPHA_DECODERS:
        decoder = av.CodecContext.create(_ALPHA_DECODERS[decoder.name], "r")
    decoder.thread_count = 1
    decoder.options = {"max_pixels": str(MAX_FRAME_PIXELS)}
    return decoder
