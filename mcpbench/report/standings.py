"""Who stands where at one training size. The verdict, the tables and the figures all read this, so they agree."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from mcpbench.report.design_facts import DesignFacts
from mcpbench.summary import AcrossDatasets, Final, Pair, SelectionEffect, SizeChange, Summary, Times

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
    """The algorithms at one training size."""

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
    """The standings at the design's size."""
    if summary["details"]["models"]:  # they have no blocks
        return deciding(summary)
    board = summary["details"]["leaderboard"]
    return Standings(
        train_rows=DesignFacts.of(summary).train_rows,
        alpha=summary["alpha"],
        means=ranked(summary["means"], summary),
        intervals={row["algorithm"]: (row["low"], row["high"]) for row in board},
        best=list(summary["best"]),
        leads=_leads(summary["pairs"], summary),
        seconds=_seconds(summary["details"]["times"]),
        letters={row["algorithm"]: row["letters"] for row in board if row["letters"]},
    )


def at_size(summary: Summary, train_rows: int | None) -> Standings:
    """The standings at a size of the curve; for any other size, those at the design's."""
    design = at_design_size(summary)
    point = next((point for point in summary["details"]["curve"] if point["train_rows"] == train_rows), None)
    if point is None or train_rows == design.train_rows:
        return design
    low, high = point["low"] or {}, point["high"] or {}
    return Standings(
        train_rows=train_rows,
        alpha=point["alpha"] or summary["alpha"],
        means=ranked(point["means"], summary),
        intervals={name: (low.get(name), high.get(name)) for name in point["means"]},
        best=list(point["best"] or ()),
        leads=_leads(point["pairs"] or [], summary),
        seconds=point["seconds"],
    )


def in_final(summary: Summary, final: Final) -> Standings:
    """The standings in the final, which compares each algorithm with the leader alone."""
    leader, details, leads = final["leader"], summary["details"]["final"], {}
    for row in final["gaps"]:
        tied = row["gap"] == row["low"] == 0  # the upper end allows for what the rows could not show
        found = Lead(row["gap"], row["low"], row["high"], None, _REVERSED.get(row["status"], row["status"]), tied)
        leads[leader, row["algorithm"]] = found
        leads[row["algorithm"], leader] = _negated(found)._replace(status=row["status"])
    return Standings(
        train_rows=final["train_rows"],
        alpha=summary["alpha"],
        means={name: final["means"][name] for name in (leader, *(row["algorithm"] for row in final["gaps"]))},
        intervals={},
        best=details["leaders"] if details else [leader],
        leads=leads,
        seconds=_seconds(details["times"] if details else {}),
    )


def by_rank(summary: Summary, across: AcrossDatasets) -> Standings:
    """The standings over several datasets, where means and gaps are in ranks, and a gap has a p but no interval."""
    design, ranks, details = at_design_size(summary), across["mean_ranks"], summary["details"]["datasets"]
    leads = {}
    for (a, b), found in design.leads.items():
        tied = details is not None and details["wins"][a][b] == details["wins"][b][a] == 0
        bound = 0.0 if tied else None
        leads[a, b] = Lead(ranks[b] - ranks[a], bound, bound, found.p, found.status, tied)
    return replace(design, means=ranks, intervals={}, leads=leads)


def deciding(summary: Summary) -> Standings:
    """The standings that decided: in the final, over the datasets, or else at a size of the blocks."""
    if final := summary["final"]:
        return in_final(summary, final)
    if across := summary["across_datasets"]:
        return by_rank(summary, across)
    recommendation = summary["recommendation"]
    return at_size(summary, recommendation["train_rows"] if recommendation else None)


def shown_sizes(summary: Summary) -> list[Standings]:
    """The sizes of the blocks that get tables of their own: one that decided, and the design's."""
    if summary["across_datasets"]:
        return []
    if summary["details"]["models"]:
        return []
    design, decided = at_design_size(summary), deciding(summary)
    return [size for size in ([design] if summary["final"] or decided == design else [decided, design]) if size.means]


def _seconds(times: Mapping[str, Times]) -> dict[str, float]:
    return {name: time["fit"] + time["predict"] for name, time in times.items()}


def in_order(summary: Summary) -> list[str]:
    """Every algorithm, best first where the choice was made, and then those that have no score there."""
    return list(dict.fromkeys([*deciding(summary).ranked, *at_design_size(summary).ranked]))


def ranked(means: Mapping[str, float | None], summary: Summary) -> dict[str, float]:
    """The defined means, best first."""
    sign = -1 if summary["higher_is_better"] else 1
    known = {name: mean for name, mean in means.items() if mean is not None}
    rounded = {name: float(f"{sign * mean:.11e}") for name, mean in known.items()}  # equal but for rounding is equal
    order = sorted(known, key=lambda name: (rounded[name], name != summary["recommended"], name))
    return {name: known[name] for name in order}


def lead(pair: Pair | SelectionEffect | SizeChange, higher_is_better: bool) -> Lead:
    """Turn a difference of scores, first minus second, into the first one's lead, as yet without a p or a status."""
    tied = pair["diff"] == 0 and pair["low"] == 0 and pair["high"] == 0
    found = Lead(pair["diff"], pair["low"], pair["high"], None, "", tied)
    return found if higher_is_better else _negated(found)


def _negated(found: Lead) -> Lead:
    low, high = (None if end is None else -end for end in (found.high, found.low))
    return found._replace(by=-found.by, low=low, high=high)


def _leads(pairs: list[Pair], summary: Summary) -> dict[tuple[str, str], Lead]:
    leads = {}
    for pair in pairs:
        found = lead(pair, summary["higher_is_better"])._replace(p=pair["p"], status=pair["status"])
        leads[pair["a"], pair["b"]] = found
        leads[pair["b"], pair["a"]] = _negated(found)._replace(status=_REVERSED.get(found.status, found.status))
    return leads


def is_proven(summary: Summary) -> bool:
    """Whether the statistics prove the recommendation, whatever the warnings say of it."""
    recommendation = summary["recommendation"]
    return recommendation is not None and recommendation["proven"]


def within_margin(summary: Summary) -> list[str]:
    recommendation = summary["recommendation"]
    return recommendation["within_margin"] if recommendation else []


def baseline(summary: Summary) -> float | None:
    """The score of predicting without features, on the rows that decided."""
    final = summary["details"]["final"]
    return final["baseline"] if final else summary["baseline"]
