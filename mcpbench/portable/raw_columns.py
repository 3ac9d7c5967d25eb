"""Convert a column as pandas reads it into the column that estimators got in the run."""

import csv
import io
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any
from uuid import UUID

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from . import values
from .kinds import EXACT, Role
from .text import MISSING_NUMBER, as_text
from .text_formats import NUMBERS, ColumnType, NotADate, matches, parse
from .trained_types import BOOLEANS, UUID_BYTES, TrainedType, as_bytes, as_seen, value_kind


@dataclass(frozen=True)
class RawColumn:
    """The rules for reading one feature from new data."""

    name: str
    role: Role
    is_time: bool = False
    ranks: tuple[str, ...] = ()  # an ordinal feature's levels
    written: ColumnType | None = None  # if the table was a text file
    shortened: bool = False  # long text was cut down to a label
    # In a text file, pandas takes the label 007 for the number 7, and the label None for a missing value.
    respelled: Mapping[str, str] = field(default_factory=dict)
    gap: str | None = None  # the label that pandas reads as missing
    trained: TrainedType | None = None  # None in a model file from release 0.1
    seen: frozenset[str] = frozenset()  # the levels of a text column in training
    held_numbers: bool = True  # some of those levels read as numbers or truth values

    def with_training_values(self, seen: pd.Series) -> "RawColumn":
        """Return a copy with the training range and levels, and the levels that pandas would not read as written."""
        trained = self.trained and self.trained.with_training_values(seen)
        if self.role == "numeric" or trained is None or trained.kind != "text":
            return replace(self, trained=trained)
        levels = list(seen.cat.categories)
        read = as_pandas_reads(levels)
        gaps = [level for level, value in zip(levels, read, strict=True) if pd.isna(value)]
        respelled = {as_text(v): level for level, v in zip(levels, read, strict=True) if not isinstance(v, str)}
        known = set(levels)
        return replace(
            self,
            respelled={text: level for text, level in respelled.items() if text not in known},
            gap=gaps[0] if self.written and len(gaps) == 1 and not seen.isna().any() else None,
            seen=frozenset(level for level in levels if len(level) <= values.SHORT_TEXT),
            held_numbers=not levels or any(not isinstance(value, str) and pd.notna(value) for value in read),
        )

    def to_json(self, levels: Sequence[str]) -> dict[str, Any]:
        """Return the column as a bundle stores it, given its `levels` in training."""
        assert self.trained is not None
        trained = asdict(self.trained)
        trained |= {end: trained[end] if np.isfinite(trained[end]) else None for end in ("low", "high")}
        reading = {name: getattr(self, name) for name in ("is_time", "shortened", "respelled", "gap", "held_numbers")}
        return {
            "name": trained.pop("column"),
            "role": self.role,
            "type": trained.pop("kind"),
            "levels": list(self.ranks or (level for level in levels if len(level) <= values.SHORT_TEXT)),
            "reading": reading | {"written": self.written and asdict(self.written), "trained": trained},
        }

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "RawColumn":
        name, role, kind, levels = (stored[key] for key in ("name", "role", "type", "levels"))
        reading = dict(stored["reading"])
        trained = {key: value for key, value in reading["trained"].items() if value is not None}
        reading["trained"] = TrainedType(name, kind, **trained)
        if written := reading["written"]:
            reading["written"] = ColumnType(**written | {"missing": tuple(written["missing"])})
        ranks = tuple(levels if role == "ordinal" else ())
        return cls(name, role, ranks=ranks, seen=frozenset(levels if kind == "text" else ()), **reading)

    @property
    def takes_any_number(self) -> bool:
        """Whether a finite number is read as itself."""
        return self.role == "numeric" and (not self.trained or self.trained.takes_any_number)

    def read(self, column: pd.Series) -> np.ndarray | pd.Categorical:
        """Return floats for a numeric feature, else categories. Each distinct value is converted once."""
        if self.takes_any_number and column.dtype.kind in "fiub":
            return _finite(column.to_numpy(float, na_value=np.nan))
        codes, distinct = self._distinct(column)
        size = len(distinct) + 1  # the last entry is for missing values
        converted = np.full(size, np.nan) if self.role == "numeric" else np.full(size, self.gap, object)
        for alike in _by_type(distinct):
            converted[alike] = self._convert(self._as_arrow(distinct[alike]), has_gaps=bool((codes < 0).any()))
        if self.role == "numeric":
            return _finite(converted[codes])
        levels = pd.Index(self.ranks or sorted({label for label in converted if label is not None}), dtype=str)
        dtype = pd.CategoricalDtype(levels, ordered=self.role == "ordinal")
        return pd.Categorical.from_codes(levels.get_indexer(pd.Index(converted, dtype=str))[codes], dtype=dtype)

    def _distinct(self, column: pd.Series) -> tuple[np.ndarray, pd.Index]:
        """Return each row's code, with -1 for missing, and the values that the codes stand for."""
        if isinstance(column.dtype, pd.ArrowDtype) and isinstance(column.dtype.pyarrow_dtype, pa.BaseExtensionType):
            column = column.astype(object)
        if column.dtype == object and column.notna().any():
            first = column.iloc[int(column.notna().argmax())]
            if isinstance(first, bytearray | memoryview):  # from DuckDB and psycopg, and neither can be hashed
                column = column.map(bytes, na_action="ignore")
        try:
            codes, distinct = pd.factorize(column)
        except (TypeError, pa.ArrowException):
            raise ValueError(f"The column {self.name!r} holds lists or records, where training had values.") from None
        if isinstance(distinct, pd.CategoricalIndex):
            distinct = distinct.astype(distinct.categories.dtype)
        return codes, distinct

    def _as_arrow(self, distinct: pd.Index) -> pa.Array:
        """Convert values of one type to Arrow. Periods become timestamps and intervals become text, as in a run."""
        if isinstance(distinct[0], pd.Period):
            return pa.array([period.to_timestamp() for period in distinct])
        if isinstance(distinct[0], pd.Interval | UUID):
            return pa.array(map(str, distinct))
        try:
            return pa.array(distinct, from_pandas=True)
        except OverflowError:  # codes that are too long for 64 bits
            return pa.array(map(str, distinct))
        except pa.ArrowException:
            kind = type(distinct[0]).__name__
            raise ValueError(f"The column {self.name!r} holds {kind} objects, which cannot be read.") from None

    def _convert(self, distinct: Any, *, has_gaps: bool) -> Sequence[Any] | np.ndarray:
        is_text = pa.types.is_string(distinct.type) or pa.types.is_large_string(distinct.type)
        if is_text and self.written:
            distinct = self._parse(pc.utf8_trim_whitespace(distinct.cast(pa.string())), self.written)
        elif is_text and self.trained and self.role != "numeric" and self.trained.kind == "number":
            # Among numbered codes, a word is only a level that training lacked.
            labels = np.array(distinct.to_pylist(), object)
            is_number = pd.notna(pd.to_numeric(labels, errors="coerce"))
            numbers = self.trained.convert(distinct.filter(is_number), has_gaps=has_gaps)
            labels[is_number] = self._labels(numbers, is_text)
            return labels
        elif self.trained:
            distinct = self.trained.convert(distinct, has_gaps=has_gaps)
        if self.role != "numeric":
            return self._labels(distinct, is_text)
        try:
            return values.times(distinct, self.name) if self.is_time else values.numbers(distinct)
        except pa.ArrowException:
            raise ValueError(f"The column {self.name!r} held numbers in training, and now holds text.") from None

    def _labels(self, distinct: pa.Array, is_text: bool) -> list[str | None]:
        coded = values.text(distinct)
        labels = (values.shortened(coded) if self.shortened else coded).to_pylist()
        if not is_text:
            labels = [self.respelled.get(label, label) for label in labels]
        if self.trained is None:
            return labels
        if pa.types.is_float64(distinct.type) and not self.trained.is_float:
            numbers = np.abs(values.numbers(distinct))
            if (np.isfinite(numbers) & (numbers >= EXACT)).any():
                raise ValueError(
                    f"The column {self.name!r} holds codes as floats, which have lost their last digits. "
                    "Read it as Int64 or as text."
                )
        if self.trained.kind == "text":
            labels = as_seen(labels, self.seen)
            if not is_text:
                self._check_new_levels(distinct.type, [label for label in labels if label and label not in self.seen])
        return labels

    def _check_new_levels(self, given: pa.DataType, unseen: list[str]) -> None:
        """Refuse values of a kind that could never match the text of training, such as its category codes."""
        if not unseen or self.trained is None:
            return
        kind = value_kind(given)
        if kind != "text" and not (kind in ("number", "boolean") and self.held_numbers):
            raise self.trained.mismatch(kind)
        # A UUID as bytes may be a new level. Other bytes are a driver's own form, such as ADBC's for an inet.
        raw = [value for value in map(as_bytes, unseen) if value is not None and len(value) != UUID_BYTES]
        if kind == "text" and raw and not any(map(as_bytes, self.seen)):
            raise ValueError(f"The column {self.name!r} held text in training, and now holds bytes. Cast it to text.")

    def _parse(self, text: pa.Array, written: ColumnType) -> pa.Array:
        """Parse text in the training file's format. New rows may have fractions, times or words that it lacked."""
        kind = {"integer": "float", "date": "local_time"}.get(written.kind, written.kind)
        if self.trained:
            self.trained.check_zone(text)
        try:
            parsed = parse(text, replace(written, kind=kind, plain=False))
        except NotADate as error:
            raise ValueError(f"The column {self.name!r} holds {str(error)[:60]!r}, which is not a date.") from None
        if kind == "boolean":
            parsed = pa.array([BOOLEANS.get(word.lower()) for word in text.to_pylist()], pa.bool_())
        if kind == "float":  # a column of whole numbers never showed its decimal mark, and 1,5 must not become 15
            digits = pc.replace_substring_regex(text, r"[^\d.,]", "")
            has_comma = matches(digits, NUMBERS["comma"])
            is_ambiguous = matches(digits, f"{NUMBERS['comma_or_thousands']}|{NUMBERS['point_or_thousands']}")
            by_comma, by_point = (parse(text, ColumnType(kind, mark)) for mark in ",.")
            parsed = pc.if_else(is_ambiguous, parsed, pc.if_else(has_comma, by_comma, by_point))
        lost = [word for word in text.filter(parsed.is_null()).to_pylist() if word.casefold() not in MISSING_NUMBER]
        if lost := [word[:60] for word in lost if word not in written.missing]:
            message = f"In the column {self.name!r}, text such as {lost[0]!r} cannot be read, and counts as missing."
            warnings.warn(message, UserWarning, stacklevel=2)
        return parsed


def as_pandas_reads(labels: Sequence[str]) -> list[Any]:
    """Return each label as `read_csv` reads it in a column of others like it: a number, a boolean, NaN or text."""
    text = pd.Series(labels, dtype=object)
    written = text.to_csv(index=False, quoting=csv.QUOTE_ALL)  # or a carriage return would start another row
    read = pd.read_csv(io.StringIO(written), dtype=str, skip_blank_lines=False).iloc[:, 0]
    numbers = pd.to_numeric(read, errors="coerce")
    truths = read.str.lower().map({"true": True, "false": False})
    return [
        next((value for value in (number, truth) if pd.notna(value)), word)
        for number, truth, word in zip(numbers.tolist(), truths.tolist(), read.tolist(), strict=True)
    ]


def _by_type(distinct: pd.Index) -> list[np.ndarray]:
    """Return the indices of the values of each type. Arrow cannot convert objects that mix text and numbers."""
    if distinct.dtype != object:
        return [np.arange(len(distinct))] if len(distinct) else []
    # Arrow would give every time the zone of the first, or none.
    types = np.array([f"{type(value).__name__} {getattr(value, 'tzinfo', None) is None}" for value in distinct])
    return [np.flatnonzero(types == name) for name in np.unique(types)]


def _finite(numbers: np.ndarray) -> np.ndarray:
    return np.where(np.isinf(numbers), np.nan, numbers)
