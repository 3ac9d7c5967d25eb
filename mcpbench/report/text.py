"""The verdict in plain words: what to ship, why, how sure we are, and what undermines it."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from mcpbench.report.assurance import assurance
from mcpbench.report.notices import DOUBTS, messages
from mcpbench.report.standings import Lead, Standings, at_design_size, at_size, deciding, lead
from mcpbench.report.units import Summary, Units, details, duration
from mcpbench.report.words import count, name, names, plain, sentence, shorten

Tone = Literal["proven", "unproven", "stop"]
_BASELINE = "a baseline that ignores the features"


@dataclass(frozen=True)
class Verdict:
    """Sentences with their names still marked; see `words.name`."""

    tone: Tone
    headline: str
    cautions: list[str]
    reasons: list[str]
    assurance: list[str]  # how sure we are


def verdict(summary: Summary) -> list[str]:
    """Plain sentences: the lead, then whatever undermines it, then the reasons and how sure we are."""
    found = compose(summary)
    return [plain(line) for line in (found.headline, *found.cautions, *found.reasons, *found.assurance)]


def number(value: float | None, summary: Summary) -> str:
    """A score in the units of the summary's metric."""
    return Units.of(summary).score(value)


def compose(summary: Summary) -> Verdict:
    table, cautions = deciding(summary), list(_cautions(summary))
    if not table.means:
        return Verdict("stop", "No algorithm finished, so there is nothing to compare or ship.", cautions, [], [])
    case = _Case(summary, Units.of(summary), table, summary.get("recommended") or table.ranked[0])
    return Verdict(
        case.tone, case.headline(), [*cautions, *case.doubts()], list(case.reasons()), list(assurance(summary, table))
    )


def _at(train_rows: int | None) -> str:
    return f" at {train_rows:,} training rows" if train_rows else ""


@dataclass(frozen=True)
class _Case:
    """The case for `pick`, from the standings at the size where it was chosen."""

    summary: Summary
    units: Units
    table: Standings
    pick: str

    @cached_property
    def design(self) -> Standings:
        return at_design_size(self.summary)

    @cached_property
    def rivals(self) -> dict[str, Lead]:
        return self.table.rivals(self.pick)

    @cached_property
    def untested(self) -> Standings | None:
        """The largest size that scored the pick beside others, if it is beyond those that could be tested."""
        points = [point for point in details(self.summary).get("curve") or () if self.pick in point["means"]]
        if points and not points[-1]["tested"] and points[-1]["train_rows"] > (self.table.train_rows or 0):
            return at_size(self.summary, points[-1]["train_rows"]) if len(points[-1]["means"]) > 1 else None
        return None

    @property
    def within_margin(self) -> list[str]:
        return (self.summary.get("recommendation") or {}).get("within_margin") or []

    @property
    def proven(self) -> bool:
        return bool(self.rivals and (self.summary.get("recommendation") or {}).get("proven"))

    @property
    def reversal(self) -> Summary | None:
        change = details(self.summary).get("size_change")
        return change if change and change["shown"] else None

    @property
    def margin(self) -> str:
        return self.units.margin(self.summary.get("margin") or 0)

    @property
    def tone(self) -> Tone:
        if self.warned("possible_leak") or self.warned("no_better_than_baseline") or len(self.design.means) == 1:
            return "stop"
        return "proven" if self.proven else "unproven"

    def warned(self, code: str) -> bool:
        return bool(messages(self.summary, code))

    def headline(self) -> str:
        if not (change := self.reversal):
            return self.choice()
        start = "The ranking changes with training size:"
        if not self.picks_the_new_leader():
            return f"{start} {name(change['winner'])} beats {name(change['loser'])} on large data."
        if self.proven:
            return f"{start} ship {name(self.pick)} for large data."
        return f"{start} for large data, {name(self.pick)} is the best bet, though unproven."

    def picks_the_new_leader(self) -> bool:
        return self.reversal is not None and self.reversal["winner"] == self.pick and self.tone != "stop"

    def choice(self) -> str:
        pick, at = name(self.pick), _at(self.table.train_rows)
        if len(self.design.means) == 1:
            return f"Only {pick} finished, so nothing was compared."
        if self.warned("no_better_than_baseline"):
            return f"Nothing to ship yet: {pick}, the pick{at}, is not shown to beat the baseline."
        if self.warned("possible_leak"):
            return f"Check a possible leak before you ship: {pick} is the pick{at}, but its score may not be real."
        if not self.rivals:
            return f"Only {pick} finished{at}, so it is the pick, but unproven."
        if self.proven:
            return f"{'Ship' if details(self.summary).get('data') else 'Choose'} {pick}: {self.merit()}{at}."
        close = {other: found for other, found in self.rivals.items() if found.status != "better"}
        if close and all(found.tied for found in close.values()):
            return f"A tie{at}: {names([self.pick, *close])} scored identically on every block."
        if self.pick != self.table.ranked[0]:
            return f"No clear winner{at}: {pick} is an unproven pick, as those ahead of it lose at a larger size."
        return f"No clear winner{at}: {pick} has the best mean, but is unproven."

    def merit(self) -> str:
        if all(found.status == "better" for found in self.rivals.values()):
            if len(self.rivals) == 1:
                return f"it beats {names(self.rivals)}"
            finished = " that finished" if self.summary.get("failed") or self.absent() else ""
            return f"it is the best of {len(self.rivals) + 1} algorithms{finished}"
        within = f"shown to be within {self.margin} of the best"
        if self.pick not in self.within_margin:
            return "it is the only algorithm that no other is shown to beat"
        if len(self.within_margin) == 1:
            return f"it is the only algorithm {within}"
        if self.summary["recommendation"]["rule"] == "cheapest_within_margin":
            return f"it is the cheapest algorithm {within}"
        return f"it has the best mean of the {len(self.within_margin)} algorithms {within}"

    def absent(self) -> list[str]:
        return [other for other in self.design.ranked if other not in self.table.means]

    def first_failure(self) -> int | None:
        """The smallest size, beyond that of the choice, at which the pick's curve has a gap."""
        sizes = [gap["train_rows"] for gap in details(self.summary).get("gaps") or () if gap["algorithm"] == self.pick]
        return min((rows for rows in sizes if rows > (self.table.train_rows or 0)), default=None)

    def doubts(self) -> Iterator[str]:
        if self.warned("no_better_than_baseline") and len(self.design.means) == 1:
            yield f"{name(self.pick)} is not shown to beat {_BASELINE}."
        if (rows := self.first_failure()) is not None:
            yield f"{name(self.pick)} failed at {rows:,} training rows, so it may not hold up on larger data."
        if absent := self.absent():
            yield f"There is no score{_at(self.table.train_rows)} for {names(absent)}, which might have done better."
        if (largest := self.untested) and (leader := largest.ranked[0]) != self.pick:
            scores = [self.units.score(largest.means[algorithm]) for algorithm in (leader, self.pick)]
            gap = abs(largest.means[leader] - largest.means[self.pick])
            if gap > (self.summary.get("margin") or 0) and len(set(scores)) > 1:
                yield (
                    f"A hint, from an untested size: at {largest.train_rows:,} rows {name(leader)} is ahead of "
                    f"{name(self.pick)} by {self.units.gap(gap)}."
                )

    def reasons(self) -> Iterator[str]:
        if change := self.reversal:
            ahead = lead(change, {"higher_is_better": change["diff"] > 0})
            yield (
                f"{name(change['loser'])} has the best mean{_at(self.design.train_rows)}, but at "
                f"{change['train_rows']:,} {name(change['winner'])} is shown to beat it by {self.by(ahead)}."
            )
            if not self.picks_the_new_leader() or len(self.within_margin) > 1:
                yield self.choice()
        yield self.score()
        yield from self.comparisons()
        yield from self.price()
        yield from self.other_sizes()
        if (gate := self.summary.get("gate")) and gate["passed"]:
            yield _gate(self.summary)

    def by(self, found: Lead) -> str:
        interval = "" if found.low is None else f" (interval {self.units.span(found.low, found.high)})"
        return f"{self.units.gap(found.by)}{interval}"

    def score(self) -> str:
        line = f"The mean {self.units.label} of {name(self.pick)} is {self.units.score(self.table.means[self.pick])}"
        if self.reversal or len(self.design.means) == 1:  # otherwise the lead has given the size
            line += _at(self.table.train_rows)
        if (baseline := self.summary.get("baseline")) is not None:
            return f"{line}, against {self.units.score(baseline)} for {_BASELINE}."
        return f"{line}; {'higher' if self.summary['higher_is_better'] else 'lower'} is better."

    def comparisons(self) -> Iterator[str]:
        kinds: dict[str, dict[str, Lead]] = {}
        for other, found in self.rivals.items():
            kinds.setdefault("tied" if found.tied else found.status, {})[other] = found
        if beaten := kinds.get("better"):
            yield from self.wins(beaten)
        if tied := kinds.get("tied"):
            also = ", so they are equivalent" if self.summary.get("margin") else ""
            yield f"It ties with {names(tied)}: their scores are identical on every block{also}."
        if equivalent := kinds.get("equivalent"):
            yield f"It is equivalent to {names(equivalent)}: any gap is shown to be within {self.margin}."
        if ahead := kinds.get("worse"):
            yield f"At this size it is shown to be behind {names(ahead)}."
        if undecided := kinds.get("undecided"):
            yield f"Against {names(undecided, 3)} it is undecided: {self.range(list(undecided.values()))}."

    def wins(self, beaten: dict[str, Lead]) -> Iterator[str]:
        nearest = min(beaten, key=lambda other: beaten[other].by)
        whom = f"all {len(beaten)} others" if 2 < len(beaten) == len(self.rivals) else names(beaten, 3)
        change = self.reversal or {}
        if (self.pick, nearest, self.table.train_rows) == tuple(map(change.get, ("winner", "loser", "train_rows"))):
            if len(beaten) > 1:  # the first reason has already given this gap
                yield f"It is shown to beat {whom}."
        elif len(beaten) == 1:
            yield f"It is shown to beat {whom} by {self.by(beaten[nearest])}."
        else:
            yield f"It is shown to beat {whom}; the nearest, {name(nearest)}, by {self.by(beaten[nearest])}."

    def range(self, leads: list[Lead]) -> str:
        lows, highs = [found.low for found in leads if found.low], [found.high for found in leads if found.high]
        if len(lows) < len(leads) or len(highs) < len(leads):  # an end at zero or undefined: the sign test failed
            return "there are too few blocks to tell"
        return f"it could be up to {self.units.gap(-min(lows))} worse, or up to {self.units.gap(max(highs))} better"

    def price(self) -> Iterator[str]:
        seconds = self.table.seconds
        dearer = [other for other in self.rivals if other in self.within_margin and other in seconds]
        if self.proven and dearer and self.pick in seconds:
            yield (
                f"It takes {duration(seconds[self.pick])} to fit and predict, against {duration(seconds[dearer[0]])} "
                f"for {name(dearer[0])}, which is also within the margin."
            )

    def other_sizes(self) -> Iterator[str]:
        if not self.reversal and self.design.train_rows != self.table.train_rows:
            first, at = self.design.ranked[0], f"At the design's {self.design.train_rows:,} rows"
            if self.design.best == [first]:
                also = " too" if first == self.pick and self.table.best == [first] else ""
                yield f"{at}, {name(first)} is the sole best{also}."
            elif first != self.pick:
                yield f"{at}, {name(first)} has the best mean."
        if (largest := self.untested) and largest.ranked[0] == self.pick:
            score = self.units.score(largest.means[self.pick])
            among = " of those that finished" if len(largest.means) < len(self.design.means) else ""
            yield (
                f"At {largest.train_rows:,} rows, an untested size, {name(self.pick)} has the best mean "
                f"({score}){among}."
            )


def _cautions(summary: Summary) -> Iterator[str]:
    if leaks := messages(summary, "possible_leak"):
        more = f" There {'is' if len(leaks) == 2 else 'are'} {count(len(leaks) - 1, 'more leak warning')}."
        yield f"Possible leak: {sentence(leaks[0])}{more if len(leaks) > 1 else ''}"
    failed = summary.get("failed") or {}
    if len(failed) > 2:
        yield f"{len(failed)} algorithms failed and are left out of the comparison: {names(failed)}."
    else:
        for algorithm, cause in failed.items():
            yield f"{name(algorithm)} failed and is left out of the comparison: {sentence(shorten(cause, 200))}"
    if (gate := summary.get("gate")) and not gate["passed"]:
        yield _gate(summary)
    yield from (doubt for code, doubt in DOUBTS.items() if messages(summary, code))


def _gate(summary: Summary) -> str:
    gate, margin = summary["gate"], summary.get("margin")
    champion, at = f"the champion, {name(gate['champion'])},", _at(gate.get("train_rows"))
    by = f" by more than {Units.of(summary).margin(margin)}" if margin else ""
    if gate["passed"]:
        return f"The gate is passed: {champion} is not shown to be beaten{by}{at}."
    if not gate["beaten_by"]:
        return f"The gate is not passed: {champion} has no score{at}."
    return f"The gate is not passed: {champion} is shown to trail {names(gate['beaten_by'])}{by}{at}."
