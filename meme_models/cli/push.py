"""`meme-models push`: put a trained model on the Hub."""

import argparse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="DIR", help="a folder that `train` or `calibrate` wrote")
    parser.add_argument("repository", metavar="OWNER/NAME", help="a new one, or an earlier push to update")
    parser.add_argument("--public", action="store_true", help="let anyone see it (default: private)")
    parser.add_argument(
        "--license", metavar="ID", help="as the Hub names it, such as cc-by-nc-4.0 (default: research use)"
    )
    parser.add_argument(
        "--with-digests",
        action="store_true",
        help="let whoever has the model test whether a meme was among its training memes",
    )


def run(args: argparse.Namespace) -> int:
    from meme_models.common.terminal import say
    from meme_models.training.push import push_model

    print(push_model(args.model, args.repository, args.public, args.license, args.with_digests))
    say(f"It is {'public' if args.public else 'private'}. Use it with --model {args.repository}.")
    return 0
