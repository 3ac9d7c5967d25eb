"""The intervals of pairs, as rows for the templates."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import combinations
from typing import NamedTuple

from mcpbench.report.figures.bars import Axis
from mcpbench.report.numbers import Scale
from mcpbench.report.standings import ShownLead, Standings, as_lead
from mcpbench.summary import Summary

MOST_PAIRS_AT_ONCE = 15
MOST_ROWS = 500  # longer tables are left to the Parquet files


class Gap(NamedTuple):
    """The lead of one algorithm over another."""

    first: str
    second: str
    lead: ShownLead


@dataclass(frozen=True)
class Forest:
    """A forest plot: intervals around a zero line, with the margin shaded."""

    gaps: Sequence[Gap]
    axis: Axis
    style: str
    ticks: list[tuple[str, str]]


def forest(gaps: Sequence[Gap], summary: Summary, scale: Scale, far_behind: Sequence[str] = ()) -> Forest:
    near = [gap for gap in gaps if gap.first not in far_behind and gap.second not in far_behind]
    margin = summary["margin"] or 0
    axis = Axis.covering(
        [-margin, margin, *(end for gap in near for end in (gap.lead.by, gap.lead.low, gap.lead.high))]
    )
    style = f"--zero:{axis.at(0)};--from:{axis.at(-margin)};--to:{axis.at(margin)}"
    return Forest(gaps, axis, style, axis.ticks(partial(scale.tick, gap=True)))


@dataclass(frozen=True)
class Pairs:
    """The pairwise gaps at one training size."""

    standings: Standings
    shown: Forest
    rest: Forest | None  # every pair, when only one algorithm's are shown at first
    total: int


def pairs_at(summary: Summary, standings: Standings, scale: Scale) -> Pairs | None:
    gaps = [Gap(a, b, standings.leads[a, b]) for a, b in combinations(standings.ranked, 2) if (a, b) in standings.leads]
    if not gaps:
        return None
    plot = partial(forest, summary=summary, scale=scale, far_behind=standings.far_behind())
    if len(gaps) <= MOST_PAIRS_AT_ONCE:
        return Pairs(standings, plot(gaps), None, len(gaps))
    pick = next((name for name in standings.ranked if name == summary["recommended"]), standings.ranked[0])
    pick_gaps = [Gap(pick, other, standings.leads[pick, other]) for other in standings.ranked if other != pick]
    return Pairs(standings, plot(pick_gaps), plot(gaps[:MOST_ROWS]), len(gaps))


def selection_effects(summary: Summary, scale: Scale) -> Forest | None:
    """Return the lead of each algorithm with feature selection over the same algorithm without it."""
    gaps = [
        Gap(row["selected"], row["plain"], as_lead(row, summary, row["status"]))
        for row in summary["details"]["selection"]
    ]
    return forest(gaps, summary, scale) if gaps else None
