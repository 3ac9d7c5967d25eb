"""One pass over the target, group, time and ordinal columns, in summaries of bounded size that merge."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa

from mcpbench import limits, seeds
from mcpbench.config.model import DataConfig
from mcpbench.data import values
from mcpbench.data.keys import group_ids
from mcpbench.data.scan import Batch, scan
from mcpbench.data.shuffle import uniform
from mcpbench.data.table import Span

GROUP_SKETCH = 4096  # groups are counted exactly up to here, and within about 2% beyond
TIME_SAMPLE = 200_000
NAMED_STRAYS = 20
WORD = 2**64


@dataclass
class Tally:
    rows: int = 0
    dropped: dict[str, int] = field(default_factory=dict)  # by the first column that a row lacks
    labels: dict[str, int] = field(default_factory=dict)  # stops counting once past the limit on classes
    whole: list[int] | None = field(default_factory=list)  # least, most, sum, sum of squares; None if not an id
    groups: list[int] = field(default_factory=list)  # the smallest hashes
    times: list[float] = field(default_factory=list)  # of a random sample of rows
    strays: dict[str, list[str]] = field(default_factory=dict)  # values that are not among an ordinal's levels

    def add(self, other: "Tally") -> None:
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
        self.groups = sorted({*self.groups, *other.groups})[:GROUP_SKETCH]
        self.times += other.times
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
        """From how densely the smallest hashes lie (the k minimum values estimate)."""
        if len(self.groups) < GROUP_SKETCH:
            return len(self.groups)
        estimate = round((GROUP_SKETCH - 1) * WORD / (self.groups[-1] + WORD // 2))
        return min(self.rows, max(GROUP_SKETCH, estimate))


@dataclass(frozen=True)
class CountSpan:
    span: Span
    data: DataConfig
    numeric_target: bool
    table_rows: int
    seed: int

    def __call__(self) -> dict[str, Any]:
        data, total = self.data, Tally()
        columns = {name for name in (data.target, data.group, data.time, *data.ordinal) if name is not None}
        for batch in scan(self.span, columns):
            total.add(self._count(batch, count_labels=len(total.labels) <= limits.CLASSES))
        return vars(total)

    def _count(self, batch: Batch, *, count_labels: bool) -> Tally:
        data, tally = self.data, Tally()
        target = batch.column(data.target)
        if self.numeric_target:
            number = values.numbers(target)
            present = {data.target: np.isfinite(number)}
        else:
            target = values.text(target)
            present = {data.target: values.filled_codes(target) >= 0}
        if data.group is not None:
            group, present[data.group] = group_ids(batch, data.group)
        if data.time is not None:
            time = values.times(batch.column(data.time), data.time)
            present[data.time] = np.isfinite(time)
        usable = np.ones(len(batch), bool)
        for name, mask in present.items():
            tally.dropped[name] = int(np.count_nonzero(usable & ~mask))
            usable &= mask
        rows = np.flatnonzero(usable)
        tally.rows = len(rows)
        if not len(rows):
            return tally
        if count_labels:
            tally.labels = _label_counts(values.take(target, rows), limits.CLASSES + 1)
        tally.whole = _whole_numbers(number[rows]) if self.numeric_target else None
        if data.group is not None:
            tally.groups = np.unique(group[rows])[:GROUP_SKETCH].tolist()
        if data.time is not None:
            sampled = uniform(batch.start + rows, seeds.key(self.seed, "time sample")) < TIME_SAMPLE / self.table_rows
            tally.times = time[rows[sampled]].tolist()
        for name, levels in data.ordinal.items():
            found = _label_counts(values.take(batch.column(name), rows), len(rows))
            if strays := [label for label in found if label not in levels and label.strip()]:
                tally.strays[name] = strays
        return tally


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
