"""Clips made by code: stills with noise and motion, and speech from eSpeak NG."""

import io
import subprocess
from fractions import Fraction

import av
import cv2
import numpy as np
from PIL import ImageOps

from meme_models.reading.media.clip import SAMPLE_RATE

CODECS = {"mp4": ("h264", "aac"), "mov": ("h264", "aac"), "webm": ("libvpx-vp9", "libopus")}
_OPTIONS = {
    "h264": {"preset": "veryfast", "crf": "26"},
    "libvpx-vp9": {"deadline": "realtime", "cpu-used": "8", "crf": "34", "b": "0"},
}


def shots(stills, size=(480, 360), rate=10, noise=4, motion=1.0, seed=0):
    """Yield the frames of (picture, seconds) pairs. Each picture drifts and zooms, under fresh grain."""
    rng, centre = np.random.default_rng(seed), (size[0] / 2, size[1] / 2)
    grain = rng.normal(0, noise, (size[1] + 64, size[0] + 64, 3)).astype(np.int16)
    for picture, seconds in stills:
        pixels, phase = np.asarray(ImageOps.pad(picture.convert("RGB"), size)), rng.uniform(0, 6)
        for at in range(round(seconds * rate)):
            time = phase + at / rate
            move = cv2.getRotationMatrix2D(centre, 0, 1 - motion * (0.06 + 0.03 * np.sin(time / 2)))
            move[:, 2] += motion * 0.014 * np.array(size) * (np.sin(time), np.cos(1.3 * time))
            top, left = rng.integers(64, size=2)
            noisy = cv2.warpAffine(pixels, move, size) + grain[top : top + size[1], left : left + size[0]]
            yield noisy.clip(0, 255).astype(np.uint8)


def encode(frames, form="mp4", rate=10, sounds=(), prepare=lambda container, video: None, **options):
    """Encode RGB or RGBA arrays, with a track for each of `sounds`: 16-bit, one row for each channel."""
    file, (video_codec, sound_codec) = io.BytesIO(), CODECS[form]
    with av.open(file, "w", form, options=options) as container:
        video = container.add_stream(video_codec, Fraction(rate), _OPTIONS[video_codec])
        tracks = [container.add_stream(sound_codec, SAMPLE_RATE) for _ in sounds]
        for at, pixels in enumerate(frames):
            if not at:
                encoder = video.codec_context
                encoder.height, encoder.width, channels = pixels.shape
                encoder.pix_fmt = "yuva420p" if channels == 4 else "yuv420p"
                prepare(container, video)
            container.mux(
                video.encode(av.VideoFrame.from_ndarray(pixels, "rgba" if channels == 4 else "rgb24"))
            )
        container.mux(video.encode())
        for track, sound in zip(tracks, map(np.atleast_2d, sounds), strict=True):
            piece = av.AudioFrame.from_ndarray(sound, "s16p", "stereo" if len(sound) == 2 else "mono")
            piece.sample_rate, piece.pts = SAMPLE_RATE, 0
            container.mux([*track.encode(piece), *track.encode()])
    return file.getvalue()


def clip(*stills, form="mp4", sound=None):
    return encode(shots(stills), form, sounds=() if sound is None else [sound])


def samples_of(file):
    """A sound file's samples, as 16-bit mono."""
    resampler = av.AudioResampler("s16", "mono", SAMPLE_RATE)
    with av.open(file) as container:
        pieces = [piece for frame in container.decode(audio=0) for piece in resampler.resample(frame)]
    return np.concatenate([piece.to_ndarray()[0] for piece in pieces])


def spoken(text, voice="en-gb"):
    command = ["espeak-ng", "-v", voice, "-s", "150", "--stdout", "--stdin"]
    return samples_of(
        io.BytesIO(subprocess.run(command, input=text.encode(), capture_output=True, check=True).stdout)
    )


def silence(seconds):
    return np.zeros(round(seconds * SAMPLE_RATE), np.int16)


def tune(seconds, seed=0):
    """Plucked chords of a pentatonic scale."""
    rng, time = np.random.default_rng(seed), np.arange(SAMPLE_RATE // 4) / SAMPLE_RATE
    notes = 220 * 2 ** (rng.choice([0, 2, 4, 7, 9, 12, 14], (round(4 * seconds), 2, 1)) / 12)
    tones = sum(np.sin(2 * np.pi * notes * overtone * time) / overtone for overtone in (1, 2, 3))
    return (4000 * tones.sum(axis=1) * np.exp(-8 * time)).ravel().astype(np.int16)
