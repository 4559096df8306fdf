"""The encoders that score memes on a CPU: in int8 where that form exists, which is made once and cached.

Where it is damaged or cannot be made, a process keeps to fp32 to its end, so that its features stay alike.
"""

import hashlib
import subprocess
import sys
import threading
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from huggingface_hub import cached_assets_path
from torch import Tensor

from meme_models.common.errors import first_line
from meme_models.common.settings import settings
from meme_models.common.terminal import say
from meme_models.models.config import EncoderSpec, PictureSpec
from meme_models.models.encoders import identity, picture_encoder, text_encoder
from meme_models.models.encoders.contract import PictureEncoder, TextEncoder
from meme_models.models.encoders.int8 import Int8Picture, Int8Text
from meme_models.runtime import int8_cache

# Raise it when the conversion changes.
_VERSION = 2
# The default model's encoders. Rounding has been measured to keep the verdicts of these alone.
CONVERTED = {
    "siglip-picture:google/siglip2-base-patch16-224:75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2:176": "picture",
    "pictured-hate-text:cross-encoder/nli-deberta-v3-base:6c749ce3425cd33b46d187e45b92bbf96ee12ec7:"
    "0d50c2efa784222c": "text",
}

_Int8 = Int8Picture | Int8Text

_loaded: dict[str, Any] = {}
_loading = threading.Lock()


def quick_identity(spec: EncoderSpec, tuned: Mapping[str, Tensor] | None = None) -> str:
    """Equal for quick encoders that give equal features."""
    named = identity(spec, tuned)
    return f"{named}:int8-{_VERSION}" if uses_int8(spec, tuned) else named


def quick_picture_encoder(spec: PictureSpec) -> PictureEncoder:
    """The int8 form where there is one, which passes no gradients."""
    return _quick(identity(spec), Int8Picture, lambda: picture_encoder(spec))


def quick_text_encoder(spec: EncoderSpec, tuned: Mapping[str, Tensor] | None = None) -> TextEncoder:
    return _quick(identity(spec, tuned), Int8Text, lambda: text_encoder(spec, tuned))


def is_converted(named: str) -> bool:
    """Whether the encoder of this identity is meant to run in int8."""
    return named in CONVERTED and not settings().full_precision


def uses_int8(spec: EncoderSpec, tuned: Mapping[str, Tensor] | None = None) -> bool:
    """Whether its quick encoder does run in int8 in this process. Finding that out loads it."""
    if not is_converted(identity(spec, tuned)):
        return False
    if isinstance(spec, PictureSpec):
        return isinstance(quick_picture_encoder(spec), Int8Picture)
    return isinstance(quick_text_encoder(spec, tuned), Int8Text)


def _quick(named: str, kind: type[_Int8], in_full: Callable[[], Any]) -> Any:
    if not is_converted(named):
        return in_full()
    with _loading:
        if named not in _loaded:
            _loaded[named] = _open_int8(named, kind) or in_full()
        return _loaded[named]


def _open_int8(named: str, kind: type[_Int8]) -> _Int8 | None:
    """Open it from the cache, converting it first if it is not there. None means to use fp32."""
    part, digest = CONVERTED[named], hashlib.sha256(named.encode()).hexdigest()[:12]
    try:
        folder = cached_assets_path("meme-models", "int8", f"{_VERSION}-{digest}") / part
        if not int8_cache.was_filled(folder):
            say(f"Getting the {part} encoder and fitting it to the CPU. This is done once.")
            if not _convert(part, folder):
                return None
        return _open_or_rebuild(part, folder, kind)
    except (OSError, ValueError) as error:  # The Hub's client raises ValueError if a file is in the way.
        _say_not_made(part, f"{first_line(error)}; set HF_ASSETS_CACHE to a folder that can be written")
        return None


def _open_or_rebuild(part: str, folder: Path, kind: type[_Int8]) -> _Int8 | None:
    try:
        int8_cache.verify(folder)
        return kind(folder)
    except Exception as error:  # ONNX Runtime and tokenizers raise types that share no narrower base.
        say(f"The int8 {part} encoder in {folder} is damaged: {first_line(error)}.")
    int8_cache.mark_damaged(folder)
    say("It is being rebuilt in the background, for the next start. Full precision is used meanwhile.")
    threading.Thread(target=_convert, args=(part, folder, True), name="rebuilding", daemon=True).start()
    return None


def _convert(part: str, folder: Path, detached: bool = False) -> bool:
    """Convert in a process of its own: exporting patches torch for every thread, and keeps much memory.

    Returns whether it worked. A `detached` one outlives a short command, and holds none of its pipes.
    """
    done = subprocess.run(
        [sys.executable, "-m", "meme_models.models.converting", part, str(folder)],
        cwd=Path(__file__).parents[3],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL if detached else None,
        text=True,
        start_new_session=detached,
    )
    if done.returncode:
        _say_not_made(part, done.stdout.strip() or f"the conversion stopped with status {done.returncode}")
    return not done.returncode


def _say_not_made(part: str, cause: str) -> None:
    say(f"Could not make the int8 {part} encoder ({cause}). It runs in full precision, which is slower.")
