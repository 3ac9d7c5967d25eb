"""The case for the recommended algorithm, in the words that every kind of comparison shares."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Literal

from mcpbench.metrics.catalog import metric_named
from mcpbench.notices import Code
from mcpbench.report.numbers import Scale, duration
from mcpbench.report.sentences import at_rows, name, names
from mcpbench.report.standings import Lead, Standings, at_design_size, at_size, baseline, is_proven, within_margin
from mcpbench.report.verdict.cautions import gate_outcome
from mcpbench.report.verdict.model_words import contestant
from mcpbench.report.warnings import leaks, messages
from mcpbench.summary import Summary

Tone = Literal["proven", "unproven", "stop"]
_BASELINE = "a baseline that ignores the features"


@dataclass(frozen=True)
class Case(ABC):
    """The case for `pick`, from the standings where it was chosen."""

    summary: Summary
    scale: Scale
    standings: Standings
    pick: str

    unit: ClassVar[str]  # what each score was measured on

    @abstractmethod
    def unproven(self) -> str:
        """The headline when the statistics do not prove the pick."""

    @abstractmethod
    def reasons(self) -> Iterator[str]:
        """The sentences that support the headline."""

    @cached_property
    def design(self) -> Standings:
        return at_design_size(self.summary)

    @cached_property
    def rivals(self) -> dict[str, Lead]:
        return self.standings.rivals(self.pick)

    @cached_property
    def largest(self) -> Standings | None:
        """The largest size that scored the pick beside others, if it is beyond the one that decided."""
        points = [point for point in self.summary["details"]["curve"] if self.pick in point["means"]]
        if points and points[-1]["train_rows"] > (self.standings.train_rows or 0) and len(points[-1]["means"]) > 1:
            return at_size(self.summary, points[-1]["train_rows"])
        return None

    @cached_property
    def overtaken(self) -> Standings | None:
        """That size, if another algorithm is ahead there by more than the margin."""
        if not (largest := self.largest):
            return None
        ahead, own = largest.means[largest.ranked[0]], largest.means[self.pick]
        differs = self.scale.score(ahead) != self.scale.score(own)
        return largest if differs and abs(ahead - own) > (self.summary["margin"] or 0) else None

    @cached_property
    def first_failure(self) -> int | None:
        """The smallest size, beyond that of the choice, at which the pick's curve has a gap."""
        sizes = [gap["train_rows"] for gap in self.summary["details"]["gaps"] if gap["algorithm"] == self.pick]
        return min((rows for rows in sizes if rows > (self.standings.train_rows or 0)), default=None)

    @property
    def at(self) -> str:
        return at_rows(self.standings.train_rows)

    @property
    def noun(self) -> str:
        return contestant(self.summary)

    @property
    def about_class(self) -> str:
        """The words that name the positive class, if the metric depends on it."""
        data = self.summary["details"]["data"]
        metric = metric_named(self.summary["metric"], self.summary["higher_is_better"])
        if data and data["positive"] is not None and metric.depends_on_positive(len(data["classes"])):
            return f" (positive class {name(data['positive'])})"
        return ""

    @property
    def margin(self) -> str:
        return self.scale.margin(self.summary["margin"] or 0)

    @property
    def absent(self) -> list[str]:
        """Those that have scores at the design's size, but none where the choice was made."""
        return [other for other in self.design.ranked if other not in self.standings.means]

    @property
    def alone(self) -> bool:
        return not self.rivals and not self.absent

    @property
    def proven(self) -> bool:
        """Whether the statistics prove the pick, and no larger size speaks against it."""
        return bool(self.rivals) and is_proven(self.summary) and not self.overtaken and self.first_failure is None

    @property
    def below_baseline(self) -> bool:
        mean, floor = self.standings.means[self.pick], baseline(self.summary)
        if floor is None or self.scale.score(mean) == self.scale.score(floor):
            return False
        return (mean < floor) == self.summary["higher_is_better"]

    @property
    def tone(self) -> Tone:
        return "stop" if self.stop() else "proven" if self.proven else "unproven"

    def headline(self) -> str:
        return self.stop() or self.choice()

    def stop(self) -> str | None:
        """The headline, if there is a reason to ship nothing whoever won."""
        pick, at = name(self.pick), self.at
        if self.pick in self.summary["failed"]:
            return f"Nothing to ship yet: every algorithm failed at full size. {pick} was the pick{at}."
        if self.below_baseline:
            return f"Nothing to ship yet: {pick}, the pick{at}, is worse than the baseline."
        if self.alone:
            return f"Only {pick} finished, so nothing was compared."
        if messages(self.summary, Code.NO_BETTER_THAN_BASELINE):
            return f"Nothing to ship yet: {pick}, the pick{at}, is not shown to beat the baseline."
        if leaks(self.summary):
            return f"Check a possible leak before you ship: {pick} is the pick{at}, but its score may not be real."
        return None

    def choice(self) -> str:
        pick, at = name(self.pick), self.at
        if not self.rivals:
            return f"Only {pick} finished{at}, so it is the pick, but unproven."
        if self.proven:
            return f"{'Ship' if self.summary['details']['data'] else 'Choose'} {pick}: {self.merit()}{at}."
        if not is_proven(self.summary):
            return self.unproven()
        if larger := self.overtaken:
            return self.not_settled(f"{name(larger.ranked[0])} is ahead at {larger.train_rows:,}")
        return self.not_settled(f"it failed at {self.first_failure:,}")

    def not_settled(self, objection: str) -> str:
        return f"Not settled: {name(self.pick)} is the pick{self.at}, but {objection}."

    def tie(self) -> str | None:
        """The headline, if all that the pick does not beat have the very same scores."""
        close = {other: found for other, found in self.rivals.items() if found.status != "better"}
        if close and all(found.tied for found in close.values()):
            return f"A tie{self.at}: {names([self.pick, *close])} scored identically on every {self.unit}."
        return None

    def merit(self) -> str:
        if all(found.status == "better" for found in self.rivals.values()):
            if len(self.rivals) == 1:
                return f"it beats {names(self.rivals)}"
            finished = " that finished" if self.summary["failed"] or self.absent else ""
            return f"it is the best of {len(self.rivals) + 1} {self.noun}s{finished}"
        near, within = within_margin(self.summary), f"shown to be within {self.margin} of the best"
        if self.pick not in near:
            return f"it is the only {self.noun} that no other is shown to beat"
        if len(near) == 1:
            return f"it is the only {self.noun} {within}"
        if (recommendation := self.summary["recommendation"]) and recommendation["rule"] == "cheapest_within_margin":
            seconds = self.standings.seconds
            if any(seconds[other] < seconds[self.pick] for other in near):  # though not clearly cheaper
                return f"it has the best mean of the cheapest algorithms {within}"
            return f"it is the cheapest algorithm {within}"
        return f"it has the best mean of the {len(near)} {self.noun}s {within}"

    def doubts(self) -> Iterator[str]:
        if self.alone and not self.below_baseline and messages(self.summary, Code.NO_BETTER_THAN_BASELINE):
            yield f"{name(self.pick)} is not shown to beat {_BASELINE}."
        if (rows := self.first_failure) is not None:
            yield f"{name(self.pick)} failed at {rows:,} training rows, so it may not hold up on larger data."
        if absent := [other for other in self.absent if other not in self.summary["failed"]]:
            yield f"There is no score{self.at} for {names(absent)}, which might have done better."
        if larger := self.overtaken:
            leader = larger.ranked[0]
            gap = self.scale.gap(abs(larger.means[leader] - larger.means[self.pick]))
            hint = "At" if larger.leads else "A hint, from an untested size: at"
            yield f"{hint} {larger.train_rows:,} rows {name(leader)} is ahead of {name(self.pick)} by {gap}."

    def by(self, found: Lead) -> str:
        interval = "" if found.low is None else f" (interval {self.scale.span(found.low, found.high)})"
        return f"{self.scale.gap(found.by)}{interval}"

    def score(self, *, with_size: bool) -> str:
        mean = self.scale.score(self.standings.means[self.pick])
        metric = self.scale.label + self.about_class
        line = f"The mean {metric} of {name(self.pick)} is {mean}{self.at if with_size else ''}"
        if (floor := baseline(self.summary)) is not None:
            return f"{line}, against {self.scale.score(floor)} for {_BASELINE}."
        return f"{line}; {'higher' if self.summary['higher_is_better'] else 'lower'} is better."

    def rivals_by_status(self) -> dict[str, dict[str, Lead]]:
        kinds: dict[str, dict[str, Lead]] = {}
        for other, found in self.rivals.items():
            kinds.setdefault("tied" if found.tied else found.status, {})[other] = found
        return kinds

    def comparisons(self) -> Iterator[str]:
        kinds = self.rivals_by_status()
        if beaten := kinds.get("better"):
            yield from self.wins(beaten)
        if tied := kinds.get("tied"):
            also = ", so they are equivalent" if self.summary["margin"] else ""
            yield f"It ties with {names(tied)}: their scores are identical on every {self.unit}{also}."
        if equivalent := kinds.get("equivalent"):
            yield f"It is equivalent to {names(equivalent)}: any gap is shown to be within {self.margin}."
        if ahead := kinds.get("worse"):
            yield f"At this size it is shown to be behind {names(ahead)}."
        if undecided := kinds.get("undecided"):
            yield f"Against {names(undecided, 3)} it is undecided: {self.range(list(undecided.values()))}."

    def whom(self, beaten: dict[str, Lead]) -> str:
        return f"all {len(beaten)} others" if 2 < len(beaten) == len(self.rivals) else names(beaten, 3)

    def wins(self, beaten: dict[str, Lead]) -> Iterator[str]:
        nearest = min(beaten, key=lambda other: beaten[other].by)
        which = f"; the nearest, {name(nearest)}," if len(beaten) > 1 else ""
        yield f"It is shown to beat {self.whom(beaten)}{which} by {self.by(beaten[nearest])}."

    def range(self, leads: list[Lead]) -> str:
        lows, highs = [found.low for found in leads if found.low], [found.high for found in leads if found.high]
        if len(lows) < len(leads) or len(highs) < len(leads):  # an end at zero or undefined: the sign test failed
            return f"there are too few {self.unit}s to tell"
        return f"it could be up to {self.scale.gap(-min(lows))} worse, or up to {self.scale.gap(max(highs))} better"

    def price(self) -> Iterator[str]:
        seconds = self.standings.seconds
        dearer = [other for other in self.rivals if other in within_margin(self.summary) and other in seconds]
        if self.proven and dearer and self.pick in seconds:
            yield (
                f"It takes {duration(seconds[self.pick])} to fit and predict, against {duration(seconds[dearer[0]])} "
                f"for {name(dearer[0])}, which is also within the margin."
            )

    def passed_gate(self) -> Iterator[str]:
        if (gate := self.summary["gate"]) and gate["passed"]:
            yield gate_outcome(self.summary, gate)
