"""Models by name: shipped, in a folder, or on the Hub. Light enough for `--help` to import."""

from difflib import get_close_matches
from os import PathLike
from pathlib import Path

from meme_models.common.errors import UsageError
from meme_models.common.terminal import escape_controls
from meme_models.models.files import CONFIG_FILE
from meme_models.models.hub import downloaded, repository_of
from meme_models.sources.hub import HubName, hub_name_in

DEFAULT_MODEL = "fusion"
SHIPPED_MODELS = {
    "fusion": "Picture, caption and their pairing",
    "pixels": "Hate Speech in Pixels: VGG-16 and multilingual BERT",
    "clip-zero-shot": "Memes in the Wild: CLIP with two prompts",
    "clip-probe": "Memes in the Wild: logistic regression on CLIP",
}
SHIPPED_FOLDER = Path(__file__).parent / "shipped"
# Where a Space keeps its owner's model, whatever that is called.
SPACE_FOLDER = "served-model"
# In place of private weights, that folder has this file, which names their repository and commit.
SPACE_LINK = "link.txt"


def model_folder(model: str | PathLike[str]) -> Path:
    """Give the folder of a model that is shipped, local or on the Hub, downloading it if need be."""
    if model in SHIPPED_MODELS:
        return SHIPPED_FOLDER / model
    if (Path(model) / CONFIG_FILE).is_file():
        return Path(model)
    if on_hub := _linked_model() if model == SPACE_FOLDER else model_on_hub(model):
        return downloaded(on_hub)
    raise UsageError(
        f"There is no model '{model}'. Choose from {', '.join(SHIPPED_MODELS)}, give a folder that "
        "`meme-models train` wrote, or name one on the Hub as hf://OWNER/NAME."
    )


def model_on_hub(model: str | PathLike[str]) -> HubName | None:
    """Parse a model's name as a Hub repository. None if it may be a local folder, even a mistyped one."""
    if not isinstance(model, str) or not (on_hub := hub_name_in(model, scheme="hf://")):
        return None
    owner, name = on_hub.name.split("/")
    beside = [config.parts[0] for config in Path().glob(f"*/{name}/{CONFIG_FILE}")]
    return on_hub if model.startswith("hf://") or not get_close_matches(owner, beside) else None


def is_linked(folder: Path) -> bool:
    """Whether this is the very commit that `deploy` checked and linked to from the Space's files."""
    folder = folder.resolve()
    return (name := repository_of(folder)) is not None and _linked_model() == HubName(name, folder.name)


def _linked_model() -> HubName | None:
    """Give the private repository and commit that this Space's files link to, if any."""
    link = Path(SPACE_FOLDER, SPACE_LINK)
    return hub_name_in(link.read_text(encoding="utf-8").strip(), scheme="hf://") if link.is_file() else None


def model_name(folder: Path) -> str:
    """Name the model in a folder after its repository, or else the last part of its path."""
    folder = folder.resolve()
    return escape_controls(repository_of(folder) or folder.name)
