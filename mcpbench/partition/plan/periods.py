"""The periods of a rolling backtest, from a sorted sample of the table's times."""

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd

from mcpbench import limits
from mcpbench.errors import InputError
from mcpbench.partition.plan.splits import Holdout, Split
from mcpbench.utils.lengths import Length

USUAL_PERIODS = 12
FIRST_SHARE = 0.25  # of the rows, which only ever train
_FIRST_OF = {
    "second": "s",
    "minute": "min",
    "hour": "h",
    "day": "D",
    "week": "W",
    "month": "M",
    "quarter": "Q",
    "year": "Y",
}


class Period(NamedTuple):
    """The half-open ranges of time that train (`train_from` to `train_to`) and that test (`start` to `stop`)."""

    train_from: float
    train_to: float
    start: float
    stop: float


@dataclass(frozen=True)
class Backtest:
    """A backtest's settings. Lengths are text such as "1 month" for dates, and otherwise plain numbers."""

    periods: int | str
    window: float | str | None
    gap: float | str | None
    zone: str | None = None  # whose calendar the lengths follow; by default UTC's

    def check(self, column: str, *, dated: bool) -> None:
        """Refuse a length that does not suit the time column."""
        for key, value in vars(self).items():
            if isinstance(value, str) and not dated:
                kind = "a count of periods" if key == "periods" else "a plain number, in its own units"
                raise InputError(
                    f"final.{key} is {value!r}, but the time column {column!r} holds numbers. Give {kind}."
                )
            if dated and key != "periods" and value and not isinstance(value, str):
                raise InputError(f"final.{key} is {value:g}, but {column!r} holds dates. Give a unit: {value:g} days.")

    def lay_out(self, times: np.ndarray) -> list[Period]:
        """Return the periods in order. They start once a quarter of the rows, or a whole window, can be trained on."""
        trained_to = max(float(times[int(len(times) * FIRST_SHARE)]), np.nextafter(times[0], np.inf))
        if self.window:
            trained_to = min(trained_to, moved(times[0], self.window, 1, self.zone))
        earliest = moved(trained_to, self.gap, 1, self.zone)
        if isinstance(self.periods, str):
            starts = _by_calendar(earliest, times[-1], Length.parse(self.periods), self.zone)
        else:
            starts = _by_rows(times[times >= earliest], self.periods)
        periods = []
        for start, stop in pairwise([*starts, np.inf]):
            train_to = moved(start, self.gap, -1, self.zone)
            train_from = moved(train_to, self.window, -1, self.zone) if self.window else -np.inf
            periods.append(Period(train_from, train_to, start, stop))
        return periods

    def covering(self, times: np.ndarray) -> list[float]:
        """Return the starts of periods that hold every row, for models that are trained already."""
        if not isinstance(self.periods, str):
            return _by_rows(times, self.periods)
        length = Length.parse(self.periods)
        return _by_calendar(_start_of(times[0], length, self.zone), times[-1], length, self.zone)


def edges(periods: list[Period]) -> list[float]:
    """Return every time at which a training or test set starts or stops. Block i runs from edge i to edge i + 1."""
    return sorted({float(edge) for period in periods for edge in period})


def period_splits(periods: list[Period], *, apart: bool) -> list[Split]:
    block = {edge: index for index, edge in enumerate(edges(periods))}
    # A later period's training set may start or stop inside this period, so a test set can be several blocks.
    return [
        Split(
            tuple(range(block[period.train_from], block[period.train_to])),
            (Holdout(tuple(range(block[period.start], block[period.stop])), place),),
            place,
            stream=place,
            apart=apart,
            in_table_order=True,
        )
        for place, period in enumerate(periods)
    ]


def _by_rows(times: np.ndarray, count: int) -> list[float]:
    """Return the starts of up to `count` periods of about equal rows. Rows with one time are in one period."""
    distinct, first = np.unique(times, return_index=True)
    if len(distinct) <= count:
        return distinct.tolist()
    chosen: list[int] = [0]
    for left in range(count - 1, 0, -1):  # share out what remains anew, since one time may hold many rows
        goal = first[chosen[-1]] + (len(times) - first[chosen[-1]]) / (left + 1)
        chosen.append(int(np.clip(np.abs(first - goal).argmin(), chosen[-1] + 1, len(distinct) - left)))
    return distinct[chosen].tolist()


def _by_calendar(earliest: float, latest: float, length: Length, zone: str | None) -> list[float]:
    """Return the starts of periods of this length, from the first whole unit that begins at or after `earliest`."""
    if not length.number:
        raise InputError(f"final.periods cannot be {str(length)!r}.")
    first = _start_of(earliest, length, zone)
    first = first if first >= earliest else moved(first, str(Length(1, length.unit)), 1, zone)
    starts: list[float] = []
    while (start := moved(first, str(length), len(starts), zone)) <= latest:
        starts.append(start)
        if len(starts) > limits.FOLDS:
            raise InputError(
                f"final.periods of {length} makes more than the limit of {limits.FOLDS} periods. "
                "Give a longer length, or a count."
            )
    return starts


def _start_of(time: float, length: Length, zone: str | None) -> float:
    """Return the start of the day, month or other unit that holds this time."""
    return _instant(wall_clock(time, zone).to_period(_FIRST_OF[length.unit]).start_time, zone)


def moved(time: float, length: float | str | None, times: int, zone: str | None = None) -> float:
    """Return the time that many lengths later. Days and longer lengths follow the calendar."""
    if not isinstance(length, str):
        return float(time + times * (length or 0))
    number, unit = Length.parse(length)
    step = {"months": 3 * number * times} if unit == "quarter" else {f"{unit}s": number * times}
    zone = None if unit in ("second", "minute", "hour") else zone
    try:
        # Adding the difference keeps the fraction of a second, which a timestamp would round.
        return float(time + (_instant(wall_clock(time, zone) + pd.DateOffset(**step), zone) - np.floor(time)))
    except (OverflowError, ValueError):
        raise InputError(f"A length of {length} in `final` reaches beyond the calendar. Give a shorter one.") from None


def wall_clock(time: float, zone: str | None) -> pd.Timestamp:
    """Return what a clock in the zone shows at this time, to the second."""
    return pd.Timestamp(int(np.floor(time)), unit="s", tz=zone).tz_localize(None)


def _instant(clock: pd.Timestamp, zone: str | None) -> float:
    """Return the first time at which a clock in the zone shows this, or passes it."""
    return clock.tz_localize(zone, ambiguous=True, nonexistent="shift_forward").timestamp()
