"""Build `fusion` from nothing, from all that its recipe names."""

import random
from collections.abc import Mapping, Sequence
from dataclasses import replace

import torch
from torch import Tensor

from meme_models.datasets.examples import Example
from meme_models.datasets.features import Features, captions_of, features, prompt_features
from meme_models.evaluation.overlap import make_digests
from meme_models.models.config import Blocks, ModelConfig, PictureSpec, Symbols, labels_for
from meme_models.models.contract import PassageInput
from meme_models.models.encoders.features import Encoders
from meme_models.models.heads import Paired, symbol_shares
from meme_models.models.model import Model
from meme_models.reading.language.lexicon import ENGLISH
from meme_models.runtime.cache import disk_cache
from meme_models.training.fitting import Fitted
from meme_models.training.fusion.head import adapt_harms
from meme_models.training.fusion.memes import load_memes
from meme_models.training.fusion.new_head import SourceRows, fit_part, join_parts
from meme_models.training.fusion.stages import Materials, harm_examples, tune_text_encoder
from meme_models.training.fusion.supplements import SymbolPrompts
from meme_models.training.fusion.templates import draw_captions, head_captions
from meme_models.training.fusion.text_examples import HARMLESS_BELOW


def build_fusion(name: str, materials: Materials) -> tuple[Model, Fitted]:
    """Train `fusion` from nothing: tune its text encoders, fit and calibrate its head, and set thresholds.

    Return the model, and its held-out logits for the first text encoder's real memes.
    """
    architecture, extra = materials.architecture, materials.extra
    spec = architecture.picture_encoder
    # Reading comes first, so that a missing set stops the run at once.
    tables = [table for text in extra.texts for table in text.memes.values()]
    seen = [meme.example for table in tables for meme in load_memes(table, materials.root)]
    digests = make_digests(seen, captions_of(seen, materials.ocr))
    tuned = {
        f"{index}.{key}" if index else key: tensor
        for index, pair in enumerate(zip(architecture.text_encoders, extra.texts, strict=True))
        for key, tensor in tune_text_encoder(*pair, materials).items()
    }

    encoders = Encoders(architecture, tuned)
    blocks, looks = encoders.blocks, extra.impressions
    hateful, harmless = (prompt_features(spec, side).mean(dim=0) for side in (looks.hateful, looks.harmless))
    sources = [head_sources(index, materials, tuned, blocks) for index in range(len(extra.texts))]
    parts = [fit_part(own, blocks, index, hateful - harmless) for index, own in enumerate(sources)]
    head, calibration, thresholds = join_parts(parts, [text.limits for text in extra.texts], blocks)
    rows = Features.joined([source.rows for source in sources[0].values()])
    balance_harms(head, encoders, materials, rows.picture)
    symbols, symbol_prompts = fit_symbols(spec, extra.symbols, rows.picture[rows.labels < HARMLESS_BELOW])
    config = ModelConfig(
        name=name,
        architecture=architecture,
        languages=(
            ENGLISH,
            *(language for text in architecture.text_encoders for language in text.languages),
        ),
        labels=labels_for(architecture.head),
        blocks=blocks,
        calibration=calibration,
        thresholds=thresholds,
        symbols=symbols,
        trained_on=f"{extra.description}.",
    )
    background = {
        "picture": Encoders(architecture.unquantised).picture_features([PassageInput("")]),
        "usual": rows.columns.mean(dim=0),
    }
    fitted = Fitted(head, *parts[0].undisputed(list(sources[0])[:1]))
    return Model(config, head, tuned, background, symbol_prompts, digests), fitted


def head_sources(
    index: int, materials: Materials, tuned: Mapping[str, Tensor], blocks: Blocks
) -> dict[str, SourceRows]:
    """Encode the real and drawn memes that fit one text encoder's part of the head. It was tuned on none."""
    recipe, architecture = materials.extra.texts[index], materials.architecture
    head = Paired(blocks)

    def encoded(
        memes: Sequence[Example], labels: list[float], groups: list[str], weight: float
    ) -> SourceRows:
        rows = replace(
            features(architecture, memes, tuned, materials.ocr), labels=torch.tensor(labels).float()
        )
        read = head.readers(rows.text)[:, index].nonzero()[:, 0].tolist()
        return SourceRows(rows[read], [groups[at] for at in read], weight)

    sources, halved = {}, any(stage.real_memes for stage in recipe.with_pictures)
    for name, table in recipe.memes.items():
        memes = load_memes(table, materials.root)[halved :: 1 + halved]
        examples = [meme.example for meme in memes]
        sources[name] = encoded(examples, [meme.label for meme in memes], [one.digest for one in examples], 1)
    for name, captions in head_captions(recipe, materials.templates, materials.root, materials.seed).items():
        drawn = draw_captions(captions, materials.templates.pictures, materials.seed)
        groups = [caption.template or caption.text for caption in captions]
        sources[name] = encoded(drawn, [one.label for one in captions], groups, materials.extra.drawn_weight)
    return sources


def balance_harms(head: Paired, encoders: Encoders, materials: Materials, pictures: Tensor) -> None:
    """Refit the head's targets and attacks on equal numbers of each, since tuning neglects rare ones.

    Each sentence goes beside a random one of `pictures`.
    """
    examples, passages = [], []
    for spec, recipe in zip(materials.architecture.text_encoders, materials.extra.texts, strict=True):
        examples += (own := harm_examples(recipe, materials))
        passages += [PassageInput(one.text, languages=spec.languages or (ENGLISH,)) for one in own]
    if examples:
        beside = random.Random(materials.seed).choices(range(len(pictures)), k=len(examples))
        with disk_cache():
            answers = [{"targets": one.targets, "attacks": one.attacks} for one in examples]
            adapt_harms(head, encoders.text_features(passages, pictures[beside]), answers)


def fit_symbols(spec: PictureSpec, prompts: SymbolPrompts, pictures: Tensor) -> tuple[Symbols, Tensor]:
    """Encode the hate symbols' prompts, and set their threshold so that few harmless `pictures` reach it.

    Detection is zero-shot: no picture of a symbol is trained on.
    """
    names = tuple(name for name, texts in prompts.symbols.items() for _ in texts)
    described = [text for texts in prompts.symbols.values() for text in texts]
    encoded = prompt_features(spec, [*described, *prompts.look_alikes, *prompts.ordinary])
    threshold = symbol_shares(pictures, encoded, len(names)).quantile(1 - prompts.false_alarms)
    symbols = Symbols(names=names, look_alikes=len(prompts.look_alikes), seen_from=round(float(threshold), 4))
    return symbols, encoded
