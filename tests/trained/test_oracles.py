"""`compare` against McNemar's and DeLong's tests, scikit-learn's metrics, and equal models."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import metrics
from statsmodels.regression.linear_model import OLS
from statsmodels.stats.contingency_tables import mcnemar

import mcpbench
from mcpbench.metrics.measure import PredictionArrays, Scoring
from mcpbench.metrics.subsets import SubsetScorer
from mcpbench.stats.intervals.fixed_models import on_rows
from mcpbench.stats.race import Race
from mcpbench.stats.rules import Rules
from mcpbench.trained import scoring
from mcpbench.trained.judge import model_scores
from mcpbench.verdict.decide import decide
from mcpbench.verdict.from_folds import model_evidence
from tests.support.marks import slow_except
from tests.trained.tables import gap, predictions


def scored(actual, predicted, groups=None):
    found = {name: PredictionArrays(actual, one) for name, one in predicted.items()}
    compared = SubsetScorer(Scoring(("0", "1"), "1"), "error", found, groups, False, pd.DataFrame(), np.arange(2), True)
    return compared.score(np.arange(len(actual)))


@pytest.mark.parametrize("alpha", slow_except([0.05, 0.01], 0.05))
def test_a_gap_in_errors_is_shown_just_when_the_exact_mcnemar_test_rejects(alpha):
    rows = np.arange(2000)
    counts = [(a, b) for a in range(16) for b in range(16)] + [(a, 200) for a in range(140, 260, 2)]
    for a, b in counts:
        wrong = {"a": (rows < a).astype(int), "b": (rows >= len(rows) - b).astype(int)}
        _, low, high, _ = on_rows([scored(np.zeros_like(rows), wrong).part("a", "b")], alpha)
        assert (low > 0 or high < 0) == (mcnemar([[0, a], [b, 0]], exact=True).pvalue < alpha), (a, b)
        assert low < (a - b) / len(rows) < high


@pytest.mark.parametrize(("only_a", "proven"), [(5, False), (6, True)])
def test_few_disagreements_prove_what_the_sign_test_does(only_a, proven):
    y = np.arange(500) % 2
    table = pd.DataFrame({"y": y, "a": y ^ (np.arange(500) < only_a), "b": y})
    assert mcpbench.compare(table, target="y", predictions=["a", "b"]).summary["recommendation"]["proven"] is proven


def test_the_interval_of_a_gap_in_auc_is_delongs():
    table = predictions(2000).round({"good": 2, "poor": 2})  # with ties
    events, others = table[table.y == 1], table[table.y == 0]
    wins = [np.sign(events[name].to_numpy()[:, None] - others[name].to_numpy()) / 2 + 0.5 for name in ("good", "poor")]
    lead = wins[0] - wins[1]
    error = np.sqrt(lead.mean(axis=1).var(ddof=1) / len(events) + lead.mean(axis=0).var(ddof=1) / len(others))
    found = gap(mcpbench.compare(table, target="y", predictions=["good", "poor"], metric="roc_auc"))
    assert found["gap"] == pytest.approx(lead.mean(), rel=1e-10)
    assert found["high"] - found["gap"] == pytest.approx(stats.norm.isf(0.025) * error, rel=0.01)  # a t for the z


def test_equal_groups_give_the_cluster_robust_interval():
    table = predictions().assign(customer=np.arange(3000) % 300)
    table["poor"] += np.random.default_rng(0).normal(size=300)[table.customer]
    lead = (table.poor - table.amount).abs() - (table.good - table.amount).abs()
    fit = OLS(lead, np.ones(len(lead))).fit(cov_type="cluster", cov_kwds={"groups": table.customer}, use_t=True)
    found = gap(mcpbench.compare(table, target="amount", predictions="good,poor", metric="mae", group="customer"))
    assert found["high"] - found["gap"] == pytest.approx(np.ptp(fit.conf_int().to_numpy()) / 2, rel=0.002)


def test_weighted_scores_are_scikit_learns():
    table = predictions()
    result = mcpbench.compare(table, target="y", predictions=["good", "poor"], weight="exposure")
    y, p, weights = table.y, table.good, {"sample_weight": table.exposure}
    expected = {
        "error": metrics.zero_one_loss(y, p > 0.5, **weights),
        "f1": metrics.f1_score(y, p > 0.5, **weights),
        "roc_auc": metrics.roc_auc_score(y, p, **weights),
        "average_precision": metrics.average_precision_score(y, p, **weights),
        "log_loss": metrics.log_loss(y, p, **weights),
        "brier": metrics.brier_score_loss(y, p, **weights),
    }
    assert {name: result.summary["details"]["metrics"][name]["good"] for name in expected} == pytest.approx(expected)


@pytest.mark.parametrize(
    ("models", "flips", "group_rows"), slow_except([(2, 0.2, 1), (2, 0.01, 1), (8, 0.05, 1), (2, 0.2, 10)], (2, 0.2, 1))
)
def test_equal_models_seldom_have_a_winner(models, flips, group_rows):
    rng, draws, winners = np.random.default_rng(0), 500, 0
    units, rules = np.arange(400) // group_rows, Rules(False, 0.05)
    for _ in range(draws):
        wrong = {str(index): (rng.random(400) < flips)[units].astype(int) for index in range(models)}
        found = scored(np.zeros(400, int), wrong, units if group_rows > 1 else None)
        winners += decide(model_evidence(Race(model_scores([found], rules), rules)), rules)["proven"]
    assert winners <= stats.binom.isf(0.01, draws, 0.05)


def test_sorting_the_table_does_not_narrow_the_interval():
    table = predictions(2000).round({"good": 0, "twin": 0}).astype({"good": int, "twin": int})
    found = [
        gap(mcpbench.compare(rows, target="y", predictions="good,twin", metric="f1"))
        for rows in (table, table.sort_values(["y", "good", "twin"]))
    ]
    assert found[1]["gap"] - found[1]["low"] == pytest.approx(found[0]["gap"] - found[0]["low"], rel=0.4)


@pytest.mark.parametrize("metric", slow_except(["balanced_error", "f1", "roc_auc"], "f1"))
def test_three_rows_of_a_class_prove_neither_a_winner_nor_a_margin(metric):
    y = np.arange(1000) < 3
    table = pd.DataFrame({"y": y, "a": 0.1 + 0.8 * y, "b": 0.1, "c": 0.2 + 0.6 * y})
    for pair in ("a,b", "a,c"):
        result = mcpbench.compare(table, target="y", predictions=pair, metric=metric, margin=0.001)
        assert gap(result)["status"] == "undecided" and not result.summary["recommendation"]["proven"]


@pytest.mark.parametrize("whole_rows", [scoring.WHOLE_ROWS, 100])
def test_one_wild_prediction_does_not_save_a_worse_champion(monkeypatch, whole_rows):
    monkeypatch.setattr(scoring, "WHOLE_ROWS", whole_rows)
    y, small, large = np.random.default_rng(0).normal(size=(3, 2000))
    table = pd.DataFrame({"y": y, "a": y + small / 2, "b": np.append(1e4, (y + large)[1:])})
    result = mcpbench.compare(table, target="y", predictions="a,b", champion="b")
    assert result.summary["gate"]["beaten_by"] == ["a"] and list(result.summary["means"]) == ["a", "b"]
    assert 0 < gap(result)["low"] < 0.5
