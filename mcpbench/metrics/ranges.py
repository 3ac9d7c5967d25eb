"""The values that each metric can take. No interval reaches beyond them."""

import math

from mcpbench.metrics.catalog import Metric
from mcpbench.metrics.measure import Scoring


def score_range(metric: Metric, scoring: Scoring) -> tuple[float, float]:
    """The least and the most that a score can be. Nothing is known of a user's scorer."""
    if metric.fraction:
        return 0.0, 1.0
    if metric.needs_costs:
        costs = scoring.cost_matrix()
        return float(costs.min()), float(costs.max())
    if metric.name == "brier":
        return 0.0, 1.0 if len(scoring.classes) == 2 else 2.0
    if metric.name == "r2":
        return -math.inf, 1.0
    return -math.inf if metric.task is None else 0.0, math.inf
