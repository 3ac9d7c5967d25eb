"""Each feature's best binary split of a node, as a chi-square test that takes no account of the search."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from mcpbench.learners.binary_splits import NO_SPLIT, CutSearch, best_binary_split, workspace
from mcpbench.learners.chi_square import log_tail
from mcpbench.learners.contingency import CodedRows, Crosstab, node_classes, tabulate, weight_of
from mcpbench.learners.encoding import MISSING
from mcpbench.utils.jit import kernel


class SplitTests(NamedTuple):
    """The test of each feature's best split. Each array has one entry per feature."""

    possible: np.ndarray
    statistic: np.ndarray
    log_p: np.ndarray
    log_settings: np.ndarray


class NodeScorer:
    """The chi-square tests of splits, for the nodes of one training sample."""

    def __init__(self, sample: CodedRows, min_leaf: int) -> None:
        self.sample = sample
        self.min_leaf = min_leaf
        self.table, self.search = workspace(sample, entropy=True)
        self._shuffled_weights = None if sample.weights is None else sample.weights.copy()

    def best(self, rows: np.ndarray) -> SplitTests:
        statistic, df, log_settings = self._score(self.table, rows, *self._classes(rows), rows[:0])
        return SplitTests(df > 0, statistic, _log_tails(statistic, df), log_settings)

    def shuffled(self, rows: np.ndarray, rng: np.random.Generator) -> Iterator[np.ndarray]:
        """Yield the best statistics under one shuffle of the classes after another. A weight moves with its class."""
        labels, totals = self._classes(rows)
        while self.sample.weights is None or self._shuffled_weights is None:
            rng.shuffle(labels)
            yield self._score(self.table, rows, labels, totals, rows[:0])[0]
        table = self.table._replace(weights=self._shuffled_weights)
        while True:
            order = rng.permutation(len(rows))
            self._shuffled_weights[rows] = self.sample.weights[rows[order]]
            yield self._score(table, rows, labels[order], totals, rows[:0])[0]

    def held_out(self, parts: Sequence[tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
        """Return the log p of splits chosen on each part's first rows and scored on its second, summed over parts."""
        scores = [self._score(self.table, seen, *self._classes(seen), unseen) for seen, unseen in parts]
        statistic, df, _ = np.sum(scores, axis=0)
        return _log_tails(statistic, df)

    def branches(self, rows: np.ndarray, feature: int) -> np.ndarray:
        """Return the side that each row takes under the feature's best split."""
        labels, totals = self._classes(rows)
        bins = tabulate(self.sample.codes[feature], rows, labels, len(totals), self.table)
        best_binary_split(self.table, bins, bool(self.sample.nominal[feature]), totals, self.min_leaf, self.search)
        return self.search.side[self.table.bin[: len(rows)]]

    def _classes(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return node_classes(self.sample.y, self.sample.n_classes, rows, self.table)

    def _score(
        self, table: Crosstab, rows: np.ndarray, labels: np.ndarray, totals: np.ndarray, unseen: np.ndarray
    ) -> np.ndarray:
        scores = np.zeros((3, len(self.sample.codes)))
        _test_features(self.sample, table, self.search, self.min_leaf, rows, labels, totals, unseen, scores)
        return scores


def _log_tails(statistic: np.ndarray, df: np.ndarray) -> np.ndarray:
    return np.array([log_tail(x, int(d)) for x, d in zip(statistic.tolist(), df.tolist(), strict=True)])


@kernel
def two_sample_statistic(left: np.ndarray, right: np.ndarray) -> tuple[float, int]:
    """Return the lesser of the G statistic and Pearson's (in its n - 1 form), and their degrees of freedom.

    Each runs too high somewhere: G when most cells are small, Pearson's when a small branch meets a rare class.
    """
    n_left, n_right = 0, 0
    for c in range(len(left)):
        n_left += left[c]
        n_right += right[c]
    if not n_left or not n_right:
        return 0.0, 0
    n = n_left + n_right
    g, pearson, df = 0.0, 0.0, -1
    for c in range(len(left)):
        share = (left[c] + right[c]) / n
        if share:
            df += 1
            excess = left[c] - share * n_left
            pearson += excess * excess / share * (n - 1) / n_left / n_right
            if left[c]:
                g += 2 * left[c] * math.log(left[c] / (share * n_left))
            if right[c]:
                g += 2 * right[c] * math.log(right[c] / (share * n_right))
    return max(min(g, pearson), 0.0), df


@kernel
def _test_features(
    sample: CodedRows,
    table: Crosstab,
    search: CutSearch,
    min_leaf: int,
    rows: np.ndarray,
    labels: np.ndarray,
    totals: np.ndarray,
    unseen: np.ndarray,
    scores: np.ndarray,
) -> None:
    """Write each feature's statistic, df and log settings. With `unseen` rows, the statistic is theirs."""
    codes, nominal, code, side = sample.codes, sample.nominal, table.code, search.side
    k = sample.n_classes if len(unseen) else len(totals)
    counts = np.zeros(2 * k, totals.dtype)  # the left branch's classes, then the right's
    for f in range(len(codes)):
        bins = tabulate(codes[f], rows, labels, len(totals), table)
        gain, scores[2, f] = best_binary_split(table, bins, nominal[f], totals, min_leaf, search)
        if gain == NO_SPLIT:
            continue
        for i in range(2 * k):
            counts[i] = 0
        if not len(unseen):
            for b in range(bins):
                for cell in range(table.first[b], table.first[b + 1]):
                    counts[side[b] * k + table.label[cell]] += table.tally[cell]
        for row in unseen:
            value, low, high = codes[f, row], 0, bins - 1
            while low < high:
                middle = (low + high) // 2
                if code[middle] < value:
                    low = middle + 1
                else:
                    high = middle
            # A level that the training rows did not have is on neither side of the split.
            if code[low] == value or not (nominal[f] or value == MISSING):
                counts[side[low] * k + sample.y[row]] += weight_of(sample.weights, row)
        scores[0, f], scores[1, f] = two_sample_statistic(counts[:k], counts[k:])
