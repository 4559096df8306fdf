"""The models that can be asked for: the one that the server was started with, and the shipped ones."""

from __future__ import annotations

import threading
from concurrent.futures import Future
from pathlib import Path
from typing import TYPE_CHECKING

from meme_models.common.errors import MemeModelsError
from meme_models.common.refusals import Failed, Refused
from meme_models.common.settings import settings
from meme_models.common.terminal import say
from meme_models.models.config import read_config
from meme_models.models.registry import SHIPPED_MODELS, model_folder
from meme_models.runtime import zerogpu


class ServedModels:
    """The served model is called by its folder or repository, and displaces a shipped one of that name."""

    def __init__(self, model: str) -> None:
        self.folder = model_folder(model).resolve()
        self.config = read_config(self.folder)
        self.trained_on = self.config.trained_on
        self._list(model, self.config.name)

    def _list(self, model: str, called: str) -> None:
        self.name = called
        self._is_shipped = model in SHIPPED_MODELS
        self.others = {name: about for name, about in SHIPPED_MODELS.items() if name != self.name}
        self.about = {self.name: SHIPPED_MODELS.get(model, "This server's own model")} | self.others

    def check_weights(self) -> None:
        """Raises if they are damaged. A shipped model is trusted, which saves the page a wait for torch."""
        if not self._is_shipped:
            from meme_models.models.classifiers import load_classifier

            load_classifier(self.folder)

    def resolve(self, asked: str | None) -> str:
        """A name only: a folder would let a visitor name paths on the server."""
        if asked and asked not in self.about:
            raise Refused(f"There is no such model. Choose from {', '.join(self.about)}.", field="model")
        return asked or self.name

    def folder_of(self, name: str) -> Path:
        return self.folder if name == self.name else model_folder(name)


class _Unopened(ServedModels):
    """Each load tries the owner's model again, and no other scores in its place."""

    def __init__(self, model: str) -> None:
        self._model = model
        self.trained_on = "This is not known, because the model could not be opened when the server started."
        self._list(model, model.partition("@")[0])

    def folder_of(self, name: str) -> Path:
        return model_folder(self._model if name == self.name else name)


def served_models(model: str) -> ServedModels:
    """A model that cannot be opened stops a command, but not a Space, where labelling must go on."""
    try:
        served = ServedModels(model)
        served.check_weights()
    except MemeModelsError:
        if not settings().on_space:
            raise
        return _Unopened(model)
    return served


if TYPE_CHECKING:
    from meme_models.scoring.scorer import Scorer


class LoadedModels:
    def __init__(self, served: ServedModels) -> None:
        self.served = served
        self._scorers: dict[str, Future[Scorer]] = {}
        self._asking = threading.Lock()
        # Two threads that import torch or transformers together can see each other's half-made modules.
        self._loading = threading.Lock()

    def scorer(self, asked: str | None = None) -> Future[Scorer]:
        """Starts the loading, if need be. A load that failed is tried again."""
        name = self.served.resolve(asked)
        with self._asking:
            known = self._scorers.get(name)
            if known is None or (known.done() and known.exception()):
                known = self._scorers[name] = Future()
                # Marked as running, it cannot be cancelled by one visitor who stops waiting.
                known.set_running_or_notify_cancel()
                threading.Thread(target=self._load, args=(name, known), daemon=True).start()
            return known

    def latest(self) -> Future[Scorer]:
        """The latest attempt at the served model, without making another. Before the first, one not done."""
        return self._scorers.get(self.served.name) or Future()

    def _load(self, name: str, future: Future[Scorer]) -> None:
        try:
            with self._loading:
                from meme_models.models.classifiers import load_classifier
                from meme_models.scoring.scorer import Scorer

                scorer = Scorer(load_classifier(self.served.folder_of(name)))
                if name == self.served.name:
                    zerogpu.register(scorer.model, scorer.model.networks)
            future.set_result(scorer)
        except Exception as error:
            say(f"meme-models: {error}")
            future.set_exception(Failed(str(error)))


def load_failure(visitor: str | None, error: BaseException) -> Failed:
    """The cause may name folders on the server, so no visitor is told it."""
    return Failed("The model could not be loaded. The server's log says why." if visitor else str(error))
