"""The kinds of encoder, and how to build one. Its weights are downloaded on first use."""

import hashlib
import importlib
import logging
from collections.abc import Mapping
from typing import Any

from safetensors.torch import save
from torch import Tensor

from meme_models.common.errors import MemeModelsError, first_line
from meme_models.common.terminal import say
from meme_models.models.config import EncoderSpec, PictureSpec
from meme_models.models.encoders.origins import pinned

PICTURED_KIND = "pictured-hate-text"
TUNED_KINDS = ("hate-text", PICTURED_KIND)
# kind: (module, class). Those that encode pictures take a `PictureSpec`.
PICTURE_KINDS = {
    "siglip-picture": ("siglip", "SiglipPicture"),
    "clip-picture": ("clip", "ClipPicture"),
    "large-clip-picture": ("clip", "LargeClipPicture"),
    "imagenet-picture": ("imagenet", "ImageNetPicture"),
    "imagenet-grid": ("imagenet", "ImageNetGrid"),
}
TEXT_KINDS = {
    "clip-text": ("clip", "ClipText"),
    "bert-text": ("bert", "BertText"),
    "sentence-text": ("bert", "SentenceText"),
    "hate-text": ("hate", "HateText"),
    PICTURED_KIND: ("hate", "PicturedHateText"),
}


class ModelUnavailable(MemeModelsError):
    """An encoder's weights could not be fetched."""


def identity(spec: EncoderSpec, tuned: Mapping[str, Tensor] | None = None) -> str:
    """Give a name that is equal for encoders with equal weights and inputs."""
    named = ":".join(map(str, spec.model_dump(exclude={"quantisation", "languages"}).values()))
    named += ":multilingual" if spec.languages else ""
    if spec.kind not in TUNED_KINDS or not tuned:
        return named
    return f"{named}:{hashlib.sha256(save(dict(tuned))).hexdigest()[:16]}"


def build(spec: EncoderSpec, tuned: Mapping[str, Tensor] | None = None) -> Any:
    """Build a new frozen encoder in fp32, with any `tuned` weights merged in."""
    kinds = PICTURE_KINDS if isinstance(spec, PictureSpec) else TEXT_KINDS
    if spec.kind not in kinds:
        raise MemeModelsError(f"This model needs a '{spec.kind}' encoder. Upgrade meme-models to open it.")
    module, encoder = kinds[spec.kind]
    make = getattr(importlib.import_module(f"{__name__}.{module}"), encoder)
    import transformers

    # These warn of unused pre-training layers and of anonymous downloads, neither of which is a fault.
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    say(f"Loading {spec.name}")
    try:
        built = make(pinned(spec))
    except MemeModelsError:
        raise
    except Exception as error:  # Each library wraps a failed download in a type of its own.
        raise ModelUnavailable(
            f"Could not get {spec.name} from the Hugging Face Hub. It is downloaded once, on first use: "
            f"check the connection and the free disk space, then try again. ({first_line(error)})"
        ) from error
    if tuned and spec.kind in TUNED_KINDS:
        try:
            built.load_tuned(tuned)
        except (KeyError, ValueError) as error:
            raise MemeModelsError(
                f"This model's weights do not fit its encoder {spec.name}: {error}"
            ) from error
    return built.eval().requires_grad_(False)
