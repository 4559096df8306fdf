"""Give a Space its second opinion, or take it away."""

from collections.abc import Collection

from huggingface_hub import HfApi

from meme_models.common.settings import OPINION, OpinionSettings
from meme_models.common.terminal import say

_ABOUT = "The large model that is asked about doubtful memes. In a duplicate, remove it or set its _URL."


def set_second_opinion(
    api: HfApi,
    space: str,
    settings: OpinionSettings | None,
    variables: Collection[str],
    secrets: Collection[str],
) -> None:
    """Replace all of a Space's settings for a second opinion.

    Each change restarts the Space, so the model's name goes first and comes back last: an old key must never
    meet a new address. The address is a secret, since a server with no key is open to whoever knows it.
    """
    for name in sorted(name for name in variables if name.startswith(OPINION)):
        api.delete_space_variable(space, name)
    for name in sorted(name for name in secrets if name.startswith(OPINION)):
        api.delete_space_secret(space, name)
    if not settings:
        say("The Space asks for no second opinion.")
        return
    api.add_space_secret(space, f"{OPINION}_URL", settings.url)
    if settings.key:
        api.add_space_secret(space, f"{OPINION}_KEY", settings.key)
    for name in ("clears", "seconds", "at_once", "daily_cap"):
        if (value := getattr(settings, name)) != getattr(OpinionSettings, name):
            api.add_space_variable(space, f"{OPINION}_{name.upper()}", str(value))
    api.add_space_variable(space, OPINION, settings.model, description=_ABOUT)
    say(
        f"The Space sends doubtful memes to {settings.model} at {settings.host}, in at most "
        f"{settings.daily_cap:,} calls a day. The Space must be able to reach that address."
    )
