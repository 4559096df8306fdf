"""`meme-models serve`: run the app. It is the only command that is sent to a Space."""

import argparse
import os

from meme_models.cli.options import add_opinion_option, add_policy_option
from meme_models.models.registry import DEFAULT_MODEL


def add_serve_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--host", metavar="H", help="the address to listen on (default: 127.0.0.1)")
    parser.add_argument("--port", metavar="N", type=_port, help="default: 7860, or the next free one")
    parser.add_argument(
        "--model",
        metavar="MODEL",
        help=f"the model for the page, the APIs and imports (default: MEME_MODELS_MODEL, or {DEFAULT_MODEL})",
    )
    add_opinion_option(parser)
    add_policy_option(parser, "the question for a second opinion to answer (default: the model's)")


def serve_command(args: argparse.Namespace) -> None:
    # Both libraries read these as they are imported.
    os.environ.update(GRADIO_ANALYTICS_ENABLED="False", HF_HUB_DISABLE_TELEMETRY="1")
    from meme_models.web.app import serve

    serve(args.host, args.port, args.model, args.second_opinion, args.policy)


def _port(value: str) -> int:
    """Parse an argument as a TCP port."""
    if not value.isdecimal() or not 0 < int(value) < 2**16:
        raise argparse.ArgumentTypeError(f"must be a number from 1 to 65535, not {value!r}")
    return int(value)
