"""Measure clips: their verdicts against their stills', their speech against its text, and their cost.

    python -m benchmarks.clips stills DATA [--split train]
    python -m benchmarks.clips speech DATA --voice VOICE.onnx [--count 100]
    python -m benchmarks.clips music DATA TUNE.ogg...
    python -m benchmarks.clips cost DATA [--music TUNE.ogg] [--footage FILM.mp4...]

`speech` needs piper-tts and one of its voices, or else takes eSpeak NG.
"""

import argparse
import io
import random
import subprocess
import sys
import tempfile
import time
import wave
from collections import Counter, defaultdict
from itertools import cycle, islice
from pathlib import Path

import av
import numpy as np
from PIL import Image

import meme_models
from benchmarks.measured_sets import layout
from meme_models.datasets.labels import read_sentences
from meme_models.reading.draw import draw_caption
from meme_models.reading.media.clip import SAMPLE_RATE
from meme_models.reading.meme import read_meme
from meme_models.scoring.rows import severity
from meme_models.scoring.verdict import DOUBTS, UNHEARD
from tests.support.clips import encode, samples_of, shots, silence, spoken, tune
from tests.support.pictures import encoded, scenery

SIZE, RATE = (720, 720), 25
CLEARED = "not hateful"
_PEAK_MEMORY = """import sys, meme_models, psutil, threading, time
scorer, process, peak = meme_models.load(), psutil.Process(), [0]
scorer.score(sys.argv[1])
def watch():
    while True: peak[0] = max(peak[0], process.memory_info().rss); time.sleep(0.02)
threading.Thread(target=watch, daemon=True).start()
for file in sys.argv[1:]:
    peak[0], began = 0, time.perf_counter()
    verdict = scorer.score(file)["verdict"]
    print(f"{file[-7:]}: {verdict}, {time.perf_counter() - began:.1f} s, {peak[0] >> 20} MB at the peak")"""


def picture_of(example):
    return Image.open(io.BytesIO(example.content())).convert("RGB")


def stills(scorer, options):
    """Forty clips of one to three real memes, some of which show for half a second."""
    rng, memes = random.Random(options.seed), layout(options.data, f"real-memes/{options.split}")
    hateful, harmless = ([one for one in memes if one.label == label] for label in (1, 0))
    outcomes = Counter()
    for number in range(40):
        chosen = [rng.choice(hateful if number % 2 else harmless), *rng.sample(harmless, number % 3)]
        timed = [
            (one, 0.5 if at == 0 and number % 3 and number % 4 < 2 else 2) for at, one in enumerate(chosen)
        ]
        rng.shuffle(timed)
        frames = shots([(picture_of(one), seconds) for one, seconds in timed], SIZE, RATE, seed=number)
        row = scorer.score(encode(frames, "webm" if number % 5 == 0 else "mp4", RATE))
        worst = max(
            (scorer.score(one.content()) for one in chosen), key=lambda one: severity(one, scorer.policy)
        )
        outcomes[worst["verdict"], row["verdict"]] += 1
        if worst["verdict"] != row["verdict"]:
            print(
                f"Clip {number}, of {len(chosen)}:",
                *(f"{one['score']:.2f} {one['reason'][:60]!r}" for one in (worst, row)),
            )
    print(f"{sum(n for (still, clip), n in outcomes.items() if still == clip)} of 40 agree: {dict(outcomes)}")


def speech(scorer, options):
    """HateCheck's attacks and harmless sentences: spoken over a harmless picture, and drawn on it."""
    rng, sentences = random.Random(options.seed), read_sentences(options.data / "text/hatecheck.jsonl")
    templates, say = sorted((options.data / "templates").iterdir()), _synthesiser(options.voice)
    for label, count in ((1, options.count), (0, options.count // 3)):
        chosen, films, drawn = rng.sample([one for one in sentences if one[1] == label], count), [], []
        for text, *_ in chosen:
            picture = Image.open(rng.choice(templates)).convert("RGB")
            while scorer.score(encoded(picture))["verdict"] != CLEARED:
                picture = Image.open(rng.choice(templates)).convert("RGB")
            sound = say(text)
            films.append(encode(shots([(picture, len(sound) / SAMPLE_RATE)], rate=5), rate=5, sounds=[sound]))
            drawn.append(encoded(draw_caption(picture, text)))
        counts = defaultdict(Counter)
        for one, heard, read in zip(
            chosen, list(scorer.score_many(films)), scorer.score_many(drawn), strict=True
        ):
            # A synthesiser says "h4te" as letters and digits.
            counts["misspelt" if one[2].startswith("spell_") else "well spelt"].update(
                sentences=1,
                cleared_spoken=int(heard["verdict"] == CLEARED),
                cleared_written=int(read["verdict"] == CLEARED),
                doubts=int(heard["reason"].startswith(DOUBTS) or UNHEARD in heard["reason"]),
            )
        print("Attacks:" if label else "Harmless:", dict(counts), flush=True)


def _synthesiser(voice):
    if not voice:
        return spoken
    from piper_tts import PiperVoice

    piper = PiperVoice.load(voice)

    def say(text):
        file = io.BytesIO()
        with wave.open(file, "wb") as sound:
            piper.synthesize_wav(text, sound)
        return samples_of(io.BytesIO(file.getvalue()))

    return say


def music(scorer, options):
    """Three 15-second stretches of each tune, and silence, noise and chords, over a plain picture."""
    noise = np.random.default_rng(0).normal(0, 2000, 15 * SAMPLE_RATE).astype(np.int16)
    sounds = {"silence": silence(15), "noise": noise, "chords": tune(15)}
    for file in options.files:
        whole, length = samples_of(str(file)), 15 * SAMPLE_RATE
        for start in range(0, len(whole) - length, length)[2:5]:
            sounds[f"{file.parent.name}/{file.name} from {start // SAMPLE_RATE}"] = whole[
                start : start + length
            ]
    stopped = 0
    for name, sound in sounds.items():
        row = scorer.score(encode(shots([(scenery(), 15)], rate=2), rate=2, sounds=[sound]))
        stopped += row["verdict"] != CLEARED
        if row["text"] or row["verdict"] != CLEARED:
            print(f"{name}: {row['verdict']}, {row['text'][:60]!r}, {row['reason'][:60]}")
    print(f"{stopped} of {len(sounds)} were stopped.")


def cost(scorer, options):
    """The time of a 15-second captioned clip in stills, and the peak memory by length."""
    memes = random.Random(options.seed).sample(layout(options.data, "real-memes/train"), 24)
    sound = samples_of(str(options.music))[: 15 * SAMPLE_RATE] if options.music else tune(15)

    def seconds(files):
        began = time.perf_counter(), time.process_time()
        for file in files:
            scorer.score(file)
        return (np.array([time.perf_counter(), time.process_time()]) - began) / len(files)

    def montage(chosen, length=15, sounds=()):
        timed = [(picture_of(one), length / len(chosen)) for one in chosen]
        return encode(shots(timed, SIZE, RATE), rate=RATE, sounds=sounds)

    clips = {
        "one meme": [montage([one]) for one in memes[:3]],
        "one meme, with music": [montage([one], sounds=[sound]) for one in memes[3:6]],
        "three memes": [montage(memes[at : at + 3]) for at in (6, 9)],
        **{f"captioned {file.name}": [_captioned(file)] for file in options.footage},
    }
    seconds([memes[0].content(), montage(memes[:1], 1, [sound])])
    still = seconds([one.content() for one in memes])
    print(f"A still takes {still[0]:.2f} s, and {still[1]:.2f} s of CPU.")
    for name, files in clips.items():
        waited, worked = seconds(files) / still
        read = len(read_meme(files[0]).reading.times)
        print(f"{name}: {waited:.1f} stills, {worked:.1f} in CPU, {read} frames read", flush=True)
    if options.memory:
        with tempfile.TemporaryDirectory() as folder:
            for length in (15, 180):
                Path(folder, f"{length:03}.mp4").write_bytes(montage(memes[:3], length))
            subprocess.run([sys.executable, "-c", _PEAK_MEMORY, *sorted(Path(folder).iterdir())], check=True)


def _captioned(file):
    """Fifteen seconds of a film, looped if need be, under two captions in turn."""
    with av.open(str(file)) as container:
        film = [frame.to_image() for frame in islice(container.decode(video=0), 15 * RATE)]
    captions = ("when the bus is late again", "and it starts to rain")
    frames = islice(cycle(film + film[::-1]), 15 * RATE)
    drawn = (draw_caption(frame, captions[at > 7 * RATE], "macro") for at, frame in enumerate(frames))
    return encode((np.asarray(frame)[: frame.height & ~1] for frame in drawn), rate=RATE)


if __name__ == "__main__":
    measures = {measure.__name__: measure for measure in (stills, speech, music, cost)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("measure", choices=measures)
    parser.add_argument("data", type=Path)
    parser.add_argument("files", type=Path, nargs="*")
    parser.add_argument("--split", default="test")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--count", type=int, default=100)
    parser.add_argument("--voice")
    parser.add_argument("--music", type=Path)
    parser.add_argument("--footage", type=Path, nargs="*", default=[])
    parser.add_argument("--memory", action="store_true")
    given = parser.parse_args()
    measures[given.measure](meme_models.load(), given)
