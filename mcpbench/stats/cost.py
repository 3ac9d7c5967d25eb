"""Choosing among algorithms by their CPU time, in a way that the noise of timing does not change."""

from collections.abc import Mapping, Sequence

# An algorithm is clearly dearer than another if it takes over this many times as long, plus this many seconds.
CLEAR_RATIO = 2
CLEAR_SECONDS = 0.01


def among_cheapest(names: Sequence[str], seconds: Mapping[str, float]) -> list[str]:
    """Those of the names that no other is clearly cheaper than, in their order. All of them, unless all were timed."""
    if not names or not all(name in seconds for name in names):
        return list(names)
    most = CLEAR_RATIO * min(seconds[name] for name in names) + CLEAR_SECONDS
    return [name for name in names if seconds[name] <= most]


def first_among_cheapest(best_first: Sequence[str], seconds: Mapping[str, float]) -> str:
    """The one with the best mean, unless another is clearly cheaper."""
    return among_cheapest(best_first, seconds)[0]


def cost_decides(names: Sequence[str], seconds: Mapping[str, float]) -> bool:
    """Whether any of these is clearly dearer than another."""
    return len(among_cheapest(names, seconds)) < len(names)
