"""The one place where an algorithm is fitted on a table's rows."""

import random
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from typing import Any

import joblib
import numpy as np
import pandas as pd
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from threadpoolctl import threadpool_limits

from mcpbench import seeds
from mcpbench.algorithms.blend import Blend, WeightedAverage
from mcpbench.algorithms.boosters import HeldOut
from mcpbench.algorithms.early_stopping import held_out_share, stopping_on
from mcpbench.algorithms.for_metric.outputs import Exposure, OutputStep, ThresholdSearch, WithOutputStep, threshold_of
from mcpbench.algorithms.for_metric.thresholds import choose_rule, cross_validate
from mcpbench.algorithms.roster import Algorithm
from mcpbench.algorithms.wrapper import Wrapper
from mcpbench.partition.inner_splits import hold_out
from mcpbench.partition.store.load import Rows
from mcpbench.routing import fit_routed
from mcpbench.selection.models import typical_row
from mcpbench.task import Task
from mcpbench.utils.cpu_time import cpu_seconds
from mcpbench.utils.shuffle import uniform
from mcpbench.utils.threads import allowed_threads


@dataclass(frozen=True)
class FittedModel:
    """A fitted model, with the number of its training rows and the CPU time of the fit."""

    estimator: Any
    output: OutputStep | None
    rows: int
    seconds: float
    kept: list[int] | None  # the positions of the selected features among its own, if the algorithm selects

    @property
    def model(self) -> Any:
        """The estimator with its output step, if it has one."""
        return self.estimator if self.output is None else WithOutputStep(self.estimator, self.output)


def _with_constants(X: pd.DataFrame, constants: pd.DataFrame) -> pd.DataFrame:
    """Return `X` with each column of the single row `constants` set to that row's value."""
    first = np.zeros(len(X), np.intp)
    held = {name: column.array.take(first) for name, column in constants.items()}
    return pd.DataFrame({name: held.get(name, column) for name, column in X.items()}, index=X.index)


class ConstantFeatureModel(Wrapper):
    """A model with some features held constant, which drops them for an estimator that needs all its columns."""

    def __init__(self, estimator: Any, constants: pd.DataFrame) -> None:
        self.estimator = self.model_ = estimator
        self.constants = constants

    def _call(self, method: str, X: pd.DataFrame) -> Any:
        return super()._call(method, _with_constants(X, self.constants))


def train(algorithm: Algorithm, rows: Rows, seed: int, index: int, stop_on: Rows | None = None) -> FittedModel:
    """Fit a new model, seeded by the run's `seed` and the training block's `index`. It may write to `rows`.

    `rows` must hold just the algorithm's own `inputs`, as must the rows that the model is later given. A booster that
    stops early does so on `stop_on`, or else on rows that are held out of `rows`.
    """
    if isinstance(algorithm, Blend):
        return _train_blend(algorithm, rows, seed, index)
    if not isinstance(search := algorithm.output, ThresholdSearch):
        return _fit(algorithm, search, rows, seed, index, stop_on)
    start = cpu_seconds()

    def fit_on(part: Rows) -> FittedModel:
        return _fit(algorithm, None, part, seed, index, stop_on)

    # Each fit holds out other rows, so that luck in its threshold shows in the spread over the folds.
    key = seeds.key(seed, "threshold", index=index)
    held_out = cross_validate(search, rows, lambda part: fit_on(part).estimator, key)
    fitted = fit_on(rows if held_out else rows.copy())
    rule = choose_rule(search, rows, held_out, fitted.estimator)
    return replace(fitted, output=rule, seconds=cpu_seconds() - start)


def _train_blend(blend: Blend, rows: Rows, seed: int, index: int) -> FittedModel:
    members = [replace(member, output=blend.output) for member in blend.members]
    exposure = [blend.output.column] if isinstance(blend.output, Exposure) else []
    columns = [member.features(rows.X.columns.drop(exposure)) for member in members]
    fitted = [
        train(member, replace(rows, X=rows.X[[*own, *exposure]]).copy(), seed, index)
        for member, own in zip(members, columns, strict=True)
    ]
    estimators = [(member.name, own.estimator) for member, own in zip(members, fitted, strict=True)]
    average = WeightedAverage(estimators, columns, list(blend.weights), str(blend.task)).fitted_on(rows.y)
    output = blend.output_from([threshold_of(own.output) for own in fitted])
    return FittedModel(average, output, len(rows.y), sum(own.seconds for own in fitted), None)


def _fit(
    algorithm: Algorithm, output: OutputStep | None, rows: Rows, seed: int, index: int, stop_on: Rows | None
) -> FittedModel:
    # For estimators that draw from the global generators.
    np.random.seed(seeds.random_state(seed, "global", index=index))
    random.seed(seeds.key(seed, "global", index=index))
    n_rows = len(rows.y)
    model = algorithm.at_size(n_rows).estimator(seed, index)
    constants = typical_row(rows.X[list(algorithm.constant)]) if algorithm.constant else None
    if constants is not None:
        rows = replace(rows, X=_with_constants(rows.X, constants))
    is_dependent = rows.group is not None or rows.time is not None
    if stop_on is None and (share := held_out_share(model, n_rows, rows_are_dependent=is_dependent)):
        keys = uniform(rows.position, seeds.key(seed, "early stopping", index=index))
        classes = rows.y if algorithm.task == Task.CLASSIFICATION else None
        rows, stop_on = map(rows.take, hold_out(keys, classes, rows.group, rows.time, share))
    groups = None if rows.group is None else rows.group.copy()
    weights = None if rows.weight is None else rows.weight.copy()
    fit = output.fit if isinstance(output, Exposure) else fit_routed
    start = cpu_seconds()
    stopping = nullcontext(model) if stop_on is None else stopping_on(model, _held_out(stop_on, rows, output))
    with _on_allowed_threads(), stopping as target:
        fit(target, rows.X, rows.y, groups, weights)
    seconds = cpu_seconds() - start
    _use_one_margin_per_class(model)
    kept = np.flatnonzero(model["select"].get_support()).tolist() if algorithm.selection else None
    if constants is not None:
        model = ConstantFeatureModel(model, constants)
    return FittedModel(model, output, n_rows, seconds, kept)


@contextmanager
def _on_allowed_threads() -> Iterator[None]:
    """Give the allowed threads to OpenMP and to joblib. BLAS gets none, since its sums would round differently."""
    if (threads := allowed_threads()) == 1:
        yield
        return
    with threadpool_limits(threads, "openmp"), joblib.parallel_config("threading", n_jobs=threads):
        yield


def _held_out(held: Rows, training: Rows, output: OutputStep | None) -> HeldOut:
    """Return the rows as the estimator is to get them, without any of a class that it is not trained on."""
    if isinstance(output, Exposure):
        return HeldOut(*output.as_rates(held.X, held.y, held.weight))
    if held.y.dtype.kind != "f":
        held = held.take(pd.Index(held.y).isin(pd.unique(training.y)))
    return HeldOut(held.X, held.y, held.weight)


def _use_one_margin_per_class(model: Any) -> None:
    """Make an SVM's `decision_function` return a column for each class, and not for each pair of classes.

    Three classes make three pairs, so the shape is ambiguous. The setting changes neither the fit nor `predict`.
    """
    if isinstance(model, Pipeline):
        _use_one_margin_per_class(model[-1])
    elif isinstance(model, FrozenEstimator):
        _use_one_margin_per_class(model.estimator)
    elif getattr(model, "decision_function_shape", None) == "ovo":
        model.decision_function_shape = "ovr"
    else:
        attributes = set(getattr(model, "__dict__", ()))
        for name in attributes & {"best_estimator_", "final_estimator_", "estimator_", "model_"}:
            _use_one_margin_per_class(getattr(model, name))
