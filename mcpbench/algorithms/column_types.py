"""Catching a ColumnTransformer that picks columns by a dtype that estimators are never given."""

import warnings
from collections.abc import Collection, Iterator, Mapping
from typing import Any

import pandas as pd
from sklearn.compose import ColumnTransformer, make_column_selector
from sklearn.pipeline import Pipeline

from mcpbench.errors import InputError, listing
from mcpbench.selection import RandomizationSelector

_IN_PANDAS = {"boolean": "bool", "integer": "int64", "time": "datetime64[us]", "text": "str", "binary": "object"}


def check_selectors(name: str, estimator: Any, kinds: Mapping[str, str], labels: Collection[str]) -> None:
    """Refuse a dtype selector that would miss columns which it picks in a frame as pandas reads it.

    It would drop those columns without a word, and lose. `kinds` are as stored; `labels` arrive as categories.
    """
    selectors = [s for s in _selectors(estimator) if s.dtype_include is not None]
    if not selectors:
        return
    usual = _frame({column: _IN_PANDAS.get(kind, "float64") for column, kind in kinds.items()})
    given = _frame({column: "category" if column in labels else "float64" for column in kinds})
    # A column of numbers that the config calls labels is meant to change sides.
    declared = {column for column in labels if kinds[column] not in ("text", "binary")}
    for selector in selectors:
        with warnings.catch_warnings(action="ignore"):  # pandas remarks on `object` standing for text
            missed = sorted(set(selector(usual)) - set(selector(given)) - declared)
        if missed:
            raise InputError(
                f"Algorithm {name!r} picks columns with dtype_include={selector.dtype_include!r}, which would miss "
                f"{listing(missed)}: text arrives as category, and all else as float64. "
                'Use "category" and "number", or name the columns.'
            )


def _frame(dtypes: Mapping[str, str]) -> pd.DataFrame:
    return pd.DataFrame({column: pd.Series([], dtype=dtype) for column, dtype in dtypes.items()})


def _selectors(value: Any) -> Iterator[make_column_selector]:
    """Yield the dtype selectors that see the frame as it arrives.

    Later ones are left alone, since an earlier step may change the dtypes.
    """
    if isinstance(value, ColumnTransformer):
        yield from (columns for *_, columns in value.transformers if isinstance(columns, make_column_selector))
    elif isinstance(value, Pipeline):
        yield from _selectors([step for _, step in value.steps if not isinstance(step, RandomizationSelector)][:1])
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _selectors(item)
    elif hasattr(value, "get_params") and not isinstance(value, type):
        yield from _selectors(list(value.get_params(deep=False).values()))
