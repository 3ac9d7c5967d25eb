import math
from itertools import combinations, pairwise, product

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.datasets import make_blobs

from mcpbench import CHAIDClassifier
from mcpbench.learners.chaid import FLOATING, FREE, MONOTONIC, merged_log_p, multiplier, new_groups
from tests.learners.tables import conditions, from_counts, table_of

LOW, MIDDLE, HIGH = [45, 5], [25, 25], [5, 45]


def is_allowed(kind, grouping):
    ordered = {FREE: (), MONOTONIC: grouping, FLOATING: grouping[1:]}[kind]
    return sum(a != b for a, b in pairwise(ordered)) == max(len(set(ordered)) - 1, 0)


@pytest.mark.parametrize("kind", [MONOTONIC, FREE, FLOATING])
def test_multipliers_count_the_allowed_groupings(kind):
    for categories, groups in [(2, 2), (4, 2), (5, 3), (6, 2), (6, 4), (5, 5)]:
        labelled = [g for g in product(range(groups), repeat=categories) if len(set(g)) == groups]
        allowed = sum(is_allowed(kind, grouping) for grouping in labelled)
        assert multiplier(kind, categories, groups) == allowed / math.factorial(groups)


def test_any_two_nominal_levels_may_merge():
    X, y = from_counts({"a": LOW, "b": HIGH, "c": LOW, "d": MIDDLE, None: HIGH})
    assert conditions(CHAIDClassifier().fit(X, y)) == ["x in {(missing), b}", "x in {a, c}", "x = d"]


def test_ordinal_levels_merge_only_with_neighbours_and_missing_floats():
    X, y = from_counts({"S": LOW, "M": LOW, "L": HIGH, "XL": LOW, None: HIGH})
    X["x"] = pd.Categorical(X.x, ["S", "M", "L", "XL"], ordered=True)
    assert conditions(CHAIDClassifier().fit(X, y)) == ["x <= M", "M < x <= L or missing", "x > L"]


def test_missing_values_that_are_like_no_others_stand_alone():
    X, y = from_counts({1: LOW, 2: HIGH, np.nan: MIDDLE})
    assert conditions(CHAIDClassifier().fit(X, y)) == ["x is missing", "x <= 1.5", "x > 1.5"]


def test_the_multiplier_decides_a_marginal_split():
    # Merged in two, p = 0.011: significant among 3 ordered groupings, but not among 7 free ones.
    X, y = from_counts({1: [30, 20], 2: [29, 21], 3: [21, 29], 4: [20, 30]})
    assert CHAIDClassifier().fit(X, y).n_leaves_ == 2
    assert CHAIDClassifier().fit(X.astype("category"), y).n_leaves_ == 1


def test_a_border_moves_from_its_decile_to_where_the_class_ends():
    x = np.arange(1_000.0)[:, None]
    model = CHAIDClassifier(max_depth=1).fit(x, x[:, 0] > 436)
    assert conditions(model)[0] == "x0 <= 436.5"


def naive_log_p(counts, kind):
    def p(rows):
        rows = np.array(rows)
        return stats.chi2_contingency(rows[:, rows.any(axis=0)], correction=False).pvalue

    groups, floating = list(counts), kind == FLOATING
    while len(groups) > 2:
        pairs = [
            (a, b)
            for a, b in combinations(range(len(groups)), 2)
            if kind == FREE or b == a + 1 or (floating and a == 0)
        ]
        likest, a, b = max((p([groups[a], groups[b]]), a, b) for a, b in pairs)
        if likest <= 0.05:
            break
        groups[b] = groups[a] + groups[b]
        del groups[a]
        floating = floating and a > 0
    return math.log(p(groups) * multiplier(kind, len(counts), len(groups)))


@pytest.mark.parametrize("kind", [MONOTONIC, FREE, FLOATING])
def test_merging_matches_a_naive_twin(kind):
    rng = np.random.default_rng(0)
    for _ in range(8):
        counts = rng.integers(10, 40, size=(6, 3))
        X, y = from_counts(dict(enumerate(counts, start=int(kind == MONOTONIC))))
        table, bins = table_of(X.x.to_numpy(), y, 3)
        found = merged_log_p(table, bins, kind == FREE, counts.sum(axis=0), math.log(0.05), 1, new_groups(3))
        assert found == pytest.approx(naive_log_p(counts, kind))


def test_hundreds_of_informative_levels_are_all_used_in_the_end():
    level = np.arange(3_000) % 300
    X, y = pd.DataFrame({"x": pd.Categorical(level)}), np.random.default_rng(0).integers(3, size=300)[level]
    assert CHAIDClassifier().fit(X, y).score(X, y) == 1


@pytest.mark.parametrize(("classes", "rows"), [(10, 1_000), (20, 2_000), (26, 3_000)])
def test_small_samples_of_many_clusters_are_separated(classes, rows):
    errors = []
    for seed in range(20, 30):
        X, y = make_blobs(rows + 3_000, 8, centers=classes, cluster_std=0.5, random_state=seed)
        errors.append(1 - CHAIDClassifier().fit(X[:rows], y[:rows]).score(X[rows:], y[rows:]))
    assert np.mean(errors) < 0.01


def test_deciles_still_split_what_fewer_intervals_cannot_see():
    x = np.arange(500)[:, None]
    y = x[:, 0] // 25 % 10
    assert CHAIDClassifier().fit(x, y).score(x, y) > 0.95
