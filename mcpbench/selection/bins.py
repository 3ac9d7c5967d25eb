"""Turn a column into levels without looking at the target, so that one binning serves every permutation."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pandas as pd
from pandas.api import types

from mcpbench.selection.rows import by_frequency

MOST_BINS = 32
MOST_LEVELS = 4096
MOST_CELLS = 32_768  # levels times classes, in one feature's table

# How a feature's levels may be split. With ORDERED_THEN_MISSING the last level holds the missing values.
NOMINAL, ORDERED, ORDERED_THEN_MISSING = 0, 1, 2


class BinnedColumn(NamedTuple):
    codes: np.ndarray  # uint16, from 0, with no level empty
    kind: int


def bin_column(column: pd.Series, n_classes: int) -> BinnedColumn:
    most_levels = min(MOST_LEVELS, MOST_CELLS // n_classes)
    values = _as_numbers(column)
    if values is None:
        return BinnedColumn(_nominal_codes(column, most_levels), NOMINAL)
    # Many thin bins spend degrees of freedom that a small sample cannot afford.
    bins = int(np.clip(round(len(values) ** 0.5 / 2), 4, min(MOST_BINS, most_levels - 1)))
    return quantile_bins(values, bins)


def quantile_bins(values: np.ndarray, bins: int) -> BinnedColumn:
    """Cut into at most `bins` bins of about equal size, and one for missing values. Equal values share a bin."""
    missing = np.isnan(values)
    ordered = np.sort(values)[: len(values) - np.count_nonzero(missing)]
    codes = np.zeros(len(values), np.uint8)
    if not len(ordered):
        return BinnedColumn(codes.astype(np.uint16), ORDERED)
    is_new = ordered[1:] != ordered[:-1]
    if np.count_nonzero(is_new) < bins:
        starts = np.flatnonzero(is_new) + 1
    else:
        # Each cut moves to the nearer end of its run of equal values, so a very common value gets its own bin.
        cuts = np.arange(1, bins) * len(ordered) // bins
        low, high = np.searchsorted(ordered, ordered[cuts], "left"), np.searchsorted(ordered, ordered[cuts], "right")
        starts = np.setdiff1d(np.where(cuts - low <= high - cuts, low, high), [0, len(ordered)])
    for edge in ordered[starts]:  # several times quicker than searchsorted for so few edges
        codes += (values >= edge).view(np.uint8)
    codes[missing] = len(starts) + 1
    return BinnedColumn(codes.astype(np.uint16), ORDERED_THEN_MISSING if missing.any() else ORDERED)


def _as_numbers(column: pd.Series) -> np.ndarray | None:
    """Return floats in the column's own order with NaN for missing, or None if it has no order."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return np.where(column.isna(), np.nan, column.cat.codes) if column.cat.ordered else None
    if column.dtype.kind in "mM":
        return (column - column.min()).dt.total_seconds().to_numpy(np.float64, na_value=np.nan)
    if types.is_object_dtype(column) or isinstance(column.dtype, pd.PeriodDtype):
        inferred = types.infer_dtype(column.dropna())
        if inferred in ("date", "datetime", "time", "timedelta", "period"):
            with suppress(TypeError):  # times with and without a zone have no order
                ranks = pd.factorize(column, sort=True)[0]
                return np.where(ranks < 0, np.nan, ranks)
        if inferred not in ("integer", "floating", "mixed-integer-float", "decimal", "boolean"):
            return None
    elif not (types.is_numeric_dtype(column) or types.is_bool_dtype(column)):
        return None
    return np.ascontiguousarray(column.to_numpy(np.float64, na_value=np.nan))


def _nominal_codes(column: pd.Series, most_levels: int) -> np.ndarray:
    """Number the levels, missing included, by frequency. Those seen once or beyond the limit share the last code."""
    try:
        codes = pd.factorize(column, use_na_sentinel=False)[0]
    except TypeError:  # lists and dicts cannot be hashed
        codes = pd.factorize(column.map(repr))[0]
    codes = by_frequency(codes)
    repeated = int(np.count_nonzero(np.bincount(codes) > 1))
    return np.minimum(codes, min(repeated, most_levels - 1)).astype(np.uint16)
