"""Load models in the background, so that the page is up before they are."""

from __future__ import annotations

import threading
from concurrent.futures import Future
from typing import TYPE_CHECKING

from meme_models.common.refusals import Failed
from meme_models.common.terminal import say
from meme_models.models import zerogpu
from meme_models.web.server.served import ServedModels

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
        name = self.served.name_of(asked)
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
                from meme_models.models.model import load_model
                from meme_models.scoring.scorer import Scorer

                scorer = Scorer(load_model(self.served.folder_of(name)))
                # A close call needs the fp32 encoders, so the model is not ready until they have loaded too.
                _ = scorer.model.encoders
            if name == self.served.name:
                zerogpu.lend_to(scorer.model)
            future.set_result(scorer)
        except Exception as error:
            say(f"meme-models: {error}")
            future.set_exception(Failed(str(error)))


def failure_for(visitor: str | None, error: BaseException) -> Failed:
    """The cause may name folders on the server, so no visitor is told it."""
    return Failed("The model could not be loaded. The server's log says why." if visitor else str(error))
