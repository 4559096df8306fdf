"""Open a model with the classifier that its config names."""

import pkgutil
from importlib.metadata import entry_points
from os import PathLike

from meme_models.common.errors import UsageError
from meme_models.models import untrained
from meme_models.models.config import OUR_CLASSIFIER, read_config
from meme_models.models.contract import Classifier
from meme_models.models.files import CONFIG_FILE
from meme_models.models.hub import download_root
from meme_models.models.registry import model_folder
from meme_models.policies import Policy

CLASSIFIERS = {
    OUR_CLASSIFIER: "meme_models.models.model:Model",
    untrained.NAME: "meme_models.models.untrained:Untrained",
}
ENTRY_POINTS = "meme_models.classifiers"


def load_classifier(model: str | PathLike[str], policy: Policy | None = None) -> Classifier:
    """Open a model by its name, folder or repository. Its class is ours, or an installed package's.

    If it answers another question than `policy`, the result is `Untrained`.
    """
    folder = model_folder(model)
    config = untrained.config_for(read_config(folder), policy)
    if (kind := config.classifier) in CLASSIFIERS:
        return pkgutil.resolve_name(CLASSIFIERS[kind]).from_folder(folder, config)
    # A stranger's options could make another package's classifier send the memes anywhere.
    if download_root(folder / CONFIG_FILE):
        raise UsageError(f"{config.name} is from the Hub, so it may not name the classifier '{kind}'.")
    for entry in entry_points(group=ENTRY_POINTS, name=kind):
        return entry.load().from_folder(folder, config)
    raise UsageError(f"{config.name} needs the classifier '{kind}', which is not installed.")
