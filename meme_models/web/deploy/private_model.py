"""The private repository that holds a Space's own model, whose files anyone could otherwise download."""

from pathlib import Path

from meme_models.common.errors import MemeModelsError
from meme_models.labelling.sync.repository import BLANK_FILES, NoRepository, Repository
from meme_models.models.registry import SPACE_LINK

# It tells this repository from one that `push` wrote, whose latest model must not be replaced.
_MARK = "deployed.txt"
_NOTE = b"A Space serves the model in this repository. `meme-models deploy --model` replaces it.\n"
_CURE = "Rename it on the Hub, or give its name to --model if it is the model to serve."


def check_may_hold_model(repository: Repository) -> None:
    try:
        head = repository.head()
    except NoRepository:
        return
    if not head.private:
        raise MemeModelsError(f"{repository.name} is public, so the weights are not sent. Make it private.")
    files = repository.files(head.sha).keys()
    if files - BLANK_FILES and _MARK not in files:
        raise MemeModelsError(
            f"The weights would go to {repository.name}, which holds something else. {_CURE}"
        )


def move_model(folder: Path, repository: Repository) -> None:
    """Commit the files in a bundle's model folder, and leave there only a link to that commit."""
    files = {file.name: file for file in folder.iterdir()}
    commit = repository.commit("Deploy the model", repository.head().sha, {**files, _MARK: _NOTE})
    for file in files.values():
        file.unlink()
    (folder / SPACE_LINK).write_text(f"hf://{repository.name}@{commit}\n", encoding="utf-8")
