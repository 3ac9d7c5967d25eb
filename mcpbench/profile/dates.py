"""Recognising the columns that may say when a row happened, however the date is written."""

import re
from collections.abc import Collection, Iterable
from contextlib import suppress

import numpy as np

from mcpbench.errors import InputError
from mcpbench.labels import ID_NAME
from mcpbench.profile.sample import Sample

FEWEST_DATES = 8
FEWEST_COUNTED = 50  # with fewer values, a column called `day` may be the day of the month
UNIX_SECONDS = (9e8, 2.2e9)  # from 1998 to 2039
WEEK = 7 * 86_400

BIRTH_NAME = re.compile(r"(?i)birth|(^|[\W_])(born|dob)($|[\W_])")
_DATE_NAME = re.compile(r"(?i)(^|[\W_])(date|datetime|dt|timestamp|ts|when)$|^date")
_COUNT_NAME = re.compile(r"(?i)^(day|week|time)([\W_]?(no|nr|num|number|index))?$")
_ISO_DATE = re.compile(r"\s*\d{4}-\d\d")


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
