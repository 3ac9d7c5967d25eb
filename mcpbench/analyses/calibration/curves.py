"""Calibration, and a metric at every threshold, from binned probabilities.

The event is the positive class. Where many classes have none, it is that the likeliest class is the right one.
"""

from collections.abc import Mapping

import numpy as np

from mcpbench.analyses.calibration.bins import THRESHOLDS, ProbabilityBins
from mcpbench.analyses.calibration.reliability import reliability
from mcpbench.metrics.catalog import COST, ERROR, F1, METRICS
from mcpbench.metrics.measure import PredictionArrays, Scoring
from mcpbench.summary import Calibrated, Calibration

# The error that is tolerated, in variances of the event. It is about what odds that are off by a fifth give.
_TOLERANCE = 0.2
_RARE = 0.1  # below this share, the error rate hardly moves with the threshold


def binned(
    scoring: Scoring, predictions: PredictionArrays, group_rows: np.ndarray | None = None
) -> ProbabilityBins | None:
    """One batch of a model's predictions. None if it gives no probabilities."""
    if predictions.ranking is None or not predictions.are_probabilities:
        return None
    if scoring.positive is None:
        probability, happened = (
            predictions.ranking.max(axis=1),
            predictions.ranking.argmax(axis=1) == predictions.actual,
        )
    else:
        code = scoring.classes.index(scoring.positive)
        probability, happened = predictions.ranking[:, code], predictions.actual == code
    return ProbabilityBins.of(probability, happened, predictions.weights, group_rows)


def calibration(scoring: Scoring, metric: str, bins: Mapping[str, ProbabilityBins], alpha: float) -> Calibration | None:
    """The summary's section, from each algorithm's bins. Their errors' intervals hold together. None if it is empty."""
    bins = {name: own for name, own in bins.items() if any(own.weights)}
    if not bins:
        return None
    outcomes = max(bins.values(), key=lambda own: own.rows).array()[0].sum(axis=1)
    rate = float(outcomes[1] / outcomes.sum())
    if scoring.positive is not None and not 0 < rate < 1:
        return None
    tolerance = _TOLERANCE * (0.25 if scoring.positive is None else rate * (1 - rate))
    shown, algorithms = _threshold_metric(scoring, metric, rate), {}
    for name, own in bins.items():
        found = reliability(own, alpha / len(bins))
        algorithms[name] = Calibrated(
            rows=own.rows,
            points=found.points,
            error=found.error,
            low=found.low,
            high=found.high,
            status=found.status(tolerance),
            values=[_at_threshold(scoring, shown, counts) for counts in own.confusions()],
        )
    return {
        "positive": scoring.positive,
        "rate": rate,
        "tolerance": tolerance,
        "metric": shown,
        "thresholds": THRESHOLDS.tolist(),
        "algorithms": algorithms,
    }


def _threshold_metric(scoring: Scoring, metric: str, rate: float) -> str:
    """The deciding metric if a threshold settles it, or else the most telling one that it does."""
    if len(scoring.classes) > 2:
        return ERROR.name if scoring.positive is None else F1.name
    if metric in METRICS and METRICS[metric].needs == "predictions":
        return metric
    return COST.name if scoring.costs else F1.name if rate < _RARE else ERROR.name


def _at_threshold(scoring: Scoring, metric: str, counts: np.ndarray) -> float | None:
    """The metric if rows above the threshold are called positive. With no positive class, the error of those rows."""
    if scoring.positive is None:
        return float(counts[0, 1] / kept) if (kept := counts[:, 1].sum()) else None
    return scoring.value_of_table(metric, counts)
