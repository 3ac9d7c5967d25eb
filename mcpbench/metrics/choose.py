"""Choosing the deciding metric, the positive class and the costs, from a config and the table's classes."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from mcpbench.config.model import SharedConfig, as_text
from mcpbench.errors import InputError, listing, suggestion
from mcpbench.labels import as_class
from mcpbench.metrics.catalog import COST, METRICS, check_metric, is_scorer
from mcpbench.metrics.measure import Scoring
from mcpbench.metrics.metric import Metric
from mcpbench.metrics.scorer import own_positive, scorer_metric
from mcpbench.task import Task

_NEGATIVE_AND_POSITIVE = (("0", "1"), ("-1", "1"), ("false", "true"))


def choose(
    config: SharedConfig, task: Task, class_counts: Mapping[str, int], classes: tuple[str, ...]
) -> tuple[Metric, Scoring]:
    """Return the deciding metric and the scoring, and raise if the config does not suit the task or the classes."""
    asked = config.metric or (COST.name if config.costs else task.default_metric)
    check_metric(asked, config.margin, has_costs=bool(config.costs))
    metric = scorer_metric(asked) if is_scorer(asked) else METRICS[asked]
    if metric.task not in (None, task):
        suitable = listing((other.name for other in METRICS.values() if other.task == task), len(METRICS))
        raise InputError(
            f"metric {asked!r} is for {metric.task}, but the task is {task}. Set data.task, or use {suitable}."
        )
    if config.data.labels is not None and not classes:
        raise InputError("data.labels is about classes, but the task is regression. Leave it out, or set data.task.")
    positive = config.data.positive
    if positive is not None:
        positive = _class_named(positive, config.name_of("data.positive"), config, classes)
    costs = _costs_by_class(config, classes)
    if is_scorer(asked) and len(classes) == 2:
        positive = _positive_of_scorer(asked, positive, config.name_of("data.positive"), classes)
    if positive is None:
        positive = _default_positive(classes, class_counts)
    scorer = metric.name if is_scorer(asked) else None
    return metric, Scoring(classes, positive, costs, scorer, live_scorer=asked if callable(asked) else None)


def _class_named(label: str, key: str, config: SharedConfig, classes: tuple[str, ...]) -> str:
    """Return the class that a label in the config's `key` stands for, and raise if there is none."""
    name = as_class(label, classes, merge=config.data.labels == "merge")
    if name not in classes:
        known = f"Its classes are {listing(classes)}." if classes else "The task is regression; see data.task."
        raise InputError(f"{key}: {label!r} is not a class of the target.{suggestion(label, classes)} {known}")
    return name


def _costs_by_class(config: SharedConfig, classes: tuple[str, ...]) -> dict[str, dict[str, float]] | None:
    """Return the config's costs under the classes' own spellings."""
    costs: dict[str, dict[str, float]] = {}
    for actual, given in (config.costs or {}).items():
        row = costs.setdefault(_class_named(actual, "costs", config, classes), {})
        for label, cost in given.items():
            predicted = _class_named(label, "costs", config, classes)
            if predicted in row:
                raise InputError(f"costs gives {actual!r} predicted as {label!r} twice, in two spellings. Keep one.")
            row[predicted] = cost
    return costs or None


def _positive_of_scorer(scorer: Any, configured: str | None, key: str, classes: tuple[str, ...]) -> str | None:
    """Reconcile a scorer's own `pos_label` with `data.positive`, so that the verdict names the class that is scored."""
    label, is_given = own_positive(scorer)
    own = as_text(np.asarray(label).item())
    if classes == ("false", "true"):
        own = {"0": "false", "1": "true"}.get(own, own)
    if is_given and own not in classes:
        raise InputError(f"The scorer's pos_label is {label!r}, but the target's classes are {listing(classes)}.")
    if is_given and configured not in (None, own):
        raise InputError(f"The scorer's pos_label is {label!r}, but {key} is {configured!r}. Give one of them.")
    return own if configured is None and own in classes else configured


def _default_positive(classes: tuple[str, ...], class_counts: Mapping[str, int]) -> str | None:
    """Return the positive class of a target with two classes: 1 or true where the labels say so, else the rarer."""
    if len(classes) != 2:
        return None
    for negative, positive in _NEGATIVE_AND_POSITIVE:
        if set(classes) == {negative, positive}:
            return positive
    return min(reversed(classes), key=class_counts.__getitem__)
