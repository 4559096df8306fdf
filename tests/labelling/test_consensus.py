import json
import random

import pytest

from meme_models.labelling.consensus.agreement import agreement_on
from meme_models.labelling.consensus.results import add_verdicts, read_results
from meme_models.labelling.consensus.verdicts import aggregate
from meme_models.policies import HATE
from tests.labelling.support import Annotator, add_memes, managing
from tests.labelling.voters import accuracies, simulated_crowd


@pytest.mark.parametrize("seed", range(3))
def test_it_beats_majority_vote_when_a_third_vote_at_random(seed):
    ours, majority = accuracies(*simulated_crowd(300, seed))
    assert ours > majority


@pytest.mark.parametrize("agreed", [0, 1, 200])
def test_a_two_to_one_split_is_never_near_certain(agreed):
    record = [(task, person, task % 2 if person != "c" else 0) for task in range(agreed) for person in "abc"]
    verdict = aggregate([*record, ("split", "a", 1), ("split", "b", 1), ("split", "c", 0)])["split"]
    assert verdict.label == 1 and 0.5 < verdict.confidence < 0.9


def test_the_order_of_the_votes_does_not_matter():
    votes, _ = simulated_crowd(40, 0)
    assert aggregate(votes) == aggregate(random.Random(0).sample(votes, len(votes)))


def test_no_votes_and_one_class():
    assert aggregate([]) == {}
    assert aggregate([("task", "a", "yes")])["task"].label == "yes"
    assert alpha([]) is None and alpha([["yes", "yes"], ["no"]]) is None


def alpha(memes):
    return agreement_on("", ([[label] for label in labels] for labels in memes))["alpha"]


def test_alpha_matches_a_case_worked_by_hand():
    # One unit of four disagrees: 1 - (2 / 8) / (2 * 3 * 5 / (8 * 7)).
    assert alpha(["aa", "ab", "bb", "bb", "a"]) == pytest.approx(8 / 15, abs=1e-4)


def test_targets_have_their_own_consensus_and_a_ruling_ends_a_dispute_without_hiding_it(service):
    (meme,) = add_memes(service.store, [0], noisy_label="not-hateful")
    for name, targets in {"a": ["race", "sex"], "b": ["race"], "c": ["race", "other"]}.items():
        if name == "c":
            Annotator(service, "d").vote("not-hateful")
            Annotator(service, "e").vote("unsure")
        Annotator(service, name).vote("hateful", targets=targets)
    (result,) = add_verdicts(read_results(service.store))
    assert (result.label, result.agreed_choices(HATE.detail("targets")), result.disputed) == (
        "hateful",
        ["race"],
        True,
    )
    assert managing(service).overview()["counts"]["noisy"]["not-hateful"] == {"right": 0, "of": 1}
    assert managing(service).memes("disputes", "", 0)["total"] == 1

    managing(service).rule(meme, "not-hateful")
    (result,) = add_verdicts(read_results(service.store))
    assert (result.label, result.agreed_choices(HATE.detail("targets")), result.disputed) == (
        "not-hateful",
        [],
        True,
    )
    assert managing(service).memes("disputes", "", 0)["total"] == 0


@pytest.mark.parametrize(
    ("table", "expected"),
    [
        ("task,worker,label\n007,a,1\n007,b,1.0\n7,a,0\n7,b,unsure\n", {"007": 1, "7": 0}),
        ("task,worker,label\né,a,not_it\ne\u0301,b,Not it.\né,c,it\nx,a,n/a\n", {"é": "not_it"}),
        ("Meme;Annotator;Vote\nx;a;Cat\nx;b;cat\nx;c;dog\ny;a;dog\ny;a;cat\n", {"x": "Cat", "y": "Cat"}),
        (
            '{"task": 1, "worker": 1, "label": true}\n{"task": 2, "worker": 1, "label": false}',
            {1: True, 2: False},
        ),
    ],
)
def test_the_command_keeps_names_and_labels_as_they_were_written(command, tmp_path, table, expected):
    (tmp_path / "votes").write_text(table)
    assert command("aggregate", tmp_path / "votes", "--output", tmp_path / "labels.jsonl")[0] == 0
    rows = [json.loads(line) for line in (tmp_path / "labels.jsonl").read_text().splitlines()]
    assert {row["task"]: row["label"] for row in rows} == expected
    assert all(0.5 <= row["confidence"] < 1 for row in rows)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("task,worker,label\n", "holds no votes"),
        ("task,label\n1,1\n", "columns: worker"),
        ("task,worker,verdict\n1,a,1\n", "column named label"),
        ('{"task": [1], "worker": 1, "label": 1}', "not one word or number"),
        ("task,worker,label\n" + "".join(f"1,{n},{n}\n" for n in range(21)), "limit is 20"),
    ],
)
def test_the_command_says_what_is_wrong_with_a_table(command, tmp_path, table, message):
    (tmp_path / "votes").write_text(table)
    status, out, error = command("aggregate", tmp_path / "votes")
    assert (status, out) == (1, "") and message in error
