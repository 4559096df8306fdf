"""Rebuild the shipped meme-type classifier: `python -m meme_models.training.meme_types DATA_FOLDER`."""

import json
import sys
from functools import partial
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import save_file
from sklearn.model_selection import StratifiedGroupKFold
from torch import Tensor, nn

from meme_models.common.tables import read_table
from meme_models.datasets.duplicates import duplicate_groups, fingerprints
from meme_models.datasets.examples import Example
from meme_models.datasets.features import picture_features
from meme_models.evaluation import metrics
from meme_models.models.meme_type import ENCODER, FOLDER, TYPES, WEIGHTS, type_network
from meme_models.sources.files import read_bytes
from meme_models.training.fitting import FOLDS

RECALL_FILE = FOLDER / "recall.json"
_EPOCHS = 50
_BATCH_SIZE = 32


def fit(features: Tensor, types: Tensor) -> nn.Module:
    """Train the meme-type network, with each type weighted equally. Its first layer standardises features."""
    torch.manual_seed(0)
    network, centre, spread = type_network(), features.mean(dim=0), features.std(dim=0).mean()
    optimiser = torch.optim.AdamW(network.parameters(), 3e-4, weight_decay=0.1)
    # Logit adjustment (Menon et al., 2021): what the network learns is then free of how rare a type is.
    offsets = (types.bincount() / len(types)).log()
    for _ in range(_EPOCHS):
        for rows in torch.randperm(len(types)).split(_BATCH_SIZE):
            inputs = nn.functional.dropout((features[rows] - centre) / spread, 0.5)
            optimiser.zero_grad()
            nn.functional.cross_entropy(network(inputs) + offsets, types[rows]).backward()
            optimiser.step()
    weight, bias = network.get_parameter("0.weight"), network.get_parameter("0.bias")
    weight.data /= spread
    bias.data -= weight.data @ centre
    return network.requires_grad_(False)


def rebuild(root: Path) -> dict[str, object]:
    """Retrain and save the shipped classifier, and return each type's cross-validated recall."""
    rows = read_table(FOLDER / "labels.csv", {"file_name": (), "type": ()})
    names = [str(row["file_name"]) for row in rows]
    examples = [Example(name, partial(read_bytes, root / name), 0) for name in names]
    features = picture_features(ENCODER, examples)
    types = torch.tensor([TYPES.index(str(row["type"])) for row in rows])
    groups = duplicate_groups(examples, fingerprints(examples))
    predicted = torch.empty_like(types)
    folds = StratifiedGroupKFold(FOLDS, shuffle=True, random_state=0)
    for fit_rows, held_rows in folds.split(types, types, groups):
        predicted[held_rows] = fit(features[fit_rows], types[fit_rows])(features[held_rows]).argmax(dim=1)
    correct = {name: (predicted[types == index] == index).numpy() for index, name in enumerate(TYPES)}
    recall = {
        "memes": {name: len(hits) for name, hits in correct.items()},
        "recall": {name: metrics.share(hits) for name, hits in correct.items()},
        "mean_recall": round(float(np.mean([hits.mean() for hits in correct.values()])), 4),
        "accuracy": metrics.share((predicted == types).numpy()),
    }
    save_file(fit(features, types).state_dict(), WEIGHTS, {"format_version": "1"})
    RECALL_FILE.write_text(json.dumps(recall, indent=2) + "\n")
    return recall


if __name__ == "__main__":
    print(json.dumps(rebuild(Path(sys.argv[1])), indent=2))
