"""Dropping algorithms early during cross-validation. Only the scores so far decide, so timing has no effect."""

import math
from dataclasses import dataclass
from functools import cached_property

from mcpbench.stats.intervals.fold_scores import NONE_UNSEEN, FoldScores, UnseenMistakes
from mcpbench.stats.intervals.folds import Interval
from mcpbench.stats.rules import Rules

EARLY_SHARE = 0.2  # of alpha, for dropping an algorithm early; the last round has the rest
# In every fold. With fewer, the first folds may lack the large groups or heavy rows that would decide.
FEWEST_UNITS_TO_RACE = 20
# Of the leader's lead over the baseline or, if that is less, of its distance from a perfect score.
NEGLIGIBLE_SHARE = 0.02  # a smaller gap is not worth more fits
NEAR_TIE_SHARE = 0.05  # once the fits are over, algorithms with a smaller gap are reported as nearly tied


@dataclass(frozen=True)
class Race:
    """The state of a cross-validation in which clearly worse algorithms skip the remaining folds.

    An algorithm is dropped while the leader is shown to beat it, by more than the margin, on the folds that it has. So
    one that could still be within the margin stays. A dropped one returns if the leader fails, or if a new leader is
    not shown to beat it. Dropping one algorithm is one claim among many, and shares alpha. That the leader beats all
    the others is a single claim, as it is after the last fold.

    An algorithm also stops while its gap to the leader is shown to be negligible, since either would then do.
    """

    scores: FoldScores
    rules: Rules
    baseline: str | None = None  # its name among the scores; it is compared, but does not compete
    unseen: UnseenMistakes = NONE_UNSEEN

    @property
    def is_on(self) -> bool:
        """Whether algorithms can be dropped early."""
        return bool(self.scores.on_disjoint_sets) and self.scores.folds > 1

    @cached_property
    def names(self) -> list[str]:
        return sorted(name for name in self.scores.values if name != self.baseline)

    @cached_property
    def rounds(self) -> int:
        """The most folds that any algorithm has been scored on."""
        return max(map(self.folds_done, self.names), default=0)

    @cached_property
    def leader(self) -> str:
        """The algorithm with the best mean among those with the most folds.

        A tie within rounding error goes to a single algorithm before a blend, and then by name.
        """
        front = [name for name in self.names if self.folds_done(name) == self.rounds]
        front.sort(key=lambda name: name == self.rules.blend)
        return min(front, key=lambda name: float(f"{-self.scores.sign * self.scores.mean(name):.11e}"))

    @cached_property
    def dropped(self) -> list[str]:
        """The algorithms that are dropped before the last fold."""
        rivals = [name for name in self.names if name != self.leader]
        margin = self.rules.margin or 0
        early = [name for name in rivals if self.folds_done(name) < self.scores.folds]
        if early and all(self.lead(self.leader, name, among=1).low > margin for name in rivals):
            return early
        return [name for name in early if self.lead(self.leader, name).low > margin]

    def small_gap(self, share: float) -> float:
        """Return the size of gap that is such a share of the leader's lead, and within any margin.

        It is 0 with a champion, whose gate must see any gap, and for a scorer whose perfect score is not known.
        """
        over_baseline = self.lead_over_baseline(self.leader)
        perfect = self.rules.score_range[self.rules.higher_is_better]
        if over_baseline is None or over_baseline.low <= 0 or self.rules.champion or math.isinf(perfect):
            return 0.0
        size = share * min(over_baseline.low, abs(perfect - self.scores.mean(self.leader)))
        return min(size, self.rules.margin or size)

    @cached_property
    def near_ties(self) -> list[str]:
        """The algorithms whose gap to the leader is shown to be negligible, so that they need no more fits."""
        return self.within(self.small_gap(NEGLIGIBLE_SHARE))

    def within(self, size: float) -> list[str]:
        """Return the algorithms whose gap to the leader is shown to be under this size, as is any other's lead."""
        unbeaten = [name for name in self.names if name not in self.dropped]

        def is_near_tie(name: str) -> bool:
            gap, low, _, folds = self.lead(self.leader, name)
            # One that is ahead on its own folds may lead, and one with the same scores may differ on rare rows.
            if gap < 0 or (gap == low == 0 and folds < self.scores.folds) or -low >= size:
                return False
            return all(self.lead(other, name).high < size for other in unbeaten if other != name)

        return [name for name in unbeaten if name != self.leader and is_near_tie(name)]

    def folds_done(self, name: str) -> int:
        return len(self.scores.values[name])

    def lead(self, a: str, b: str, among: int | None = None) -> Interval:
        """Return the lead of a over b. Alpha is shared `among` that many claims, by default one for each rival."""
        early = min(self.folds_done(a), self.folds_done(b)) < self.scores.folds
        share = EARLY_SHARE if early else 1 - EARLY_SHARE if self.is_on else 1
        alpha = share * self.rules.alpha / (among or max(1, len(self.names) - 1))
        lead = self.unseen.widen(self.scores.interval(a, b, alpha, self.baseline), alpha)
        return lead.within(self.rules.widest_gap)

    def lead_over_baseline(self, name: str) -> Interval | None:
        """Return a lead for which alpha is shared among all the algorithms, since this one was picked for its score."""
        if self.baseline is None or self.baseline not in self.scores.values:
            return None
        return self.lead(name, self.baseline, among=len(self.names))

    def next_folds(self) -> dict[str, range]:
        """Return the folds on which each algorithm is to be scored next. There are none when the race is over."""
        folds = self.scores.folds
        if not self.names:
            return {}
        if not self.rounds:
            return dict.fromkeys(self.scores.values, range(1 if self.is_on else folds))
        active = [name for name in self.scores.values if name not in (*self.dropped, *self.near_ties)]
        over_baseline = self.lead_over_baseline(self.leader)
        is_open = not set(active) <= {self.leader, self.baseline} or (over_baseline and over_baseline.low <= 0)
        if not is_open and (nearest := self._nearest_if_vague()):
            active.append(nearest)
            is_open = True
        if behind := [name for name in active if self.folds_done(name) < self.rounds]:
            return {name: range(self.folds_done(name), self.folds_done(name) + 1) for name in behind}
        if not is_open or self.rounds == folds:
            return {}
        return {name: range(self.rounds, self.rounds + 1) for name in active if self.folds_done(name) == self.rounds}

    def _nearest_if_vague(self) -> str | None:
        """Return a winner's nearest rival, if its interval reaches more than half of its gap to either side."""
        if self.near_ties or not self.dropped:
            return None
        leads = {name: self.lead(self.leader, name, among=1) for name in self.names if name != self.leader}
        nearest = min(leads, key=lambda name: leads[name].gap)
        gap, low, high, folds = leads[nearest]
        return nearest if folds < self.scores.folds and max(gap - low, high - gap) > gap / 2 else None
