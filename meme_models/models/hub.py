"""A model's files from the Hub, by way of the client's cache. Nothing else in its repository is fetched."""

import re
from contextlib import suppress
from pathlib import Path

from meme_models.common.errors import MemeModelsError, UsageError, first_line
from meme_models.models.files import CONFIG_FILE, DIGESTS_FILE, WEIGHTS_FILE, check_size
from meme_models.sources.hub import HubName

_CACHED_REPOSITORY = re.compile(r"(models|datasets|spaces)--.+")
_HUB_REMOTE = re.compile(rb"url\s*=\s*\S*(@|://)(huggingface|hf)\.co[:/]")


def downloaded(model: HubName) -> Path:
    """Download one commit of a model, and give its folder. Offline, it gives the last one fetched."""
    from huggingface_hub import constants, errors

    try:
        folder = _download_file(model.name, CONFIG_FILE, model.revision).parent
        _download_file(model.name, WEIGHTS_FILE, folder.name)
        with suppress(errors.EntryNotFoundError):
            _download_file(model.name, DIGESTS_FILE, folder.name)
        return folder
    except MemeModelsError:
        raise
    except errors.GatedRepoError as error:  # It is a kind of RepositoryNotFoundError.
        raise UsageError(
            f"{model.name} is gated. Ask for access at {constants.ENDPOINT}/{model.name}, "
            "then sign in with `hf auth login` or set HF_TOKEN."
        ) from error
    except (errors.RepositoryNotFoundError, errors.HFValidationError) as error:
        raise UsageError(
            f"There is no model '{model.name}', in a folder or on the Hub. "
            "For a private one, sign in with `hf auth login` or set HF_TOKEN."
        ) from error
    except errors.RevisionNotFoundError as error:
        raise UsageError(f"{model.name} has no revision '{model.revision}'.") from error
    except errors.RemoteEntryNotFoundError as error:
        raise UsageError(f"{model.name} is not a model that `meme-models push` put on the Hub.") from error
    except Exception as error:  # The client wraps network failures in many built-in types.
        cause = first_line(error)
        raise MemeModelsError(f"Could not get {model.name} from the Hugging Face Hub: {cause}") from error


def repository_of(folder: Path) -> str | None:
    """Give the OWNER/NAME of a model's folder in the Hub's cache, or None for any other folder."""
    kind, _, name = folder.parent.parent.name.partition("--")
    return name.replace("--", "/") if (kind, folder.parent.name) == ("models", "snapshots") else None


def download_root(file: Path) -> Path | None:
    """Find the downloaded repository that holds this file: in a cache, by `--local-dir`, or by `git clone`.

    Links are followed. A file that has been copied out of one leaves no trace, and gives None.
    """
    for path in (file.parent.resolve() / file.name, file.resolve()):
        for root in path.parents:
            receipt = root / ".cache/huggingface/download" / f"{path.relative_to(root)}.metadata"
            if _CACHED_REPOSITORY.fullmatch(root.name) or _read_or_empty(receipt):
                return root
            if _HUB_REMOTE.search(_read_or_empty(root / ".git/config")):
                return root
    return None


def _read_or_empty(file: Path) -> bytes:
    """Read a file, or give no bytes if it is absent or is another user's."""
    try:
        return file.read_bytes()
    except OSError:
        return b""


def _download_file(repository: str, file: str, revision: str | None) -> Path:
    """Fetch one of a model's files, if it is within its size limit, and give its path."""
    from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url, try_to_load_from_cache
    from huggingface_hub.errors import EntryNotFoundError
    from huggingface_hub.file_download import REGEX_COMMIT_HASH

    known = try_to_load_from_cache(repository, file, revision=revision)
    if known and REGEX_COMMIT_HASH.match(revision or ""):
        if isinstance(known, str):
            return Path(known)
        if file == DIGESTS_FILE:
            raise EntryNotFoundError(file)
    size = 0
    with suppress(Exception):  # The download meets the same trouble, and then takes the cache's copy.
        size = get_hf_file_metadata(hf_hub_url(repository, file, revision=revision)).size or 0
    check_size(repository, file, size)
    return Path(hf_hub_download(repository, file, revision=revision))
