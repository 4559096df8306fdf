"""Collect the files that a Space needs, and no others."""

import shutil
from importlib.metadata import version
from pathlib import Path

import yaml

from meme_models.common.errors import UsageError
from meme_models.common.examples import example_folder, example_paths
from meme_models.models.config import read_model_config
from meme_models.models.files import CONFIG_FILE, WEIGHTS_FILE
from meme_models.models.registry import SHIPPED_MODELS, SPACE_FOLDER, model_folder, model_on_hub

_PACKAGE = Path(__file__).parents[2]
_BESIDE_THE_PACKAGE = ("app.py", "requirements.txt", "packages.txt", "LICENSE", "examples/README.md")
_NOT_SERVED = (
    "batch/",
    "cli/",
    "evaluation/predictions_file.py",
    "study/speed/",
    "training/fusion/data/",
    "web/deploy/",
)
_THUMBNAIL = "meme_models/web/static/demo/first-screen.png"
_SERVE_COMMAND = ("cli/__init__.py", "cli/options.py", "cli/serve.py")
_MULTILINGUAL = "MoritzLaurer/mDeBERTa-v3-base-xnli-multilingual-nli-2mil7"
# Each encoder's repository, and the files of it that are opened.
_ENCODER_FILES = {
    "google/siglip2-base-patch16-224": "google/siglip2-base-patch16-224 config.json,model.safetensors",
    "cross-encoder/nli-deberta-v3-base": "cross-encoder/nli-deberta-v3-base config.json,model.safetensors,"
    "tokenizer.json,tokenizer_config.json,special_tokens_map.json,added_tokens.json",
    _MULTILINGUAL: f"{_MULTILINGUAL} config.json,model.safetensors,"
    "tokenizer.json,tokenizer_config.json,special_tokens_map.json,added_tokens.json",
    "google-bert/bert-base-multilingual-cased": "google-bert/bert-base-multilingual-cased config.json,"
    "model.safetensors,tokenizer.json,tokenizer_config.json,vocab.txt",
    "hf-hub:timm/vgg16.tv_in1k": "timm/vgg16.tv_in1k config.json,model.safetensors",
    "ViT-B-32-quickgelu/openai": "timm/vit_base_patch32_clip_224.openai open_clip_model.safetensors",
}
_CARD = """
# meme-models

Harmless words and a harmless picture can make a hateful meme. Score memes for hate, see why, and label real
ones. A score is advice to a person. Labelling shows hateful content.

A duplicate of this Space scores memes with no set-up, unless `MEME_MODELS_MODEL` names a private model: then
remove that variable. To label in it too, give it these settings:

| Setting | Kind | Value |
|---|---|---|
| `MEME_MODELS_OWNERS` | secret | Your Hugging Face user name |
| `MEME_MODELS_DATASET` | variable | A new `OWNER/NAME`. The app creates it, as a private dataset |
| `HF_TOKEN` | secret | A lasting token from your settings, which may create and write to that dataset |
| `MEME_MODELS_KEY` | secret | 16 or more random characters. Keep a copy, and never change it |
"""


def name_on_space(model: str) -> str:
    """Give the value of MEME_MODELS_MODEL that serves this model on a Space. A Hub model's is pinned."""
    if on_hub := model_on_hub(model):
        return f"{on_hub.name}@{model_folder(model).name}"
    return model if model in SHIPPED_MODELS else SPACE_FOLDER


def write_bundle(folder: Path, model: str | None, space: str) -> None:
    """Write a Space's files to a new or empty folder: the app, the examples, a card and any own model."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise UsageError(f"{folder} exists already. Name a new or empty folder.")
    # In a checkout this is its root, and once installed it is `share/meme-models`.
    root = example_folder().parent
    files = {root / name: Path(name) for name in _BESIDE_THE_PACKAGE}
    files |= {example: example.relative_to(root) for example in example_paths()}
    files |= {
        file: file.relative_to(_PACKAGE.parent) for file in _PACKAGE.rglob("*") if _is_needed_on_space(file)
    }
    if model and model not in SHIPPED_MODELS:
        _add_model(folder / SPACE_FOLDER, model)
    for source, target in files.items():
        (folder / target).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, folder / target)
    (folder / "README.md").write_text(f"---\n{_front_matter(space)}---\n{_CARD}", encoding="utf-8")


def _add_model(folder: Path, model: str) -> None:
    """Check that a model loads, and copy only its weights and config into the bundle.

    Nothing of a Hub model is copied, since the bundle may become public.
    """
    from meme_models.models.encoders.origins import is_ours
    from meme_models.models.model import load_model

    config = load_model(model).config  # A damaged one is refused here, not by a Space that no longer starts.
    if not model_on_hub(model):
        folder.mkdir(parents=True)
        shutil.copyfile(model_folder(model) / WEIGHTS_FILE, folder / WEIGHTS_FILE)
        (folder / CONFIG_FILE).write_text(config.as_json(), encoding="utf-8")
    elif not all(map(is_ours, config.architecture.encoders)):
        raise UsageError(f"A Space would not fetch the encoders of {model}. Deploy it from a folder.")


def _is_needed_on_space(file: Path) -> bool:
    """Tell whether a file of the package is needed to serve the app."""
    inside = file.relative_to(_PACKAGE)
    if not file.is_file() or any(part == "__pycache__" or part.startswith(".") for part in inside.parts):
        return False
    return not inside.as_posix().startswith(_NOT_SERVED) or inside.as_posix() in _SERVE_COMMAND


def _front_matter(space: str) -> str:
    """Give the YAML that configures the Space, for the top of its README."""
    configs = [read_model_config(model_folder(model)) for model in SHIPPED_MODELS]
    encoders = [encoder for config in configs for encoder in config.architecture.encoders]
    fields = {
        "title": "meme-models",
        "short_description": "Finds hate in a meme's words and picture, and shows why",
        "thumbnail": f"https://huggingface.co/spaces/{space}/resolve/main/{_THUMBNAIL}",
        "sdk": "gradio",
        "sdk_version": version("gradio"),
        "python_version": "3.12",
        "app_file": "app.py",
        "hf_oauth": True,
        # The longest that the Hub allows. Its default is 8 hours.
        "hf_oauth_expiration_minutes": 30 * 24 * 60,
        # So that no start has to download the shipped models' encoders.
        "preload_from_hub": sorted({f"{_ENCODER_FILES[one.name]} {one.revision}" for one in encoders}),
        "license": "apache-2.0",
        "tags": ["not-for-all-audiences"],
    }
    return yaml.safe_dump(fields, sort_keys=False, width=1000)
