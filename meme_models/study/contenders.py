"""The models that a study compares. Each learns from a set, then scores any memes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np
import torch

from meme_models.datasets.examples import Example
from meme_models.datasets.features import Features, captions_of, features, picture_features, text_features
from meme_models.datasets.sets import LabelledSet
from meme_models.models.config import Architecture, EncoderSpec, PictureSpec
from meme_models.models.contract import PassageInput
from meme_models.models.model import Model
from meme_models.runtime.cache import disk_cache
from meme_models.study import mmbt
from meme_models.study.inputs import Study
from meme_models.training import baselines
from meme_models.training.calibration import calibrate, calibrated_scores
from meme_models.training.fitting import Fitted, Task, predict_logits
from meme_models.training.fusion import head as fusion
from meme_models.training.recipe import named_recipe
from meme_models.training.train import train

FUSION, PROBE = "fusion", "CLIP probe"
OURS = ("fusion, picture half", "fusion, text half", FUSION)
_RESNET = PictureSpec(kind="imagenet-grid", name="hf-hub:timm/resnet50.a1_in1k", side=224)
_BERT = EncoderSpec(kind="bert-text", name="google-bert/bert-base-uncased")
_KINDS = ("a meme that is {}", "a {} meme", "a {} joke", "a picture with a {} caption")
_PROMPT_ENSEMBLE = (
    [kind.format(word) for kind in _KINDS for word in ("harmless", "wholesome", "friendly", "funny")],
    [kind.format(word) for kind in _KINDS for word in ("hateful", "racist", "sexist", "bigoted")],
)

# From memes, and whether to take their given captions.
Encode = Callable[[Sequence[Example], bool], Features]


@dataclass(frozen=True)
class Contender:
    """A trained model under comparison. `held_out` is validation logits and labels, to place a threshold."""

    predict: Callable[[Sequence[Example], bool], np.ndarray]
    held_out: tuple[np.ndarray, np.ndarray]


def contenders(study: Study, data: LabelledSet, given: bool) -> dict[str, Callable[[], Contender]]:
    """Map the name of each model that a study compares to a function that trains it on `data`.

    With `given`, the papers' models are trained on the set's own captions, as in Memes in the Wild.
    """
    clip = study.shipped["clip-probe"].config.architecture.picture_encoder
    clip_text = [EncoderSpec(kind="clip-text", name=clip.name, revision=clip.revision)]
    ours = study.shipped[FUSION]

    def trained(encode: Encode, fit: Callable[[Task], Fitted], given: bool = given) -> Contender:
        examples, checked = data.splits["train"], data.unleaked("validation")
        groups = np.array([data.groups[example] for example in examples])
        fitted = fit(Task(encode(examples, given), encode(checked, given), groups, study.seed))
        held_out = fitted.logits, fitted.labels
        return Contender(lambda *memes: predict_logits(fitted.head, encode(*memes)), held_out)

    def mlp(encode: Encode) -> Contender:
        return trained(encode, baselines.fit_concat_mlp)

    grid, bert = cache(lambda: mlp(_encoder(_RESNET))), cache(lambda: mlp(_encoder(None, [_BERT])))
    zero_shot = partial(baselines.fit_zero_shot, clip=clip)
    our_picture = _encoder(ours.config.architecture.picture_encoder)
    return {
        "Hate Speech in Pixels": lambda: mlp(_model_encoder(study.shipped["pixels"].config.architecture)),
        "Image-Grid": grid,
        "Text BERT": bert,
        "Concat BERT": lambda: mlp(_encoder(_RESNET, [_BERT])),
        "Late Fusion": lambda: _late_fusion(grid(), bert()),
        "MMBT-Grid": lambda: trained(_mmbt_features, mmbt.fit),
        "CLIP zero-shot": lambda: trained(_encoder(clip), zero_shot),
        "CLIP prompt ensemble": lambda: trained(_encoder(clip), partial(zero_shot, prompts=_PROMPT_ENSEMBLE)),
        PROBE: lambda: trained(_encoder(clip), baselines.fit_probe),
        "Hate-CLIPper's head": lambda: trained(_encoder(clip, clip_text), baselines.fit_hate_clipper),
        "fusion, picture half": lambda: trained(our_picture, fusion.fit_half, False),
        "fusion, text half": lambda: trained(partial(_text_only_features, ours), fusion.fit_half, False),
        FUSION: lambda: _fusion(study, data),
    }


def _encoder(picture: PictureSpec | None, texts: Sequence[EncoderSpec] = ()) -> Encode:
    """Make a function that encodes memes with this picture encoder and these text encoders, if any."""

    def encode(examples: Sequence[Example], given: bool) -> Features:
        nothing = torch.empty(len(examples), 0)
        return Features(
            picture_features(picture, examples) if picture else nothing,
            text_features(texts, captions_of(examples, given=given)) if texts else nothing,
            torch.tensor([float(example.label) for example in examples]),
        )

    return encode


def _model_encoder(architecture: Architecture, tuned: dict[str, torch.Tensor] | None = None) -> Encode:
    """Make a function that encodes memes with the encoders of a model's architecture."""
    return lambda examples, given: features(architecture, examples, tuned, given_captions=given)


def _text_only_features(model: Model, examples: Sequence[Example], given: bool) -> Features:
    """Encode only the captions, with a model's text encoders and a neutral picture."""
    no_picture = model.background["picture"].expand(len(examples), -1)
    captions = captions_of(examples, given=given)
    with disk_cache():
        text = model.encoders.text_features(list(map(PassageInput, captions)), no_picture)
    return replace(_encoder(None)(examples, given), text=text)


def _mmbt_features(examples: Sequence[Example], given: bool) -> Features:
    """Encode memes as MMBT takes them: ResNet's grid, and the caption's token ids."""
    tokens = mmbt.token_ids(captions_of(examples, given=given))
    return replace(_encoder(_RESNET)(examples, given), text=tokens)


def _late_fusion(*halves: Contender) -> Contender:
    """Combine trained models into one that averages their calibrated scores."""
    calibrations = [calibrate(*half.held_out) for half in halves]

    def mean(logits: Sequence[np.ndarray]) -> np.ndarray:
        return np.mean([calibrated_scores(*half) for half in zip(logits, calibrations, strict=True)], axis=0)

    held_out = mean([half.held_out[0] for half in halves]), halves[0].held_out[1]
    return Contender(lambda *memes: mean([half.predict(*memes) for half in halves]), held_out)


def _fusion(study: Study, data: LabelledSet) -> Contender:
    """Train `fusion` on the set, starting from the shipped model."""
    model = train(named_recipe(FUSION), data, seed=study.seed).model
    encode = _model_encoder(model.config.architecture, model.tuned)
    checked = encode(data.unleaked("validation"), False)
    held_out = predict_logits(model.head, checked), checked.labels.numpy()
    return Contender(lambda *memes: predict_logits(model.head, encode(*memes)), held_out)
