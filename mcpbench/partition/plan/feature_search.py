"""Which rows order the features, and which folds then test the order. No row does both."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from mcpbench.partition.plan.folds import capped
from mcpbench.partition.plan.splits import Split, Splits

SEARCH_SHARE = 0.2  # of the folds
MOST_SEARCH_ROWS = 100_000
FEWEST_TESTS = 2
PARTS = 3  # of the search rows; one is scored, and the others train


@dataclass(frozen=True)
class SearchDesign:
    searched: Split  # its training rows are the search rows, and it has no tests
    tested: range  # the places of the splits that test. Their models may train on search rows, as a user's will


def search_design(splits: Splits, sizes: Sequence[int], *, in_time: bool) -> SearchDesign:
    """Search the first fifth of the folds and test on the rest; or search what precedes all periods and test on all."""
    spent = 0 if in_time else max(1, round(SEARCH_SHARE * len(splits.splits)))
    first = splits.splits[0]
    blocks = first.train if in_time else tuple(b for split in splits.splits[:spent] for b in split.tests[0].blocks)
    # Shuffled, since the inner splits are consecutive rows and the table may be sorted by its target.
    searched = replace(first, train=blocks, tests=(), rows=None, apart=False, in_table_order=False)
    most = min(MOST_SEARCH_ROWS, splits.train_rows)
    return SearchDesign(capped(searched, sizes, most), range(spent, len(splits.splits)))


def inner_splits(rows: int, groups: np.ndarray | None, times: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    """Masks, splits by rows, of the search rows that train and of those that are scored. No group is on both sides.

    Each third is scored in turn. With times there is one split, which scores the latest third.
    """
    part = np.arange(rows) * PARTS // max(rows, 1)
    if groups is not None:
        part = np.unique(groups, return_inverse=True)[1] % PARTS
    if times is None or not rows or np.ptp(times) == 0:
        scored = part == np.arange(PARTS)[:, None]
        return ~scored, scored
    late = (times >= np.quantile(times, 1 - 1 / PARTS)) & (times > times.min())
    both = np.zeros(rows, bool) if groups is None else np.isin(groups, np.intersect1d(groups[late], groups[~late]))
    return (~late & (~both | (part > 0)))[None], (late & (~both | (part == 0)))[None]
