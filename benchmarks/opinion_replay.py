"""Replay one large model's recorded answers from a loopback server, and measure the cascade.

    python -m benchmarks.opinion_replay DATA

The server knows a meme only by the picture that it is sent. It also times a run with and without it.
"""

import os
import sys
import time
from pathlib import Path

import numpy as np

import meme_models
from benchmarks.measured_sets import layout
from meme_models.common.tables import markdown_table
from meme_models.evaluation import metrics
from meme_models.reading.media.decode import decode
from meme_models.training.fusion.memes import read_rows
from tests.support.chat_server import ChatServer, gives

SETS = ("multi3hate/validation", "wild-harmless/test")


def thumbnail(image):
    return np.asarray(image.convert("L").resize((48, 48)), float)


def replay(root):
    """Make a reply that gives the recorded chance of the nearest picture."""
    recorded = read_rows(root / "careful-reader.jsonl")
    known = np.stack([thumbnail(decode(root / row["path"]).image) for row in recorded])

    def reply(call):
        distances = np.abs(known - thumbnail(call.picture)).mean(axis=(1, 2))
        assert distances.min() < 2, "This picture has no recorded answer."
        return gives(recorded[distances.argmin()]["chance"], "A replayed answer.")

    return reply


def measured(memes, chat, second_opinion, clears):
    os.environ["MEME_MODELS_OPINION_CLEARS"] = clears
    scorer, calls, start = (
        meme_models.load(second_opinion=second_opinion),
        len(chat.calls),
        time.perf_counter(),
    )
    rows = list(scorer.score_many([meme.content() for meme in memes]))
    seconds, sent = time.perf_counter() - start, len(chat.calls) - calls
    assert sent == sum(bool(row["opinion"]) for row in rows)
    verdicts, labels = np.array([row["verdict"] for row in rows]), np.array([meme.label for meme in memes])
    shares = [
        verdicts[labels == label] == verdict for label in (1, 0) for verdict in ("hateful", "not hateful")
    ]
    shares.append(np.arange(len(rows)) < sent)
    return [
        *(metrics.format_estimate(metrics.share(one), as_percent=True) for one in shares),
        f"{seconds:.1f}",
    ]


def main(root):
    ways = {"Ours": (None, "no"), "Cascade": ("replay", "no"), "Cascade that may clear": ("replay", "yes")}
    with ChatServer(replay(root)) as chat:
        os.environ.update(chat.environment())
        rows = [[name, way, *measured(layout(root, name), chat, *ways[way])] for name in SETS for way in ways]
    rates = ["Hateful flagged", "Hateful cleared", "Harmless flagged", "Harmless cleared", "Sent"]
    print(markdown_table(["Set", "Way", *rates, "Seconds"], rows))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
