"""Making a budget's plan: running trials while there is time, and sizing the later stages to what is left."""

import math
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace

from mcpbench.budget.costs import Costs
from mcpbench.config.tuning import CURVES, RANDOM_FOLDS, BudgetPlan, shown_seconds
from mcpbench.errors import InputError
from mcpbench.execution.runner import OutOfTimeError
from mcpbench.tuning.finalists import MOST_FINALISTS, finalists
from mcpbench.tuning.search import Search
from mcpbench.tuning.spaces import Space
from mcpbench.tuning.trees import tree_limits
from mcpbench.tuning.trial import TrialResult
from mcpbench.tuning.tuner import Tuner

# Shares of the time that is left when each is decided.
_OPTIONAL_SHARE = 0.1  # kept for the optional stages, which also make up for a final that takes longer than thought
_FEWEST_FEATURES_SHARE = 0.25  # and for `minimal_features`
_FIRST_TRIALS_SHARE = 0.15  # at most, for the first trials of the algorithms that can be left out
_SEARCH_SHARE = 0.25  # at least; the search goes on beyond it if the verdict needs less than the rest
_REQUIRED_SHARE = 0.35  # for the algorithms that must be scored, with few trees; beyond it, the final gets fewer rows
_ALL_ALGORITHMS_SHARE = 0.5  # the same for all of them; beyond it, one is left out
_CURVES_SHARE = 0.08
_RANDOM_FOLDS_SHARE = 0.3
_FINALISTS_SHARE = 0.45

_FEWEST_FINAL_ROWS = 20_000
_LOW_RATE = 0.4  # of the trials' learning rate; a lower one gains little
_FEW_TREES = 200
_FEW_FOREST_TREES = 50
_MOST_TRIALS = 10  # times a space's usual number
_BY_RANK = (1, 0.7, 0.5, 0.25, 0.15)  # an algorithm's claim on the time, from the best on the search rows downwards
_SAFETY = 1.3  # on the least budget that is suggested, since the next run's times will differ


class Planner:
    """The maker of one plan. `end` is the time, by `time.monotonic`, at which every stage must be over."""

    def __init__(self, tuner: Tuner, seconds: float, end: float, has_random_folds: bool) -> None:
        self.tuner = tuner
        self.costs = Costs(tuner, max(1, tuner.runner.cluster.slots))
        self._end = end
        self._has_random_folds = has_random_folds
        experiment = tuner.experiment
        self._names = [algorithm.name for algorithm in experiment.algorithms]
        self._required = self._names
        if experiment.config.algorithms is None:  # the user named none, so the linear model and one booster will do
            named = () if isinstance(asked := experiment.config.minimal_features, bool) else asked
            needed = (self._names[0], self._names[2], experiment.champion, *named)
            self._required = [name for name in self._names if name in needed]
        quickest = {name: limits[0] for name in self._names if (limits := tree_limits(tuner.spaces[name]))}
        optional = [name for name in self._names if name not in self._required]
        self._least = BudgetPlan(
            seconds, most_trees=quickest, train_rows=self._row_limits()[-1], left_out=optional, skipped=[CURVES]
        )

    def plan(self, remember_slow: Callable[[], None]) -> BudgetPlan:
        """Return the plan, having run its trials. `remember_slow` is called whenever more may have been too slow."""
        self._start()
        share = _OPTIONAL_SHARE + _FEWEST_FEATURES_SHARE * bool(self.tuner.experiment.config.minimal_features)
        self._end -= min(share * self._left, max(0, self._left - self._least_seconds()))
        self._search(remember_slow)
        self.tuner.confirm(self._names)
        plan = self._choose_stages()
        if RANDOM_FOLDS not in plan.skipped and self._has_random_folds:
            self._end -= self._random_folds_seconds(plan)
        return self._add_trees(self._try_finalists(plan))

    @property
    def _left(self) -> float:
        return self._end - time.monotonic()

    @contextmanager
    def _for_at_most(self, seconds: float) -> Iterator[None]:
        """Cancel the block's trials, and end it, once so many seconds have passed."""
        self.tuner.runner.deadline = time.monotonic() + seconds
        try:
            with suppress(OutOfTimeError):
                yield
        finally:
            self.tuner.runner.deadline = None

    def _start(self) -> None:
        """Time each algorithm's first trial, and refuse a budget in which no verdict can be reached."""
        self.tuner.screen(dict.fromkeys(self._required, 1))
        self.costs.measure_growth(self._required)
        if (needed := self._least_seconds()) > self._left:
            seconds = self._least.seconds
            least = 5 * math.ceil(_SAFETY * (seconds - self._left + needed) / 5)
            raise InputError(
                f"A budget of {shown_seconds(seconds)} is too small for a verdict on this table. The least that would "
                f"do is --budget {least}s. More workers, or fewer or quicker algorithms, would need less."
            )
        with self._for_at_most(min(_FIRST_TRIALS_SHARE * self._left, self._left - needed)):
            self.tuner.screen(dict.fromkeys(self._least.left_out, 1))
            self.costs.measure_growth(self._least.left_out)
        self._names = [name for name in self._names if self.tuner.trials_done(name)]

    def _least_seconds(self) -> float:
        return self.costs.confirming(self._required) + self.costs.verdict(self._least)

    def _search(self, remember_slow: Callable[[], None]) -> None:
        """Run rounds of trials. Those that an earlier run has stored cost no time, and so are all taken up first."""
        tuner = self.tuner
        for name in self._names:
            with self._for_at_most(-1):
                tuner.screen({name: self._most_trials(name)})
        after_share = (1 - _SEARCH_SHARE) * self._left
        while True:
            kept = max(min(after_share, self._ample_seconds()), self.costs.verdict(self._least))
            spare = self._left - kept - self.costs.confirming(self._names)
            if not (counts := self._next_round(spare)):
                return
            limits = {name: max(3, self._least.seconds / 20, 5 * self._typical(name)) for name in counts}
            with self._for_at_most(spare):
                tuner.screen(counts, limits, self._is_too_slow)
            remember_slow()

    def _ample_seconds(self) -> float:
        """Return a generous estimate of the rest of the run, with nothing left out."""
        untimed = [name for name in self.tuner.searches if name not in self._names]
        plan = BudgetPlan(self._least.seconds, left_out=untimed)
        final = self.costs.final(plan)
        return 1.2 * self.costs.verdict(plan) + final * (2 + self._has_random_folds)

    def _next_round(self, spare: float) -> dict[str, int]:
        """Return the trials that each algorithm is to reach. Each next one goes to whichever has had the least time.

        Time counts for less where an algorithm ranks high on the search rows, and where it is still improving.
        """
        tuner = self.tuner
        claims = self._claims()
        claims = {name: claim * (2 if tuner.main(name).is_improving else 1) for name, claim in claims.items()}
        each = {name: self._typical(name) * len(tuner.searches[name]) + 0.02 for name in claims}
        counts = {name: tuner.trials_done(name) for name in claims}
        spent = {
            name: sum(own.seconds or each[name] for search in tuner.searches[name].values() for own in search.results)
            for name in claims
        }
        slots = self.costs.slots
        work = 0.0
        longest = 0.0
        # A round ends when its slowest trial does, so it holds several times that trial's work for each worker.
        while work < slots * max(1, 4 * longest):
            fitting = [name for name in claims if self._typical(name) < spare and work + each[name] < spare * slots]
            if not (able := [name for name in fitting if counts[name] < self._most_trials(name)]):
                break
            name = min(able, key=lambda name: (spent[name] + each[name]) / claims[name])
            counts[name] += 1
            spent[name] += each[name]
            work += each[name]
            longest = max(longest, self._typical(name))
        return {name: count for name, count in counts.items() if count > tuner.trials_done(name)}

    def _most_trials(self, name: str) -> int:
        space = self.tuner.spaces[name]
        if self.tuner.experiment.algorithm(name).entry.trials:
            return space.trials
        return int(min(space.size, space.trials * (_MOST_TRIALS if len(space.values) > 1 else 2)))

    def _typical(self, name: str) -> float:
        """Return the mean time of an algorithm's trials so far."""
        seconds = [result.seconds for result in self.tuner.main(name).results if result.loss is not None]
        return sum(seconds) / len(seconds) if seconds else 0.1

    def _is_too_slow(self, search: Search, result: TrialResult) -> bool:
        """Return whether a setting is far slower than the first, and would take too much of the final's time."""
        first = search.results[0]
        if result.loss is None or first.loss is None or search.space.boosting:  # fewer trees make a booster quick
            return False
        ratio = result.fit_seconds / first.fit_seconds
        final = self.tuner.experiment.final or self.tuner.experiment.blocks
        fits = len(final.splits) * (self._least.train_rows or final.train_rows) / result.train_rows
        return ratio > 2 and fits * result.fit_seconds / self.costs.slots > _REQUIRED_SHARE * self._least.seconds

    def _claims(self) -> dict[str, float]:
        """Return each algorithm's claim on the time, best first. One with another kind of loss is put last."""
        searches = [self.tuner.main(name) for name in self._names]

        def rank(search: Search) -> tuple[bool, bool, float]:
            loss = search.choice.result.loss if search.choice else None
            return loss is None, not search.loss.uses_brier, loss or 0

        ranked = [search.algorithm.name for search in sorted(searches, key=rank)]
        return {name: _BY_RANK[min(place, len(_BY_RANK) - 1)] for place, name in enumerate(ranked)}

    def _row_limits(self) -> Sequence[int | None]:
        """Return the sizes that the final may have, from the largest down. A size that the user set stays."""
        experiment = self.tuner.experiment
        limits: list[int | None] = [None]
        if experiment.final and experiment.config.final and experiment.config.final.train_rows is None:
            rows = experiment.final.train_rows
            while (rows := int(float(f"{0.8 * rows:.2g}"))) >= max(_FEWEST_FINAL_ROWS, experiment.design.train_rows):
                limits.append(rows)
        return limits

    def _choose_stages(self) -> BudgetPlan:
        """Return the plan with its algorithms, the final's size and its optional stages, all with few trees."""
        tuner = self.tuner
        left = self._left
        cost = self.costs.verdict
        few = {name: _FEW_TREES for name in self._least.most_trees if tuner.spaces[name].boosting}
        least = replace(
            self._least,
            trials={name: tuner.trials_done(name) for name in self._names},
            too_slow={name: sorted(numbers) for name, numbers in tuner.too_slow.items() if numbers},
        )
        plan = replace(least, most_trees=least.most_trees | few)
        # Nothing can be left out to make room for the algorithms that the user named, so they may take more.
        allowed = max(left * (_REQUIRED_SHARE if plan.left_out else 0.9), 1.5 * cost(least) * (cost(least) < left / 2))
        sizes = (replace(plan, train_rows=rows) for rows in self._row_limits())
        plan = next((own for own in sizes if cost(own) <= allowed), least)
        for name in self._claims():
            larger = replace(plan, left_out=[other for other in plan.left_out if other != name])
            if cost(larger) <= max(_ALL_ALGORITHMS_SHARE * left, min(left, 1.3 * cost(plan))):
                plan = larger
        curves = replace(plan, skipped=[])
        if cost(curves) <= min(left, cost(plan) + _CURVES_SHARE * left):
            plan = curves
        seconds = self._random_folds_seconds(plan)
        if self._has_random_folds and (plan.train_rows or seconds > min(_RANDOM_FOLDS_SHARE * left, left - cost(plan))):
            plan = replace(plan, skipped=[*plan.skipped, RANDOM_FOLDS])
        return plan

    def _random_folds_seconds(self, plan: BudgetPlan) -> float:
        return 1.5 * self.costs.final(for_random_folds(plan, self.tuner.spaces))

    def _try_finalists(self, plan: BudgetPlan) -> BudgetPlan:
        """Try the finalists, one at a time in every training set, for as long as their share lasts."""
        tuner = self.tuner
        claims = {name: claim for name, claim in self._claims().items() if name not in plan.left_out}
        counts = {name: 0 for name in claims if tuner.spaces[name].has_finalists}
        # Trees come first, for the booster that is quickest to bring up to its best.
        first = self._with_enough_trees(plan, self._boosters_by_cost(plan)[:1], self._left)
        spare = self._left - self.costs.verdict(first)
        kept = self._left - _FINALISTS_SHARE * spare
        sets = tuner.larger_sets(plan.train_rows) if counts and spare > 1 else {}
        spent = dict.fromkeys(counts, 0.0)
        able = {name for name in counts if sets and finalists(tuner.main(name))}
        while able:
            seconds = {name: self.costs.finalist(name, sets) for name in able}
            name = min(sorted(able), key=lambda name: (spent[name] + seconds[name]) / claims[name])
            before = counts[name]
            if seconds[name] < self._left - kept:
                with self._for_at_most(min(self._left - kept + 0.1 * spare, self._left - self.costs.verdict(plan))):
                    tuner.try_finalists({name: before + 1}, sets)
                    counts[name] += 1
                    spent[name] = self.costs.in_parallel(
                        [own.result.seconds for tried in tuner.finalists[name].values() for own in tried]
                    )
            if counts[name] in (before, min(MOST_FINALISTS, len(finalists(tuner.main(name))))):
                able.remove(name)
        return replace(plan, finalists=counts)

    def _add_trees(self, plan: BudgetPlan) -> BudgetPlan:
        """Raise the limits on trees from the lowest.

        The boosters first get enough, one after another, since one that has is better than several that have not. Then
        each step goes to the algorithm that has had the least time.
        """
        claims = self._claims()
        quickest = {name: trees for name, trees in self._least.most_trees.items() if name not in plan.left_out}
        plan = replace(plan, most_trees=quickest)
        plan = self._with_enough_trees(plan, self._boosters_by_cost(plan), self._left)
        higher = {name: own for name in quickest if (own := self._higher_limits(name, plan))}
        while higher:
            raised = {name: replace(plan, most_trees=plan.most_trees | {name: own[0]}) for name, own in higher.items()}
            name = min(raised, key=lambda name: self.costs.share_of(name, raised[name]) / claims[name])
            if self.costs.verdict(raised[name]) <= max(self._left, self.costs.verdict(plan)):
                plan = raised[name]
                del higher[name][0]
            else:
                higher[name].clear()
            higher = {name: own for name, own in higher.items() if own}
        return plan

    def _higher_limits(self, name: str, plan: BudgetPlan) -> list[int]:
        return [limit for limit in tree_limits(self.tuner.spaces[name]) if limit > plan.most_trees[name]]

    def _boosters_by_cost(self, plan: BudgetPlan) -> list[str]:
        """Return the boosters in order of the time that enough trees would take, allowing for their claims."""
        claims = self._claims()
        names = [name for name in plan.most_trees if name not in plan.left_out and self.tuner.spaces[name].boosting]
        enough = self._with_enough_trees(plan, names, math.inf)
        return sorted(names, key=lambda name: self.costs.share_of(name, enough) / claims[name] ** 2)

    def _with_enough_trees(self, plan: BudgetPlan, boosters: Sequence[str], seconds: float) -> BudgetPlan:
        """Give each booster in turn the trees for a low learning rate, as far as the verdict fits in so many seconds."""
        for name in boosters:
            for limit in self._higher_limits(name, plan):
                raised = replace(plan, most_trees=plan.most_trees | {name: limit})
                if self.costs.rate(name, plan) <= _LOW_RATE or self.costs.verdict(raised) > seconds:
                    break
                plan = raised
        return plan


def for_random_folds(plan: BudgetPlan, spaces: Mapping[str, Space]) -> BudgetPlan:
    """Return the plan for the comparison on random folds, which only adds to the verdict: a short search, few trees."""
    few = {name: _FEW_TREES if space.boosting else _FEW_FOREST_TREES for name, space in spaces.items()}
    return replace(
        plan,
        trials={name: min(count, 2) for name, count in plan.trials.items()},
        too_slow={},
        finalists=dict.fromkeys(plan.trials, 0),
        most_trees={name: min(trees, few[name]) for name, trees in plan.most_trees.items()},
        skipped=[CURVES],
    )
