"""Convert a value to the type and spelling that its column had in training, whichever form a driver or JSON gave it.

A form that could mean two values is refused with a ValueError that names the column.
"""

import ast
import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Literal, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from . import values
from .kinds import kind_of

ValueKind = Literal["text", "boolean", "number", "zoned time", "local time", "duration", "time of day"]

DAY = 86_400
YEAR = 365.25 * DAY
EPOCH_MARGIN = 10 * YEAR  # how far outside training's times a count since 1970 may lie
BOOLEANS = dict.fromkeys(["true", "t", "yes", "y", "1", "1.0"], True)
BOOLEANS |= dict.fromkeys(["false", "f", "no", "n", "0", "0.0"], False)
UUID_BYTES = 16
_UUID = re.compile(r"[0-9a-fA-F]{8}(-?[0-9a-fA-F]{4}){3}-?[0-9a-fA-F]{12}")
_BYTES = re.compile(r"""b'([^'\\]|\\.)*'|b"([^"\\]|\\.)*\"""")
_WITH_ZONE = r"\d:?\d\d(\.\d+)? ?(Z|UTC|[-+]\d\d(:?\d\d)?)$"
_WITH_TIME = r"\d[T ]+\d"
_HELD = {
    "text": "text",
    "boolean": "true and false",
    "number": "numbers",
    "zoned time": "times with a time zone",
    "local time": "dates or times with no time zone",
    "duration": "durations",
    "time of day": "times of day",
}


def value_kind(arrow_type: pa.DataType) -> ValueKind:
    """Return the kind of value that an Arrow type holds. Bytes count as text."""
    if pa.types.is_dictionary(arrow_type):
        return value_kind(arrow_type.value_type)
    if pa.types.is_duration(arrow_type) or pa.types.is_interval(arrow_type):
        return "duration"
    if pa.types.is_time(arrow_type):
        return "time of day"
    match kind_of(arrow_type):
        case "time":
            return "zoned time" if getattr(arrow_type, "tz", None) else "local time"
        case "integer" | "float":
            return "number"
        case "boolean":
            return "boolean"
    return "text"


@dataclass(frozen=True)
class TrainedType:
    """The kind and range of the values that a column held in training."""

    column: str
    kind: ValueKind
    low: float = np.nan  # of its values as numbers; times are in seconds
    high: float = np.nan
    has_fractions: bool = False
    is_float: bool = False
    is_float32: bool = False
    money_digits: int | None = None  # for PostgreSQL's money, the decimal digits of its smallest unit

    def with_training_values(self, seen: pd.Series) -> Self:
        """Return a copy with the range of the training values, which are given as floats or as categories."""
        if self.kind == "text":
            return self
        if not isinstance(seen.dtype, pd.CategoricalDtype):
            numbers = seen
        elif self.kind in ("zoned time", "local time"):
            times = pd.to_datetime(seen.cat.categories, format="ISO8601", errors="coerce")
            numbers = pd.Series(values.numbers(pa.array(times)))
        else:
            numbers = pd.Series(pd.to_numeric(seen.cat.categories, errors="coerce"), dtype=float)
        numbers = numbers.dropna()
        return replace(
            self,
            low=float(numbers.min()),
            high=float(numbers.max()),
            has_fractions=bool((numbers % 1 > 0).any()),
            is_float32=self.is_float32 and bool((numbers == numbers.astype(np.float32)).all()),  # in every file
        )

    @property
    def takes_any_number(self) -> bool:
        """Whether a column of numbers needs no conversion."""
        return self.kind == "number" and self.money_digits is None and not self.is_float32

    def convert(self, given: pa.Array, *, has_gaps: bool) -> pa.Array:
        """Convert values, of which none is missing, to this kind. `has_gaps` is whether their column had any."""
        if pa.types.is_interval(given.type):
            given = _as_duration(given)
        kind = value_kind(given.type)
        if self.kind == "text":
            return given
        if self.kind == "number" and kind in ("number", "boolean", "duration", "text"):
            return self._numbers(given, kind, has_gaps)
        if kind == self.kind:
            return given
        if self.kind == "boolean" and kind in ("number", "text"):
            return self._booleans(given)
        if self.kind in ("zoned time", "local time") and kind == "number":
            return self._from_epoch(values.numbers(given))
        if self.kind in ("zoned time", "local time") and kind == "text":
            self.check_zone(text := _trimmed(given))
            return self._times(self._parsed_times(text))
        if self.kind in ("duration", "time of day") and kind == "text":
            return self._durations(_trimmed(given))
        raise self.mismatch(kind)

    def mismatch(self, kind: ValueKind) -> ValueError:
        advice = {
            ("zoned time", "local time"): " Say which zone they are in, with dt.tz_localize.",
            ("local time", "zoned time"): " Give them on the table's clock, with dt.tz_convert and tz_localize(None).",
            ("duration", "number"): " Say which unit they are in, with pandas.to_timedelta.",
        }.get((self.kind, kind), "")
        return ValueError(
            f"The column {self.column!r} held {_HELD[self.kind]} in training, and now holds {_HELD[kind]}.{advice}"
        )

    def check_zone(self, text: pa.Array) -> None:
        """Refuse times in text that have a zone where training had none, or the reverse. They would be hours off."""
        dated = text.filter(pc.match_substring_regex(text, r"\d.*\d"))
        zoned = pc.and_(pc.match_substring_regex(dated, _WITH_ZONE), pc.match_substring_regex(dated, _WITH_TIME))
        if self.kind == "zoned time" and zoned.false_count:
            raise self.mismatch("local time")
        if self.kind == "local time" and zoned.true_count:
            raise self.mismatch("zoned time")

    def _numbers(self, given: pa.Array, kind: ValueKind, has_gaps: bool) -> pa.Array:
        if kind == "text":
            try:
                given = _parsed_numbers(_trimmed(given))
            except pa.ArrowException:
                raise self.mismatch("text") from None
        elif self.money_digits is not None and not pa.types.is_decimal(given.type):
            return pa.array(self._money(given, has_gaps))
        if self.is_float32:  # the nearest float64 to 0.1 is on the other side of a cut from the nearest float32
            return pa.array(values.numbers(given).astype(np.float32))
        return pa.array(values.numbers(given)) if kind in ("boolean", "duration") else given

    def _money(self, given: pa.Array, has_gaps: bool) -> np.ndarray:
        """Return money as amounts. ADBC gives whole cents, which pandas turns into floats if any value is missing."""
        numbers = values.numbers(given)
        if (numbers != np.floor(numbers)).any() or not numbers.any():
            return numbers
        from_cents = numbers / 10 ** (self.money_digits or 0)
        may_be_amounts = self._in_range(numbers)
        may_be_cents = self._in_range(from_cents)
        if pa.types.is_integer(given.type):
            if may_be_cents or not may_be_amounts:
                return from_cents
        elif not may_be_cents or (may_be_amounts and not (has_gaps and self.has_fractions)):
            return numbers
        elif has_gaps and not may_be_amounts:
            return from_cents
        raise ValueError(
            f"The column {self.column!r} held money in training, and its whole numbers could be amounts or cents. "
            "Cast it to numeric in the query, or give it as Decimal or as text."
        )

    def _in_range(self, numbers: np.ndarray, margin: float = 0) -> bool:
        return bool(self.low - margin <= numbers.min() and numbers.max() <= self.high + margin)

    def _booleans(self, given: pa.Array) -> pa.Array:
        words = [(word or "").lower() for word in _trimmed(given).to_pylist()]
        if invalid := [word for word in words if word and word not in BOOLEANS]:
            raise ValueError(
                f"The column {self.column!r} held true and false in training, and now holds {invalid[0][:60]!r}."
            )
        return pa.array([BOOLEANS.get(word) for word in words], pa.bool_())

    def _from_epoch(self, counts: np.ndarray) -> pa.Array:
        """Read counts since 1970 in the one unit, from days to nanoseconds, that puts them near training's times."""
        missing = ~np.isfinite(counts) | (counts == np.iinfo(np.int64).min)  # NaT, as astype("int64") writes it
        if missing.all():
            return pa.nulls(len(counts))
        readings = [counts * DAY, *(counts / per_second for per_second in values.PER_SECOND.values())]
        near = [seconds for seconds in readings if self._in_range(seconds[~missing], EPOCH_MARGIN)]
        if len(near) != 1:
            raise ValueError(
                f"The column {self.column!r} held times in training, and now holds numbers whose unit cannot be told. "
                "Convert them with pandas.to_datetime and its `unit`."
            )
        return self._times(np.where(missing, np.nan, near[0]))

    def _parsed_times(self, text: pa.Array) -> np.ndarray:
        try:
            return values.times(text, self.column)
        except values.NotATime:
            raise ValueError(
                f"The column {self.column!r} held times in training, and now holds text that is not in ISO form, "
                "such as 2024-03-31 17:45. Convert it with pandas.to_datetime."
            ) from None

    def _times(self, seconds: np.ndarray) -> pa.Array:
        missing = np.isnan(seconds)
        ticks = np.round(np.where(missing, 0, seconds) * 10**6).astype(np.int64)
        return pa.array(ticks, mask=missing).cast(pa.timestamp("us"))

    def _durations(self, text: pa.Array) -> pa.Array:
        """Read a duration, or a time of day as the time since midnight."""
        words = text.to_pandas().str.replace(r"^(\d+:\d\d)$", r"\1:00", regex=True)
        parsed = pd.to_timedelta(words.mask(words.str.fullmatch(r"[-+\d.]*")), errors="coerce")  # a number has no unit
        if (parsed.isna() & (words != "")).any():
            raise self.mismatch("text")
        return pa.array(parsed)


def _trimmed(given: pa.Array) -> pa.Array:
    return pc.utf8_trim_whitespace(values.text(given).dictionary_decode())


def _parsed_numbers(text: pa.Array) -> pa.Array:
    """Read whole numbers as integers, which keeps every digit of a long code."""
    text = pc.if_else(pc.equal(text, ""), None, text)
    try:
        return text.cast(pa.int64())
    except pa.ArrowInvalid:
        return text.cast(pa.float64())


def _as_duration(intervals: pa.Array) -> pa.Array:
    """Convert a database's intervals to durations, with the month and year lengths that SQL's `epoch` uses."""
    seconds = []
    for months, days, nanoseconds in intervals.to_pylist():
        years = int(months / 12)
        seconds.append(years * YEAR + (30 * (months - 12 * years) + days) * DAY + nanoseconds / 10**9)
    return pa.array(np.round(np.array(seconds) * 10**6).astype(np.int64)).cast(pa.duration("us"))


def as_seen(labels: Sequence[str | None], seen: frozenset[str]) -> list[str | None]:
    """Replace each label that training lacked by the one level that is the same value, if there is exactly one."""
    unseen = {label for label in labels if label is not None and label not in seen}
    if not unseen:
        return list(labels)
    by_spelling = _by_canonical_spelling(seen)
    matches = {label: by_spelling.get(_canonical(label), []) for label in unseen}
    respelled: dict[str | None, str] = {label: levels[0] for label, levels in matches.items() if len(levels) == 1}
    return [respelled.get(label, label) for label in labels]


@lru_cache(maxsize=256)  # a service predicts one row at a time, and a column may have very many levels
def _by_canonical_spelling(seen: frozenset[str]) -> dict[str, list[str]]:
    levels: dict[str, list[str]] = {}
    for level in seen:
        levels.setdefault(_canonical(level), []).append(level)
    return levels


def as_bytes(label: str) -> bytes | None:
    """Return the bytes that a label encodes, if it is how a run writes unprintable bytes. Otherwise return None."""
    if _BYTES.fullmatch(label):
        with suppress(ValueError, SyntaxError):
            return bytes(ast.literal_eval(label))
    return None if label.isprintable() else label.encode(errors="replace")


def _canonical(label: str) -> str:
    """Return one spelling for a UUID as text or bytes, for `char(n)` with or without padding, and for a boolean."""
    if (raw := as_bytes(label)) is not None and len(raw) == UUID_BYTES:
        return raw.hex()
    if _UUID.fullmatch(label):
        return label.replace("-", "").lower()
    label = unicodedata.normalize("NFC", label).rstrip(" ")
    return label.lower() if label.lower() in ("true", "false") else label
