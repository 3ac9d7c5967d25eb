"""Quinlan's C4.5: splits chosen by gain ratio, and error-based pruning."""

from functools import partial
from math import log

import numpy as np
from scipy.special import ndtri

from mcpbench.learners.base import check_positive
from mcpbench.learners.counting import Sample, Table, new_table, node_classes, tabulate, total_of
from mcpbench.learners.encoding import FEW_LEVELS
from mcpbench.learners.splitting import NO_SPLIT, TIE, Search, best_threshold, new_search, term_of
from mcpbench.learners.tree import LEAF, Tree, grow, prune
from mcpbench.learners.tree_classifier import TreeClassifier
from mcpbench.utils.jit import kernel


class GainRatioClassifier(TreeClassifier):
    """A C4.5 tree: a branch for each level of a nominal feature, and a threshold on an ordered one.

    Parameters
    ----------
    confidence : the pruning confidence, at most 0.5. Smaller values prune more.
    min_samples_leaf : at least two branches of a split must have this many rows.
    max_depth : the most splits between the root and a leaf, or None.
    """

    feature_score = "gain_ratio"

    def __init__(self, *, confidence: float = 0.25, min_samples_leaf: int = 2, max_depth: int | None = None) -> None:
        self.confidence = confidence
        self.min_samples_leaf = min_samples_leaf
        self.max_depth = max_depth

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_positive("confidence", self.confidence, 0.5)

    def _build(self, sample: Sample, origin: np.ndarray | None) -> tuple[Tree, np.ndarray]:
        n, min_leaf = len(sample.y), int(self.min_samples_leaf)
        table = new_table(n, sample.weights)
        search = new_search(n, sample.n_classes, entropy=True, weighted=sample.weights is not None)
        choose = partial(_choose, sample, table, search, min_leaf)
        tree, rows = grow(sample, np.arange(n), table, choose, min_leaf, self.max_depth)
        estimates = pessimistic_errors(tree.size, tree.errors, float(self.confidence))
        return prune(tree, _worth_keeping(tree.parent, tree.feature, estimates)), rows


def pessimistic_errors(size: np.ndarray, errors: np.ndarray, confidence: float) -> np.ndarray:
    """C4.5's upper confidence limit on a leaf's errors: exact for none, else Wilson's with a continuity correction.

    Weights can make less than one error, for which the limit lies between those for none and for one.
    """
    z = -ndtri(confidence)
    corrected = np.minimum(np.maximum(errors, 1) + 0.5, size)
    wilson = (corrected + z**2 / 2 + z * np.sqrt(corrected * (1 - corrected / size) + z**2 / 4)) / (size + z**2)
    exact = 1 - confidence ** (1 / size)
    return size * np.where(errors < 1, exact + errors * (wilson - exact), wilson)


@kernel
def _worth_keeping(parent: np.ndarray, feature: np.ndarray, estimates: np.ndarray) -> np.ndarray:
    """From the leaves up, keep the splits that save over a tenth of an estimated error."""
    below = np.zeros(len(parent))
    keep = np.zeros(len(parent), np.bool_)
    for node in range(len(parent) - 1, -1, -1):
        keep[node] = feature[node] != LEAF and below[node] + 0.1 < estimates[node]
        below[parent[node]] += below[node] if keep[node] else estimates[node]
    return keep


@kernel
def _split(
    table: Table, bins: int, nominal: bool, totals: np.ndarray, n: int, min_leaf: int, min_side: int, search: Search
) -> tuple[float, float]:
    """One feature's information gain and split information, both in nats times rows. Sets `search.side`."""
    entropy, term, side, size = search.entropy, search.term, search.side, table.size
    if not nominal:
        gain, tried = best_threshold(table, bins, totals, min_side, search)
        gain -= log(max(tried, 1))  # the cost of naming the threshold (Quinlan, 1996)
        if gain <= TIE:
            return NO_SPLIT, 0.0
        right = 0
        for b in range(bins):
            right += side[b] * size[b]
        return gain, term_of(n, entropy, term) - term_of(right, entropy, term) - term_of(n - right, entropy, term)
    large, information = 0, term_of(n, entropy, term)
    for b in range(bins):
        side[b] = b
        large += size[b] >= min_leaf
        information -= term_of(size[b], entropy, term)
    if large < 2:
        return NO_SPLIT, 0.0
    gain = information
    for cell in range(table.first[bins]):
        gain += term_of(table.tally[cell], entropy, term)
    for total in totals:
        gain -= term_of(total, entropy, term)
    return max(gain, 0.0), information


@kernel
def _choose(
    sample: Sample,
    table: Table,
    search: Search,
    min_leaf: int,
    rows: np.ndarray,
    starts: np.ndarray,
    stops: np.ndarray,
    branch: np.ndarray,
) -> np.ndarray:
    """In each node, the best gain ratio among the features with at least the average gain."""
    codes, nominal = sample.codes, sample.nominal
    chosen = np.zeros(len(starts), np.int32)
    gains, information = np.zeros(len(codes)), np.zeros(len(codes))
    for node in range(len(starts)):
        mine = rows[starts[node] : stops[node]]
        labels, totals = node_classes(sample.y, sample.n_classes, mine, table)
        n = total_of(totals)
        min_side = max(min_leaf, min(25, int(-(-n // (10 * sample.n_classes)))))  # C4.5's guard against slivers
        total_gain, candidates = 0.0, 0
        for f in range(len(codes)):
            gains[f] = NO_SPLIT
            bins = tabulate(codes[f], mine, labels, len(totals), table)
            if bins > 1:
                gains[f], information[f] = _split(table, bins, nominal[f], totals, n, min_leaf, min_side, search)
            # A many-valued feature's gain is high by chance, and would lift the average above every real one.
            if gains[f] != NO_SPLIT and not (nominal[f] and bins > FEW_LEVELS):
                total_gain += gains[f]
                candidates += 1
        best, best_ratio = LEAF, 0.0
        for f in range(len(codes)):
            if gains[f] > TIE and gains[f] >= total_gain / max(candidates, 1) - TIE:
                ratio = gains[f] / information[f]
                if ratio > best_ratio * (1 + TIE):
                    best, best_ratio = f, ratio
        chosen[node] = best
        if best != LEAF:
            bins = tabulate(codes[best], mine, labels, len(totals), table)
            _split(table, bins, nominal[best], totals, n, min_leaf, min_side, search)
            for i in range(len(mine)):
                branch[starts[node] + i] = search.side[table.bin[i]]
    return chosen
