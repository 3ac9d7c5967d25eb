"""Each kernel against a naive twin or an outside oracle."""

from itertools import product

import numpy as np
import pytest
from scipy import stats
from scipy.special import xlogy

from mcpbench.learners.adjusted import two_sample_statistic
from mcpbench.learners.binary_splits import NO_SPLIT, best_binary_split
from mcpbench.learners.contingency import log_tail
from tests.learners.tables import new_search, table_of


@pytest.mark.parametrize(("rows", "levels", "classes"), list(product([1, 30, 2_000], [1, 7, 8_000], [2, 1_000])))
def test_the_sparse_table_equals_a_dense_count(rows, levels, classes):
    rng = np.random.default_rng(0)
    codes, labels = rng.integers(levels, size=rows), rng.integers(classes, size=rows)
    present, position = np.unique(codes, return_inverse=True)
    expected = np.zeros((len(present), classes), int)
    np.add.at(expected, (position, labels), 1)

    table, bins = table_of(codes, labels, classes)
    cells = table.first[bins]
    found = np.zeros_like(expected)
    found[np.repeat(np.arange(bins), np.diff(table.first[: bins + 1])), table.label[:cells]] = table.tally[:cells]
    assert (found == expected).all()
    assert (table.code[:bins] == present).all()
    assert (table.size[:bins] == expected.sum(axis=1)).all()
    assert (table.bin == position).all()
    assert not table.slot.any()


def naive_gain(labels, right, entropy, min_leaf):
    def impurity(some):
        shares = np.bincount(some) / len(some)
        return len(some) * (-xlogy(shares, shares).sum() if entropy else 1 - shares @ shares)

    if min(right.sum(), (~right).sum()) < min_leaf:
        return NO_SPLIT
    return impurity(labels) - impurity(labels[right]) - impurity(labels[~right])


def search_and_check(codes, labels, nominal, entropy, min_leaf):
    totals = np.bincount(labels)
    table, bins = table_of(codes, labels, len(totals))
    search = new_search(len(codes), len(totals), entropy=entropy)
    gain, log_settings = best_binary_split(table, bins, nominal, totals, min_leaf, search)
    assert gain == pytest.approx(naive_gain(labels, search.side[table.bin] == 1, entropy, min_leaf))
    return gain, np.exp(log_settings)


@pytest.mark.parametrize("entropy", [True, False])
@pytest.mark.parametrize("lowest", [0, 1], ids=["missing", "complete"])
def test_the_best_threshold_is_the_best_of_all(entropy, lowest):
    rng = np.random.default_rng(0)
    for _ in range(20):
        codes, labels = rng.integers(lowest, 12, size=90), rng.integers(3, size=90)
        cuts = [codes > cut for cut in np.unique(codes)]
        cuts += [right | (codes == 0) for right in cuts[1:-1] if 0 in codes]
        gains = np.array([naive_gain(labels, right, entropy, 9) for right in cuts])
        assert search_and_check(codes, labels, False, entropy, 9) == pytest.approx(
            (gains.max(), (gains != NO_SPLIT).sum())
        )


@pytest.mark.parametrize("entropy", [True, False])
@pytest.mark.parametrize(("levels", "classes"), [(2, 2), (6, 4), (8, 3), (10, 2)])
def test_the_best_subset_is_the_best_of_all(entropy, levels, classes):
    rng = np.random.default_rng(0)
    for _ in range(3):
        codes, labels = np.arange(200) % levels, rng.integers(classes, size=200)
        gains = [naive_gain(labels, (subset >> codes) & 1 == 1, entropy, 1) for subset in range(1, 2 ** (levels - 1))]
        assert search_and_check(codes, labels, True, entropy, 1) == pytest.approx((max(gains), len(gains)))


def test_many_levels_and_classes_find_a_planted_subset():
    rng = np.random.default_rng(0)
    codes = rng.integers(200, size=6_000)
    planted = (rng.random(200) < 0.5)[codes]
    labels = 2 * rng.integers(3, size=6_000) + planted
    assert search_and_check(codes, labels, True, False, 1)[0] == pytest.approx(naive_gain(labels, planted, False, 1))


@pytest.mark.parametrize("df", [1, 2, 3, 10, 999, 60_000])
def test_log_tail_matches_scipy(df):
    for p in [0.999999, 0.9, 0.5, 0.05, 1e-8, 1e-250]:
        assert log_tail(float(stats.chi2.isf(p, df)), df) == pytest.approx(np.log(p), rel=1e-6)


def test_log_tail_goes_on_where_the_probability_underflows():
    assert log_tail(1e6, 2) == pytest.approx(-5e5)
    assert log_tail(1e6, 1) == pytest.approx(np.log(2) + stats.norm.logsf(1e3), abs=1e-6)


@pytest.mark.parametrize("counts", [[[3, 2], [5, 190]], [[4, 0, 2, 1], [1, 3, 2, 5]]])
def test_two_sample_statistic_is_the_lesser_of_g_and_pearson(counts):
    counts = np.array(counts)
    pearson, g = (stats.chi2_contingency(counts, correction=False, lambda_=power) for power in (1, 0))
    expected = min(g.statistic, pearson.statistic * (1 - 1 / counts.sum()))
    assert two_sample_statistic(*counts) == pytest.approx((expected, g.dof))
