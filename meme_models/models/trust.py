"""Check that opening a model brings in no encoder that neither we nor the user chose."""

import os
from pathlib import Path

from meme_models.common.settings import settings
from meme_models.models.config import EncoderSpec, ModelConfig
from meme_models.models.encoders.origins import check_trusted
from meme_models.models.files import CONFIG_FILE
from meme_models.models.hub import download_root
from meme_models.models.registry import SPACE_FOLDER, is_linked


def check_encoders(folder: Path, config: ModelConfig) -> None:
    """Raise `UsageError` if the model in `folder` names an encoder that it may not.

    0.1.0 also trained with local folders and pickled weights, so a model of format 1 may name those. Any
    config can claim that format, so this holds only for what the user has, and never for a Hub's model.
    """
    file = folder / CONFIG_FILE
    if _is_deployed(file):
        return
    may_be_own = config.format_version == 1 and not download_root(file)
    for spec in config.architecture.encoders:
        if may_be_own:
            _check_format_1(spec, folder)
        else:
            check_trusted(spec)


def _is_deployed(config_file: Path) -> bool:
    """Whether a config is among this Space's own files or is linked from them: `deploy` has checked those."""
    served = Path.cwd() / SPACE_FOLDER
    is_bundled = config_file.resolve() == served / CONFIG_FILE and download_root(config_file) != served
    return settings().on_space and (is_bundled or is_linked(config_file.parent))


def _check_format_1(spec: EncoderSpec, folder: Path) -> None:
    """Allow a local folder outside the model's own, or a trusted encoder, even with pickled weights."""
    if not (local := _local_folder(spec)) or local.is_relative_to(folder.resolve()):
        # With no field for a revision, it could only be part of the name, as timm takes it.
        name, _, revision = spec.name.partition("@")
        named = spec.model_copy(update={"name": name, "revision": revision or spec.revision})
        check_trusted(named, allow_pickle=True)


def _local_folder(spec: EncoderSpec) -> Path | None:
    """Give the local folder that the encoder's name points to, if any. timm needs a prefix for that."""
    prefix = "local-dir:" if spec.kind.startswith("imagenet") else ""
    path = spec.name.removeprefix(prefix)
    names_folder = "clip" not in spec.kind.split("-") and spec.name.startswith(prefix)
    return Path(path).resolve() if names_folder and os.path.isdir(path) else None  # noqa: PTH112
