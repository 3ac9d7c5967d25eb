"""The columns that Hive folders, such as `year=2024/`, give a table."""

import re
from collections.abc import Collection, Iterable
from datetime import date, datetime
from typing import Any

import numpy as np
import pyarrow as pa

from mcpbench.sources.infinite_times import SPELLINGS


def _whole(text: str) -> int:
    if not re.fullmatch(r"-?[0-9]{1,18}", text):
        raise ValueError(text)
    return int(text)


def _decimal(text: str) -> float:
    if not re.fullmatch(r"-?[0-9]{1,15}(\.[0-9]+([eE][-+]?[0-9]+)?)?|NaN|nan", text):
        raise ValueError(text)
    return float(text)


def _day(text: str) -> np.datetime64:
    """Read a date as numpy's type, since Python's cannot be infinite."""
    ticks = SPELLINGS.get(text, 0) * np.iinfo(np.int64).max
    return np.datetime64(ticks or date.fromisoformat(text), "us")


def partition_columns(
    folders: Iterable[tuple[str, str | None]], as_text: Collection[str]
) -> tuple[dict[str, pa.DataType], dict[tuple[str, str | None], Any]]:
    """Return the type of each Hive column, and the value that each folder name stands for."""
    texts: dict[str, set[str]] = {}
    for name, text in folders:
        texts.setdefault(name, set()).update([] if text is None else [text])
    readers: dict[pa.DataType, Any] = {
        pa.int64(): _whole,
        pa.float64(): _decimal,
        pa.bool_(): lambda text: bool(["false", "true"].index(text.lower())),
        pa.date32(): _day,
        pa.timestamp("us"): datetime.fromisoformat,
    }
    types: dict[str, pa.DataType] = {}
    values: dict[tuple[str, str | None], Any] = {}
    for name, found in texts.items():
        types[name] = pa.string() if found else pa.null()
        values |= {(name, text): text for text in found}
        for arrow_type, read in readers.items() if found - SPELLINGS.keys() and name not in as_text else ():
            try:
                values |= {(name, text): read(text) for text in found}
            except ValueError:
                continue
            types[name] = arrow_type
            break
    return types, values
