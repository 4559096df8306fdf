"""Create or update a Space. What it has already is kept unless an option names something else."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from huggingface_hub import CommitOperationAdd, CommitOperationDelete, HfApi, SpaceHardware, get_token
from huggingface_hub.errors import HfHubHTTPError

from meme_models.common.errors import MemeModelsError, UsageError
from meme_models.common.settings import opinion_settings
from meme_models.common.terminal import say
from meme_models.labelling.sync.repository import BLANK_FILES, Repository, describe_response, is_storage_full
from meme_models.models.files import WEIGHTS_FILE
from meme_models.models.registry import SHIPPED_MODELS, SPACE_FOLDER, model_on_hub
from meme_models.policies import Policy
from meme_models.sources.hub import check_hub_name
from meme_models.web.deploy.bundle import name_on_space, write_bundle
from meme_models.web.deploy.checks import (
    check_lasting,
    check_may_hold_model,
    check_may_read,
    check_may_write,
    dataset_fingerprint,
    inherited_owners,
    key_for,
    move_model,
    parse_owners,
    put_policy,
)
from meme_models.web.deploy.opinion import set_second_opinion

DATASET, OWNERS, KEY, TOKEN = "MEME_MODELS_DATASET", "MEME_MODELS_OWNERS", "MEME_MODELS_KEY", "HF_TOKEN"
MODEL = "MEME_MODELS_MODEL"
# The only hardware that a free account may run a Gradio Space on.
_FIRST_HARDWARE = SpaceHardware.ZERO_A10G
# Whoever duplicates the Space is shown these.
_DESCRIPTIONS = {
    DATASET: "The private dataset for labels. In a duplicate, name a new one of your own.",
    OWNERS: "Who manages the labelling: Hugging Face user names, with commas between them.",
    KEY: "16 or more random characters, which turn accounts into pseudonyms. Never change it.",
    MODEL: "The model that is served. In a duplicate, put fusion if this one is private.",
    TOKEN: "A token that may write to the dataset, and read the model if that is private.",
}
_HINTS = {
    401: "Sign in with `hf auth login`, or set HF_TOKEN.",
    403: "Check that the token may write there.",
}
_PLANS = (
    "A free account may have two Gradio Spaces, on ZeroGPU only, once it is verified and 30 days old. "
    "Other hardware, and any such Space of an organisation, needs a paid plan."
)
_CREATING_HINTS = _HINTS | {402: _PLANS, 403: f"{_HINTS[403]} {_PLANS}"}
_HARDWARE_HINTS = _CREATING_HINTS | {
    401: "A token from `hf auth login` cannot change hardware. Use the Space's settings, or set HF_TOKEN."
}


@dataclass(frozen=True)
class Deployment:
    """The options of `meme-models deploy`."""

    space: str
    dataset: str | None = None
    hardware: str | None = None
    model: str | None = None
    space_token: str | None = field(default=None, repr=False)
    owners: str | None = None
    public_model: bool = False
    policy: Policy | None = None
    second_opinion: str | None = None

    def __post_init__(self) -> None:
        check_hub_name(self.space, "Space")
        check_hub_name(self.default_dataset if self.dataset is None else self.dataset, "dataset")
        known = [kind.value for kind in SpaceHardware]
        if self.hardware not in (None, *known):
            raise UsageError(f"There is no hardware {self.hardware!r}. Choose from {', '.join(known)}.")
        if self.owners is not None:
            parse_owners(self.owners)
        opinion_settings(self.second_opinion)
        if self.public_model and not self.sends_weights:
            raise UsageError("--public-model goes with --model and a folder.")

    @property
    def sends_weights(self) -> bool:
        """Whether the model is a local folder, whose weights must be uploaded."""
        return bool(self.model and self.model not in SHIPPED_MODELS and not model_on_hub(self.model))

    @property
    def default_dataset(self) -> str:
        return f"{self.space}-pool"


def deploy(options: Deployment) -> str:
    """Create or update the Space, and return its URL. Every check is made before the Space is changed."""
    if not (token := get_token()):
        raise MemeModelsError(f"Deploying needs a Hugging Face token with write access. {_HINTS[401]}")
    api, space = HfApi(token=token), options.space
    with tempfile.TemporaryDirectory() as bundle, _hub_errors(space):
        write_bundle(Path(bundle), options.model, space)
        user = api.whoami()["name"]
        exists = api.repo_exists(space, repo_type="space")
        variables, secrets = _read_settings(api, space) if exists else ({}, set())
        dataset = Repository(options.dataset or variables.get(DATASET) or options.default_dataset, api)
        fingerprint = dataset_fingerprint(dataset)
        private_model = None
        if options.sends_weights and not options.public_model:
            private_model = Repository(f"{space}-model", api, "model")
            check_may_hold_model(private_model)
        new_secrets = _new_owners_and_token(options, user, token, variables, secrets)
        if KEY not in secrets:
            new_secrets[KEY] = key_for(dataset.name, fingerprint)
        dataset.create(private=True)
        if TOKEN in new_secrets:
            check_may_write(new_secrets[TOKEN], dataset.name)
        if private_model:
            private_model.create(private=True)
            if TOKEN in new_secrets:
                check_may_read(new_secrets[TOKEN], private_model.name)
        if options.policy:
            put_policy(dataset, options.policy)
        if private_model:
            move_model(Path(bundle, SPACE_FOLDER), private_model)

        hardware = SpaceHardware(options.hardware or _FIRST_HARDWARE)
        if not exists:
            with _hub_errors(space, _CREATING_HINTS):
                api.create_repo(space, repo_type="space", space_sdk="gradio", space_hardware=hardware)
        elif options.hardware:
            with _hub_errors(space, _HARDWARE_HINTS):
                api.request_space_hardware(space, hardware)
        _configure(api, space, dataset.name, variables, new_secrets)
        if options.second_opinion:
            set_second_opinion(api, space, opinion_settings(options.second_opinion), variables, secrets)
        if TOKEN not in new_secrets:
            say(
                f"The Space keeps its {TOKEN}, which cannot be checked from here. If that came from "
                f"`hf auth login`, or may not write to {dataset.name}, replace it with --space-token."
            )
        elif options.space_token is None:
            say(f"The Space's {TOKEN} is your token. --space-token takes one limited to what it needs.")
        if private_model:
            say(
                f"Your model is in a private repository. The Space's {TOKEN} must be able to read "
                f"{private_model.name}, or it cannot score: if the token is fine-grained, see that it may."
            )
        _upload(api, space, bundle, options.model and name_on_space(options.model), variables.get(MODEL))
        own_address = api.space_info(space).host
    say(f"The Space is building. Its labels go to the private dataset {dataset.name}.")
    if own_address:
        say(f"Give people its own address, {own_address}. Inside the Hub's page, Safari forgets their work.")
    return f"{api.endpoint}/spaces/{space}"


def _new_owners_and_token(
    options: Deployment, user: str, token: str, variables: dict[str, str], secrets: set[str]
) -> dict[str, str]:
    """Choose and check the owners and the token to set as secrets. One that is to be kept is left out."""
    new_secrets = {}
    if options.owners is not None:
        new_secrets[OWNERS] = parse_owners(options.owners)
    elif variables.get(OWNERS):
        new_secrets[OWNERS] = inherited_owners(variables[OWNERS], user)
    elif OWNERS not in secrets:
        new_secrets[OWNERS] = user
    if options.space_token is not None or TOKEN not in secrets:
        new_secrets[TOKEN] = token if options.space_token is None else options.space_token
        check_lasting(new_secrets[TOKEN])
    return new_secrets


def _configure(
    api: HfApi, space: str, dataset: str, variables: dict[str, str], new_secrets: dict[str, str]
) -> None:
    """Set the Space's variables and secrets. Only what differs is sent, since each change restarts it."""
    if variables.get(DATASET) != dataset:
        api.add_space_variable(space, DATASET, dataset, description=_DESCRIPTIONS[DATASET])
    if OWNERS in new_secrets:
        say(f"The Space's owners are: {new_secrets[OWNERS]}. --owners replaces them.")
    if OWNERS in variables:
        # First, so that a variable and a secret never share a name.
        api.delete_space_variable(space, OWNERS)
    for name, value in new_secrets.items():
        api.add_space_secret(space, name, value, description=_DESCRIPTIONS[name])


def _upload(api: HfApi, space: str, bundle: str, model: str | None, model_before: str | None) -> None:
    """Upload the bundle, name the model to serve, and warn if its weights can be downloaded.

    With no `model`, the Space keeps its own. At no step does the variable name a folder that is absent.
    """
    name_model = partial(api.add_space_variable, space, MODEL, description=_DESCRIPTIONS[MODEL])
    weights, before = f"{SPACE_FOLDER}/{WEIGHTS_FILE}", set(api.list_repo_files(space, repo_type="space"))
    if model and model not in (SPACE_FOLDER, model_before):
        name_model(model)
    replaced = ("meme_models/", "examples/", *([f"{SPACE_FOLDER}/"] if model else []))
    _commit_bundle(api, space, Path(bundle), {path for path in before if path.startswith(replaced)})
    if model == SPACE_FOLDER and model_before != model:
        name_model(model)
    if Path(bundle, weights).exists() or (weights in before and not model):
        say(
            f"Your model is in {SPACE_FOLDER}/, so whoever can see the Space's files can download it. "
            "--model with its folder, and without --public-model, moves it to a private repository."
        )
    elif weights in before:
        say(
            "The earlier weights can still be downloaded from the Space's history. This erases that history: "
            f"huggingface_hub.super_squash_history({space!r}, repo_type='space')"
        )


def _commit_bundle(api: HfApi, space: str, bundle: Path, replaced: set[str]) -> None:
    """Upload the bundle in one commit, which also deletes the `replaced` files that it lacks.

    `upload_folder` may make several commits, and the Space would be built from half of its files.
    """
    files = {file.relative_to(bundle).as_posix(): file for file in bundle.rglob("*") if file.is_file()}
    operations: list[CommitOperationAdd | CommitOperationDelete] = [
        *(CommitOperationDelete(path) for path in replaced - files.keys()),
        *(CommitOperationAdd(path, file) for path, file in files.items()),
    ]
    api.create_commit(space, operations, commit_message="Deploy meme-models", repo_type="space")


def _read_settings(api: HfApi, space: str) -> tuple[dict[str, str], set[str]]:
    """Give an existing Space's variables and the names of its secrets. One with another app is refused."""
    files = set(api.list_repo_files(space, repo_type="space"))
    if not files <= BLANK_FILES and not any(file.startswith("meme_models/") for file in files):
        raise MemeModelsError(f"The Space {space} holds another app, which would be overwritten.")
    variables = {name: variable.value for name, variable in api.get_space_variables(space).items()}
    return variables, set(api.get_space_secrets(space))


@contextmanager
def _hub_errors(space: str, hints: dict[int, str] = _HINTS) -> Iterator[None]:
    """Turn any failure inside the context into an error that says what to do, by its HTTP status."""
    try:
        yield
    except MemeModelsError:
        raise
    except HfHubHTTPError as error:
        status = 0 if is_storage_full(error) else error.response.status_code
        hint = hints.get(status, "It is safe to run this again.")
        raise MemeModelsError(f"Could not deploy {space}: {describe_response(error)}. {hint}") from error
    except Exception as error:  # The client wraps network failures in many built-in types.
        raise MemeModelsError(f"Could not deploy {space}: {error}. It is safe to run this again.") from error
