"""The verdict in plain words: what to ship, why, how sure we are, and what undermines it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from mcpbench.report.notices import DOUBTS, messages
from mcpbench.report.standings import Lead, Standings, at_design_size, at_size, deciding, lead
from mcpbench.report.units import Summary, Units, details, duration, level
from mcpbench.report.words import count, name, names, plain, sentence, shorten

Tone = Literal["proven", "unproven", "stop"]
_BASELINE = "a baseline that ignores the features"


@dataclass(frozen=True)
class Verdict:
    """Sentences with their names still marked; see `words.name`."""

    tone: Tone
    headline: str
    reasons: list[str]
    cautions: list[str]


def verdict(summary: Summary) -> list[str]:
    """Plain sentences, the lead first."""
    found = compose(summary)
    return [plain(line) for line in (found.headline, *found.reasons, *found.cautions)]


def number(value: float | None, summary: Summary) -> str:
    """A score in the units of the summary's metric."""
    return Units.of(summary).score(value)


def compose(summary: Summary) -> Verdict:
    table = deciding(summary)
    cautions = list(_cautions(summary))
    if not table.means:
        return Verdict("stop", "No algorithm finished, so there is nothing to compare or ship.", [], cautions)
    case = _Case(summary, Units.of(summary), table, summary.get("recommended") or table.ranked[0])
    return Verdict(case.tone(), case.headline(), list(case.reasons()), [*cautions, *case.doubts()])


def _at(train_rows: int | None) -> str:
    return f" at {train_rows:,} training rows" if train_rows else ""


@dataclass(frozen=True)
class _Case:
    summary: Summary
    units: Units
    table: Standings
    pick: str

    @property
    def recommendation(self) -> Summary:
        return self.summary.get("recommendation") or {}

    @property
    def rivals(self) -> dict[str, Lead]:
        return self.table.rivals(self.pick)

    @property
    def proven(self) -> bool:
        return bool(self.rivals and self.recommendation.get("proven"))

    @property
    def reversal(self) -> Summary | None:
        change = details(self.summary).get("size_change")
        return change if change and change["shown"] else None

    @property
    def margin(self) -> str:
        return self.units.margin(self.summary.get("margin") or 0)

    def warned(self, code: str) -> bool:
        return bool(messages(self.summary, code))

    def tone(self) -> Tone:
        if self.warned("possible_leak") or self.warned("no_better_than_baseline") or len(self.table.means) == 1:
            return "stop"
        return "proven" if self.proven else "unproven"

    def headline(self) -> str:
        pick = name(self.pick)
        if change := self.reversal:
            winner, loser = name(change["winner"]), name(change["loser"])
            start = "The ranking changes with training size:"
            if change["winner"] == self.pick and self.tone() == "proven":
                return f"{start} for large data ({change['train_rows']:,} rows), ship {winner}, not {loser}."
            return f"{start} for large data ({change['train_rows']:,} rows), {winner} beats {loser}."
        if len(self.summary.get("means") or ()) == 1:
            return f"Only {pick} finished, so nothing was compared."
        return self.choice()

    def choice(self) -> str:
        pick, at = name(self.pick), _at(self.table.train_rows)
        if self.warned("no_better_than_baseline"):
            return f"Nothing to ship yet: {pick} is not shown to beat {_BASELINE}."
        if self.warned("possible_leak"):
            return f"Check a possible leak before you ship: {pick} is the pick{at}, but its score may not be real."
        if not self.rivals:
            return f"Only {pick} finished{at}, so nothing was compared there."
        if self.proven:
            return f"{'Ship' if details(self.summary).get('data') else 'Choose'} {pick}: {self.merit()}{at}."
        close = {other: found for other, found in self.rivals.items() if found.status != "better"}
        if close and all(found.tied for found in close.values()):
            return f"A tie{at}: {names([self.pick, *close])} scored identically on every block."
        if self.pick != self.table.ranked[0]:
            return f"No clear winner{at}: {pick} is the best guess, as those ahead of it lose at a larger size."
        return f"No clear winner{at}: {pick} has the best mean, but is unproven."

    def merit(self) -> str:
        rivals, within = self.rivals, self.recommendation.get("within_margin") or []
        if all(found.status == "better" for found in rivals.values()):
            if len(rivals) == 1:
                return f"it beats {names(rivals)}"
            return f"it is the best of {len(rivals) + 1} algorithms{' that finished' if self.summary.get('failed') else ''}"
        if self.summary.get("margin") is None:
            return "it is the only algorithm that no other is shown to beat"
        if len(within) < 2:
            return f"it is the only algorithm shown to be within {self.margin} of the best"
        if not self.table.seconds:
            return f"it is one of {len(within)} algorithms shown to be within {self.margin} of the best"
        return f"it is the cheapest algorithm shown to be within {self.margin} of the best"

    def reasons(self) -> Iterator[str]:
        if self.reversal:
            yield self.reversed_by(self.reversal)
            if self.reversal["winner"] != self.pick or self.tone() != "proven":
                yield self.choice()
        yield self.score()
        yield from self.comparisons()
        yield from self.price()
        yield from self.other_sizes()
        yield from self.reserved()
        if (gate := self.summary.get("gate")) and gate["passed"]:
            yield _gate(self.summary)
        if self.rivals:
            yield self.confidence()
        if (advice := details(self.summary).get("advice")) and not self.proven:
            yield sentence(advice["message"])

    def by(self, found: Lead) -> str:
        interval = "" if found.low is None else f" (interval {self.units.span(found.low, found.high)})"
        return f"{self.units.gap(found.by)}{interval}"

    def reversed_by(self, change: Summary) -> str:
        winner, loser, design = name(change["winner"]), name(change["loser"]), at_design_size(self.summary)
        return (
            f"{loser} has the better mean{_at(design.train_rows)}, but at {change['train_rows']:,} {winner} is shown to "
            f"beat it by {self.by(_winning(change))}."
        )

    def score(self) -> str:
        line = f"The mean {self.units.label} of {name(self.pick)} is {self.units.score(self.table.means[self.pick])}"
        if (baseline := self.summary.get("baseline")) is not None:
            return f"{line}{_at(self.table.train_rows)}, against {self.units.score(baseline)} for {_BASELINE}."
        direction = "higher" if self.summary.get("higher_is_better") else "lower"
        return f"{line}{_at(self.table.train_rows)}; {direction} is better."

    def comparisons(self) -> Iterator[str]:
        kinds: dict[str, dict[str, Lead]] = {}
        for other, found in self.rivals.items():
            kinds.setdefault("tied" if found.tied else found.status, {})[other] = found
        if beaten := kinds.get("better"):
            nearest = min(beaten, key=lambda other: beaten[other].by)
            if len(beaten) == 1:
                yield f"It is shown to beat {name(nearest)} by {self.by(beaten[nearest])}."
            else:
                whom = f"all {len(beaten)} others" if len(beaten) == len(self.rivals) else names(beaten, 3)
                yield f"It is shown to beat {whom}; the nearest, {name(nearest)}, by {self.by(beaten[nearest])}."
        if tied := kinds.get("tied"):
            also = "" if self.summary.get("margin") is None else ", so they are equivalent"
            yield f"It ties with {names(tied)}: their scores are identical on every block{also}."
        if equivalent := kinds.get("equivalent"):
            yield f"It is equivalent to {names(equivalent)}: any gap is shown to be within your margin of {self.margin}."
        if ahead := kinds.get("worse"):
            yield f"It is shown to be behind {names(ahead)}."
        if undecided := kinds.get("undecided"):
            yield self.undecided(undecided)

    def undecided(self, rivals: dict[str, Lead]) -> str:
        line = f"Against {names(rivals, 3)} it is undecided"
        bounded = [
            (found.low, found.high) for found in rivals.values() if found.low is not None and found.high is not None
        ]
        if len(bounded) < len(rivals) or not all(low <= 0 <= high for low, high in bounded):
            return f"{line}: these scores cannot show which is better."
        behind, ahead = -min(low for low, _ in bounded), max(high for _, high in bounded)
        return f"{line}: it could be up to {self.units.gap(behind)} worse, or up to {self.units.gap(ahead)} better."

    def price(self) -> Iterator[str]:
        seconds = self.table.seconds
        dearer = [other for other in self.rivals if other in self.recommendation.get("within_margin", ())]
        if self.proven and dearer and self.pick in seconds and dearer[0] in seconds:
            yield (
                f"It takes {duration(seconds[self.pick])} to fit and predict, against {duration(seconds[dearer[0]])} "
                f"for {name(dearer[0])}, which is also within the margin."
            )

    def other_sizes(self) -> Iterator[str]:
        design = at_design_size(self.summary)
        if not self.reversal and design.train_rows != self.table.train_rows and design.means:
            first = design.ranked[0]
            if design.best == [first]:
                also = " too" if first == self.pick and self.proven else ""
                yield f"At the design's {design.train_rows:,} rows, {name(first)} is the sole best{also}."
            elif first != self.pick:
                yield f"At the design's {design.train_rows:,} rows, {name(first)} has the best mean."
        if (largest := self.untested()) and largest.ranked[0] == self.pick:
            score = self.units.score(largest.means[self.pick])
            yield f"At {largest.train_rows:,} rows, an untested size, {name(self.pick)} has the best mean ({score})."

    def untested(self) -> Standings | None:
        """The largest size that scored the pick, if it is beyond those that could be tested."""
        points = [point for point in details(self.summary).get("curve") or () if self.pick in point["means"]]
        if points and not points[-1]["tested"] and points[-1]["train_rows"] > (self.table.train_rows or 0):
            return at_size(self.summary, points[-1]["train_rows"]) if len(points[-1]["means"]) > 1 else None
        return None

    def doubts(self) -> Iterator[str]:
        if self.warned("no_better_than_baseline") and len(self.summary["means"]) == 1:
            yield f"{name(self.pick)} is not shown to beat {_BASELINE}."
        if absent := [other for other in at_design_size(self.summary).ranked if other not in self.table.means]:
            yield f"There is no score{_at(self.table.train_rows)} for {names(absent)}, which might have done better."
        if largest := self.untested():
            gap = abs(largest.means[largest.ranked[0]] - largest.means[self.pick])
            if largest.ranked[0] != self.pick and gap > (self.summary.get("margin") or 0):
                yield (
                    f"A hint, from an untested size: at {largest.train_rows:,} rows {name(largest.ranked[0])} is ahead "
                    f"of {name(self.pick)} by {self.units.gap(gap)}."
                )

    def reserved(self) -> Iterator[str]:
        if not (check := self.summary.get("reserved")):
            return
        if check["value"] is None:
            why = sentence(check.get("reason") or "too few were left")
            yield f"There is no check on unused rows, and a winner's own score tends to flatter it. {why[:1].upper()}{why[1:]}"
        else:
            trained = f"Trained on {check['train_rows']:,} rows and scored" if check.get("train_rows") else "Scored"
            yield (
                f"{trained} once on {count(check['rows'], 'row')} that played no part in the choice, "
                f"{name(check['algorithm'])} gets {self.units.score(check['value'])}."
            )

    def confidence(self) -> str:
        pairs = len(self.table.leads) // 2
        covered = [f"all {pairs:,} pairs"] if pairs > 1 else []
        if self.table.train_rows != at_design_size(self.summary).train_rows:
            covered.append("every size tested")
        allowing = f", allowing for {' and '.join(covered)}" if covered else ""
        return f"Comparisons hold with {level(self.summary['alpha'])} confidence{allowing}."


def _winning(change: Summary) -> Lead:
    """The winner's lead, whichever way round the difference was taken."""
    return lead(change, {"higher_is_better": change["diff"] > 0})


def _cautions(summary: Summary) -> Iterator[str]:
    leaks = messages(summary, "possible_leak")
    yield from (f"Possible leak: {sentence(message)}" for message in leaks[:2])
    if len(leaks) > 2:
        yield f"There {'is' if len(leaks) == 3 else 'are'} {count(len(leaks) - 2, 'more leak warning')}."
    if failed := summary.get("failed"):
        if len(failed) <= 2:
            for algorithm, cause in failed.items():
                yield f"{name(algorithm)} failed and is left out of the comparison: {sentence(shorten(cause, 200))}"
        else:
            yield f"{len(failed)} algorithms failed and are left out of the comparison: {names(failed)}."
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
    return (
        f"The gate is not passed: {champion} is shown to be beaten by {names(gate['beaten_by'])}{by and ','}{by}{at}."
    )
