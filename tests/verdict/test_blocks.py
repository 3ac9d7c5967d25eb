"""Training size, the recommendation, the gate and the advice. Every case runs in both directions of the metric."""

from dataclasses import replace

import numpy as np
import pytest

from mcpbench.stats.rules import Rules
from mcpbench.stats.scores import Scores
from tests.stats.tables import codes, reasons, summary_of, table


@pytest.fixture(params=[False, True], ids=["lower", "higher"])
def judge(request):
    """Conclude from errors at 1,000, 4,000 (tested) and 20,000 rows (untested)."""

    def run(design, large=None, pooled=None, *, margin=None, seconds=None, **options):
        sizes = [(design, (20,), 1000), (large, (5, 20), 4000), (pooled, (1, 20), 20_000)]
        tables = [table(means, shape, train_rows=rows, seconds=seconds) for means, shape, rows in sizes if means]
        first, *curve = [replace(t, values=1 - t.values) if request.param else t for t in tables]
        return summary_of(first, Rules(request.param, margin=margin), curve=curve, test_rows=500, **options)

    return run


def recommendation(summary):
    found = summary["recommendation"]
    return summary["recommended"], found["proven"], found["rule"], found["train_rows"]


def test_a_reversal_at_a_tested_size_warns_and_decides(judge):
    summary = judge({"linear": 0.15, "boosting": 0.17}, {"linear": 0.15, "boosting": 0.13})
    assert (summary["blocks"]["best"], summary["best"]) == (["linear"], ["boosting"])
    assert recommendation(summary) == ("boosting", True, "sole_best", 4000)
    change = summary["details"]["size_change"]
    assert (change["winner"], change["loser"]) == ("boosting", "linear")
    assert change["low"] < change["diff"] < change["high"] and abs(change["diff"]) == pytest.approx(0.02)
    assert codes(summary) == ["ranking_changes_with_size"]
    assert "'linear' beats 'boosting'" in summary["warnings"][0]["message"]


def test_the_warning_does_not_claim_a_lead_that_was_unproven(judge):
    summary = judge({"linear": 0.15, "boosting": 0.1501}, {"linear": 0.15, "boosting": 0.13})
    assert "is not shown to beat 'boosting'" in summary["warnings"][0]["message"]


def test_a_reversal_at_an_untested_size_gives_no_warning_but_stops_shipping(judge):
    summary = judge({"a": 0.1, "b": 0.2}, {"a": 0.1, "b": 0.12}, {"a": 0.1, "b": 0.01})
    assert summary["verdict"]["reasons"] == [
        {"code": "behind_at_larger_size", "algorithms": ["b"], "train_rows": 20_000}
    ]
    assert (summary["warnings"], summary["recommended"]) == ([], "a")


def test_other_sizes_share_alpha_and_need_five_sets():
    shapes = {250: (20,), 4000: (5, 20), 5000: (4, 20), 20_000: (1, 20)}
    curve = [table({"a": 0.2, "b": 0.1}, shape, train_rows=rows) for rows, shape in shapes.items()]
    design = table({"a": 0.2, "b": 0.1}, train_rows=1000)
    summary = summary_of(design, Rules(False), curve=curve)
    points = summary["details"]["curve"]
    assert [(p["train_rows"], p["tested"], p["alpha"]) for p in points] == [
        (250, True, 0.025),
        (1000, True, 0.05),
        (4000, True, 0.025),
        (5000, False, None),
        (20_000, False, None),
    ]
    assert points[2]["pairs"] == summary_of(curve[1], Rules(False, alpha=0.025))["pairs"]
    assert points[3]["low"] and points[4]["low"] is None
    assert summary["pairs"] == summary_of(design, Rules(False))["pairs"]


def test_a_reversal_at_a_smaller_size_changes_nothing():
    small = table({"a": 0.3, "b": 0.2}, train_rows=250)
    summary = summary_of(table({"a": 0.1, "b": 0.2}, train_rows=1000), Rules(False), curve=[small])
    assert recommendation(summary) == ("a", True, "sole_best", 1000)
    assert summary["details"]["size_change"] is None


def test_the_cheapest_within_the_margin_is_recommended(judge):
    means, seconds = {"slow": 0.1, "quick": 0.102, "poor": 0.12}, {"slow": 9, "quick": 2, "poor": 1}
    summary = judge(means, means, margin=0.01, seconds=seconds)
    assert recommendation(summary) == ("quick", True, "cheapest_within_margin", 4000)
    assert summary["recommendation"]["within_margin"] == ["quick", "slow"]
    assert recommendation(judge(means, margin=0.01)) == ("slow", True, "best_mean", 1000)


@pytest.mark.parametrize("margin", [None, 0.0001])
def test_without_proof_the_best_mean_is_marked_unproven(judge, margin):
    summary = judge({"a": 0.1005, "b": 0.1}, margin=margin, seconds={"a": 1, "b": 2})
    assert recommendation(summary) == ("b", False, "best_mean", 1000)


@pytest.mark.parametrize("rival", [0.1, 0.2001])
def test_a_rival_that_failed_at_the_deciding_size_without_being_beaten_stops_shipping(judge, rival):
    summary = judge({"a": rival, "b": 0.2, "c": 0.3}, {"b": 0.15, "c": 0.3})
    assert recommendation(summary) == ("b", False, "sole_best", 4000)
    assert summary["verdict"]["outcome"] == "incomplete"
    assert summary["verdict"]["reasons"] == [{"code": "rival_failed", "algorithms": ["a"], "train_rows": None}]


def test_a_rival_that_was_beaten_before_it_failed_does_not_matter(judge):
    summary = judge({"a": 0.1, "b": 0.2, "c": 0.3}, {"a": 0.1, "b": 0.05})
    assert recommendation(summary) == ("b", True, "sole_best", 4000)


@pytest.mark.parametrize(("rival", "expected"), [(0.2, []), (0.1, ["rival_failed"])])
def test_a_rival_that_failed_at_an_untested_size_matters_unless_it_is_beaten(judge, rival, expected):
    means = {"a": 0.099, "b": rival}
    assert reasons(judge(means, means, {"a": 0.09}, margin=0.01)) == expected


def test_a_size_at_which_every_algorithm_failed_stops_shipping():
    nobody = Scores((), np.empty(0), 4000)
    assert reasons(summary_of(table({"a": 0.1, "b": 0.2}, train_rows=1000), Rules(False), curve=[nobody])) == [
        "failed_at_larger_size"
    ]


@pytest.mark.parametrize(
    ("design", "large", "margin", "passed", "train_rows"),
    [
        (0.08, None, None, False, 1000),
        (0.08, None, 0.05, True, 1000),
        (0.08, None, 0.0199, True, 1000),  # ahead by more than the margin, but not shown to be
        (0.0999, None, None, True, 1000),
        (0.12, 0.08, None, False, 4000),
        (0.08, 0.1001, None, True, 4000),
        (0.12, 0.12, None, True, 4000),
        (0.08, 0.0999, 0.01, True, 4000),  # equivalent at the size that decides, where the champion may be the pick
    ],
)
def test_gate(judge, design, large, margin, passed, train_rows):
    sizes = [{"old": 0.1, "new": error} for error in (design, large) if error]
    assert judge(*sizes, margin=margin, champion="old")["gate"] == {
        "champion": "old",
        "passed": passed,
        "beaten_by": [] if passed else ["new"],
        "train_rows": train_rows,
    }


def test_a_champion_that_failed_does_not_pass(judge):
    assert not judge({"a": 0.1, "b": 0.2}, champion="old")["gate"]["passed"]


def test_a_champion_that_failed_at_the_deciding_size_does_not_pass(judge):
    assert not judge({"old": 0.1, "new": 0.2}, {"new": 0.05}, champion="old")["gate"]["passed"]


def test_advice_names_a_larger_fresh_run(judge):
    advice = judge({"a": 0.101, "b": 0.1, "c": 0.2})["details"]["advice"]
    assert (advice["a"], advice["b"], advice["gap"]) == ("b", "a", pytest.approx(0.001))
    assert advice["train_blocks"] == advice["test_blocks"] > 20
    assert advice["rows"] == advice["train_blocks"] * 1500
    assert advice["settles"]
    assert judge({"a": 0.2, "b": 0.1})["details"]["advice"] is None


def test_no_run_settles_a_gap_of_zero(judge):
    assert not judge({"a": 0.1, "b": 0.1})["details"]["advice"]["settles"]


@pytest.mark.parametrize(("varies", "short"), [((6, 1), "training_blocks"), ((1, 6), "test_rows")])
def test_advice_says_which_side_is_short(varies, short):
    scores = table({"a": 0.1, "b": 0.105}, (6, 6))
    swing = np.random.default_rng(1).normal(0, 0.02, varies)
    scores.values[0] += swing - swing.mean()
    advice = summary_of(scores, Rules(False))["details"]["advice"]
    assert advice["short"] == short
    assert (advice["train_blocks"] > advice["test_blocks"]) == (short == "training_blocks")


@pytest.mark.parametrize(("test_noise", "short"), [(0.002, "training_blocks"), (0.02, "test_rows")])
def test_a_blocked_run_learns_which_side_is_short_from_its_curve(test_noise, short):
    design = table({"a": 0.1, "b": 0.105}, noise=0.02, train_rows=1000)
    pooled = table({"a": 0.1, "b": 0.105}, (1, 20), noise=test_noise, train_rows=20_000)
    assert summary_of(design, Rules(False), curve=[pooled])["details"]["advice"]["short"] == short


@pytest.mark.parametrize(("train_noise", "short"), [(0.02, "training_blocks"), (0.004, "test_rows")])
def test_without_a_curve_the_halves_of_each_test_block_tell(train_noise, short):
    rng = np.random.default_rng(0)
    halves = 0.2 + rng.normal(0, train_noise, (2, 60, 1)) + rng.normal(0, 0.01 * np.sqrt(2), (2, 60, 2))
    values = halves.mean(axis=2) - halves.mean(axis=(1, 2))[:, None] + [[0.1], [0.102]]
    scores = Scores(("a", "b"), values, halves=dict(zip("ab", halves, strict=True)))
    assert summary_of(scores, Rules(False))["details"]["advice"]["short"] == short
    unknown = summary_of(Scores(("a", "b"), values), Rules(False))["details"]["advice"]
    assert unknown["short"] is None
