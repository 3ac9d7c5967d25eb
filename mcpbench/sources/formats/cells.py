"""Writing typed cells as CSV, in forms that the reader of text files can take in one way only."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from datetime import date, datetime, time, timedelta
from typing import IO, Any

from mcpbench.config.model import as_text
from mcpbench.sources.csv.value_formats import NUMBERS

_LIKE_THOUSANDS = re.compile(NUMBERS["point_or_thousands"])


def cell_text(value: Any, decimal: str) -> str:
    """Return a value as text, with `decimal` as the decimal mark if it is a number."""
    if isinstance(value, str):
        return value.strip()
    if isinstance(value, float):
        number = repr(value).removesuffix(".0")
        if _LIKE_THOUSANDS.fullmatch(number):
            number += "0"  # so that 1.234 cannot be taken for 1234
        return number.replace(".", decimal)
    if isinstance(value, datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, timedelta):
        return cell_text(value.total_seconds(), decimal)
    return "" if value is None else as_text(value)


def write_rows(rows: Iterable[Sequence[str]], sink: IO[bytes]) -> None:
    """Write rows as CSV in UTF-8, and leave the file open."""
    text = io.TextIOWrapper(sink, "utf-8", "backslashreplace", newline="")  # JSON can hold half a character
    csv.writer(text).writerows(rows)
    text.detach()
