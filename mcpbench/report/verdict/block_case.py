"""The verdict from disjoint blocks: a run without a final, or scores made elsewhere."""

from collections.abc import Iterator

from mcpbench.report.sentences import at_rows, name
from mcpbench.report.standings import Lead, is_proven, lead, within_margin
from mcpbench.report.verdict.case import Case
from mcpbench.summary import SizeChange


class BlockCase(Case):
    """The case for the pick at the largest size of blocks that could be tested."""

    unit = "block"

    @property
    def reversal(self) -> SizeChange | None:
        change = self.summary["details"]["size_change"]
        return change if change and change["shown"] else None

    def headline(self) -> str:
        overruled = is_proven(self.summary) and not self.proven
        if not (change := self.reversal) or self.stop() or overruled:
            return super().headline()
        start = "The ranking changes with training size:"
        if change["winner"] != self.pick:
            return f"{start} {name(change['winner'])} beats {name(change['loser'])} on large data."
        if self.proven:
            return f"{start} ship {name(self.pick)} for large data."
        return f"{start} for large data, {name(self.pick)} is the best bet, though unproven."

    def unproven(self) -> str:
        start = f"No clear winner{self.at}: {name(self.pick)}"
        if tie := self.tie():
            return tie
        if self.pick != self.standings.ranked[0]:
            return f"{start} is an unproven pick, as those ahead of it lose at a larger size."
        return f"{start} has the best mean, but is unproven."

    def reasons(self) -> Iterator[str]:
        if change := self.reversal:
            ahead = lead(change, higher_is_better=change["diff"] > 0)
            yield (
                f"{name(change['loser'])} has the best mean{at_rows(self.design.train_rows)}, but at "
                f"{change['train_rows']:,} {name(change['winner'])} is shown to beat it by {self.by(ahead)}."
            )
            untold = change["winner"] != self.pick or len(within_margin(self.summary)) > 1
            if untold and self.headline() != super().headline():
                yield self.choice()
        yield self.score(with_size=self.reversal is not None or self.alone)
        yield from self.comparisons()
        yield from self.price()
        yield from self.other_sizes()
        yield from self.passed_gate()

    def wins(self, beaten: dict[str, Lead]) -> Iterator[str]:
        change, nearest = self.reversal, min(beaten, key=lambda other: beaten[other].by)
        this_gap = (self.pick, nearest, self.standings.train_rows)
        if not change or (change["winner"], change["loser"], change["train_rows"]) != this_gap:
            yield from super().wins(beaten)
        elif len(beaten) > 1:  # the first reason has already given this gap
            yield f"It is shown to beat {self.whom(beaten)}."

    def other_sizes(self) -> Iterator[str]:
        if not self.reversal and self.design.train_rows != self.standings.train_rows:
            first, at = self.design.ranked[0], f"At the design's {self.design.train_rows:,} rows"
            if self.design.best == [first]:
                also = " too" if first == self.pick and self.standings.best == [first] else ""
                yield f"{at}, {name(first)} is the sole best{also}."
            elif first != self.pick:
                yield f"{at}, {name(first)} has the best mean."
        if (largest := self.largest) and not largest.leads and largest.ranked[0] == self.pick:
            score = self.scale.score(largest.means[self.pick])
            among = " of those that finished" if len(largest.means) < len(self.design.means) else ""
            yield (
                f"At {largest.train_rows:,} rows, an untested size, {name(self.pick)} has the best mean "
                f"({score}){among}."
            )


class FoldCase(BlockCase):
    """The case for the pick from a cross-validation that was made elsewhere."""

    unit = "fold"
