"""The sections of report.html that show where and when the verdict holds: by period, and by segment."""

from dataclasses import dataclass

from markupsafe import Markup

from mcpbench.report.figures.charts import Charts
from mcpbench.report.numbers import Scale
from mcpbench.report.sections.pairs import Forest, Gap, forest
from mcpbench.report.verdict.periods import turn
from mcpbench.report.verdict.segments import SegmentColumn, segment_columns
from mcpbench.summary import LeadOverTime, Summary

_MOST_RIVALS = 4  # in the table


@dataclass(frozen=True)
class OverTimeSection:
    """The recommended algorithm's lead over its rivals in each period."""

    pick: str | None
    figure: Markup
    periods: list[str]
    leads: list[LeadOverTime]
    turns: list[str]


@dataclass(frozen=True)
class SegmentSection:
    """The lead of algorithm `a` over algorithm `b` in each segment."""

    a: str
    b: str
    a_is_challenger: bool
    b_is_champion: bool
    total: int
    columns: list[tuple[SegmentColumn, Forest]]


def over_time_section(summary: Summary, charts: Charts) -> OverTimeSection | None:
    over_time = summary["details"]["over_time"]
    if not over_time or not (leads := over_time["leads"]):
        return None
    turns = [turn(summary, lead) for lead in leads if lead["turn"]][:_MOST_RIVALS]
    return OverTimeSection(
        summary["recommended"], charts.leads(leads), over_time["periods"], leads[:_MOST_RIVALS], turns
    )


def segment_section(summary: Summary) -> SegmentSection | None:
    rows = summary["details"]["segments"]
    gate = summary["gate"]
    scale = Scale.of(summary)
    if not rows:
        return None
    a, b = rows[0]["a"], rows[0]["b"]
    columns = [
        (column, forest([Gap(a, b, lead) for _, lead in column.rows], summary, scale))
        for column in segment_columns(summary)
    ]
    return SegmentSection(
        a, b, gate is not None and "promotion" in gate, gate is not None and gate["champion"] == b, len(rows), columns
    )
