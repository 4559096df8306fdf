import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from meme_models.explaining.removal import PASSES, weigh


def weigh_sums(values):
    """Weights under a model that adds up its words' values, and the passes that they took."""
    asked = []

    def falls(runs):
        asked.extend(runs)
        return [sum(values[at] for at in run) for run in runs]

    return weigh(len(values), falls), len(asked)


@settings(max_examples=200, deadline=None, derandomize=True)
@given(st.lists(st.floats(-5, 5), max_size=300))
def test_every_word_gets_a_weight_within_the_passes(values):
    weights, passes = weigh_sums(values)
    assert len(weights) == len(values)
    assert passes <= PASSES
    assert sum(weights) == pytest.approx(sum(values), abs=1e-6)
    if len(values) <= PASSES:
        assert weights == values


@pytest.mark.parametrize("length", [10, 15, 20])
def test_one_telling_word_is_found_in_a_long_caption(length):
    for place in range(length):
        values = [4.0 * (at == place) for at in range(length)]
        assert weigh_sums(values)[0] == values
