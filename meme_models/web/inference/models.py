"""List the models that a request may name, and load them in the background so that the page is up first."""

from __future__ import annotations

import threading
from concurrent.futures import Future
from pathlib import Path
from typing import TYPE_CHECKING

from meme_models.common.errors import MemeModelsError
from meme_models.common.refusals import Failed, Refused
from meme_models.common.settings import settings
from meme_models.common.terminal import say
from meme_models.models import untrained
from meme_models.models.config import read_config
from meme_models.models.registry import SHIPPED_MODELS, model_folder
from meme_models.policies import HATE, Policy
from meme_models.runtime import zerogpu

if TYPE_CHECKING:
    from meme_models.scoring.scorer import Scorer


class ServedModels:
    """The server's default model and the shipped ones, by name. Each is loaded when it is first asked for.

    The default is named after its folder or repository, and replaces a shipped model of that name. If it
    cannot be opened this raises, except on a Space, where labelling must go on and each load tries it again.
    `policy` is one for a second opinion to follow, as `load_classifier` takes it.
    """

    def __init__(self, model: str, policy: Policy | None = None) -> None:
        self._model, self._followed = model, policy
        self._folder: Path | None = None
        self.is_trained = True
        self.stopped_share: float | None = None
        try:
            folder = model_folder(model).resolve()
            config = untrained.config_for(read_config(folder), policy)
            # A shipped model's weights are trusted, which saves the page a wait for torch.
            if model not in SHIPPED_MODELS:
                from meme_models.models.classifiers import load_classifier

                load_classifier(folder, policy)
            self._folder, self.name, self.trained_on = folder, config.name, config.trained_on
            self.languages, self.policy = config.language_names, config.policy
            self.stopped_share = config.stopped_share
            self.is_trained = config.classifier != untrained.NAME
        except MemeModelsError:
            if not settings().on_space:
                raise
            self.name, self.languages = model.partition("@")[0], "Not known"
            self.policy = HATE
            self.trained_on = (
                "This is not known, because the model could not be opened when the server started."
            )
        # The page and the API are worded for one question, and the shipped models answer hate's.
        shipped = SHIPPED_MODELS if self.policy.is_hate else {}
        self.others = {name: about for name, about in shipped.items() if name != self.name}
        self.about = {
            self.name: SHIPPED_MODELS.get(model if self.is_trained else "", "This server's own model")
        } | self.others
        self._scorers: dict[str, Future[Scorer]] = {}
        self._lock = threading.Lock()
        # Two threads that import torch or transformers together can see each other's half-made modules.
        self._loading = threading.Lock()

    def resolve(self, requested: str | None) -> str:
        """Give the name of the model to use, and refuse any other, so that no visitor can name a path."""
        if requested and requested not in self.about:
            raise Refused(f"There is no such model. Choose from {', '.join(self.about)}.", field="model")
        return requested or self.name

    def folder_of(self, name: str) -> Path:
        """Give the folder that the model of this name is loaded from."""
        return (self._folder or model_folder(self._model)) if name == self.name else model_folder(name)

    def scorer(self, requested: str | None = None) -> Future[Scorer]:
        """Give a future of a model's scorer, and start loading it if it is new or its last load failed."""
        name = self.resolve(requested)
        with self._lock:
            future = self._scorers.get(name)
            if future is None or (future.done() and future.exception()):
                future = self._scorers[name] = Future()
                # Marked as running, it cannot be cancelled by one visitor who stops waiting.
                future.set_running_or_notify_cancel()
                threading.Thread(target=self._load, args=(name, future), daemon=True).start()
            return future

    def latest(self) -> Future[Scorer]:
        """Give the future of the last load of the default model, or a pending one. This starts no load."""
        return self._scorers.get(self.name) or Future()

    def _load(self, name: str, future: Future[Scorer]) -> None:
        """Load a model's scorer into `future`. A failure is logged, and set as the future's exception."""
        try:
            with self._loading:
                from meme_models.models.classifiers import load_classifier
                from meme_models.scoring.scorer import Scorer

                scorer = Scorer(load_classifier(self.folder_of(name), self._followed))
                if scorer.policy.id != self.policy.id:
                    raise MemeModelsError(
                        f"{name} answers another question than the page asks. Restart the app."
                    )
                if name == self.name:
                    zerogpu.register(scorer.model, scorer.model.networks)
            future.set_result(scorer)
        except Exception as error:
            say(f"meme-models: {error}")
            future.set_exception(Failed(str(error)))


def load_failure(visitor: str | None, error: BaseException) -> Failed:
    """Make the error for a model that failed to load. No visitor gets the cause, which may name folders."""
    return Failed("The model could not be loaded. The server's log says why." if visitor else str(error))
