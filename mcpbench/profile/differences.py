"""Finding pairs of columns that measure nearly the same thing, such as a planned and an actual time.

Such a pair can leak through its small difference, which neither column shows alone and which a small model misses.
"""

from collections.abc import Collection, Iterator, Mapping

import numpy as np

from mcpbench.profile.skill import Holdout, above_zero, losses_alone

MAX_COLUMNS = 200
MAX_PAIRS = 60
MAX_SPREAD = 0.35  # of the difference, as a share of the spread of either column
_ROWS = 300  # enough to tell a narrow difference from a wide one


def close_pairs(columns: Mapping[str, np.ndarray]) -> Iterator[tuple[str, str]]:
    """Yield the pairs of numeric columns whose difference varies far less than they do, closest first.

    The rows must be in random order. Only the first numeric columns are compared.
    """
    names = [name for name, values in columns.items() if values.dtype.kind == "f"][:MAX_COLUMNS]
    if len(names) < 2:
        return
    matrix = np.array([columns[name][:_ROWS] for name in names])
    spreads = _spreads(matrix)
    pairs = []
    for first in range(len(names) - 1):
        own = _spreads(matrix[first + 1 :] - matrix[first])
        least = np.minimum(spreads[first + 1 :], spreads[first])
        for later in np.flatnonzero((least > 0) & (own <= MAX_SPREAD * least)):
            pairs.append((own[later] / least[later], names[first], names[first + 1 + later]))
    yield from (pair[1:] for pair in sorted(pairs)[:MAX_PAIRS])


def derived_first(
    pair: tuple[str, str], columns: Mapping[str, np.ndarray], holdout: Holdout, known: Collection[str]
) -> tuple[str, str]:
    """Order a pair so that the column which contains the difference comes first.

    If actual = planned + delay, then the actual value says more than the planned one about the target and about the
    delay. Where neither clearly does, a column that is `known` comes last.
    """
    difference = columns[pair[0]] - columns[pair[1]]
    present = ~np.isnan(difference)
    of_difference = Holdout.of(np.where(present, difference, np.median(difference[present])), False, holdout.fit)
    for target in (holdout, of_difference):
        losses = {name: losses_alone(columns[name], target) for name in pair}
        first, second = sorted(pair, key=lambda name: losses[name].sum())
        if above_zero(losses[second] - losses[first]):
            return first, second
    return (second, first) if first in known else (first, second)


def _spreads(matrix: np.ndarray) -> np.ndarray:
    """Return each row's interquartile range over the values that it has, or NaN if it has none."""
    ordered = np.sort(matrix, axis=1)
    present = (~np.isnan(matrix)).sum(axis=1)
    rows = np.arange(len(matrix))
    return ordered[rows, present * 3 // 4] - ordered[rows, present // 4]
