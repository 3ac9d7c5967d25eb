"""Describe how the recommended algorithm compares with one other in each segment of the data."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby

from mcpbench.report.numbers import Scale
from mcpbench.report.sentences import count, name, names, series
from mcpbench.report.standings import ShownLead, as_lead
from mcpbench.summary import Segment, Summary

_MOST_NAMED = 3


def segment_cautions(summary: Summary) -> Iterator[str]:
    """Name the segments in which the recommended algorithm is worse, the worst first."""
    worse = [row for row in summary["details"]["segments"] if row["warned"]]
    if not worse:
        return
    worse.sort(key=lambda row: -abs(row["diff"] or 0))
    scale = Scale.of(summary)
    margin = summary["margin"]
    places = [
        f"where {name(row['column'])} is {name(row['segment'])} "
        f"({count(row['rows'], 'row')}, by {scale.gap(abs(row['diff'] or 0))})"
        for row in worse[:_MOST_NAMED]
    ]
    places += [f"in {count(len(worse) - _MOST_NAMED, 'more segment')}"] if len(worse) > _MOST_NAMED else []
    beyond = ", by more than the margin," if margin else ""
    yield f"{name(worse[0]['a'])} is shown to be worse than {name(worse[0]['b'])}{beyond} {series(places)}."


def segment_assurance(summary: Summary) -> Iterator[str]:
    """Say that no segment is shown to be worse, and how many segments are undecided."""
    rows = summary["details"]["segments"]
    if rows and not any(row["warned"] for row in rows):
        undecided = sum(row["status"] == "undecided" for row in rows)
        beyond = " by more than the margin" if summary["margin"] else ""
        yield (
            f"In none of {count(len(rows), 'segment')} of {names(dict.fromkeys(row['column'] for row in rows), 3)} is "
            f"{name(rows[0]['a'])} shown to be worse than {name(rows[0]['b'])}{beyond}"
            + (f"; {undecided:,} {'is' if undecided == 1 else 'are'} undecided." if undecided else ".")
        )


@dataclass(frozen=True)
class SegmentColumn:
    """One column's segments, each with the recommended algorithm's lead."""

    name: str
    rows: list[tuple[Segment, ShownLead]]


def segment_columns(summary: Summary) -> list[SegmentColumn]:
    return [
        SegmentColumn(column, [(row, as_lead(row, summary, row["status"])) for row in rows])
        for column, rows in groupby(summary["details"]["segments"], lambda row: row["column"])
    ]
