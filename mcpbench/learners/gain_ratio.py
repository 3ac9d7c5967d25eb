"""Quinlan's C4.5: splits chosen by gain ratio, and error-based pruning."""

from functools import partial
from math import log

import numpy as np
from scipy.special import ndtri

from mcpbench.learners.base import check_positive
from mcpbench.learners.binary_splits import NO_SPLIT, TIE, CutSearch, term_of, threshold_gain, workspace
from mcpbench.learners.contingency import CodedRows, Crosstab, node_classes, tabulate, total_of
from mcpbench.learners.encoding import FEW_LEVELS
from mcpbench.learners.tree import LEAF, Nodes, Tree, grow, prune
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

    def _build(self, sample: CodedRows, origin: np.ndarray | None) -> tuple[Tree, np.ndarray]:
        min_leaf = int(self.min_samples_leaf)
        table, search = workspace(sample, entropy=True)
        choose = partial(_choose_splits, sample, table, search, min_leaf)
        tree, rows = grow(sample, np.arange(len(sample.y)), table, choose, min_leaf, self.max_depth)
        estimates = pessimistic_errors(tree.size, tree.errors, float(self.confidence))
        return prune(tree, _worth_keeping(tree.parent, tree.feature, estimates)), rows


def pessimistic_errors(size: np.ndarray, errors: np.ndarray, confidence: float) -> np.ndarray:
    """Return C4.5's upper confidence limit on a leaf's errors: exact for none, else Wilson's with a correction.

    The correction is for continuity. With weights, under one error gets a limit between those for none and for one.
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
def _split_gain(
    table: Crosstab, bins: int, nominal: bool, totals: np.ndarray, min_leaf: int, min_side: int, search: CutSearch
) -> tuple[float, float]:
    """Return one feature's information gain and split information, in nats times rows, and set `search.side`."""
    entropy, term, side, size = search.entropy, search.term, search.side, table.size
    n = total_of(totals)
    if not nominal:
        gain, tried = threshold_gain(table, bins, totals, min_side, search)
        gain -= log(max(tried, 1))  # the cost of naming the threshold (Quinlan, 1996)
        if gain <= TIE:
            return NO_SPLIT, 0.0
        right = 0
        for b in range(bins):
            right += side[b] * size[b]
        return gain, term_of(n, entropy, term) - term_of(right, entropy, term) - term_of(n - right, entropy, term)
    large = 0
    information = term_of(n, entropy, term)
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
def _choose_splits(sample: CodedRows, table: Crosstab, search: CutSearch, min_leaf: int, nodes: Nodes) -> np.ndarray:
    """Choose in each node the best gain ratio among the features with at least the average gain."""
    codes, nominal = sample.codes, sample.nominal
    rows, starts, stops, branch = nodes
    chosen = np.zeros(len(starts), np.int32)
    gains, information = np.zeros(len(codes)), np.zeros(len(codes))
    for node in range(len(starts)):
        node_rows = rows[starts[node] : stops[node]]
        labels, totals = node_classes(sample.y, sample.n_classes, node_rows, table)
        n = total_of(totals)
        min_side = max(min_leaf, min(25, int(-(-n // (10 * sample.n_classes)))))  # C4.5's least size of a branch
        total_gain, candidates = 0.0, 0
        for f in range(len(codes)):
            gains[f] = NO_SPLIT
            bins = tabulate(codes[f], node_rows, labels, len(totals), table)
            if bins > 1:
                gains[f], information[f] = _split_gain(table, bins, nominal[f], totals, min_leaf, min_side, search)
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
            bins = tabulate(codes[best], node_rows, labels, len(totals), table)
            _split_gain(table, bins, nominal[best], totals, min_leaf, min_side, search)
            for i in range(len(node_rows)):
                branch[starts[node] + i] = search.side[table.bin[i]]
    return chosen
