"""The training sizes of the final: that of its folds, and the steps from there to the whole table."""

import math
from typing import NamedTuple

from mcpbench.partition.plan.layout import ENOUGH_TEST_ROWS
from mcpbench.partition.plan.search import rounded

_LEAST_GROWTH = 2  # from the folds to the top; for less, the folds get all the rows
_MOST_GROWTH = 5  # in one step
_TEST_SHARE = 0.2
_FEWEST_GROUPS = 50  # in a fold, and in the test set of the steps


class FinalSizes(NamedTuple):
    """The most training rows of the final's folds, and the larger sizes that may follow."""

    most_rows: int
    steps: tuple[int, ...] = ()


def held_out_rows(rows: int) -> int:
    """Return the size of the one test set that the steps share."""
    return min(ENOUGH_TEST_ROWS, int(_TEST_SHARE * rows))


def has_groups_for_steps(rows: int, groups: int, usual: int) -> bool:
    """Return whether the groups are so small that the folds leave some out, and that one test set holds many."""
    return min(held_out_rows(rows), usual / 4) * groups / rows >= _FEWEST_GROUPS


def sizes_up_to(top: int, usual: int) -> tuple[int, ...]:
    """Return sizes that grow by equal ratios from the usual one to the top, or none if the top is little larger."""
    if top < _LEAST_GROWTH * usual:
        return ()
    count = math.ceil(math.log(top / usual, _MOST_GROWTH))
    return (*(rounded(usual * (top / usual) ** (step / count)) for step in range(1, count)), top)
