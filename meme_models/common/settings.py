"""Everything that the environment configures, as one typed object."""

import os
import re
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from platformdirs import user_data_path


@dataclass(frozen=True)
class Settings:
    home: Path
    easyocr_dir: Path | None
    on_space: bool
    zero_gpu: bool = False
    cpu_only: bool = False
    full_precision: bool = False
    waits_for_int8: bool = False
    dataset: str | None = None
    key: str | None = field(default=None, repr=False)
    owners: frozenset[str] = frozenset()
    accounts: str | None = field(default=None, repr=False)
    api_keys: str | None = field(default=None, repr=False)
    model: str | None = None


def _path(variable: str) -> Path | None:
    """Read a path from an environment variable, or return None if it is unset or empty."""
    value = os.environ.get(variable)
    return Path(value).expanduser() if value else None


def names_in(listed: str) -> list[str]:
    """Split a list of names at commas and line breaks. A space is part of a name."""
    return [name for part in re.split(r"[,\n]", listed) if (name := part.strip())]


@cache
def settings() -> Settings:
    """Read the settings from the environment, once per process."""
    precision = os.environ.get("MEME_MODELS_PRECISION", "").lower()
    return Settings(
        home=_path("MEME_MODELS_HOME") or user_data_path("meme-models", appauthor=False),
        easyocr_dir=_path("MEME_MODELS_EASYOCR_DIR"),
        on_space=bool(os.environ.get("SPACE_ID")),
        zero_gpu=os.environ.get("SPACES_ZERO_GPU", "").lower() in ("1", "t", "true"),
        cpu_only=os.environ.get("MEME_MODELS_DEVICE", "").lower() == "cpu",
        full_precision=precision == "full",
        waits_for_int8=precision == "int8",
        dataset=os.environ.get("MEME_MODELS_DATASET", "").strip() or None,
        key=os.environ.get("MEME_MODELS_KEY", "").strip() or None,
        owners=frozenset(names_in(os.environ.get("MEME_MODELS_OWNERS", "").casefold())),
        accounts=os.environ.get("MEME_MODELS_ACCOUNTS", "").strip() or None,
        api_keys=os.environ.get("MEME_MODELS_API_KEYS", "").strip() or None,
        model=os.environ.get("MEME_MODELS_MODEL", "").strip() or None,
    )
