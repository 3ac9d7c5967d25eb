"""The built-in metrics. Only numpy is imported, so that a config can be checked before anything heavy is loaded.

The formulas are in `formulas.py`. A metric that takes a parameter has it in its name, as in `pinball(quantile=0.9)`.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from mcpbench.metrics import formulas
from mcpbench.metrics.metric import (
    BuiltInMetric,
    ConfusionMetric,
    MeanCost,
    MeanLoss,
    RankingMetric,
    RSquared,
)
from mcpbench.task import Task

METRICS: dict[str, BuiltInMetric] = {}


def add_metric(metric: BuiltInMetric) -> BuiltInMetric:
    """Make a metric available to every command."""
    METRICS[metric.name] = metric
    return metric


def _tweedie_deviance(name: str, power: float, label: str | None = None) -> BuiltInMetric:
    return MeanLoss(
        name, label or f"Tweedie deviance (power {power:g})", Task.REGRESSION, higher_is_better=False,
        loss=partial(formulas.tweedie_deviances, power=power), bounds=(0.0, math.inf), tweedie_power=power,
        on_request=True,
    )  # fmt: skip


def _pinball(name: str, quantile: float) -> BuiltInMetric:
    return MeanLoss(
        name, f"pinball loss at {quantile:g}", Task.REGRESSION, higher_is_better=False,
        loss=partial(formulas.pinball_losses, quantile=quantile), bounds=(0.0, math.inf), quantile=quantile,
        baseline_quantile=quantile, on_request=True,
    )  # fmt: skip


def _precision_at(name: str, share: float) -> BuiltInMetric:
    return RankingMetric(
        name, f"precision in the top {100 * share:g}%", Task.CLASSIFICATION, higher_is_better=True,
        formula=partial(formulas.precision_at, share=share), top_share=share, fraction=True, percent=True,
        influences=partial(formulas.precision_influences, share=share), on_request=True,
        row_variance=lambda mix: 0.1 / share,
    )  # fmt: skip


class Family(NamedTuple):
    """Metrics that differ only by the value of one parameter."""

    parameter: str
    example: float
    allows: Callable[[float], bool]
    allowed: str  # the same in words
    make: Callable[[str, float], BuiltInMetric]  # from its name and the value


# fmt: off
FAMILIES = {
    "tweedie_deviance": Family("power", 1.5, lambda p: p == 0 or 1 <= p <= 10, "0, or from 1 to 10", _tweedie_deviance),
    "pinball": Family("quantile", 0.9, lambda quantile: 0 < quantile < 1, "between 0 and 1", _pinball),
    "precision_at": Family("share", 0.1, lambda share: 0 < share < 1, "between 0 and 1", _precision_at),
}
ERROR = add_metric(MeanLoss(
    "error", "error rate", Task.CLASSIFICATION, higher_is_better=False, loss=np.not_equal,
    fraction=True, percent=True, share_of_rows=True, row_variance=lambda mix: mix.disagreement,
))
add_metric(ConfusionMetric(
    "balanced_error", "balanced error rate", Task.CLASSIFICATION, higher_is_better=False,
    formula=formulas.balanced_error, fraction=True, percent=True, tunes_threshold=True,
    row_variance=lambda mix: 0.1 * mix.imbalance,
))
F1 = add_metric(ConfusionMetric(
    "f1", "F1 score", Task.CLASSIFICATION, higher_is_better=True, formula=formulas.f1, fraction=True,
    baseline="positive", uses_positive="always", tunes_threshold=True, row_variance=lambda mix: 0.15 / mix.rarest,
))
COST = add_metric(MeanCost(
    "cost", "cost per row", Task.CLASSIFICATION, higher_is_better=False, needs_costs=True, baseline="cheapest",
    bounds=lambda classes: (float(classes.costs.min()), float(classes.costs.max())), tunes_threshold=True,
))
ROC_AUC = add_metric(RankingMetric(
    "roc_auc", "ROC AUC", Task.CLASSIFICATION, higher_is_better=True, formula=formulas.roc_auc,
    influences=formulas.auc_influences, fraction=True, uses_positive="beyond two classes",
    row_variance=lambda mix: 0.02 / mix.rarest,
))
add_metric(RankingMetric(
    "average_precision", "average precision", Task.CLASSIFICATION, higher_is_better=True,
    formula=formulas.average_precision, fraction=True, row_variance=lambda mix: 0.1 / mix.rarest,
))
add_metric(MeanLoss(
    "log_loss", "log loss", Task.CLASSIFICATION, higher_is_better=False, loss=formulas.log_losses,
    needs="probabilities", bounds=(0.0, math.inf), row_variance=lambda mix: 4 * mix.disagreement,
))
BRIER = add_metric(MeanLoss(
    "brier", "Brier score", Task.CLASSIFICATION, higher_is_better=False, loss=formulas.brier_losses,
    needs="probabilities", bounds=lambda classes: (0.0, 1.0 if classes.n_classes == 2 else 2.0),
    row_variance=lambda mix: mix.disagreement / 4,
))
add_metric(MeanLoss(
    "rmse", "RMSE", Task.REGRESSION, higher_is_better=False, loss=lambda actual, predicted: (predicted - actual) ** 2,
    transform=lambda mean: np.sqrt(max(mean, 0.0)), bounds=(0.0, math.inf),
))
add_metric(MeanLoss(
    "mae", "MAE", Task.REGRESSION, higher_is_better=False, loss=lambda actual, predicted: np.abs(predicted - actual),
    bounds=(0.0, math.inf), baseline_quantile=0.5,
))
add_metric(RSquared(
    "r2", "R²", Task.REGRESSION, higher_is_better=True, bounds=(-math.inf, 1.0), row_variance=lambda mix: 0.3,
))
add_metric(_tweedie_deviance("poisson_deviance", 1, "Poisson deviance"))
add_metric(_tweedie_deviance("gamma_deviance", 2, "gamma deviance"))
# fmt: on
