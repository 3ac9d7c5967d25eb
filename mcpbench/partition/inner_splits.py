"""Splitting rows that are in memory by the run's own rule, to choose a setting without any test row."""

import numpy as np
import pandas as pd

INNER_PARTS = 3  # one is scored, and the others train


def inner_splits(
    rows: int, groups: np.ndarray | None, times: np.ndarray | None, parts: int = INNER_PARTS
) -> tuple[np.ndarray, np.ndarray]:
    """Return masks, shaped (splits, rows), of the rows that train and of those that are scored.

    Each part is scored in turn, or with times only the latest. No group is on both sides. Without groups or times
    the parts are consecutive, so the rows must be in random order.
    """
    part = np.arange(rows) * parts // max(rows, 1)
    if groups is not None:
        part = np.unique(groups, return_inverse=True)[1] % parts
    if times is None or not rows or np.ptp(times) == 0:
        scored = part == np.arange(parts)[:, None]
        return ~scored, scored
    if groups is not None and parts > INNER_PARTS:  # a small share of the groups in a short time would be too few rows
        return inner_splits(rows, groups, times)
    late = (times >= np.quantile(times, 1 - 1 / parts)) & (times > times.min())
    both = np.zeros(rows, bool) if groups is None else np.isin(groups, np.intersect1d(groups[late], groups[~late]))
    return (~late & (~both | (part > 0)))[None], (late & (~both | (part == 0)))[None]


def stratified_order(classes: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """Return the rows in the order of their random keys, but with each class spread evenly from first to last."""
    by_class = pd.Series(keys).groupby(classes)
    place = (by_class.rank(method="first") - 0.5) / by_class.transform("size")
    return np.argsort(place.to_numpy(), kind="stable")


def hold_out(
    keys: np.ndarray, classes: np.ndarray | None, groups: np.ndarray | None, times: np.ndarray | None, share: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return the indices of the rows that train, and of about this share that is held out. `keys` are random.

    Every class trains. If no row can be held out, all the rows are on both sides.
    """
    order = np.argsort(keys, kind="stable") if classes is None else stratified_order(classes, keys)
    groups, times = (None if column is None else column[order] for column in (groups, times))
    masks = inner_splits(len(order), groups, times, max(2, round(1 / share)))
    trains, held = (np.sort(order[mask[0]]) for mask in masks)
    if classes is not None:
        is_new = ~pd.Index(classes).isin(pd.unique(classes[trains]))
        trains = np.union1d(trains, np.flatnonzero(is_new))
        held = held[~is_new[held]]
    return (trains, held) if len(trains) > 1 and len(held) else (np.sort(order),) * 2
