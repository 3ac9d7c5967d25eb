"""Setting some rows aside to choose thresholds on, so that no model is judged on rows that tuned it."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from mcpbench import seeds
from mcpbench.partition.rules.keys import Keys
from mcpbench.table.counts import TableCounts
from mcpbench.utils.shuffle import uniform

MOST_SHARE = 1 / 3
# More than these would hardly improve a threshold, so a long table is judged on nearly all of its rows.
ENOUGH_ROWS = 100_000
ENOUGH_OF_A_CLASS = 1000
ENOUGH_GROUPS = 300


@dataclass(frozen=True)
class ThresholdRows:
    """The rows that choose thresholds: those before a time, or else a random share of the groups or rows."""

    share: float
    before: float | None = None

    def holds(self, keys: Keys) -> np.ndarray:
        """Return a mask of those rows. It depends on each row alone, and so not on the size of a batch."""
        if self.before is not None:
            return np.asarray(keys.time) < self.before
        return uniform(keys.position if keys.group is None else keys.group, seeds.key(0, "threshold")) < self.share

    def judges(self, keys: Keys) -> np.ndarray:
        """Return a mask of the other rows."""
        return ~self.holds(keys)

    def judged_times(self, times: np.ndarray) -> np.ndarray:
        return times if self.before is None else times[times >= self.before]


def ways_to_set_aside(counts: TableCounts, rarest: int) -> Iterator[ThresholdRows]:
    """Yield as few rows as should be enough, and then a third of them. `rarest` counts the rows of the rarer side."""
    groups = ENOUGH_GROUPS / counts.groups if counts.groups and counts.schema.time is None else 0
    enough = max(ENOUGH_ROWS / counts.rows, ENOUGH_OF_A_CLASS / max(rarest, 1), groups)
    times, earlier = np.unique(counts.times, return_index=True)
    for share in dict.fromkeys([min(enough, MOST_SHARE), MOST_SHARE]):
        if counts.schema.time is None:
            yield ThresholdRows(share)
        elif len(times) > 2:  # rows with one time stay together, and two times must be left to judge on
            shares = earlier[1:-1] / len(counts.times)
            nearest = np.abs(shares - share).argmin()
            yield ThresholdRows(float(shares[nearest]), float(times[1 + nearest]))
