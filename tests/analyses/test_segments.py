import numpy as np
import pandas as pd
import pytest
from scipy import stats

from benchmarks.simulations.periods import segments
from mcpbench.analyses.segments import SegmentParts, conclude_segments
from mcpbench.metrics.measure import PredictionArrays, Scoring
from mcpbench.metrics.subsets import SubsetScorer
from mcpbench.stats.intervals.folds import Part, over_weighted_folds
from mcpbench.stats.rules import Rules
from tests.stats.tables import equal_rows
from tests.stats.test_final import losses, play


def parts(gaps, weights=None, error=0.001):
    return [
        Part(equal_rows(100 * w), (1 + gap, 1.0), error, 99)
        for gap, w in zip(gaps, weights or [1] * len(gaps), strict=True)
    ]


@pytest.mark.parametrize("in_time", [False, True])
def test_a_segment_that_is_the_whole_table_has_the_finals_interval(in_time):
    race = play(losses({"a": 0, "b": 0.3}, np.random.default_rng(0), fit_noise=0.1), in_time=in_time)
    scores = race.scores
    whole = [
        Part(equal_rows(100), (b, a), errors.of("a", "b"), errors.df_of("a", "b"))
        for a, b, errors in zip(scores.values["a"], scores.values["b"], scores.errors, strict=True)
    ]
    assert over_weighted_folds(whole, 0.05, in_time=in_time) == pytest.approx(race.lead("a", "b"))


@pytest.mark.parametrize(
    "kind",
    ["weights", "groups", "unstable"],
)
@pytest.mark.slow
def test_fifty_equal_segments_seldom_raise_the_warning(kind):
    rng = np.random.default_rng(1)
    warned = [any(row["warned"] for row in segments(rng, "error", kind=kind)) for _ in range(20)]
    assert sum(warned) <= stats.binom.isf(0.01, 20, 0.05)


def test_the_warning_needs_more_than_the_margin_and_what_cannot_be_judged_is_undecided():
    measured = [
        SegmentParts("x", "far worse", parts([0.2] * 5)),
        SegmentParts("x", "about the margin", parts([0.05] * 5)),
        SegmentParts("x", "a little worse", parts([0.01] * 5)),
        SegmentParts("x", "better", parts([-0.2] * 5)),
        SegmentParts("x", "in one fold", parts([0.2, 0.2], [99, 1])),
        SegmentParts("x", "never differ", parts([0] * 5, error=0)),
        SegmentParts("x", "undefined", [Part(equal_rows(7))]),
    ]
    rows, notices = conclude_segments(
        measured, ("a", "b"), Rules(False, margin=0.05), over_weighted_folds, fraction=False
    )
    assert [row["status"] for row in rows] == ["worse", "worse", "equivalent", "better", *["undecided"] * 3]
    assert ([notice.code for notice in notices], rows[-1]["rows"], rows[-1]["diff"]) == (["worse_in_segment"], 7, None)
    assert "'far worse'" in notices[0].message


@pytest.mark.parametrize(("metric", "scored"), [("error", [0, 1]), ("balanced_error", [1]), ("f1", [1])])
def test_rows_of_one_class_do_not_reward_never_predicting_the_other(metric, scored):
    actual = np.array([0, 0, 0, 0, 0, 1])
    predictions = {"a": PredictionArrays(actual, np.arange(6) % 2), "b": PredictionArrays(actual, np.zeros(6, int))}
    compared = SubsetScorer(
        Scoring(("no", "yes"), "yes"), metric, predictions, None, False, pd.DataFrame(), np.arange(2)
    )
    assert [code for code, one in compared.by_level(np.arange(6) // 3) if one.values] == scored


def test_groups_that_recur_in_every_period_count_once():
    rng, groups = np.random.default_rng(0), np.arange(400) * 7919
    luck, zero = rng.random(400), np.zeros(400)
    predictions = {"a": PredictionArrays(zero, luck), "b": PredictionArrays(zero, zero)}
    compared = SubsetScorer(Scoring(()), "mae", predictions, groups, True, pd.DataFrame(), np.array([]))
    found = over_weighted_folds([compared.score(np.arange(400)).part("a", "b")] * 12, 0.05, in_time=True)
    assert found.high - found.gap == pytest.approx(1.96 * stats.sem(luck), rel=0.3)
