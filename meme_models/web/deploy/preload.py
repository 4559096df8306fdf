"""The encoders that a Space's builder fetches, so that no start depends on downloading them."""

from meme_models.models.config import read_config
from meme_models.models.registry import SHIPPED_MODELS, model_folder

# An encoder's name: its repository, and the files that it opens.
_FILES = {
    "google/siglip2-base-patch16-224": "google/siglip2-base-patch16-224 config.json,model.safetensors",
    "cross-encoder/nli-deberta-v3-base": "cross-encoder/nli-deberta-v3-base config.json,model.safetensors,"
    "tokenizer.json,tokenizer_config.json,special_tokens_map.json,added_tokens.json",
    "google-bert/bert-base-multilingual-cased": "google-bert/bert-base-multilingual-cased config.json,"
    "model.safetensors,tokenizer.json,tokenizer_config.json,vocab.txt",
    "hf-hub:timm/vgg16.tv_in1k": "timm/vgg16.tv_in1k config.json,model.safetensors",
    "ViT-B-32-quickgelu/openai": "timm/vit_base_patch32_clip_224.openai open_clip_model.safetensors",
}


def preloaded() -> list[str]:
    """The lines of `preload_from_hub`. A visitor may ask for any of the shipped models."""
    configs = [read_config(model_folder(model)) for model in SHIPPED_MODELS]
    specs = [spec for config in configs for spec in config.architecture.encoders]
    return sorted({f"{_FILES[spec.name]} {spec.revision}" for spec in specs})
