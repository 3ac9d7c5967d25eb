"""How small a gap a design can find, judged before any model has been fitted."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy import special

from mcpbench import seeds
from mcpbench.design.classes import rarest_share
from mcpbench.design.layout import Design

DRAWS = 10_000
TRAINING_NOISE = 0.3  # what a training row adds to the variance of a gap, against a test row


def row_variance(metric: str, class_counts: Mapping[str, int]) -> float | None:
    """A rule of thumb for the variance of the gap between two models on one test row; None if units are unknown.

    For error it is the share of rows that just one of the two gets right, taken as a tenth.
    """
    if not class_counts:
        return 0.3 if metric == "r2" else None
    shares = np.array([count for count in class_counts.values() if count]) / sum(class_counts.values())
    disagreement = min(0.1, 1 - float(shares.max()))
    rare = rarest_share(class_counts)
    return {
        "error": disagreement,
        "balanced_error": 0.1 * float(np.mean(1 / shares)) / len(shares),
        "log_loss": 4 * disagreement,
        "brier": disagreement / 4,
        "roc_auc": 0.02 / rare,
        "average_precision": 0.1 / rare,
        "f1": 0.15 / rare,
    }.get(metric)


@dataclass(frozen=True)
class Precision:
    row_variance: float
    alpha: float  # for one pair

    def spread(self, design: Design) -> float:
        """The standard deviation of a gap over blocks."""
        return float(np.sqrt(sum(self._parts(design))))

    def gap(self, design: Design) -> float:
        """The gap that the design finds with its stated power."""
        return float(np.quantile(self._hurdles(design), design.power))

    def power(self, design: Design, gap: float) -> float:
        return float(np.mean(self._hurdles(design) < gap))

    def _parts(self, design: Design) -> tuple[float, float]:
        return TRAINING_NOISE * self.row_variance / design.train_rows, self.row_variance / design.test_rows

    def _hurdles(self, design: Design) -> np.ndarray:
        """The least true gap that each of many simulated runs would have found.

        A crossed design's test noise is taken to be shared by all training sets, which is its worst case.
        """
        train, test = self._parts(design)
        terms = [(train, design.train_blocks), (test, design.test_blocks)]
        if design.kind == "blocked":
            terms = [(train + test, design.train_blocks)]
        rng = seeds.generator(0, "plan")
        error = rng.standard_normal(DRAWS) * np.sqrt(sum(variance / n for variance, n in terms))
        squared_half_width = sum(
            special.stdtrit(n - 1, self.alpha / 2) ** 2 * variance / n * rng.chisquare(n - 1, DRAWS) / (n - 1)
            for variance, n in terms
        )
        return np.sqrt(squared_half_width) + error
