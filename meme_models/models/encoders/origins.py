"""Where encoders' weights come from, and which of them a model's config may name.

The libraries that build an encoder obey its own config, which can ask for code, for local files or for any
amount of memory. So opening a model never brings in an encoder that neither we nor the user chose.
"""

from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from huggingface_hub import try_to_load_from_cache
from huggingface_hub.errors import HFValidationError
from huggingface_hub.utils import validate_repo_id

from meme_models.common.errors import UsageError
from meme_models.models.config import EncoderSpec

Spec = TypeVar("Spec", bound=EncoderSpec)

CLIP_WEIGHTS = "open_clip_model.safetensors"
WEIGHTS = "model.safetensors"
_PICKLED_WEIGHTS = ("pytorch_model.bin", "open_clip_pytorch_model.bin")
SENTENCE_ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
_MOST_BYTES = 4 * 2**30
# repository: commit. Anyone can add a commit to a repository by a pull request, so a name is not enough.
_OURS = {
    "cross-encoder/nli-deberta-v3-base": "6c749ce3425cd33b46d187e45b92bbf96ee12ec7",
    "MoritzLaurer/mDeBERTa-v3-base-xnli-multilingual-nli-2mil7": "b5113eb38ab63efdd7f280f8c144ea8b13f978ce",
    "google/siglip2-base-patch16-224": "75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2",
    "google-bert/bert-base-multilingual-cased": "3f076fdb1ab68d5b2880cb87a0886f315b8146f8",
    "google-bert/bert-base-uncased": "86b5e0934494bd15c9632b12f734a8a67f723594",
    "sentence-transformers/all-MiniLM-L6-v2": "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
    "sentence-transformers/all-mpnet-base-v2": "e8c3b32edf5434bc2275fc9bab85f82640a19130",
    SENTENCE_ENCODER: "e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
    "timm/resnet50.a1_in1k": "767268603ca0cb0bfe326fa87277f19c419566ef",
    "timm/vgg16.tv_in1k": "b8d8aa2dd860af9233c8c67385a8097fd6c35d3f",
    "timm/vit_base_patch32_clip_224.openai": "a6f597a30f7b82c51704746581f9a4e41421e878",
    "timm/vit_large_patch14_clip_224.openai": "18d0535469bb561bf468d76c1d73aa35156c922b",
}


def repository(spec: EncoderSpec) -> str:
    """Give the Hub repository of an encoder's weights. Raises if its name is a path or an address."""
    found = spec.name
    if "clip" in spec.kind.split("-"):
        import open_clip

        architecture, _, weights = spec.name.partition("/")
        found = open_clip.get_pretrained_cfg(architecture, weights).get("hf_hub", "").strip("/")
    elif spec.kind.startswith("imagenet"):
        found = _timm_repository(spec.name)
    try:
        validate_repo_id(found)
    except HFValidationError:
        raise UsageError(f"{spec.name!r} does not name a {spec.kind} encoder on the Hub.") from None
    return found


def pinned(spec: Spec) -> Spec:
    """Fill in a spec's missing revision with the commit that we pin, if any. Format 1 stored none."""
    with suppress(UsageError):
        return spec.model_copy(update={"revision": spec.revision or _OURS.get(repository(spec))})
    return spec


def is_ours(spec: EncoderSpec) -> bool:
    """Whether this is an encoder that we list, at the commit that we pin."""
    commit = _OURS.get(repository(spec))
    return commit is not None and spec.revision in (None, commit)


def check_trusted(spec: EncoderSpec, allow_pickle: bool = False) -> None:
    """Raise unless the encoder is one of ours, or is already on this computer, as after training with it."""
    if is_ours(spec):
        return
    source = repository(spec)
    if Path(source).exists():  # transformers would prefer it to the Hub.
        raise UsageError(f"{source} is also a folder here, so it does not name an encoder on the Hub.")
    file = CLIP_WEIGHTS if "clip" in spec.kind.split("-") else WEIGHTS
    files = (file, *_PICKLED_WEIGHTS) if allow_pickle else (file,)
    found = (try_to_load_from_cache(source, name, revision=spec.revision) for name in files)
    if not (cached := next((path for path in found if isinstance(path, str)), None)):
        revision = f" --revision {spec.revision}" if spec.revision else ""
        needed = "" if allow_pickle else f" It must have a {file}."
        raise UsageError(
            f"This model needs the encoder {source}, which meme-models does not fetch on a model's word. "
            f"If you trust its makers, get it with `hf download {source}{revision}`.{needed}"
        )
    if Path(cached).stat().st_size > _MOST_BYTES:
        raise UsageError(f"The encoder {source} is over the limit of {_MOST_BYTES // 2**30} GB.")


def _timm_repository(name: str) -> str:
    """Give the Hub repository of a timm model, or "" if it has none."""
    if name.startswith("hf-hub:"):
        return name.removeprefix("hf-hub:")
    import timm

    if name not in (*timm.list_pretrained(), *timm.list_models(pretrained=True, include_tags=False)):
        return ""
    return timm.get_pretrained_cfg(name).hf_hub_id or ""
