"""The private dataset behind a Space, and the key that its votes are made with."""

import json
import re
from pathlib import Path

from huggingface_hub import HfApi
from huggingface_hub.errors import HfHubHTTPError

from meme_models.common.errors import MemeModelsError, UsageError
from meme_models.common.settings import names_in, settings
from meme_models.common.terminal import say
from meme_models.labelling.keys import MIN_LENGTH, Key, create_key_file
from meme_models.labelling.sync.mirror import MANIFEST
from meme_models.labelling.sync.repository import BLANK_FILES, HubError, NoRepository, Repository
from meme_models.models.registry import SPACE_LINK


def checked_fingerprint(dataset: Repository) -> str | None:
    """That of the key behind the dataset's votes, if it has any. Refuses one that cannot hold a pool."""
    try:
        head = dataset.head()
    except NoRepository:
        return None
    if not head.private:
        raise MemeModelsError(f"The dataset {dataset.name} is public. Make it private, or name another.")
    files = dataset.files(head.sha).keys()
    if files <= BLANK_FILES:
        return None
    try:
        manifest = json.loads(dataset.read(MANIFEST, head.sha)) if MANIFEST in files else {}
        return manifest["key_fingerprint"]
    except (ValueError, KeyError, TypeError):
        raise MemeModelsError(f"The dataset {dataset.name} holds other data. Name a new one.") from None


def key_for(dataset: str, fingerprint: str | None) -> str:
    """`MEME_MODELS_KEY`, or else one kept here, because a Space's secrets cannot be read back."""
    file = settings().home / "keys" / f"{dataset}.txt"
    key = settings().key or _kept_key(file, may_create=not fingerprint)
    if key and len(key) < MIN_LENGTH:
        raise UsageError(f"MEME_MODELS_KEY is too easy to guess: it needs at least {MIN_LENGTH} characters.")
    if not key or fingerprint not in (None, Key(key).fingerprint):
        raise MemeModelsError(
            f"{dataset} holds votes that were made with another key, so people could vote twice. "
            "Set MEME_MODELS_KEY to that key, or name another dataset."
        )
    return key


def _kept_key(file: Path, may_create: bool) -> str | None:
    if may_create and not file.exists():
        file.parent.mkdir(parents=True, exist_ok=True)
        create_key_file(file)
        say(f"The new MEME_MODELS_KEY is also in {file}. Back it up: the Hub will not show it again.")
    return file.read_text().strip() if file.exists() else None


_OWNERS_HINT = "Give the owners as --owners NAME,NAME."


def checked_owners(listed: str) -> str:
    """Give the list as a Space keeps it. No name on the Hub has a space in it."""
    names = names_in(listed)
    if not names or any(len(name.split()) > 1 for name in names):
        raise UsageError(
            f"{listed!r} is not Hugging Face user names with commas between them. {_OWNERS_HINT}"
        )
    return ", ".join(names)


def inherited_owners(variable: str, user: str) -> str:
    """Check the variable that an earlier release set. A duplicate has its original's."""
    owners = checked_owners(variable)
    if user.casefold() not in names_in(owners.casefold()):
        raise UsageError(
            f"The Space's owners are {owners}, without you, so they may have been copied from another Space. "
            f"{_OWNERS_HINT}"
        )
    return owners


_TOKEN_HINT = (
    "Make a token of the type Write at https://huggingface.co/settings/tokens, or a fine-grained one that "
    "may write to the dataset. Then run this again with --space-token, and paste it."
)


def check_lasting(token: str) -> None:
    if not re.fullmatch(r"[!-~]+", token):
        raise _refusal("What was pasted is not a token")
    try:
        auth = HfApi(token=token).whoami()["auth"]
    except HfHubHTTPError as error:
        if error.response.status_code != 401:
            raise
        raise _refusal("The Hub does not know the token for the Space") from error
    if auth.get("type") != "access_token" or auth.get("expiresAt"):
        raise _refusal(
            "The token for the Space expires, as one from `hf auth login` does within 30 days, "
            "and votes would then stop being saved"
        )
    if auth.get("accessToken", {}).get("role") == "read":
        raise _refusal("The token for the Space may not write")


def check_may_write(token: str, dataset: str) -> None:
    if not Repository(dataset, HfApi(token=token)).is_writable():
        raise _refusal(f"The token for the Space may not write to {dataset}")


def check_may_read(token: str, model: str) -> None:
    try:
        Repository(model, HfApi(token=token), "model").head()
    except HubError as error:
        if not error.is_permanent:
            raise
        raise MemeModelsError(
            f"The token for the Space may not read {model}, which is to hold its model. "
            "Allow that at https://huggingface.co/settings/tokens, and run this again."
        ) from error


def _refusal(cause: str) -> MemeModelsError:
    return MemeModelsError(f"{cause}. {_TOKEN_HINT}")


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
