"""The effective sample size of each period or segment of a table that is read in batches."""

import numpy as np

from mcpbench.metrics.deviations import SLICES
from mcpbench.stats.intervals.sample_size import SampleSize, UnitWeights
from mcpbench.trained.stream import Predicted

_MOST_SUMS = 1 << 22


class StreamedUnits:
    """Adds up the weight of each unit, in bounded memory.

    Groups or rows share a sum once there are too many for one each. That hides only those that are too light to
    matter, and never overstates their effective number.
    """

    def __init__(self, cells: int, reference_class: int | None, *, recur: bool) -> None:
        self._reference_class = reference_class
        self._recur = recur
        self._strata = 1 if reference_class is None else 2
        self._buckets = SLICES if recur else max(SLICES, _MOST_SUMS // (cells * self._strata))
        self._rows = np.zeros((cells, self._strata), np.int64)
        self._weights: np.ndarray | None = None  # by cell, stratum and bucket; not needed while all rows weigh 1

    def add(self, cells: np.ndarray, rows: Predicted) -> None:
        """Count each row in its cell."""
        strata = cells
        if self._reference_class is not None:
            strata = 2 * cells + (next(iter(rows.predictions.values())).actual != self._reference_class)
        self._rows += np.bincount(strata, minlength=self._rows.size).reshape(self._rows.shape)
        if "group" in rows.carried or "weight" in rows.carried:
            if self._weights is None:
                self._weights = np.zeros((*self._rows.shape, self._buckets))
            buckets = (rows.carried.get("group", rows.carried["position"]) % self._buckets).astype(np.intp)
            np.add.at(self._weights.reshape(-1), strata * self._buckets + buckets, rows.carried.get("weight", 1.0))

    def size(self, cell: int) -> SampleSize:
        rows = self._rows[cell].tolist()
        if self._weights is None:
            return SampleSize(sum(rows), [UnitWeights(count, count, count, min(count, 1)) for count in rows])
        return SampleSize.of(sum(rows), self._weights[cell], sliced=self._recur)
