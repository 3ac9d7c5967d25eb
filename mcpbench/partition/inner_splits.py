"""Splitting rows that are in memory by the run's own rule, to choose a setting without any test row."""

import numpy as np

INNER_PARTS = 3  # one is scored, and the others train


def inner_splits(rows: int, groups: np.ndarray | None, times: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    """Return masks, shaped (splits, rows), of the rows that train and of those that are scored.

    Each third is scored in turn, or with times only the latest third. No group is on both sides. Without
    groups or times the thirds are consecutive, so the rows must be in random order.
    """
    part = np.arange(rows) * INNER_PARTS // max(rows, 1)
    if groups is not None:
        part = np.unique(groups, return_inverse=True)[1] % INNER_PARTS
    if times is None or not rows or np.ptp(times) == 0:
        scored = part == np.arange(INNER_PARTS)[:, None]
        return ~scored, scored
    late = (times >= np.quantile(times, 1 - 1 / INNER_PARTS)) & (times > times.min())
    both = np.zeros(rows, bool) if groups is None else np.isin(groups, np.intersect1d(groups[late], groups[~late]))
    return (~late & (~both | (part > 0)))[None], (late & (~both | (part == 0)))[None]
