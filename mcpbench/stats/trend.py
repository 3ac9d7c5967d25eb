"""Whether a gap was still moving as the training size grew."""

import math
from collections.abc import Mapping
from typing import NamedTuple

from scipy import special

from mcpbench.stats.curve import pair_at
from mcpbench.stats.scores import Rules
from mcpbench.summary import CurvePoint, Trend


class Lead(NamedTuple):
    gap: float
    half_width: float  # of its unadjusted interval


def leads_at(point: CurvePoint, pick: str, rules: Rules) -> dict[str, Lead]:
    """One algorithm's lead over each other at a tested size of the blocks."""
    critical = -float(special.stdtrit(point["sets"] - 1, rules.alpha / 2))
    pairs = {name: pair for name in point["means"] if (pair := pair_at(point, pick, name))}
    return {name: Lead(rules.sign * pair["diff"], critical * (pair["se"] or 0)) for name, pair in pairs.items()}


def trend(pick: str, smaller: CurvePoint, now: Mapping[str, Lead], rules: Rules) -> Trend | None:
    """Set the pick's leads at the size that decided against those at a smaller one. None if no rival has both."""
    found: list[Trend] = []
    for rival, before in leads_at(smaller, pick, rules).items():
        if rival in now:
            change = now[rival].gap - before.gap
            shown = abs(change) > math.hypot(before.half_width, now[rival].half_width)
            found.append(
                Trend(
                    rival=rival,
                    from_rows=smaller["train_rows"],
                    from_gap=before.gap,
                    to_gap=now[rival].gap,
                    moving=None if not shown else "growing" if change > 0 else "shrinking",
                )
            )
    return min(found, key=lambda one: (one["moving"] != "shrinking", one["to_gap"]), default=None)
