"""The verdict from the final."""

from collections.abc import Iterator
from dataclasses import dataclass

from mcpbench.notices import Code
from mcpbench.report.numbers import duration
from mcpbench.report.sentences import at_rows, name, names, sentence
from mcpbench.report.standings import within_margin
from mcpbench.report.verdict.case import Case
from mcpbench.report.warnings import messages
from mcpbench.summary import FinalDetails

_MOST_NAMED = 4


@dataclass(frozen=True)
class FinalCase(Case):
    """The case for the pick at full size."""

    final: FinalDetails

    unit = "fold"

    @property
    def too_close(self) -> bool:
        """Whether neither a gap nor the margin chooses among the leaders."""
        return len(self.final["leaders"]) > 1 and not within_margin(self.summary)

    def unproven(self) -> str:
        leaders, change = self.final["leaders"], self.summary["details"]["size_change"]
        if self.too_close:
            among = names(leaders) if len(leaders) <= _MOST_NAMED else f"{len(leaders)} {self.noun}s"
            return self.tie() or f"Too close to call{self.at}, between {among}."
        if failed := self.final["failed"]:
            return self.not_settled(f"{names(failed, 2)} failed at that size and might have won")
        if change:
            return self.not_settled(f"{name(change['winner'])} is shown to beat it at {change['train_rows']:,}")
        return self.not_settled("it is unproven")

    def reasons(self) -> Iterator[str]:
        if few_units := messages(self.summary, Code.FEW_UNITS):
            yield sentence(few_units[0])
            yield self.score(with_size=False)
        elif self.too_close and not self.stop():
            yield from self.close_call()
        else:
            yield self.score(with_size=self.alone)
            yield from self.comparisons()
            yield from self.price()
        yield from self.smaller_size()
        yield from self.passed_gate()

    def close_call(self) -> Iterator[str]:
        """Who is level, what taking the cheapest risks, and how that one relates to the pick, the best mean."""
        leaders, cheapest, seconds = self.final["leaders"], self.final["cheapest"], self.standings.seconds
        pick, tied = name(self.pick), self.tie() is not None
        if len(leaders) > _MOST_NAMED and not tied:
            yield f"The {len(leaders)} are {names(leaders)}; the leaderboard has them all."
        if cheapest == self.pick or not seconds:
            also = " and is also the cheapest of them" if seconds else ""
            if seconds and any(seconds[other] < seconds[self.pick] for other in leaders):
                also = ", and none of the others is clearly cheaper"
            yield f"{pick} {'is the pick' if tied else 'has the best mean'}{also}. {self.risk(self.pick)}"
        else:
            yield (
                f"The cheapest of them is {name(cheapest)}: {duration(seconds[cheapest])} to fit and predict, against "
                f"{duration(seconds[self.pick])} for {pick}. {self.risk(cheapest)}"
            )
            if not tied:
                yield f"If cost does not matter, take {pick}, which has the best mean. {self.risk(self.pick)}"
        yield self.score(with_size=False)
        if beaten := self.rivals_by_status().get("better"):
            who = names(beaten) if len(beaten) <= _MOST_NAMED else f"The other {len(beaten)}"
            yield f"{who} {'is' if len(beaten) == 1 else 'are'} shown to be worse."

    def risk(self, algorithm: str) -> str:
        lost = self.final["most_lost"][algorithm]
        if lost is None:
            return "The scores vary too much to say what choosing it could lose."
        return f"Choosing it could lose at most {self.scale.gap(lost)}." if lost else "Choosing it loses nothing."

    def smaller_size(self) -> Iterator[str]:
        """Say so if a trial on a sample would have pointed elsewhere, since the tables below then do."""
        change = self.summary["details"]["size_change"]
        if change and change["train_rows"] == self.standings.train_rows:
            yield f"Size matters: {name(change['loser'])} is ahead{at_rows(self.design.train_rows)}, but falls behind."


@dataclass(frozen=True)
class ModelCase(FinalCase):
    """The case for one of several trained models."""

    unit = "row"
