"""The algorithms' means and gaps at one training size, in the form that the tables and figures draw."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from mcpbench.stats.results import Pair
from mcpbench.summary import UNSCORED, LeaderboardRow, Segment, SelectionEffect, SizeChange, Summary

_OPPOSITE = {"better": "worse", "worse": "better"}


class ShownLead(NamedTuple):
    """How far one algorithm is ahead of another, as a row of a table. Positive is better."""

    by: float
    low: float | None
    high: float | None
    p: float | None
    status: str  # better, worse, equivalent or undecided
    tied: bool  # their scores are identical

    def negated(self) -> "ShownLead":
        """Return the same with its gap and interval in the other direction."""
        low, high = (None if end is None else -end for end in (self.high, self.low))
        return self._replace(by=-self.by, low=low, high=high)


@dataclass(frozen=True)
class Standings:
    """The algorithms at one training size."""

    train_rows: int | None
    decides: bool  # the verdict is from these scores
    alpha: float  # the level at this size; the sizes beside the design's share one between them
    means: Mapping[str, float]  # best first
    seconds: Mapping[str, float]
    intervals: Mapping[str, tuple[float | None, float | None]] = field(default_factory=dict)
    leads: Mapping[tuple[str, str], ShownLead] = field(default_factory=dict)  # of blocks only, in both orders
    letters: Mapping[str, str] = field(default_factory=dict)

    @property
    def ranked(self) -> list[str]:
        return list(self.means)

    def far_behind(self) -> list[str]:
        """Return the algorithms that trail so far, as a diverged model does, that their axis would hide the rest."""
        means = list(self.means.values())
        for index in range(2, len(means)):
            if abs(means[index] - means[0]) > 20 * max(abs(means[index - 1] - means[0]), abs(means[0]) / 4) > 0:
                return self.ranked[index:]
        return []


def at_design_size(summary: Summary) -> Standings:
    """Return the standings on the blocks at the design's size. They are empty for trained models."""
    rows = summary["blocks"]["intervals"]
    train_rows = summary["design"].get("train_rows")
    return Standings(
        train_rows=train_rows,
        decides=summary["final"] is None and summary["verdict"]["train_rows"] == train_rows,
        alpha=summary["alpha"],
        means=best_first(summary["blocks"]["means"], summary),
        seconds={name: time["fit"] + time["predict"] for name, time in summary["details"]["times"].items()},
        intervals={row["algorithm"]: (row["low"], row["high"]) for row in rows},
        leads=_leads(summary["pairs"], summary),
        letters={row["algorithm"]: row["letters"] for row in rows if row["letters"]},
    )


def at_deciding_size(summary: Summary) -> Standings:
    """Return the verdict's standings, with the tests of all pairs if blocks decided."""
    verdict = summary["verdict"]
    rows = scored_rows(summary)
    seconds = {row["algorithm"]: row["seconds"] for row in rows if row["seconds"] is not None}
    if summary["final"] or summary["across_datasets"]:
        values = {row["algorithm"]: row["value"] for row in rows if row["value"] is not None}
        return Standings(verdict["train_rows"], True, summary["alpha"], values, seconds)
    if (design := at_design_size(summary)).decides:
        return design
    point = next(point for point in summary["details"]["curve"] if point["train_rows"] == verdict["train_rows"])
    low = point["low"] or {}
    high = point["high"] or {}
    intervals = {name: (low.get(name), high.get(name)) for name in verdict["means"]}
    leads = _leads(point["pairs"] or [], summary)
    alpha = point["alpha"] or summary["alpha"]
    return Standings(verdict["train_rows"], True, alpha, verdict["means"], seconds, intervals, leads)


def block_standings(summary: Summary) -> list[Standings]:
    """Return the sizes of blocks that get tables of their own: one that decided, and the design's."""
    design = at_design_size(summary)
    if not design.means or summary["across_datasets"]:
        return []
    return [design] if design.decides or summary["final"] else [at_deciding_size(summary), design]


def scored_rows(summary: Summary) -> list[LeaderboardRow]:
    """Return the leaderboard without the algorithms that have no score at its size."""
    return [row for row in summary["verdict"]["leaderboard"] if row["status"] not in UNSCORED]


def leaders_lead(row: LeaderboardRow) -> ShownLead:
    """Return the leader's lead over the algorithm in a row of the leaderboard."""
    status = _OPPOSITE.get(row["status"], row["status"])
    return ShownLead(row["gap"] or 0.0, row["low"], row["high"], row["p"], status, row["tied"])


def in_order(summary: Summary) -> list[str]:
    """Return every algorithm that has a score at some size, in the verdict's order."""
    return list(dict.fromkeys([*summary["means"], *at_design_size(summary).ranked]))


def best_first(means: Mapping[str, float | None], summary: Summary) -> dict[str, float]:
    """Return the defined means, best first. Of means that differ only by rounding, the recommended one is first."""
    sign = -1 if summary["higher_is_better"] else 1
    known = {name: mean for name, mean in means.items() if mean is not None}
    rounded = {name: float(f"{sign * mean:.11e}") for name, mean in known.items()}
    order = sorted(known, key=lambda name: (rounded[name], name != summary["recommended"], name))
    return {name: known[name] for name in order}


def as_lead(row: Pair | SelectionEffect | SizeChange | Segment, summary: Summary, status: str) -> ShownLead:
    """Turn a difference of scores, first minus second, into the first one's lead."""
    tied = row["diff"] == row["low"] == row["high"] == 0
    difference = ShownLead(row["diff"] or 0.0, row["low"], row["high"], None, status, tied)
    return difference if summary["higher_is_better"] else difference.negated()


def _leads(pairs: list[Pair], summary: Summary) -> dict[tuple[str, str], ShownLead]:
    leads = {}
    for pair in pairs:
        lead = as_lead(pair, summary, pair["status"])._replace(p=pair["p"])
        leads[pair["a"], pair["b"]] = lead
        leads[pair["b"], pair["a"]] = lead.negated()._replace(status=_OPPOSITE.get(lead.status, lead.status))
    return leads
