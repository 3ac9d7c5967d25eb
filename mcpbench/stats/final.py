"""The verdict of the final: the leader, each other algorithm's gap to it, the recommendation and the gate.

The leader is proven when it beats every other algorithm at the unadjusted level: that it came first is allowed for by
its having to beat the runner-up (rank verification). Every other claim shares alpha among the other algorithms.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from mcpbench.stats.cost import cost_decides, first_among_cheapest
from mcpbench.stats.intervals.folds import Interval
from mcpbench.stats.race import Race
from mcpbench.summary import Final, FinalGap, Gate, Recommendation, Rule, Status
from mcpbench.utils.strict_json import strict


@dataclass(frozen=True)
class Verdict:
    """Of a race that is over."""

    race: Race
    train_rows: int | None
    seconds: Mapping[str, float]  # of CPU time, to fit and predict

    @cached_property
    def rivals(self) -> list[str]:
        """All but the leader, nearest first."""
        race = self.race
        others = [name for name in race.names if name != race.leader]
        return sorted(others, key=lambda name: race.lead(race.leader, name).gap)

    @cached_property
    def leader_is_proven(self) -> bool:
        race = self.race
        return bool(self.rivals) and all(race.lead(race.leader, name, among=1).low > 0 for name in self.rivals)

    def lead(self, a: str, b: str) -> Interval:
        """The lead of a over b, with the interval that decides.

        A proven leader's is unadjusted, but for an upper end that is held against a margin: that is another claim.
        """
        adjusted = self.race.lead(a, b)
        if a != self.race.leader or not self.leader_is_proven:
            return adjusted
        plain = self.race.lead(a, b, among=1)
        return plain._replace(high=adjusted.high) if self.race.rules.margin else plain

    def most_lost(self, name: str) -> float:
        """The most by which any other algorithm could be better."""
        return max([0.0, *(self.race.lead(other, name).high for other in self.race.finalists if other != name)])

    @cached_property
    def within_margin(self) -> list[str]:
        """Those shown to trail no other by as much as the margin."""
        margin, race = self.race.rules.margin, self.race
        if margin is None or not self.rivals:
            return []
        return [
            name
            for name in race.finalists
            if all(race.lead(other, name).high < margin for other in race.finalists if other != name)
        ]

    @property
    def leaders(self) -> list[str]:
        """The leader, and those that it is not shown to beat."""
        return [self.race.leader, *(name for name in self.rivals if self.lead(self.race.leader, name).low <= 0)]

    @cached_property
    def recommended(self) -> str:
        """The best of the cheapest that are shown to be within the margin, or else the leader."""
        nearest_first = [name for name in (self.race.leader, *self.rivals) if name in self.within_margin]
        return first_among_cheapest(nearest_first, self.seconds) if nearest_first else self.race.leader

    def recommendation(self) -> Recommendation:
        within, rule = self.within_margin, self._rule()
        proven = self.leader_is_proven or bool(within)
        return {"proven": proven, "rule": rule, "train_rows": self.train_rows, "within_margin": within}

    def _rule(self) -> Rule:
        if self.leader_is_proven and set(self.within_margin) <= {self.race.leader}:
            return "sole_best"
        return "cheapest_within_margin" if cost_decides(self.within_margin, self.seconds) else "best_mean"

    def gate(self, champion: str) -> Gate:
        """Fail if the champion has no scores, or if a challenger is shown to lead it by more than the margin."""
        scored, margin = champion in self.race.names, self.race.rules.margin or 0
        others = [name for name in self.race.names if scored and name != champion]
        ahead = [name for name in others if self.lead(name, champion).low > margin]
        return {"champion": champion, "passed": scored and not ahead, "beaten_by": ahead, "train_rows": self.train_rows}

    def mean(self, name: str) -> float:
        """An algorithm's mean. One that left early is placed by its gap to the leader, as folds differ in ease."""
        race, scores = self.race, self.race.scores
        if race.played(name) == race.rounds:
            return scores.mean(name)
        return scores.mean(race.leader) - scores.sign * race.lead(race.leader, name).gap

    def section(self) -> Final:
        """The summary's `final`."""
        leader = self.race.leader
        means = {name: self.mean(name) for name in (leader, *self.rivals)}
        gaps = list(map(self._gap, self.rivals))
        folds = self.race.scores.folds
        return strict(Final(train_rows=self.train_rows, folds=folds, leader=leader, means=means, gaps=gaps))

    def _gap(self, name: str) -> FinalGap:
        gap, low, high, folds = self.lead(self.race.leader, name)
        status: Status = "equivalent" if name in self.within_margin else "worse" if low > 0 else "undecided"
        return {"algorithm": name, "folds": folds, "gap": gap, "low": low, "high": high, "status": status}


def pair_to_compare(verdict: Verdict, champion: str | None) -> tuple[str, str] | None:
    """The recommended algorithm, and the champion or else the best of the others."""
    others = [name for name in (verdict.race.leader, *verdict.rivals) if name != verdict.recommended]
    return (verdict.recommended, champion if champion in others else others[0]) if others else None
