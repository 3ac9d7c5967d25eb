"""Recognising columns that number or name each row."""

import re

import numpy as np

from mcpbench.labels import ID_NAME
from mcpbench.profile.sample import Sample

MIN_ROWS = 50  # a smaller table is not profiled

_SERIAL_NAME = re.compile(r"(?i:(^|[\W_])(no|nr|number|index|serial|ref))\.?$")


def row_ids(sample: Sample, table_rows: int) -> list[str]:
    """Return the columns that have a different label or serial number in nearly every row."""
    return [name for name in sample.columns if _is_row_id(sample, name, table_rows)]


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
