"""Checking a predicted quantity against the actual one, by decile of the prediction. For a quantile, its coverage."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial

import numpy as np

from mcpbench.analyses.calibration import STAGE, CalibrationCheck
from mcpbench.analyses.decile_sums import DecileSums
from mcpbench.evaluation.evaluate import Evaluation
from mcpbench.evaluation.experiment import Experiment
from mcpbench.evaluation.predictions import FoldPredictions
from mcpbench.evaluation.session import Session
from mcpbench.execution.failure import Failure
from mcpbench.metrics.arrays import PredictionArrays
from mcpbench.metrics.metric import Metric
from mcpbench.summary import ByDecile, Deciles


def check_deciles(experiment: Experiment, session: Session, final: Evaluation) -> CalibrationCheck:
    """Check each algorithm on the folds that it was scored on. Nothing is fitted, and the driver gets only sums."""
    metric = experiment.metric
    folds = final.predictions.only(final.names).map(
        session.runner(STAGE), partial(_sum_fold, nominal_quantile(metric)), dict[str, DecileSums], "deciles",
        nominal_quantile(metric) is None,
    )  # fmt: skip
    if isinstance(folds, Failure):
        return CalibrationCheck.failed(folds)
    totals: dict[str, DecileSums] = {}
    for fold in folds:
        totals |= {name: totals[name] + sums if name in totals else sums for name, sums in fold.items()}
    return CalibrationCheck(deciles=deciles(nominal_quantile(metric), totals, experiment.rules.alpha))


def nominal_quantile(metric: Metric) -> float | None:
    """Return the quantile that a pinball loss asks for, whether it is built in or a user's scorer."""
    return metric.baseline_quantile if metric.needs == "model" else metric.quantile


def _sum_fold(quantile: float | None, fold: FoldPredictions) -> dict[str, DecileSums]:
    schema = fold.blocks.schema
    carried = {} if schema.exposure is None and schema.group is None else fold.rows().carried
    return sum_models(quantile, fold.units, fold.read, carried)


def sum_models(
    quantile: float | None,
    names: Iterable[str],
    read: Callable[[str], PredictionArrays],
    carried: Mapping[str, np.ndarray],
) -> dict[str, DecileSums]:
    """Sum each model's predictions by decile. `read` gives them for the rows that have these carried columns."""
    exposure, groups = carried.get("exposure"), carried.get("group")
    with np.errstate(all="ignore"):  # the errors of a model that diverged may overflow
        sums = {name: DecileSums.of(read(name), exposure, groups, coverage=quantile is not None) for name in names}
    return {name: own for name, own in sums.items() if np.isfinite([*own.terms, *own.tails]).all()}


def deciles(quantile: float | None, sums: Mapping[str, DecileSums], alpha: float) -> Deciles | None:
    """Return the summary's section, or None if it would be empty."""
    algorithms = {}
    for name, own in sums.items():
        if own.rows:
            overall, points = own.points(quantile, alpha)
            algorithms[name] = ByDecile(rows=own.rows, overall=overall, points=points)
    if not algorithms:
        return None
    return Deciles(quantile=quantile, signed=any(own.has_negative for own in sums.values()), algorithms=algorithms)
