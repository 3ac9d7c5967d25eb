"""Metrics that are added by the recipe in docs/architecture.md, in a run and in a streamed comparison."""

import math
from functools import partial

import numpy as np
import pytest
from scipy.special import xlogy
from sklearn import metrics

import mcpbench
from mcpbench import InputError
from mcpbench.metrics.catalog import METRICS, add_metric
from mcpbench.metrics.metric import BuiltInMetric, ConfusionMetric, MeanLoss, RankingMetric
from mcpbench.task import Task
from mcpbench.trained import scoring
from tests.trained.tables import gap, predictions


def pinball_losses(actual, predicted):
    return np.maximum(0.9 * (actual - predicted), 0.1 * (predicted - actual))


def poisson_deviances(actual, predicted):
    return 2 * (xlogy(actual, actual / predicted) - actual + predicted)


def weighted_misses(actual, predicted):
    return (actual != predicted) * (1 + 4 * actual)


def matthews(counts):
    rows = counts.actual.sum()
    spread = math.sqrt((rows**2 - counts.actual @ counts.actual) * (rows**2 - counts.predicted @ counts.predicted))
    return (counts.correct.sum() * rows - counts.actual @ counts.predicted) / spread if spread else 0.0


def youden(counts):
    return np.max(
        counts.positives.cumsum() / counts.positives.sum() - counts.negatives.cumsum() / counts.negatives.sum()
    )


def youden_oracle(actual, scores):
    false_rate, true_rate, _ = metrics.roc_curve(actual, scores)
    return np.max(true_rate - false_rate)


NEW = [
    MeanLoss("q90", "pinball loss", Task.REGRESSION, False, loss=pinball_losses, baseline_quantile=0.9),
    MeanLoss("deviance", "Poisson deviance", Task.REGRESSION, False, loss=poisson_deviances),
    MeanLoss("misses", "weighted misses", Task.CLASSIFICATION, False, loss=weighted_misses, baseline="cheapest"),
    ConfusionMetric("matthews", "Matthews correlation", Task.CLASSIFICATION, True, formula=matthews),
    RankingMetric("youden", "Youden's J", Task.CLASSIFICATION, True, formula=youden, fraction=True),
]
ORACLES = {
    "q90": partial(metrics.mean_pinball_loss, alpha=0.9),
    "deviance": metrics.mean_poisson_deviance,
    "misses": lambda y, predicted: (
        metrics.zero_one_loss(y, predicted, normalize=False, sample_weight=1 + 4 * y) / len(y)
    ),
    "matthews": metrics.matthews_corrcoef,
    "youden": youden_oracle,
}


@pytest.fixture(autouse=True)
def added():
    for metric in NEW:
        add_metric(metric)
    yield
    for metric in NEW:
        del METRICS[metric.name]


@pytest.fixture(scope="module")
def table():
    table = predictions(2000)
    return table.assign(amount=np.exp(table.amount / 8) * table.good)


@pytest.mark.parametrize("metric", NEW, ids=lambda metric: metric.name)
def test_a_streamed_comparison_uses_it(monkeypatch, table, metric):
    monkeypatch.setattr(scoring, "WHOLE_ROWS", 1000)
    target = "y" if metric.task is Task.CLASSIFICATION else "amount"
    result = mcpbench.compare(table, target=target, predictions=["good", "poor"], metric=metric.name, segments="region")
    outputs = table[["good", "poor"]]
    if target == "y" and metric.needs == "predictions":
        outputs = (outputs > 0.5).astype(int)
    expected = {name: ORACLES[metric.name](table[target], outputs[name]) for name in outputs}
    assert result.summary["details"]["models"]["by_sums"]
    assert result.summary["means"] == pytest.approx(expected, rel=1e-3 if metric.needs == "ranking" else 1e-10)
    assert gap(result)["low"] < abs(expected["good"] - expected["poor"]) < gap(result)["high"] < math.inf
    if metric.name == "q90":
        constant = np.full(len(table), np.quantile(table.amount, 0.9, method="inverted_cdf"))
        assert result.summary["baseline"] == pytest.approx(ORACLES["q90"](table.amount, constant))
    if metric.name == "misses":  # the cheapest class is the rarer one
        assert result.summary["baseline"] == pytest.approx(1 - table.y.mean())


@pytest.mark.parametrize("whole_rows", [1000, 5000])
def test_where_it_is_undefined_it_is_refused_or_left_out(monkeypatch, table, whole_rows):
    monkeypatch.setattr(scoring, "WHOLE_ROWS", whole_rows)
    compare = partial(mcpbench.compare, table.assign(poor=table.poor - 0.5), target="amount", predictions="good,poor")
    with pytest.raises(InputError, match="deviance is undefined"):
        compare(metric="deviance")
    assert "poor" not in compare(metric="mae").summary["details"]["metrics"].get("deviance", {})


@pytest.mark.parametrize(("name", "target"), [("q90", "amount"), ("matthews", "y")])
def test_a_run_uses_it(run, table, name, target):
    tree = f"sklearn.tree.DecisionTree{'Classifier' if target == 'y' else 'Regressor'}"
    algorithms = {f"depth{depth}": {"estimator": tree, "params": {"max_depth": depth}} for depth in (1, 4)}
    settings = {"blocks": 2, "curves": False, "folds": 2, "race": False, "feature_tests": False}
    result = run(table[[target, "good"]], target=target, algorithms=algorithms, metric=name, **settings)
    folds = result.predictions().groupby(["algorithm", "fold"])
    expected = {key: ORACLES[name](rows.actual, rows.predicted) for key, rows in folds}
    scores = result.tables["final"].query("metric == @name")
    assert len(expected) == 4
    assert dict(scores.set_index(["algorithm", "test"]).value) == pytest.approx(expected)
    assert result.summary["metric"] == name and math.isfinite(gap(result)["low"])
    assert name in result._repr_html_() or METRICS[name].label in result._repr_html_()


def test_a_definition_that_could_not_be_streamed_is_refused():
    class InMemoryOnly(BuiltInMetric):
        def value(self, given):
            return np.median(given.predictions.predicted - given.predictions.actual)

    with pytest.raises(TypeError, match="sums"):
        InMemoryOnly("new", "new", Task.REGRESSION, False)
