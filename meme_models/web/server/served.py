"""The models that can be asked for: the one that the server was started with, and the shipped ones."""

from pathlib import Path

from meme_models.common.errors import MemeModelsError
from meme_models.common.refusals import Refused
from meme_models.common.settings import settings
from meme_models.models.config import read_config
from meme_models.models.registry import SHIPPED_MODELS, model_folder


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
            from meme_models.models.model import load_model

            load_model(self.folder)

    def name_of(self, asked: str | None) -> str:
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
