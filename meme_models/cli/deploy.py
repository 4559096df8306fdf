"""`meme-models deploy`: put the app on a Hugging Face Space."""

import argparse
import sys
from getpass import getpass
from pathlib import Path

from meme_models.cli.options import add_policy_option
from meme_models.common.terminal import say


def add_deploy_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("space", metavar="OWNER/NAME", help="the Space to create or update")
    parser.add_argument(
        "--hardware",
        metavar="KIND",
        help="cpu-basic, t4-small and so on; some are paid (default: as it is, or zero-a10g for a new Space)",
    )
    parser.add_argument(
        "--dataset",
        metavar="OWNER/NAME",
        help="the private dataset for labels (default: as it is, or the Space's name with -pool)",
    )
    parser.add_argument(
        "--model",
        metavar="MODEL",
        help="the model to serve; a folder goes to a private repository (default: as it is)",
    )
    parser.add_argument(
        "--public-model",
        action="store_true",
        help="put the --model folder among the Space's files, where whoever sees them can download it",
    )
    add_policy_option(
        parser, "the question for its pool, or a new version of it (default: as it is; hate at first)"
    )
    parser.add_argument(
        "--second-opinion",
        metavar="MODEL",
        help="a large model for the Space to ask, with this shell's MEME_MODELS_OPINION_URL and other "
        "settings for it, or off (default: as it is)",
    )
    parser.add_argument(
        "--owners",
        metavar="NAME,NAME",
        help="the Hugging Face users who manage the labelling (default: as they are; you for a new Space)",
    )
    parser.add_argument(
        "--space-token",
        action="store_true",
        help="ask for the token that the Space saves labels with (default: as it is; yours for a new Space)",
    )
    parser.add_argument(
        "--dry-run", type=Path, metavar="DIR", help="write the Space's files to this new folder, and stop"
    )


def deploy_command(args: argparse.Namespace) -> None:
    from meme_models.policies import load_policy
    from meme_models.web.deploy.bundle import name_on_space, write_bundle
    from meme_models.web.deploy.space import MODEL, Deployment, deploy

    token, policy = None, load_policy(args.policy) if args.policy else None
    if args.space_token and not args.dry_run:
        # Asked for, to keep it out of the shell's history.
        token = (getpass("The token for the Space: ") if sys.stdin.isatty() else sys.stdin.readline()).strip()
    deployment = Deployment(
        args.space,
        args.dataset,
        args.hardware,
        args.model,
        token,
        args.owners,
        args.public_model,
        policy,
        args.second_opinion,
    )
    if args.dry_run:
        write_bundle(args.dry_run, args.model, args.space)
        say(f"{args.dry_run} holds the files for {args.space}. Nothing was sent.")
        if args.model:
            say(f"To serve the model from them, set {MODEL} to {name_on_space(args.model)}.")
        if policy:
            say("A policy is kept in the pool, and not in these files. Set it on the Space's Manage tab.")
        if args.second_opinion:
            say("A second opinion is set in the Space's settings, and not in these files.")
        if deployment.sends_weights:
            say("They include its weights, as with --public-model.")
    else:
        print(deploy(deployment))
