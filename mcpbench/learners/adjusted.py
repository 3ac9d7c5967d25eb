"""A binary tree that allows for multiple comparisons by any of Jensen and Cohen's four remedies."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import check_random_state

from mcpbench.errors import InputError, suggestion
from mcpbench.learners.base import check_positive
from mcpbench.learners.binary_splits import NO_SPLIT, CutSearch, best_binary_split, workspace
from mcpbench.learners.contingency import CodedRows, Crosstab, log_tail, node_classes, tabulate, weight_of
from mcpbench.learners.encoding import MISSING
from mcpbench.learners.tree import LEAF, Nodes, Tree, grow
from mcpbench.learners.tree_classifier import TreeClassifier
from mcpbench.portable.text import listing
from mcpbench.utils.jit import kernel

ADJUSTMENTS = ("bonferroni", "randomization", "cross_validation", "new_sample", "none")
_FOLDS = 10
_PILOT_PERMUTATIONS = 50
_EXCEEDANCES = 25
_BEYOND_DOUBT = 1e-4  # times alpha


class SplitTests(NamedTuple):
    """The test of each feature's best split. Each array has one entry per feature."""

    possible: np.ndarray
    statistic: np.ndarray
    log_p: np.ndarray
    log_settings: np.ndarray


class NodeScorer:
    """The chi-square test of each feature's best binary split of a node, with no adjustment for the search."""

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


class AdjustedTreeClassifier(TreeClassifier):
    """A tree that picks each feature by a score adjusted for its number of settings (thresholds or subsets).

    A node stays a leaf unless the best feature is significant among all that were tried.

    Parameters
    ----------
    adjustment : "bonferroni", "randomization", "cross_validation", "new_sample", or "none", which tests the best
        score as if it were the only one.
    alpha : the significance level at each node. At 1 the tree splits wherever it can.
    min_samples_leaf : the fewest training rows in a leaf.
    max_depth : the most splits between the root and a leaf, or None.
    random_state : seeds the permutations, folds and halves.
    """

    feature_score = "chi_square"

    def __init__(
        self,
        adjustment: str = "bonferroni",
        *,
        alpha: float = 0.05,
        min_samples_leaf: int = 5,
        max_depth: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.adjustment = adjustment
        self.alpha = alpha
        self.min_samples_leaf = min_samples_leaf
        self.max_depth = max_depth
        self.random_state = random_state

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_positive("alpha", self.alpha, 1)
        if self.adjustment not in ADJUSTMENTS:
            hint = suggestion(str(self.adjustment), ADJUSTMENTS)
            raise InputError(f"adjustment must be one of {listing(ADJUSTMENTS)}, not {self.adjustment!r}.{hint}")

    def _samples_rows(self) -> bool:
        return self.adjustment not in ("bonferroni", "none")

    def _build(self, sample: CodedRows, origin: np.ndarray | None) -> tuple[Tree, np.ndarray]:
        scorer = NodeScorer(sample, int(self.min_samples_leaf))
        rng = np.random.default_rng(check_random_state(self.random_state).randint(2**31 - 1))

        def choose(nodes: Nodes) -> np.ndarray:
            rows, starts, stops, branch = nodes
            chosen = np.full(len(starts), LEAF)
            for node, (start, stop) in enumerate(zip(starts, stops, strict=True)):
                chosen[node] = self._pick(scorer, rows[start:stop], rng)
                if chosen[node] != LEAF:
                    branch[start:stop] = scorer.branches(rows[start:stop], chosen[node])
            return chosen

        return grow(sample, np.arange(len(sample.y)), scorer.table, choose, scorer.min_leaf, self.max_depth)

    def _pick(self, scorer: NodeScorer, rows: np.ndarray, rng: np.random.Generator) -> int:
        """Return the feature that splits these rows, or LEAF."""
        scores = scorer.best(rows)
        tried = np.flatnonzero(scores.possible)
        if not len(tried):
            return LEAF
        if self.adjustment == "none":
            log_p = scores.log_p[tried]
        elif self.adjustment in ("bonferroni", "randomization"):
            log_p = log_bonferroni(scores.log_p[tried], scores.log_settings[tried])
        else:
            log_p = _held_out_log_p(scorer, rows, self.adjustment, rng)[tried]
        # Ties are mostly features whose adjusted p rounds to 1; the one with the fewest settings is preferred.
        best = np.lexsort((scores.log_settings[tried], log_p))[0]
        log_features = 0.0 if self.adjustment == "none" else math.log(len(tried))
        node_log_p = log_bonferroni(log_p[best], log_features)
        # Where even Bonferroni's bound is far below alpha, hundreds of permutations could only agree.
        if self.adjustment == "randomization" and node_log_p > math.log(self.alpha) + math.log(_BEYOND_DOUBT):
            return _randomization_pick(scorer, rows, scores.statistic, tried, float(self.alpha), rng)
        return int(tried[best]) if node_log_p <= math.log(self.alpha) else LEAF


def log_bonferroni(log_p: Any, log_n: Any) -> np.ndarray:
    """Return log(1 - (1 - p)^n), for p too small and n too large to hold as floats."""
    with np.errstate(divide="ignore", over="ignore"):
        log_hazard = log_n + np.where(log_p < -30, log_p, np.log(-np.log1p(-np.exp(log_p))))
        return np.where(log_hazard < -30, log_hazard, np.log(-np.expm1(-np.exp(log_hazard))))


def _held_out_log_p(scorer: NodeScorer, rows: np.ndarray, adjustment: str, rng: np.random.Generator) -> np.ndarray:
    """Choose each feature's setting on some of the rows, and test it on the others."""
    folds, used = (2, 1) if adjustment == "new_sample" else (_FOLDS, _FOLDS)
    fold = rng.permutation(len(rows)) % folds
    return scorer.held_out([(rows[fold != i], rows[fold == i]) for i in range(min(used, len(rows)))])


def _randomization_pick(
    scorer: NodeScorer, rows: np.ndarray, scores: np.ndarray, tried: np.ndarray, alpha: float, rng: np.random.Generator
) -> int:
    """Compare the best standardised score with its values under shuffled classes, repeating the search each time.

    Separate pilot shuffles fix each feature's scale, so the test is exact though it stops early: as soon as so many
    shuffles have done as well that p must exceed alpha (Besag and Clifford, 1991).
    """
    shuffles = (statistic[tried] for statistic in scorer.shuffled(rows, rng))
    pilot = np.array([next(shuffles) for _ in range(_PILOT_PERMUTATIONS)])
    centre = np.cbrt(pilot).mean(axis=0)
    spread = np.maximum(np.cbrt(pilot).std(axis=0), 0.01)
    z = (np.cbrt(scores[tried]) - centre) / spread
    to_match = z.max() - 1e-6
    exceedances = 0
    highest = -np.inf
    for _ in range(math.ceil(_EXCEEDANCES / alpha) - 1):
        maximum = ((np.cbrt(next(shuffles)) - centre) / spread).max()
        highest = max(highest, maximum)
        exceedances += maximum >= to_match
        if exceedances == _EXCEEDANCES:
            return LEAF
    if z.max() <= highest:
        return int(tried[z.argmax()])
    # The shuffles cannot rank the features that beat them all: take the score that is furthest above its null mean.
    return int(tried[np.where(z > highest, scores[tried] - pilot.mean(axis=0), -np.inf).argmax()])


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
