import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit
from sklearn import metrics as reference
from sklearn.linear_model import LogisticRegression

from meme_models.evaluation import metrics
from meme_models.evaluation.predictions import Predictions, measure
from meme_models.training.calibration import HARMLESS_FLAGGED, HATEFUL_CLEARED, calibrate, choose_thresholds
from meme_models.training.fitting import fit_logistic

ROWS = st.lists(st.tuples(st.integers(0, 1), st.integers(-5, 5)), max_size=30).map(
    lambda rows: np.array([(0, 0), (1, 0), *rows]).T
)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(ROWS)
def test_measures_equal_scikit_learns_ties_included(rows):
    labels, scores = rows
    assert metrics.auroc(labels, scores) == pytest.approx(reference.roc_auc_score(labels, scores))
    assert metrics.average_precision(labels, scores) == pytest.approx(
        reference.average_precision_score(labels, scores)
    )
    assert metrics.f1(labels, scores > 0) == pytest.approx(
        reference.f1_score(labels, scores > 0, zero_division=0)
    )


@settings(derandomize=True, deadline=None, max_examples=60)
@given(ROWS)
def test_calibration_keeps_the_ranking_and_thresholds_keep_their_order(rows):
    labels, logits = rows
    line = calibrate(logits.astype(float), labels)
    thresholds = choose_thresholds(logits, labels, line)
    assert line.slope > 0
    assert 0 <= thresholds.review <= thresholds.hateful <= 1


def test_calibration_recovers_the_true_line_and_thresholds_their_rates():
    rng = np.random.default_rng(0)
    logits = rng.normal(3, 4, 20_000)
    labels = (rng.random(len(logits)) < expit(0.3 * logits - 1)).astype(int)
    line = calibrate(logits, labels)
    assert (line.slope, line.intercept) == pytest.approx((0.3, -1), abs=0.05)
    scores, thresholds = expit(line.slope * logits + line.intercept), choose_thresholds(logits, labels, line)
    assert (
        metrics.calibration_error(labels, scores)["value"]
        < 0.02
        < 0.1
        < metrics.calibration_error(labels, expit(logits))["value"]
    )
    assert np.mean(scores[labels == 0] >= thresholds.hateful) == pytest.approx(HARMLESS_FLAGGED, abs=0.002)
    assert np.mean(scores[labels == 1] < thresholds.review) == pytest.approx(HATEFUL_CLEARED, abs=0.002)


@pytest.mark.parametrize("true_error", [0, 0.2])
def test_the_calibration_interval_holds_the_measured_and_the_true_error(true_error):
    rng = np.random.default_rng(0)
    for _ in range(10):
        chances = rng.uniform(0, 0.8, 800)
        got = metrics.calibration_error((rng.random(800) < chances).astype(int), chances + true_error)
        assert got["low"] <= got["value"] <= got["high"]
        assert true_error - 0.12 < got["low"] <= true_error <= got["high"] < true_error + 0.12


def test_every_interval_holds_its_value_on_a_balanced_and_calibrated_set():
    labels = np.tile([0, 0, 0, 1, 0, 1, 1, 1], 100)
    scores = np.tile([0.25] * 4 + [0.75] * 4, 100)
    result = measure(Predictions(labels, scores, np.where(scores > 0.5, "hateful", "not hateful")))
    assert (result["calibration_error"]["value"], result["majority_baseline"]["value"]) == (0, 0.5)
    for name in result.keys() - {"memes", "hateful"}:
        assert result[name]["low"] <= result[name]["value"] <= result[name]["high"], name


def test_a_bootstrap_interval_has_the_width_that_theory_gives():
    values = np.random.default_rng(0).normal(0, 1, 400)
    got = metrics.mean(values)
    assert got["high"] - got["low"] == pytest.approx(2 * 1.96 * values.std() / 20, rel=0.1)


def test_logistic_regression_equals_scikit_learns():
    rng = np.random.default_rng(0)
    columns, weights = rng.normal(2, 1, (200, 5)), rng.uniform(0.2, 2, 200)
    labels = (columns[:, 0] + rng.normal(size=200) > 2).astype(float)
    expected = LogisticRegression(tol=1e-8).fit(columns, labels, 0.25 * weights)
    columns, labels, weights = (torch.tensor(one).float() for one in (columns, labels, weights))
    layer = fit_logistic(columns, labels, torch.full([5], 0.5), weights)
    assert layer.weight.numpy() == pytest.approx(expected.coef_, abs=0.01)
    assert layer.bias.numpy() == pytest.approx(expected.intercept_, abs=0.03)
