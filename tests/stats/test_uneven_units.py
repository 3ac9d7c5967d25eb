"""Intervals where a few groups, rows or periods hold most of the weight."""

import numpy as np
import pytest
from scipy import stats

from benchmarks.simulations import uneven_units as simulation
from mcpbench.stats.intervals.fold_scores import FoldScores, row_errors
from mcpbench.stats.intervals.folds import period_shares, too_few_periods
from mcpbench.stats.intervals.sample_size import SampleSize
from mcpbench.verdict.choice import among_cheapest


def assert_at_most_alpha(winners):
    assert sum(winners) <= stats.binom.isf(0.001, len(winners), 0.05)


@pytest.mark.parametrize("judge", [simulation.by_compare, simulation.by_final])
@pytest.mark.parametrize(
    "groups",
    [
        "Zipf's law, 100 groups",
        pytest.param("30% in one group", marks=pytest.mark.slow),
        pytest.param("90% in one group", marks=pytest.mark.slow),
    ],
)
def test_uneven_groups_seldom_give_a_false_winner(groups, judge):
    assert_at_most_alpha(
        [judge(one, "error") for one in simulation.grouped_tables(simulation.GROUPS[groups], 1000, 100)]
    )


@pytest.mark.parametrize(
    "judge",
    [
        simulation.by_compare,
        pytest.param(simulation.by_final, marks=pytest.mark.slow),
        pytest.param(simulation.by_blocks, marks=pytest.mark.slow),
    ],
)
@pytest.mark.parametrize("weights", ["Lognormal, σ = 3", pytest.param("1% weigh 100", marks=pytest.mark.slow)])
def test_a_gap_that_is_tied_to_the_weight_seldom_gives_a_false_winner(weights, judge):
    tables = simulation.weighted_tables(simulation.WEIGHTS[weights], 500, 200, tied=True)
    assert_at_most_alpha([judge(one, "error") for one in tables])


@pytest.mark.parametrize("judge", [simulation.by_compare, simulation.by_final, simulation.by_blocks])
def test_a_real_lead_is_still_found_with_uneven_weights(judge):
    tables = simulation.weighted_tables(simulation.WEIGHTS["Lognormal, σ = 1"], 5000, 20, lead=0.15)
    assert all(judge(one, "error") for one in tables)


def test_a_lead_on_four_light_folds_is_no_lead_if_one_heavy_fold_reverses_it():
    def interval(weights):
        table = simulation.draw_table(np.random.default_rng(0), np.where(heavy, -0.05, 0.3), weights)
        folds = [table.score("error", rows[fold::5]) for fold in range(5)]
        values = {name: [fold.values[name] for fold in folds] for name in "ab"}
        errors = [row_errors(fold.deviations, fold.size) for fold in folds]
        whole = table.score("error", rows).values
        return FoldScores(values, errors, 5, -1).interval("a", "b", 0.05), whole["b"] - whole["a"]

    rows = np.arange(5000)
    heavy = rows % 5 == 0
    weighted, pooled_lead = interval(np.where(heavy, 1000.0, 1))
    assert weighted.low < pooled_lead < 0 < interval(np.ones(5000))[0].low


def test_the_effective_size_is_kishs_and_a_group_in_several_test_sets_counts_once():
    weights = np.random.default_rng(0).lognormal(size=(1, 40))
    kish = weights.sum() ** 2 / (weights**2).sum()
    assert SampleSize.of(40, weights).effective_units == pytest.approx(kish)
    assert SampleSize.pooled([SampleSize.of(40, weights)] * 3).effective_units == pytest.approx(3 * kish)
    assert SampleSize.pooled([SampleSize.of(40, weights, sliced=True)] * 3).effective_units == pytest.approx(kish)


def test_ordinary_months_count_alike_and_tiny_periods_do_not():
    months = period_shares([31, 28, 31, 30, 31, 17])
    assert months == pytest.approx(np.full(6, 1 / 6))
    lopsided = period_shares([9500, *[45] * 11])
    assert lopsided[0] > 0.85
    assert (too_few_periods(months), too_few_periods(lopsided)) == (False, True)


def test_the_best_mean_is_taken_unless_another_is_clearly_cheaper():
    rng = np.random.default_rng(0)
    for _ in range(100):
        noise = rng.uniform(0.75, 1.33, 4)
        alike = dict(zip("abcd", noise, strict=True))
        assert among_cheapest("abcd", alike) == list("abcd")
        dear_leader = alike | {"a": 5 * noise[0]}
        assert among_cheapest("abcd", dear_leader)[0] == "b"
    assert among_cheapest("ab", {"a": 0.004, "b": 0.001})[0] == "a"
