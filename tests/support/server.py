"""The real server, as its own process on a free loopback port."""

import os
import random
import re
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from tests.support.keyword_classifier import NAME, write_model

PATIENCE_SECONDS = 300
# Above the ports of Ray's workers, and below those that the system hands out.
_PORTS = range(20_000, 32_768)


@dataclass(frozen=True)
class Server:
    """`temp` is the process's temporary folder, and `log` holds its stdout and stderr."""

    url: str
    home: Path
    temp: Path
    log: Path
    process: subprocess.Popen


def free_port() -> int:
    """Pick a port that stays free while a server starts: no other worker picks it, nor does the system."""
    worker = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
    ports = _PORTS[worker :: int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", 1))]
    for port in random.SystemRandom().sample(ports, 50):
        with socket.socket() as probe, suppress(OSError):
            probe.bind(("127.0.0.1", port))
            return port
    raise OSError("No port is free.")


@contextmanager
def running_server(
    home: Path,
    env: Mapping[str, str] | None = None,
    port: int = 0,
    module: str = "meme_models",
    real_model: bool = False,
    options: Sequence[str] = (),
) -> Iterator[Server]:
    """Yields once the page answers; the models may still be loading. Stops it with SIGTERM.

    It serves the keyword classifier, or with `real_model` the default model, unless `env` names another.
    """
    port = port or free_port()
    with tempfile.TemporaryDirectory() as scratch:
        temp, log = Path(scratch, "temp"), Path(scratch, "server.log")
        temp.mkdir()
        # Given a folder, EasyOCR downloads nothing.
        own = {"MEME_MODELS_HOME": str(home), "TMPDIR": str(temp), "MEME_MODELS_EASYOCR_DIR": str(temp)}
        if not real_model:
            own["MEME_MODELS_MODEL"] = str(write_model(Path(scratch, NAME)))
        with log.open("wb") as output:
            process = subprocess.Popen(
                [sys.executable, "-m", module, "serve", "--port", str(port), *options],
                env={**os.environ, **own, **(env or {})},
                stdout=output,
                stderr=subprocess.STDOUT,
            )
        try:
            server = Server(f"http://127.0.0.1:{port}", home, temp, log, process)
            _wait_for(server)
            yield server
        finally:
            process.terminate()
            try:
                process.wait(60)
            finally:
                process.kill()


def _wait_for(server: Server) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while server.process.poll() is None and time.monotonic() < deadline:
        try:
            urllib.request.urlopen(f"{server.url}/config", timeout=30).close()
            return
        except OSError:
            time.sleep(0.05)
    raise RuntimeError(f"The server did not come up:\n{server.log.read_text()}")


def owner_link(server: Server) -> str:
    """The last sign-in link that a server with keys has printed."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (links := re.findall(r"\S+/sign-in#\S+", server.log.read_text())):
        assert time.monotonic() < deadline, "No link was printed."
        time.sleep(0.1)
    return links[-1]
