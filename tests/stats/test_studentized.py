import numpy as np
import pytest
from scipy import stats

from mcpbench.stats.classical.tukey import critical_range, range_tail


@pytest.mark.parametrize("k", [3, 10, 100])
@pytest.mark.parametrize("df", [1, 2.5, 17.8, 400])
def test_tail_matches_scipy(k, df):
    q = np.array([0.5, 3, 5, 7, 30])
    assert range_tail(q, k, df) == pytest.approx(stats.studentized_range.sf(q, k, df), abs=1e-7)


@pytest.mark.parametrize("df", [0.3, 1, 4, 57, 2000, 100_000])
def test_two_means_give_the_t_test_far_into_the_tail(df):
    q = np.array([0.01, 1, 4, 10, 25, 45])
    assert range_tail(q, 2, df) == pytest.approx(2 * stats.t.sf(q / np.sqrt(2), df), rel=1e-6, abs=0)


def test_the_far_tail_tends_to_the_bonferroni_bound():
    q = np.array([25.0, 40.0])
    assert range_tail(q, 5, 5000) == pytest.approx(10 * 2 * stats.t.sf(q / np.sqrt(2), 5000), rel=1e-5, abs=0)


def test_ends_are_one_and_not_zero():
    assert range_tail(0.0, 4, 57) == 1
    assert 0 < range_tail(1e12, 4, 57) < 1e-200


def test_critical_value_matches_scipy():
    assert critical_range(0.05, 4, 57) == pytest.approx(stats.studentized_range.isf(0.05, 4, 57), rel=1e-7)
    assert critical_range(0.05, 4, 1e-4) == np.inf
