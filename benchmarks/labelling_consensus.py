"""The accuracy of the default aggregation beside majority vote, on real crowds and a simulated one.

python -m benchmarks.labelling_consensus ../shared/data/crowd
"""

import argparse
from pathlib import Path
from statistics import mean

from meme_models.common.tables import read_table
from meme_models.labelling.consensus.vote_files import read_votes
from tests.labelling.voters import accuracies, simulated_crowd

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("crowds", type=Path)
    args = parser.parse_args()
    for name in ("products", "ducks"):
        answers = read_table(args.crowds / f"{name}-truth.jsonl", {"task": [], "label": []})
        truth = {row["task"]: row["label"] for row in answers}
        ours, majority = accuracies(
            [vote[:3] for vote in read_votes(args.crowds / f"{name}-votes.jsonl")], truth
        )
        print(f"{name}: {ours:.4f} (majority vote {majority:.4f})", flush=True)
    for memes in (60, 300, 1500):
        runs = [accuracies(*simulated_crowd(memes, seed)) for seed in range(10)]
        ours, majority = map(mean, zip(*runs, strict=True))
        wins, losses = sum(a > b for a, b in runs), sum(a < b for a, b in runs)
        print(
            f"{memes} simulated memes: {ours:.4f} (majority vote {majority:.4f}); "
            f"better in {wins} and worse in {losses} of {len(runs)} runs",
            flush=True,
        )
