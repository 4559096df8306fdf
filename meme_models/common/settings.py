"""Everything that the environment configures, as typed objects."""

import os
import re
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from urllib.parse import urlsplit

from platformdirs import user_data_path

from meme_models.common.errors import UsageError

OPINION = "MEME_MODELS_OPINION"
OFF = "off"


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
    opinion: str | None = None
    queue_days: int = 30


def _path(variable: str) -> Path | None:
    """Read a path from an environment variable, or return None if it is unset or empty."""
    value = os.environ.get(variable)
    return Path(value).expanduser() if value else None


def _whole_number(variable: str) -> int | None:
    """Read a number from 1 up from an environment variable, or return None if it is unset or empty."""
    if (value := os.environ.get(variable, "").strip()) and not re.fullmatch(r"[1-9][0-9]{0,8}", value):
        raise UsageError(f"{variable} must be a whole number from 1 up, not {value!r}.")
    return int(value) if value else None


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
        opinion=os.environ.get(OPINION, "").strip() or None,
        queue_days=_whole_number("MEME_MODELS_QUEUE_DAYS") or Settings.queue_days,
    )


@dataclass(frozen=True)
class OpinionSettings:
    """A second opinion's model and server, and its bounds. `clears` lets it clear some reviews."""

    model: str
    url: str = field(repr=False)
    key: str | None = field(default=None, repr=False)
    clears: bool = False
    seconds: float = 60
    at_once: int = 4
    daily_cap: int = 1_000

    @property
    def host(self) -> str:
        return urlsplit(self.url).hostname or ""


def opinion_settings(model: str | None) -> OpinionSettings | None:
    """Read and check the settings for a second opinion from this model. With none, or `off`, give None.

    No error quotes the address or the key, since either may be a secret.
    """
    if not (model := (model or "").strip()) or model.lower() == OFF:
        return None
    url, key, clears = (os.environ.get(f"{OPINION}_{name}", "").strip() for name in ("URL", "KEY", "CLEARS"))
    if not _is_plain_address(url):
        raise UsageError(
            f"A second opinion needs its server's address in {OPINION}_URL, such as "
            f"http://127.0.0.1:8000/v1, with no password or query. A key goes in {OPINION}_KEY."
        )
    if not re.fullmatch(r"[!-~]*", key):
        raise UsageError(f"{OPINION}_KEY holds a space, or a character that no key has.")
    if clears.lower() not in ("", "0", "no", "false", "1", "yes", "true"):
        raise UsageError(f"{OPINION}_CLEARS must be yes or no, not {clears!r}.")
    bounds = {}
    for name in ("seconds", "at_once", "daily_cap"):
        if value := _whole_number(f"{OPINION}_{name.upper()}"):
            bounds[name] = value
    url = url.rstrip("/").removesuffix("/chat/completions")
    return OpinionSettings(model, url, key or None, clears.lower() in ("1", "yes", "true"), **bounds)


def _is_plain_address(url: str) -> bool:
    """Whether it is a valid HTTP address with no password, query or fragment."""
    try:
        parts = urlsplit(url)
        is_whole = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        return False
    return bool(is_whole and "@" not in parts.netloc and not re.search(r"[?#]|[^!-~]", url))
