from itertools import combinations

import numpy as np
import pytest
from sklearn.metrics import brier_score_loss, mean_squared_error

from mcpbench.stats.bias_variance import decompose


def test_squared_loss_recovers_what_was_simulated_from_few_training_sets():
    rng = np.random.default_rng(0)
    y = rng.normal(size=50_000)
    predictions = y + 0.5 + rng.normal(0, 2, (3, len(y)))
    parts = decompose(predictions, y, "squared")
    assert parts["loss"] == pytest.approx(np.mean([mean_squared_error(y, model) for model in predictions]))
    assert (parts["bias"], parts["variance"]) == pytest.approx((0.25, 4), abs=0.05)


def test_error_recovers_kohavi_and_wolperts_terms():
    predictions = np.random.default_rng(1).choice(3, (4, 50_000), p=[0.7, 0.2, 0.1])
    expected = {"loss": 0.3, "bias": (0.3**2 + 0.2**2 + 0.1**2) / 2, "variance": (1 - 0.7**2 - 0.2**2 - 0.1**2) / 2}
    assert decompose(predictions, np.zeros(50_000, int), "error") == pytest.approx(expected, abs=0.004)


def test_errors_variance_is_half_the_chance_that_two_models_disagree():
    predictions = np.random.default_rng(4).integers(5, size=(9, 40))
    expected = np.mean([np.mean(a != b) for a, b in combinations(predictions, 2)]) / 2
    assert decompose(predictions, np.zeros(40, int), "error")["variance"] == pytest.approx(expected)


def test_two_class_brier_is_scikit_learns_and_splits_like_squared_loss():
    rng = np.random.default_rng(2)
    y, p = rng.integers(2, size=200), rng.random((5, 200))
    parts = decompose(np.stack([1 - p, p], axis=-1), y, "brier")
    assert parts["loss"] == pytest.approx(np.mean([brier_score_loss(y, model) for model in p]))
    assert parts == pytest.approx(decompose(p, y, "squared"))


def test_brier_of_certain_predictions_is_twice_the_error_for_many_classes():
    rng = np.random.default_rng(3)
    y, predictions = rng.integers(4, size=200), rng.integers(4, size=(5, 200))
    twice = {key: 2 * value for key, value in decompose(predictions, y, "error").items()}
    assert decompose(np.eye(4)[predictions], y, "brier") == pytest.approx(twice)


def test_models_that_agree_have_no_variance():
    assert decompose(np.ones((4, 2), int), np.array([0, 1]), "error") == {"loss": 0.5, "bias": 0.5, "variance": 0}
