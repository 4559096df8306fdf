import io
import json
import threading

import httpx
import pytest
from gradio_client import handle_file
from gradio_client.exceptions import AppError, ValidationError
from PIL import Image
from playwright.sync_api import expect

from meme_models.common.examples import example_folder
from meme_models.sources.files import MAX_BYTES, MAX_CLIP_BYTES
from tests.support import pictures
from tests.support.keyword_classifier import NAME
from tests.support.server import running_server
from tests.support.sites import empty_site

CAT = example_folder() / "cat-meeting.jpg"
UPLOAD_ROUTES = ["/page/score", "/page/explain", "/page/engines", "/gradio_api/upload"]


def test_a_bad_file_gets_a_row_that_names_it(client, tmp_path):
    (tmp_path / "cut.jpg").write_bytes(CAT.read_bytes()[:3000])
    row = client.predict(handle_file(tmp_path / "cut.jpg"), api_name="/score")
    assert row["score"] is None
    assert row["error"].startswith("cut.jpg: the picture is cut off")


@pytest.mark.parametrize(("endpoint", "column"), [("/explain", "shares"), ("/ocr", "words")])
def test_explain_and_ocr_give_a_bad_file_a_row_too(client, tmp_path, endpoint, column):
    (tmp_path / "cut.jpg").write_bytes(CAT.read_bytes()[:3000])
    row = client.predict(handle_file(tmp_path / "cut.jpg"), api_name=endpoint)
    assert row[column] is None
    assert row["error"].startswith("cut.jpg: the picture is cut off")


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"text": "x" * 5_001}, "5,000 characters"),
        ({"model": "/tmp"}, "no such model"),
        ({"text": 7}, "string"),
    ],
)
def test_bad_options_are_refused_by_every_route(client, http, options, complaint):
    with pytest.raises(AppError, match=complaint):
        client.predict(handle_file(CAT), **options, api_name="/score")
    for route in UPLOAD_ROUTES[:3]:
        reply = http.post(route, files={"files": CAT.read_bytes()}, data={"options": json.dumps(options)})
        assert reply.status_code == 400
        assert complaint in reply.json()["error"]


@pytest.mark.parametrize("route", UPLOAD_ROUTES)
def test_size_and_file_count_are_limited(http, route):
    assert http.post(route, files={"files": bytes(MAX_BYTES + 1)}).status_code == 413
    start = b'--x\r\nContent-Disposition: form-data; name="files"; filename="a"\r\n\r\n'
    picture = [start, bytes(MAX_BYTES + 1), b"\r\n--x--\r\n"]
    endless = [start, *[bytes(2**20)] * (MAX_CLIP_BYTES // 2**20 + 2)]
    form = {"Content-Type": "multipart/form-data; boundary=x"}
    for undeclared in (picture, endless):
        assert http.post(route, content=iter(undeclared), headers=form).status_code == 413
    assert "Too many files" in http.post(route, files=[("files", b"a"), ("files", b"b")]).json()["error"]
    assert http.post(route, content=b"no form", headers=form).status_code == 400


def test_pixels_and_frames_are_limited(client, http, tmp_path):
    Image.new("1", (9000, 8000)).save(tmp_path / "wide.png")
    assert "64 megapixels" in client.predict(handle_file(tmp_path / "wide.png"), api_name="/score")["error"]
    frames, film = [Image.new("L", (2, 2), 255 * (at % 2)) for at in range(2001)], io.BytesIO()
    frames[0].save(film, "GIF", save_all=True, append_images=frames[1:])
    assert "2000 frames" in http.post("/page/score", files={"files": film.getvalue()}).json()["error"]


def test_no_address_is_fetched_and_no_path_opened(client, http):
    with empty_site() as (address, asked):
        with pytest.raises(ValidationError, match="never fetched"):
            client.predict(handle_file(f"{address}/meme.png"), api_name="/score")
        for path in (f"{address}/meme.png", "data:image/png;base64,AAAA", str(CAT)):
            hidden = [None, [{"path": path, "meta": {"_type": "gradio.FileData"}}], NAME]
            assert "never fetched" in http.post("/gradio_api/call/score", json={"data": hidden}).text
        for route in ("file", "proxy"):
            assert http.get(f"/gradio_api/{route}={address}/meme.svg").status_code == 404
    assert not asked
    assert "over the limit" in http.post("/gradio_api/queue/join", json={"data": ["x" * 300_000]}).text


def test_uploads_are_not_kept_and_captions_are_not_logged(server, client, http, tmp_path):
    secret = pictures.encoded(pictures.meme("private marmalade"))
    (tmp_path / "secret.png").write_bytes(secret)
    assert (
        client.predict(handle_file(tmp_path / "secret.png"), api_name="/score")["text"] == "PRIVATE MARMALADE"
    )
    assert "MARMALADE" in http.post("/page/explain", files={"files": secret}).text
    (path,) = http.post("/gradio_api/upload", files={"files": secret}).json()

    assert http.get(f"/gradio_api/file={path}").status_code == 404
    for stored in (server.log, *server.temp.rglob("*"), *server.home.rglob("*")):
        content = stored.read_bytes() if stored.is_file() else b""
        assert secret[-200:] not in content
        assert b"marmalade" not in content.lower()


def test_a_visitor_is_limited_and_others_are_not(http):
    def status(**headers):
        return http.post("/page/explain", headers=headers).status_code

    replies = [http.post("/page/explain", headers={"X-Forwarded-For": "203.0.113.1"}) for _ in range(100)]
    waits = {int(reply.headers["Retry-After"]) for reply in replies if reply.status_code == 429}
    assert waits and waits <= set(range(1, 7))
    assert status(**{"X-Forwarded-For": "203.0.113.2"}) == 400
    assert {status() for _ in range(100)} == {400}


def test_the_page_is_up_while_the_model_loads_and_says_when_it_cannot(tmp_path, new_page):
    answer = threading.Event()
    with empty_site(answer) as (hub, _):
        env = {
            "HF_ENDPOINT": hub,
            "HF_HOME": str(tmp_path),
            "HF_HUB_CACHE": str(tmp_path / "hub"),
            "HF_HUB_ETAG_TIMEOUT": "600",
        }
        with running_server(tmp_path / "home", env | {"HF_HUB_OFFLINE": "0"}, real_model=True) as server:
            page = new_page()
            page.goto(server.url)
            status = page.locator("#score-tab").get_by_role("status")
            try:
                expect(status).to_contain_text("The model is loading")
                health = httpx.get(f"{server.url}/health")
                assert (health.status_code, health.json()["status"]) == (503, "loading")
            finally:
                answer.set()
            expect(status).to_contain_text("from the Hugging Face Hub")
            assert httpx.get(f"{server.url}/health").json()["status"] == "failed"
            with httpx.Client(base_url=server.url, headers={"Via": "a proxy"}, timeout=300) as visitor:
                assert "log says why" in visitor.get("/page/status").json()["error"]
                refused = visitor.post("/v1/moderations", json={"input": "hello"})
                assert refused.status_code == 500
                assert "log says why" in refused.json()["error"]["message"]
            assert "Traceback" not in server.log.read_text()
    assert server.process.returncode == 0
