"""The tests of the blocks at one size, with the faults that users report in similar tools."""

import json
import subprocess
import sys

import numpy as np
import pytest

from mcpbench.errors import InputError
from mcpbench.stats.rules import Rules
from mcpbench.stats.scores import Scores
from tests.stats.tables import LOWER, codes, statuses, summary_of, table

DESIGNS = [(20,), (6, 5)]


def test_small_gaps_are_found_beside_large_block_differences():
    summary = summary_of(table({"a": 0.2, "b": 0.205, "c": 0.21, "d": 0.215}, block=0.03, noise=0.002), LOWER)
    assert set(statuses(summary).values()) == {"better"}
    assert all(row["p"] < 0.05 for row in summary["tukey"])
    assert summary["letters"] == {"a": "a", "b": "b", "c": "c", "d": "d"}
    assert summary["warnings"] == []


@pytest.mark.parametrize("key", ["pairs", "tukey"])
@pytest.mark.parametrize("shape", DESIGNS)
def test_p_is_clipped_at_neither_end(key, shape):
    nil, huge, _ = summary_of(table({"a": 0.1, "b": 0.1, "c": 0.9}, shape), LOWER)[key]
    assert nil["p"] == pytest.approx(1)
    assert 0 < huge["p"] < 1e-8


def test_p_that_underflows_is_not_zero():
    summary = summary_of(table({"a": 0.1, "b": 0.9}, (1000,), noise=1e-6), LOWER)
    assert all(0 < summary[key][0]["p"] < 1e-200 for key in ("pairs", "tukey", "anova"))


@pytest.mark.parametrize("shape", [(1,), (1, 5), (5, 1)])
def test_one_block_is_refused(shape):
    with pytest.raises(InputError, match="at least 2"):
        summary_of(table({"a": 0.1, "b": 0.2}, shape), LOWER)


def test_a_missing_score_is_refused_by_name():
    with pytest.raises(InputError, match="'b'"):
        summary_of(Scores(("a", "b"), np.array([[1, 2], [1, np.nan]])), LOWER)


@pytest.mark.parametrize("shape", DESIGNS)
def test_a_lone_survivor_is_reported_without_tests(shape):
    summary = summary_of(table({"a": 0.1}, shape), LOWER, champion="a", baseline=np.full(shape, 0.5))
    assert summary["anova"] == summary["pairs"] == summary["tukey"] == []
    assert summary["recommended"] == "a"
    assert not summary["recommendation"]["proven"]


@pytest.mark.parametrize("k", [30, 100])
def test_many_algorithms(k):
    summary = summary_of(table({f"m{i:02}": 0.1 + i / 1000 for i in range(k)}), LOWER)
    assert len(summary["pairs"]) == len(summary["tukey"]) == k * (k - 1) // 2
    assert "m00" in summary["best"] and "m10" not in summary["best"]


def test_higher_is_better_with_names_in_reverse_rank_order():
    summary = summary_of(table({"a": 0.7, "b": 0.8, "c": 0.9}), Rules(higher_is_better=True))
    assert summary["best"] == ["c"] == [summary["recommended"]]
    assert [row["algorithm"] for row in summary["blocks"]["intervals"]] == ["c", "b", "a"]
    assert summary["letters"]["c"] == "a"
    assert set(statuses(summary).values()) == {"worse"}


def test_a_margin_beyond_every_interval_makes_all_equivalent():
    summary = summary_of(table({"a": 0.1, "b": 0.11, "c": 0.12}), Rules(False, margin=0.1))
    assert set(statuses(summary).values()) == {"equivalent"}
    assert summary["best"] == summary["recommendation"]["within_margin"] == ["a", "b", "c"]


@pytest.mark.parametrize("shape", DESIGNS)
@pytest.mark.parametrize("block", [0, 0.01])
def test_identical_algorithms_tie_despite_rounding(shape, block):
    a = table({"a": 0.3}, shape, noise=block, block=block).values[0]
    summary = summary_of(Scores(("a", "b"), np.array([a, (a + 7) - 7])), LOWER)
    (pair,) = summary["pairs"]
    assert (pair["diff"], pair["se"], pair["p"], pair["status"]) == (0, 0, 1, "undecided")
    assert summary["best"] == ["a", "b"]
    assert summary["anova"][0]["f"] is None
    assert summary["details"]["advice"] is None
    json.dumps(summary, allow_nan=False)


@pytest.mark.parametrize(
    ("shape", "p", "status"), [((20,), 2**-19, "better"), ((5,), 2**-4, "undecided"), ((7, 6), 2**-5, "better")]
)
def test_a_constant_difference_gets_the_sign_test(shape, p, status):
    a = table({"a": 0.3}, shape).values[0]
    (pair,) = summary_of(Scores(("a", "b"), np.array([a, a + 0.1])), LOWER)["pairs"]
    assert (pair["p"], pair["status"]) == (p, status)
    assert (pair["high"] < 0) == (status == "better")


def test_a_crossed_gap_that_varies_only_by_cell_is_not_taken_as_constant():
    gap = 0.01 + 0.2 * (np.indices((6, 6)).sum(axis=0) % 2 - 0.5)
    (pair,) = summary_of(Scores(("a", "b"), np.array([0.5 + gap, np.full((6, 6), 0.5)])), LOWER)["pairs"]
    assert pair["se"] > 0 and pair["status"] == "undecided"


def test_an_error_term_that_is_not_positive_leaves_f_and_tukey_undefined():
    cells = np.indices((3, 6, 6)).sum(axis=0) % 2 * 0.1
    scores = Scores(("a", "b", "c"), cells + table({"a": 0.1, "b": 0.2, "c": 0.9}, (6, 6)).values)
    summary = summary_of(scores, Rules(False, comparison="tukey"))
    assert summary["anova"][0]["f"] is None
    assert {row["p"] for row in summary["tukey"]} == {None}
    assert summary["letters"] == {"a": None, "b": None, "c": None}
    assert summary["pairs"] == summary_of(scores, LOWER)["pairs"]
    assert "Tukey's test is undefined" in summary["warnings"][0]["message"]
    design = table({"a": 0.1, "b": 0.2, "c": 0.9}, train_rows=100)
    larger = summary_of(design, Rules(False, comparison="tukey"), curve=[Scores(scores.names, scores.values, 400)])
    assert "undefined at 400 training rows" in larger["warnings"][0]["message"]


def test_tukey_decides_when_asked_and_disagreements_are_listed():
    scores = table({"a": 0.1, "b": 0.103, "wild": 0.3}, noise=np.array([[0.001], [0.001], [0.05]]))
    own, pooled = (summary_of(scores, Rules(False, comparison=method)) for method in ("pairwise", "tukey"))
    assert (own["best"], pooled["best"]) == (["a"], ["a", "b"])
    assert [row["p"] for row in pooled["pairs"]] == [row["p"] for row in pooled["tukey"]]
    assert own["details"]["disagreements"] == [{"a": "a", "b": "b", "pairwise": True, "tukey": False}]
    assert "unequal_pair_variance" in codes(own)


def test_a_diverged_model_does_not_hide_the_gap_between_the_others():
    scores = table({"a": 1.0, "b": 1.1, "c": 1.0})
    scores.values[2, 3] = 1e200
    summary = summary_of(scores, LOWER)
    assert statuses(summary)["a", "b"] == "better"
    assert "outlying_block" in codes(summary)
    json.dumps(summary, allow_nan=False)


def test_selection_gains_and_the_factorial_table():
    means = {"z": 0.2, "a_selected": 0.21, "a": 0.2, "picked_z": 0.18}
    twins = {"a_selected": "a", "picked_z": "z"}
    summary = summary_of(table(means), LOWER, twins=twins)
    cost, gain = summary["details"]["selection"]
    assert (cost["selected"], cost["status"], cost["diff"]) == ("a_selected", "worse", pytest.approx(0.01))
    assert (gain["plain"], gain["status"], gain["diff"]) == ("z", "better", pytest.approx(-0.02))
    assert sum(row["ss"] for row in summary["factorial"]) == pytest.approx(summary["anova"][0]["ss"])
    assert summary_of(table(means | {"alone": 0.3}), LOWER, twins=twins)["factorial"] is None
    del means["picked_z"]
    assert summary_of(table(means), LOWER, twins=twins)["factorial"] is None


@pytest.mark.parametrize(
    ("module", "heavy"),
    [("verdict.from_blocks", "statsmodels pandas sklearn"), ("partition.plan.sizes", "scipy.stats pandas sklearn")],
)
@pytest.mark.slow
def test_imports_are_light(module, heavy):
    code = f"import sys, mcpbench.{module}; sys.exit(any(name in sys.modules for name in {heavy.split()}))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize("key", ["pairs", "tukey"])
def test_no_gap_is_wider_than_the_metrics_range(key):
    scores = Scores(("a", "b"), np.array([[0.1, 0.9], [0.8, 0.2]]))
    (unbounded,) = summary_of(scores, LOWER)[key]
    (bounded,) = summary_of(scores, Rules(False, score_range=(0, 1)))[key]
    assert unbounded["low"] < -1 < 1 < unbounded["high"]
    assert bounded == unbounded | {"low": -1, "high": 1}
