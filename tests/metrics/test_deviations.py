from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from mcpbench.metrics.catalog import METRICS
from mcpbench.metrics.deviations import deviations
from mcpbench.metrics.measure import PredictionArrays, Scoring
from mcpbench.metrics.names import built_in
from tests.support.marks import slow_except

WITH_PARAMETERS = ["tweedie_deviance(1.5)", "pinball(0.9)", "precision_at(0.3)"]
BINARY = Scoring(("a", "b"), "b", {"a": {"b": 3}})


def two_models(rng, rows, task="classification"):
    signal = rng.normal(size=rows)
    if task == "regression":
        y = signal + rng.normal(size=rows)
        return [PredictionArrays(y, signal + noise * rng.normal(size=rows)) for noise in (0.4, 0.6)]
    y = (signal + rng.logistic(size=rows) > 0.5).astype(int)
    chances = [
        (1 / (1 + np.exp(0.5 - signal - s * rng.normal(size=rows)))).round(2).clip(0.01, 0.99) for s in (0.4, 0.8)
    ]
    return [PredictionArrays(y, (p > 0.5).astype(int), np.column_stack([1 - p, p]), True) for p in chances]


def standard_error(scoring, metric, models, groups=None):
    first, second = (deviations(scoring, metric, model, groups) for model in models)
    return np.linalg.norm(first - second)


def test_the_error_rates_is_that_of_a_paired_t_test():
    a, b = models = two_models(np.random.default_rng(0), 500)
    gaps = (a.predicted != a.actual).astype(float) - (b.predicted != b.actual)
    assert standard_error(BINARY, "error", models) == pytest.approx(stats.sem(gaps))


def test_the_aucs_is_delongs():
    models = two_models(np.random.default_rng(0), 600)
    is_positive = models[0].actual == 1
    wins = [np.sign(m.ranking[is_positive, 1][:, None] - m.ranking[~is_positive, 1]) / 2 for m in models]
    gaps = wins[0] - wins[1]
    delong = np.hypot(stats.sem(gaps.mean(axis=1)), stats.sem(gaps.mean(axis=0)))
    assert standard_error(BINARY, "roc_auc", models) == pytest.approx(delong, rel=0.005)


def weigh(models, weights):
    return [replace(model, weights=weights) for model in models]


@pytest.mark.parametrize("weighted", slow_except([False, True], True))
@pytest.mark.parametrize("metric", slow_except([*METRICS, *WITH_PARAMETERS], "roc_auc", "rmse"))
def test_every_metrics_is_how_its_gap_varies_over_fresh_rows(metric, weighted):
    rng, task = np.random.default_rng(1), built_in(metric).task
    scoring = BINARY if task == "classification" else Scoring(())
    draws = [two_models(rng, 400, task) for _ in range(600)]
    if built_in(metric).needs_positive_predictions:
        draws = [[PredictionArrays(np.exp(m.actual / 4), np.exp(m.predicted / 4)) for m in models] for models in draws]
    if weighted:  # a fifth are zero, and the rest widen the spread by more than half
        draws = [weigh(models, rng.exponential(size=400) * (rng.random(400) > 0.2)) for models in draws]
    spread = np.std([scoring.value(metric, a) - scoring.value(metric, b) for a, b in draws])
    estimate = np.sqrt(np.mean([standard_error(scoring, metric, models) ** 2 for models in draws[:40]]))
    assert estimate == pytest.approx(spread, rel=0.15)


@pytest.mark.parametrize("metric", ["error", "f1"])
def test_copies_of_a_row_in_one_group_add_no_certainty(metric):
    models, copies = two_models(np.random.default_rng(2), 400), np.repeat(np.arange(400), 9)
    copied = [model[copies] for model in models]
    assert standard_error(BINARY, metric, copied, copies) == pytest.approx(standard_error(BINARY, metric, models))


@pytest.mark.parametrize("metric", ["error", "roc_auc", "f1"])
def test_equal_weights_of_any_size_change_nothing(metric):
    models = two_models(np.random.default_rng(3), 400)
    weighted = weigh(models, np.full(400, 1e-3))
    assert standard_error(BINARY, metric, weighted) == pytest.approx(standard_error(BINARY, metric, models))


def test_a_weighted_means_is_the_jackknifes_over_groups():
    rng = np.random.default_rng(4)
    a, b = models = weigh(two_models(rng, 200), rng.lognormal(sigma=2, size=200))
    groups = rng.integers(30, size=200)
    without = [BINARY.value("brier", a[groups != g]) - BINARY.value("brier", b[groups != g]) for g in range(30)]
    moves = np.array(without) - (BINARY.value("brier", a) - BINARY.value("brier", b))
    assert standard_error(BINARY, "brier", models, groups) == pytest.approx(np.sqrt(29 / 30 * moves @ moves))
