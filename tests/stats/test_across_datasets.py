"""The tests by ranks, against scipy and under the null."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import mcpbench
from mcpbench.stats.ranks import critical_difference, fewest_gaps, friedman, signed_rank_test, typical_gap


def judged(values, **rules):
    table = pd.DataFrame(dict(zip("abcdefgh", values, strict=False)))
    table.insert(0, "dataset", [f"d{index}" for index in table.index])
    return mcpbench.analyze(table, higher_is_better=True, **rules).summary


@pytest.mark.parametrize(("n", "decimals"), [(5, 9), (8, 0), (9, 0), (13, 9), (14, 0), (30, 9), (80, 1)])
def test_signed_ranks_match_scipy_with_and_without_ties(n, decimals):
    gaps = np.random.default_rng(n).normal(0.8, 1.5, n).round(decimals)
    assert signed_rank_test(gaps)[1] == pytest.approx(stats.wilcoxon(gaps).pvalue)


@pytest.mark.parametrize("n", [6, 12, 40, 90])
def test_the_interval_holds_the_shifts_that_scipy_does_not_reject(n):
    gaps = np.random.default_rng(n).standard_t(3, n)
    _, low, high = typical_gap(gaps, 0.05)
    shifts = (low - 1e-9, low + 1e-9, high - 1e-9, high + 1e-9)
    assert [stats.wilcoxon(gaps - shift).pvalue < 0.05 for shift in shifts] == [True, False, False, True]


@pytest.mark.parametrize("alpha", [0.05, 0.0625, 0.05 / 28])
def test_the_fewest_datasets_are_the_first_that_can_decide(alpha):
    n = fewest_gaps(alpha)
    assert stats.wilcoxon(np.arange(1, n + 1)).pvalue < alpha <= stats.wilcoxon(np.arange(1, n)).pvalue
    assert typical_gap(np.arange(1.0, n), alpha)[1:] == (-np.inf, np.inf)


def test_friedman_matches_scipy_with_ties_and_takes_two_algorithms():
    values = np.random.default_rng(0).integers(0, 4, (5, 30))
    expected = stats.friedmanchisquare(*values)
    assert friedman(stats.rankdata(values, axis=0)) == pytest.approx({"statistic": expected[0], "p": expected[1]})
    assert friedman(np.array([[1] * 8 + [2] * 2, [2] * 8 + [1] * 2]))["statistic"] == pytest.approx((8 - 2) ** 2 / 10)


def test_the_critical_difference_is_garcia_and_herreras():
    assert critical_difference(5, 30, 0.05) == pytest.approx(1.1136, abs=5e-5)


def test_holm_decides_and_a_pairs_own_p_ignores_the_other_algorithms():
    values = np.random.default_rng(1).normal([[1.5], [0.4], [0.3], [0]], 0.5, (4, 20))
    found = judged(values)
    raw = np.array([pair["p_raw"] for pair in found["across_datasets"]["pairs"]])
    holm = np.minimum(1, np.maximum.accumulate(np.sort(raw) * np.arange(6, 0, -1)))
    assert sorted(pair["p"] for pair in found["across_datasets"]["pairs"]) == pytest.approx(holm)
    assert all((pair["status"] != "undecided") == (pair["p"] < 0.05) for pair in found["pairs"])
    assert (found["best"], found["recommendation"]["proven"]) == (["a"], True)
    assert judged(values[:2])["across_datasets"]["pairs"][0]["p_raw"] == raw[0]


def test_a_margin_shows_equivalence_only_with_enough_datasets():
    values = np.random.default_rng(2).normal(0.8, 0.001, (2, 20))
    many, few = (judged(values[:, :n], margin=0.01) for n in (20, 4))
    assert (many["pairs"][0]["status"], many["recommendation"]["within_margin"]) == ("equivalent", ["a", "b"])
    assert (few["pairs"][0]["status"], few["pairs"][0]["low"], few["recommendation"]["proven"]) == (
        "undecided",
        None,
        False,
    )


def test_identical_algorithms_tie():
    found = judged([[0.1 + 0.2] * 20, [0.3] * 20])
    assert found["across_datasets"]["mean_ranks"] == {"a": 1.5, "b": 1.5}
    assert (found["across_datasets"]["friedman"]["p"], found["best"]) == (1, ["a", "b"])


def test_equal_algorithms_differ_at_most_alpha_of_the_time():
    rng, draws = np.random.default_rng(3), 1000
    tables = rng.normal(size=(draws, 10)) * rng.lognormal(0, 2, (draws, 10))  # each dataset in its own units
    rejected = sum(signed_rank_test(gaps)[1] < 0.05 for gaps in tables)
    assert rejected <= stats.binom.ppf(0.999, draws, 0.05)
