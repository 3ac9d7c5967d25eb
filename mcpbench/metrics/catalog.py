"""The built-in metrics' names, tasks and directions. Light enough to check a config before anything starts."""

import re
from dataclasses import dataclass
from typing import Literal

from mcpbench.config.model import Config
from mcpbench.errors import InputError, listing, suggestion


@dataclass(frozen=True)
class Metric:
    name: str
    task: str | None  # None for a scorer given by import path
    higher_is_better: bool
    needs: Literal["predictions", "ranking", "probabilities", "model"] = "predictions"


METRICS = {
    metric.name: metric
    for metric in (
        Metric("error", "classification", False),
        Metric("balanced_error", "classification", False),
        Metric("log_loss", "classification", False, "probabilities"),
        Metric("brier", "classification", False, "probabilities"),
        Metric("roc_auc", "classification", True, "ranking"),
        Metric("average_precision", "classification", True, "ranking"),
        Metric("f1", "classification", True),
        Metric("cost", "classification", False),
        Metric("rmse", "regression", False),
        Metric("mae", "regression", False),
        Metric("r2", "regression", True),
    )
}
_FRACTIONS = {"error", "balanced_error", "roc_auc", "average_precision", "f1"}
# Names that other tools give their score columns.
_HIGHER = {"accuracy", "acc", "balanced_accuracy", "auc", "auroc", "precision", "recall", "f1_score", "mcc", "kappa"}
_LOWER = {"error_rate", "err", "loss", "logloss", "mse", "mape", "mean_squared_error", "mean_absolute_error"}


def is_import_path(name: str) -> bool:
    return "." in name or ":" in name


def direction_of(column: str) -> bool | None:
    """Whether higher is better for a score column of this name; None if the name does not say."""
    name = re.sub(r"[^a-z0-9]+", "_", column.lower()).strip("_")
    if name in METRICS:
        return METRICS[name].higher_is_better
    return True if name in _HIGHER else False if name in _LOWER else None


def check_margin(metric: str | None, margin: float | None) -> None:
    if metric in _FRACTIONS and margin is not None and margin >= 1:
        raise InputError(
            f"margin is {margin:g}, but {metric} runs from 0 to 1, so no gap could ever matter. "
            f"If you mean percentage points, write {margin / 100:g}."
        )


def check_metric_name(config: Config) -> None:
    name = config.metric
    check_margin(name, config.margin)
    if name == "cost" and not config.costs:
        raise InputError('metric `cost` needs `costs`, such as costs: {"yes": {"no": 5}}.')
    if name is not None and name not in METRICS and not is_import_path(name):
        instead = {"accuracy": "error", "balanced_accuracy": "balanced_error", "auc": "roc_auc", "mse": "rmse"}
        hint = f" Use {instead[name]!r}." if name in instead else suggestion(name, METRICS)
        raise InputError(f"Unknown metric {name!r}.{hint} Known: {listing(METRICS, 11)}, or a scorer's import path.")
