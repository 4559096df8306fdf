"""Names of datasets and Spaces on the Hugging Face Hub."""

from huggingface_hub.errors import HFValidationError
from huggingface_hub.utils import validate_repo_id

from meme_models.errors import UsageError


def check_hub_name(name: str, kind: str) -> None:
    try:
        validate_repo_id(name)
    except HFValidationError as error:
        raise UsageError(f"{name!r} is not the name of a {kind}: {error}") from None
    if "/" not in name:
        raise UsageError(f"Give the {kind} as OWNER/NAME, not {name!r}")
