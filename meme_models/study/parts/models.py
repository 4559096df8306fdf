"""Memes in the Wild's models, the first paper's and Hate-CLIPper's head, all trained on one set."""

from meme_models.study import comparison
from meme_models.study.blocks import Block
from meme_models.study.contenders import OURS
from meme_models.study.inputs import Figures, Study


def run(study: Study) -> Figures:
    """Train and measure each of the papers' models on the study's set."""
    return comparison.compare(study, lambda name: name not in OURS)[0]


def section(figures: Figures) -> list[Block]:
    """Build the report's section that compares the papers' models."""
    captions = (
        "The models are trained on the first set's own captions."
        if figures["true_captions"]
        else "The set has no true captions, so that column is skipped and every model is trained on OCR."
    )
    return [
        f"{captions} Image-Grid (ResNet-50), Text BERT and Concat BERT are MLPs on frozen features. "
        "MMBT-Grid fine-tunes a six-layer BERT on three bands of the ResNet's grid. The CLIP models and "
        "Hate-CLIPper's head use ViT-B/32.",
        *comparison.blocks(figures),
    ]
