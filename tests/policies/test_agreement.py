"""Agreement on each question, against its definition and against simulated annotators."""

import random
from itertools import permutations

import pytest

from meme_models.labelling.consensus.agreement import agreement_on, in_words
from tests.support.policies import MISOGYNY_FILE


def by_definition(memes):
    """Alpha over every ordered pair of answers, which differ by the choices that one alone has."""
    memes = [answers for answers in memes if len(answers) > 1]
    every = [answer for answers in memes for answer in answers]

    def disagreement(answers):
        return sum(len(one ^ other) for one, other in permutations(answers, 2)) / (len(answers) - 1)

    return 1 - sum(map(disagreement, memes)) / disagreement(every)


@pytest.mark.parametrize("most", [1, 3])
def test_alpha_is_as_it_is_defined(most):
    rng = random.Random(most)
    for _ in range(20):
        memes = [
            [set(rng.sample("abcd", rng.randint(1, most))) for _ in range(rng.randint(0, 4))]
            for _ in range(15)
        ]
        found = agreement_on("", memes)
        assert found["alpha"] == pytest.approx(by_definition(memes), abs=1e-4)
        assert found == agreement_on("", [answers[::-1] for answers in reversed(memes)])


def test_alpha_matches_the_example_of_krippendorff_2011():
    units = ["111", "2232", "3333", "3333", "2222", "1234", "4444", "1121", "2222", "555", "11", "3"]
    assert agreement_on("", units)["alpha"] == pytest.approx(0.743, abs=1e-3)


def test_the_interval_holds_the_true_alpha_about_nineteen_times_in_twenty():
    # Each person is right four times in five, so alpha is (0.8 - 0.2) squared.
    rng, held = random.Random(0), 0
    for _ in range(200):
        found = agreement_on("", [[[(at % 2) ^ (rng.random() < 0.2)] for _ in range(3)] for at in range(60)])
        held += found["low"] <= 0.36 <= found["high"]
    assert 180 <= held < 200


def test_a_few_memes_in_full_agreement_get_no_narrow_interval():
    few, many = (agreement_on("", ["aa", "bb"] * times) for times in (3, 300))
    assert (in_words(few), in_words(many)) == ("1.00 (0.00 to 1.00)", "1.00 (0.99 to 1.00)")
    assert in_words(agreement_on("", ["aa", "aa"])) == "all answers are the same"
    assert in_words(agreement_on("", ["a", "b"])) == "too few votes to say"


def test_aggregate_gives_the_agreement_on_each_question_beside_its_labels(command, tmp_path):
    rows = ["task;worker;label;What kind?;strength"]
    for task in range(12):
        for worker, yes in zip("ab", ("Misogynistic", "1"), strict=True):
            kind = "shaming, violence" if task % 4 else "Stereotype"
            strength = "mild" if (task // 2 + (worker == "a")) % 2 else "strong"
            rows.append(
                f"{task};{worker};" + ("not misogynistic;;" if task % 2 else f"{yes};{kind};{strength}")
            )
    (tmp_path / "votes.csv").write_text("\n".join(rows))
    status, out, err = command("aggregate", tmp_path / "votes.csv", "--policy", MISOGYNY_FILE)
    assert status == 0 and len(out.splitlines()) == 12
    assert [" ".join(line.split()).partition(" (")[0] for line in err.splitlines()[1:]] == [
        "Is this meme misogynistic? 12 1.00",
        "What kind? 6 1.00",
        "How strong? 6 -0.83",
    ]
