"""What counting a table learns of its weights, and what is refused or warned of."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from mcpbench import limits
from mcpbench.errors import InputError
from mcpbench.notices import Code, Notice
from mcpbench.sources import values

LARGEST_WEIGHT = 1e30  # the boosting libraries add weights up as 32-bit floats
USUAL_MEAN = (0.1, 10)
FEW_EFFECTIVE_ROWS = 200


@dataclass
class WeightCounts:
    """Of the rows that lack nothing else."""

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
        """Kish's number: so many rows of equal weight would give a mean as exactly."""
        return self.total / self.squares * self.total


def count_weights(weights: np.ndarray, target: pa.Array | None) -> WeightCounts:
    """Count some rows' weights, and by label too if their target is given."""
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
        coded = values.text(target)
        sums = np.bincount(values.codes(coded), weights)
        used = np.flatnonzero(sums)[: limits.CLASSES + 1]
        counts.by_label = dict(zip(coded.dictionary.take(used).to_pylist(), sums[used].tolist(), strict=True))
    return counts


def check_weights(counts: WeightCounts, column: str, zeros: int) -> None:
    """Refuse weights that mean nothing. Guessing at them would change every score."""
    if counts.faults:
        found = " and ".join(f"{fault} in {rows:,} row{'s' * (rows > 1)}" for fault, rows in counts.faults.items())
        raise InputError(
            f"The weight {column!r} is {found}. Every weight must be a number of 0 or more: "
            "mend them, or leave those rows out with data.where."
        )
    if zeros and not counts.total:
        raise InputError(f"The weight {column!r} is zero in every row; choose another, or leave data.weight out.")


def weight_notices(counts: WeightCounts, column: str, rows: int) -> list[Notice]:
    """Warn of weights whose scale or spread bears on the verdict."""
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
