"""The verdict from several datasets, in terms of ranks and wins: the scores share no scale to give a gap on."""

from collections.abc import Iterator
from dataclasses import dataclass

from mcpbench.report.design_facts import DesignFacts
from mcpbench.report.numbers import mean_rank
from mcpbench.report.sentences import count, name, names
from mcpbench.report.standings import Lead, within_margin
from mcpbench.report.verdict.case import Case
from mcpbench.summary import DatasetDetails


@dataclass(frozen=True)
class DatasetCase(Case):
    """The case for the pick over all the datasets. Its standings hold mean ranks."""

    details: DatasetDetails

    unit = "dataset"

    @property
    def datasets(self) -> int:
        return DesignFacts.of(self.summary).train_blocks

    @property
    def at(self) -> str:
        return f" across {self.datasets:,} datasets"

    def unproven(self) -> str:
        first = self.pick == self.standings.ranked[0]
        merit = "has the best mean rank" if first else "ranks best of those that are not shown to be beaten"
        return self.tie() or f"No clear winner{self.at}: {name(self.pick)} {merit}, but is unproven."

    def merit(self) -> str:
        if len(near := within_margin(self.summary)) > 1:
            return f"it ranks best of the {len(near)} algorithms shown to be typically within {self.margin} of the best"
        return super().merit()

    def doubts(self) -> Iterator[str]:
        if (reading := self.summary["details"]["reading"]) and (left_out := reading["left_out"]):
            yield f"Left out for lack of a score: {names(left_out)}. That flatters an algorithm that failed there."
        if self.datasets < self.details["fewest"]:
            yield (
                f"With {count(len(self.standings.means), 'algorithm')} it takes at least {self.details['fewest']} "
                "datasets to show a difference. More folds or seeds do not help."
            )

    def reasons(self) -> Iterator[str]:
        direction = "higher" if self.summary["higher_is_better"] else "lower"
        yield (
            f"The mean rank of {name(self.pick)} is {mean_rank(self.standings.means[self.pick])} of "
            f"{len(self.standings.means)}, where rank 1 goes to the {direction.removesuffix('er')}est "
            f"{self.scale.label} on a dataset."
        )
        kinds = self.rivals_by_status()
        if beaten := kinds.get("better"):
            yield f"It is shown to beat {self.whom(beaten)}: {self.record(beaten)}."
        if tied := kinds.get("tied"):
            yield f"It ties with {names(tied)}: their scores are identical on every dataset."
        if equivalent := kinds.get("equivalent"):
            yield f"It is equivalent to {names(equivalent)}: the typical gap is shown to be within {self.margin}."
        if ahead := kinds.get("worse"):
            yield f"It is shown to be behind {names(ahead)}."
        if undecided := kinds.get("undecided"):
            yield f"Against {names(undecided, 3)} it is undecided: {self.record(undecided)}."

    def record(self, rivals: dict[str, Lead]) -> str:
        """The pick's wins and losses against the best ranked of these."""
        nearest, wins = next(iter(rivals)), self.details["wins"]
        against = f"against the nearest, {name(nearest)}, " if len(rivals) > 1 else ""
        won, lost = wins[self.pick][nearest], wins[nearest][self.pick]
        return f"{against}it wins on {count(won, 'dataset')} and loses on {lost:,}"
