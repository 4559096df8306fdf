"""A model's card as the Hub wants it: with front matter, a licence, and the repository's name."""

import re
from pathlib import Path
from typing import Any

import yaml
from huggingface_hub import ModelCard

from meme_models.common.errors import UsageError
from meme_models.models.encoders.origins import repository
from meme_models.models.files import CARD_FILE, checked_file
from meme_models.models.model import Model
from meme_models.training.card import MARK, card

_RESEARCH_USE = {"license": "other", "license_name": "research-use"}
_INHERITED = " Its text encoder was tuned on sets that are for research use, which limits any licence."


def hub_card(model: Model, folder: Path, licence: str | None) -> str:
    """`model` is called after its repository. What the user has added to the folder's card stays."""
    name, encoders = model.config.name, model.config.architecture.encoders
    stored, text = _own_card(folder) or ({}, card(model.config, None))
    fields: dict[str, Any] = {
        "library_name": "meme-models",
        "pipeline_tag": "image-classification",
        "language": "en",
        "tags": ["meme-models", "hate-speech-detection"],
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


def _own_card(folder: Path) -> tuple[dict[str, Any], str] | None:
    """Its front matter and text. A README that is about something else may say anything, and stays here."""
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
