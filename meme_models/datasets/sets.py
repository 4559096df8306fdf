"""A labelled set in splits, with its duplicates known."""

import hashlib
import random
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from pathlib import Path

from meme_models.common.errors import MemeModelsError
from meme_models.common.terminal import say
from meme_models.datasets.duplicates import duplicate_groups, fingerprints
from meme_models.datasets.examples import Example
from meme_models.datasets.labels import NO_OPTIONS, LabelOptions
from meme_models.datasets.layouts import read_export, read_in_memory, read_layout
from meme_models.datasets.listing import UNSPLIT, BySplit
from meme_models.policies import HATE, Policy
from meme_models.sources.exports import open_export

SPLITS = ("train", "validation", "test")
_HELD_OUT_SHARE = 0.15


@dataclass(frozen=True)
class LabelledSet:
    """Labelled memes in train, validation and test splits, any of them empty. Copies share a `groups` id."""

    name: str
    splits: dict[str, list[Example]]
    groups: dict[Example, int]
    came_unsplit: bool = False
    unreadable: int = 0
    policy: Policy = HATE

    @property
    def examples(self) -> list[Example]:
        return list(self.groups)

    @property
    def digest(self) -> str:
        """A hash of all the set's pictures, which identifies the set and reveals none of them."""
        return hashlib.sha256("".join(sorted(example.digest for example in self.groups)).encode()).hexdigest()

    @property
    def description(self) -> str:
        """The size of the train split and the set's name, as a model's card gives them."""
        models = Counter(meme.suggested_by for meme in self.splits["train"] if meme.suggested_by)
        suggested = "".join(f", {count:,} of them model-labelled by {name}" for name, count in models.items())
        return f"{len(self.splits['train']):,} memes of {self.name}{suggested}"

    @property
    def measured_split(self) -> str:
        """The split to report on: test, or validation if test is empty."""
        return "test" if self.splits["test"] else "validation"

    def leaked(self, split: str) -> list[bool]:
        """Mark each meme of the split that has a copy in an earlier split."""
        earlier = {self.groups[meme] for name in SPLITS[: SPLITS.index(split)] for meme in self.splits[name]}
        return [self.groups[example] in earlier for example in self.splits[split]]

    def unleaked(self, split: str) -> list[Example]:
        """List the split's memes that have no copy in an earlier split."""
        return [meme for meme, leak in zip(self.splits[split], self.leaked(split), strict=True) if not leak]

    def counted(self, examples: Sequence[Example]) -> list[bool]:
        """Mark one example of each meme, whatever their order, so that a figure counts copies once.

        Look-alikes with opposite labels both count, since one word may be all that makes a meme hateful.
        """
        ordered = sorted(examples, key=lambda example: example.digest)
        chosen = set({(self.groups[meme], meme.label): meme for meme in ordered}.values())
        return [meme in chosen for meme in examples]

    @property
    def validation_memes(self) -> list[Example]:
        """The validation split, with copies counted once, and none of a training meme."""
        unleaked = self.unleaked("validation")
        return list(compress(unleaked, self.counted(unleaked)))


def load_set(data: str | Path, options: LabelOptions = NO_OPTIONS) -> LabelledSet:
    """Read a path or Hub dataset as a labelled set, find its duplicates, and make any missing splits."""
    name = Path(data).resolve().name if Path(data).exists() else str(data)
    if export := open_export(Path(data)):
        return pool_set(name, read_export(export), options.policy_for(name, export.policy))
    return _make_set(name, read_layout(data, options), options.policy)


def set_in_memory(data: object, options: LabelOptions) -> LabelledSet:
    """Read a `datasets` object as a labelled set, find its duplicates, and make any missing splits."""
    return _make_set("a dataset", read_in_memory(data, "a dataset", options), options.policy)


def pool_set(
    name: str, given: BySplit, policy: Policy = HATE, suggested: Sequence[Example] = ()
) -> LabelledSet:
    """Make a labelled set from a pool's or an export's examples. Copies of test memes move to test."""
    # In a small pool the hash may leave validation with one class, so it is drawn again.
    if len({example.label for example in given.get("validation", ())}) == 1:
        given = given | {"train": given.get("train", []) + given["validation"], "validation": []}
    return _make_set(name, given, policy, move_test_copies=True, suggested=suggested)


def _make_set(
    name: str,
    given: BySplit,
    policy: Policy,
    move_test_copies: bool = False,
    suggested: Sequence[Example] = (),
) -> LabelledSet:
    """Drop unreadable pictures, group duplicates, make any missing splits, and report leaks between them.

    Missing validation memes are taken from train, and a set of one split is divided into all three.
    The `suggested` memes then join train, but for any copy of a meme that people have labelled.
    """
    listed = [example for examples in given.values() for example in examples] + list(suggested)
    hashes = {meme: encoded for meme, encoded in zip(listed, fingerprints(listed), strict=True) if encoded}
    if not hashes:
        raise MemeModelsError(f"{name} holds no labelled picture that could be read.")
    groups = dict(zip(hashes, duplicate_groups(list(hashes), list(hashes.values())), strict=True))
    model_labelled = {meme: groups.pop(meme) for meme in suggested if meme in groups}
    splits = {split: [meme for meme in given.get(split, ()) if meme in groups] for split in SPLITS}
    splits["train"] += [meme for meme in given.get(UNSPLIT, ()) if meme in groups]
    if move_test_copies:
        held_out = {groups[meme] for meme in splits["test"]}
        splits = {split: [meme for meme in splits[split] if groups[meme] not in held_out] for split in SPLITS}
        splits["test"] = [meme for meme in groups if groups[meme] in held_out]
    positive = {meme.digest: meme for meme in groups if meme.label}
    if both := [meme for meme in groups if not meme.label and meme.digest in positive]:
        first = f"{positive[both[0].digest].name} and {both[0].name}"
        say(f"{name}: {len(both)} pictures are there twice with different labels, such as {first}.")
    came_unsplit = not splits["validation"] and not splits["test"]
    if not splits["validation"]:
        splits.update(hold_out(splits["train"], groups, SPLITS[1:] if came_unsplit else SPLITS[1:2]))
    by_people = set(groups.values())
    model_labelled = {meme: group for meme, group in model_labelled.items() if group not in by_people}
    splits["train"] += model_labelled
    labelled = LabelledSet(
        name, splits, groups | model_labelled, came_unsplit, len(listed) - len(hashes), policy
    )
    for split in SPLITS[1:]:
        if leaks := sum(labelled.leaked(split)):
            say(f"{name}: {leaks} of the {len(splits[split])} {split} memes are also in an earlier split.")
    return labelled


def hold_out(
    examples: list[Example], groups: dict[Example, int], names: tuple[str, ...]
) -> dict[str, list[Example]]:
    """Split examples into train and 15% for each of `names`, stratified, with duplicates kept together.

    The order of the rows and the files' names do not matter.
    """
    copies = defaultdict(list)
    for example in sorted(examples, key=lambda example: example.digest):
        copies[groups[example]].append(example)
    splits: dict[str, list[Example]] = {name: [] for name in ("train", *names)}
    for label in (0, 1):
        units = [unit for unit in copies.values() if unit[0].label == label]
        random.Random(0).shuffle(units)
        share = max(1, round(_HELD_OUT_SHARE * len(units))) if len(units) > len(names) else 0
        for name in names:
            splits[name] += [example for _ in range(share) for example in units.pop()]
        splits["train"] += [example for unit in units for example in unit]
    return splits
