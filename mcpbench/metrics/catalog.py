"""The built-in metrics and their facts. Light enough to check a config before anything starts."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from mcpbench.errors import InputError, listing, suggestion


class ClassMix(NamedTuple):
    """What a table's class counts say about how much a score will vary."""

    disagreement: float  # a guess at the share of rows that just one of two models gets right
    rarest: float  # the rarest class's share of the rows
    imbalance: float  # the mean over classes of 1 / share, divided by their number


@dataclass(frozen=True)
class Metric:
    name: str
    label: str  # as the report writes it
    task: Literal["classification", "regression"] | None  # None for a user's scorer
    higher_is_better: bool
    needs: Literal["predictions", "ranking", "probabilities", "model"] = "predictions"
    needs_costs: bool = False
    fraction: bool = False  # it runs from 0 to 1
    percent: bool = False  # it is shown in percent, and its gaps in points
    share_of_rows: bool = False  # it counts rows, so its sampling error is binomial
    by_class: bool = False  # it sets one class against another, so rows of a single class cannot measure it
    # The best that can be predicted without features. `prior` is the majority class, with every class's share.
    baseline: Literal["prior", "positive", "cheapest", "mean", "median"] = "prior"
    # With how many classes its value depends on which of them is the positive one.
    uses_positive: Literal["never", "beyond two classes", "always"] = "never"
    # A rule of thumb for the variance of the gap between two models on one test row. None if its units are unknown.
    row_variance: Callable[[ClassMix], float] | None = None

    def depends_on_positive(self, n_classes: int) -> bool:
        """Whether its value depends on which of that many classes is the positive one."""
        return self.uses_positive == "always" or (self.uses_positive == "beyond two classes" and n_classes > 2)

    @property
    def remedy(self) -> str:
        """What to try, beside checking the columns, when no algorithm beats the baseline by this metric."""
        if self.baseline == "median":
            return "If most targets are alike, use an estimator that minimises absolute error."
        if self.task == "regression":
            return "If the target has extreme values, try mae or its logarithm; or regularise the models more."
        if self.needs == "probabilities":
            return "If the models are overconfident, calibrate them, or try roc_auc."
        return "If one class is rare, try roc_auc." if self.needs == "predictions" else ""


METRICS = {
    metric.name: metric
    for metric in (
        Metric(
            "error", "error rate", "classification", False, fraction=True, percent=True, share_of_rows=True,
            row_variance=lambda mix: mix.disagreement,
        ),
        Metric(
            "balanced_error", "balanced error rate", "classification", False, fraction=True, percent=True,
            by_class=True, row_variance=lambda mix: 0.1 * mix.imbalance,
        ),
        Metric(
            "log_loss", "log loss", "classification", False, "probabilities",
            row_variance=lambda mix: 4 * mix.disagreement,
        ),
        Metric(
            "brier", "Brier score", "classification", False, "probabilities",
            row_variance=lambda mix: mix.disagreement / 4,
        ),
        Metric(
            "roc_auc", "ROC AUC", "classification", True, "ranking", fraction=True, uses_positive="beyond two classes",
            by_class=True, row_variance=lambda mix: 0.02 / mix.rarest,
        ),
        Metric(
            "average_precision", "average precision", "classification", True, "ranking", fraction=True,
            uses_positive="always", by_class=True, row_variance=lambda mix: 0.1 / mix.rarest,
        ),
        Metric(
            "f1", "F1 score", "classification", True, fraction=True, baseline="positive", uses_positive="always",
            by_class=True, row_variance=lambda mix: 0.15 / mix.rarest,
        ),
        Metric("cost", "cost per row", "classification", False, needs_costs=True, baseline="cheapest"),
        Metric("rmse", "RMSE", "regression", False, baseline="mean"),
        Metric("mae", "MAE", "regression", False, baseline="median"),
        Metric("r2", "R²", "regression", True, baseline="mean", row_variance=lambda mix: 0.3),
    )
}  # fmt: skip
# Names that other tools give their score columns.
_HIGHER = {"accuracy", "acc", "balanced_accuracy", "auc", "auroc", "precision", "recall", "f1_score", "mcc", "kappa"}
_LOWER = {"error_rate", "err", "loss", "logloss", "mse", "mape", "mean_squared_error", "mean_absolute_error"}
_OTHER_NAMES = {"accuracy": "error", "balanced_accuracy": "balanced_error", "auc": "roc_auc", "mse": "rmse"}


def is_import_path(value: Any) -> bool:
    return isinstance(value, str) and ("." in value or ":" in value)


def is_scorer(metric: Any) -> bool:
    """Whether the config's `metric` is the user's own scorer, live or by import path."""
    return callable(metric) or is_import_path(metric)


def metric_named(name: str, higher_is_better: bool) -> Metric:
    """The built-in metric of that name, or else the facts of a user's scorer with that direction."""
    return METRICS.get(name) or Metric(name, name, None, higher_is_better, "model", uses_positive="always")


def direction_of(column: str) -> bool | None:
    """Whether higher is better for a score column of this name; None if the name does not say."""
    name = re.sub(r"[^a-z0-9]+", "_", column.lower()).strip("_")
    if name in METRICS:
        return METRICS[name].higher_is_better
    return True if name in _HIGHER else False if name in _LOWER else None


def check_metric(name: Any, margin: float | None, *, has_costs: bool) -> None:
    """Refuse an unknown metric, one that lacks its costs, and a margin that is wider than its whole range."""
    if name is None or is_scorer(name):
        return
    if name not in METRICS:
        hint = f" Use {_OTHER_NAMES[name]!r}." if name in _OTHER_NAMES else suggestion(name, METRICS)
        raise InputError(f"Unknown metric {name!r}.{hint} Known: {listing(METRICS, 11)}, or a scorer's import path.")
    if METRICS[name].fraction and margin is not None and margin >= 1:
        raise InputError(
            f"margin is {margin:g}, but {name} runs from 0 to 1, so no gap could ever matter. "
            f"If you mean percentage points, write {margin / 100:g}."
        )
    if METRICS[name].needs_costs and not has_costs:
        raise InputError(f'metric `{name}` needs `costs`, such as costs: {{"yes": {{"no": 5}}}}.')
