import numpy as np
import pytest
from sklearn.tree import DecisionTreeClassifier

from mcpbench import GiniClassifier
from mcpbench.learners.contingency import CodedRows
from mcpbench.learners.gini import cost_limits, held_out_errors
from mcpbench.learners.tree import LEAF, descend, prune
from tests.learners.tables import conditions, from_counts


def noisy(seed, rows=600):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 4))
    return X, np.digitize(X[:, 0] + X[:, 1] + rng.normal(size=rows), [-0.7, 0.7])


def test_levels_are_split_into_two_subsets():
    X, y = from_counts({"a": [18, 2], "b": [3, 17], "c": [17, 3], "d": [2, 18]})
    assert conditions(GiniClassifier(random_state=0).fit(X, y)) == ["x in {a, c}", "x in {b, d}"]


@pytest.mark.parametrize("seed", range(3))
def test_unpruned_it_parts_the_rows_as_scikit_learn_does(seed):
    X, y = noisy(seed)
    ours = GiniClassifier(cv=None, min_samples_leaf=20, max_depth=3).fit(X, y)
    theirs = DecisionTreeClassifier(min_samples_leaf=20, max_depth=3, random_state=0).fit(X, y)
    ends = descend(ours._tree, ours._encode(X), ours._nominal())
    assert len(set(zip(ends, theirs.apply(X), strict=True))) == ours.n_leaves_ == theirs.get_n_leaves()


def least_cost(tree, node, leaf_cost):
    children = [child for child in np.flatnonzero(tree.parent == node) if child]
    below = sum(least_cost(tree, child, leaf_cost) for child in children) if children else np.inf
    return min(tree.errors[node] + leaf_cost, below)


def test_each_subtree_has_the_least_cost_complexity_and_its_held_out_errors_are_right():
    X, y = noisy(0, 900)
    model = GiniClassifier(cv=None, min_samples_leaf=2).fit(X[:600], y[:600])
    tree, limits = model._tree, cost_limits(model._tree)
    sample = CodedRows(model._encode(X), model._nominal(), y.astype(np.int32), 3)
    costs = np.unique([*limits, *np.geomspace(1e-4, 0.5, 12)])
    found = held_out_errors(tree, sample, np.arange(900) >= 600, costs)
    assert len(np.unique(limits)) > 8
    for cost, errors in zip(costs, found, strict=True):
        pruned = prune(tree, limits > cost)
        leaves = pruned.feature == LEAF
        assert (pruned.errors[leaves] + cost * 600).sum() == pytest.approx(least_cost(tree, 0, cost * 600))
        assert errors == (pruned.majority[descend(pruned, sample.codes, sample.nominal)] != y)[600:].sum()


def test_cross_validation_prunes_back_to_the_signal():
    rng = np.random.default_rng(0)
    X = rng.random((2_000, 5))
    y = (X[:, 2] > 0.5) ^ (rng.random(2_000) < 0.2)
    model = GiniClassifier(random_state=0).fit(X, y)
    assert model.root_feature_ == 2
    assert model.n_leaves_ < 10 < 100 < GiniClassifier(cv=None).fit(X, y).n_leaves_
