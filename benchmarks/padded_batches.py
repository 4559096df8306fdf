"""Whether each form of the OCR networks reads what full precision reads, one image at a time.

    python -m benchmarks.padded_batches ../shared/data/religious-hate/test --memes 64

With no GPU, the padded batches run on the CPU, where fp16 is slow.
"""

import argparse
import os
from contextlib import nullcontext
from pathlib import Path
from unittest.mock import patch

import numpy as np
import torch

from meme_models.cli.options import print_table
from meme_models.common.settings import settings
from meme_models.datasets.layouts import read_layout
from meme_models.reading import ocr
from meme_models.reading.ocr.filters import caption_cosine
from meme_models.reading.reader import read_pictures
from meme_models.runtime.gpu import gpu
from meme_models.runtime.threads import batches


def captions(examples, precision, device):
    os.environ["MEME_MODELS_PRECISION"] = "" if precision == "int8" else "full"
    settings.cache_clear()
    ocr._load.cache_clear()
    with (
        patch("meme_models.reading.ocr_networks.gpu", lambda: device),
        patch.object(torch.nn.Module, "half", torch.nn.Module.float)
        if precision == "fp32"
        else nullcontext(),
    ):
        groups = ([one.picture() for one in batch] for batch in batches(examples, 32))
        return [reading.text for pictures in groups for reading in read_pictures(pictures)]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--memes", type=int, default=64)
    args = parser.parse_args()
    memes = [one for split in read_layout(args.folder).values() for one in split if one.text][: args.memes]
    forms = {"alone": (("fp32", "int8"), None), "padded": (("fp32", "fp16"), gpu() or "cpu")}
    read = {
        f"{precision}, {way}": captions(memes, precision, device)
        for way, (precisions, device) in forms.items()
        for precision in precisions
    }
    rows = []
    for form, texts in read.items():
        same = sum(map(str.__eq__, texts, read["fp32, alone"]))
        cosine = np.mean([caption_cosine(text, one.text) for text, one in zip(texts, memes, strict=True)])
        rows.append([form, f"{same} of {len(memes)}", f"{cosine:.4f}"])
    print_table(["Form", "Same caption", "Cosine with the true caption"], rows)
