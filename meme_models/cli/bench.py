"""`meme-models bench`: our speed beside the papers' stacks."""

import argparse
import json
from pathlib import Path
from typing import TYPE_CHECKING

from meme_models.cli.options import positive_integer, print_table

if TYPE_CHECKING:
    from meme_models.study.speed.run import Report


def add_bench_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="DIR", help="memes; with labels, AUROC is checked too")
    parser.add_argument("--format", choices=("table", "json"), default="table")
    parser.add_argument("--limit", type=positive_integer, metavar="N", help="time a seeded sample of N memes")


def bench_command(args: argparse.Namespace) -> None:
    from meme_models.study.speed.run import bench

    report = bench(args.folder, args.limit)
    if args.format == "json":
        print(json.dumps(report, indent=2))
    else:
        print_report(report)


def print_report(report: "Report") -> None:
    """Print a benchmark's timings as two tables: each path, and each of our stages."""
    print(f"{report['memes']} memes, {report['threads']} threads, {report['device']}\n")
    paths = [
        (
            name,
            f"{timing['memes_per_second']:.2f}",
            f"{timing['seconds_per_meme']:.3f}",
            f"{timing['cpu_seconds_per_meme']:.3f}",
            (report["auroc"] or {}).get(name),
        )
        for name, timing in report["paths"].items()
    ]
    print_table(("path", "memes a second", "seconds a meme", "CPU seconds a meme", "AUROC"), paths)
    print()
    stages = [
        (name, f"{stage['seconds_per_meme']:.4f}", f"{stage['share']:.1%}")
        for name, stage in report["stages"].items()
    ]
    print_table(("our stage", "seconds a meme on one core", "share"), stages)
    print(f"\nspeedup: {report['speedup']} times the EasyOCR stack")
