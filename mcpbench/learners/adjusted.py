"""A binary tree that allows for multiple comparisons by any of Jensen and Cohen's four remedies."""

import math
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from mcpbench.errors import InputError, listing, suggestion
from mcpbench.learners.base import check_positive
from mcpbench.learners.contingency import CodedRows
from mcpbench.learners.node_scores import NodeScorer
from mcpbench.learners.tree import LEAF, Nodes, Tree, grow
from mcpbench.learners.tree_classifier import TreeClassifier

ADJUSTMENTS = ("bonferroni", "randomization", "cross_validation", "new_sample", "none")
_FOLDS = 10
_PILOT_PERMUTATIONS = 50
_EXCEEDANCES = 25
_BEYOND_DOUBT = 1e-4  # times alpha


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
    exceedances, highest = 0, -np.inf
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
