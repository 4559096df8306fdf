"""`meme-models status`, `sync`, `export` and `publish`: the commands that work on the labelling pool."""

import argparse
import json
from pathlib import Path

from meme_models.cli.options import print_table
from meme_models.common.errors import MemeModelsError, UsageError
from meme_models.common.terminal import say


def add_status_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--format", choices=("table", "json"), default="table")


def status_command(args: argparse.Namespace) -> None:
    from meme_models.labelling.consensus.results import read_results
    from meme_models.labelling.consensus.stats import status
    from meme_models.labelling.pool import Pool
    from meme_models.labelling.sync.repository import HubError

    with Pool() as pool:
        try:
            pool.refresh()
        except HubError as error:
            say(f"{error}. These figures are from the copy on this computer.")
        figures = status(pool, read_results(pool.store))
        if args.format == "json":
            print(json.dumps(figures))
        else:
            rows = [(name, "-" if value is None else value) for name, value in figures.items()]
            print_table(["pool", str(pool.store.path.parent)], rows)


def add_sync_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "MEME_MODELS_DATASET names the dataset, and HF_TOKEN must be allowed to write to it."


def sync_command(args: argparse.Namespace) -> None:
    from meme_models.labelling.pool import Pool
    from meme_models.labelling.sync.saver import sync_fully

    with Pool() as pool:
        if not pool.mirror:
            raise UsageError(
                "There is no dataset to sync with. Set MEME_MODELS_DATASET=owner/name and HF_TOKEN."
            )
        sync_fully(pool.mirror)
        if left := pool.count_unsynced():
            reason = pool.key_problem() or "They were made under another key, or after the sync began."
            raise MemeModelsError(f"{left} changes were not sent, and stay on this computer. {reason}")
        print(f"{pool.mirror.name} and this computer hold the same {pool.store.memes.count()} memes.")


def add_export_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "folder", type=Path, metavar="DIR", help="a new or empty folder, or an earlier export"
    )
    parser.add_argument("--public", action="store_true", help="write a release: no picture, caption or note")
    _add_release_options(parser)


def _add_release_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--file-names", action="store_true", help="give the names that the memes were imported under"
    )
    parser.add_argument(
        "--author",
        action="append",
        default=[],
        metavar="NAME",
        help="for a release's citation; may be repeated",
    )


def export_command(args: argparse.Namespace) -> None:
    from meme_models.labelling.export.citation import ReleaseOptions
    from meme_models.labelling.export.dataset import export
    from meme_models.labelling.pool import Pool

    with Pool() as pool:
        pool.refresh()
        options = ReleaseOptions(args.file_names, tuple(args.author))
        print_table(["split", "memes"], export(pool, args.folder, args.public, options).items())


def add_publish_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "dataset", metavar="OWNER/NAME", help="a new dataset, or an earlier release to replace"
    )
    parser.add_argument("--private", action="store_true", help="create it private, to look at it first")
    _add_release_options(parser)


def publish_command(args: argparse.Namespace) -> None:
    from meme_models.labelling.export.citation import ReleaseOptions
    from meme_models.labelling.export.release import publish
    from meme_models.labelling.pool import Pool
    from meme_models.labelling.sync.repository import Repository

    repository = Repository(args.dataset)
    with Pool() as pool:
        pool.refresh()
        options = ReleaseOptions(args.file_names, tuple(args.author))
        print_table(["split", "memes"], publish(pool, repository, args.private, options).items())
        say(f"Published {repository.name}.")
