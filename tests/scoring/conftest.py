import pytest

import meme_models


@pytest.fixture(scope="session")
def fusion():
    return meme_models.load()
