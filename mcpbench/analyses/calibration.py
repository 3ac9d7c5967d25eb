"""Checking whether predicted probabilities are calibrated, and scoring them at every threshold.

The event is the positive class. With many classes and no positive one, it is that the likeliest class is correct.
A predicted quantity is checked by decile instead.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from mcpbench.analyses.deciles import DecileSums, deciles, nominal_quantile, sum_models
from mcpbench.analyses.reliability import THRESHOLDS, ProbabilityBins, reliability
from mcpbench.evaluation.evaluate import Evaluation
from mcpbench.evaluation.experiment import Experiment
from mcpbench.evaluation.predictions import FoldPredictions
from mcpbench.evaluation.session import Session
from mcpbench.execution.failure import Failure
from mcpbench.metrics.catalog import COST, ERROR, F1, METRICS
from mcpbench.metrics.measure import PredictionArrays, Scoring
from mcpbench.notices import Code, Notice
from mcpbench.summary import Calibrated, Calibration, Deciles

STAGE = "Checking calibration"
# The error that is tolerated, in variances of the event. It is about what odds that are off by a fifth give.
_TOLERANCE = 0.2
_RARE = 0.1  # below this share, the error rate hardly moves with the threshold


@dataclass(frozen=True)
class CalibrationCheck:
    """The summary's section on calibration or, for a quantity, on deciles; or a warning that says why there is none."""

    calibration: Calibration | None = None
    deciles: Deciles | None = None
    notices: list[Notice] = field(default_factory=list)


def check_calibration(experiment: Experiment, session: Session, final: Evaluation) -> CalibrationCheck:
    """Check each algorithm on the folds that it was scored on. Nothing is fitted, and the driver gets only sums."""
    scoring = experiment.scoring
    alpha = experiment.rules.alpha
    quantile = nominal_quantile(experiment.metric)
    on_each_fold = partial(final.predictions.only(final.names).map, session.runner(STAGE))
    folds: list[Any] | Failure
    if scoring.classes:
        folds = on_each_fold(partial(_bin_fold, scoring), dict[str, ProbabilityBins], "bins", THRESHOLDS.tolist())
    else:
        folds = on_each_fold(partial(_sum_fold, quantile), dict[str, DecileSums], "deciles", quantile is None)
    if isinstance(folds, Failure):
        return CalibrationCheck(notices=[Notice(Code.CHECK_FAILED, f"Calibration was not checked: {folds.cause}.")])
    totals: dict[str, Any] = {}
    for fold in folds:
        totals |= {name: totals[name] + sums if name in totals else sums for name, sums in fold.items()}
    if scoring.classes:
        return CalibrationCheck(calibration(scoring, experiment.metric.name, totals, alpha))
    return CalibrationCheck(deciles=deciles(quantile, totals, alpha))


def _bin_fold(scoring: Scoring, fold: FoldPredictions) -> dict[str, ProbabilityBins]:
    return bin_models(scoring, fold.units, fold.read, fold.groups())


def _sum_fold(quantile: float | None, fold: FoldPredictions) -> dict[str, DecileSums]:
    schema = fold.blocks.schema
    carried = {} if schema.exposure is None and schema.group is None else fold.rows().carried
    return sum_models(quantile, fold.units, fold.read, carried)


def bin_models(
    scoring: Scoring, names: Iterable[str], read: Callable[[str], PredictionArrays], groups: np.ndarray | None
) -> dict[str, ProbabilityBins]:
    """Bin the probabilities of each model that has any. `read` gives a model's predictions for the same rows."""
    group_rows = None
    if groups is not None:
        _, group, sizes = np.unique(groups, return_inverse=True, return_counts=True)
        group_rows = sizes[group]
    return {name: bins for name in names if (bins := binned(scoring, read(name), group_rows))}


def binned(
    scoring: Scoring, predictions: PredictionArrays, group_rows: np.ndarray | None = None
) -> ProbabilityBins | None:
    """Bin one batch of a model's predictions. Return None if it gives no probabilities."""
    if predictions.ranking is None or not predictions.are_probabilities:
        return None
    if scoring.positive is None:
        probability = predictions.ranking.max(axis=1)
        happened = predictions.ranking.argmax(axis=1) == predictions.actual
    else:
        code = scoring.classes.index(scoring.positive)
        probability = predictions.ranking[:, code]
        happened = predictions.actual == code
    return ProbabilityBins.of(probability, happened, predictions.weights, group_rows)


def calibration(scoring: Scoring, metric: str, bins: Mapping[str, ProbabilityBins], alpha: float) -> Calibration | None:
    """Return the summary's section, or None if it would be empty. The algorithms' intervals hold jointly."""
    bins = {name: own for name, own in bins.items() if any(own.weights)}
    if not bins:
        return None
    outcomes = max(bins.values(), key=lambda own: own.rows).array()[0].sum(axis=1)
    rate = float(outcomes[1] / outcomes.sum())
    if scoring.positive is not None and not 0 < rate < 1:
        return None
    tolerance = _TOLERANCE * (0.25 if scoring.positive is None else rate * (1 - rate))
    shown = _threshold_metric(scoring, metric, rate)
    algorithms = {}
    for name, own in bins.items():
        curve = reliability(own, alpha / len(bins))
        algorithms[name] = Calibrated(
            rows=own.rows,
            points=curve.points,
            error=curve.error,
            low=curve.low,
            high=curve.high,
            status=curve.status(tolerance),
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
    """Return the deciding metric if it depends on a threshold, or else the most useful metric that does."""
    if len(scoring.classes) > 2:
        return ERROR.name if scoring.positive is None else F1.name
    if metric in METRICS and METRICS[metric].needs == "predictions":
        return metric
    return COST.name if scoring.costs else F1.name if rate < _RARE else ERROR.name


def _at_threshold(scoring: Scoring, metric: str, counts: np.ndarray) -> float | None:
    """Return the metric when rows above a threshold are predicted positive. With no positive class, their error."""
    if scoring.positive is None:
        return float(counts[0, 1] / kept) if (kept := counts[:, 1].sum()) else None
    return scoring.value_of_table(metric, counts)
