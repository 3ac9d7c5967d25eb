"""Making a budget's plan: time each algorithm, refuse too small a budget, search, and size the later stages."""

import math
from collections.abc import Callable
from dataclasses import replace

from mcpbench.budget.clock import Clock
from mcpbench.budget.costs import Costs
from mcpbench.budget.search_time import TimedSearch, claims
from mcpbench.budget.sizing import Sizing, row_limits
from mcpbench.config.tuning import CURVES, BudgetPlan, shown_seconds
from mcpbench.errors import InputError
from mcpbench.tuning.trees import tree_limits
from mcpbench.tuning.tuner import Tuner

# Shares of the time that is left when each is decided.
_FIRST_TRIALS_SHARE = 0.15  # at most, for the first trials of the algorithms that can be left out
_OPTIONAL_SHARE = 0.1  # for the optional stages, which also make up for a final that takes longer than estimated
_FEWEST_FEATURES_SHARE = 0.25  # more, for `minimal_features`
_SAFETY = 1.3  # on the least budget that is suggested, since the next run's times will differ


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
    TimedSearch(tuner, costs, clock, names, least).run(has_random_folds, after_round)
    tuner.confirm(names)
    searched = replace(
        least,
        trials={name: tuner.trials_done(name) for name in names},
        too_slow={name: sorted(numbers) for name, numbers in tuner.too_slow.items() if numbers},
    )
    return Sizing(tuner, costs, clock, claims(tuner, names), searched).plan(has_random_folds)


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
