"""Replace the minutes of exporting with a copy of finished networks, or with a failure."""

import errno
import os
import shutil
import signal
import sys
import time
from pathlib import Path
from types import SimpleNamespace


def write_encoder(_, folder):
    """It waits until the test has written in the file `CONVERSION` what is to happen."""
    order, deadline = Path(os.environ["CONVERSION"]), time.monotonic() + 300
    while not (outcome := order.read_text()) and time.monotonic() < deadline:
        time.sleep(0.05)
    (folder / "network.onnx").write_text("a start")
    if outcome == "die":
        os.kill(os.getpid(), signal.SIGKILL)
    if outcome == "fill the disk":
        raise RuntimeError(os.strerror(errno.ENOSPC))
    (sound,) = Path(os.environ["SOUND_NETWORKS"]).glob(f"{folder.parent.name}/{folder.stem}")
    shutil.copytree(sound, folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns("checksum"))


sys.modules["meme_models.models.encoders.convert"] = SimpleNamespace(write_encoder=write_encoder)
