"""Choosing a model's threshold by cross-validation within its own training rows, so that no test row has a part."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from mcpbench.algorithms.for_metric.outputs import ClassRule, ThresholdSearch, class_scores
from mcpbench.metrics.decisions import choose_threshold
from mcpbench.metrics.names import built_in_metric
from mcpbench.partition.inner_splits import inner_splits, stratified_order
from mcpbench.partition.store.load import Rows
from mcpbench.utils.shuffle import uniform

ENOUGH_UNITS = 1000  # rows or groups with each class; more would hardly improve a threshold


class ScoredRows(NamedTuple):
    """A model's scores for the positive class, on some of the training rows."""

    indices: np.ndarray
    scores: np.ndarray
    are_probabilities: bool


def cross_validate(search: ThresholdSearch, rows: Rows, fit: Callable[[Rows], Any], key: int) -> list[ScoredRows]:
    """Score held-out parts of the rows until there are enough. Return none unless they include both classes."""
    is_positive = _is_positive(search, rows)
    order = stratified_order(is_positive, uniform(rows.position, key))
    groups, times = (None if column is None else column[order] for column in (rows.group, rows.time))
    parts = []
    is_scored = np.zeros(len(order), bool)
    for masks in zip(*inner_splits(len(order), groups, times), strict=True):
        trains, held = (np.sort(order[mask]) for mask in masks)  # the rows keep their order, which may be in time
        if min(len(np.unique(rows.unit[is_scored & side])) for side in (is_positive, ~is_positive)) >= ENOUGH_UNITS:
            break
        if len(held) and _has_both(is_positive[trains]):
            try:
                parts.append(_score(fit(rows.take(trains)), search, rows, held))
            except (MemoryError, OSError):
                raise
            except Exception:  # it may need more rows; any other fault shows in the fit on all of them
                continue
            is_scored[parts[-1].indices] = True
    return parts if _has_both(is_positive[is_scored]) else []


def choose_rule(search: ThresholdSearch, rows: Rows, held_out: Sequence[ScoredRows], model: Any) -> ClassRule | None:
    """Return the rule for a model that was fitted on all the rows, or None if they have one class or no scores.

    If no rows could be held out, the model's scores on its own training rows are used.
    """
    parts = held_out or [_score(model, search, rows, np.arange(len(rows.y)))]
    # Selection may leave one fit with only the prior, which has probabilities where the others have margins.
    are_probabilities = hasattr(model, "predict_proba")
    parts = [part for part in parts if part.are_probabilities == are_probabilities]
    indices = np.concatenate([np.empty(0, int), *(part.indices for part in parts)])
    if not _has_both(is_positive := _is_positive(search, rows)[indices]):
        return None
    scores = np.concatenate([part.scores for part in parts])
    weights, groups = (None if column is None else column[indices] for column in (rows.weight, rows.group))
    choice = choose_threshold(
        built_in_metric(search.metric), search.classes, scores, is_positive,
        are_probabilities=are_probabilities, weights=weights, groups=groups, preferred=search.preferred,
    )  # fmt: skip
    return search.at(choice.value)


def _score(model: Any, search: ThresholdSearch, rows: Rows, indices: np.ndarray) -> ScoredRows:
    scores, are_probabilities = class_scores(model, rows.X.take(indices).reset_index(drop=True), search.labels)
    if scores is None:
        return ScoredRows(indices[:0], np.empty(0), False)
    return ScoredRows(indices, scores[:, search.positive], are_probabilities)


def _is_positive(search: ThresholdSearch, rows: Rows) -> np.ndarray:
    return rows.y == search.labels[search.positive]


def _has_both(is_positive: np.ndarray) -> bool:
    return bool(is_positive.any() and not is_positive.all())
