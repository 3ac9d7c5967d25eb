"""Early stopping on rows that no step of the model is fitted on, for a booster alone or at the end of a Pipeline."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.pipeline import Pipeline

from mcpbench.algorithms.boosters import Booster, HeldOut, usual_held_out_share
from mcpbench.algorithms.positive_class import PositiveAsOne
from mcpbench.algorithms.wrapper import PriorIfEmpty, Wrapper

HistogramBoosting = HistGradientBoostingClassifier | HistGradientBoostingRegressor
_AUTOMATIC_FROM = 10_000  # above this many rows, histogram boosting stops early by default


def last_step(model: Any) -> Any:
    """Return the estimator that predicts, inside any Pipelines and any wrappers of ours that pass rows straight on."""
    *_, last = _steps_inwards(model)
    return last


def _steps_inwards(model: Any) -> Iterator[Any]:
    yield model
    if isinstance(model, Pipeline):
        yield from _steps_inwards(model.steps[-1][1])
    elif isinstance(model, PositiveAsOne | PriorIfEmpty):
        yield from _steps_inwards(vars(model).get("model_", model.estimator))


def held_out_share(model: Any, rows: int, *, rows_are_dependent: bool) -> float | None:
    """Return the share of the rows that must be held out for the model to stop early on, or None if none must.

    One that holds out random rows by itself is left to do so, unless the rows have groups or times.
    """
    booster = last_step(model)
    if isinstance(booster, HistogramBoosting):
        stops = rows > _AUTOMATIC_FROM if booster.early_stopping == "auto" else booster.early_stopping
        share = booster.validation_fraction if stops and rows_are_dependent else None
        return share if share is None or share < 1 else share / rows  # it also takes a number of rows
    if not (isinstance(booster, Booster) and booster.stops_early):
        return None
    if booster.own_held_out_share is None:
        return usual_held_out_share(rows)
    return booster.own_held_out_share if rows_are_dependent else None


def best_trees(model: Any) -> int:
    """Return the number of trees with which a model that stopped early did best."""
    booster = last_step(model)
    if isinstance(booster, HistogramBoosting):
        return max(1, int(np.argmax(booster.validation_score_)))
    if not isinstance(booster, Booster) or isinstance(booster.model_, DummyClassifier):
        return 1
    return max(1, booster.best_trees)


@contextmanager
def stopping_on(model: Any, held: HeldOut) -> Iterator[Any]:
    """Yield the model to be fitted, and then fit its booster in place, so that it stops early on these rows.

    The steps before the booster have to be fitted first, since they must transform the held-out rows too.
    """
    postponed = _with_last_step(model, _Postponed)
    try:
        yield postponed
        if isinstance(last := last_step(postponed), _Postponed):  # selection may have left no feature to fit on
            _fit_booster(last.estimator, last.rows_, _as_last_step_gets(postponed, held))
    finally:
        _with_last_step(postponed, lambda last: last.estimator if isinstance(last, _Postponed) else last)


class _Postponed(Wrapper):
    """A stand-in for a booster, which only keeps the rows that it is given."""

    __metadata_request__fit: ClassVar = {"sample_weight": True}

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        self.rows_ = (X, y, sample_weight)
        return self


def _with_last_step(model: Any, change: Callable[[Any], Any]) -> Any:
    """Replace the model's last step in place, and return the model, or the replacement if that is all of it."""
    if isinstance(model, Pipeline):
        name, last = model.steps[-1]
        model.steps[-1] = (name, _with_last_step(last, change))
    elif isinstance(model, PositiveAsOne | PriorIfEmpty):
        for name in vars(model).keys() & {"estimator", "model_"}:
            setattr(model, name, _with_last_step(getattr(model, name), change))
    else:
        return change(model)
    return model


def _as_last_step_gets(model: Any, held: HeldOut) -> HeldOut:
    X, y, weights = held
    for outer in _steps_inwards(model):
        if isinstance(outer, PositiveAsOne):
            y = (y == outer.labels_[1]).astype(np.int64)
        for _, step in outer.steps[:-1] if isinstance(outer, Pipeline) else ():
            if hasattr(step, "transform"):  # a sampler acts only on training rows
                X = step.transform(X)
    return HeldOut(X, y, weights)


def _fit_booster(booster: Any, rows: tuple[Any, Any, Any], held: HeldOut) -> None:
    if isinstance(booster, Booster):
        booster.fit_stopping_early(*rows, held)
    else:
        booster.fit(*rows, X_val=held.X, y_val=held.y, sample_weight_val=held.weights)
