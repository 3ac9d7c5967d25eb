"""Recognising columns that number or name each row."""

import re

import numpy as np
from scipy import stats

from mcpbench.labels import ID_NAME
from mcpbench.profile.sample import Sample

MIN_ROWS = 50  # a smaller table is not profiled

_SERIAL_NAME = re.compile(r"(?i:(^|[\W_])(no|nr|number|index|serial|ref))\.?$")
_ROW_NAME = re.compile(r"(?i)(^|[\W_])(row|rownum|idx|line)$|^unnamed: \d+$|^level_0$")
_MIN_BATCH_ROWS = 100


def row_ids(sample: Sample, table_rows: int) -> list[str]:
    """Return the columns that have a different label or serial number in nearly every row."""
    return [name for name in sample.columns if _is_row_id(sample, name, table_rows)]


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


def _is_row_id(sample: Sample, name: str, table_rows: int) -> bool:
    known = sample.columns[name][sample.present(name)]
    if len(known) < MIN_ROWS or (known != np.round(known)).any():
        return False
    distinct = len(np.unique(known)) / len(known)
    if name in sample.levels or ID_NAME.search(name) or _SERIAL_NAME.search(name):
        return distinct >= 0.9
    # Prices in cents and timestamps are whole and distinct too, but they do not fill a range as a counter does.
    span = np.ptp(known) + 1
    if distinct < 1 or span > 3 * table_rows:
        return False
    repeats_expected = len(known) ** 2 / (2 * span)
    return bool(repeats_expected > 10 or (np.diff(known) > 0).all())
