"""Breiman et al.'s CART: binary splits by the Gini index, and cost-complexity pruning by cross-validation."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from mcpbench.learners.base import check_count
from mcpbench.learners.binary_splits import NO_SPLIT, TIE, CutSearch, best_binary_split, workspace
from mcpbench.learners.contingency import CodedRows, Crosstab, node_classes, tabulate, weight_of
from mcpbench.learners.tree import LEAF, Nodes, Tree, descend, grow, lowest_on_path, prune
from mcpbench.learners.tree_classifier import TreeClassifier
from mcpbench.utils.jit import kernel

_ENOUGH_HELD_OUT = 50_000  # further folds would each cost a whole tree, and hardly move the choice


class GiniClassifier(TreeClassifier):
    """A CART tree: every split is binary, on a threshold or on a subset of levels.

    Parameters
    ----------
    cv : the number of folds that choose how far to prune, or a list of (train, test) positions, or None to leave
        the tree unpruned.
    min_samples_leaf : the fewest training rows in a leaf.
    max_depth : the most splits between the root and a leaf, or None.
    random_state : seeds the folds.
    """

    feature_score = "gini"

    def __init__(
        self,
        *,
        cv: int | list[Any] | None = 10,
        min_samples_leaf: int = 5,
        max_depth: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.cv = cv
        self.min_samples_leaf = min_samples_leaf
        self.max_depth = max_depth
        self.random_state = random_state

    def _check_parameters(self) -> None:
        super()._check_parameters()
        if self.cv is not None and not (isinstance(self.cv, list) and self.cv):
            check_count("cv", self.cv, 2)

    def _samples_rows(self) -> bool:
        return self.cv is not None and not isinstance(self.cv, list)

    def _build(self, sample: CodedRows, origin: np.ndarray | None) -> tuple[Tree, np.ndarray]:
        min_leaf = int(self.min_samples_leaf)
        table, search = workspace(sample, entropy=False)
        choose = partial(_choose_splits, sample, table, search, min_leaf)
        grow_on = partial(grow, sample, table=table, choose=choose, min_leaf=min_leaf, max_depth=self.max_depth)
        tree, rows = grow_on(np.arange(len(sample.y)))
        if self.cv is None:
            return tree, rows
        limits = cost_limits(tree)
        steps = np.unique(limits)
        if len(steps) == 1:
            return prune(tree, limits > 0), rows

        # Each subtree is the best over a range of costs, and is scored at that range's geometric mean.
        costs = np.append(np.sqrt(steps[:-1] * steps[1:]), np.inf)
        errors = np.zeros(len(costs))
        for train, held_out in self._folds(self.cv, sample.y, origin):
            if train.any():
                errors += held_out_errors(grow_on(np.flatnonzero(train))[0], sample, held_out, costs)
        smallest_best = np.flatnonzero(errors == errors.min())[-1]
        return prune(tree, limits > steps[smallest_best]), rows

    def _folds(
        self, cv: int | list[Any], y: np.ndarray, origin: np.ndarray | None
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield a mask of the training rows and one of the held-out rows, for each fold."""
        if isinstance(cv, list):
            positions = np.arange(len(y)) if origin is None else origin
            yield from ((np.isin(positions, train), np.isin(positions, test)) for train, test in cv)
            return
        shuffled = check_random_state(self.random_state).permutation(len(y))
        by_class = shuffled[np.argsort(y[shuffled], kind="stable")]
        n_held_out = 0
        for fold in range(min(cv, len(y))):
            held_out = np.zeros(len(y), bool)
            held_out[by_class[fold::cv]] = True
            yield ~held_out, held_out
            n_held_out += int(held_out.sum())
            if n_held_out >= _ENOUGH_HELD_OUT:
                break


def cost_limits(tree: Tree) -> np.ndarray:
    """Return for each node the cost per leaf, as an error rate, at which its split is pruned. A leaf has 0."""
    return lowest_on_path(tree.parent, _weakest_links(tree.parent, tree.feature, tree.errors)) / tree.size[0]


def held_out_errors(tree: Tree, sample: CodedRows, held_out: np.ndarray, costs: np.ndarray) -> np.ndarray:
    """Count the errors on the held-out rows, for the tree as pruned at each of the ascending costs."""
    ends = descend(tree, np.ascontiguousarray(sample.codes[:, held_out]), sample.nominal)
    weights = None if sample.weights is None else sample.weights[held_out]
    mistakes = _mistakes_by_node(tree.parent, tree.majority, ends, sample.y[held_out], weights)
    # A node is a leaf from the cost that prunes its own split up to the cost that prunes its parent's.
    since = np.searchsorted(costs, cost_limits(tree))
    until = since[tree.parent]
    until[0] = len(costs)
    change = np.bincount(since, mistakes, len(costs) + 1) - np.bincount(until, mistakes, len(costs) + 1)
    return np.cumsum(change)[:-1]


@kernel
def _mistakes_by_node(
    parent: np.ndarray, majority: np.ndarray, ends: np.ndarray, y: np.ndarray, weights: np.ndarray | None
) -> np.ndarray:
    mistakes = np.zeros(len(parent))
    for row in range(len(ends)):
        node, weight = ends[row], weight_of(weights, row)
        while node:
            mistakes[node] += weight * (majority[node] != y[row])
            node = parent[node]
        mistakes[0] += weight * (majority[0] != y[row])
    return mistakes


@kernel
def _weakest_links(parent: np.ndarray, feature: np.ndarray, errors: np.ndarray) -> np.ndarray:
    """Repeatedly prune the splits that save the fewest errors per leaf, and return the rate at which each goes."""
    n = len(parent)
    limit, saved, splits = np.zeros(n), np.zeros(n), np.zeros(n)
    own_saving = np.zeros(n)
    standing = np.zeros(n, np.int64)  # the splits not yet pruned, children before parents
    n_standing = 0
    for node in range(n - 1, -1, -1):
        if node:
            own_saving[parent[node]] -= errors[node]
        if feature[node] != LEAF:
            own_saving[node] += errors[node]
            limit[node] = np.inf
            standing[n_standing] = node
            n_standing += 1
    cost = 0.0
    while limit[0] == np.inf:
        for i in range(n_standing):
            saved[standing[i]], splits[standing[i]] = own_saving[standing[i]], 1.0
        weakest, kept = np.inf, 0
        for i in range(n_standing):
            node = standing[i]
            rate = saved[node] / splits[node]
            if limit[parent[node]] != np.inf:
                limit[node] = limit[parent[node]]
            elif rate <= cost:
                limit[node] = cost
            else:
                weakest = min(weakest, rate)
                standing[kept] = node
                kept += 1
                saved[parent[node]] += saved[node]
                splits[parent[node]] += splits[node]
        cost, n_standing = weakest, kept
    return limit


@kernel
def _choose_splits(sample: CodedRows, table: Crosstab, search: CutSearch, min_leaf: int, nodes: Nodes) -> np.ndarray:
    """Choose in each node the split that lowers the Gini index most."""
    codes, nominal = sample.codes, sample.nominal
    rows, starts, stops, branch = nodes
    chosen = np.zeros(len(starts), np.int32)
    for node in range(len(starts)):
        node_rows = rows[starts[node] : stops[node]]
        labels, totals = node_classes(sample.y, sample.n_classes, node_rows, table)
        chosen[node] = LEAF
        best = NO_SPLIT
        for f in range(len(codes)):
            bins = tabulate(codes[f], node_rows, labels, len(totals), table)
            gain, _ = best_binary_split(table, bins, nominal[f], totals, min_leaf, search)
            if gain > best + TIE:
                chosen[node], best = f, gain
                for i in range(len(node_rows)):
                    branch[starts[node] + i] = search.side[table.bin[i]]
    return chosen
