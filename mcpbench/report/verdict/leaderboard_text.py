"""The leaderboard's rows as text, with its headings and notes, for every format to lay out in its own way."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

from mcpbench.report.numbers import Scale, duration, level, mean_rank, p_value
from mcpbench.report.sentences import at_rows, capital, names, shorten
from mcpbench.report.standings import deciding, is_proven, within_margin
from mcpbench.report.verdict.case import Tone
from mcpbench.report.verdict.leaderboard import LeaderboardRow, leaderboard
from mcpbench.report.verdict.model_words import contestant
from mcpbench.summary import FinalGap, Summary


class Line(NamedTuple):
    """One row, written out."""

    row: LeaderboardRow
    figures: list[str]  # the value, the gap and its interval
    status: str
    remarks: list[str]
    costs: list[str]

    @property
    def cells(self) -> list[str]:
        """All but the name, in the order of the headings."""
        return [*self.figures, "; ".join([self.status, *self.remarks]), *self.costs]


@dataclass(frozen=True)
class LeaderboardText:
    """The notes have their names still marked; see `sentences.name`."""

    title: str
    figures: list[str]  # the headings of those columns
    costs: list[str]
    lines: list[Line]
    notes: list[str]
    subject: str = "Algorithm"  # the heading of the names

    @property
    def headings(self) -> list[str]:
        return [self.subject, *self.figures, "Status", *self.costs]


def leaderboard_text(summary: Summary, tone: Tone) -> LeaderboardText | None:
    """None if no algorithm has a score. `tone` is the verdict's, which no row may contradict."""
    standings, scale, rows = deciding(summary), Scale.of(summary), leaderboard(summary)
    if not standings.means:
        return None
    if summary["across_datasets"]:
        return _by_rank(summary, rows, tone)
    apart = any(row.fit_seconds is not None for row in rows)
    costs = ["Fit", "Predict"] if apart else ["Fit and predict"] if standings.seconds else []
    lines = []
    for row in rows:
        seconds = [row.fit_seconds, row.predict_seconds] if apart else [standings.seconds.get(row.algorithm)]
        times = ["" if time is None else duration(time) for time in seconds[: len(costs)]]
        status = "tie" if row.gap == row.low == 0 else row.status
        lines.append(Line(row, _figures(row, scale), status, list(_remarks(summary, row, tone)), times))
    behind = "Behind by (points)" if scale.percent else "Behind by"
    figures = [capital(shorten(scale.label, 24)), behind, f"{level(summary['alpha'])} interval"]
    notes = [_reading(summary, compared=bool(standings.leads), timed=bool(costs)), *_race(summary)]
    return LeaderboardText(
        f"Leaderboard{at_rows(standings.train_rows)}", figures, costs, lines, notes, capital(contestant(summary))
    )


def _by_rank(summary: Summary, rows: list[LeaderboardRow], tone: Tone) -> LeaderboardText:
    """Over several datasets the figures are ranks, and a p decides in place of an interval."""
    leads, lines = deciding(summary).rivals(rows[0].algorithm), []
    for row in rows:
        lead = leads.get(row.algorithm)
        figures = [mean_rank(row.value), *((mean_rank(row.gap), p_value(lead.p)) if lead else ("", ""))]
        status = "tie" if lead and lead.tied else row.status
        lines.append(Line(row, figures, status, list(_remarks(summary, row, tone)), []))
    note = f"Rank 1 is best. A difference from the leader is shown where p is below {summary['alpha']:g}."
    return LeaderboardText("Leaderboard", ["Mean rank", "Behind by", "Adjusted p"], [], lines, [note])


def _figures(row: LeaderboardRow, scale: Scale) -> list[str]:
    if row.status in ("leader", "failed"):
        return ["" if row.value is None else scale.score(row.value), "", ""]
    interval = "no bounds" if row.low is None or row.high is None else scale.span(row.low, row.high)
    return [scale.score(row.value), scale.bare(row.gap), interval]


def _remarks(summary: Summary, row: LeaderboardRow, tone: Tone) -> Iterator[str]:
    final, gate, near = summary["details"]["final"], summary["gate"], within_margin(summary)
    if row.algorithm == summary["recommended"]:
        if is_proven(summary):
            yield "recommended" if tone == "proven" else "recommended, but see the warning"
        elif row.status != "leader":
            yield "recommended, unproven"
    elif row.algorithm in near and row.status not in ("leader", "equivalent"):
        yield "within margin"
    if final and final["times"] and len(final["leaders"]) > 1 and not near and row.algorithm == final["cheapest"]:
        yield "cheapest"
    if gate and gate["champion"] == row.algorithm:
        yield "champion"
    yield from (f"left after fold {gap['folds']}" for gap in _left(summary) if gap["algorithm"] == row.algorithm)


def _reading(summary: Summary, *, compared: bool, timed: bool) -> str:
    unless = ", unless it is shown to be within the margin" if summary["margin"] else ""
    gaps = f" A gap is to the leader, and is undecided while its interval includes zero{unless}." if compared else ""
    times = " Times are for one model." if timed else ""
    return f"{'Higher' if summary['higher_is_better'] else 'Lower'} is better.{gaps}{times}"


def _left(summary: Summary) -> list[FinalGap]:
    """Those that left the race before its last fold, earliest first."""
    final = summary["final"]
    early = [gap for gap in final["gaps"] if gap["folds"] < final["folds"]] if final else []
    return sorted(early, key=lambda gap: gap["folds"])


def _race(summary: Summary) -> Iterator[str]:
    final, details, left = summary["final"], summary["details"]["final"], _left(summary)
    if not final or not details or not left:
        return
    exits = [
        f"{names([gap['algorithm'] for gap in gaps], 2)} after fold {fold}"
        for fold, gaps in groupby(left, key=lambda gap: gap["folds"])
    ]
    saved, rounds = details["seconds_saved"], details["rounds"]
    line = (
        f"Those shown to be beaten left early: {'; '.join(exits)}. That saved about {duration(saved)} of "
        f"{duration(saved + details['seconds'])} of fitting."
    )
    if rounds < final["folds"]:
        line += f" The race ended after {rounds} of {final['folds']} folds."
    if left[0]["folds"] < rounds:
        line += " The score of one that left is placed by its gap to the leader, on the folds that both played."
    yield line
