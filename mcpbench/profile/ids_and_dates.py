"""Recognising columns that number or name each row, and those that say when it happened."""

import re
from collections.abc import Collection, Iterable
from contextlib import suppress

import numpy as np
from scipy import stats

from mcpbench.errors import InputError
from mcpbench.labels import ID_NAME
from mcpbench.profile.sample import Sample

MIN_ROWS = 50  # a smaller table is not profiled
_MIN_BATCH_ROWS = 100
FEWEST_DATES = 8
FEWEST_COUNTED = 50  # with fewer values, a column called `day` may be the day of the month
UNIX_SECONDS = (9e8, 2.2e9)  # from 1998 to 2039
WEEK = 7 * 86_400

_SERIAL_NAME = re.compile(r"(?i:(^|[\W_])(no|nr|number|index|serial|ref))\.?$")
_ROW_NAME = re.compile(r"(?i)(^|[\W_])(row|rownum|idx|line)$|^unnamed: \d+$|^level_0$")
BIRTH_NAME = re.compile(r"(?i)birth|(^|[\W_])(born|dob)($|[\W_])")
_DATE_NAME = re.compile(r"(?i)(^|[\W_])(date|datetime|dt|timestamp|ts|when)$|^date")
_COUNT_NAME = re.compile(r"(?i)^(day|week|time)([\W_]?(no|nr|num|number|index))?$")
_ISO_DATE = re.compile(r"\s*\d{4}-\d\d")


def row_ids(sample: Sample) -> list[str]:
    """Return the columns that have a different label or serial number in nearly every row."""
    return [name for name in sample.columns if _is_row_id(sample, name)]


def batch_counters(sample: Sample) -> list[str]:
    """Return the columns that are named like an id and count the rows, starting again in each of several batches."""
    return [
        name
        for name, values in sample.columns.items()
        if name not in sample.levels
        and any(pattern.search(name) for pattern in (ID_NAME, _SERIAL_NAME, _ROW_NAME))
        and (np.diff(values) != np.diff(sample.position)).mean() <= 1 / _MIN_BATCH_ROWS
    ]


def follows_time(sample: Sample, name: str) -> bool:
    """Return whether a column rises or falls with the time that the rows are split by, if they are."""
    if "time" not in sample.carried:
        return False
    present = sample.present(name)
    times = sample.carried["time"][present]
    return bool(np.ptp(times) and abs(stats.spearmanr(sample.columns[name][present], times).statistic) >= 0.9)


def _is_row_id(sample: Sample, name: str) -> bool:
    known = sample.columns[name][sample.present(name)]
    if len(known) < MIN_ROWS or (known != np.round(known)).any():
        return False
    distinct = len(np.unique(known)) / len(known)
    if name in sample.levels or ID_NAME.search(name) or _SERIAL_NAME.search(name):
        return distinct >= 0.9
    # Prices in cents and timestamps are whole and distinct too, but they do not fill a range as a counter does.
    span = np.ptp(known) + 1
    if distinct < 1 or span > 3 * sample.table_rows:
        return False
    repeats_expected = len(known) ** 2 / (2 * span)
    return bool(repeats_expected > 10 or (np.diff(known) > 0).all())


def date_columns(sample: Sample, names: Iterable[str], typed: Collection[str]) -> dict[str, np.ndarray]:
    """Return as floats those of these columns that are `typed` as dates, or hold ISO text or dates as numbers."""
    dates = {}
    for name in names:
        if name in sample.levels and not all(map(_ISO_DATE.match, sample.levels[name][:5])):
            continue
        with suppress(InputError):
            times = sample.times(name)
            distinct = np.unique(times[~np.isnan(times)])
            if len(distinct) >= FEWEST_DATES and (name in typed or name in sample.levels or _are_dates(name, distinct)):
                dates[name] = times
    return dates


def _are_dates(name: str, distinct: np.ndarray) -> bool:
    """Return whether these sorted numbers are dates: by their column's name, as 20240131, or as Unix times."""
    if _DATE_NAME.search(name) or (_COUNT_NAME.search(name) and len(distinct) >= FEWEST_COUNTED):
        return True
    year, month, day = distinct // 10_000, distinct // 100 % 100, distinct % 100
    are_digits = (year >= 1900) & (year <= 2100) & (month >= 1) & (month <= 12) & np.isin(day, range(1, 32))
    low, high = UNIX_SECONDS
    ends = (distinct[[0, -1]] / per_second for per_second in (1, 1000))
    are_unix = any(low < first and first + WEEK < last < high for first, last in ends)
    return bool(are_digits.all() or (are_unix and not ID_NAME.search(name)))
