"""Choosing the deciding metric, the positive class and the costs, from a config and the table's classes."""

import shlex
from collections.abc import Iterator, Mapping
from itertools import permutations
from typing import Any

import numpy as np

from mcpbench.config.model import Config, SharedConfig
from mcpbench.errors import InputError, suggestion
from mcpbench.labels import as_class
from mcpbench.limits import RARE_CLASS_SHARE
from mcpbench.metrics.catalog import COST, METRICS
from mcpbench.metrics.measure import Scoring
from mcpbench.metrics.metric import Metric
from mcpbench.metrics.names import built_in_metric, check_metric, is_scorer
from mcpbench.metrics.scorer import own_positive, scorer_metric
from mcpbench.notices import Code, Notice
from mcpbench.portable.text import as_text, listing
from mcpbench.task import Task

_NEGATIVE_AND_POSITIVE = (("0", "1"), ("-1", "1"), ("false", "true"))


def task_of_metric(config: SharedConfig) -> Task | None:
    """Return the task that the config's metric is for, or None if it names none or its scorer does not say."""
    if config.metric is None:
        return None
    return (scorer_metric(config.metric) if is_scorer(config.metric) else built_in_metric(config.metric)).task


def choose(
    config: SharedConfig,
    task: Task,
    class_counts: Mapping[str, int],
    classes: tuple[str, ...],
    least_target: float | None = None,
) -> tuple[Metric, Scoring]:
    """Return the deciding metric and the scoring, and raise if the config does not suit the task or the target.

    If the config leaves the metric open, see also `prefers_roc_auc`.
    """
    asked = config.metric or (COST.name if config.costs else task.default_metric)
    check_metric(asked, config.margin, has_costs=bool(config.costs))
    metric = scorer_metric(asked) if is_scorer(asked) else built_in_metric(asked)
    # A scorer of numbers can also judge classes that are numbers, such as ratings.
    scores_numbered_classes = is_scorer(asked) and classes and all(c.removeprefix("-").isdigit() for c in classes)
    if metric.task not in (None, task) and not scores_numbered_classes:
        suitable = listing((other.name for other in METRICS.values() if other.task == task), len(METRICS))
        raise InputError(
            f"metric {metric.name!r} is for {metric.task}, but the task is {task}. "
            f"Set {_setting(config, 'task', str(metric.task))}, or use {suitable}."
        )
    if least_target is not None and not classes:
        _check_least_target(config, metric, least_target)
    if config.data.labels is not None and not classes:
        setting = _setting(config, "task", Task.CLASSIFICATION)
        raise InputError(f"data.labels is about classes, but the task is regression. Leave it out, or set {setting}.")
    positive = config.data.positive
    if positive is not None:
        positive = _class_named(positive, config.name_of("data.positive"), config, classes)
    costs = _costs_by_class(config, classes)
    if is_scorer(asked) and len(classes) == 2:
        positive = _positive_of_scorer(asked, positive, config.name_of("data.positive"), classes)
    if positive is None:
        positive = _default_positive(classes, class_counts)
    if config.threshold != "auto" and positive is None:
        remedy = f"Name it with {config.name_of('data.positive')}" if classes else "The task is regression"
        raise InputError(f"{config.name_of('threshold')} is for the probability of one positive class. {remedy}.")
    return metric, Scoring(
        classes,
        positive,
        costs,
        scorer=metric.name if is_scorer(asked) else None,
        live_scorer=asked if callable(asked) else None,
        requested=metric.name if metric.on_request else None,
    )


def prefers_roc_auc(config: SharedConfig, class_weights: Mapping[str, float]) -> bool:
    """Return whether ROC AUC is to decide in place of the error rate, provided that every model gives scores.

    With a rare class, the error rate rewards never predicting it. A margin is in the error rate's units, so keeps it.
    """
    if config.metric is not None or config.margin is not None or config.costs or len(class_weights) != 2:
        return False
    return min(class_weights.values()) < RARE_CLASS_SHARE * sum(class_weights.values())


def cost_notices(scoring: Scoring) -> Iterator[Notice]:
    """Warn if a profit matrix leaves out a mistake, since its author may take that for 0 and it costs 1."""
    costs = scoring.costs or {}
    pairs = permutations(scoring.classes, 2) if any(min(row.values(), default=0) < 0 for row in costs.values()) else ()
    if unlisted := next(((a, p) for a, p in pairs if p not in costs.get(a, ())), None):
        yield Notice(
            Code.UNLISTED_COST,
            f"`costs` holds profits, but does not list every mistake, such as {unlisted[0]!r} predicted as "
            f"{unlisted[1]!r}. Each one that is not listed costs 1. If it costs nothing, list it as 0.",
        )


def _setting(config: SharedConfig, key: str, value: str) -> str:
    """Return how to set `data.task` or `data.where`, for which only `mcpbench run` has flags."""
    return f"--{key} {shlex.quote(value)} (data.{key})" if isinstance(config, Config) else f"data.{key}"


def _check_least_target(config: SharedConfig, metric: Metric, least: float) -> None:
    """Raise if a deviance is undefined on a target that goes down to this value."""
    power = metric.tweedie_power
    if power and (least < 0 or (least == 0 and power >= 2)):
        target = config.data.target
        column = target.replace('"', '""')
        where = _setting(config, "where", f'"{column}" {">" if power >= 2 else ">="} 0')
        other = "'tweedie_deviance(1.5)'" if least == 0 else "rmse"
        raise InputError(
            f"{metric.name} needs a target {'above 0' if power >= 2 else 'of 0 or more'}, but {target!r} goes down to "
            f"{least:g}. Use --metric {other}, or keep only the rows that suit it with {where}."
        )


def _class_named(label: str, key: str, config: SharedConfig, classes: tuple[str, ...]) -> str:
    """Return the class that a label in the config's `key` stands for, and raise if there is none."""
    name = as_class(label, classes, merge=config.data.labels == "merge")
    if name not in classes:
        setting = _setting(config, "task", Task.CLASSIFICATION)
        known = f"Its classes are {listing(classes)}." if classes else f"The task is regression; see {setting}."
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
