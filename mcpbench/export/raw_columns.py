"""Turning a column as pandas reads it into the column that estimators got in the run."""

import io
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from mcpbench.config.model import as_text
from mcpbench.sources import values
from mcpbench.sources.csv.header import MISSING_NUMBER
from mcpbench.sources.csv.value_formats import NUMBERS, ColumnType, parse
from mcpbench.sources.schema import Role


@dataclass(frozen=True)
class RawColumn:
    """How to read one feature."""

    name: str
    role: Role
    is_time: bool = False
    ranks: tuple[str, ...] = ()  # an ordinal feature's levels
    written: ColumnType | None = None  # if the table was a text file
    shortened: bool = False  # long text was cut down to a label
    # In a text file, pandas takes the label 007 for the number 7, and the label None for a gap.
    respelled: Mapping[str, str] = field(default_factory=dict)
    gap: str | None = None

    def knowing(self, seen: pd.Series) -> "RawColumn":
        """With the labels, among those that training has seen, that pandas would not read as they are written."""
        if self.role == "numeric" or self.written is None or self.written.kind != "text":
            return self
        levels = list(seen.cat.categories)
        read = as_pandas_reads(levels)
        gaps = [level for level, value in zip(levels, read, strict=True) if pd.isna(value)]
        respelled = {as_text(v): level for level, v in zip(levels, read, strict=True) if not isinstance(v, str)}
        known = set(levels)
        return replace(
            self,
            respelled={text: level for text, level in respelled.items() if text not in known},
            gap=gaps[0] if len(gaps) == 1 and not seen.isna().any() else None,
        )

    def read(self, column: pd.Series) -> np.ndarray | pd.Categorical:
        """Floats for a numeric feature, else categories. Each distinct value is converted once."""
        if self.role == "numeric" and column.dtype.kind in "fiub":
            return _finite(column.to_numpy(float, na_value=np.nan))
        codes, distinct = pd.factorize(column)
        if isinstance(distinct, pd.CategoricalIndex):
            distinct = distinct.astype(distinct.categories.dtype)
        size = len(distinct) + 1  # the last entry is for missing values
        found = np.full(size, np.nan) if self.role == "numeric" else np.full(size, self.gap, object)
        for alike in _by_type(distinct):
            found[alike] = self._convert(pa.array(distinct[alike], from_pandas=True))
        if self.role == "numeric":
            return _finite(found[codes])
        levels = pd.Index(self.ranks or sorted({label for label in found if label is not None}), dtype=str)
        dtype = pd.CategoricalDtype(levels, ordered=self.role == "ordinal")
        return pd.Categorical.from_codes(levels.get_indexer(pd.Index(found, dtype=str))[codes], dtype=dtype)

    def _convert(self, distinct: Any) -> Sequence[Any] | np.ndarray:
        is_text = pa.types.is_string(distinct.type) or pa.types.is_large_string(distinct.type)
        if is_text and self.written:
            distinct = self._parse(pc.utf8_trim_whitespace(distinct.cast(pa.string())), self.written)
        if self.role != "numeric":
            coded = values.text(distinct)
            labels = (values.shortened(coded) if self.shortened else coded).to_pylist()
            return labels if is_text else [self.respelled.get(label, label) for label in labels]
        try:
            return values.times(distinct, self.name) if self.is_time else values.numbers(distinct)
        except pa.ArrowException:
            raise ValueError(f"The column {self.name!r} held numbers in training, and now holds text.") from None

    def _parse(self, text: pa.Array, written: ColumnType) -> pa.Array:
        """Read text as the file's was. New rows may have a fraction, a time of day or a word where those had none."""
        kind = {"integer": "float", "date": "local_time"}.get(written.kind, written.kind)
        parsed = parse(text, replace(written, kind=kind, plain=False))
        if kind == "float":  # a column of whole numbers never showed its decimal mark, and 1,5 must not become 15
            digits = pc.replace_substring_regex(text, r"[^\d.,]", "")

            def has(*formats: str) -> pa.Array:
                return pc.match_substring_regex(digits, f"^({'|'.join(NUMBERS[name] for name in formats)})$")

            by_comma, by_point = (parse(text, ColumnType(kind, mark)) for mark in ",.")
            by_own_mark = pc.if_else(has("comma"), by_comma, by_point)
            parsed = pc.if_else(has("comma_or_thousands", "point_or_thousands"), parsed, by_own_mark)
        lost = [word for word in text.filter(parsed.is_null()).to_pylist() if word.casefold() not in MISSING_NUMBER]
        if lost := [word for word in lost if word not in written.missing]:
            message = (
                f"In the column {self.name!r}, text such as {lost[0][:60]!r} cannot be read, and counts as missing."
            )
            warnings.warn(message, UserWarning, stacklevel=2)
        return parsed


def as_pandas_reads(labels: Sequence[str]) -> list[Any]:
    """What `read_csv` makes of each label in a column of others like it: a number, a truth value, NaN or the text."""
    text = pd.Series(labels, dtype=object)
    read = pd.read_csv(io.StringIO(text.to_csv(index=False)), dtype=str, skip_blank_lines=False).iloc[:, 0]
    numbers = pd.to_numeric(read, errors="coerce")
    truths = read.str.lower().map({"true": True, "false": False})
    return [
        next((value for value in (number, truth) if pd.notna(value)), word)
        for number, truth, word in zip(numbers.tolist(), truths.tolist(), read.tolist(), strict=True)
    ]


def _by_type(distinct: pd.Index) -> list[np.ndarray]:
    """The places of the values of each type. Objects may mix text and numbers, which Arrow takes only apart."""
    types = np.array([type(value).__name__ for value in distinct] if distinct.dtype == object else [""] * len(distinct))
    return [np.flatnonzero(types == name) for name in np.unique(types)]


def _finite(numbers: np.ndarray) -> np.ndarray:
    return np.where(np.isinf(numbers), np.nan, numbers)
