"""Check and prepare what a Space depends on: its dataset, policy, key, owners, token and private model."""

import json
import re
from pathlib import Path
from typing import cast

from huggingface_hub import HfApi
from huggingface_hub.errors import HfHubHTTPError

from meme_models.common.errors import MemeModelsError, UsageError
from meme_models.common.settings import names_in, settings
from meme_models.common.terminal import say
from meme_models.labelling.keys import MIN_LENGTH, Key, create_key_file
from meme_models.labelling.policy_changes import set_policy
from meme_models.labelling.pool import temporary_pool
from meme_models.labelling.sync.mirror import MANIFEST, Mirror
from meme_models.labelling.sync.repository import BLANK_FILES, HubError, NoRepository, Repository
from meme_models.labelling.sync.saver import sync_fully
from meme_models.models.registry import SPACE_LINK
from meme_models.policies import Policy


def dataset_fingerprint(dataset: Repository) -> str | None:
    """Give the fingerprint of the key behind a dataset's votes, or None if the dataset is new or empty.

    A dataset that is public, or that holds something other than a pool, is refused.
    """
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


def put_policy(dataset: Repository, policy: Policy) -> None:
    """Set the policy of the pool in a dataset."""
    with temporary_pool(dataset.name, dataset) as pool:
        news = set_policy(pool.store, policy)
        sync_fully(cast(Mirror, pool.mirror))
    say(news)


def key_for(dataset: str, fingerprint: str | None) -> str:
    """Give the Space's pseudonym key, and refuse one that does not match the dataset's votes.

    It is MEME_MODELS_KEY, or else one kept on this machine, since a Space's secrets cannot be read back.
    """
    file = settings().home / "keys" / f"{dataset}.txt"
    if not (settings().key or fingerprint or file.exists()):
        file.parent.mkdir(parents=True, exist_ok=True)
        create_key_file(file)
        say(f"The new MEME_MODELS_KEY is also in {file}. Back it up: the Hub will not show it again.")
    key = settings().key or (file.read_text().strip() if file.exists() else None)
    if key and len(key) < MIN_LENGTH:
        raise UsageError(f"MEME_MODELS_KEY is too easy to guess: it needs at least {MIN_LENGTH} characters.")
    if not key or fingerprint not in (None, Key(key).fingerprint):
        raise MemeModelsError(
            f"{dataset} holds votes that were made with another key, so people could vote twice. "
            "Set MEME_MODELS_KEY to that key, or name another dataset."
        )
    return key


_OWNERS_HINT = "Give the owners as --owners NAME,NAME."


def parse_owners(listed: str) -> str:
    """Check a comma-separated list of Hugging Face user names, and give it in the form that a Space keeps."""
    names = names_in(listed)
    if not names or any(len(name.split()) > 1 for name in names):
        raise UsageError(
            f"{listed!r} is not Hugging Face user names with commas between them. {_OWNERS_HINT}"
        )
    return ", ".join(names)


def inherited_owners(variable: str, user: str) -> str:
    """Check the owners that an earlier release stored in a variable, and refuse them without this user.

    A duplicated Space gets its original's variables, which is why owners are now a secret.
    """
    owners = parse_owners(variable)
    if user.casefold() not in names_in(owners.casefold()):
        raise UsageError(
            f"The Space's owners are {owners}, without you, so they may have been copied from another Space. "
            f"{_OWNERS_HINT}"
        )
    return owners


def check_lasting(token: str) -> None:
    """Refuse a Hub token that is invalid, expires or is read-only. Nothing on a Space can renew one."""
    if not re.fullmatch(r"[!-~]+", token):
        raise _token_error("What was pasted is not a token")
    try:
        auth = HfApi(token=token).whoami()["auth"]
    except HfHubHTTPError as error:
        if error.response.status_code != 401:
            raise
        raise _token_error("The Hub does not know the token for the Space") from error
    if auth.get("type") != "access_token" or auth.get("expiresAt"):
        raise _token_error(
            "The token for the Space expires, as one from `hf auth login` does within 30 days, "
            "and votes would then stop being saved"
        )
    if auth.get("accessToken", {}).get("role") == "read":
        raise _token_error("The token for the Space may not write")


def check_may_write(token: str, dataset: str) -> None:
    """Refuse a Hub token that cannot write to the dataset."""
    if not Repository(dataset, HfApi(token=token)).is_writable():
        raise _token_error(f"The token for the Space may not write to {dataset}")


def check_may_read(token: str, model: str) -> None:
    """Refuse a Hub token that cannot read the model's repository."""
    try:
        Repository(model, HfApi(token=token), "model").head()
    except HubError as error:
        if not error.is_permanent:
            raise
        raise MemeModelsError(
            f"The token for the Space may not read {model}, which is to hold its model. "
            "Allow that at https://huggingface.co/settings/tokens, and run this again."
        ) from error


def _token_error(cause: str) -> MemeModelsError:
    """Make an error that gives the cause, and says how to get a suitable token."""
    return MemeModelsError(
        f"{cause}. Make a token of the type Write at https://huggingface.co/settings/tokens, "
        "or a fine-grained one that may write to the dataset. "
        "Then run this again with --space-token, and paste it."
    )


# It tells this repository from one that `push` wrote, whose latest model must not be replaced.
_MARKER_FILE = "deployed.txt"
_MARKER_TEXT = b"A Space serves the model in this repository. `meme-models deploy --model` replaces it.\n"


def check_may_hold_model(repository: Repository) -> None:
    """Refuse to put a Space's weights in a repository that is public or holds something else."""
    try:
        head = repository.head()
    except NoRepository:
        return
    if not head.private:
        raise MemeModelsError(f"{repository.name} is public, so the weights are not sent. Make it private.")
    files = repository.files(head.sha).keys()
    if files - BLANK_FILES and _MARKER_FILE not in files:
        raise MemeModelsError(
            f"The weights would go to {repository.name}, which holds something else. "
            "Rename it on the Hub, or give its name to --model if it is the model to serve."
        )


def move_model(folder: Path, repository: Repository) -> None:
    """Move a bundle's model files to a Hub repository, and leave only a link to that commit."""
    files = {file.name: file for file in folder.iterdir()}
    commit = repository.commit(
        "Deploy the model", repository.head().sha, {**files, _MARKER_FILE: _MARKER_TEXT}
    )
    for file in files.values():
        file.unlink()
    (folder / SPACE_LINK).write_text(f"hf://{repository.name}@{commit}\n", encoding="utf-8")
