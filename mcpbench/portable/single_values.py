"""Read a record's values one at a time, since pandas takes many times as long over one row as LightGBM does.

The answers are those of `RawColumn.read`. Plain numbers, ISO times and plain codes, of which every record may have new
ones, are converted here. Any other value goes to `RawColumn.read` once, and that answer is remembered.
"""

import math
import re
from collections.abc import Callable, Sequence
from datetime import UTC, date, datetime, timedelta
from struct import Struct
from typing import Any

import numpy as np
import pandas as pd

from .inputs import as_column
from .raw_columns import RawColumn
from .trained_types import as_seen

_MOST_REMEMBERED = 10_000  # values of one column, beside its levels
_REMEMBERED_TYPES = (str, int, float, type(None), np.generic)
_ISO = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d{1,6})?)?(Z|[-+]\d\d:[0-5]\d)?)?")
_PLAIN_CODE = re.compile(r"\w([\w .:/@-]{0,100}\w)?", re.ASCII)  # nothing in it is trimmed, normalized or cut short
_PLAIN_NUMBERS = (float, int, np.int64)
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_FLOAT32 = Struct("f")


class ValueReader:
    """A reader of one column's values. `encode` turns the column, as it is read, into the booster's numbers."""

    def __init__(
        self,
        column: RawColumn,
        encode: Callable[[pd.Series], np.ndarray] = np.asarray,
        coded_as: pd.CategoricalDtype | None = None,
    ) -> None:
        self._column = column
        self._encode = encode
        trained = column.trained
        is_quantity = column.role == "numeric" and coded_as is None
        self._kind = trained.kind if trained and is_quantity and trained.money_digits is None else None
        self._is_float32 = bool(trained and trained.is_float32)
        self._codes = {} if coded_as is None else {level: code for code, level in enumerate(coded_as.categories)}
        written = column.written
        is_coded = column.role != "numeric" and coded_as is not None
        self._has_numbered_levels = is_coded and trained is not None and trained.takes_any_number
        is_spelt_as_written = not written or (written.kind == "text" and not written.respell)
        self._has_named_levels = is_coded and bool(column.seen) and is_spelt_as_written
        levels = sorted(column.seen)
        self._known: dict[tuple[type, Any], float] = {
            (str, level): number for level, number in zip(levels, self._read(levels), strict=True)
        }
        self._most_known = len(levels) + _MOST_REMEMBERED

    def __call__(self, value: Any) -> float:
        if self._kind == "number":
            if isinstance(value, _PLAIN_NUMBERS) and -1e15 < value < 1e15:
                return _FLOAT32.unpack(_FLOAT32.pack(value))[0] if self._is_float32 else float(value)
        elif self._kind in ("zoned time", "local time") and (seconds := self._seconds(value)) is not None:
            return seconds
        elif self._has_numbered_levels and type(value) is int and -1e15 < value < 1e15:
            return self._codes.get(str(value), math.nan)
        if not isinstance(value, _REMEMBERED_TYPES):
            return self._read([value])[0]
        key = (type(value), value if value == value else math.nan)  # each NaN would be a key of its own
        if (number := self._known.get(key)) is None:
            if self._has_named_levels and type(value) is str and _PLAIN_CODE.fullmatch(value):
                return self._codes.get(as_seen([value], self._column.seen)[0], math.nan)
            number = self._read([value])[0]
            if len(self._known) < self._most_known:
                self._known[key] = number
        return number

    def _read(self, values: Sequence[Any]) -> list[float]:
        return self._encode(pd.Series(self._column.read(as_column(values)))).tolist()

    def _seconds(self, value: Any) -> float | None:
        """Return a time in seconds since 1970, or None for any form that needs a column's checks."""
        if type(value) is date:
            value = value.isoformat()
        if type(value) is str and _ISO.fullmatch(value):
            try:
                value = datetime.fromisoformat(value)
            except ValueError:
                return None
        elif type(value) is pd.Timestamp and not value.nanosecond:
            value = value.to_pydatetime()
        if type(value) is not datetime or (value.tzinfo is not None) != (self._kind == "zoned time"):
            return None
        if (written := self._column.written) and written.missing and not 1900 < value.year < 2100:
            return None  # a file may have marked its gaps with such a date
        whole, fraction = divmod(value.replace(tzinfo=value.tzinfo or UTC) - _EPOCH, timedelta(seconds=1))
        return whole + fraction.microseconds / 10**6
