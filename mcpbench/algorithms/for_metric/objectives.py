"""The parameters that make each built-in algorithm minimise a deviance or a pinball loss."""

from collections.abc import Collection
from typing import NamedTuple

from mcpbench.metrics.metric import Metric

Parameters = dict[str, str | float]

# The parameters by which a user sets an objective, under each of their names.
_SET_BY = {
    "linear": ("loss",),
    "boosting": ("loss",),
    "forest": ("criterion",),
    "lightgbm": ("objective", "objective_type", "app", "application", "loss"),
    "xgboost": ("objective",),
    "catboost": ("loss_function", "objective"),
}
_DEVIANCES = {1.0: "Poisson deviance", 2.0: "gamma deviance"}
_NEARLY_GAMMA = 1.9  # CatBoost's Tweedie loss needs a power under 2


class Objective(NamedTuple):
    """An algorithm's parameters for a metric."""

    params: Parameters
    instead: str | None = None  # the loss that they minimise, if the algorithm has no objective for the metric


def objective_for(estimator: object, given: Collection[str], metric: Metric) -> Objective:
    """Return the objective of a built-in name. It is empty for other estimators, and if `given` params set one."""
    if not isinstance(estimator, str) or estimator not in _SET_BY or any(name in given for name in _SET_BY[estimator]):
        return Objective({})
    if metric.quantile is not None:
        return _quantile(estimator, metric.quantile)
    return _deviance(estimator, metric.tweedie_power) if metric.tweedie_power else Objective({})


def _quantile(estimator: str, quantile: float) -> Objective:
    return {
        "linear": Objective({"loss": "quantile", "quantile": quantile}),
        "boosting": Objective({"loss": "quantile", "quantile": quantile}),
        "forest": Objective({}, "squared error"),
        "lightgbm": Objective({"objective": "quantile", "alpha": quantile}),
        "xgboost": Objective({"objective": "reg:quantileerror", "quantile_alpha": quantile}),
        "catboost": Objective({"loss_function": f"Quantile:alpha={quantile}"}),
    }[estimator]


def _deviance(estimator: str, power: float) -> Objective:
    """Return the objective for a Tweedie deviance, or else for the nearest one. All of them estimate the mean."""
    by_power: dict[float, Parameters]
    match estimator:
        case "linear":
            by_power = {power: {"loss": "tweedie", "power": power}, 1: {"loss": "poisson"}, 2: {"loss": "gamma"}}
        case "boosting":
            by_power = {1: {"loss": "poisson"}, 2: {"loss": "gamma"}}
        case "forest":
            by_power = {1: {"criterion": "poisson"}}
        case "lightgbm":
            tweedie: Parameters = {"objective": "tweedie", "tweedie_variance_power": power}
            by_power = {min(power, 2): tweedie, 1: {"objective": "poisson"}, 2: {"objective": "gamma"}}
        case "xgboost":
            tweedie = {"objective": "reg:tweedie", "tweedie_variance_power": power}
            by_power = {min(power, 2): tweedie, 1: {"objective": "count:poisson"}, 2: {"objective": "reg:gamma"}}
        case _:
            own = power if power < 2 else _NEARLY_GAMMA
            by_power = {own: {"loss_function": f"Tweedie:variance_power={own}"}, 1: {"loss_function": "Poisson"}}
    nearest = max(own for own in by_power if own <= power)  # a higher power could refuse a target of 0
    name = _DEVIANCES.get(nearest, f"Tweedie deviance of power {nearest:g}")
    return Objective(by_power[nearest], None if nearest == power else name)
