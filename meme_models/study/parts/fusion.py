"""Our model and its two halves, beside the second paper's best."""

from meme_models.evaluation import metrics
from meme_models.study import comparison
from meme_models.study.blocks import Block
from meme_models.study.contenders import FUSION, OURS, PROBE
from meme_models.study.inputs import Figures, Study, held_out_examples, labels_of


def run(study: Study) -> Figures:
    """Compare `fusion` with its picture half, its text half and the CLIP probe, and measure its lead."""
    figures, by_ocr = comparison.compare(study, lambda name: name in (PROBE, *OURS))
    labels, ours = labels_of(held_out_examples(study.data)), by_ocr.pop(FUSION)
    gaps = {name: metrics.auroc_gap(labels, ours, logits) for name, logits in by_ocr.items()}
    return figures | {"fusion_ahead_by": gaps}


def section(figures: Figures) -> list[Block]:
    """Build the report's section that compares `fusion` with its halves."""
    return [
        "fusion is what train makes of the shipped model on this set. Each half is a logistic regression on "
        "one of its encoders, fitted to this set alone, and the picture's sees the lettering.",
        "fusion and its text half do not compete on equal terms: they also learnt from many other memes and "
        "sentences. fusion's settings were chosen with multi3hate in view, which flatters it there, and it "
        "learnt from the training pictures of religious-hate, under other labels.",
        *comparison.blocks(figures),
    ]
