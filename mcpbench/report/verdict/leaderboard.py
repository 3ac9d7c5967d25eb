"""The one leaderboard, at the size that decided. The page, report.md, the terminal and tables/leaderboard show it."""

from collections.abc import Mapping
from typing import NamedTuple

from mcpbench.report.standings import Standings, at_design_size, deciding
from mcpbench.summary import Summary, Times


class LeaderboardRow(NamedTuple):
    """One algorithm against the leader. A positive gap means that the leader is better."""

    algorithm: str
    value: float | None
    gap: float | None
    low: float | None  # None for the leader, and where the interval is endless
    high: float | None
    status: str  # leader, worse, equivalent, undecided or failed
    train_rows: int | None
    fit_seconds: float | None  # None where they were not timed apart
    predict_seconds: float | None


def leaderboard(summary: Summary) -> list[LeaderboardRow]:
    """The leader, the others nearest first, and then those that have no score at this size."""
    standings = deciding(summary)
    times = _times(summary, standings)
    unscored = dict.fromkeys(name for name in (*summary["failed"], *summary["means"]) if name not in standings.means)
    return [
        *(_row(standings, name, times.get(name)) for name in standings.means),
        *(LeaderboardRow(name, None, None, None, None, "failed", None, None, None) for name in unscored),
    ]


def _times(summary: Summary, standings: Standings) -> Mapping[str, Times]:
    if final := summary["details"]["final"]:
        return final["times"]
    return summary["details"]["times"] if standings == at_design_size(summary) else {}


def _row(standings: Standings, name: str, times: Times | None) -> LeaderboardRow:
    leader, value = standings.ranked[0], standings.means[name]
    fit, predict = (times["fit"], times["predict"]) if times else (None, None)
    if name == leader:
        return LeaderboardRow(name, value, 0.0, None, None, "leader", standings.train_rows, fit, predict)
    lead, status = standings.leads[leader, name], standings.leads[name, leader].status
    low, high = (None if end is None else end + 0.0 for end in (lead.low, lead.high))  # no negative zero
    return LeaderboardRow(name, value, lead.by + 0.0, low, high, status, standings.train_rows, fit, predict)
