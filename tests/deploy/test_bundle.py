import re
import shutil
import site
import subprocess
import sys
import venv
from importlib.metadata import version
from pathlib import Path

from huggingface_hub import RepoCard

from meme_models.models.registry import SHIPPED_MODELS
from tests.deploy.support import files_in

CHECKOUT = Path(__file__).parents[2]


def test_the_card_has_what_a_space_needs(bundle):
    card = RepoCard((bundle / "README.md").read_text()).data
    assert (card["sdk"], card["sdk_version"], card["hf_oauth"]) == ("gradio", version("gradio"), True)
    assert card["python_version"] in ("3.10", "3.12")
    assert len(card["short_description"]) <= 60
    assert (
        bundle / card["thumbnail"].removeprefix("https://huggingface.co/spaces/owner/memes/resolve/main/")
    ).is_file()
    assert card["hf_oauth_expiration_minutes"] == 30 * 24 * 60
    assert (bundle / card["app_file"]).is_file()


def test_it_holds_the_models_and_engines_and_little_else(bundle):
    assert {entry.name for entry in bundle.iterdir()} == {
        *("LICENSE", "README.md", "app.py", "examples", "meme_models", "packages.txt", "requirements.txt")
    }
    for model in SHIPPED_MODELS:
        assert (bundle / "meme_models/models/shipped" / model / "weights.safetensors").is_file()
    installed = (bundle / "requirements.txt").read_text() + (bundle / "packages.txt").read_text()
    assert all(engine in installed for engine in ("rapidocr", "easyocr", "pytesseract", "tesseract-ocr"))


def test_nothing_in_it_imports_what_was_left_out(bundle):
    sources = "".join(file.read_text() for file in bundle.rglob("*.py"))
    imported = set(re.findall(r"(?:from|import) (meme_models(?:\.\w+)+)", sources))
    places = {bundle / name.replace(".", "/") for name in imported}
    assert len(places) > 50
    assert not {place for place in places if not (place.is_dir() or place.with_suffix(".py").is_file())}


def test_an_installed_wheel_holds_every_file_and_deploys_the_same_space(bundle, tmp_path, monkeypatch):
    """Its environment borrows this one's libraries."""
    monkeypatch.delenv("PYTHONPATH")
    source, environment = tmp_path / "source", tmp_path / "environment"
    leave_out = shutil.ignore_patterns(".*", "__pycache__", "*.egg-info", "build", "dist")
    shutil.copytree(CHECKOUT, source, ignore=leave_out)
    venv.create(environment)
    python = environment / "bin" / "python"
    pip = [sys.executable, "-m", "pip", "--python", python]
    subprocess.run([*pip, "install", "--quiet", "--no-deps", "--no-compile", source], check=True)
    (libraries,) = environment.glob("lib/*/site-packages")
    (libraries / "borrowed.pth").write_text("\n".join(site.getsitepackages()))
    assert files_in(libraries / "meme_models").keys() == files_in(source / "meme_models").keys()
    shutil.rmtree(source)
    command = [environment / "bin" / "meme-models", "deploy", "owner/memes", "--dry-run", "space"]
    subprocess.run(command, cwd=tmp_path, check=True)
    assert files_in(tmp_path / "space").keys() == files_in(bundle).keys()
