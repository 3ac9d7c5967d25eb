"""How small a gap a design can find, judged before any model has been fitted."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from mcpbench.metrics.metric import ClassMix, Metric
from mcpbench.partition.plan.classes import rarest_share
from mcpbench.partition.plan.layout import Design
from mcpbench.stats.power import Noise, least_gaps
from mcpbench.task import Task

DRAWS = 10_000
TRAINING_NOISE = 0.3  # what a training row adds to the variance of a gap, against a test row


def row_variance(metric: Metric, class_counts: Mapping[str, int]) -> float | None:
    """Estimate the variance of the gap between two models on one test row. Return None if its units are unknown.

    This is a rule of thumb. For error it is the share of rows that just one of the two gets right, taken as a tenth.
    """
    if metric.row_variance is None or (metric.task is Task.CLASSIFICATION) != bool(class_counts):
        return None
    counts = np.array([count for count in class_counts.values() if count] or [1])  # regression counts as one class
    shares = counts / counts.sum()
    imbalance = float(np.mean(1 / shares)) / len(shares)
    return metric.row_variance(ClassMix(min(0.1, 1 - float(shares.max())), rarest_share(class_counts), imbalance))


@dataclass(frozen=True)
class Precision:
    """A power calculation for designs, from the variance of a gap on one test row."""

    row_variance: float
    alpha: float  # for one pair

    def spread(self, design: Design) -> float:
        """Return the standard deviation of a gap over blocks."""
        return float(np.sqrt(sum(self._parts(design))))

    def gap(self, design: Design) -> float:
        """Return the gap that the design detects with its stated power."""
        return float(np.quantile(self._least_gaps(design), design.power))

    def power(self, design: Design, gap: float) -> float:
        return float(np.mean(self._least_gaps(design) < gap))

    def _parts(self, design: Design) -> tuple[float, float]:
        return TRAINING_NOISE * self.row_variance / design.train_rows, self.row_variance / design.test_rows

    def _least_gaps(self, design: Design) -> np.ndarray:
        """Return the smallest true gap that each of many simulated runs would have detected.

        A crossed design's test noise is taken to be shared by all training sets, which is its worst case.
        """
        noise = Noise(*self._parts(design), residual=0.0, scale=1.0)
        return least_gaps(noise, design.shape, self.alpha, purpose="plan", count=DRAWS)
