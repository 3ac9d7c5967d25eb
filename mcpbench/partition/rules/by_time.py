"""Placing rows by their time, and writing times for people to read."""

from dataclasses import dataclass

import numpy as np

from mcpbench.partition.plan.periods import wall_clock
from mcpbench.partition.rules.keys import Keys, Placer
from mcpbench.portable.text import as_text
from mcpbench.portable.values import moment, time_zone
from mcpbench.sources.parquet import NUMBERS
from mcpbench.sources.scan import scan
from mcpbench.table.counts import TableCounts
from mcpbench.utils.shuffle import uniform

DAY = 86_400


@dataclass(frozen=True)
class ByTime:
    """The placing rule that puts a row in block i if its time is from edge i to before edge i + 1.

    If the table has no time, the kept rows all go to block 0.
    """

    edges: tuple[float, ...]  # the last is infinity
    kept_share: float  # of the rows, chosen at random
    key: int  # of the random stream that chooses them

    def placer(self) -> Placer:
        def place(keys: Keys) -> np.ndarray:
            block = 0 if keys.time is None else np.searchsorted(self.edges, keys.time, side="right") - 1
            return np.where(uniform(keys.position, self.key) < self.kept_share, block, -1).astype(np.int16)

        return place


def zone_of(counts: TableCounts) -> str | None:
    """Return the time column's zone, if its type in the first rows has one."""
    column = counts.schema.time
    if column is None or counts.table.kinds[column] != "time":
        return None
    return next((time_zone(batch.column(column)) for batch in scan(counts.table.pieces, [column], 1024)), None)


def show_time(counts: TableCounts, time: float, timespec: str = "auto") -> str:
    """Write a time as its column holds it: as a number or as a date."""
    return moment(time, timespec) if _has_dates(counts) else as_text(float(time))


def show_span(counts: TableCounts, start: float, stop: float, zone: str | None) -> str:
    """Write the first and last sampled time from `start` to before `stop`. A span of several days shows no hours."""
    first, end = np.searchsorted(counts.times, [start, stop])
    times = [counts.times[first], counts.times[end - 1]] if end > first else [start]
    times = [wall_clock(time, zone).timestamp() for time in times] if zone else times
    if _has_dates(counts) and times[-1] - times[0] > 2 * DAY:
        times = [time - time % DAY for time in times]
    return " to ".join(dict.fromkeys(show_time(counts, time, "seconds") for time in times))


def _has_dates(counts: TableCounts) -> bool:
    return counts.table.kinds[str(counts.schema.time)] not in NUMBERS
