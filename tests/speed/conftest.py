from dataclasses import replace

import pytest

from meme_models.common.examples import example_paths
from meme_models.reading.meme import read_meme
from meme_models.scoring.judging import passage_input


@pytest.fixture(scope="session")
def batch(scorer):
    """The passages of three examples, one of them with no caption."""
    memes = [read_meme(path) for path in example_paths()[:3]]
    *passages, last = (passage_input(meme, meme.reading.passages[0]) for meme in memes)
    return [*passages, replace(last, text="")]


@pytest.fixture(scope="session")
def in_fp32(scorer):
    """The default model with no quantising."""
    config = scorer.model.config
    return replace(
        scorer.model, config=config.model_copy(update={"architecture": config.architecture.unquantised})
    )
