"""A limit on a file's size stands for a full disk: the system refuses the write in the same place."""

import resource
import shutil
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest

from meme_models.evaluation.predictions import Predictions
from meme_models.models.model import load_model
from meme_models.models.registry import DEFAULT_MODEL
from meme_models.training.train import Trained
from tests.labelling.support import add_memes
from tests.support.labelled import write_set

OLD_EXPORT = Path(__file__).with_name("format_1") / "export"


@contextmanager
def room_for(size):
    earlier = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, earlier[1]))
    try:
        with patch("sys.dont_write_bytecode", True):  # Python would leave compiled modules cut off.
            yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, earlier)


def says_the_disk_is_full(status, _, error):
    return status == 1 and "disk is full" in error


def test_train_leaves_no_half_model(command, tmp_path, monkeypatch):
    labels = np.arange(20) % 2
    trained = Trained(load_model(DEFAULT_MODEL), Predictions(labels, labels * 0.5, np.full(20, "review")))
    monkeypatch.setattr("meme_models.training.trainer.train", lambda *_: trained)
    monkeypatch.setattr("meme_models.training.trainer.card", lambda *_: "")
    monkeypatch.setattr("meme_models.training.trainer.training_digests", lambda *_: ())
    data = write_set(tmp_path / "set", 2)
    with room_for(500_000):
        outcome = command("train", data, "--output", tmp_path / "model")
    assert says_the_disk_is_full(*outcome) and not list((tmp_path / "model").iterdir())


@pytest.mark.parametrize("name", ["evaluate", "import"])
def test_the_cache_and_the_pool(command, tmp_path, name):
    data = write_set(tmp_path / "set", 2)
    with room_for(2000):
        outcome = command(name, data / "0.jpg" if name == "import" else data)
    assert says_the_disk_is_full(*outcome), outcome


def test_the_old_export_stays(command, service, tmp_path):
    add_memes(service.store, range(3))
    folder = shutil.copytree(OLD_EXPORT, tmp_path / "out")
    with room_for(6000):
        outcome = command("export", folder)
    assert says_the_disk_is_full(*outcome), outcome
    new, old = ({file.name: file.read_bytes() for file in top.rglob("*.*")} for top in (folder, OLD_EXPORT))
    assert new == old
