import numpy as np
import pytest

from mcpbench.metrics.deviations import deviations
from mcpbench.metrics.measure import Predictions, Scoring
from mcpbench.stats.folds import FoldScores, row_errors

SCORING = Scoring(("a", "b"), "b")


def interval(wrong, weights, **settings):
    """Of the gap in error between two models, given the rows that each gets wrong."""
    y = np.zeros(len(weights), int)
    folds = [{name: Predictions(y, wrong[name].astype(int), weights=weights)[k::5] for name in "ab"} for k in range(5)]
    values = {name: [SCORING.value("error", fold[name]) for fold in folds] for name in "ab"}
    errors = [row_errors({n: deviations(SCORING, "error", f[n], None) for n in "ab"}, f["a"].weights) for f in folds]
    return FoldScores(values, errors, 5, -1, **settings).interval("a", "b", 0.05)


@pytest.mark.parametrize("tilt", [0, 0.15])
def test_with_very_uneven_weights_the_interval_misses_at_most_alpha_of_the_time(tilt):
    """A fiftieth of the rows hold half of the weight. With a tilt, each model is better on one half."""
    rng, misses = np.random.default_rng(0), []
    for _ in range(300):
        heavy = rng.random(1000) < 0.02
        lean = np.where(heavy, tilt, -tilt)
        found = interval(
            {"a": rng.random(1000) < 0.2 + lean, "b": rng.random(1000) < 0.2 - lean}, np.where(heavy, 49.0, 1)
        )
        misses.append(not found.low <= 0 <= found.high)
    assert np.mean(misses) <= 0.05


def test_a_lead_on_four_light_folds_is_no_lead_if_one_heavy_fold_reverses_it():
    rows = np.arange(5000)
    heavy, drawn = rows % 5 == 0, np.random.default_rng(0).random(5000)
    wrong = {"a": drawn < np.where(heavy, 0.25, 0.1), "b": drawn < np.where(heavy, 0.2, 0.5)}
    weights = np.where(heavy, 1000.0, 1)
    pooled = np.average(wrong["b"].astype(int) - wrong["a"], weights=weights)
    assert interval(wrong, weights).low < pooled < 0 < interval(wrong, np.ones(5000)).low
