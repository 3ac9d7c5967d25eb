"""Converting an Arrow column to numbers, text or times, with the same result whichever type a file stored."""

import hashlib
import math
from collections.abc import Sequence
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from .infinite_times import finite
from .kinds import kind_of
from .text import as_text

TEXT = pa.dictionary(pa.int32(), pa.large_string())
SMALL_DICTIONARY = 64
SHORT_TEXT = 200  # characters
PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}


class NotATime(ValueError):
    """A column that should hold times holds text that is not one."""


def _storage(column: pa.Array) -> pa.Array:
    return column.storage if isinstance(column, pa.ExtensionArray) else column


def numbers(column: pa.Array) -> np.ndarray:
    """Convert to float64, with NaN for missing and times in seconds. The array may be read-only."""
    if column.null_count == len(column):
        return np.full(len(column), np.nan)
    column = _storage(column)
    if pa.types.is_dictionary(column.type):
        return numbers(column.dictionary_decode())
    if pa.types.is_temporal(column.type):
        return _seconds(finite(column))
    if pa.types.is_decimal(column.type):
        column = column.cast(pa.string())  # Arrow's direct cast can miss the nearest float
    return column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)


def _seconds(column: pa.Array) -> np.ndarray:
    ticks = column.view(pa.int32() if column.type.bit_width == 32 else pa.int64())
    counts = ticks.fill_null(0).to_numpy().astype(np.int64, copy=False)
    if pa.types.is_date32(column.type):
        seconds = counts * 86_400.0
    else:
        # Whole seconds and the fraction are converted separately, so that a time is the same float in every unit.
        scale = PER_SECOND[getattr(column.type, "unit", "ms")]
        floor = counts // scale
        seconds = floor + (counts - floor * scale) / scale
    if column.null_count:
        seconds[column.is_null().to_numpy(zero_copy_only=False)] = np.nan
    return seconds


def time_zone(column: pa.Array) -> str | None:
    """Return the time zone of a column of timestamps, or None if it has none."""
    return column.type.tz if pa.types.is_timestamp(column.type) else None


def moment(seconds: float, timespec: str = "auto") -> str:
    """Format a time as ISO text in UTC, or as a date if it is midnight."""
    try:
        when = datetime.fromtimestamp(seconds, UTC).replace(tzinfo=None)
    except (OverflowError, ValueError, OSError):
        return as_text(float(seconds))
    return when.date().isoformat() if seconds % 86_400 == 0 else when.isoformat(" ", timespec)


def text(column: pa.Array) -> pa.DictionaryArray:
    """Convert to dictionary-encoded strings. 1, 1.0 and "1" are one value; NaN and infinity are missing."""
    if column.null_count == len(column):
        return pa.nulls(len(column), TEXT)
    column = _storage(column)
    if not pa.types.is_dictionary(column.type):
        if kind_of(column.type) in ("text", "binary"):
            column = column.cast(pa.large_binary())
        elif pa.types.is_float16(column.type):
            column = column.cast(pa.float64())
        column = column.dictionary_encode()
    column = trimmed(column)
    indices, texts = column.indices.cast(pa.int32()), _as_strings(column.dictionary)
    if kind_of(column.type) in ("float", "time") or texts.null_count:  # different values may be written alike
        merged = texts.dictionary_encode()
        indices, texts = merged.indices.take(indices), merged.dictionary
    return pa.DictionaryArray.from_arrays(indices, texts, safe=False)


def _as_strings(values: pa.Array) -> pa.Array:
    """Write each of a dictionary's values as text."""
    kind = kind_of(values.type)
    if kind in ("text", "binary"):
        raw = values.cast(pa.large_binary())
        try:
            return raw.cast(pa.large_string())
        except pa.ArrowInvalid:
            texts = [value and _escaped(value) for value in raw.to_pylist()]
    elif kind in ("integer", "boolean") or (pa.types.is_decimal(values.type) and values.type.scale == 0):
        return values.cast(pa.large_string())
    else:
        floats = numbers(values)
        missing = ~np.isfinite(floats)
        filled = np.where(missing, 0, floats)
        if kind != "time" and (filled == np.floor(filled)).all() and (np.abs(filled) < 2**63).all():
            return pa.array(filled.astype(np.int64), mask=missing).cast(pa.large_string())  # ids that pandas widened
        write = moment if kind == "time" else as_text
        texts = [write(value) if math.isfinite(value) else None for value in floats.tolist()]
    return pa.array(texts, pa.large_string())


def _escaped(value: bytes) -> str:
    try:
        return value.decode()
    except UnicodeDecodeError:
        return repr(value)


def trimmed(column: pa.DictionaryArray) -> pa.DictionaryArray:
    """Drop the unused values of a dictionary that is large for the number of rows."""
    if len(column.dictionary) <= max(SMALL_DICTIONARY, len(column) // 2):
        return column
    used = column.indices.dictionary_encode()
    return pa.DictionaryArray.from_arrays(used.indices, column.dictionary.take(used.dictionary), safe=False)


def shortened(column: pa.DictionaryArray) -> pa.DictionaryArray:
    """Replace each long text by its start and a digest, which is an equally distinct label and much smaller."""
    texts = (value.as_py() for value in column.dictionary)
    labels = [
        text if len(text) <= SHORT_TEXT else text[:SHORT_TEXT] + hashlib.sha256(text.encode()).hexdigest()[:32]
        for text in texts
    ]
    return pa.DictionaryArray.from_arrays(column.indices, pa.array(labels, pa.large_string()), safe=False)


def codes(column: pa.DictionaryArray) -> np.ndarray:
    """Return the dictionary codes, with -1 for missing, which indexes an extra last entry of a lookup table."""
    return (column.indices.fill_null(-1) if column.null_count else column.indices).to_numpy()


def filled_codes(column: pa.DictionaryArray) -> np.ndarray:
    """Return the same as `codes`, but with -1 for blank text too."""
    blank = pc.equal(pc.utf8_trim_whitespace(column.dictionary), "").to_numpy(zero_copy_only=False)
    indices = codes(column)
    return np.where(np.append(blank, True)[indices], -1, indices) if blank.any() else indices


def times(column: pa.Array, name: str) -> np.ndarray:
    """Convert to seconds as `numbers` does, and parse ISO text too. Text without a zone is taken as UTC."""
    if kind_of(column.type) not in ("text", "binary"):
        return numbers(column)
    coded = text(column)
    texts = pc.utf8_trim_whitespace(coded.dictionary).to_pandas()
    dated = texts.where(texts.str.match(r"\d{4}"))  # pandas would read "now" as a time
    parsed = pd.to_datetime(dated, format="ISO8601", utc=True, errors="coerce")
    seconds = np.append(numbers(pa.array(parsed)), np.nan)
    indices = filled_codes(coded)
    if len(unparsed := indices[np.isnan(seconds[indices]) & (indices >= 0)]):
        raise NotATime(
            f"The time column {name!r} holds {texts[unparsed[0]][:60]!r}; it must hold timestamps, dates, numbers "
            "or ISO text such as 2024-03-31 17:45."
        )
    return seconds[indices]


def take(column: pa.Array, rows: pa.Array | np.ndarray) -> pa.Array:
    """Return the given rows of a column of any type."""
    column = _storage(column)
    if pa.types.is_string_view(column.type) or pa.types.is_binary_view(column.type):
        column = column.cast(pa.large_binary())  # Arrow cannot take from views
    return column.take(rows)


def join(chunks: Sequence[pa.Array]) -> pa.Array:
    """Join the parts of one column. Numbers that files stored in different types become float64."""
    if any(chunk.type != chunks[0].type for chunk in chunks):
        return pa.array(np.concatenate([numbers(chunk) for chunk in chunks]))
    return chunks[0] if len(chunks) == 1 else pa.concat_arrays(chunks)
