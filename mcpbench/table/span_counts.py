"""One pass over the target, required carried and ordinal columns, in counts of bounded size that add up."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from mcpbench import limits, seeds
from mcpbench.execution.units import Output
from mcpbench.sources import values
from mcpbench.sources.parquet import Span
from mcpbench.sources.scan import Batch, scan
from mcpbench.sources.schema import Carried
from mcpbench.table.carried import read_carried, table_columns
from mcpbench.table.weight_counts import WeightCounts, count_weights
from mcpbench.utils.shuffle import uniform

GROUP_SKETCH = 4096  # groups are counted exactly up to here, and within about 2% beyond
TIME_SAMPLE = 200_000
NAMED_STRAYS = 20
WORD = 2**64


@dataclass
class SpanCounts:
    """What is counted in a batch, a span or, added up, the whole table."""

    rows: int = 0  # usable
    dropped: dict[str, int] = field(default_factory=dict)  # by the first column that a row lacks
    labels: dict[str, int] = field(default_factory=dict)  # stops counting once past the limit on classes
    whole: list[int] | None = field(default_factory=list)  # least, most, sum, sum of squares; None if not an id
    bounds: list[float] = field(default_factory=list)  # the least and greatest of a numeric target
    groups: list[int] = field(default_factory=list)  # the smallest hashes
    times: list[float] = field(default_factory=list)  # of a random sample of rows
    strays: dict[str, list[str]] = field(default_factory=dict)  # values that are not among an ordinal's levels
    weights: WeightCounts = field(default_factory=WeightCounts)

    def add(self, other: "SpanCounts") -> None:
        """Add the counts of other rows to these."""
        self.rows += other.rows
        self.dropped = dict(Counter(self.dropped) + Counter(other.dropped))
        if len(self.labels) <= limits.CLASSES:
            self.labels = dict(Counter(self.labels) + Counter(other.labels))
        if self.whole is None or other.whole is None:
            self.whole = None
        elif self.whole and other.whole:
            least, most, total, squares = zip(self.whole, other.whole, strict=True)
            self.whole = [min(least), max(most), sum(total) % WORD, sum(squares) % WORD]
        else:
            self.whole = self.whole or other.whole
        if bounds := self.bounds + other.bounds:
            self.bounds = [min(bounds), max(bounds)]
        self.groups = sorted({*self.groups, *other.groups})[:GROUP_SKETCH]
        self.times += other.times
        self.weights.add(other.weights)
        for name, found in other.strays.items():
            self.strays[name] = sorted({*self.strays.get(name, ()), *found})[:NAMED_STRAYS]

    @property
    def consecutive(self) -> bool:
        """Whether the target has the range, sum and sum of squares of consecutive whole numbers."""
        if not self.whole:
            return False
        least, most, total, squares = self.whole

        def squares_to(last: int) -> int:
            return last * (last + 1) * (2 * last + 1) // 6

        return (
            most - least + 1 == self.rows
            and total == (least + most) * self.rows // 2 % WORD
            and squares == (squares_to(most) - squares_to(least - 1)) % WORD
        )

    @property
    def distinct_groups(self) -> int:
        """The number of groups: exact if few, else from how densely the smallest hashes lie (k minimum values)."""
        if len(self.groups) < GROUP_SKETCH:
            return len(self.groups)
        estimate = round((GROUP_SKETCH - 1) * WORD / (self.groups[-1] + WORD // 2))
        return min(self.rows, max(GROUP_SKETCH, estimate))


@dataclass(frozen=True)
class CountSpan:
    """Count one span."""

    span: Span
    target: str
    numeric_target: bool
    required: tuple[Carried, ...]
    levels: dict[str, tuple[str, ...]]  # of each ordinal feature
    table_rows: int
    seed: int

    def __call__(self) -> Output[SpanCounts]:
        total = SpanCounts()
        for batch in scan(self.span, {self.target, *table_columns(self.required), *self.levels}):
            total.add(self._count(batch, count_labels=len(total.labels) <= limits.CLASSES))
        return Output(total)

    def _count(self, batch: Batch, *, count_labels: bool) -> SpanCounts:
        target = batch.column(self.target)
        if self.numeric_target:
            number = values.numbers(target)
            usable = np.isfinite(number)
        else:
            target = values.text(target)
            usable = values.filled_codes(target) >= 0
        counts = SpanCounts(dropped={self.target: int(np.count_nonzero(~usable))})
        carried = {}
        for entry in self.required:
            if entry.column is not None:
                carried[entry.role], present = read_carried(batch, entry)
                if entry.role == "weight":
                    labels = values.take(target, np.flatnonzero(usable)) if count_labels and usable.any() else None
                    counts.weights = count_weights(carried["weight"][usable], labels)
                lacking = int(np.count_nonzero(usable & ~present))
                counts.dropped[entry.column] = counts.dropped.get(entry.column, 0) + lacking
                usable &= present
        rows = np.flatnonzero(usable)
        counts.rows = len(rows)
        if not len(rows):
            return counts
        if count_labels:
            counts.labels = _label_counts(values.take(target, rows), limits.CLASSES + 1)
        counts.whole = _whole_numbers(number[rows]) if self.numeric_target else None
        counts.bounds = [float(number[rows].min()), float(number[rows].max())] if self.numeric_target else []
        if "group" in carried:
            counts.groups = np.unique(carried["group"][rows])[:GROUP_SKETCH].tolist()
        if "time" in carried:
            sampled = uniform(batch.start + rows, seeds.key(self.seed, "time sample")) < TIME_SAMPLE / self.table_rows
            counts.times = carried["time"][rows[sampled]].tolist()
        for name, levels in self.levels.items():
            found = _label_counts(values.take(batch.column(name), rows), len(rows))
            if strays := [label for label in found if label not in levels and label.strip()]:
                counts.strays[name] = strays
        return counts


def _label_counts(column: pa.Array, most: int) -> dict[str, int]:
    coded = values.text(column)
    counts = np.bincount(values.codes(coded) + 1, minlength=len(coded.dictionary) + 1)[1:]
    used = np.flatnonzero(counts)[:most]
    return dict(zip(coded.dictionary.take(used).to_pylist(), counts[used].tolist(), strict=True))


def _whole_numbers(numbers: np.ndarray) -> list[int] | None:
    least, most = numbers.min(), numbers.max()
    if most - least + 1 < len(numbers) or max(-least, most) >= 2**53 or (numbers != np.floor(numbers)).any():
        return None
    wrapping = numbers.astype(np.int64).view(np.uint64)
    return [int(least), int(most), int(wrapping.sum()), int((wrapping * wrapping).sum())]
