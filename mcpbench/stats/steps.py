"""Deciding which algorithms are worth fitting on more rows.

The leader at one training size is often not the leader at a larger one. So being beaten is not enough to be left
behind: the gap must also not be closing.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

from mcpbench.stats.race import Race


class Size(NamedTuple):
    """A finished comparison, and its training rows."""

    train_rows: int
    race: Race


def could_still_lead(before: Size, now: Size, top_rows: int) -> Sequence[str]:
    """Return the algorithms that could be the best, or within the margin of it, on `top_rows` training rows."""
    leader = now.race.leader
    return [name for name in now.race.names if name == leader or not _stays_behind(name, before, now, top_rows)]


def _stays_behind(name: str, before: Size, now: Size, top_rows: int) -> bool:
    """Return whether it is not shown to be catching up, and would be beaten at the top even if it were.

    For that the gap is taken to close, with each doubling of the rows, as fast as the two intervals allow.
    """
    leader = now.race.leader
    if not {name, leader} <= set(before.race.names) or before.train_rows >= now.train_rows:
        return False
    earlier, latest = (size.race.lead(leader, name) for size in (before, now))
    closed = earlier.gap - latest.gap
    uncertainty = math.hypot(earlier.high - earlier.gap, latest.gap - latest.low)
    steps_left = math.log(top_rows / now.train_rows) / math.log(now.train_rows / before.train_rows)
    least_gap = latest.low - max(0.0, closed + uncertainty) * steps_left
    return closed <= uncertainty and least_gap > (now.race.rules.margin or 0)
