"""The finalists of a booster or a forest: a few settings, among which each of the final's training sets chooses.

The search rows are a fraction of a training set, and more rows often support far larger trees, by more than the rest
of the search gains. So the best setting meets versions of itself with larger trees, on rows held out of that set.
"""

from collections.abc import Mapping
from functools import partial
from typing import Any

from mcpbench.tuning.search import Search
from mcpbench.tuning.spaces import Space

MOST_FINALISTS = 4
FEWEST_ROWS = 10_000  # in a training set that makes its own choice

Finalist = tuple[int, Mapping[str, Any]]  # the number of the trial that it comes from, and its parameters


def with_larger_trees(space: Space, params: Mapping[str, Any], times: int) -> Mapping[str, Any]:
    """Return the parameters for trees with about twice the leaves, so many times over, as far as the space goes."""
    if space.tree_size is None:
        return params
    size, counts = space.tree_size
    own = params[size]
    larger = {"leaves": own * 2**times, "levels": own + times, "rows in a leaf": own // 2**times}[counts]
    return {**params, size: min(max(larger, space.values[size]["low"]), space.values[size]["high"])}


def finalists(search: Search) -> list[Finalist]:
    """Return the finalists in the order in which a budget affords them."""
    choice = search.choice
    if choice is None or not search.space.has_finalists:
        return []
    best = (choice.number, choice.params)
    if search.space.tree_size is None:
        return [best]
    size, counts = search.space.tree_size
    doubled = partial(with_larger_trees, search.space)
    sign = -1 if counts == "rows in a leaf" else 1
    larger = search.ranked(lambda params: sign * params[size] >= sign * doubled(choice.params, 2)[size])
    others = [number for number in search.ranked() if number != choice.number]
    candidates = [
        best,
        (choice.number, doubled(choice.params, 2)),
        *((number, search.params(number)) for number in larger[:1]),
        (choice.number, doubled(choice.params, 4)),
        *((number, doubled(search.params(number), 1)) for number in others[:2]),
    ]
    distinct: dict[str, Finalist] = {}
    for number, params in candidates:
        distinct.setdefault(repr(params), (number, params))
    return list(distinct.values())[:MOST_FINALISTS]
