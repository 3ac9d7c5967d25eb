"""The finalists of a booster or a forest: a few changes to its best setting, which each training set tries in turn.

The search rows are a fraction of a training set. More rows often support far larger trees, lighter penalties or
another way to split on categories, and gain more by that than by the rest of the search.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from mcpbench.tuning.search import Choice, Search, is_clear_gain
from mcpbench.tuning.spaces import Space

MOST_FINALISTS = 7
FEWEST_ROWS = 10_000  # in a training set that makes its own choice
_LIGHTER = 0.75  # of the way to the end of its range, on a log scale, by which a penalty is lowered
_MANY_COLUMNS = 0.65  # of all, for each tree; with more, half of them are tried

Finalist = tuple[int, Mapping[str, Any]]  # the number of the trial that it comes from, and its parameters


def with_larger_trees(space: Space, params: Mapping[str, Any], times: int) -> Mapping[str, Any]:
    """Return the parameters for trees with about twice the leaves, so many times over, as far as the space goes."""
    if space.tree_size is None:
        return params
    size, counts = space.tree_size
    own = params[size]
    larger = {"leaves": own * 2**times, "levels": own + times, "rows in a leaf": own // 2**times}[counts]
    return {**params, size: min(max(larger, space.values[size]["low"]), space.values[size]["high"])}


def with_lighter_penalties(space: Space, params: Mapping[str, Any]) -> Mapping[str, Any]:
    changed = dict(params)
    for name in space.penalties:
        lowest = space.values[name]["low"]
        lighter = params[name] * (lowest / params[name]) ** _LIGHTER
        changed[name] = round(lighter) if isinstance(lowest, int) else float(f"{lighter:.3g}")
    return changed


def with_other_category_splits(space: Space, params: Mapping[str, Any]) -> Mapping[str, Any]:
    """Return the parameters for splits on sets of levels if they were on single levels, and otherwise the reverse."""
    if (name := space.one_hot) is None:
        return params
    fewest, *_, most = space.values[name]
    return {**params, name: fewest if params[name] == most else most}


def with_fewer_columns(space: Space, params: Mapping[str, Any]) -> Mapping[str, Any]:
    """Return the parameters with half the columns for each tree. Large trees that get most of them are too alike."""
    name = space.column_share
    return {**params, name: 0.5} if name and params[name] > _MANY_COLUMNS else params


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
    elif step == 3:
        params = with_other_category_splits(space, params)
    elif step == 4:
        params = with_lighter_penalties(space, params)
    elif step == 5:
        params = with_fewer_columns(space, params)
    elif step == 6 and space.tree_size and (others := [own for own in search.ranked() if own != start.number]):
        size = space.tree_size.parameter
        number, params = others[0], {**search.params(others[0]), size: params[size]}
    return None if any(own.params == params for own in tried) else (number, params)
