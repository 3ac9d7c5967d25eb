"""A booster's finalists: the few settings among which each of the final's training sets makes the last choice.

The search rows are a fraction of a training set, and more rows often support far larger trees, by more than the rest
of the search gains. So the best setting meets versions of itself with larger trees, on rows held out of that set.
"""

from collections.abc import Mapping
from typing import Any

from mcpbench.tuning.search import Search

MOST_FINALISTS = 4
FEWEST_ROWS = 10_000  # in a training set that makes its own choice
_LEAVES_FROM = 100  # a range of tree sizes that ends above this counts leaves; otherwise it is of depths

Finalist = tuple[int, Mapping[str, Any]]  # the number of the trial that it comes from, and its parameters


def finalists(search: Search) -> list[Finalist]:
    """Return the finalists in the order in which a budget affords them."""
    choice = search.choice
    if choice is None or search.space.boosting is None:
        return []
    best = (choice.number, choice.params)
    size = search.space.boosting.tree_size
    if size not in choice.params:  # the user has fixed it
        return [best]
    most = search.space.values[size]["high"]

    def doubled(params: Mapping[str, Any], times: int) -> Mapping[str, Any]:
        larger = params[size] * 2**times if most > _LEAVES_FROM else params[size] + times
        return {**params, size: min(most, larger)}

    larger = search.ranked(lambda params: params[size] >= doubled(choice.params, 2)[size])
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
