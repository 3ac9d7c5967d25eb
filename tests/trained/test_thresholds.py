"""Thresholds and costs in `compare`, against scikit-learn's metrics on the rows that are judged."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit
from sklearn import metrics
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.pipeline import make_pipeline

import mcpbench
from mcpbench import seeds
from mcpbench.algorithms.for_metric.outputs import ClassRule
from mcpbench.export.table_model import TableModel
from mcpbench.metrics.arrays import PredictionArrays
from mcpbench.metrics.catalog import COST
from mcpbench.metrics.measure import Scoring
from mcpbench.metrics.subsets import SubsetScorer
from mcpbench.portable.rules import Threshold
from mcpbench.sources.scan import scan
from mcpbench.stats.rules import Rules
from mcpbench.trained import scoring, stream, threshold_rows, thresholds
from mcpbench.trained.judge import model_scores
from mcpbench.trained.model_outputs import has_own_rule
from mcpbench.utils.shuffle import uniform
from tests.trained.tables import predictions

COSTS = {1: {0: 9}}
compare = partial(mcpbench.compare, target="y")


@pytest.fixture(scope="module")
def table():
    table = predictions()
    return table.assign(margin=30 * logit(table.good) + 7, label=(table.good > 0.5) * 1)


def judged(table):
    return table[uniform(np.arange(len(table)), seeds.key(0, "threshold")) >= 1 / 3]


def cost(actual, predicted, sample_weight=None):
    return np.average(np.where(actual == 1, 9, 1) * (actual != predicted), weights=sample_weight)


def cuts(result):
    return {name: own["threshold"] for name, own in result.summary["tuning"].items()}


def codes(result):
    return [warning["code"] for warning in result.summary["warnings"]]


@pytest.mark.parametrize(
    ("settings", "oracle"),
    [
        ({"costs": COSTS, "weight": "exposure"}, cost),
        ({"metric": "f1"}, metrics.f1_score),
        (
            {"metric": "balanced_error"},
            lambda *given, **rest: 1 - metrics.balanced_accuracy_score(*given, **rest),
        ),
    ],
)
def test_every_model_is_judged_only_on_rows_that_chose_no_threshold(table, settings, oracle):
    result = compare(table, predictions=["good", "margin", "label"], **settings)
    summary, rest, chosen = result.summary, judged(table), cuts(result)
    weights = rest.exposure if "weight" in settings else None
    predicted = {"label": rest.label, **{name: (rest[name] > chosen[name]) * 1 for name in ("good", "margin")}}
    assert summary["means"] == pytest.approx(
        {name: oracle(rest.y, own, sample_weight=weights) for name, own in predicted.items()}
    )
    assert summary["details"]["data"]["rows"] == len(rest) == 3000 - summary["details"]["models"]["threshold_rows"]
    assert chosen["label"] is None and result.best != "label"
    assert [summary["tuning"][name]["on_margins"] for name in ("good", "margin")] == [False, True]

    other_targets = table.assign(y=table.y.mask(table.index.isin(rest.index[::5]), 1))
    assert cuts(compare(other_targets, predictions=["good", "margin"], **settings))["good"] == chosen["good"]


def test_with_time_the_earliest_rows_choose_and_the_periods_are_of_the_others(table):
    result = compare(table, predictions=["good", "poor"], costs=COSTS, time="day", periods=4, segments=["region"])
    spent = result.summary["details"]["models"]["threshold_rows"]
    ordered = table.sort_values("day")
    early, later = ordered[:spent], ordered[spent:]
    assert spent == pytest.approx(1000, abs=20) and early.day.max() < later.day.min()
    assert sum(row["rows"] for row in result.summary["details"]["segments"]) == len(later)
    assert result.summary["means"]["good"] == pytest.approx(cost(later.y, later.good > cuts(result)["good"]), rel=0.01)
    assert "rows_dropped" not in codes(result)


def test_groups_are_set_aside_whole_and_batches_change_nothing(table, monkeypatch):
    table = table.assign(customer=table.index // 20, poor=table.poor.mask(table.index % 17 == 0))
    settings = {"predictions": ["good", "poor"], "metric": "f1", "group": "customer", "weight": "exposure"}
    whole = compare(table, **settings)
    assert whole.summary["details"]["models"]["threshold_rows"] % 20 == 0
    monkeypatch.setattr(stream, "scan", partial(scan, batch_rows=170))
    monkeypatch.setattr(scoring, "WHOLE_ROWS", 500)
    streamed = compare(table, **settings)
    assert cuts(streamed) == cuts(whole) and streamed.summary["means"] == pytest.approx(whole.summary["means"])


def test_a_long_table_is_judged_on_nearly_all_its_rows(monkeypatch):
    monkeypatch.setattr(threshold_rows, "ENOUGH_ROWS", 2000)
    monkeypatch.setattr(thresholds, "ENOUGH_ROWS", 2000)  # so that the common class is sampled
    result = compare(long := predictions(40_000), predictions=["good", "poor"], costs=COSTS)
    assert result.summary["details"]["models"]["threshold_rows"] == pytest.approx(1000 / long.y.mean(), rel=0.1)
    assert cuts(result)["good"] == pytest.approx(0.1, abs=0.03)


def test_with_too_few_of_a_class_the_probabilities_are_taken_as_calibrated(table):
    few = table.drop(table.index[table.y == 1][12:])
    result = compare(few, predictions=["good", "poor"], costs=COSTS)
    assert cuts(result) == pytest.approx({"good": 0.1, "poor": 0.1}, abs=0.01)
    assert result.summary["details"]["data"]["rows"] == len(few) and "no_threshold_rows" in codes(result)
    with pytest.raises(mcpbench.InputError, match=r"'margin' are not probabilities.*--threshold"):
        compare(few, predictions=["good", "margin"], costs=COSTS)


def test_a_fixed_threshold_holds_for_probabilities_on_all_rows(table):
    result = compare(table, predictions=["good", "label"], threshold=0.2, costs=COSTS)
    assert result.summary["means"] == pytest.approx(
        {"good": cost(table.y, table.good > 0.2), "label": cost(table.y, table.label)}
    )
    assert result.summary["tuning"]["good"]["chosen"] is False
    with pytest.raises(mcpbench.InputError, match=r"--threshold 0\.2 would have no effect"):
        compare(table.assign(other=-table.label + 1), predictions=["label", "other"], threshold=0.2)
    with pytest.raises(mcpbench.InputError, match="would have no effect"):
        compare(table, predictions=["margin", "amount"], threshold=0.2, metric="roc_auc")


def test_a_fitted_model_keeps_a_threshold_of_its_own(table):
    X = table[["amount"]]
    own = make_pipeline(FixedThresholdClassifier(LogisticRegression(), threshold=0.7)).fit(X, table.y)
    models = {"own": own, "ridge": RidgeClassifier().fit(X, table.y)}
    result, rest = compare(table, models=models, costs=COSTS), judged(table)
    above = models["ridge"].decision_function(rest[["amount"]]) > cuts(result)["ridge"]
    expected = {"own": cost(rest.y, own.predict(rest[["amount"]])), "ridge": cost(rest.y, above)}
    assert result.summary["means"] == pytest.approx(expected)
    plain = compare(table, models={"own": own}, predictions=["label"], costs=COSTS).summary
    assert plain["details"]["data"]["rows"] == 3000 and not plain["tuning"]
    outputs = [None, ClassRule((0, 1), Threshold(1, 0.2))]
    assert [has_own_rule(TableModel(LogisticRegression(), [], [], {}, output)) for output in outputs] == [False, True]


def test_among_more_classes_the_cheapest_is_predicted(table):
    table = table.assign(y=np.digitize(table.amount, [-2, 0]), label=1)
    model = LogisticRegression().fit(table[["good"]], table.y)
    costs = 5 * np.abs(np.subtract.outer(range(3), range(3))) * [[1], [1], [4]]
    listed = {actual: dict(enumerate(row)) for actual, row in enumerate(costs.tolist())}
    summary = compare(table, models={"model": model}, predictions=["label"], costs=listed).summary
    cheapest = (model.predict_proba(table[["good"]]) @ costs).argmin(axis=1)
    assert summary["means"]["model"] == pytest.approx(costs[table.y, cheapest].mean())
    assert summary["baseline"] == pytest.approx(costs[table.y].mean(axis=0).min())
    assert summary["tuning"]["model"]["cheapest_class"]


def test_roc_auc_decides_by_default_if_a_class_is_rare_and_all_give_scores(table):
    rare = table.drop(table.index[table.y == 1][150:]).astype({"label": float})
    summary = compare(rare, predictions=["good", "margin"]).summary
    assert summary["means"]["margin"] == pytest.approx(metrics.roc_auc_score(rare.y, rare.margin))
    assert summary["details"]["data"]["metric_inferred"]
    for other, settings in [("label", {}), ("poor", {"margin": 0.01})]:
        assert compare(rare, predictions=["good", other], **settings).summary["metric"] == "error"


def test_luck_in_a_threshold_does_not_make_one_of_two_equal_models_the_winner():
    """Most rows judge, as in a long table, so the gap between the two thresholds is plain on them."""
    rng, own = np.random.default_rng(0), Scoring(("0", "1"), "1", {"1": {"0": 9}})
    shown = []
    for _ in range(100):
        odds = rng.normal(-2.5, 1.5, 20_500)
        actual, found, regrets = (rng.random(len(odds)) < expit(odds)).astype(int), {}, {}
        for name in "ab":
            scores = np.tile(odds + rng.normal(0, 0.5, len(odds)), (2, 1)).T
            choosing = PredictionArrays(actual, actual, scores)[:500]
            value, regrets[name] = thresholds.choose_on(COST, own.class_info, choosing, None)
            found[name] = PredictionArrays(actual, Threshold(1, value)(scores))[500:]
        scorer = SubsetScorer(own, "cost", found, None, False, pd.DataFrame(), np.arange(2), True)
        periods = [scorer.score(np.arange(20_000))]
        leads = [model_scores(periods, Rules(False), None, given).interval("a", "b", 0.05) for given in (regrets, {})]
        shown.append([not lead.low <= 0 <= lead.high for lead in leads])
    allowed_for, ignored = np.mean(shown, axis=0)
    assert allowed_for <= 0.05 + 2 * np.sqrt(0.05 * 0.95 / len(shown)) < ignored
