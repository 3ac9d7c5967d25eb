"""Every algorithm's scores on the blocks of one training size."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from mcpbench.errors import InputError
from mcpbench.stats.intervals.sample_size import SampleSize

TESTABLE_SETS = 5  # fewer training sets hide how much a fit varies
TINY = 1e-300  # reported in place of a p that underflows

# A decorator. The squares of a diverged model's scores overflow, and its statistics are then undefined.
ignore_overflow = np.errstate(over="ignore", invalid="ignore")


@dataclass(frozen=True, eq=False)
class Scores:
    """Every algorithm's scores at one training size.

    `values` is (algorithms, blocks) if blocked, and (algorithms, training sets, test sets) if crossed.
    """

    names: tuple[str, ...]
    values: np.ndarray
    train_rows: int | None = None
    seconds: Mapping[str, float] | None = None
    blocks: tuple[Sequence[str], Sequence[str]] | None = None
    halves: Mapping[str, np.ndarray] | None = None  # if blocked: the scores on each half of each test block
    sizes: Sequence[SampleSize] = ()  # of each test block, if the rows have weights
    folds: int | None = None  # if the blocks are the folds of a cross-validation, perhaps repeated: how many it has

    @property
    def crossed(self) -> bool:
        return self.values.ndim == 3

    @property
    def means(self) -> dict[str, float]:
        return {name: float(row.mean()) for name, row in zip(self.names, self.values, strict=True)}

    def of(self, name: str) -> np.ndarray:
        return self.values[self.names.index(name)]

    def checked(self) -> "Scores":
        """Return the same scores as floats with the names sorted, so that `a` comes before `b` in every pair."""
        values = np.asarray(self.values, dtype=float)
        for name, row in zip(self.names, values, strict=True):
            if not np.isfinite(row).all():
                raise InputError(f"{name!r} has a score that is missing or infinite.")
        order = sorted(range(len(self.names)), key=self.names.__getitem__)
        return replace(self, names=tuple(self.names[i] for i in order), values=values[order])
