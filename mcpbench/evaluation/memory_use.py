"""An algorithm's memory at any training size, estimated from its fits at smaller ones."""

from collections.abc import Mapping
from dataclasses import dataclass

_PROCESS_BYTES = 300_000_000  # Python and the libraries, before any rows
_SAFETY = 1.15
_LEAST_SPARE = 0.05  # of the memory, beside a size that is known to fit
_FAR_ENOUGH = 1.5  # two sizes that are closer than this ratio give no slope


@dataclass(frozen=True)
class MemoryUse:
    """The bytes that a fit took, with its rows, at each training size that was measured."""

    by_rows: Mapping[int, int]
    row_bytes: int  # of a loaded row, which is the least that a further row can add

    @property
    def largest(self) -> int:
        return max(self.by_rows)

    def at_most(self, rows: int) -> float:
        """Return an estimate that takes no part of the memory as fixed. Small fits are too noisy for a better one."""
        return _PROCESS_BYTES + _SAFETY * self.by_rows[self.largest] * max(1, rows / self.largest)

    def at(self, rows: int) -> float:
        """Return the bytes of a process that fits so many rows, by the line through the two largest sizes."""
        measured = self.by_rows[self.largest]
        return _PROCESS_BYTES + _SAFETY * (measured + self._slope * (rows - self.largest))

    def rows_within(self, memory: float) -> int:
        """Return the most rows that fit in so many bytes."""
        spare = max(memory - self.at(self.largest), _LEAST_SPARE * memory)
        return int(self.largest + spare / (_SAFETY * self._slope))

    @property
    def _slope(self) -> float:
        smaller = max((rows for rows in self.by_rows if rows * _FAR_ENOUGH <= self.largest), default=0)
        growth = self.by_rows[self.largest] - self.by_rows.get(smaller, 0)
        return max(self.row_bytes, growth / (self.largest - smaller))
