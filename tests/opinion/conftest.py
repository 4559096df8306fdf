import pytest

from meme_models.common.settings import settings
from meme_models.models.classifiers import load_classifier
from meme_models.scoring.opinion.second_opinion import SecondOpinion
from meme_models.scoring.scorer import Scorer
from tests.labelling.conftest import command, hub, instance, service  # noqa: F401
from tests.support.chat_server import MODEL, ChatServer


@pytest.fixture
def chat(monkeypatch):
    """A chat server, which the environment names."""
    with ChatServer() as running:
        for name, value in running.environment().items():
            monkeypatch.setenv(name, value)
        yield running
    settings.cache_clear()


@pytest.fixture
def cascade(chat, keywords, monkeypatch):
    """Makes a scorer of the keyword classifier with a second opinion. Keywords are its settings."""

    def make(policy=None, memory=None, **variables):
        for name, value in variables.items():
            monkeypatch.setenv(f"MEME_MODELS_OPINION_{name.upper()}", str(value))
        return Scorer(
            load_classifier(keywords, policy), memory=memory, second_opinion=SecondOpinion.named(MODEL)
        )

    return make
