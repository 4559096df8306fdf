"""Damaged pictures, sidecars and zips are imported or listed; none stops an import or spoils the pool.

For a long run, set FUZZ_CASES.
"""

import io
import json
import os
import random
import zipfile

import pytest

from meme_models.labelling.importing.finds import find_files
from meme_models.labelling.importing.importer import Importer
from meme_models.labelling.sync import shards
from meme_models.reading.media.decode import decode
from tests.labelling.support import Unread, all_events
from tests.support.damage import damaged
from tests.support.pictures import encoded, scenery

CASES = int(os.environ.get("FUZZ_CASES", 150))
SIZES = [(1, 1), (1, 900), (900, 1), (17_000, 2), (48, 36), (48, 36), (48, 36)]
NAMES = ["a.png", "pinterest_1.jpg", "../b", "/c", "", ".", "d/", "é\u202e.gif", "e.zip", "f.json", "g.mp4"]
VALUES = [None, True, -1, 10**30, 1.5, "", "12", "\ud800", "\0", "x" * 5000, [], {"a": []}, "pinterest"]


def picture(draw):
    form = draw.choice(["PNG", "JPEG", "GIF", "BMP", "TIFF"])
    frames = [scenery(draw.randrange(50), size) for size in [draw.choice(SIZES)] * 2]
    animated = {"save_all": True, "append_images": frames[1:]} if form in ("GIF", "TIFF") else {}
    return sometimes_damaged(encoded(frames[0], form, **animated), draw)


def sidecar(draw):
    pin = {key: draw.choice(VALUES) for key in ("id", "category", "description", "title", "search")}
    content = draw.choice([json.dumps(pin)] * 4 + [json.dumps(draw.choice(VALUES)), "[" * 50_000])
    return sometimes_damaged(content.encode(), draw)


def archive(draw):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as packed:
        for name in draw.sample(NAMES, 3):
            method = draw.choice([zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2])
            packed.writestr(zipfile.ZipInfo(name), picture(draw), method)
            packed.writestr(zipfile.ZipInfo(f"{name}.json"), sidecar(draw), method)
    content = file.getvalue()
    directory = content.find(b"PK\1\2")
    return sometimes_damaged(content[:directory], draw) + sometimes_damaged(content[directory:], draw)


def sometimes_damaged(content, draw):
    return damaged(content, draw) if draw.random() < 0.4 else content


@pytest.mark.slow
def test_no_file_stops_an_import_or_spoils_the_pool(service, tmp_path):
    with Importer(service.pool, Unread) as importer:
        for seed in range(CASES):
            draw = random.Random(seed)
            path = tmp_path / draw.choice(["memes.zip", "memes.zip", "pinterest_5.jpg", "\udcff.png"])
            path.write_bytes(archive(draw) if path.suffix == ".zip" else picture(draw))
            path.with_name(f"{path.name}.json").write_bytes(sidecar(draw))
            importer.add(find_files(path))
    assert importer.outcome.added > CASES / 10 and len(importer.outcome.skipped) > CASES / 10
    imports = all_events(service.store)
    assert shards.read_events(shards.write_events(shards.MEMES, imports), "memes/all.parquet") == imports
    for meme in service.store.memes.ids():
        decode(service.pool.picture(meme))
