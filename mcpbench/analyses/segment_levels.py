"""Dividing a column's values into segments: numbers are binned, small levels pooled, and missing values a level."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np
import pandas as pd

from mcpbench.portable.text import as_text
from mcpbench.portable.values import moment
from mcpbench.sources.schema import CarriedColumn

LEAST_ROWS = 50  # of a level that is not pooled
MOST_LEVELS = 100
MOST_BINS = 10
BIN_ROWS = 200
FEW_NUMBERS = 12  # up to this many distinct numbers are levels, as months are
POOLED, MISSING = "(other)", "(missing)"
_KEPT = 2_000  # words or numbers in a count


@dataclass
class ValueCounts:
    """How often a column's values occur, in bounded size. Rare words are forgotten, and close numbers merged."""

    words: dict[str, int] = field(default_factory=dict)
    numbers: list[float] = field(default_factory=list)  # ascending
    rows: list[int] = field(default_factory=list)  # above the number before, and up to this one

    @staticmethod
    def of(values: np.ndarray) -> "ValueCounts":
        """Count numbers, with NaN for missing, or else text, with None."""
        counts = ValueCounts()
        if values.dtype.kind == "f":
            counts._set_numbers(*np.unique(values[np.isfinite(values)], return_counts=True))
        else:
            codes, words = pd.factorize(values)
            counts._set_words(Counter(dict(zip(words, np.bincount(codes + 1)[1:].tolist(), strict=True))))
        return counts

    def add(self, other: "ValueCounts") -> None:
        self._set_words(Counter(self.words) + Counter(other.words))
        numbers, place = np.unique(self.numbers + other.numbers, return_inverse=True)
        self._set_numbers(numbers, np.bincount(place, self.rows + other.rows).astype(np.int64))

    def _set_words(self, counts: Counter[str]) -> None:
        self.words = dict(sorted(counts.items(), key=lambda item: (-item[1], item[0]))[:_KEPT])

    def _set_numbers(self, numbers: np.ndarray, rows: np.ndarray) -> None:
        if len(numbers) > _KEPT:
            upto = rows.cumsum()
            kept = np.unique(np.searchsorted(upto, np.linspace(1, upto[-1], _KEPT)))
            numbers = numbers[kept]
            rows = np.diff(upto[kept], prepend=0)
        self.numbers = numbers.tolist()
        self.rows = rows.tolist()


@dataclass(frozen=True)
class Levels:
    """A column's segments. The last two are the pooled levels and the missing values; either may have no rows."""

    labels: tuple[str, ...]
    values: tuple[str, ...] | tuple[float, ...] = ()  # that have a segment each
    edges: tuple[float, ...] | None = None  # if numbers are binned: the least value of each bin but the first

    def codes(self, values: np.ndarray) -> np.ndarray:
        """Return the index of each value's label."""
        missing = ~np.isfinite(values) if values.dtype.kind == "f" else pd.isna(values)
        if self.edges is None:
            index = pd.Index(self.values, dtype=values.dtype).get_indexer(pd.Index(values, dtype=values.dtype))
        else:
            index = np.searchsorted(self.edges, values, side="right")
        return np.where(missing, len(self.labels) - 1, np.where(index < 0, len(self.labels) - 2, index))


def levels_of(entry: CarriedColumn, counts: Sequence[ValueCounts]) -> Levels:
    """Return a column's segments, from the counts of its values in each part of the rows."""
    total = ValueCounts()
    for part in counts:
        total.add(part)
    dated = entry.read_as == "time"
    return choose_levels(total, moment if dated else as_text, dated=dated)


def choose_levels(counts: ValueCounts, write: Callable[[float], str], *, dated: bool = False) -> Levels:
    """Choose a column's segments from its values alone, without regard to scores. `write` labels a number."""
    if len(counts.numbers) > FEW_NUMBERS:
        edges = _edges(np.array(counts.numbers), np.array(counts.rows), dated)
        shown = list(map(write, edges))
        between = (f"{low} to under {high}" for low, high in pairwise(shown))
        return Levels(_with_rest([f"under {shown[0]}", *between, f"{shown[-1]} and over"]), edges=edges)
    if counts.numbers:
        numbers = tuple(value for value, rows in zip(counts.numbers, counts.rows, strict=True) if rows >= LEAST_ROWS)
        return Levels(_with_rest(list(map(write, numbers))), numbers)
    words = tuple(word for word, rows in counts.words.items() if rows >= LEAST_ROWS)[:MOST_LEVELS]
    return Levels(_with_rest(list(words)), words)


def _with_rest(labels: list[str]) -> tuple[str, ...]:
    for label in (POOLED, MISSING):
        while label in labels:  # the column has a level of that very name
            label = f"({label})"
        labels.append(label)
    return tuple(labels)


def _edges(numbers: np.ndarray, rows: np.ndarray, dated: bool) -> tuple[float, ...]:
    """Return the edges of bins of about equal rows. Each is rounded as far as it can be without moving many rows."""
    before = rows.cumsum() - rows
    total = rows.sum()
    bins = int(np.clip(total // BIN_ROWS, 2, MOST_BINS))
    places = np.unique(np.searchsorted(before, np.arange(1, bins) * total / bins).clip(1, len(numbers) - 1))
    edges = set()
    for place in places:
        exact = float(numbers[place])
        digits = (float(f"{exact:.{count}g}") for count in range(1, 16))
        for edge in (*((exact - exact % step for step in (86_400, 60)) if dated else digits), exact):
            at = int(np.searchsorted(numbers, edge))
            if 0 < at < len(numbers) and abs(before[at] - before[place]) <= total / bins / 10:
                edges.add(edge)
                break
    return tuple(sorted(edges))
