"""`meme-models status`: how far the labelling has come."""

import argparse
import json

from meme_models.cli.options import print_table
from meme_models.common.terminal import say


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--format", choices=("table", "json"), default="table")


def run(args: argparse.Namespace) -> int:
    from meme_models.labelling.consensus.results import read_results
    from meme_models.labelling.consensus.summary import status
    from meme_models.labelling.pool import Pool
    from meme_models.labelling.sync.repository import HubTrouble

    with Pool() as pool:
        try:
            pool.refresh()
        except HubTrouble as error:
            say(f"{error}. These figures are from the copy on this computer.")
        figures = status(pool, read_results(pool.store))
        if args.format == "json":
            print(json.dumps(figures))
        else:
            print_table(
                ["pool", str(pool.store.path.parent)],
                [(k, "-" if v is None else v) for k, v in figures.items()],
            )
    return 0
