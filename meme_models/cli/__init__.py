"""The `meme-models` command.

A command NAME is two functions: `add_NAME_arguments(parser)` and `NAME_command(args)`, which may return an
exit status. Only the chosen command's module is imported, so `--help` is instant.
"""

import argparse
import importlib
import os
import sys
from collections.abc import Sequence

from meme_models import __version__
from meme_models.common.errors import MemeModelsError, UsageError, full_disk_message
from meme_models.common.terminal import escape_controls

# name: (module, summary)
COMMANDS = {
    "score": ("score", "score memes in files, folders, zips and Hub datasets"),
    "explain": ("explain", "show why each meme got its score"),
    "ocr": ("explain", "read the words on memes"),
    "train": ("train", "train a model on labelled memes"),
    "evaluate": ("train", "measure a model on labelled memes"),
    "calibrate": ("calibrate", "set a model's thresholds on a sample of your own memes"),
    "push": ("train", "put a trained model on the Hub"),
    "bench": ("bench", "time scoring beside the papers' stacks"),
    "study": ("study", "run both papers' comparisons on labelled memes"),
    "serve": ("serve", "open the app"),
    "deploy": ("deploy", "put the app on a Hugging Face Space"),
    "import": ("import_", "add memes to the labelling pool"),
    "status": ("pool", "show how far the labelling has come"),
    "sync": ("pool", "exchange changes with the pool's private dataset"),
    "export": ("pool", "write the pool's labels as a dataset folder"),
    "publish": ("pool", "put the labels, without pictures, on the Hub"),
    "aggregate": ("aggregate", "turn a table of votes into labels"),
}


def _parse(argv: Sequence[str]) -> argparse.Namespace:
    """Parse the command line, importing only the chosen command's module."""
    parser = argparse.ArgumentParser(
        prog="meme-models", description="Score memes for hate, see why, and label real ones."
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, (module_name, summary) in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary)
        if argv and argv[0] == name:
            module = importlib.import_module(f"{__name__}.{module_name}")
            getattr(module, f"add_{name}_arguments")(command)
            command.set_defaults(run=getattr(module, f"{name}_command"))
    return parser.parse_args(argv)


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status. An expected error is printed with no traceback."""
    # With telemetry on, the Hub client goes to the network even for files that it has.
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    args = _parse(sys.argv[1:] if argv is None else argv)
    try:
        return int(args.run(args) or 0)
    except BrokenPipeError:
        # The reader (`| head`) has left; Python would complain again as it flushes on exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except Exception as error:
        message = full_disk_message(error)
        if not message and not isinstance(error, MemeModelsError | OSError):
            raise
        for line in f"meme-models: {message or error}".split("\n"):
            print(escape_controls(line), file=sys.stderr)
        return 2 if isinstance(error, UsageError) else 1
    except KeyboardInterrupt:
        return 130
