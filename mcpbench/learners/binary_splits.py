"""The best split of a table's bins in two, by entropy or by the Gini index.

A gain is the fall in impurity times the node's rows; entropy is in nats, so twice its gain is the G statistic.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy.special import xlogy

from mcpbench.learners.contingency import CodedRows, Crosstab, new_table
from mcpbench.learners.encoding import FEW_LEVELS, MAX_CODES, MISSING, RARE_ROWS
from mcpbench.utils.jit import inline, kernel

NO_SPLIT = -1.0  # the gain where no split leaves enough rows on both sides
TIE = 1e-7  # gains this close are equal, so that the first wins whatever the rounding
_EXHAUSTIVE_LEVELS = 8
_POWER_STEPS = 8


class CutSearch(NamedTuple):
    """The criterion of a search for splits, and its reusable arrays."""

    entropy: bool
    term: np.ndarray | None  # `term_of` each whole number of rows; None with weights
    left: np.ndarray  # rows of each class on the left
    order: np.ndarray  # the bins, in the order in which they are scanned
    key: np.ndarray  # of each bin; no cut falls between equal keys
    side: np.ndarray  # the answer: each bin's branch


def workspace(sample: CodedRows, *, entropy: bool) -> tuple[Crosstab, CutSearch]:
    """Allocate the arrays that one fit reuses in every node."""
    table = new_table(len(sample.y), sample.weights)
    counts = np.arange(len(sample.y) + 1.0)
    term = None if sample.weights is not None else xlogy(counts, counts) if entropy else counts**2
    left = np.zeros(sample.n_classes, table.size.dtype)
    order, side = np.zeros((2, MAX_CODES), np.int64)
    return table, CutSearch(entropy, term, left, order, np.zeros(MAX_CODES), side)


@kernel
def term_of(rows: Any, entropy: bool, term: np.ndarray | None) -> Any:
    """Return what a class with this many rows adds to a side's sum: n log n, or n squared."""
    if term is None:
        return rows * (math.log(rows) if entropy and rows else rows)
    return term[rows]


@inline
def _purity(total: float, rows: int, entropy: bool, term: np.ndarray | None) -> float:
    return total - term_of(rows, entropy, term) if entropy else total / rows


@kernel
def best_cut(
    table: Crosstab, order: np.ndarray, totals: np.ndarray, min_leaf: int, search: CutSearch
) -> tuple[float, int, int]:
    """Try each cut of the bins in `order`. Return the best gain, the bins on its left, and the number of cuts tried."""
    size, first, label, count = table.size, table.first, table.label, table.tally
    entropy, term, left, key = search.entropy, search.term, search.left, search.key
    n, n_left, left_sum, right_sum = 0, 0, 0.0, 0.0
    for c in range(len(totals)):
        left[c] = 0
        n += totals[c]
        right_sum += term_of(totals[c], entropy, term)
    before = _purity(right_sum, n, entropy, term)
    best, position, tried = NO_SPLIT, 0, 0
    for i in range(len(order) - 1):
        b = order[i]
        for cell in range(first[b], first[b + 1]):
            c = label[cell]
            old, new = left[c], left[c] + count[cell]
            left_sum += term_of(new, entropy, term) - term_of(old, entropy, term)
            right_sum += term_of(totals[c] - new, entropy, term) - term_of(totals[c] - old, entropy, term)
            left[c] = new
        n_left += size[b]
        if n - n_left < min_leaf:
            break
        if n_left >= min_leaf and key[b] != key[order[i + 1]]:
            tried += 1
            gain = _purity(left_sum, n_left, entropy, term) + _purity(right_sum, n - n_left, entropy, term) - before
            if gain > best + TIE:
                best, position = max(gain, 0.0), i + 1
    return best, position, tried


@kernel
def threshold_gain(
    table: Crosstab, bins: int, totals: np.ndarray, min_leaf: int, search: CutSearch
) -> tuple[float, int]:
    """Return an ordered feature's best gain and the number of cuts tried. Missing values go left, right or alone."""
    order, key, side = search.order, search.key, search.side
    for b in range(bins):
        order[b] = b
        key[b] = b
    gain, position, tried = best_cut(table, order[:bins], totals, min_leaf, search)
    for b in range(bins):
        side[b] = b >= position
    if table.code[0] == MISSING and bins > 2:
        for b in range(bins):
            order[b] = (b + 1) % bins
        key[0] = key[bins - 1]  # missing values alone were tried above
        other_gain, position, more = best_cut(table, order[:bins], totals, min_leaf, search)
        tried += more
        if other_gain > gain + TIE:
            gain = other_gain
            for b in range(bins):
                side[order[b]] = b >= position
    return gain, tried


@kernel
def _try_every_subset(table: Crosstab, bins: int, totals: np.ndarray, min_leaf: int, search: CutSearch) -> float:
    """Return the best gain over all subsets, visited in Gray-code order so that each step moves one bin."""
    size, first, label, count = table.size, table.first, table.label, table.tally
    entropy, term, left = search.entropy, search.term, search.left
    n, n_left, left_sum, right_sum = 0, 0, 0.0, 0.0
    for c in range(len(totals)):
        left[c] = 0
        n += totals[c]
        right_sum += term_of(totals[c], entropy, term)
    before = _purity(right_sum, n, entropy, term)
    best, best_subset, subset = NO_SPLIT, 0, 0
    for step in range(1, 1 << (bins - 1)):
        b = 0
        while not (step >> b) & 1:
            b += 1
        subset ^= 1 << b
        sign = 1 if (subset >> b) & 1 else -1
        for cell in range(first[b], first[b + 1]):
            c = label[cell]
            old, new = left[c], left[c] + sign * count[cell]
            left_sum += term_of(new, entropy, term) - term_of(old, entropy, term)
            right_sum += term_of(totals[c] - new, entropy, term) - term_of(totals[c] - old, entropy, term)
            left[c] = new
        n_left += sign * size[b]
        if min_leaf <= n_left <= n - min_leaf:
            gain = _purity(left_sum, n_left, entropy, term) + _purity(right_sum, n - n_left, entropy, term) - before
            if gain > best + TIE:
                best, best_subset = max(gain, 0.0), subset
    for b in range(bins):
        search.side[b] = 1 - ((best_subset >> b) & 1)
    return best


@kernel
def _principal_scores(table: Crosstab, bins: int, totals: np.ndarray, key: np.ndarray) -> None:
    """Project each bin's class shares on their first principal component (Coppersmith, Hong and Hosking, 1999).

    With two classes the share of one is used, which is known to put the best subset on one side of a cut.
    """
    size, first, label, count = table.size, table.first, table.label, table.tally
    k = len(totals)
    axis = np.zeros(k)
    n = 0
    for c in range(k):
        n += totals[c]
        axis[c] = c if k == 2 else math.sin(c + 1.0)  # a fixed start that no ordinary table is orthogonal to
    for step in range(_POWER_STEPS + 1):
        mean = 0.0
        for b in range(bins):
            total = 0.0
            for cell in range(first[b], first[b + 1]):
                total += axis[label[cell]] * count[cell]
            key[b] = total / size[b]
            mean += total / n
        if k == 2 or step == _POWER_STEPS:
            break
        for c in range(k):
            axis[c] = 0.0
        for b in range(bins):
            for cell in range(first[b], first[b + 1]):
                axis[label[cell]] += (key[b] - mean) * count[cell] / n


@kernel
def _sort_by_key(order: np.ndarray, key: np.ndarray) -> None:
    """Sort `order` in place by Shell's method. numba's argsort would add seconds of compiling to every first run."""
    gap = len(order)
    while gap > 1:
        gap = max(1, gap * 5 // 11)
        for i in range(gap, len(order)):
            moved, at = order[i], i
            while at >= gap and key[order[at - gap]] > key[moved]:
                order[at] = order[at - gap]
                at -= gap
            order[at] = moved


@kernel
def best_binary_split(
    table: Crosstab, bins: int, nominal: bool, totals: np.ndarray, min_leaf: int, search: CutSearch
) -> tuple[float, float]:
    """Return a feature's best gain, and the log of the number of thresholds or subsets that were tried."""
    if bins < 2:
        return NO_SPLIT, 0.0
    if not nominal:
        gain, tried = threshold_gain(table, bins, totals, min_leaf, search)
        return gain, math.log(max(tried, 1))
    levels = bins
    if bins <= _EXHAUSTIVE_LEVELS:
        gain = _try_every_subset(table, bins, totals, min_leaf, search)
    else:
        order, key, size = search.order[:bins], search.key, table.size
        _principal_scores(table, bins, totals, key)
        if bins > FEW_LEVELS:  # the levels that are rare in this node move as one
            rare, rare_rows, rare_total = 0, 0, 0.0
            for b in range(bins):
                if size[b] < RARE_ROWS:
                    rare += 1
                    rare_rows += size[b]
                    rare_total += key[b] * size[b]
            for b in range(bins):
                if size[b] < RARE_ROWS:
                    key[b] = rare_total / rare_rows
            levels -= max(rare - 1, 0)
        for b in range(bins):
            order[b] = b
        _sort_by_key(order, key)
        gain, position, _ = best_cut(table, order, totals, min_leaf, search)
        for i in range(bins):
            search.side[order[i]] = i >= position
    # Ordering the levels by the target is a short cut through all 2^(levels - 1) - 1 subsets, so all count as tried.
    free = max(levels - 1.0, 1.0)
    return gain, free * math.log(2.0) + math.log1p(-(0.5**free))
