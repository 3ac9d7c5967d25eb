"""Sizing the stages after the search to the time that is left: their algorithms, rows, finalists and trees."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from mcpbench.budget.costs import Clock, Costs
from mcpbench.config.tuning import CURVES, RANDOM_FOLDS, BudgetPlan
from mcpbench.evaluation.experiment import Experiment
from mcpbench.tuning.finalists import MOST_FINALISTS
from mcpbench.tuning.spaces import Space
from mcpbench.tuning.trees import FAIR_RATE, GOOD_RATE, tree_limits
from mcpbench.tuning.tuner import Tuner

# Shares of the time that is left when each is decided.
_REQUIRED_SHARE = 0.4  # for the algorithms that must be scored, with few trees; beyond it, the final gets fewer rows
_FIRST_SHARE = 0.75  # for them once the first booster has its trees
_ALL_ALGORITHMS_SHARE = 0.85
_CURVES_SHARE = 0.08
_RANDOM_FOLDS_SHARE = 0.3
_FINALISTS_SHARE = 0.6
_CHEAP_SHARE = 0.1  # for trees that cost little, before a slow algorithm can take all that is left

_FEWEST_FINAL_ROWS = 20_000
_FEW_TREES = 300
_FEW_FOREST_TREES = 50


def row_limits(experiment: Experiment) -> list[int | None]:
    """Return the sizes that the final may have, from the largest down. A size that the user set stays."""
    limits: list[int | None] = [None]
    if experiment.final and experiment.config.final and experiment.config.final.set_rows is None:
        rows = experiment.final.train_rows
        while (rows := int(float(f"{0.8 * rows:.2g}"))) >= max(_FEWEST_FINAL_ROWS, experiment.design.train_rows):
            limits.append(rows)
    return limits


def for_random_folds(plan: BudgetPlan, spaces: Mapping[str, Space]) -> BudgetPlan:
    """Return the plan for the comparison on random folds, which only adds to the verdict: a short search, few trees."""
    return replace(
        plan,
        trials={name: min(count, 2) for name, count in plan.trials.items()},
        too_slow={},
        finalists=dict.fromkeys(plan.trials, 0),
        most_trees={name: min(trees, _few_trees(spaces[name])) for name, trees in plan.most_trees.items()},
        skipped=[CURVES],
    )


def _few_trees(space: Space) -> int:
    return _FEW_TREES if space.boosting else _FEW_FOREST_TREES


@dataclass(frozen=True)
class Sizing:
    """The steps that grow the `least` plan. `claims` has the algorithms that were timed, best first."""

    tuner: Tuner
    costs: Costs
    clock: Clock
    claims: Mapping[str, float]
    least: BudgetPlan

    def plan(self, has_random_folds: bool) -> BudgetPlan:
        plan = self._with_rows()
        self.costs.measure_trees(self.claims, plan.train_rows, self.clock)
        plan = self._with_algorithms(self._with_rows())
        plan = self._with_optional_stages(plan, has_random_folds)
        return self._with_trees(self._with_finalists(plan))

    def _with_rows(self) -> BudgetPlan:
        """Return the least plan with the largest final that leaves time for the rest."""
        cost = self.costs.verdict
        left = self.clock.left
        # Nothing can be left out to make room for the algorithms that the user named, so they may take more.
        allowed = max(left * (_REQUIRED_SHARE if self.least.left_out else 0.9), min(left / 2, 1.5 * cost(self.least)))
        few = {name: _few_trees(self.tuner.spaces[name]) for name in self.least.most_trees}
        sizes = (replace(self.least, train_rows=rows) for rows in row_limits(self.tuner.experiment))
        return next((plan for plan in sizes if cost(replace(plan, most_trees=few)) <= allowed), self.least)

    def _with_algorithms(self, plan: BudgetPlan) -> BudgetPlan:
        """Give the first booster its trees, and add each other algorithm that there is time to treat fairly."""
        left = self.clock.left
        for name in self._boosters(plan)[:1]:
            is_optional = name in plan.left_out
            larger = self._with_rate(self._adding(plan, name), name, GOOD_RATE, self._first_share * left)
            if not is_optional or self.costs.rate(name, larger) <= GOOD_RATE:
                plan = larger
        for name in sorted(self.claims, key=lambda name: name in plan.left_out):
            allowed = max(_ALL_ALGORITHMS_SHARE * left, min(left, 1.05 * self.costs.verdict(plan)))
            larger = self._with_rate(self._adding(plan, name), name, FAIR_RATE, allowed)
            is_fair = self.costs.rate(name, larger) <= FAIR_RATE and self.costs.verdict(larger) <= allowed
            if is_fair or name not in plan.left_out:
                plan = larger
        return plan

    def _with_optional_stages(self, plan: BudgetPlan, has_random_folds: bool) -> BudgetPlan:
        left = self.clock.left
        cost = self.costs.verdict
        if has_random_folds:
            seconds = 1.5 * self.costs.final(for_random_folds(plan, self.tuner.spaces))
            if plan.train_rows or seconds > min(_RANDOM_FOLDS_SHARE * left, left - cost(plan)):
                plan = replace(plan, skipped=[*plan.skipped, RANDOM_FOLDS])
            else:
                self.clock.set_aside(seconds)
        curves = replace(plan, skipped=[stage for stage in plan.skipped if stage != CURVES])
        return curves if cost(curves) <= min(self.clock.left, cost(plan) + _CURVES_SHARE * left) else plan

    def _with_finalists(self, plan: BudgetPlan) -> BudgetPlan:
        """Try the finalists, one at a time in every training set, for as long as their share lasts."""
        tuner = self.tuner
        counts = {name: 0 for name in self.claims if name not in plan.left_out and tuner.spaces[name].has_finalists}
        spare = self.clock.left - self.costs.verdict(plan)
        kept = self.clock.left - _FINALISTS_SHARE * spare
        sets = tuner.larger_sets(plan.train_rows) if counts and spare > 1 else {}
        most = {name: MOST_FINALISTS for name in counts if sets and tuner.main(name).choice}
        while able := [name for name, count in most.items() if counts[name] < count]:
            # It takes two to make a choice.
            steps = {name: min(most[name], max(2, counts[name] + 1)) for name in able}
            seconds = {name: self.costs.finalists(name, steps[name], sets) for name in able}
            name = min(able, key=lambda name: steps[name] * seconds[name] / self.claims[name] ** 2)
            most_seconds = self.clock.left - kept
            if seconds[name] < min(most_seconds, self.claims[name] * _FINALISTS_SHARE * spare):
                with self.clock.at_most(most_seconds + (1 - _FINALISTS_SHARE) * spare):
                    tuner.try_finalists({name: steps[name]}, sets)
                    counts[name] = steps[name]
            if counts[name] < steps[name]:
                del most[name]
        return replace(plan, finalists=counts)

    def _with_trees(self, plan: BudgetPlan) -> BudgetPlan:
        """Raise the limits on trees afresh from the lowest, now that the finalists have shown what trees cost."""
        left = self.clock.left
        lowest = {name: trees for name, trees in self.least.most_trees.items() if name in self.claims}
        plan = replace(plan, most_trees={name: trees for name, trees in lowest.items() if name not in plan.left_out})
        boosters = [name for name in self._boosters(plan) if name in plan.most_trees]
        for name in boosters[:1]:
            plan = self._with_rate(plan, name, GOOD_RATE, self._first_share * left)
        plan = self._evened(plan, min(left, self.costs.verdict(plan) + _CHEAP_SHARE * left))
        for rate in (FAIR_RATE, GOOD_RATE):
            for name in [*boosters, *(name for name in plan.most_trees if name not in boosters)]:
                plan = self._with_rate(plan, name, rate, left)
        return self._evened(plan, left)

    def _evened(self, plan: BudgetPlan, seconds: float) -> BudgetPlan:
        """Raise limits while the verdict fits in so many seconds, each time for whichever has had the least time."""
        able = list(plan.most_trees)
        while raised := {name: own for name in able if (own := self._raised(plan, name))}:
            name = min(raised, key=lambda name: self.costs.share_of(name, raised[name]) / self.claims[name] ** 2)
            if self.costs.verdict(raised[name]) <= max(seconds, self.costs.verdict(plan)):
                plan = raised[name]
            else:
                able.remove(name)
        return plan

    @property
    def _first_share(self) -> float:
        """The share in which one booster gets its trees first. Among algorithms that the user named, none does."""
        return _FIRST_SHARE if self.least.left_out else 0

    def _boosters(self, plan: BudgetPlan) -> Sequence[str]:
        """Return the boosters in order of the time that enough trees would take, allowing for their claims."""
        names = [name for name in self.claims if name in plan.most_trees and self.tuner.spaces[name].boosting]
        seconds = {name: self.costs.share_of(name, self._with_rate(plan, name, GOOD_RATE, math.inf)) for name in names}
        return sorted(names, key=lambda name: seconds[name] / self.claims[name])

    def _with_rate(self, plan: BudgetPlan, name: str, rate: float, seconds: float) -> BudgetPlan:
        """Give an algorithm the trees for this relative rate, as far as the verdict then fits in so many seconds."""
        while self.costs.rate(name, plan) > rate and (raised := self._raised(plan, name)):
            if seconds < math.inf and self.costs.verdict(raised) > seconds:
                break
            plan = raised
        return plan

    def _raised(self, plan: BudgetPlan, name: str) -> BudgetPlan | None:
        higher = [limit for limit in tree_limits(self.tuner.spaces[name]) if limit > plan.most_trees[name]]
        return replace(plan, most_trees=plan.most_trees | {name: higher[0]}) if higher else None

    @staticmethod
    def _adding(plan: BudgetPlan, name: str) -> BudgetPlan:
        return replace(plan, left_out=[other for other in plan.left_out if other != name])
