"""The values that each metric can take. No interval reaches beyond them."""

import math

from sklearn import metrics

from mcpbench.metrics.catalog import Metric
from mcpbench.metrics.measure import Scoring

_FRACTIONS = (
    metrics.accuracy_score,
    metrics.average_precision_score,
    metrics.balanced_accuracy_score,
    metrics.f1_score,
    metrics.fbeta_score,
    metrics.jaccard_score,
    metrics.precision_score,
    metrics.recall_score,
    metrics.roc_auc_score,
)


def score_range(metric: Metric, scoring: Scoring) -> tuple[float, float]:
    """The least and the most that a score can be. Nothing is known of a user's own function."""
    if metric.fraction or _is_known_fraction(scoring):
        return 0.0, 1.0
    if metric.needs_costs:
        costs = scoring.cost_matrix()
        return float(costs.min()), float(costs.max())
    if metric.name == "brier":
        return 0.0, 1.0 if len(scoring.classes) == 2 else 2.0
    if metric.name == "r2":
        return -math.inf, 1.0
    return -math.inf if metric.task is None else 0.0, math.inf


def _is_known_fraction(scoring: Scoring) -> bool:
    """Whether the metric is a scorer of one of scikit-learn's functions that run from 0 to 1."""
    if scoring.live_scorer is None and not (scoring.scorer or "").startswith("sklearn.metrics"):
        return False
    scorer = scoring.load_scorer()
    arguments = getattr(scorer, "_kwargs", {})
    is_rescaled = arguments.get("adjusted") or not arguments.get("normalize", True)
    return getattr(scorer, "_score_func", None) in _FRACTIONS and not is_rescaled
