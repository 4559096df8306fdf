"""Work is measured in the server's own CPU time, which a busy machine does not stretch."""

import http.client
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import httpx
import numpy as np
import psutil
import pytest
from gradio_client import handle_file
from gradio_client.exceptions import AppError
from PIL import Image

from tests.support import pictures
from tests.support.server import PATIENCE_SECONDS, running_server

WORDS = ["table", "window", "garden", "morning", "coffee", "yellow", "river", "pencil", "basket", "summer"]
# Those that the server had before any request. They spend CPU time even while it is idle.
POLLING_THREADS = set()
API_CALL = """
import sys
from gradio_client import Client, handle_file
Client(sys.argv[1], analytics_enabled=False).predict(handle_file(sys.argv[2]), api_name="/score")
"""


@pytest.fixture(scope="module")
def animation():
    """An animation whose every frame is a different page of text."""
    pages = np.random.default_rng(0).choice(WORDS, (10, 16, 7))
    frames = [
        pictures.write(Image.new("RGB", (800, 600), "white"), (20, 20), "\n".join(map(" ".join, page)), 26)
        for page in pages
    ]
    return pictures.encoded(frames[0], "GIF", save_all=True, append_images=frames[1:], duration=500)


@pytest.fixture
def costly(animation, tmp_path, request):
    """Each test's file differs after its end, since the server does not read a file twice."""
    (path := tmp_path / "costly.gif").write_bytes(animation + request.node.name.encode())
    return path


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """With one core, a visitor's next meme starts only when their last has stopped."""
    with running_server(tmp_path_factory.mktemp("home"), {"OMP_NUM_THREADS": "1"}) as running:
        POLLING_THREADS.update(thread.id for thread in psutil.Process(running.process.pid).threads())
        assert ordinary_caption(running) == "GOOD MORNING"
        yield running


@pytest.fixture(scope="module")
def whole_cost(server, animation):
    before = cpu_seconds(server)
    post(server, animation).raise_for_status()
    return cpu_seconds(server) - before


def post(server, content, **headers):
    url = f"{server.url}/page/score"
    return httpx.post(url, files={"files": content}, headers=headers, timeout=PATIENCE_SECONDS)


def ordinary_caption(server, **headers):
    reply = post(server, pictures.encoded(pictures.meme("GOOD MORNING")), **headers)
    return reply.raise_for_status().json()["row"]["text"]


def send_without_waiting(server, path, route="/page/score"):
    request = httpx.Request("POST", server.url + route, files={"files": path.read_bytes()})
    connection = http.client.HTTPConnection(request.url.host, request.url.port, timeout=PATIENCE_SECONDS)
    connection.request("POST", route, request.read(), dict(request.headers))
    return connection


def cpu_seconds(server):
    return sum(psutil.Process(server.process.pid).cpu_times()[:2])


def wait_until_at_work(server):
    """Wait until the server's worker threads have spent another half a second of CPU."""

    def spent():
        polling = (one for one in psutil.Process(server.process.pid).threads() if one.id in POLLING_THREADS)
        return cpu_seconds(server) - sum(one.user_time + one.system_time for one in polling)

    before, deadline = spent(), time.monotonic() + PATIENCE_SECONDS
    while spent() - before < 0.5:
        assert time.monotonic() < deadline
        time.sleep(0.05)


def assert_work_stopped(server, whole_cost):
    before = cpu_seconds(server)
    assert ordinary_caption(server) == "GOOD MORNING"
    assert cpu_seconds(server) - before < whole_cost / 2
    assert "Traceback" not in server.log.read_text()


def test_another_visitor_is_answered_before_any_of_several_costly_files(server, costly):
    sent = [send_without_waiting(server, costly) for _ in range(3)]
    try:
        wait_until_at_work(server)
        assert ordinary_caption(server, **{"X-Forwarded-For": "203.0.113.1"}) == "GOOD MORNING"
        for connection in sent:
            connection.sock.setblocking(False)
            with pytest.raises(BlockingIOError):
                connection.sock.recv(1)
    finally:
        for connection in sent:
            connection.close()


@pytest.mark.parametrize("route", ["/page/score", "/page/explain", "/page/engines"])
def test_work_stops_when_the_page_leaves(server, costly, whole_cost, route):
    with closing(send_without_waiting(server, costly, route)):
        wait_until_at_work(server)
    assert_work_stopped(server, whole_cost)


def test_work_stops_when_an_api_call_is_cancelled(server, client, costly, whole_cost):
    job = client.submit(handle_file(costly), api_name="/score")
    wait_until_at_work(server)
    job.cancel()
    assert_work_stopped(server, whole_cost)


def test_work_stops_when_an_api_client_dies(server, costly, whole_cost):
    with subprocess.Popen([sys.executable, "-c", API_CALL, server.url, costly]) as caller:
        try:
            wait_until_at_work(server)
        finally:
            caller.kill()
    assert_work_stopped(server, whole_cost)


def test_sigterm_drops_the_work_and_tells_its_senders(server, client, costly):
    """Last, because it stops the server that the others share."""
    job = client.submit(handle_file(costly), api_name="/score")
    with ThreadPoolExecutor(1) as pool:
        page = pool.submit(post, server, costly.read_bytes())
        wait_until_at_work(server)
        server.process.send_signal(signal.SIGTERM)
        assert page.result().status_code == 503
    assert "stopping" in page.result().json()["error"]
    with pytest.raises(AppError, match=r"stopping|stopped"):
        job.result(PATIENCE_SECONDS)
    assert server.process.wait(PATIENCE_SECONDS) == 0
    assert "Traceback" not in server.log.read_text()
