"""Columns of any type as small integer codes, learnt without the target. Code 0 is a missing value."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from pandas.api import types

from mcpbench.errors import InputError

MISSING = 0
MAX_BINS = 4096
MAX_LEVELS = 8192
MAX_CODES = MAX_LEVELS + 2  # with the missing value and the pool of rare levels

# Among more than FEW_LEVELS levels, those with under RARE_ROWS rows are pooled. A learner could only memorise them.
FEW_LEVELS = 32
RARE_ROWS = 5

_NUMBERS = {"integer", "floating", "mixed-integer-float", "decimal", "boolean", "empty"}
_DATES = {"datetime", "datetime64", "date"}
_DURATIONS = {"timedelta", "timedelta64"}
_KINDS = dict.fromkeys("biuf", "floating") | {"c": "complex", "M": "datetime", "m": "timedelta"}


@dataclass(frozen=True)
class Nominal:
    """An unordered column's encoding. Level i has code i + 1; rare and unseen levels share the code after the last."""

    name: str
    levels: pd.Index

    def encode(self, values: pd.Series) -> np.ndarray:
        return self.recode(*_factorize(values))

    def recode(self, positions: np.ndarray, distinct: pd.Index) -> np.ndarray:
        indices = self.levels.get_indexer(distinct)
        codes = np.where(indices < 0, len(self.levels), indices) + 1
        return np.append(codes, MISSING).astype(np.uint16)[positions]

    def text(self, code: int) -> str:
        if code == MISSING:
            return "(missing)"
        return str(self.levels[code - 1]) if code <= len(self.levels) else "(other)"


@dataclass(frozen=True)
class Ordered:
    """The encoding of an ordered column. Code i holds the values above edge i - 2, up to and including edge i - 1."""

    name: str
    edges: np.ndarray
    ranks: pd.Index | None = None  # an ordinal column's levels, whose positions stand for its values
    dates: bool = False

    def encode(self, values: pd.Series) -> np.ndarray:
        if not len(self.edges):  # one value or none in training: only its absence can matter
            return values.notna().to_numpy().astype(np.uint16)
        numbers = _numbers(values, self.name) if self.ranks is None else _ranks(values, self.ranks)
        if numbers is None:
            raise InputError(f"Column {self.name!r} held numbers or dates in training, but now holds other values.")
        return self.recode(numbers)

    def recode(self, numbers: np.ndarray) -> np.ndarray:
        codes = (np.searchsorted(self.edges, numbers) + 1).astype(np.uint16)
        codes[np.isnan(numbers)] = MISSING
        return codes

    def text(self, code: int) -> str:
        """Return the upper limit of a code's values."""
        edge = self.edges[code - 1]
        if self.ranks is not None:
            return str(self.ranks[int(edge)])
        return str(np.datetime64(int(edge // 1), "s")) if self.dates else f"{edge:.12g}"


Column = Nominal | Ordered


def learn(values: pd.Series, name: str, weights: np.ndarray | None = None) -> tuple[Column, np.ndarray]:
    """Return the encoding of a training column, and the column's codes."""
    ranks = None
    if isinstance(values.dtype, pd.CategoricalDtype):
        ranks = values.cat.categories.astype(object) if values.cat.ordered else None
        numbers = None if ranks is None else _ranks(values, ranks)
    else:
        numbers = _numbers(values, name)
    if numbers is not None:
        ordered = Ordered(name, _edges(numbers, weights), ranks, dates=_kind(values) in _DATES)
        return ordered, ordered.recode(numbers)
    positions, distinct = _factorize(values)
    nominal = Nominal(name, _levels(positions, distinct, weights))
    return nominal, nominal.recode(positions, distinct)


def _kind(values: pd.Series) -> str:
    if values.dtype == object:
        kind = types.infer_dtype(values, skipna=True)
        # infer_dtype skips only the nulls that suit the other values: not NaT among numbers, for one.
        return types.infer_dtype(values.dropna()) if kind.startswith("mixed") else kind
    return _KINDS.get(values.dtype.kind, "decimal" if types.is_numeric_dtype(values.dtype) else "string")


def _numbers(values: pd.Series, name: str) -> np.ndarray | None:
    """Return floats with NaN for missing and times in seconds, or None if the column holds anything else."""
    if isinstance(values.dtype, pd.CategoricalDtype):
        values = values.astype(object)
    kind = _kind(values)
    if kind == "complex":
        raise InputError(f"Complex data not supported, in column {name!r}.")
    if kind in _DATES:
        instants = pd.DatetimeIndex(pd.to_datetime(values, utc=True, cache=False)).tz_localize(None)
        return (instants.to_numpy() - np.datetime64(0, "s")) / np.timedelta64(1, "s")
    if kind in _DURATIONS:
        return pd.TimedeltaIndex(values).to_numpy() / np.timedelta64(1, "s")
    if kind not in _NUMBERS:
        return np.full(len(values), np.nan) if values.isna().all() else None
    numbers = values.to_numpy(dtype=np.float64, na_value=np.nan)
    if np.isinf(numbers).any():
        raise InputError(f"Column {name!r} holds infinity. Replace it with a number or a missing value.")
    return numbers


def _ranks(values: pd.Series, ranks: pd.Index) -> np.ndarray:
    positions, distinct = _factorize(values)
    indices = np.append(ranks.get_indexer(distinct), -1)
    return np.where(indices < 0, np.nan, indices)[positions]


def _edges(numbers: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
    """Return midpoints between neighbouring values: all of them, or else those at quantiles and the widest gaps."""
    ascending = np.sort(numbers[~np.isnan(numbers)])
    steps = np.flatnonzero(ascending[1:] > ascending[:-1])
    if len(steps) >= MAX_BINS:
        half = MAX_BINS // 2
        rows_before = steps if weights is None else weights[np.argsort(numbers)].cumsum()[steps] - min(1, weights.min())
        quantiles = np.searchsorted(rows_before, np.linspace(0, rows_before[-1], half + 1)[1:-1])
        # Quantiles alone would blur the borders between clusters and swallow a small group of outliers.
        widest = np.argpartition(ascending[steps + 1] / 2 - ascending[steps] / 2, -half)[-half:]
        steps = steps[np.union1d(quantiles, widest)]
    below, above = ascending[steps], ascending[steps + 1]
    middle = below / 2 + above / 2
    return np.where(middle < above, middle, below)  # neighbouring floats have no midpoint


def _factorize(values: pd.Series) -> tuple[np.ndarray, pd.Index]:
    """Return each row's position among the distinct values (-1 if missing), and those values."""
    try:
        positions, distinct = pd.factorize(values)
    except (TypeError, NotImplementedError):  # lists and dicts cannot be hashed, so they are known by their text
        positions, distinct = pd.factorize(values.astype(object).map(str, na_action="ignore"))
    return positions, distinct.astype(object)


def _levels(positions: np.ndarray, distinct: pd.Index, weights: np.ndarray | None) -> pd.Index:
    rows = np.bincount(positions + 1, weights, minlength=len(distinct) + 1)[1:]
    kept = rows >= RARE_ROWS if len(distinct) > FEW_LEVELS else rows > 0
    if len(distinct) > MAX_LEVELS:
        kept &= rows > np.sort(rows)[-MAX_LEVELS - 1]
    return pd.Index(sorted(distinct[kept], key=str), dtype=object, tupleize_cols=False)
