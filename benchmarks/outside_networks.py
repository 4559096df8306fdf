"""The CPU time that a meme takes outside the networks, which is what limits a GPU, against an earlier commit.

    python -m benchmarks.outside_networks ../shared/data/wild-harmless/train 779bb72

The memes are saved as JPEGs at each size. The trees take turns on one core, and each keeps its best round.
"""

import argparse
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from PIL import Image

CHECKOUT = Path(__file__).resolve().parents[1]
SIDES, ROUNDS = (512, 1080), 2


def time_networks(spent):
    """Add to `spent` the time of each run of ONNX Runtime, and of each transformer that runs in torch."""
    from onnxruntime import InferenceSession
    from transformers import PreTrainedModel

    def timed(run):
        def wrapper(*arguments, **options):
            start, before = time.thread_time(), len(spent)
            result = run(*arguments, **options)
            spent[before:] = [time.thread_time() - start]
            return result

        return wrapper

    InferenceSession.run = timed(InferenceSession.run)
    PreTrainedModel.__call__ = timed(PreTrainedModel.__call__)


def milliseconds_outside(folder):
    import meme_models

    time_networks(spent := [])
    files, scorer = sorted(folder.iterdir()), meme_models.load()
    list(scorer.score_many(files))  # This loads each encoder and word list that any of them needs.
    spent.clear()
    start = time.process_time()
    rows = list(scorer.score_many(files))
    assert not any(row["error"] for row in rows)
    return 1000 * (time.process_time() - start - sum(spent)) / len(rows)


def save_at(files, side, folder):
    folder.mkdir()
    for number, file in enumerate(files):
        image = Image.open(file).convert("RGB")
        size = [round(length * side / max(image.size)) for length in image.size]
        image.resize(size, Image.Resampling.LANCZOS).save(folder / f"{number:05}.jpg", quality=90)


def measure(tree, folder):
    variables = {"PYTHONPATH": str(tree), "OMP_NUM_THREADS": "1", "MEME_MODELS_PRECISION": "int8"}
    command = [sys.executable, __file__, folder]
    return float(subprocess.check_output(command, env=os.environ | variables | {"MEME_MODELS_DEVICE": "cpu"}))


def compare(source, commit, count):
    from meme_models.cli.options import print_table
    from meme_models.sources.folders import find_pictures

    files, rows = random.Random(0).sample(list(find_pictures([source])), count), []
    with tempfile.TemporaryDirectory() as earlier:
        archive = subprocess.check_output(["git", "archive", commit], cwd=CHECKOUT)
        subprocess.run(["tar", "x"], input=archive, cwd=earlier, check=True)
        for side in SIDES:
            save_at(files, side, folder := Path(earlier, str(side)))
            rounds = [[measure(tree, folder) for tree in (earlier, CHECKOUT)] for _ in range(ROUNDS)]
            before, now = map(min, zip(*rounds, strict=True))
            rows.append([f"{side} px", f"{before:.1f}", f"{now:.1f}", f"{now / before:.2f}"])
    print_table(["CPU ms a meme", commit, "now", "ratio"], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument(
        "commit", nargs="?", help="without one, only this tree is timed, on the files as they are"
    )
    parser.add_argument("--memes", type=int, default=100)
    args = parser.parse_args()
    if args.commit:
        compare(args.folder, args.commit, args.memes)
    else:
        print(milliseconds_outside(args.folder))
