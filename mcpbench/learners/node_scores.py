"""Each feature's best binary split of a node, as a chi-square test that takes no account of the search."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from mcpbench.learners.chi_square import log_tail
from mcpbench.learners.counting import Sample, Table, new_table, node_classes, tabulate, weight_of
from mcpbench.learners.encoding import MISSING
from mcpbench.learners.splitting import NO_SPLIT, Search, best_binary_split, new_search
from mcpbench.utils.jit import kernel


class Scores(NamedTuple):
    """One entry a feature."""

    possible: np.ndarray
    statistic: np.ndarray
    log_p: np.ndarray
    log_settings: np.ndarray


class Scorer:
    """Scores the nodes of one training sample."""

    def __init__(self, sample: Sample, min_leaf: int) -> None:
        self.sample = sample
        self.min_leaf = min_leaf
        self.table = new_table(len(sample.y), sample.weights)
        self.search = new_search(len(sample.y), sample.n_classes, entropy=True, weighted=sample.weights is not None)
        self._shuffled_weights = None if sample.weights is None else sample.weights.copy()

    def best(self, rows: np.ndarray) -> Scores:
        statistic, df, log_settings = self._score(rows, *self._classes(rows), rows[:0])
        return Scores(df > 0, statistic, _log_tails(statistic, df), log_settings)

    def shuffled(self, rows: np.ndarray, rng: np.random.Generator) -> Iterator[np.ndarray]:
        """The best statistics under one shuffle of the classes after another. A weight moves with its class."""
        labels, totals = self._classes(rows)
        while self.sample.weights is None or self._shuffled_weights is None:
            rng.shuffle(labels)
            yield self._score(rows, labels, totals, rows[:0])[0]
        table = self.table._replace(weights=self._shuffled_weights)
        while True:
            order = rng.permutation(len(rows))
            self._shuffled_weights[rows] = self.sample.weights[rows[order]]
            yield self._score(rows, labels[order], totals, rows[:0], table)[0]

    def held_out(self, parts: Sequence[tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
        """The log p of settings chosen on each part's first rows and scored on its second, summed over the parts."""
        statistic, df, _ = np.sum([self._score(seen, *self._classes(seen), unseen) for seen, unseen in parts], axis=0)
        return _log_tails(statistic, df)

    def branches(self, rows: np.ndarray, feature: int) -> np.ndarray:
        """The side that each row takes under the feature's best setting."""
        labels, totals = self._classes(rows)
        bins = tabulate(self.sample.codes[feature], rows, labels, len(totals), self.table)
        best_binary_split(self.table, bins, bool(self.sample.nominal[feature]), totals, self.min_leaf, self.search)
        return self.search.side[self.table.bin[: len(rows)]]

    def _classes(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return node_classes(self.sample.y, self.sample.n_classes, rows, self.table)

    def _score(
        self, rows: np.ndarray, labels: np.ndarray, totals: np.ndarray, unseen: np.ndarray, table: Table | None = None
    ) -> np.ndarray:
        scores = np.zeros((3, len(self.sample.codes)))
        _score_features(
            self.sample, table or self.table, self.search, self.min_leaf, rows, labels, totals, unseen, scores
        )
        return scores


def _log_tails(statistic: np.ndarray, df: np.ndarray) -> np.ndarray:
    return np.array([log_tail(x, int(d)) for x, d in zip(statistic.tolist(), df.tolist(), strict=True)])


@kernel
def two_sample_statistic(left: np.ndarray, right: np.ndarray) -> tuple[float, int]:
    """The lesser of the G statistic and Pearson's (in its n - 1 form), and their degrees of freedom.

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
def _score_features(
    sample: Sample,
    table: Table,
    search: Search,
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
            # A level that the setting does not mention says nothing about it.
            if code[low] == value or not (nominal[f] or value == MISSING):
                counts[side[low] * k + sample.y[row]] += weight_of(sample.weights, row)
        scores[0, f], scores[1, f] = two_sample_statistic(counts[:k], counts[k:])
