"""Who stands where at one training size. The verdict, the tables and the figures all read this, so they agree."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from mcpbench.report.units import Summary, details

_REVERSED = {"better": "worse", "worse": "better"}


class Lead(NamedTuple):
    """How far one algorithm is ahead of another. Positive is better, whichever way the metric points."""

    by: float
    low: float | None
    high: float | None
    p: float | None
    status: str  # better, worse, equivalent or undecided
    tied: bool  # identical scores on every block


@dataclass(frozen=True)
class Standings:
    train_rows: int | None
    alpha: float  # the level at this size; the sizes beside the design's share one between them
    means: Mapping[str, float]  # best first
    intervals: Mapping[str, tuple[float | None, float | None]]
    best: list[str]
    leads: Mapping[tuple[str, str], Lead]  # in both orders
    seconds: Mapping[str, float]
    letters: Mapping[str, str] = field(default_factory=dict)

    @property
    def ranked(self) -> list[str]:
        return list(self.means)

    def runaways(self) -> list[str]:
        """Algorithms so far behind, as a diverged model is, that an axis holding them would hide all the rest."""
        means = list(self.means.values())
        for index in range(2, len(means)):
            if abs(means[index] - means[0]) > 20 * max(abs(means[index - 1] - means[0]), abs(means[0]) / 4) > 0:
                return self.ranked[index:]
        return []

    def rivals(self, algorithm: str) -> dict[str, Lead]:
        """An algorithm's lead over each of the others, best rival first."""
        return {other: self.leads[algorithm, other] for other in self.means if (algorithm, other) in self.leads}


def at_design_size(summary: Summary) -> Standings:
    extra, design = details(summary), summary.get("design") or {}
    board = extra.get("leaderboard") or []
    return Standings(
        train_rows=design.get("train_rows"),
        alpha=summary["alpha"],
        means=ranked(summary.get("means") or {}, summary),
        intervals={row["algorithm"]: (row["low"], row["high"]) for row in board},
        best=list(summary.get("best") or ()),
        leads=_leads(summary.get("pairs") or [], summary),
        seconds={name: time["fit"] + time["predict"] for name, time in (extra.get("times") or {}).items()},
        letters={row["algorithm"]: row["letters"] for row in board if row.get("letters")},
    )


def at_size(summary: Summary, train_rows: int | None) -> Standings:
    design = at_design_size(summary)
    point = next((point for point in details(summary).get("curve") or () if point["train_rows"] == train_rows), None)
    if point is None or train_rows == design.train_rows:
        return design
    low, high = point.get("low") or {}, point.get("high") or {}
    return Standings(
        train_rows=train_rows,
        alpha=point.get("alpha") or summary["alpha"],
        means=ranked(point["means"], summary),
        intervals={name: (low.get(name), high.get(name)) for name in point["means"]},
        best=list(point.get("best") or ()),
        leads=_leads(point.get("pairs") or [], summary),
        seconds=point.get("seconds") or {},
    )


def deciding(summary: Summary) -> Standings:
    """The standings at the size where the recommendation was made, which may be larger than the design's."""
    return at_size(summary, (summary.get("recommendation") or {}).get("train_rows"))


def ranked(means: Mapping[str, float | None], summary: Summary) -> dict[str, float]:
    sign = -1 if summary.get("higher_is_better") else 1
    known = {name: mean for name, mean in means.items() if mean is not None}
    rounded = {name: float(f"{sign * mean:.11e}") for name, mean in known.items()}  # equal but for rounding is equal
    order = sorted(known, key=lambda name: (rounded[name], name != summary.get("recommended"), name))
    return {name: known[name] for name in order}


def lead(pair: Summary, summary: Summary) -> Lead:
    """Turn a difference of scores, first minus second, into the first one's lead."""
    tied = pair["diff"] == 0 and pair["low"] == 0 and pair["high"] == 0
    found = Lead(pair["diff"], pair["low"], pair["high"], pair.get("p"), pair.get("status", ""), tied)
    return found if summary.get("higher_is_better") else _negated(found)


def _negated(found: Lead) -> Lead:
    low, high = (None if end is None else -end for end in (found.high, found.low))
    return found._replace(by=-found.by, low=low, high=high)


def _leads(pairs: list[Summary], summary: Summary) -> dict[tuple[str, str], Lead]:
    leads = {}
    for pair in pairs:
        found = leads[pair["a"], pair["b"]] = lead(pair, summary)
        leads[pair["b"], pair["a"]] = _negated(found)._replace(status=_REVERSED.get(found.status, found.status))
    return leads


def standing(table: Standings, algorithm: str, pick: str | None) -> tuple[str, str]:
    """A status and a word for how an algorithm compares with the recommended one."""
    if pick is None or (found := table.leads.get((algorithm, pick))) is None:
        return "", ""
    return ("equivalent", "tie") if found.tied else (found.status, found.status)
