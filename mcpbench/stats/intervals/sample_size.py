"""The effective sample size of a test set: how many independent units it is worth, given uneven groups and weights.

A unit is a group of rows if the table has groups, and otherwise a row. Its weight is that of its rows together.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np

# Five units that all favour one model do so by chance one time in sixteen, which is more than the usual alpha.
TOO_FEW_UNITS = 5


@dataclass(frozen=True)
class UnitWeights:
    """Sums over the weights of some units, from which their effective number follows."""

    count: int
    total: float
    squares: float
    largest: float

    @classmethod
    def of(cls, weights: np.ndarray) -> Self:
        """Summarise one weight for each unit. A unit of no weight is not counted."""
        weights = weights[weights > 0].astype(float)
        return cls(len(weights), float(weights.sum()), float(weights @ weights), float(weights.max(initial=0)))

    @classmethod
    def pooled(cls, parts: Sequence["UnitWeights"]) -> Self:
        """Join sets that have no unit in common."""
        return cls(
            count=sum(part.count for part in parts),
            total=sum(part.total for part in parts),
            squares=sum(part.squares for part in parts),
            largest=max(part.largest for part in parts),
        )

    @property
    def effective_count(self) -> float:
        """Kish's effective sample size."""
        return self.total / self.squares * self.total if self.count else 0.0

    @property
    def dominance(self) -> float:
        """About the share of a mean's variance that is due to the heaviest unit. It is 0 if all weigh the same."""
        return (self.largest - self.total / self.count) ** 2 / self.squares if self.count else 0.0


@dataclass(frozen=True)
class SampleSize:
    """The size of a test set.

    Most metrics have one stratum, which is all the rows. A metric that sets a class against the others, such as
    ROC AUC, has one for each side, and is only as precise as the smaller of them.
    """

    rows: int
    strata: list[UnitWeights]
    # If a group can be in several test sets: for each stratum, the weight in each of a fixed set of slices of groups.
    slice_weights: list[list[float]] = field(default_factory=list)

    @classmethod
    def of(cls, rows: int, unit_weights: np.ndarray, *, sliced: bool = False) -> Self:
        """Summarise the weights by stratum and unit. If `sliced`, the units are slices that other test sets share."""
        return cls(rows, [UnitWeights.of(stratum) for stratum in unit_weights], unit_weights.tolist() if sliced else [])

    @classmethod
    def pooled(cls, sizes: Sequence["SampleSize"]) -> Self:
        """Return the size of several test sets together. A group that is in several of them is still one unit."""
        rows = sum(size.rows for size in sizes)
        if sizes[0].slice_weights:
            return cls.of(rows, np.sum([size.slice_weights for size in sizes], axis=0), sliced=True)
        return cls(rows, [UnitWeights.pooled(parts) for parts in zip(*(size.strata for size in sizes), strict=True)])

    @property
    def weight(self) -> float:
        return sum(stratum.total for stratum in self.strata)

    @property
    def effective_units(self) -> float:
        return min(stratum.effective_count for stratum in self.strata)

    @property
    def is_too_small(self) -> bool:
        """Whether the effective sample size is too small to show any gap."""
        return round(self.effective_units, 6) <= TOO_FEW_UNITS

    @property
    def tail_factor(self) -> float:
        """The factor by which an interval is widened to allow for heavy units.

        Where one unit far outweighs the rest, another sample would hold other such units, and they may favour the
        other model. The standard error sees only those that were drawn. The constants come from simulation; see
        benchmarks/simulations/uneven_units.py.
        """
        return min(1 + 4 * max(stratum.dominance for stratum in self.strata), 2.5)


def pooling_factor(sizes: Sequence[SampleSize]) -> float:
    """Return the factor that turns the standard error of the mean over test sets into that of the mean over rows.

    A heavy row moves the second more, since in the first it can outweigh only its own test set.
    """
    pooled = SampleSize.pooled(sizes)
    plain_variance = sum(1 / size.effective_units for size in sizes) / len(sizes) ** 2
    return pooled.tail_factor * math.sqrt(max(1, 1 / pooled.effective_units / plain_variance))


def pooling_shift(gaps: np.ndarray, gap: float | np.ndarray, sizes: Sequence[SampleSize]) -> float | np.ndarray:
    """Return how far the mean `gap` would move if each test set, on the last axis of `gaps`, counted by its weight.

    Where a large group or the heavy rows fall in few test sets, the plain mean leans towards the other rows.
    """
    weights = np.array([size.weight for size in sizes])
    if math.isclose(weights.min(), weights.max()):
        return 0.0
    return np.abs(np.average(gaps, axis=-1, weights=weights) - gap)
