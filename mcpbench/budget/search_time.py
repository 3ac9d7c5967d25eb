"""Running rounds of trials while the search's share of a budget lasts, with more for those that are gaining."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from mcpbench.budget.clock import Clock
from mcpbench.budget.costs import Costs
from mcpbench.config.tuning import BudgetPlan
from mcpbench.tuning.search import Search
from mcpbench.tuning.trial import TrialResult
from mcpbench.tuning.tuner import Tuner

_SEARCH_SHARE = 0.2  # of the time that is left, at least; the search goes on if the verdict needs less than the rest
_MOST_TRIALS = 10  # times a space's usual number
_SLOW_SHARE = 0.35  # of the budget, for one setting's fits in the final
_BY_RANK = (1, 0.7, 0.5, 0.25, 0.15)  # an algorithm's claim on the time, from the best on the search rows downwards


def claims(tuner: Tuner, names: Sequence[str]) -> dict[str, float]:
    """Return each algorithm's claim on the time, best first. One with another kind of loss comes later."""

    def rank(name: str) -> tuple[bool, bool, float]:
        search = tuner.main(name)
        loss = search.choice.result.loss if search.choice else None
        return loss is None, not search.loss.uses_brier, loss or 0

    return {name: _BY_RANK[min(place, len(_BY_RANK) - 1)] for place, name in enumerate(sorted(names, key=rank))}


@dataclass(frozen=True)
class TimedSearch:
    """The searches of the algorithms in `names`, which have each had one trial. `least` is the smallest plan."""

    tuner: Tuner
    costs: Costs
    clock: Clock
    names: Sequence[str]
    least: BudgetPlan

    def run(self, has_random_folds: bool, after_round: Callable[[], None]) -> None:
        """Run the rounds. Trials that an earlier run has stored cost no time, and so are all taken up first."""
        for name in self.names:
            with self.clock.at_most(-1):
                self.tuner.screen({name: self._most_trials(name)})
        after_share = (1 - _SEARCH_SHARE) * self.clock.left
        everything = BudgetPlan(self.least.seconds, left_out=[n for n in self.tuner.searches if n not in self.names])
        while True:
            ample = self.costs.verdict(everything) + self.costs.final(everything) * (1 + has_random_folds)
            confirming = self.costs.confirming(self.names)
            spare = self.clock.left - max(
                min(after_share, ample + confirming), self.costs.verdict(self.least) + confirming
            )
            if not (counts := self._next_round(spare)):
                return
            limits = {name: max(3, self.least.seconds / 20, 5 * self._typical(name)) for name in counts}
            with self.clock.at_most(spare):
                self.tuner.screen(counts, limits, self._is_too_slow)
            after_round()

    def _next_round(self, spare: float) -> dict[str, int]:
        """Return the trials that each algorithm is to reach. Each next one goes to whichever has had the least time.

        Time counts for less where an algorithm ranks high on the search rows, and where it is still improving.
        """
        tuner = self.tuner
        weights = {name: own * (1 + tuner.main(name).is_improving) for name, own in claims(tuner, self.names).items()}
        typical = {name: self._typical(name) for name in weights}
        each = {name: typical[name] * len(tuner.searches[name]) + 0.02 for name in weights}
        counts = {name: tuner.trials_done(name) for name in weights}
        spent = {
            name: sum(own.seconds or each[name] for search in tuner.searches[name].values() for own in search.results)
            for name in weights
        }
        slots = self.costs.slots
        work = 0.0
        longest = 0.0
        # A round ends when its slowest trial does, so it holds several times that trial's work for each worker.
        while work < slots * max(1, 4 * longest):
            fitting = [name for name in weights if typical[name] < spare and work + each[name] < spare * slots]
            if not (able := [name for name in fitting if counts[name] < self._most_trials(name)]):
                break
            name = min(able, key=lambda name: (spent[name] + each[name]) / weights[name])
            counts[name] += 1
            spent[name] += each[name]
            work += each[name]
            longest = max(longest, typical[name])
        return {name: count for name, count in counts.items() if count > tuner.trials_done(name)}

    def _most_trials(self, name: str) -> int:
        space = self.tuner.spaces[name]
        if self.tuner.experiment.algorithm(name).entry.trials:
            return space.trials
        is_one_penalty = space.is_built_in and len(space.values) == 1
        return int(min(space.size, space.trials * (2 if is_one_penalty else _MOST_TRIALS)))

    def _typical(self, name: str) -> float:
        """Return the mean time of an algorithm's trials so far."""
        seconds = [result.seconds for result in self.tuner.main(name).results if result.loss is not None]
        return sum(seconds) / len(seconds) if seconds else 0.1

    def _is_too_slow(self, search: Search, result: TrialResult) -> bool:
        """Return whether a setting is far slower than the first, and would take too much of the final's time."""
        first = search.results[0]
        if result.loss is None or first.loss is None or search.space.boosting:  # fewer trees make a booster quick
            return False
        final = self.tuner.experiment.final or self.tuner.experiment.blocks
        fits = len(final.splits) * (self.least.train_rows or final.train_rows) / result.train_rows
        seconds = fits * result.fit_seconds / self.costs.slots
        return result.fit_seconds > 2 * first.fit_seconds and seconds > _SLOW_SHARE * self.least.seconds
