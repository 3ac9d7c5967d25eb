"""The finalists of a booster or a forest: a few changes to its best setting, which each training set tries in turn.

The search rows are a fraction of a training set. More rows often support far larger trees, lighter penalties or
another way to split on categories, and gain more by that than by the rest of the search.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from mcpbench.tuning.built_in_spaces import Role
from mcpbench.tuning.search import Choice, Search, is_clear_gain
from mcpbench.tuning.spaces import Space

MOST_FINALISTS = 7
FEWEST_ROWS = 10_000  # in a training set that makes its own choice
_LIGHTER = 0.75  # of the way to the end of its range, on a log scale, by which a penalty is lowered
_MANY_COLUMNS = 0.65  # of all, for each tree; with more, half of them are tried
_CHANGED_AT_STEP: dict[int, Role] = {3: "one-hot", 4: "penalty", 5: "column share"}

Finalist = tuple[int, Mapping[str, Any]]  # the number of the trial that it comes from, and its parameters


def with_larger_trees(space: Space, params: Mapping[str, Any], times: int) -> Mapping[str, Any]:
    """Return the parameters for trees with about twice the leaves, so many times over, as far as the space goes."""
    if (size := space.tree_size) is None:
        return params
    own = params[size]
    larger = {"leaves": own * 2**times, "levels": own + times, "rows in a leaf": own // 2**times}[space.roles[size]]
    return {**params, size: min(max(larger, space.values[size]["low"]), space.values[size]["high"])}


def _with_changed(space: Space, params: Mapping[str, Any], role: Role) -> Mapping[str, Any]:
    """Return the parameters with lighter penalties, the other way to split on categories, or fewer columns."""
    changed = dict(params)
    for name in (name for name in space.roles if space.roles[name] == role):
        if role == "penalty":
            lowest = space.values[name]["low"]
            lighter = params[name] * (lowest / params[name]) ** _LIGHTER
            changed[name] = round(lighter) if isinstance(lowest, int) else float(f"{lighter:.3g}")
        elif role == "one-hot":  # splits on sets of levels if they were on single levels, and otherwise the reverse
            fewest, *_, most = space.values[name]
            changed[name] = fewest if params[name] == most else most
        elif params[name] > _MANY_COLUMNS:  # large trees that get most of the columns are too alike
            changed[name] = 0.5
    return changed


def best_finalist(tried: Sequence[Choice]) -> Choice | None:
    """Return the last finalist that clearly beat the best before it. A slight gain may be the luck of a few rows."""
    best, loss = None, 0.0
    for own in tried:
        if own.result.loss is not None and (best is None or is_clear_gain(loss, own.result.loss)):
            best, loss = own, own.result.loss
    return best


def next_finalist(search: Search, step: int, tried: Sequence[Choice]) -> Finalist | None:
    """Return what a training set tries at this step, from 0, or None if nothing new. Only its own results decide."""
    space = search.space
    if (start := search.choice) is None or (best := best_finalist(tried) if tried else start) is None:
        return None
    number, params = best.number, best.params
    if step in (1, 2):  # the second time is nothing new unless the first was a gain
        params = with_larger_trees(space, params, 2)
    elif step in _CHANGED_AT_STEP:
        params = _with_changed(space, params, _CHANGED_AT_STEP[step])
    elif step == 6 and (size := space.tree_size) and (others := [n for n in search.ranked() if n != start.number]):
        number, params = others[0], {**search.params(others[0]), size: params[size]}
    return None if any(own.params == params for own in tried) else (number, params)
