"""A table that is streamed, against the same table scored whole."""

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

import mcpbench
from mcpbench.metrics.arrays import PredictionArrays
from mcpbench.metrics.binned import BinnedSums, bin_edges
from mcpbench.metrics.catalog import METRICS, ROC_AUC
from mcpbench.task import Task
from mcpbench.trained import scoring
from tests.support.marks import slow_except
from tests.trained.tables import gap, predictions

PAIR = ["good", "poor"]


@pytest.fixture(scope="module")
def table():
    table = predictions(8000)
    table.loc[::50, "poor"] = np.nan
    return table


def both_ways(monkeypatch, table, **settings):
    whole = mcpbench.compare(table, predictions=PAIR, **settings)
    monkeypatch.setattr(scoring, "WHOLE_ROWS", 1000)
    streamed = mcpbench.compare(table, predictions=PAIR, **settings)
    assert [one.summary["details"]["models"]["by_sums"] for one in (whole, streamed)] == [False, True]
    return whole, streamed


@pytest.mark.parametrize("metric", slow_except(METRICS, "f1", "roc_auc", "r2"))
def test_streaming_gives_the_same_scores_and_like_intervals(monkeypatch, table, metric):
    target = "amount" if METRICS[metric].task is Task.REGRESSION else "y"
    if METRICS[metric].tweedie_power:
        table = table.assign(amount=np.exp(table.amount))
    costs = {1: {0: 4}} if METRICS[metric].needs_costs else None
    whole, streamed = both_ways(monkeypatch, table, target=target, metric=metric, weight="exposure", costs=costs)
    close = 1e-3 if METRICS[metric].needs == "ranking" else 1e-12
    assert streamed.summary["means"] == pytest.approx(whole.summary["means"], abs=close)
    # An error from 40 slices is itself uncertain by a ninth.
    assert gap(streamed)["high"] - gap(streamed)["low"] == pytest.approx(
        gap(whole)["high"] - gap(whole)["low"], rel=0.5
    )
    lacking = [one.summary["details"]["models"]["lacking"]["poor"] for one in (whole, streamed)]
    assert lacking[0] == lacking[1] and (lacking[0] == 160 or METRICS[metric].tunes_threshold)
    assert streamed.summary["tuning"] == whole.summary["tuning"]
    assert streamed.summary["calibration"] == whole.summary["calibration"]


def test_segments_and_periods_agree_when_they_take_several_passes(monkeypatch, table):
    monkeypatch.setattr(scoring, "MOST_SUMS", 400)
    settings = {"time": "day", "periods": "1 month", "segments": ["region"], "group": "customer"}
    whole, streamed = both_ways(monkeypatch, table, target="y", metric="brier", **settings)
    assert streamed.summary["means"] == pytest.approx(whole.summary["means"])
    ends = [
        [row[end] for row in [gap(one), *one.summary["details"]["segments"]] for end in ("low", "high")]
        for one in (whole, streamed)
    ]
    assert len(ends[0]) == 6 and ends[1] == pytest.approx(ends[0], rel=5e-3)  # a jackknife against its formula


@pytest.mark.slow
def test_a_sorted_table_is_binned_as_finely_as_any(monkeypatch):
    table = predictions(200_000).sort_values("good")
    monkeypatch.setattr(scoring, "WHOLE_ROWS", 1000)
    means = mcpbench.compare(table, target="y", predictions=PAIR, metric="roc_auc").summary["means"]
    assert means == pytest.approx({name: roc_auc_score(table.y, table[name]) for name in PAIR}, abs=1e-5)


@pytest.mark.parametrize("power", [1, 30])
def test_the_kernel_counts_as_a_search_does(power):
    rng = np.random.default_rng(0)
    scores, actual = np.round(rng.normal(size=5000), 2) ** power * rng.choice([-1, 1], 5000), rng.integers(2, size=5000)
    edges = bin_edges(scores[:1000], actual[:1000] == 1, 64)
    sums, cells = BinnedSums(ROC_AUC.formula, {1: edges}), rng.integers(3, size=5000)
    totals, expected = np.zeros((3, sums.size)), np.zeros((3, 2, len(edges) + 1))
    sums.add(totals, cells, PredictionArrays(actual, actual, np.column_stack([-scores, scores])))
    np.add.at(expected, (cells, actual, np.searchsorted(edges, scores, side="right")), 1)
    assert (totals == expected.reshape(3, -1)).all()


def test_probabilities_of_the_other_class_are_refused_in_a_sorted_table(monkeypatch):
    table = predictions(200_000).sort_values("y").assign(poor=lambda table: 1 - table.poor)
    monkeypatch.setattr(scoring, "WHOLE_ROWS", 1000)
    with pytest.raises(mcpbench.InputError, match="'poor' are lower"):
        mcpbench.compare(table, target="y", predictions=PAIR)
