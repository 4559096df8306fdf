"""Push a model to the Hub in one commit. It is saved afresh, so that no other file can go along."""

import re
import tempfile
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import yaml
from huggingface_hub import HfApi, ModelCard, get_token

from meme_models.common.errors import MemeModelsError, UsageError
from meme_models.labelling.sync.repository import BLANK_FILES, Repository
from meme_models.models.encoders.origins import repository
from meme_models.models.files import CARD_FILE, CONFIG_FILE, DIGESTS_FILE, WEIGHTS_FILE, checked_file
from meme_models.models.model import Model, load_model
from meme_models.models.registry import model_folder
from meme_models.training.card import MARK, card

_RESEARCH_USE = {"license": "other", "license_name": "research-use"}
_INHERITED = " Its text encoder was tuned on sets that are for research use, which limits any licence."


def hub_card(model: Model, folder: Path, licence: str | None) -> str:
    """Write the card for the Hub, with front matter and a licence. The user's additions to it are kept."""
    name, encoders = model.config.name, model.config.architecture.encoders
    stored, text = _read_card(folder) or ({}, card(model.config, None))
    fields: dict[str, Any] = {
        "library_name": "meme-models",
        "pipeline_tag": "image-classification",
        "language": list(model.config.languages),
        "tags": [
            "meme-models",
            "hate-speech-detection" if model.config.policy.is_hate else "content-moderation",
        ],
        "base_model": list(dict.fromkeys(map(repository, encoders))),
        # The Hub would take a list of base models for a merge. The encoders stay as they are.
        "base_model_relation": "adapter",
        **stored,
    }
    if licence:
        fields = {key: fields[key] for key in fields if not key.startswith("license")} | {"license": licence}
    elif "license" not in fields:
        fields |= _RESEARCH_USE
    text = re.sub(r"\A\s*# .*", f"# {name}", text).replace("--model FOLDER", f"--model {name}")
    text = re.sub(rf"{MARK}, format \d+", f"{MARK}, format {model.config.format_version}", text)
    if "\n## Licence" not in text:
        named = fields.get("license_name", fields["license"])
        terms = "for research use" if named == "research-use" else f"under the licence `{named}`"
        inherited = _INHERITED if model.tuned else ""
        text = f"{text.rstrip()}\n\n## Licence\n\nThese weights are {terms}.{inherited}"
        text += " The encoders are not included, and have licences of their own.\n"
    return f"---\n{yaml.safe_dump(fields, sort_keys=False, allow_unicode=True)}---\n{text}"


def _read_card(folder: Path) -> tuple[dict[str, Any], str] | None:
    """Read the front matter and text of the folder's card, or None if its README is not one of ours."""
    if not (folder / CARD_FILE).is_file():
        return None
    content = checked_file(folder, CARD_FILE).read_text(encoding="utf-8-sig", errors="replace")
    if MARK not in content:
        return None
    try:
        parsed = ModelCard(content)
    except (ValueError, TypeError, yaml.YAMLError) as error:
        raise UsageError(f"The front matter of {folder / CARD_FILE} cannot be read: {error}") from error
    return parsed.data.to_dict(), parsed.text


def push_model(
    model: str | PathLike[str], name: str, public: bool, licence: str | None, with_digests: bool
) -> str:
    """Upload a model to the Hub repository `name`, and return `OWNER/NAME@COMMIT`.

    Digests are left out unless asked for: they let anyone who has a meme learn whether it was trained on.
    """
    repository = Repository(name, HfApi(), "model")
    folder = model_folder(model)
    loaded = load_model(folder)
    shared = replace(loaded.with_config(name=name), digests=loaded.digests if with_digests else None)
    card = hub_card(shared, folder, licence)
    if not get_token():
        raise MemeModelsError(
            "Pushing needs a token with write access. Run `hf auth login`, or set HF_TOKEN."
        )
    repository.create(private=not public)
    head = repository.head()
    earlier = repository.files(head.sha).keys() - BLANK_FILES
    config = repository.read(CONFIG_FILE, head.sha) if {CONFIG_FILE, WEIGHTS_FILE} <= earlier else b""
    if earlier and b'"picture_encoder"' not in config:
        raise UsageError(f"{name} holds something other than a meme-models model. Name a new repository.")
    if not head.private and not public:
        raise UsageError(f"{name} is public. Add --public, or make it private on the Hub first.")
    with tempfile.TemporaryDirectory() as scratch:
        shared.save(Path(scratch), card)
        files = {file.name: file for file in Path(scratch).iterdir()}
        commit = repository.commit("Push the model", head.sha, files, earlier & {DIGESTS_FILE} - files.keys())
    if head.private and public:
        repository.make_public()
    return f"{name}@{commit}"
