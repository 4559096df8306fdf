"""The folder that `deploy` uploads, run as a ZeroGPU Space with the real `spaces` library.

The tests follow one Space, in order. It starts with no encoders, and a Hub that will not give them.
"""

import io
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import zipfile
from pathlib import Path
from urllib.parse import urlsplit

import httpx
import pytest
from gradio_client import Client, handle_file
from huggingface_hub import constants

import meme_models
from meme_models.common.examples import example_paths
from meme_models.labelling.sync.saver import sync_fully
from tests.deploy.support import preload, space_variables, zero_gpu_scheduler
from tests.labelling.support import (
    add_memes,
    entry,
    open_pool,
    open_service,
    page_headers,
    point_client_at,
    session_cookie,
    wait_until,
)
from tests.support.confined import confined_environment
from tests.support.hub import Hub
from tests.support.rows import near, nearly
from tests.support.server import PATIENCE_SECONDS, running_server

MEME = example_paths()[0]
RELOAD_PORT = 7887
ON_THE_CPU = "The CPU does the work"


@pytest.fixture(scope="module")
def expected():
    """This also fits the encoders to the CPU, which the Space is spared."""
    return meme_models.load().score(MEME)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("space")


@pytest.fixture(scope="module")
def scheduler(folder):
    with zero_gpu_scheduler(folder) as running:
        yield running


@pytest.fixture(scope="module")
def bare_space(bundle, folder, scheduler):
    # Wherever Gradio finds `spaces` on a Space, it opens a port for reloading code to every network.
    # So the library is installed for this test alone, and that port is taken first.
    install = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target", folder / "library"]
    subprocess.run([*install, "spaces>=0.51,<0.52"], check=True)
    shutil.copy(Path(__file__).with_name("stubbed_cuda.py"), folder / "library")
    with (
        socket.create_server(("127.0.0.1", RELOAD_PORT)),
        pytest.MonkeyPatch.context() as patch,
        confined_environment() as confined,
        Hub() as hub,
    ):
        with pytest.MonkeyPatch.context() as client:
            point_client_at(hub.url, client)
            laptop = open_service(folder / "laptop", hub.url)
            add_memes(laptop.store, range(3))
            sync_fully(laptop.pool.mirror)
        patch.chdir(bundle)
        confined["PYTHONPATH"] += f"{os.pathsep}{folder / 'library'}"
        caches = {"HF_HUB_CACHE": str(folder / "hub"), "HF_ASSETS_CACHE": str(folder / "assets")}
        variables = confined | space_variables(hub) | scheduler.variables | caches
        with running_server(folder, variables, module="stubbed_cuda", real_model=True) as server:
            yield server


@pytest.fixture(scope="module")
def space(bare_space, bundle, folder, expected):
    wait_until(lambda: status(bare_space)["error"], PATIENCE_SECONDS)
    for cache in ("hub", "assets"):
        shutil.rmtree(folder / cache, ignore_errors=True)
    preload(bundle, folder / "hub")
    (folder / "assets").symlink_to(constants.HF_ASSETS_CACHE)
    return bare_space


def status(space):
    return httpx.get(f"{space.url}/page/status", timeout=PATIENCE_SECONDS).json()


def page(space, route, token="-"):
    files, headers = {"files": MEME.read_bytes()}, {"X-IP-Token": token}
    return httpx.post(f"{space.url}/page/{route}", files=files, headers=headers, timeout=PATIENCE_SECONDS)


def explained(space, token):
    _, explanation, regions, _ = map(json.loads, page(space, "explain", token).text.splitlines())
    return explanation["explanation"] and regions["regions"]


def weights(space, token):
    client = Client(space.url, headers={"X-IP-Token": token}, analytics_enabled=False, verbose=False)
    return [word["weight"] for word in client.predict(handle_file(MEME), api_name="/explain")["words"]]


def as_owner(space, endpoint, token="-", **body):
    headers = {"x-meme-models": "-", "Cookie": f"session={session_cookie('owner')}", "X-IP-Token": token}
    url = f"{space.url}/labelling/api/{endpoint}"
    return httpx.post(url, headers=page_headers(space.url, headers), timeout=PATIENCE_SECONDS, **body).json()


def vote(space):
    wait_until(lambda: "closed" not in as_owner(space, "state"))
    as_owner(space, "consent")
    card = as_owner(space, "next", json={"outbox": []})["cards"][0]
    (receipt,) = as_owner(space, "answers", json={"outbox": [entry(card)]})["receipts"]
    return receipt["status"] in ("pending", "saved")


def test_labelling_is_up_while_the_encoders_cannot_be_fetched(bare_space, scheduler):
    assert scheduler.requests == ["/startup-report"]
    wait_until(lambda: status(bare_space)["error"], PATIENCE_SECONDS)
    assert vote(bare_space)
    assert "Could not get google/siglip2" in bare_space.log.read_text()


def test_scoring_recovers_and_a_single_score_asks_for_no_gpu(space, scheduler, expected):
    client = Client(space.url, analytics_enabled=False, verbose=False)
    row = client.predict(handle_file(MEME), api_name="/score")
    assert row == nearly({**expected, "path": None})
    assert page(space, "score").json()["row"]["score"] == row["score"]
    assert status(space)["ready"]
    assert not scheduler.got("/schedule")


def test_a_spent_quota_is_logged_and_the_cpu_explains(space, scheduler):
    assert explained(space, "spent")
    wait_until(lambda: "exceeded your ZeroGPU quota" in space.log.read_text(), 60)
    assert all("token=spent" in request for request in scheduler.got("/schedule"))


def test_nobody_waits_out_the_queue_for_a_gpu(space, scheduler):
    scheduler.answer, before = "queued", len(scheduler.got("/schedule"))
    try:
        assert explained(space, "queued") and weights(space, "next")
        assert page(space, "score").is_success and vote(space)
        assert len(scheduler.got("/schedule")) == before + 1
    finally:
        scheduler.queue_ends.set()
    wait_until(lambda: "No GPU was available" in space.log.read_text(), 60)


def test_after_a_granted_call_an_older_connection_still_closes(space, scheduler):
    scheduler.answer = "granted"
    space.process.send_signal(signal.SIGUSR1)
    with socket.create_connection(("127.0.0.1", urlsplit(space.url).port), timeout=30) as older:
        assert explained(space, "granted")
        older.sendall(b"POST /labelling/api/answers HTTP/1.1\r\nHost: 127.0.0.1\r\nX-Meme-Models: -\r\n")
        older.sendall(b"Content-Length: 0\r\nConnection: close\r\n\r\n")
        assert b"Please sign in first" in b"".join(iter(lambda: older.recv(4096), b""))
    assert len(scheduler.got("/allow")) == 1
    assert scheduler.got("/release") == ["/release?allowToken=allowed&fail=false"] * 2


def test_a_granted_gpu_weighs_words_as_the_cpu_does(space, scheduler):
    scheduler.answer, fallbacks = "granted", space.log.read_text().count(ON_THE_CPU)
    on_gpu = weights(space, "words")
    assert "token=words" in scheduler.got("/schedule")[-1]
    assert space.log.read_text().count(ON_THE_CPU) == fallbacks
    scheduler.answer = "spent"
    gaps = sorted(abs(one - other) for one, other in zip(on_gpu, weights(space, "words"), strict=True))
    # In a near tie, rounding swaps a word in and a word out of those that are also taken out of the pixels.
    assert len(gaps) > 5 and gaps[-3] < 0.1


def test_an_upload_is_scored_in_one_call_on_its_owners_quota(space, scheduler, expected):
    scheduler.answer, before, content = "granted", len(scheduler.got("/schedule")), io.BytesIO()
    fallbacks = space.log.read_text().count(ON_THE_CPU)
    with zipfile.ZipFile(content, "w") as archive:
        for path in example_paths()[:2]:
            archive.write(path, path.name)
    as_owner(space, "owner/upload?name=two.zip&id=two", "owner", content=content.getvalue())
    wait_until(lambda: not as_owner(space, "owner/activity")["uploads"]["waiting"], PATIENCE_SECONDS)
    (asked,) = scheduler.got("/schedule")[before:]
    assert "token=owner" in asked and space.log.read_text().count(ON_THE_CPU) == fallbacks
    store = open_pool(space.home).store
    scores = {state.facts.caption: state.facts.score for state in store.states_of(store.memes.ids())}
    assert scores[expected["text"]] == near(expected["score"], 0.02)
