"""Every built-in metric: its value, its streamed sums, its baseline and its range."""

import subprocess
import sys
from dataclasses import replace
from functools import partial
from itertools import product

import numpy as np
import pytest
from sklearn import metrics

from mcpbench import InputError
from mcpbench.config.load import parse
from mcpbench.metrics.arrays import PredictionArrays
from mcpbench.metrics.catalog import METRICS
from mcpbench.metrics.measure import Scoring
from mcpbench.metrics.names import built_in, check_metric
from mcpbench.metrics.sums import FINE_BINS
from mcpbench.task import Task

ROWS = 600
COSTS = {"a": {"b": 3}, "b": {"a": 9}}


def cost(actual, predicted, sample_weight):
    counts = metrics.confusion_matrix(actual, predicted, sample_weight=sample_weight)
    return (counts.sum() - np.trace(counts) + 2 * counts[0, 1] + 8 * counts[1, 0]) / counts.sum()


def precision_at(actual, scores, sample_weight, share):
    """Read the precision off scikit-learn's ROC curve, whose straight stretches are the ties."""
    if scores.ndim == 2:
        return np.mean([precision_at(actual == k, scores[:, k], sample_weight, share) for k in range(scores.shape[1])])
    false_rate, true_rate, _ = metrics.roc_curve(actual, scores, sample_weight=sample_weight)
    base = np.average(actual, weights=sample_weight)
    return np.interp(share, base * true_rate + (1 - base) * false_rate, base * true_rate) / share


ORACLES = {
    "error": metrics.zero_one_loss,
    "balanced_error": lambda *given, **weights: 1 - metrics.balanced_accuracy_score(*given, **weights),
    "f1": lambda y, predicted, **weights: metrics.f1_score(
        y, predicted, average="binary" if y.max() == 1 else "macro", **weights
    ),
    "cost": cost,
    "roc_auc": lambda *given, **weights: metrics.roc_auc_score(*given, multi_class="ovr", **weights),
    "average_precision": metrics.average_precision_score,
    "log_loss": metrics.log_loss,
    "brier": metrics.brier_score_loss,
    "rmse": metrics.root_mean_squared_error,
    "mae": metrics.mean_absolute_error,
    "r2": metrics.r2_score,
    "poisson_deviance": metrics.mean_poisson_deviance,
    "gamma_deviance": metrics.mean_gamma_deviance,
    **{f"tweedie_deviance(power={p})": partial(metrics.mean_tweedie_deviance, power=p) for p in (0, 1.5, 3)},
    **{f"pinball(quantile={q})": partial(metrics.mean_pinball_loss, alpha=q) for q in (0.1, 0.9)},
    "precision_at(share=0.2)": partial(precision_at, share=0.2),
}
ALL = {name: built_in(name) for name in (*METRICS, *ORACLES)}


@pytest.fixture(
    params=[
        (name, n_classes, weighted)
        for name, metric in ALL.items()
        for n_classes, weighted in product((2, 3) if metric.task is Task.CLASSIFICATION else (0,), (False, True))
    ],
    ids=str,
)
def case(request):
    """A metric, its scoring, and a fair model's predictions. Scores have ties, and the weights sum to less than one."""
    name, n_classes, weighted = request.param
    rng = np.random.default_rng(0)
    weights = 1e-4 * rng.lognormal(size=ROWS) if weighted else None
    metric = ALL[name]
    requested = name if metric.on_request else None
    if not n_classes:
        actual = rng.lognormal(size=ROWS)
        predicted = actual * rng.uniform(0.5, 1.5, ROWS)
        if (metric.tweedie_power or 0) < 2:
            actual[::7] = 0
        return metric, Scoring((), requested=requested), PredictionArrays(actual, predicted, weights=weights)
    actual = np.minimum(rng.geometric(0.75, ROWS), n_classes) - 1
    votes = rng.integers(1, 9, (ROWS, n_classes)) + 3 * np.eye(n_classes)[actual]
    predictions = PredictionArrays(actual, votes.argmax(axis=1), votes / votes.sum(axis=1)[:, None], True, weights)
    scoring = Scoring(tuple("abc"[:n_classes]), "b" if n_classes == 2 else None, COSTS, requested=requested)
    return metric, scoring, predictions


def test_the_value_is_scikit_learns(case):
    metric, scoring, predictions = case
    if predictions.weights is not None:
        predictions.weights[::10] = 0
    output = predictions.predicted
    if metric.needs != "predictions":
        output = predictions.ranking if scoring.positive is None else predictions.ranking[:, 1]
    expected = ORACLES[metric.name](predictions.actual, output, sample_weight=predictions.weights)
    assert scoring.value(metric.name, predictions) == pytest.approx(expected, rel=1e-12)
    assert scoring.measure(predictions)[metric.name] == pytest.approx(expected, rel=1e-12)


def test_sums_over_batches_give_each_cells_value(case):
    metric, scoring, predictions = case
    sums = metric.sums(predictions, scoring.class_info, FINE_BINS)
    cells = np.arange(ROWS) % 2
    totals = np.zeros((2, sums.size))
    for batch in np.array_split(np.arange(ROWS), 7):
        sums.add(totals, cells[batch], predictions[batch])
    for cell, weight in enumerate(np.bincount(cells, predictions.weights)):
        whole = scoring.value(metric.name, predictions[cells == cell])
        assert sums.value(totals[cell], weight) == pytest.approx(whole, rel=1e-12)


def test_no_constant_beats_the_baseline(case):
    metric, scoring, predictions = case
    actual = predictions.actual
    weights = np.ones(ROWS) if predictions.weights is None else predictions.weights

    def merit(value, shares=None):
        ranking = None if shares is None else np.tile(shares, (ROWS, 1))
        constant = replace(predictions, predicted=np.full(ROWS, value), ranking=ranking)
        return scoring.value(metric.name, constant) * (1 if metric.higher_is_better else -1)

    if scoring.classes:
        shares = np.bincount(actual, weights) / weights.sum()
        code = metric.baseline_class(scoring.class_info, shares)
        baseline = merit(shares.argmax() if code is None else code, shares)
        rivals = [merit(code, 0.9 * shares + 0.1 * certain) for code, certain in enumerate(np.eye(len(shares)))]
    else:
        centre = np.average(actual, weights=weights)
        if metric.baseline_quantile is not None:
            centre = np.quantile(actual, metric.baseline_quantile, weights=weights, method="inverted_cdf")
        baseline = merit(centre)
        rivals = [merit(centre * factor) for factor in (0.5, 0.95, 1.05, 2)]
    assert baseline >= max(rivals) - 1e-12


def test_perfect_predictions_reach_the_good_end_of_the_range_and_the_worst_stay_in_it(case):
    metric, scoring, predictions = case
    actual = predictions.actual
    if scoring.classes:
        certain = np.eye(len(scoring.classes))
        codes = actual, (actual + 1) % len(certain)
        perfect, worst = (replace(predictions, predicted=code, ranking=certain[code]) for code in codes)
    else:
        perfect, worst = (replace(predictions, predicted=actual * factor) for factor in (1, 1e6))
    values = [scoring.value(metric.name, model) for model in (perfect, predictions, worst)]
    low, high = metric.score_range(scoring.class_info)
    assert values == sorted(values, reverse=metric.higher_is_better) and len(set(values)) == 3
    best = high if metric.higher_is_better else low
    if metric.top_share:  # a class may be too rare to fill the top rows
        shares = np.bincount(actual, predictions.weights) / np.bincount(actual, predictions.weights).sum()
        best = np.minimum(1, shares[scoring.class_info.ranked] / metric.top_share).mean()
    assert values[0] == pytest.approx(best, abs=1e-12)
    assert low - 1e-12 <= values[2] <= high + 1e-12


def test_precision_at_is_the_share_of_positives_among_the_top_rows():
    rng = np.random.default_rng(0)
    scores = rng.random(ROWS)
    actual = (rng.random(ROWS) < scores / 2).astype(int)
    predictions = PredictionArrays(actual, actual, np.column_stack([1 - scores, scores]), True)
    expected = actual[np.argsort(-scores)[: ROWS // 10]].mean()
    assert Scoring(("a", "b"), "b").value("precision_at(0.1)", predictions) == pytest.approx(expected)


@pytest.mark.parametrize("name", ["poisson_deviance", "gamma_deviance", "tweedie_deviance(1.5)"])
@pytest.mark.parametrize("prediction", [0.0, -1.0])
def test_a_deviance_is_undefined_unless_predictions_are_above_zero(name, prediction):
    assert np.isnan(Scoring(()).value(name, PredictionArrays(np.ones(2), np.array([1, prediction]))))


@pytest.mark.parametrize("given", [{"name": "pinball", "quantile": 0.90}, "pinball(.9)", "pinball (quantile = 0.9)"])
def test_each_way_to_give_a_parameter_names_one_metric(given):
    config = parse({"data": {"path": "t", "target": "y"}, "metric": given})
    assert built_in(config.metric).name == "pinball(quantile=0.9)"


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ("pinball", "takes one parameter, `quantile`"),
        ({"name": "pinball", "quantile": 90}, "must be between 0 and 1"),
        ({"name": "pinball", "alpha": 0.9}, "takes one parameter, `quantile`"),
        ({"name": "tweedie_deviance", "power": 0.5}, "must be 0, or from 1"),
        ({"name": "f1", "beta": 2}, "f1 takes no parameter"),
        ({"quantile": 0.9}, "a mapping such as"),
    ],
)
def test_a_wrong_parameter_is_refused(given, message):
    with pytest.raises(InputError, match=message):
        check_metric(parse({"data": {"path": "t", "target": "y"}, "metric": given}).metric, None, has_costs=False)


def test_checking_a_metric_loads_no_heavy_library():
    heavy = {"pandas", "scipy", "sklearn", "numba"}
    code = f"import sys, mcpbench.metrics.names; print(sorted({heavy} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "[]\n"
