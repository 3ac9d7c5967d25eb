from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import mutual_info_score
from sklearn.tree import DecisionTreeClassifier

from mcpbench.selection.bins import NOMINAL, ORDERED, ORDERED_THEN_MISSING, bin_column, quantile_bins
from mcpbench.selection.scores import TableScorer, cramers_v


def random_tables(n_classes, levels, lanes=21):
    """Tables with the same margins, as (lane, class, level)."""
    random = np.random.default_rng(n_classes * levels)
    sizes = random.integers(3, 30, levels)
    classes = np.bincount(random.integers(n_classes, size=sizes.sum()))
    return stats.random_table(np.sort(classes)[::-1], sizes).rvs(lanes, random_state=random)


def scored(score, tables, kind):
    table = np.ascontiguousarray(np.moveaxis(tables, 0, 2), np.int32)
    offsets, kinds = np.array([0, tables.shape[2]]), np.array([kind])
    return TableScorer(tables[0].sum(axis=1))(score, table, offsets, tables[0].sum(axis=0), kinds, len(tables))[0]


def information(table):
    return mutual_info_score(None, None, contingency=table)


def ratio(table):
    return information(table) / stats.entropy(table.sum(axis=0))


def gini_gain(table):
    def impurity(counts):
        return counts.sum() - (counts**2).sum() / counts.sum()

    return (impurity(table.sum(axis=1)) - sum(impurity(side) for side in table.T)) / table.sum()


def halves(table, left):
    return np.column_stack([table[:, left].sum(axis=1), table[:, ~left].sum(axis=1)])


def cuts(table, kind):
    levels = np.arange(table.shape[1])
    orders = [levels, (levels + 1) % len(levels)][: 1 + (kind == ORDERED_THEN_MISSING)]
    return [halves(table, order <= cut) for order in orders for cut in levels[:-1]]


def subsets(table):
    return [halves(table, np.array(left)) for left in product([False, True], repeat=table.shape[1])][1:-1]


@pytest.mark.parametrize("n_classes", [2, 5])
def test_whole_table_scores_match_scipy_and_scikit_learn(n_classes):
    tables = random_tables(n_classes, 6)
    chi_squares = [stats.chi2_contingency(table).statistic for table in tables]
    np.testing.assert_allclose(scored("chi_square", tables, ORDERED), chi_squares)
    np.testing.assert_allclose(scored("likelihood", tables, NOMINAL), [information(table) for table in tables])
    np.testing.assert_allclose(scored("gain_ratio", tables, NOMINAL), [ratio(table) for table in tables])


@pytest.mark.parametrize("kind", [ORDERED, ORDERED_THEN_MISSING])
@pytest.mark.parametrize("n_classes", [2, 4])
def test_each_lane_finds_its_own_best_threshold(n_classes, kind):
    tables = random_tables(n_classes, 5)
    np.testing.assert_allclose(scored("gini", tables, kind), [max(map(gini_gain, cuts(t, kind))) for t in tables])
    best = [ratio(max(cuts(table, kind), key=information)) for table in tables]
    np.testing.assert_allclose(scored("gain_ratio", tables, kind), best)


def test_gini_at_the_best_threshold_is_a_scikit_learn_stumps():
    (table,) = tables = random_tables(3, 9, lanes=1)
    y, x = (np.repeat(index.ravel(), table.ravel()) for index in np.indices(table.shape))
    stump = DecisionTreeClassifier(max_depth=1).fit(x[:, None], y).tree_
    assert scored("gini", tables, ORDERED)[0] == pytest.approx(stump.compute_feature_importances(normalize=False)[0])


def test_gini_finds_the_best_subset_for_two_classes_and_a_good_one_for_more():
    two, three = random_tables(2, 7), random_tables(3, 7)
    np.testing.assert_allclose(scored("gini", two, NOMINAL), [max(map(gini_gain, subsets(t))) for t in two])
    share = scored("gini", three, NOMINAL) / [max(map(gini_gain, subsets(t))) for t in three]
    assert share.max() < 1 + 1e-9 and share.mean() > 0.95


def test_gini_comes_near_the_best_subset_of_many_levels():
    tables = random_tables(2, 200, lanes=5)
    ranked = [table[:, np.argsort(table[0] / table.sum(axis=0))] for table in tables]
    share = scored("gini", tables, NOMINAL) / [max(map(gini_gain, cuts(table, ORDERED))) for table in ranked]
    assert share.max() < 1 + 1e-9 and share.mean() > 0.95


@pytest.mark.parametrize("kind", [NOMINAL, ORDERED])
@pytest.mark.parametrize("score", ["chi_square", "likelihood", "gain_ratio", "gini"])
def test_an_independent_table_scores_exactly_zero(score, kind):
    assert scored(score, np.outer([7, 3], [11, 13, 170])[None], kind)[0] == 0


def test_cramers_v_is_scipys_for_a_strong_effect_and_near_zero_for_noise_of_many_levels():
    strong, noise = np.array([[9000, 1000], [2000, 8000]]), random_tables(2, 500, lanes=1)[0]
    found = [
        cramers_v(scored("chi_square", table[None], NOMINAL), table.sum(), np.array([table.shape[1]]), 2)[0]
        for table in (strong, noise)
    ]
    assert found[0] == pytest.approx(stats.contingency.association(strong), abs=1e-4)
    assert found[1] < 0.1 < 0.2 < stats.contingency.association(noise)


def test_quantile_bins_are_even_and_keep_the_order():
    values = np.random.default_rng(0).permutation(3200).astype(float)
    np.testing.assert_array_equal(quantile_bins(values, 32).codes, values // 100)


@pytest.mark.parametrize(
    ("values", "codes"),
    [
        ([-5, *[0] * 96, 3, 4, 5], [0, *[1] * 96, 2, 2, 2]),
        ([2, np.nan, -np.inf, np.inf, 2], [1, 3, 0, 2, 1]),
        ([np.nan, np.nan], [0, 0]),
        ([7, np.nan], [0, 1]),
    ],
)
def test_ties_infinities_and_missing_values_get_their_own_bins(values, codes):
    assert quantile_bins(np.array(values, float), 4).codes.tolist() == codes


@pytest.mark.parametrize(
    "column",
    [
        pd.Series([3, 1, None, 2], dtype="Int64"),
        pd.Series([3, 1, None, 2], dtype="int64[pyarrow]"),
        pd.Series([3.5, 1, None, 2], dtype=object),
        pd.to_datetime(pd.Series(["2003", "2001", None, "2002"]), utc=True),
        pd.to_timedelta(pd.Series([3, 1, None, 2]), unit="D"),
        pd.Series(pd.Categorical(["L", "S", None, "M"], ["XS", "S", "M", "L"], ordered=True)),
    ],
    ids=lambda column: str(column.dtype),
)
def test_ordered_types_keep_their_order(column):
    codes, kind = bin_column(column, 2)
    assert (codes.tolist(), kind) == ([2, 0, 3, 1], ORDERED_THEN_MISSING)


@pytest.mark.parametrize("dtype", [object, "string", "category"])
def test_missing_is_a_level_and_levels_seen_once_are_pooled(dtype):
    codes, kind = bin_column(pd.Series(["x", None, "a", "a", None, "y", "a"], dtype=dtype), 2)
    assert (codes.tolist(), kind) == ([2, 1, 0, 0, 1, 2, 0], NOMINAL)


def test_levels_are_capped_by_the_size_of_their_table():
    column = pd.Series(np.arange(20_000) // 2).astype(str)
    assert [bin_column(column, classes).codes.max() + 1 for classes in (2, 1000)] == [4096, 32]
