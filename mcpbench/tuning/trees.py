"""The number of trees, and a booster's learning rate: few trees for a trial, and more for the fits that are scored.

A booster is tried at a high rate, and stops early. Its best settings are about the same at a low rate, where it needs
more trees in proportion and does a little better.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from mcpbench.algorithms.settings import Settings, Trees
from mcpbench.tuning.spaces import Space
from mcpbench.tuning.trial import TrialResult

TRIAL_TREES = 500  # at most, for a booster on the search rows
FINALIST_TREES = 1000  # and on a whole training set
FOREST_TRIAL_TREES = 40
# The limits on the trees of a scored fit that a budget chooses among. Without a budget, the last applies.
BOOSTER_LIMITS = (100, 200, 300, 500, 700, 1000, 1500, 2000, 3000, 4000)
FOREST_LIMITS = (25, 50, 100, 200)
# See `relative_rate`. Above the first, an algorithm does worse than its trials did; below the second, it gains little.
FAIR_RATE = 1.0
GOOD_RATE = 0.4
_LOWEST_RATE = 0.02
_HIGHEST_RATE = 0.4
_LOW_RATE_EXTRA = 1.15  # at a lower rate, the best model has gone a little further


def tree_limits(space: Space) -> tuple[int, ...]:
    """Return the limits on the number of trees, from the quickest to the best. There are none if that is not ours."""
    if space.trees is None or space.has_own_rate:
        return ()
    return BOOSTER_LIMITS if space.boosting else FOREST_LIMITS


def for_trial(space: Space, params: Mapping[str, Any], most_trees: int) -> Settings:
    """Return the settings with which these parameters are tried."""
    params = {**params, **space.fixed}
    if space.trees is None:
        return Settings(params)
    if (boosting := space.boosting) is None:
        return Settings(params | {space.trees: FOREST_TRIAL_TREES})
    rate = {} if space.has_own_rate else {boosting.rate: boosting.quick_rate}
    return Settings(params | rate | {space.trees: most_trees, **boosting.stopping})


def for_scoring(
    space: Space, params: Mapping[str, Any], trial: TrialResult, most_trees: int, rows: int | None
) -> Settings:
    """Return the settings that follow from a trial, for fits on about this many rows.

    `rows` is None for the blocks. Those are many and small, so a booster keeps the trial's rate there.
    """
    params = {**params, **space.fixed}
    if space.trees is None:
        return Settings(params)
    if (boosting := space.boosting) is None:
        return Settings(params | {space.trees: most_trees})
    found = Trees(space.trees, max(1, round(trial.trees_needed)), trial.train_rows)
    if space.has_own_rate:
        return Settings(params, found)
    needed = found.at(rows or found.rows) * (_LOW_RATE_EXTRA if rows else 1)
    lowest = _LOWEST_RATE if rows else boosting.quick_rate
    ratio = needed / most_trees
    if ratio > 1:  # the last trees gain little, and a rate high enough to make up for all of them would lose more
        ratio **= 0.5
    rate = float(f"{np.clip(boosting.quick_rate * ratio, lowest, _HIGHEST_RATE):.2g}")
    number = min(most_trees, max(1, round(needed * boosting.quick_rate / rate)))
    return Settings(params | {boosting.rate: rate}, Trees(space.trees, number, rows or found.rows))


def relative_rate(space: Space, settings: Settings) -> float:
    """Return a booster's learning rate over its trials', or a forest trial's trees over the forest's own.

    Either way, 0.5 means twice the trees that a trial would grow. It is 0 if the trees are not ours to set.
    """
    if not (tree_limits(space) and settings):
        return 0.0
    if space.boosting is None:
        return FOREST_TRIAL_TREES / int(settings.params[str(space.trees)])
    return float(settings.params[space.boosting.rate] / space.boosting.quick_rate)


def trees_in(space: Space, settings: Settings, rows: int) -> int | None:
    """Return the trees of a fit on this many rows, or None if their number is not ours to set."""
    return settings.at(rows).params.get(space.trees) if space.trees else None
