"""Counting the target, weights, groups, times and ordinal levels of a span, in bounded summaries that add up."""

from collections import Counter
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from mcpbench import limits, seeds
from mcpbench.errors import InputError
from mcpbench.execution.units import Output
from mcpbench.notices import Code, Notice
from mcpbench.portable import values
from mcpbench.sources.parquet import Span
from mcpbench.sources.scan import Batch, scan
from mcpbench.sources.schema import CarriedColumn
from mcpbench.table.carried import read_carried, table_columns
from mcpbench.utils.shuffle import uniform

LARGEST_WEIGHT = 1e30  # the boosting libraries add weights up as 32-bit floats
USUAL_MEAN = (0.1, 10)
FEW_EFFECTIVE_ROWS = 200
GROUP_SKETCH = 4096  # groups are counted exactly up to here, and within about 2% beyond
TIME_SAMPLE = 200_000
NAMED_STRAYS = 20
WORD = 2**64


@dataclass
class WeightCounts:
    """Sums of the weights of the rows that have a target and every other required column."""

    faults: dict[str, int] = field(default_factory=dict)  # rows, by what is wrong with their weight
    total: float = 0.0
    squares: float = 0.0
    by_label: dict[str, float] = field(default_factory=dict)  # stops counting once past the limit on classes

    def add(self, other: "WeightCounts") -> None:
        self.faults = dict(Counter(self.faults) + Counter(other.faults))
        self.total += other.total
        self.squares += other.squares
        if len(self.by_label) <= limits.CLASSES:
            self.by_label = dict(Counter(self.by_label) + Counter(other.by_label))

    @property
    def effective_rows(self) -> float:
        """Kish's effective sample size: the number of equally weighted rows whose mean would be as precise."""
        return self.total / self.squares * self.total


def count_weights(weights: np.ndarray, target: pa.Array | None) -> WeightCounts:
    """Sum some rows' weights, and also by label if their target is given."""
    wrong = {
        "missing": np.isnan(weights),
        "negative": weights < 0,
        f"infinite or over {LARGEST_WEIGHT:g}": weights > LARGEST_WEIGHT,
        f"above 0 but under {1 / LARGEST_WEIGHT:g}": (weights > 0) & (weights < 1 / LARGEST_WEIGHT),
    }
    if faults := {fault: int(rows.sum()) for fault, rows in wrong.items() if rows.any()}:
        return WeightCounts(faults)
    counts = WeightCounts({}, float(weights.sum()), float(weights @ weights))
    if target is not None:
        counts.by_label = _label_counts(target, limits.CLASSES + 1, weights)
    return counts


def check_weights(counts: WeightCounts, role: str, column: str, zeros: int) -> None:
    """Raise InputError for missing, negative, extreme or all-zero weights or exposures. A guess would change scores."""
    if counts.faults:
        faults = " and ".join(f"{fault} in {rows:,} row{'s' * (rows > 1)}" for fault, rows in counts.faults.items())
        raise InputError(
            f"The {role} {column!r} is {faults}. Every {role} must be a number of 0 or more: "
            "mend them, or leave those rows out with --where (data.where)."
        )
    if zeros and not counts.total:
        raise InputError(f"The {role} {column!r} is zero in every row; choose another, or leave data.{role} out.")


def weight_notices(counts: WeightCounts, column: str, rows: int) -> list[Notice]:
    """Return warnings about weights whose scale or spread affects the result."""
    notices = []
    if not USUAL_MEAN[0] <= (mean := counts.total / rows) <= USUAL_MEAN[1]:
        message = (
            f"The weight {column!r} averages {mean:.3g}. Its scale changes no metric, but estimators get it as it is, "
            "and many take a weight of 2 for two rows, which shifts their penalties and their limits on leaves. "
            "Unless the weights count rows, divide them by their mean."
        )
        notices.append(Notice(Code.DOUBTFUL_WEIGHTS, message))
    if counts.effective_rows < min(FEW_EFFECTIVE_ROWS, rows / 4):
        message = (
            f"The weight {column!r} is so uneven that the {rows:,} rows are worth about {counts.effective_rows:,.0f} "
            "of equal weight. A few rows decide every score, so the intervals are wide. "
            "Check the largest weights, and cap them if that is fair."
        )
        notices.append(Notice(Code.DOUBTFUL_WEIGHTS, message))
    return notices


@dataclass
class SpanCounts:
    """The counts of a batch, of a span or, added up, of the whole table."""

    rows: int = 0  # usable
    dropped: dict[str, int] = field(default_factory=dict)  # by the first column that a row lacks
    labels: dict[str, int] = field(default_factory=dict)  # stops counting once past the limit on classes
    integers: list[int] | None = field(default_factory=list)  # min, max, sum, sum of squares; None if not an id
    bounds: list[float] = field(default_factory=list)  # the minimum and maximum of a numeric target
    groups: list[int] = field(default_factory=list)  # the smallest hashes
    times: list[float] = field(default_factory=list)  # of a random sample of rows
    strays: dict[str, list[str]] = field(default_factory=dict)  # values that are not among an ordinal's levels
    weights: WeightCounts = field(default_factory=WeightCounts)
    exposures: WeightCounts = field(default_factory=WeightCounts)
    sides: list["SpanCounts"] = field(default_factory=list)  # under `data.test`: of the training rows, and the others

    def add(self, other: "SpanCounts") -> None:
        """Add the counts of other rows to these."""
        self.rows += other.rows
        self.dropped = dict(Counter(self.dropped) + Counter(other.dropped))
        if len(self.labels) <= limits.CLASSES:
            self.labels = dict(Counter(self.labels) + Counter(other.labels))
        if self.integers is None or other.integers is None:
            self.integers = None
        elif self.integers and other.integers:
            minima, maxima, sums, squares = zip(self.integers, other.integers, strict=True)
            self.integers = [min(minima), max(maxima), sum(sums) % WORD, sum(squares) % WORD]
        else:
            self.integers = self.integers or other.integers
        if bounds := self.bounds + other.bounds:
            self.bounds = [min(bounds), max(bounds)]
        self.groups = sorted({*self.groups, *other.groups})[:GROUP_SKETCH]
        self.times += other.times
        self.weights.add(other.weights)
        self.exposures.add(other.exposures)
        self.sides = self.sides or [SpanCounts() for _ in other.sides]
        for own, side in zip(self.sides, other.sides, strict=False):
            own.add(side)
        for name, labels in other.strays.items():
            self.strays[name] = sorted({*self.strays.get(name, ()), *labels})[:NAMED_STRAYS]

    @property
    def consecutive(self) -> bool:
        """Whether the target has the range, sum and sum of squares of consecutive whole numbers."""
        if not self.integers:
            return False
        minimum, maximum, total, squares = self.integers

        def squares_to(last: int) -> int:
            return last * (last + 1) * (2 * last + 1) // 6

        return (
            maximum - minimum + 1 == self.rows
            and total == (minimum + maximum) * self.rows // 2 % WORD
            and squares == (squares_to(maximum) - squares_to(minimum - 1)) % WORD
        )

    @property
    def distinct_groups(self) -> int:
        """The number of groups: exact if they are few, and otherwise the k-minimum-values estimate."""
        if len(self.groups) < GROUP_SKETCH:
            return len(self.groups)
        estimate = round((GROUP_SKETCH - 1) * WORD / (self.groups[-1] + WORD // 2))
        return min(self.rows, max(GROUP_SKETCH, estimate))


@dataclass(frozen=True)
class SpanCounter:
    """The settings with which every span of a table is counted."""

    target: str
    numeric_target: bool
    required: tuple[CarriedColumn, ...]
    levels: dict[str, tuple[str, ...]]  # of each ordinal feature
    table_rows: int
    seed: int

    def __call__(self, span: Span) -> Output[SpanCounts]:
        total = SpanCounts()
        for batch in scan(span, {self.target, *table_columns(self.required), *self.levels}):
            count = partial(self._count, batch, count_labels=len(total.labels) <= limits.CLASSES)
            counts = count(True)
            if any(entry.role == "test" for entry in self.required):
                counts.sides = [replace(count(np.equal(batch.is_test, side)), times=[]) for side in (False, True)]
            total.add(counts)
        return Output(total)

    def _count(self, batch: Batch, among: np.ndarray | bool, *, count_labels: bool) -> SpanCounts:
        target = batch.column(self.target)
        if self.numeric_target:
            numbers = values.numbers(target)
            usable = np.isfinite(numbers)
        else:
            target = values.text(target)
            usable = values.filled_codes(target) >= 0
        counts = SpanCounts(dropped={self.target: int(np.count_nonzero(~usable))})
        usable &= among
        carried = {}
        for entry in self.required:
            if entry.name is not None:
                carried[entry.role], present = read_carried(batch, entry)
                if entry.role == "weight":
                    labels = values.take(target, np.flatnonzero(usable)) if count_labels and usable.any() else None
                    counts.weights = count_weights(carried["weight"][usable], labels)
                elif entry.role == "exposure":
                    counts.exposures = count_weights(carried["exposure"][usable], None)
                lacking = int(np.count_nonzero(usable & ~present))
                counts.dropped[entry.name] = counts.dropped.get(entry.name, 0) + lacking
                usable &= present
        rows = np.flatnonzero(usable)
        counts.rows = len(rows)
        if not len(rows):
            return counts
        if count_labels:
            counts.labels = _label_counts(values.take(target, rows), limits.CLASSES + 1)
        counts.integers = _integer_summary(numbers[rows]) if self.numeric_target else None
        counts.bounds = [float(numbers[rows].min()), float(numbers[rows].max())] if self.numeric_target else []
        if "group" in carried:
            counts.groups = np.unique(carried["group"][rows])[:GROUP_SKETCH].tolist()
        if "time" in carried:
            sampled = uniform(batch.start + rows, seeds.key(self.seed, "time sample")) < TIME_SAMPLE / self.table_rows
            counts.times = carried["time"][rows[sampled]].tolist()
        for name, levels in self.levels.items():
            observed = _label_counts(values.take(batch.column(name), rows), len(rows))
            if strays := [label for label in observed if label not in levels and label.strip()]:
                counts.strays[name] = strays
        return counts


def _label_counts(column: pa.Array, max_labels: int, weights: np.ndarray | None = None) -> dict[str, Any]:
    """Return the number of rows of each label, or the sum of their `weights`."""
    coded = values.text(column)
    counts = np.bincount(values.codes(coded) + 1, weights, minlength=len(coded.dictionary) + 1)[1:]
    used = np.flatnonzero(counts)[:max_labels]
    return dict(zip(coded.dictionary.take(used).to_pylist(), counts[used].tolist(), strict=True))


def _integer_summary(numbers: np.ndarray) -> list[int] | None:
    minimum, maximum = numbers.min(), numbers.max()
    if maximum - minimum + 1 < len(numbers) or max(-minimum, maximum) >= 2**53 or (numbers != np.floor(numbers)).any():
        return None
    wrapping = numbers.astype(np.int64).view(np.uint64)
    return [int(minimum), int(maximum), int(wrapping.sum()), int((wrapping * wrapping).sum())]
