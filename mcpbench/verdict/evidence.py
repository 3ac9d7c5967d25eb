"""What a comparison has shown, in one form for blocks, folds, trained models and ranks."""

import math
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from mcpbench.notices import Notice
from mcpbench.stats.intervals.folds import Interval
from mcpbench.stats.results import Pair, Status
from mcpbench.stats.rules import Rules
from mcpbench.summary import Basis, Segment, Times

_OPPOSITE: dict[Status, Status] = {"better": "worse", "worse": "better"}


class Lead(NamedTuple):
    """How much better one algorithm is than another. Positive is better, whichever way the metric points."""

    gap: float
    low: float  # the interval already allows for the number of comparisons
    high: float
    status: Status
    tied: bool  # their scores are identical
    p: float | None = None

    def reversed(self) -> "Lead":
        """Return the other algorithm's lead over this one."""
        status = _OPPOSITE.get(self.status, self.status)
        return self._replace(gap=-self.gap, low=-self.high, high=-self.low, status=status)


class LargerSize(NamedTuple):
    """Scores on blocks that are larger than the size that decides."""

    train_rows: int
    means: Mapping[str, float]
    winners_over: Mapping[str, Sequence[str]]  # those shown to beat each algorithm; empty if the size is not tested
    failed: Collection[str]


@dataclass(frozen=True)
class Evidence:
    """The scores at the size that decides, and what else is known that could undermine them."""

    basis: Basis
    train_rows: int | None
    test_sets: int
    means: Mapping[str, float]  # the leader first, and then the others, nearest first
    lead: Callable[[str, str], Lead]  # of the first algorithm over the second
    beaten_by: Mapping[str, str]  # for each algorithm that is shown to be beaten, the best of those that beat it
    # The first's lead over the second, with alpha shared among so many claims. Scores made elsewhere have no gate.
    shared_lead: Callable[[str, str, int], Interval] | None = None
    test_rows: int | None = None
    segments: Sequence[Segment] | None = ()  # None if they were asked for, and could not be compared
    ranks: Mapping[str, float] | None = None  # across datasets, the mean ranks, which the leaderboard shows
    scored_on: Mapping[str, int] = field(default_factory=dict)  # the number of test sets, where it is not all of them
    dropped_early: Collection[str] = ()  # those shown to trail by more than the margin before the last fold
    near_ties: Collection[str] = ()  # those whose gap to the leader is shown to be small
    seconds: Mapping[str, float] = field(default_factory=dict)  # of CPU time, to fit and predict
    times: Mapping[str, Times] = field(default_factory=dict)  # the same in its two parts
    exact: bool = False  # the scores are from disjoint training sets, so the test needs no simulation to support it
    smaller_steps: Sequence["Evidence"] = ()  # the final's earlier sizes, of which the first is its folds
    left_behind: Mapping[str, int] = field(default_factory=dict)  # those not tried here, and the last size of each

    baseline: float | None = None  # the score of predicting without features
    beats_baseline: Callable[[str], bool] | None = None  # None if there is no baseline
    baseline_failed: bool = False

    # Each algorithm without a score here, and those that were shown to beat it on smaller blocks.
    failed: Mapping[str, Collection[str]] = field(default_factory=dict)
    lacking: Collection[str] = ()  # those with missing scores, whose datasets were left out for all
    final_failed: bool = False  # these are the blocks' scores, because every algorithm failed in the final
    larger_sizes: Sequence[LargerSize] = ()  # ascending
    on_random_folds: "Evidence | None" = None  # if these scores are under a stricter split that the profile found
    on_complete_rows: "Evidence | None" = None  # if one of the compared pair lacks some predictions
    warnings: Sequence[Notice] = ()  # those of a leak, a failed profile and too few units can stop the verdict


def leads_from_pairs(pairs: Iterable[Pair], rules: Rules) -> dict[tuple[str, str], Lead]:
    """Turn tests of a - b into each algorithm's lead over each other one."""
    leads = {}
    for pair in pairs:
        low, high = bounds(pair["low"], pair["high"])
        tied = pair["diff"] == low == high == 0
        difference = Lead(pair["diff"], low, high, pair["status"], tied, pair["p"])
        lead = difference if rules.higher_is_better else difference.reversed()._replace(status=pair["status"])
        leads[pair["a"], pair["b"]] = lead
        leads[pair["b"], pair["a"]] = lead.reversed()
    return leads


def bounds(low: float | None, high: float | None) -> tuple[float, float]:
    """Return the ends of an interval as numbers. In JSON an infinite end is null."""
    return -math.inf if low is None else low, math.inf if high is None else high


def pairwise_evidence(
    basis: Basis,
    train_rows: int | None,
    test_sets: int,
    means: Mapping[str, float],
    leads: Mapping[tuple[str, str], Lead],
) -> Evidence:
    """Return the evidence from tests of all pairs. `means` has the algorithms in order, best first.

    By ranks, the first can be beaten, and the best of the unbeaten then leads. If the wins form a cycle, so that all
    are beaten, they show nothing about which is best.
    """
    beaten_by: dict[str, str] = {}
    for winner in means:
        for loser in means:
            if loser != winner and leads[winner, loser].status == "better":
                beaten_by.setdefault(loser, winner)
    if len(beaten_by) == len(means):
        beaten_by = {}
    unbeaten = [name for name in means if name not in beaten_by]
    in_order = {name: means[name] for name in (*unbeaten[:1], *means)}
    return Evidence(basis, train_rows, test_sets, in_order, lambda a, b: leads[a, b], beaten_by)
