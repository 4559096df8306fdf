"""`meme-models publish`: put a release, with no picture, note or name, on the Hub."""

import argparse

from meme_models.cli.options import print_table
from meme_models.common.terminal import say


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "dataset", metavar="OWNER/NAME", help="a new dataset, or an earlier release to replace"
    )
    parser.add_argument("--private", action="store_true", help="create it private, to look at it first")


def run(args: argparse.Namespace) -> int:
    from meme_models.labelling.export.release import publish
    from meme_models.labelling.pool import Pool
    from meme_models.labelling.sync.repository import Repository

    repository = Repository(args.dataset)
    with Pool() as pool:
        pool.refresh()
        print_table(["split", "memes"], publish(pool, repository, args.private).items())
        say(f"Published {repository.name}.")
    return 0
