"""Settling the metric, the positive class, and how each model's predictions are read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from mcpbench.config.model import SharedConfig
from mcpbench.errors import InputError, listing
from mcpbench.metrics.catalog import Metric
from mcpbench.metrics.choose import choose
from mcpbench.metrics.measure import Scoring
from mcpbench.metrics.replay import with_checked_scorer
from mcpbench.partition.store.load import as_labels
from mcpbench.table.counts import TableCounts
from mcpbench.trained.model_classes import match_to_target
from mcpbench.trained.model_inputs import ModelInputs, model_inputs
from mcpbench.trained.predictors import UNSEEN, Fitted, Predictor, column_predictor, holds_labels


@dataclass(frozen=True)
class LineUp:
    predictors: list[Predictor]
    scoring: Scoring
    metric: Metric


def line_up(
    config: SharedConfig,
    counts: TableCounts,
    columns: Sequence[str],
    models: Mapping[str, Any],
    frame: pd.DataFrame | None,
    *,
    classes: Sequence[str] | None,
    from_text: bool,
) -> LineUp:
    schema = counts.schema
    for name in columns:
        if counts.table.kinds[name] in ("empty", "nested", "time"):
            what = "has no values" if counts.table.kinds[name] == "empty" else "holds neither labels nor numbers"
            raise InputError(f"The column of predictions {name!r} {what}.")
    metric, scoring = choose(config, schema.task, counts.class_counts, schema.classes)
    labelled = {name: bool(schema.classes) and holds_labels(name, counts, metric) for name in columns}
    estimators, renamed = match_to_target(models, schema, classes)
    if schema.classes:
        scoring = replace(scoring, classes=_classes(schema.classes, estimators, labels=any(labelled.values())))
        if len(scoring.classes) > 2 and not all(labelled.values()):
            raise InputError(
                f"The models know the classes {listing(scoring.classes)}, but a column's probability needs two."
            )
    scoring = with_checked_scorer(scoring, metric, as_labels(schema, np.arange(len(schema.classes))), schema.features)
    predictors = [
        column_predictor(name, labelled[name], counts, scoring, metric, config.data.labels) for name in columns
    ]
    for name, model in models.items():
        inputs = _inputs(name, model, config, counts, columns, frame, from_text)
        predictors.append(Fitted(name, scoring, estimators[name], inputs, frame, metric, name in renamed))
    return LineUp(predictors, scoring, metric)


def _classes(classes: tuple[str, ...], models: Mapping[str, Any], *, labels: bool) -> tuple[str, ...]:
    """The target's classes, and then any that a model may predict though no row of the table has them."""
    others: dict[str, None] = {}
    for name, model in models.items():
        known = list(getattr(model, "classes_", classes))
        if not set(known) & set(classes):
            raise InputError(f"The model {name!r} predicts {listing(known)}, but the target holds {listing(classes)}.")
        others |= dict.fromkeys(label for label in known if label not in classes)
    return (*classes, *others, *([UNSEEN] if labels and len(classes) > 2 else []))


def _inputs(
    name: str,
    model: Any,
    config: SharedConfig,
    counts: TableCounts,
    columns: Sequence[str],
    frame: pd.DataFrame | None,
    from_text: bool,
) -> ModelInputs:
    """The columns that a model was fitted on; if it does not say, those that a run would take as features."""
    data = config.data
    present = list(counts.table.kinds if frame is None else frame.columns)
    others = {data.target, data.group, data.time, data.weight, *data.id, *data.exclude, *columns}
    others |= counts.table.index_columns
    rest = [column for column in present if str(column) not in others]
    inputs = model_inputs(name, model, present, data.include, rest, from_text=from_text)
    if data.target in map(str, inputs.columns):
        raise InputError(f"The model {name!r} has the target {data.target!r} among its features.")
    return inputs
