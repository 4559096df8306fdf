"""What a user is told when EasyOCR has no weights. Its downloads are pointed at loopback."""

import io
import socket
from zipfile import ZipFile

import easyocr.config
import pytest

from meme_models.cli import main
from meme_models.common.settings import settings
from meme_models.reading import ocr as engines
from tests.support.pictures import scenery
from tests.support.sites import empty_site


def zip_of_other_weights():
    with ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("craft_mlt_25k.pth", "other")
    return file.getvalue()


@pytest.fixture
def told(tmp_path, monkeypatch, capsys):
    """Runs `ocr` with the weights at an address, and returns the message."""
    scenery(0, (60, 60)).save(tmp_path / "meme.png")
    monkeypatch.setenv("MEME_MODELS_HOME", str(tmp_path))
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.delenv("MEME_MODELS_EASYOCR_DIR", raising=False)

    def run(address):
        for model in (
            easyocr.config.detection_models["craft"],
            easyocr.config.recognition_models["gen2"]["english_g2"],
        ):
            monkeypatch.setitem(model, "url", address)
        settings.cache_clear()
        engines._load.cache_clear()
        assert main(["ocr", str(tmp_path / "meme.png"), "--ocr", "easyocr"]) == 1
        message = capsys.readouterr().err
        assert "MEME_MODELS_EASYOCR_DIR" in message and "rapidocr" in message
        assert "urlopen" not in message and "Errno" not in message
        return message

    yield run
    settings.cache_clear()


def test_with_no_connection(told):
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        assert "could not be reached" in told(f"http://127.0.0.1:{unanswered.getsockname()[1]}/weights.zip")


def test_when_the_download_is_refused(told):
    with empty_site() as (address, _):
        assert "refused, with status 404" in told(f"{address}/weights.zip")


@pytest.mark.parametrize(
    "content", [b"<html>Sign in to the wifi", zip_of_other_weights()], ids=["page", "zip"]
)
def test_when_something_else_arrives(told, tmp_path, content):
    (tmp_path / "weights.zip").write_bytes(content)
    assert "cut off or damaged" in told((tmp_path / "weights.zip").as_uri())


def test_when_the_named_folder_lacks_them(told, tmp_path, monkeypatch):
    monkeypatch.setenv("MEME_MODELS_EASYOCR_DIR", str(tmp_path))
    assert "lacks craft_mlt_25k.pth and english_g2.pth" in told("")
    for name in ("craft_mlt_25k.pth", "english_g2.pth"):
        (tmp_path / name).write_text("other")
    assert "damaged" in told("")
