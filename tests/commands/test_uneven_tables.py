"""Whole comparisons on tables where a few groups or periods hold most of the rows."""

import numpy as np
import pandas as pd
import pytest

import mcpbench
from mcpbench.trained import scoring
from tests.report.cases import verdict_lines as verdict
from tests.support.estimators import Centroid, Costly

ONE_COLUMN_EACH = {name: {"estimator": "linear", "include": [name]} for name in "ab"}


def lucky_groups(share, seed=0, rows=2000):
    """Two equal predictors of y, each with its own noise in each group. One group holds that share of the rows."""
    rng = np.random.default_rng(seed)
    group = np.maximum(np.arange(rows) - int(share * rows), -1) // 5 + 1
    signal = rng.normal(size=rows)
    noisy = {name: signal + rng.normal(size=rows) * rng.uniform(0.2, 1.5, rows)[group] for name in "ab"}
    return pd.DataFrame({"y": signal, "customer": group, **noisy})


def assert_too_few_units(result, worth):
    headline, *rest = verdict(result.summary)
    assert not result.summary["recommendation"]["proven"]
    assert headline.startswith("Too close to call")
    assert any(f"worth only {worth} independent units" in line for line in rest)
    assert "few_units" in [warning["code"] for warning in result.summary["warnings"]]


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize(("share", "worth"), [(0.5, 4.0), (0.9, 1.2)])
def test_compare_proves_nothing_from_one_dominant_group(monkeypatch, share, worth, streamed):
    monkeypatch.setattr(scoring, "WHOLE_ROWS", 500 if streamed else 5000)
    result = mcpbench.compare(lucky_groups(share), target="y", predictions=["a", "b"], group="customer", metric="mae")
    assert result.summary["details"]["models"]["by_sums"] == streamed
    assert_too_few_units(result, worth)


def test_a_run_proves_nothing_from_one_dominant_group(run):
    result = run(lucky_groups(0.9), target="y", group="customer", algorithms=ONE_COLUMN_EACH, feature_tests=False)
    assert_too_few_units(result, 1.2)
    assert {row["test_sets"] for row in result.summary["verdict"]["leaderboard"]} == {result.summary["final"]["folds"]}


@pytest.mark.parametrize("streamed", [False, True])
def test_a_group_that_holds_most_of_one_class_proves_nothing_about_ranking(monkeypatch, streamed):
    monkeypatch.setattr(scoring, "WHOLE_ROWS", 500 if streamed else 5000)
    rng = np.random.default_rng(0)
    rows = np.arange(2000)
    y = (rows < 100).astype(int)
    table = pd.DataFrame({"y": y, "customer": np.maximum(rows, 89), "a": rng.normal(3 * y), "b": rng.normal(y)})
    result = mcpbench.compare(table, target="y", predictions=["a", "b"], group="customer", metric="roc_auc")
    assert_too_few_units(result, 1.2)


def test_tiny_periods_do_not_outvote_one_that_holds_nearly_all_the_rows():
    rng = np.random.default_rng(0)
    day = np.where(np.arange(4000) < 3800, 0, rng.integers(1, 12, 4000))
    errors = {"usual": np.where(day == 0, 1, 3), "rare": np.where(day == 0, 2, 1)}
    table = pd.DataFrame({"day": day, "y": (y := rng.normal(0, 9, 4000))})
    table = table.assign(**{name: y + rng.normal(0, spread) for name, spread in errors.items()})
    result = mcpbench.compare(table, target="y", predictions=list(errors), time="day", metric="mae")
    assert result.recommended == "usual"
    assert result.summary["details"]["metrics"]["mae"] == pytest.approx(result.summary["means"])
    assert_too_few_units(result, 1.2)


def test_no_verdict_rests_on_the_few_rows_before_a_time_that_holds_the_rest(run):
    table = lucky_groups(0).assign(day=np.minimum(np.arange(2000), 100))
    with pytest.raises(mcpbench.InputError, match=r"too uneven for blocks, and for folds.*'day'"):
        run(table, target="y", time="day", algorithms=ONE_COLUMN_EACH, feature_tests=False)


def test_groups_that_recur_in_every_period_of_a_backtest_count_once(run):
    """The periods' gaps hardly vary, as each has the same groups with the same luck."""
    rng = np.random.default_rng(0)
    customer = np.arange(12_000) % 12
    y = rng.normal(size=len(customer))
    noise = {"a": rng.uniform(0.1, 2, 12), "b": rng.uniform(0.1, 2, 12)}
    table = pd.DataFrame({"y": y, "customer": customer, "day": np.arange(len(y)) // 12})
    table = table.assign(**{name: y + rng.normal(0, spread[customer]) for name, spread in noise.items()})
    result = run(table, target="y", group="customer", time="day", algorithms=ONE_COLUMN_EACH, feature_tests=False)
    assert not result.summary["recommendation"]["proven"]
    assert "few_units" in [warning["code"] for warning in result.summary["warnings"]]  # about a third are tested


def test_no_interval_leaves_the_range_of_the_metric():
    y = np.arange(400) % 2
    day = np.arange(400) // 200
    table = pd.DataFrame({"y": y, "day": day, "a": np.where(day == 0, y, 1 - y), "b": np.where(day == 0, 0, y)})
    (gap,) = mcpbench.compare(table, target="y", predictions=["a", "b"], time="day").summary["final"]["gaps"]
    assert (gap["low"], gap["high"]) == (-1, 1)


def test_no_interval_of_the_blocks_leaves_the_range_of_the_metric(run, data):
    design = {"blocks": 2, "train_rows": 30, "test_rows": 10, "curves": False}
    settings = {"design": design, "feature_tests": False, "final": False}
    summary = run(data, target="y", algorithms=["linear", "naive_bayes"], **settings).summary
    ends = [row[end] for row in summary["blocks"]["intervals"] for end in ("low", "high")]
    assert min(ends) == 0
    assert max(ends) <= 1


@pytest.mark.parametrize(("leader", "pick"), [(Centroid(delay=0.06), "leader"), (Costly(delay=0.06), "other")])
def test_within_the_margin_the_leader_stays_unless_another_takes_clearly_less_cpu_time(run_on_dask, data, leader, pick):
    design = {"blocks": 2, "train_rows": 100, "test_rows": 100}
    algorithms = {"leader": leader, "other": {"estimator": Centroid(), "include": ["strong"]}}
    settings = {"metric": "log_loss", "margin": 0.1, "design": design, "final": {"folds": 5}, "feature_tests": False}
    summary = run_on_dask(data, target="y", algorithms=algorithms, **settings).summary
    assert summary["final"]["leader"] == "leader"
    assert sorted(summary["recommendation"]["within_margin"]) == ["leader", "other"]
    assert summary["recommended"] == pick
