"""Naive Bayes on Fayyad and Irani's supervised intervals, with the Laplace correction."""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy.special import softmax

from mcpbench.learners.base import Classifier, check_positive
from mcpbench.learners.binary_splits import CutSearch, best_cut, term_of, workspace
from mcpbench.learners.contingency import CodedRows, Crosstab, count_classes, tabulate
from mcpbench.learners.encoding import MISSING
from mcpbench.utils.jit import kernel

_LEAST_PROBABILITY = 1e-15


class _Evidence(NamedTuple):
    """One feature's log likelihoods, as a sparse table of values (levels or intervals) by classes."""

    value: np.ndarray  # of each code, the last standing for all higher ones; -1 if training never saw it
    absent: np.ndarray  # for each class, the log likelihood of a value that it never had
    first: np.ndarray  # the cells of value v are first[v] to first[v + 1]
    label: np.ndarray
    extra: np.ndarray  # what a cell adds to `absent`


class NaiveBayesClassifier(Classifier):
    """Naive Bayes for mixed tables. Ordered features are cut into intervals by minimum description length.

    Parameters
    ----------
    alpha : the pseudo-count that is added to every count. 1 is Laplace's correction.
    """

    feature_score = "likelihood"

    def __init__(self, *, alpha: float = 1.0) -> None:
        self.alpha = alpha

    def _check_parameters(self) -> None:
        check_positive("alpha", self.alpha, 1_000_000)

    def _learn(self, sample: CodedRows, origin: np.ndarray | None) -> None:
        k = sample.n_classes
        alpha = float(self.alpha)
        table, search = workspace(sample, entropy=True)
        rows = np.arange(len(sample.y), dtype=np.uint32)
        labels = sample.y.astype(np.uint32)
        totals = np.bincount(sample.y, sample.weights)
        self._log_prior = np.log(totals + alpha)
        self._evidence = []
        for column, nominal in zip(sample.codes, sample.nominal, strict=True):
            bins = tabulate(column, rows, labels, k, table)
            value = np.full(table.code[bins - 1] + 2, -1, np.int32)
            if nominal:
                value[table.code[:bins]] = np.arange(bins)
            else:
                value[table.code[:bins]] = np.cumsum(mark_interval_starts(table, bins, k, search)) - 1
                bins = tabulate(value.astype(np.uint16)[column], rows, labels, k, table)
            cells = table.first[bins]
            absent = np.log(alpha / (totals + alpha * bins))
            extra = np.log1p(table.tally[:cells] / alpha)
            first = table.first[: bins + 1].astype(np.int32)
            label = table.label[:cells].astype(np.uint16)
            self._evidence.append(_Evidence(value, absent, first, label, extra))

    def _probabilities(self, codes: np.ndarray) -> np.ndarray:
        scores = np.tile(self._log_prior, (codes.shape[1], 1))
        for column, evidence in zip(codes, self._evidence, strict=True):
            _add_evidence(scores, column, evidence)
        return np.maximum(softmax(scores, axis=1), _LEAST_PROBABILITY)


@kernel
def _add_evidence(scores: np.ndarray, column: np.ndarray, evidence: _Evidence) -> None:
    value, absent, first, label, extra = evidence
    for row in range(len(column)):
        v = value[min(column[row], len(value) - 1)]
        if v >= 0:
            for c in range(len(absent)):
                scores[row, c] += absent[c]
            for cell in range(first[v], first[v + 1]):
                scores[row, label[cell]] += extra[cell]


@kernel
def _class_summary(table: Crosstab, order: np.ndarray, totals: np.ndarray, search: CutSearch) -> tuple[int, int, float]:
    """Return the rows, the classes present and the entropy of some bins, and write their class counts to `totals`."""
    count_classes(table, order, totals)
    entropy, term = search.entropy, search.term
    n, present, total = 0, 0, 0.0
    for count in totals:
        n += count
        present += count > 0
        total += term_of(count, entropy, term)
    return n, present, (term_of(n, entropy, term) - total) / n


@kernel
def mark_interval_starts(table: Crosstab, bins: int, n_classes: int, search: CutSearch) -> np.ndarray:
    """Mark the bins that begin an interval. A cut is kept if its gain exceeds its description length."""
    order = search.order
    starts = np.zeros(bins, np.bool_)
    totals = np.zeros(n_classes, table.size.dtype)
    for b in range(bins):
        order[b] = b
        search.key[b] = b
    min_leaf: Any = np.int64(1)  # a plain 1 would make numba compile `best_cut` again, for that literal
    starts[0] = True
    low = 1 if table.code[0] == MISSING else 0  # missing values are an interval of their own
    while low < bins:
        starts[low] = True
        high = low + 1
        while high < bins and not starts[high]:
            high += 1
        n, k, entropy = _class_summary(table, order[low:high], totals, search)
        gain, position, tried = best_cut(table, order[low:high], totals, min_leaf, search)
        if tried and k > 1:
            cut = low + position
            _, k_left, entropy_left = _class_summary(table, order[low:cut], totals, search)
            _, k_right, entropy_right = _class_summary(table, order[cut:high], totals, search)
            log_codebooks = k * math.log(3.0) + math.log1p(-2 * math.exp(-k * math.log(3.0)))  # log(3^k - 2)
            if gain > math.log(n - 1) + log_codebooks - k * entropy + k_left * entropy_left + k_right * entropy_right:
                starts[cut] = True
                continue
        low = high
    return starts
