"""`meme-models explain` and `ocr`: show why each meme got its score, and the words that were read."""

import argparse
import json
from pathlib import Path
from typing import TYPE_CHECKING

import meme_models
from meme_models.cli.options import add_model_option, add_ocr_option, pictures_in
from meme_models.common.terminal import escape_controls, progress, say
from meme_models.reading.ocr.filters import FILTERS
from meme_models.scoring.options import check_caption
from meme_models.sources.files import UnreadableFile

if TYPE_CHECKING:
    from meme_models.explaining.explanation import Explanation

_WORDS_SHOWN = 8


def add_explain_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("paths", nargs="+", metavar="PATH", help="a picture, or a folder to search")
    add_model_option(parser)
    add_ocr_option(parser)
    parser.add_argument("--text", metavar="CAPTION", help="use this caption in place of the one read")
    parser.add_argument("--format", choices=("table", "jsonl"), default="table")
    parser.add_argument("--report", type=Path, metavar="DIR", help="write an HTML report of each meme here")


def explain_command(args: argparse.Namespace) -> int:
    check_caption(args.text)
    paths = pictures_in(args.paths)
    if args.report:
        args.report.mkdir(parents=True, exist_ok=True)
    scorer = meme_models.load(args.model, args.ocr)

    from meme_models.explaining.explanation import failed_explain_row
    from meme_models.explaining.report import save_report

    failed = False
    for path in progress(paths, "Explaining"):
        try:
            explanation = meme_models.explain(path, args.text, scorer)
        except UnreadableFile as error:
            failed = True
            row = failed_explain_row(str(path), scorer.name, str(error), scorer.policy)
            print(json.dumps(row) if args.format == "jsonl" else f"{escape_controls(error)}\n", flush=True)
            continue
        shown = json.dumps(explanation.row()) if args.format == "jsonl" else _format_explanation(explanation)
        print(shown, flush=True)
        if args.report:
            say(f"Wrote {save_report(explanation.report(), explanation.meme.name, args.report)}")
    return int(failed)


def _format_explanation(explanation: "Explanation") -> str:
    """Format an explanation for the terminal: the verdict, the logit's parts and the weightiest words."""
    row, shares = explanation.scored, explanation.shares
    heaviest = sorted(explanation.words, key=lambda word: -abs(word.weight))[:_WORDS_SHOWN]
    parts = "  ".join(f"{name} {share:+.2f}" for name, share in shares.parts.items())
    lines = {
        "verdict": f"{row['verdict']}, score {row['score']:.2f}. {row['reason']}",
        "caption": row["text"] or "(no words)",
        "why": explanation.summary,
        "logit": f"{shares.logit:+.2f} = base {shares.base:+.2f}  {parts}",
        "words": "  ".join(f"{word.text} {word.weight:+.2f}" for word in heaviest) or "(none)",
    }
    details = "".join(f"  {name:8} {escape_controls(line)}\n" for name, line in lines.items())
    return f"{escape_controls(row['path'])}\n{details}"


def add_ocr_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("paths", nargs="+", metavar="PATH", help="a picture, or a folder to search")
    add_ocr_option(parser)
    parser.add_argument(
        "--filter",
        choices=FILTERS,
        default="none",
        help="one of the filters of Memes in the Wild, applied first",
    )
    parser.add_argument("--format", choices=("table", "jsonl"), default="table")


def ocr_command(args: argparse.Namespace) -> int:
    from meme_models.explaining.ocr import ocr_rows

    paths = pictures_in(args.paths)
    failed = False
    for row in progress(ocr_rows(paths, args.ocr, args.filter), "Reading", len(paths)):
        failed |= row["error"] is not None
        line = row["error"] or f"{row['path']}  {row['text'] or '(no words)'}"
        print(json.dumps(row) if args.format == "jsonl" else escape_controls(line), flush=True)
    return int(failed)
