"""Convert SigLIP and the pictured text encoder to int8 networks for ONNX Runtime."""

import json
from pathlib import Path

import torch
from safetensors.torch import load
from torch import Tensor, nn

from meme_models.common.examples import example_paths
from meme_models.models.config import EncoderSpec, PictureSpec
from meme_models.models.encoders import build
from meme_models.models.encoders.base import WINDOW, to_pixels
from meme_models.models.encoders.features import encoder_view
from meme_models.models.encoders.hate import PicturedHateText
from meme_models.reading.media.decode import decode
from meme_models.reading.meme import NO_PICTURE
from meme_models.runtime.int8_cache import FACTS, TOKENIZER
from meme_models.runtime.quantisation import (
    Int8Linear,
    Int8LinearWithOutliers,
    export_to_onnx,
    record_layer_inputs,
)

# Rounding the first of these layers of SigLIP spoils the rest. The others have a few huge channels.
_KEPT_IN_FULL = ("layers.0.mlp.fc2",)
_WITH_OUTLIERS = ("layers.9.mlp.fc2", "layers.10.mlp.fc2")
_TYPICAL_CAPTIONS = (
    "when the meeting could have been an email",
    "me: i will go to bed early tonight. also me at 3am: why do cats purr?",
    "nobody: my grandmother at dinner: eat more, you are too thin!",
    "one does not simply walk past a dog without saying hello",
    "i hate mondays so much that i start being angry on sunday",
    "christians, muslims and jews all agree that this pizza is a sin",
    "women and men of every colour, waiting for the same late bus",
    "they said it was a stupid idea. they were right",
    "what if i told you that you can't win an argument online",
    "if you think school is hard, wait until you pay 1200 in rent",
    "gay, straight or whatever, stop leaving your cart in the car park",
    "keep calm and kill the engine",
)


class _OneCaption(nn.Module):
    """The text encoder as it is exported, which takes one caption's ids and its picture's features."""

    def __init__(self, encoder: PicturedHateText) -> None:
        super().__init__()
        self.encoder = encoder

    def forward(self, ids: Tensor, picture: Tensor) -> Tensor:
        return self.encoder.features_of_ids(ids, torch.ones_like(ids), self.encoder.scenes(picture))


class _ExactForPositions(nn.Module):
    """Uses int8 for tokens, and fp32 for DeBERTa's table of positions, which the export makes a constant."""

    def __init__(self, exact: nn.Module, rounded: nn.Module) -> None:
        super().__init__()
        self.exact, self.rounded = exact, rounded

    def forward(self, inputs: Tensor) -> Tensor:
        return (self.exact if isinstance(inputs.shape[1], int) else self.rounded)(inputs)


class _OneProbe(nn.Module):
    """SigLIP's pooling attention. Its one query is constant, so no token's key or value need be computed."""

    def __init__(self, attention: nn.MultiheadAttention, probe: Tensor) -> None:
        super().__init__()
        by_head = 3, attention.num_heads, attention.head_dim
        queries, keys, values = attention.in_proj_weight.unflatten(0, by_head)
        query_bias, _, value_bias = attention.in_proj_bias.unflatten(0, by_head)
        query = (queries @ probe.flatten() + query_bias) / attention.head_dim**0.5
        self.probes: Tensor = nn.Buffer(torch.einsum("hd,hdc->hc", query, keys))
        self.values: Tensor = nn.Buffer(values.mT.contiguous())
        self.value_bias: Tensor = nn.Buffer(value_bias.flatten().clone())
        self.out_proj = attention.out_proj

    def forward(self, _probe: Tensor, tokens: Tensor, _values: Tensor) -> tuple[Tensor]:
        pooled = (self.probes @ tokens[0].T).softmax(dim=1) @ tokens[0]
        return (self.out_proj((pooled[:, None] @ self.values).reshape(1, 1, -1) + self.value_bias),)


def _write_picture_encoder(spec: PictureSpec, folder: Path) -> None:
    encoder = build(spec)
    views = [encoder_view(decode(path).image, spec.side) for path in example_paths()]
    for name, (layer, inputs) in record_layer_inputs(encoder, lambda: encoder(to_pixels(views))).items():
        if name.endswith(_WITH_OUTLIERS):
            encoder.set_submodule(name, Int8LinearWithOutliers(layer, torch.cat(inputs)))
        elif not name.endswith(_KEPT_IN_FULL):
            encoder.set_submodule(name, Int8Linear(layer, torch.cat(inputs), smooth=False))
    for block in encoder.tower.encoder.layers:
        # With one centre for all three, the export rounds their input once.
        attention = block.self_attn
        attention.k_proj.usual = attention.v_proj.usual = attention.q_proj.usual
    head = encoder.tower.head
    head.attention = _OneProbe(head.attention, head.probe)
    export_to_onnx(encoder, {"pixels": torch.zeros(1, 3, spec.side, spec.side)}, None, folder)
    (folder / FACTS).write_text(json.dumps({"blocks": encoder.blocks}))


def _write_text_encoder(
    spec: EncoderSpec, tuned: dict[str, Tensor], picture_spec: PictureSpec, folder: Path
) -> None:
    picture = build(picture_spec)(to_pixels([encoder_view(NO_PICTURE, picture_spec.side)]))
    encoder = build(spec, tuned)

    def encode() -> list[Tensor]:
        return [encoder([encoder.tokens(caption)], picture) for caption in _TYPICAL_CAPTIONS]

    for name, (layer, seen) in record_layer_inputs(encoder, encode).items():
        of_words = torch.cat([rows for rows in seen if len(rows) < WINDOW])
        encoder.set_submodule(name, _ExactForPositions(layer, Int8Linear(layer, of_words, smooth=True)))
    inputs = {"ids": torch.ones(1, 20, dtype=torch.long), "picture": picture}
    export_to_onnx(_OneCaption(encoder), inputs, ({1: torch.export.Dim.DYNAMIC}, None), folder)
    encoder.tokenizer.backend_tokenizer.save(str(folder / TOKENIZER), pretty=False)
    facts = {"blocks": encoder.blocks, "marks": encoder.marks(), "is_multilingual": encoder.is_multilingual}
    (folder / FACTS).write_text(json.dumps(facts))


@torch.no_grad()
def write_encoder(source: bytes, folder: Path) -> None:
    """Write an encoder's int8 files in an empty folder. `source` is a line of specs, then any weights."""
    line, _, tuned = source.partition(b"\n")
    picture, text = json.loads(line)
    if text:
        _write_text_encoder(EncoderSpec(**text), load(tuned), PictureSpec(**picture), folder)
    else:
        _write_picture_encoder(PictureSpec(**picture), folder)
