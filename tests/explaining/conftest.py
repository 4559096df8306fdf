import pytest

from meme_models.common.examples import FLAGGED, example_folder
from meme_models.reading.meme import read_meme


@pytest.fixture(scope="session")
def flagged():
    return read_meme(example_folder() / FLAGGED)
