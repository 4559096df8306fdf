"""Why a request is turned away, each with its HTTP status."""

from meme_models.errors import MemeModelsError


class Refusal(MemeModelsError):
    status = 400


class TooLarge(Refusal):
    status = 413


class TooOften(Refusal):
    status = 429

    def __init__(self) -> None:
        super().__init__(
            "The server is busy: you have sent many memes in a short time. Try again in a minute."
        )


class Busy(Refusal):
    status = 503

    def __init__(self) -> None:
        super().__init__("The server is busy. Try again in a few seconds.")
