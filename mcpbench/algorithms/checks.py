"""Refuse, before any fit, an algorithm that would behave differently on this table than in a plain script."""

import warnings
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer, make_column_selector
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer

from mcpbench.algorithms.boosters import Booster
from mcpbench.algorithms.build import as_given
from mcpbench.algorithms.early_stopping import last_step
from mcpbench.algorithms.encoding import behind_one_hot, column_parameters
from mcpbench.algorithms.for_metric.outputs import Exposure
from mcpbench.algorithms.roster import Algorithm
from mcpbench.errors import InputError, suggestion
from mcpbench.notices import Code, Notice
from mcpbench.portable.text import listing
from mcpbench.routing import parts, splits_by_group, without_weights
from mcpbench.selection import RandomizationSelector

_PANDAS_DTYPES = {"boolean": "bool", "integer": "int64", "time": "datetime64[us]", "text": "str", "binary": "object"}


def check_on_table(algorithm: Algorithm, roles: Mapping[str, str], kinds: Mapping[str, str], has_group: bool) -> None:
    """Check an algorithm against each feature's role and stored kind, and against whether rows have groups."""
    name = algorithm.name
    estimator = replace(algorithm, labels=None).plain(seed=0)
    _check_own_columns(algorithm, roles, kinds)
    roles = {column: roles[column] for column in algorithm.features(roles)}
    labels = {column for column, role in roles.items() if role != "numeric"}
    check_dtype_selectors(name, estimator, {column: kinds[column] for column in roles}, labels)
    if not has_group and (splitter := next(filter(splits_by_group, parts(estimator)), None)):
        kind = type(splitter).__name__
        raise InputError(f"Algorithm {name!r} splits with {kind}, which needs --group (data.group).")
    if nominal := [column for column, role in roles.items() if role == "nominal"]:
        for parameter, _ in column_parameters(list(behind_one_hot(estimator))):
            raise InputError(
                f"Algorithm {name!r} sets {parameter}, which points at columns, but one-hot encoding "
                f"{listing(nominal, 3)} moves the columns. Encode them in a Pipeline of your own, or use an "
                "estimator with native categories: boosting, lightgbm, xgboost or catboost."
            )
    for parameter, value in column_parameters(estimator):
        if algorithm.selection and _is_by_position(value):
            raise InputError(
                f"Algorithm {name!r} sets {parameter} by position, but `select: true` moves the columns. "
                "Drop one of the two."
            )
    if isinstance(estimator, Booster):
        for parameter, column in estimator.declared_categories():
            if column not in (roles if isinstance(column, str) else range(len(roles))):
                hint = suggestion(column, roles) if isinstance(column, str) else " Positions start at 0."
                raise InputError(f"Algorithm {name!r}: {column!r} in {parameter} is not a feature.{hint}")


def check_early_stopping(algorithm: Algorithm) -> None:
    """Refuse, for rows with groups or times, a booster that could only stop early on random rows."""
    estimator = replace(algorithm, labels=None).plain(seed=0)
    for part in parts(estimator):
        needs_rows = isinstance(part, Booster) and part.stops_early and part.own_held_out_share is None
        if needs_rows and part is not last_step(estimator):
            raise InputError(
                f"Algorithm {algorithm.name!r} stops early inside a search or an ensemble, where it cannot be given "
                "rows that keep groups or times apart. Give it a number of trees, or use `tune` or `blend` instead."
            )


def _check_own_columns(algorithm: Algorithm, features: Collection[str], columns: Collection[str]) -> None:
    """Refuse an `include` or `exclude` that names an unknown column, or that leaves no features."""
    name = algorithm.name
    for key, named in (("include", algorithm.entry.include or ()), ("exclude", algorithm.entry.exclude)):
        for column in named:
            if column not in columns:
                hint = suggestion(column, features)
                raise InputError(f"Algorithm {name!r}: {key} names {column!r}, but the table has no such column.{hint}")
            if key == "include" and column not in features:
                raise InputError(
                    f"Algorithm {name!r}: include names {column!r}, which is not a feature of this run. "
                    f"The features are {listing(features)}."
                )
    if not algorithm.features(features):
        raise InputError(f"Algorithm {name!r} is left with no features by its own include or exclude.")


def names_column(algorithm: Algorithm, column: str) -> bool:
    """Return whether an algorithm's `include`, or any parameter of its estimator, has the name of this column."""

    def mentions(value: Any) -> bool:
        if isinstance(value, Mapping | list | tuple | set):
            return any(map(mentions, value.items() if isinstance(value, Mapping) else value))
        return isinstance(value, str) and value == column

    estimators = (part for part in parts(algorithm.plain(seed=0)) if hasattr(part, "get_params"))
    return mentions([algorithm.entry.include, *(list(part.get_params(deep=False).values()) for part in estimators)])


def may_need_every_column(algorithm: Algorithm) -> bool:
    """Return whether an algorithm picks columns by position or by the user's own function, so that none can go."""
    estimator = algorithm.plain(seed=0)
    selections = [value for _, value in column_parameters(estimator)]
    for part in parts(as_given(algorithm.entry.estimator, algorithm.entry.params, algorithm.task)):
        if isinstance(part, FunctionTransformer) and part.func is not None:
            return True
        if isinstance(part, ColumnTransformer):
            chosen = (columns for *_, columns in part.transformers if not callable(columns))
            selections += [
                columns if isinstance(columns, list | tuple | np.ndarray) else [columns] for columns in chosen
            ]
    return any(map(_is_by_position, selections))


def _is_by_position(value: Any) -> bool:
    """Return whether a column parameter's value refers to columns by position, and not by name."""
    if isinstance(value, str):
        return not value.startswith("name:")  # such as "(0,1,-1)"
    return any(
        _is_by_position(item) if isinstance(item, list | tuple | set) else not isinstance(item, str) for item in value
    )


def check_dtype_selectors(name: str, estimator: Any, kinds: Mapping[str, str], labels: Collection[str]) -> None:
    """Refuse a dtype selector that would miss columns which it picks in a frame as pandas reads it.

    It would silently drop those columns, and lose. `kinds` are as stored; `labels` arrive as categories.
    """
    selectors = [selector for selector in _dtype_selectors(estimator) if selector.dtype_include is not None]
    if not selectors:
        return
    in_pandas = _empty_frame({column: _PANDAS_DTYPES.get(kind, "float64") for column, kind in kinds.items()})
    in_run = _empty_frame({column: "category" if column in labels else "float64" for column in kinds})
    # A numeric column that the config declares categorical is meant to change its dtype.
    declared = {column for column in labels if kinds[column] not in ("text", "binary")}
    for selector in selectors:
        with warnings.catch_warnings(action="ignore"):  # pandas warns when `object` is used to select text
            missed = sorted(set(selector(in_pandas)) - set(selector(in_run)) - declared)
        if missed:
            raise InputError(
                f"Algorithm {name!r} picks columns with dtype_include={selector.dtype_include!r}, which would miss "
                f"{listing(missed)}: text arrives as category, and all else as float64. "
                'Use "category" and "number", or name the columns.'
            )


def _empty_frame(dtypes: Mapping[str, str]) -> pd.DataFrame:
    return pd.DataFrame({column: pd.Series([], dtype=dtype) for column, dtype in dtypes.items()})


def _dtype_selectors(value: Any) -> Iterator[make_column_selector]:
    """Yield the dtype selectors that see the frame as it arrives.

    Later ones are left alone, since an earlier step may change the dtypes.
    """
    if isinstance(value, ColumnTransformer):
        yield from (columns for *_, columns in value.transformers if isinstance(columns, make_column_selector))
    elif isinstance(value, Pipeline):
        steps = [step for _, step in value.steps if not isinstance(step, RandomizationSelector)]
        yield from _dtype_selectors(steps[:1])
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _dtype_selectors(item)
    elif hasattr(value, "get_params") and not isinstance(value, type):
        yield from _dtype_selectors(list(value.get_params(deep=False).values()))


def unused_weights(algorithms: Sequence[Algorithm], weight: str | None, has_group: bool) -> Iterator[Notice]:
    """Warn of each algorithm that the weights do not reach, or reach only in part. An exposure gives weights too."""
    for algorithm in algorithms:
        output = algorithm.output
        if weight is not None:
            effect = f"the weight {weight!r} is not used there. Its scores are still weighted, so it"
        elif isinstance(output, Exposure) and output.power:
            effect = f"a rate counts as much for a small exposure {output.column!r} as for a large one. It"
        else:
            continue
        if names := without_weights(algorithm.plain(seed=0), grouped=has_group):
            yield Notice(
                Code.WEIGHTS_UNUSED,
                f"In {algorithm.name!r}, {' and '.join(names)} cannot be given `sample_weight`, so {effect} may be at "
                "a disadvantage.",
            )
