"""An encoder's files. Those of a pinned revision are fetched once, and then found with no network."""

import json
import os
import shutil
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from filelock import FileLock
from huggingface_hub import HfFileSystem, cached_assets_path, snapshot_download, try_to_load_from_cache
from huggingface_hub.utils import enable_progress_bars
from safetensors import SafetensorError, safe_open

from meme_models.common.terminal import progress
from meme_models.models.config import EncoderSpec
from meme_models.models.encoders.origins import WEIGHTS

_PIECE = 32 * 2**20
_TOKENIZER_AND_CONFIG = [
    "config.json", "tokenizer.json", "tokenizer_config.json", "special_tokens_map.json", "added_tokens.json",
    "vocab.txt", "vocab.json", "merges.txt",
]  # fmt: skip


def transformers_folder(spec: EncoderSpec) -> str:
    """Download a pinned encoder's config, tokenizer and weights, and give what `from_pretrained` takes."""
    return _download_files(spec, [*_TOKENIZER_AND_CONFIG, WEIGHTS]) if spec.revision else spec.name


def tower_folder(spec: EncoderSpec, prefix: str) -> str:
    """Download only the weights whose names have this prefix, and give what `from_pretrained` takes."""
    if spec.revision is None:
        return transformers_folder(spec)
    if _weights_are_cached(spec) or not (folder := _assets_folder(spec, prefix)):
        return _download_files(spec, ["config.json", WEIGHTS])
    if not (_has_config(folder) and _has_tensors(folder)):
        with FileLock(folder / ".lock"):
            if not _has_config(folder):
                shutil.copyfile(
                    Path(_download_files(spec, ["config.json"]), "config.json"), folder / "config.json"
                )
            if not _has_tensors(folder):
                address = f"{spec.name}@{spec.revision}/{WEIGHTS}"
                with HfFileSystem(token=False).open(address, cache_type="none") as remote:
                    copy_tensors(remote, prefix, folder / WEIGHTS)
    return str(folder)


def _assets_folder(spec: EncoderSpec, prefix: str) -> Path | None:
    """Give the folder for one tower's weights, or None if they are not there and cannot be written there."""
    try:
        folder = cached_assets_path("meme-models", spec.name, f"{spec.revision}-{prefix}")
    except (OSError, ValueError):
        return None
    return folder if os.access(folder, os.W_OK) or (_has_config(folder) and _has_tensors(folder)) else None


def _has_config(folder: Path) -> bool:
    """Whether the folder has a `config.json` that can be parsed."""
    with suppress(OSError, ValueError):
        return isinstance(json.loads((folder / "config.json").read_bytes()), dict)
    return False


def _has_tensors(folder: Path) -> bool:
    """Whether the folder's weights file is there, and is as long as its header says."""
    with suppress(OSError, SafetensorError), safe_open(folder / WEIGHTS, "numpy"):
        return True
    return False


def copy_tensors(source: BinaryIO, prefix: str, target: Path) -> None:
    """Copy the tensors with this prefix to a new safetensors file. A copy that was cut off resumes."""
    header_size = int.from_bytes(source.read(8), "little")
    tensors = {
        name: it for name, it in json.loads(source.read(header_size)).items() if name.startswith(prefix)
    }
    offsets = [offset for tensor in tensors.values() for offset in tensor["data_offsets"]]
    start, end = min(offsets), max(offsets)
    for tensor in tensors.values():
        tensor["data_offsets"] = [offset - start for offset in tensor["data_offsets"]]
    header = json.dumps(tensors).encode()
    header += b" " * (-len(header) % 8)
    draft = target.with_suffix(".part")
    with draft.open("ab") as file:
        file.write((len(header).to_bytes(8, "little") + header)[file.tell() :])
        pieces = range(start + file.tell() - 8 - len(header), end, _PIECE)
        for at in progress(pieces, "Downloading", unit="piece"):
            source.seek(8 + header_size + at)
            file.write(source.read(min(_PIECE, end - at)))
        file.flush()
        os.fsync(file.fileno())
    draft.replace(target)


def _weights_are_cached(spec: EncoderSpec) -> bool:
    return isinstance(try_to_load_from_cache(spec.name, WEIGHTS, revision=spec.revision), str)


def _download_files(spec: EncoderSpec, files: list[str]) -> str:
    """Fetch these files of an encoder. A pinned one is public, and an expired token would be refused."""
    if WEIGHTS in files and not _weights_are_cached(spec):
        # Silencing transformers silences the Hub too, and this can take many minutes.
        enable_progress_bars("huggingface_hub.snapshot_download.transfer")
    token = False if spec.revision else None
    return snapshot_download(spec.name, revision=spec.revision, allow_patterns=files, token=token)
