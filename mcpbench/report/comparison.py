"""The leaderboard and the intervals of pairs, as rows for the templates."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import combinations
from typing import NamedTuple

from mcpbench.report.bars import Axis
from mcpbench.report.standings import Lead, Standings, lead
from mcpbench.report.units import Summary, Units, details

MOST_PAIRS_AT_ONCE = 15
MOST_ROWS = 500  # longer tables are left to the Parquet files


@dataclass(frozen=True)
class Leaderboard:
    table: Standings
    axis: Axis
    baseline: float | None


def leaderboard(summary: Summary, table: Standings) -> Leaderboard:
    near = table.ranked[: len(table.means) - len(table.runaways())]
    values = [value for name in near for value in (table.means[name], *table.intervals.get(name, ()))]
    axis, baseline = Axis.covering(values), summary.get("baseline")
    wider = Axis.covering([*values, baseline])
    # A distant baseline would squeeze the intervals together, so it then gets an arrow at the edge.
    return Leaderboard(table, wider if wider.high - wider.low < 1.6 * (axis.high - axis.low) else axis, baseline)


class Gap(NamedTuple):
    first: str
    second: str
    lead: Lead


@dataclass(frozen=True)
class Forest:
    """Intervals around a zero line, with the margin shaded."""

    gaps: Sequence[Gap]
    axis: Axis
    style: str
    ticks: list[tuple[str, str]]


def forest(gaps: Sequence[Gap], summary: Summary, units: Units, runaways: Sequence[str] = ()) -> Forest:
    near = [gap for gap in gaps if gap.first not in runaways and gap.second not in runaways]
    margin = summary.get("margin") or 0
    axis = Axis.covering(
        [-margin, margin, *(end for gap in near for end in (gap.lead.by, gap.lead.low, gap.lead.high))]
    )
    style = f"--zero:{axis.at(0)};--from:{axis.at(-margin)};--to:{axis.at(margin)}"
    return Forest(gaps, axis, style, axis.ticks(partial(units.tick, gap=True)))


@dataclass(frozen=True)
class Pairs:
    table: Standings
    shown: Forest
    rest: Forest | None  # every pair, when only one algorithm's are shown at first
    total: int


def pairs(summary: Summary, table: Standings, units: Units) -> Pairs | None:
    gaps = [Gap(a, b, table.leads[a, b]) for a, b in combinations(table.ranked, 2) if (a, b) in table.leads]
    if not gaps:
        return None
    plot = partial(forest, summary=summary, units=units, runaways=table.runaways())
    if len(gaps) <= MOST_PAIRS_AT_ONCE:
        return Pairs(table, plot(gaps), None, len(gaps))
    pick = summary["recommended"] if summary.get("recommended") in table.means else table.ranked[0]
    own = [Gap(pick, other, found) for other, found in table.rivals(pick).items()]
    return Pairs(table, plot(own), plot(gaps[:MOST_ROWS]), len(gaps))


def selection(summary: Summary, units: Units) -> Forest | None:
    """Each selected form's lead over its plain twin."""
    rows = details(summary).get("selection") or ()
    gaps = [Gap(row["selected"], row["plain"], lead(row, summary)) for row in rows]
    return forest(gaps, summary, units) if gaps else None
