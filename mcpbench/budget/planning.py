"""Making a budget's plan: time each algorithm, refuse too small a budget, search, and size the later stages."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from mcpbench.budget.costs import Clock, Costs
from mcpbench.budget.sizing import Sizing, row_limits
from mcpbench.config.tuning import CURVES, BudgetPlan, shown_seconds
from mcpbench.errors import InputError
from mcpbench.tuning.search import Search
from mcpbench.tuning.trees import tree_limits
from mcpbench.tuning.trial import TrialResult
from mcpbench.tuning.tuner import Tuner

# Shares of the time that is left when each is decided.
_FIRST_TRIALS_SHARE = 0.15  # at most, for the first trials of the algorithms that can be left out
_OPTIONAL_SHARE = 0.1  # for the optional stages, which also make up for a final that takes longer than estimated
_FEWEST_FEATURES_SHARE = 0.25  # more, for `minimal_features`
_SAFETY = 1.3  # on the least budget that is suggested, since the next run's times will differ
_SEARCH_SHARE = 0.2  # of the time that is left, at least; the search goes on if the verdict needs less than the rest
_MOST_TRIALS = 10  # times a space's usual number
_SLOW_SHARE = 0.35  # of the budget, for one setting's fits in the final
_BY_RANK = (1, 0.7, 0.5, 0.25, 0.15)  # an algorithm's claim on the time, from the best on the search rows downwards


def make_plan(
    costs: Costs, seconds: float, end: float, has_random_folds: bool, after_round: Callable[[], None]
) -> BudgetPlan:
    """Return the plan for a budget of so many seconds, having run its trials. `end` is by `time.monotonic`."""
    tuner = costs.tuner
    clock = Clock(end, tuner.runner)
    least = _least_plan(tuner, seconds)
    required = [name for name in tuner.searches if name not in least.left_out]
    tuner.screen(dict.fromkeys(required, 1))
    costs.measure_growth(required)
    if (needed := costs.confirming(required) + costs.verdict(least)) > clock.left:
        enough = 5 * math.ceil(_SAFETY * (seconds - clock.left + needed) / 5)
        raise InputError(
            f"A budget of {shown_seconds(seconds)} is too small for a verdict on this table. The least that would do "
            f"is --budget {enough}s. More workers, or fewer or quicker algorithms, would need less."
        )
    with clock.at_most(min(_FIRST_TRIALS_SHARE * clock.left, clock.left - needed)):
        tuner.screen(dict.fromkeys(least.left_out, 1))
        costs.measure_growth(least.left_out)
    names = [name for name in tuner.searches if tuner.trials_done(name)]
    if costs.confirming(names) > (clock.left - needed) / 2:
        names = required

    share = _OPTIONAL_SHARE + _FEWEST_FEATURES_SHARE * bool(tuner.experiment.config.minimal_features)
    clock.set_aside(min(share * clock.left, clock.left - needed))
    _TimedSearch(tuner, costs, clock, names, least).run(has_random_folds, after_round)
    tuner.confirm(names)
    searched = replace(
        least,
        trials={name: tuner.trials_done(name) for name in names},
        too_slow={name: sorted(numbers) for name, numbers in tuner.too_slow.items() if numbers},
    )
    return Sizing(tuner, costs, clock, _claims(tuner, names), searched).plan(has_random_folds)


def _least_plan(tuner: Tuner, seconds: float) -> BudgetPlan:
    """Return the smallest plan that gives a verdict. Of the default algorithms, `linear` and one booster will do."""
    experiment = tuner.experiment
    names = list(tuner.searches)
    optional = []
    if experiment.config.algorithms is None:
        linear, _, booster, *_ = names
        searched = () if isinstance(asked := experiment.config.minimal_features, bool) else asked
        optional = [name for name in names if name not in (linear, booster, *experiment.in_gate, *searched)]
    lowest = {name: limits[0] for name in names if (limits := tree_limits(tuner.spaces[name]))}
    rows = row_limits(experiment)[-1]
    return BudgetPlan(seconds, most_trees=lowest, train_rows=rows, left_out=optional, skipped=[CURVES])


def _claims(tuner: Tuner, names: Sequence[str]) -> dict[str, float]:
    """Return each algorithm's claim on the time, best first. One with another kind of loss comes later."""

    def rank(name: str) -> tuple[bool, bool, float]:
        search = tuner.main(name)
        loss = search.choice.result.loss if search.choice else None
        return loss is None, not search.loss.uses_brier, loss or 0

    return {name: _BY_RANK[min(place, len(_BY_RANK) - 1)] for place, name in enumerate(sorted(names, key=rank))}


@dataclass(frozen=True)
class _TimedSearch:
    """The searches of the algorithms in `names`, in rounds while their share of the budget lasts.

    Each has had one trial. `least` is the smallest plan.
    """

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
        weights = {name: own * (1 + tuner.main(name).is_improving) for name, own in _claims(tuner, self.names).items()}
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
