"""An encoder's files. Those of a pinned revision are fetched once, and then found with no network."""

from huggingface_hub import snapshot_download

from meme_models.scoring.config import EncoderSpec

_TOKENIZER_AND_CONFIG = [
    "config.json", "tokenizer.json", "tokenizer_config.json", "special_tokens_map.json", "added_tokens.json",
    "vocab.txt", "vocab.json", "merges.txt",
]  # fmt: skip


def transformers_folder(spec: EncoderSpec) -> str:
    if spec.revision is None:
        return spec.name
    return snapshot_download(
        spec.name, revision=spec.revision, allow_patterns=[*_TOKENIZER_AND_CONFIG, "model.safetensors"]
    )
