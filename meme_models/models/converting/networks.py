"""Export the default model's encoders as int8 networks for ONNX Runtime."""

import json
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import onnxruntime
import torch
from torch import Tensor, nn

from meme_models.common.examples import example_paths
from meme_models.models.converting.layers import Int8Linear
from meme_models.models.encoders import build
from meme_models.models.encoders.contract import to_pixels
from meme_models.models.encoders.hate import PicturedHateText
from meme_models.models.encoders.windows import WINDOW
from meme_models.models.model import Model, load_model
from meme_models.models.registry import DEFAULT_MODEL, SHIPPED_FOLDER
from meme_models.models.views import encoder_view
from meme_models.reading.media.decode import decode
from meme_models.runtime.int8_cache import FACTS, NETWORK, TOKENIZER, WEIGHTS

# A few of SigLIP's tokens are thousands of times the others there, and rounding these layers spoils the rest.
_KEPT_IN_FULL = ("layers.0.mlp.fc2", "layers.9.mlp.fc2", "layers.10.mlp.fc2")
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
    def __init__(self, encoder: PicturedHateText) -> None:
        super().__init__()
        self.encoder = encoder

    def forward(self, ids: Tensor, picture: Tensor) -> Tensor:
        return self.encoder.features_of_ids(ids, torch.ones_like(ids), self.encoder.scenes(picture))


class _ExactForPositions(nn.Module):
    """DeBERTa also sends its table of positions through two layers. That is a constant, worked out once."""

    def __init__(self, exact: nn.Module, rounded: nn.Module) -> None:
        super().__init__()
        self.exact, self.rounded = exact, rounded

    def forward(self, inputs: Tensor) -> Tensor:
        return (self.exact if isinstance(inputs.shape[1], int) else self.rounded)(inputs)


def write_picture_encoder(model: Model, folder: Path) -> None:
    spec = model.config.architecture.picture_encoder
    encoder = build(spec)
    views = [encoder_view(decode(path).image, spec.side) for path in example_paths()]
    for name, (layer, inputs) in _inputs_of_layers(encoder, lambda: encoder(to_pixels(views))).items():
        if not name.endswith(_KEPT_IN_FULL):
            encoder.set_submodule(name, Int8Linear(layer, torch.cat(inputs), even_out=False))
    _export(encoder, {"pixels": torch.zeros(1, 3, spec.side, spec.side)}, None, folder)
    (folder / FACTS).write_text(json.dumps({"blocks": encoder.blocks}))


def write_text_encoder(model: Model, folder: Path) -> None:
    encoder = build(model.config.architecture.text_encoders[0], model.tuned)
    picture = model.background["picture"]

    def encode() -> list[Tensor]:
        return [encoder([encoder.tokens(caption)], picture) for caption in _TYPICAL_CAPTIONS]

    for name, (layer, seen) in _inputs_of_layers(encoder, encode).items():
        of_words = torch.cat([rows for rows in seen if len(rows) < WINDOW])
        encoder.set_submodule(name, _ExactForPositions(layer, Int8Linear(layer, of_words, even_out=True)))
    inputs = {"ids": torch.ones(1, 20, dtype=torch.long), "picture": picture}
    _export(_OneCaption(encoder), inputs, ({1: torch.export.Dim.DYNAMIC}, None), folder)
    encoder.tokenizer.backend_tokenizer.save(str(folder / TOKENIZER), pretty=False)
    (folder / FACTS).write_text(json.dumps({"blocks": encoder.blocks, "marks": encoder.marks()}))


def _inputs_of_layers(
    encoder: nn.Module, run: Callable[[], object]
) -> dict[str, tuple[nn.Linear, list[Tensor]]]:
    """The linear layers of the transformer's blocks, where the time goes, and what `run` gives each."""
    layers: dict[str, tuple[nn.Linear, list[Tensor]]] = {}
    with ExitStack() as hooks:
        for name, layer in encoder.named_modules():
            if isinstance(layer, nn.Linear) and ".encoder.layer" in name:
                layers[name] = layer, []
                hooks.enter_context(layer.register_forward_pre_hook(partial(_keep, layers[name][1])))
        run()
    return layers


def _keep(seen: list[Tensor], _: nn.Module, given: tuple[Tensor]) -> None:
    seen.append(given[0].flatten(0, -2))


def _export(network: nn.Module, inputs: dict[str, Tensor], shapes: tuple | None, folder: Path) -> None:
    """Constants are folded here, in ways that hold on any processor, and not at each start."""
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.optimized_model_filepath = str(folder / NETWORK)
    options.add_session_config_entry("session.optimized_model_external_initializers_file_name", WEIGHTS)
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        draft = Path(scratch, NETWORK)
        examples = tuple(inputs.values())
        torch.onnx.export(
            network.eval(), examples, draft, input_names=[*inputs], dynamic_shapes=shapes,
            dynamo=True, external_data=True, optimize=False, verbose=False,
        )  # fmt: skip
        onnxruntime.InferenceSession(draft, options, providers=["CPUExecutionProvider"])


@torch.no_grad()
def write_encoder(part: str, folder: Path) -> None:
    """Write the files of the `picture` or the `text` encoder into an empty folder."""
    model = load_model(SHIPPED_FOLDER / DEFAULT_MODEL)
    (write_picture_encoder if part == "picture" else write_text_encoder)(model, folder)
