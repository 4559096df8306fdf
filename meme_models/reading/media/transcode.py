"""Re-encode a clip as a small MP4 that any browser plays, with none of its metadata."""

import io
from collections.abc import Iterator
from contextlib import suppress
from fractions import Fraction
from typing import Any

import av

from meme_models.reading.media.clip import Track, check_clip, open_clip, sound_pieces
from meme_models.reading.media.picture import OverLimit

_DAMAGE = (av.FFmpegError, ValueError, OverLimit)
_PIXELS = 960 * 540
_MIN_MILLISECONDS = 30
_MILLISECOND = Fraction(1, 1000)
_SAMPLE_RATE = 32_000
# At most about 25 MB for the longest clip.
_VIDEO_OPTIONS = {
    "preset": "veryfast",
    "crf": "26",
    "maxrate": "1M",
    "bufsize": "2M",
    "threads": "1",
    "bf": "0",
}


def transcode(content: bytes) -> bytes:
    """Re-encode the first video and sound tracks of a clip that `decode` has accepted.

    Each is kept as far as it can be decoded, since a clip that was not read to its end may be damaged there.
    """
    file, track = io.BytesIO(), check_clip(content)
    with av.open(file, "w", "mp4") as output, open_clip(content) as source:
        video: Any = output.add_stream("h264", 30, _VIDEO_OPTIONS)
        encoder = video.codec_context
        encoder.time_base = _MILLISECOND
        sound: Any = source.streams.audio and output.add_stream("aac", _SAMPLE_RATE, bit_rate=64_000)
        for frame in _frames(track):
            if not encoder.is_open:
                encoder.width, encoder.height = frame.width, frame.height
            output.mux(video.encode(frame))
        output.mux(video.encode())
        if sound:
            with suppress(*_DAMAGE):
                for piece in sound_pieces(source, "fltp", _SAMPLE_RATE):
                    piece.pts = None
                    output.mux(sound.encode(piece))
            output.mux(sound.encode())
    return file.getvalue()


def _frames(track: Track) -> Iterator[av.VideoFrame]:
    """Yield a track's frames, upright and shrunk, at no more than about 30 a second."""
    last = -_MIN_MILLISECONDS
    with suppress(*_DAMAGE):
        for seconds, decoded in track.frames():
            if round(1000 * seconds) - last >= _MIN_MILLISECONDS:
                frame = av.VideoFrame.from_image(track.upright(decoded, _PIXELS))
                frame.pts = last = round(1000 * seconds)
                frame.time_base = _MILLISECOND
                yield frame
