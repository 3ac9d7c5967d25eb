"""Kass's CHAID: merge the categories that do not differ, then split on the most significant feature."""

import math
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from mcpbench.learners.base import check_positive
from mcpbench.learners.binary_splits import TIE, CutSearch, best_cut, workspace
from mcpbench.learners.contingency import CodedRows, Crosstab, count_classes, log_tail, node_classes, tabulate, total_of
from mcpbench.learners.encoding import MAX_CODES, MISSING
from mcpbench.learners.tree import LEAF, Nodes, Tree, grow
from mcpbench.learners.tree_classifier import TreeClassifier
from mcpbench.utils.jit import kernel

# Kass's three kinds of predictor: neighbours may merge; any two may; neighbours may, and missing with any.
MONOTONIC, FREE, FLOATING = range(3)
_INTERVALS = 10
_ROWS_PER_CLASS_PAIR = 5  # with many classes, a branch needs this times their square to be split well in its turn
_MAX_CATEGORIES = 64  # merging costs their square, or more


class CHAIDClassifier(TreeClassifier):
    """A CHAID tree: multiway splits, which stop when no feature is significant after Bonferroni's adjustment.

    Parameters
    ----------
    alpha : the significance level, both for keeping two categories apart and for splitting a node.
    min_samples_leaf : a group with fewer training rows is merged with the one most like it.
    max_depth : the most splits between the root and a leaf, or None.
    """

    feature_score = "chi_square"

    def __init__(self, *, alpha: float = 0.05, min_samples_leaf: int = 2, max_depth: int | None = None) -> None:
        self.alpha = alpha
        self.min_samples_leaf = min_samples_leaf
        self.max_depth = max_depth

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_positive("alpha", self.alpha, 1)

    def _build(self, sample: CodedRows, origin: np.ndarray | None) -> tuple[Tree, np.ndarray]:
        min_leaf = int(self.min_samples_leaf)
        table, search = workspace(sample, entropy=True)
        groups = new_groups(sample.n_classes, weighted=sample.weights is not None)
        choose = partial(_choose_splits, sample, table, search, groups, math.log(self.alpha), min_leaf)
        return grow(sample, np.arange(len(sample.y)), table, choose, min_leaf, self.max_depth)


class CategoryGroups(NamedTuple):
    """The reusable arrays for merging categories. A group has the number of its first category."""

    category: np.ndarray  # of each bin
    group: np.ndarray  # of each category
    size: np.ndarray  # rows in each group; 0 once it is merged away
    counts: np.ndarray  # groups by classes
    log_p: np.ndarray  # of each pair of groups; NaN until it is needed
    log_multipliers: np.ndarray  # by kind, categories and groups


def new_groups(n_classes: int, *, weighted: bool = False) -> CategoryGroups:
    most = _MAX_CATEGORIES
    size = np.zeros(most, float if weighted else np.int64)
    category, group = np.zeros((2, MAX_CODES), np.int64)
    counts = np.zeros((most, n_classes))
    return CategoryGroups(category, group, size, counts, np.zeros((most, most)), _log_multipliers())


@cache
def multiplier(kind: int, categories: int, groups: int) -> int:
    """Return the number of ways to merge the categories into that many groups (Kass, 1980)."""
    if groups in (1, categories):
        return 1
    if kind == MONOTONIC:
        return math.comb(categories - 1, groups - 1)
    if kind == FLOATING:
        return math.comb(categories - 2, groups - 2) + groups * math.comb(categories - 2, groups - 1)
    return groups * multiplier(FREE, categories - 1, groups) + multiplier(FREE, categories - 1, groups - 1)


@cache
def _log_multipliers() -> np.ndarray:
    logs = np.zeros((3, _MAX_CATEGORIES + 1, _MAX_CATEGORIES + 1))
    for kind in (MONOTONIC, FREE, FLOATING):
        for categories in range(1, _MAX_CATEGORIES + 1):
            for groups in range(1, categories + 1):
                logs[kind, categories, groups] = math.log(multiplier(kind, categories, groups))
    return logs


@kernel
def _form_categories(table: Crosstab, bins: int, nominal: bool, n: int, intervals: int, category: np.ndarray) -> int:
    """Reduce the bins to few categories without the target, and return their number.

    It is done in every node, so a feature that is used again further down is seen in finer detail.
    """
    size = table.size
    missing = 1 if table.code[0] == MISSING else 0
    if bins <= (_MAX_CATEGORIES if nominal else _INTERVALS + missing):
        for b in range(bins):
            category[b] = b
        return bins
    if nominal:  # the largest levels stand alone, and the rest share category 0
        fewest, above = 1, n
        while fewest < above:
            middle = (fewest + above) // 2
            larger = 0
            for b in range(bins):
                larger += size[b] > middle
            if larger < _MAX_CATEGORIES:
                above = middle
            else:
                fewest = middle + 1
        ties = _MAX_CATEGORIES - 1
        for b in range(bins):
            ties -= size[b] > fewest
        n_categories = 1
        for b in range(bins):
            category[b] = 0
            if size[b] > fewest or (size[b] > fewest - 1 and ties > 0):
                ties -= size[b] <= fewest
                category[b] = n_categories
                n_categories += 1
        return n_categories
    # Each interval takes an equal share of the rows that are left, so that one common value does not use up several.
    category[0] = 0
    current, filled, remaining = missing, 0, n - missing * size[0]
    for b in range(missing, bins):
        intervals_left = intervals + missing - current
        if filled and intervals_left > 1 and (filled + size[b] / 2) * intervals_left > remaining:
            current, filled, remaining = current + 1, 0, remaining - filled
        category[b] = current
        filled += size[b]
    return current + 1


@kernel
def _pair_log_p(counts: np.ndarray, size: np.ndarray, a: int, b: int, n_classes: int) -> float:
    """Return the log p of Pearson's test of two groups, over the classes that occur in them."""
    total, present = 0.0, 0
    for c in range(n_classes):
        both = counts[a, c] + counts[b, c]
        if both:
            difference = counts[a, c] * size[b] - counts[b, c] * size[a]
            total += difference * difference / both
            present += 1
    return log_tail(total / size[a] / size[b], present - 1)


@kernel
def _merge_similar(groups: CategoryGroups, categories: int, kind: int, k: int, log_alpha: float, min_leaf: int) -> int:
    """Merge the most similar pair of groups until all differ and none is too small, or only two are left.

    Return the number of groups. `k` is the number of classes.
    """
    _, group, size, counts, log_p, _ = groups
    for a in range(categories):
        group[a] = a
        for b in range(categories):
            log_p[a, b] = np.nan
    left = categories
    missing_is_alone = kind == FLOATING
    while left > 2:
        # The missing category is 0. When it merges, the group keeps its partner's number and place in the order.
        top_log_p, keep, drop = -np.inf, 0, 0
        top_small_log_p, keep_small, drop_small = -np.inf, 0, 0
        for a in range(categories):
            if not size[a]:
                continue
            floats = missing_is_alone and a == 0
            for b in range(a + 1, categories):
                if not size[b]:
                    continue
                if math.isnan(log_p[a, b]):
                    log_p[a, b] = _pair_log_p(counts, size, a, b, k)
                if log_p[a, b] > top_log_p:
                    top_log_p, keep, drop = log_p[a, b], a, b
                if log_p[a, b] > top_small_log_p and min(size[a], size[b]) < min_leaf:
                    top_small_log_p, keep_small, drop_small = log_p[a, b], a, b
                if kind != FREE and not floats:
                    break
        if top_log_p <= log_alpha:
            if top_small_log_p == -np.inf:
                break
            keep, drop = keep_small, drop_small
        if missing_is_alone and keep == 0:
            keep, drop, missing_is_alone = drop, keep, False
        for c in range(k):
            counts[keep, c] += counts[drop, c]
        size[keep] += size[drop]
        size[drop] = 0
        for a in range(categories):
            log_p[a, keep] = log_p[keep, a] = np.nan
            if group[a] == drop:
                group[a] = keep
        left -= 1
    return left


@kernel
def merged_log_p(
    table: Crosstab,
    bins: int,
    nominal: bool,
    totals: np.ndarray,
    log_alpha: float,
    min_leaf: int,
    groups: CategoryGroups,
    intervals: int = _INTERVALS,
) -> float:
    """Merge one feature's categories, and return the adjusted log p, or infinity if it cannot split the node."""
    category, _, size, counts, _, log_multipliers = groups
    k = len(totals)
    n = total_of(totals)
    categories = _form_categories(table, bins, nominal, n, intervals, category)
    for a in range(categories):
        size[a] = 0
        for c in range(k):
            counts[a, c] = 0
    for b in range(bins):
        size[category[b]] += table.size[b]
        for cell in range(table.first[b], table.first[b + 1]):
            counts[category[b], table.label[cell]] += table.tally[cell]
    kind = FREE if nominal else FLOATING if table.code[0] == MISSING else MONOTONIC
    n_groups = _merge_similar(groups, categories, kind, k, log_alpha, min_leaf)
    statistic = 0.0
    for a in range(categories):
        if size[a]:
            if size[a] < min_leaf or n_groups < 2:
                return np.inf
            for c in range(k):
                expected = size[a] * totals[c] / n
                statistic += (counts[a, c] - expected) * (counts[a, c] - expected) / expected
    return log_tail(statistic, (n_groups - 1) * (k - 1)) + log_multipliers[kind, categories, n_groups]


@kernel
def _refine_borders(table: Crosstab, bins: int, n_classes: int, min_leaf: int, search: CutSearch) -> None:
    """Move each border in `search.side` to the best cut between its two groups.

    A decile seldom ends where a class does, and the few rows beyond the border are too few to be split off later.
    This comes after the test, so it does not affect the p-value.
    """
    order, side = search.order, search.side
    totals = np.zeros(n_classes, table.size.dtype)
    for b in range(bins):
        order[b] = b
        search.key[b] = b
    low = 1 if table.code[0] == MISSING else 0
    for high in range(low + 1, bins + 1):
        if side[high - 1] == side[low] or (high < bins and side[high] == side[high - 1]):
            continue  # the bins from low to high are not yet two whole groups
        count_classes(table, order[low:high], totals)
        gain, position, _ = best_cut(table, order[low:high], totals, min_leaf, search)
        lower, upper = side[low], side[high - 1]
        if gain > TIE:
            for b in range(low, high):
                side[b] = lower if b < low + position else upper
        while side[low] == lower:
            low += 1


@kernel
def _choose_splits(
    sample: CodedRows,
    table: Crosstab,
    search: CutSearch,
    groups: CategoryGroups,
    log_alpha: float,
    min_leaf: int,
    nodes: Nodes,
) -> np.ndarray:
    """Choose in each node the feature with the least adjusted p, if that is within alpha.

    Deciles decide whether a node splits. With many classes they nearly all differ, and ten branches leave too few rows
    in each, so the search is then repeated on fewer intervals. A significant result replaces the first.
    """
    codes, nominal = sample.codes, sample.nominal
    rows, starts, stops, branch = nodes
    side = search.side
    chosen = np.zeros(len(starts), np.int32)
    branch_of = np.zeros(_MAX_CATEGORIES, np.int64)
    for node in range(len(starts)):
        node_rows = rows[starts[node] : stops[node]]
        labels, totals = node_classes(sample.y, sample.n_classes, node_rows, table)
        k = len(totals)
        coarse = max(2, int(total_of(totals) // (_ROWS_PER_CLASS_PAIR * k * k)))
        chosen[node] = LEAF
        for intervals in (_INTERVALS, coarse):
            best = np.inf
            for f in range(len(codes)):
                bins = tabulate(codes[f], node_rows, labels, k, table)
                log_p = merged_log_p(table, bins, nominal[f], totals, log_alpha, min_leaf, groups, intervals)
                if log_p <= log_alpha and log_p < best - TIE:
                    chosen[node], best = f, log_p
                    for a in range(1, _MAX_CATEGORIES):
                        branch_of[a] = branch_of[a - 1] + (groups.size[a - 1] > 0)
                    for b in range(bins):
                        side[b] = branch_of[groups.group[groups.category[b]]]
                    if not nominal[f] and bins > _INTERVALS + (table.code[0] == MISSING):
                        _refine_borders(table, bins, k, min_leaf, search)
                    for i in range(len(node_rows)):
                        branch[starts[node] + i] = side[table.bin[i]]
            if chosen[node] == LEAF or k == 2 or coarse >= _INTERVALS:
                break
    return chosen
