"""One repository, through the Hub's own client, with a time-out on every request."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import huggingface_hub as hub
from huggingface_hub.errors import HfHubHTTPError, RepositoryNotFoundError
from huggingface_hub.utils import build_hf_headers, hf_raise_for_status, parse_ratelimit_headers

from meme_models.common.errors import MemeModelsError
from meme_models.sources.hub import check_hub_name

TIMEOUT_SECONDS = 60.0
# What the Hub itself puts in a new repository.
BLANK_FILES = frozenset({".gitattributes", "README.md"})
_HINTS = {
    401: "HF_TOKEN has expired, was revoked or is not set. Replace it; for a Space, with "
    "`meme-models deploy --space-token`",
    403: "Check that HF_TOKEN may write to it",
}
_STORAGE_HINT = "Free some storage on the Hub, or get more"


class HubError(MemeModelsError):
    """The request failed, or may have: a commit that timed out can still land."""

    retry_after = 0.0
    is_permanent = False


class CommitConflict(HubError):
    """Someone else changed the repository first."""


class NoRepository(HubError):
    is_permanent = True


class Head(NamedTuple):
    sha: str
    private: bool


def describe_response(error: HfHubHTTPError) -> str:
    """Word the Hub's status code and reason for an error message."""
    reason = " ".join((error.server_message or "with no reason").split()).rstrip(".")
    return f"the Hub answered {error.response.status_code} ({reason})"


def is_storage_full(error: HfHubHTTPError) -> bool:
    """Return whether a 403 means full storage. Only its words tell that from a read-only token."""
    return error.response.status_code == 403 and "storage" in (error.server_message or "").lower()


def _retry_after(error: HfHubHTTPError) -> float:
    """Return the seconds that the Hub asks us to wait. Every reply has `RateLimit`, so it must be used up."""
    limit = parse_ratelimit_headers(error.response.headers)
    if limit and not limit.remaining:
        return limit.reset_in_seconds
    wait = error.response.headers.get("Retry-After", "")
    return float(wait) if wait.isdecimal() else 0


def _set_default_timeout(request: Any) -> None:
    limits = request.extensions["timeout"]
    request.extensions["timeout"] = {phase: seconds or TIMEOUT_SECONDS for phase, seconds in limits.items()}


class Repository:
    def __init__(self, name: str, api: hub.HfApi | None = None, kind: str = "dataset") -> None:
        check_hub_name(name, kind)
        self._kind = kind
        self.name = name
        # Commits and squashes that landed.
        self.writes = 0
        self._api = api or hub.HfApi()

    @contextmanager
    def _request(self, action: str) -> Iterator[None]:
        """Wrap calls to the Hub: give them a time-out, and turn any failure into a `HubError`."""
        hooks = hub.get_session().event_hooks["request"]
        if _set_default_timeout not in hooks:
            hooks.append(_set_default_timeout)
        try:
            yield
        except RepositoryNotFoundError as error:
            raise NoRepository(
                f"The {self._kind} {self.name} does not exist, or HF_TOKEN cannot reach it"
            ) from error
        except HfHubHTTPError as error:
            status = error.response.status_code
            hint = _STORAGE_HINT if is_storage_full(error) else _HINTS.get(status)
            failure = (CommitConflict if status in (409, 412) else HubError)(
                f"Could not {action} {self.name}: {describe_response(error)}" + (f". {hint}" if hint else "")
            )
            failure.retry_after = _retry_after(error)
            failure.is_permanent = status in (401, 403)
            raise failure from error
        except Exception as error:  # The client wraps network failures in many built-in types.
            raise HubError(f"Could not {action} {self.name}: {type(error).__name__}: {error}") from error

    def create(self, private: bool) -> None:
        with self._request("create"):
            self._api.create_repo(self.name, repo_type=self._kind, private=private, exist_ok=True)

    def make_public(self) -> None:
        with self._request("make public"):
            self._api.update_repo_settings(self.name, repo_type=self._kind, private=False)

    def is_writable(self) -> bool:
        with self._request("check the access to"):
            try:
                self._api.auth_check(self.name, repo_type=self._kind, write=True)
            except HfHubHTTPError as error:
                if error.response.status_code in (401, 403, 404):
                    return False
                raise
        return True

    def head(self) -> Head:
        """Return the latest commit's hash, and whether the repository is private."""
        with self._request("reach"):
            info = self._api.repo_info(self.name, repo_type=self._kind, revision="main")
            return Head(str(info.sha), info.private is True)

    def files(self, sha: str) -> dict[str, str]:
        """Return each file's path at a commit, with an id that changes with its content."""
        with self._request("list"):
            entries = self._api.list_repo_tree(self.name, repo_type=self._kind, revision=sha, recursive=True)
            return {entry.path: entry.blob_id for entry in entries if isinstance(entry, hub.RepoFile)}

    def read(self, path: str, sha: str = "main") -> bytes:
        """Download a file into memory."""
        # The client's downloads go by way of the disk, where a takedown or a kill would leave a picture.
        with self._request("read"):
            endpoint, headers = self._api.endpoint, build_hf_headers(token=self._api.token)
            url = hub.hf_hub_url(self.name, path, repo_type=self._kind, revision=sha, endpoint=endpoint)
            response = hub.get_session().get(url, headers=headers, follow_redirects=True)
            hf_raise_for_status(response)
            return response.content

    def commit(
        self, message: str, parent: str, add: Mapping[str, bytes | Path], delete: Iterable[str] = ()
    ) -> str:
        """Add and delete files, provided that `parent` is still the latest commit. Return the new hash."""
        operations: list[hub.CommitOperation] = [hub.CommitOperationAdd(*file) for file in add.items()]
        operations += [hub.CommitOperationDelete(path) for path in delete]
        with self._request("write to"):
            made = self._api.create_commit(
                self.name, operations, commit_message=message, repo_type=self._kind, parent_commit=parent
            )
        self.writes += 1
        return made.oid

    def erase_history(self) -> None:
        with self._request("erase the history of"):
            self._api.super_squash_history(
                self.name, repo_type=self._kind, commit_message="Erase the history"
            )
        self.writes += 1
