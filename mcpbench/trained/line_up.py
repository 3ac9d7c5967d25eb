"""Settling the metric, the positive class, and how each model's predictions are read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from mcpbench.blocks.counts import TableCounts
from mcpbench.blocks.load import as_labels
from mcpbench.config.model import Config, as_text
from mcpbench.errors import InputError, listing
from mcpbench.metrics.catalog import Metric
from mcpbench.metrics.measure import Scoring, choose
from mcpbench.trained.fitted_features import fitted_features
from mcpbench.trained.predictors import UNSEEN, Fitted, Predictor, column_predictor, holds_labels


@dataclass(frozen=True)
class LineUp:
    predictors: list[Predictor]
    scoring: Scoring
    metric: Metric


def line_up(
    config: Config, counts: TableCounts, columns: Sequence[str], models: Mapping[str, Any], frame: pd.DataFrame | None
) -> LineUp:
    schema = counts.schema
    for name in columns:
        if counts.table.kinds[name] in ("empty", "nested", "time"):
            what = "has no values" if counts.table.kinds[name] == "empty" else "holds neither labels nor numbers"
            raise InputError(f"The column of predictions {name!r} {what}.")
    metric, scoring = choose(config, schema.task, counts.class_counts, schema.classes)
    labelled = {name: bool(schema.classes) and holds_labels(name, counts, metric) for name in columns}
    if schema.classes:
        scoring = replace(scoring, classes=_classes(schema.classes, models, labels=any(labelled.values())))
        if len(scoring.classes) > 2 and not all(labelled.values()):
            raise InputError(
                f"The models know the classes {listing(scoring.classes)}, but a column's probability needs two."
            )
    if scoring.scorer and scoring.positive is not None:
        (native,) = as_labels(schema, np.array([schema.classes.index(scoring.positive)])).tolist()
        scoring = replace(scoring, scorer_positive=native)
    predictors = [column_predictor(name, labelled[name], counts, scoring, metric) for name in columns]
    for name, model in models.items():
        predictors.append(
            Fitted(name, scoring, model, _features(name, model, config, counts, columns, frame), frame, metric)
        )
    return LineUp(predictors, scoring, metric)


def _classes(classes: tuple[str, ...], models: Mapping[str, Any], *, labels: bool) -> tuple[str, ...]:
    """The target's classes, and then any that a model may predict though no row of the table has them."""
    others: dict[str, None] = {}
    for name, model in models.items():
        known = [as_text(label) for label in np.asarray(getattr(model, "classes_", classes)).tolist()]
        if classes == ("false", "true") and known == ["0", "1"]:
            continue
        if not set(known) & set(classes):
            raise InputError(f"The model {name!r} predicts {listing(known)}, but the target holds {listing(classes)}.")
        others |= dict.fromkeys(label for label in known if label not in classes)
    return (*classes, *others, *([UNSEEN] if labels and len(classes) > 2 else []))


def _features(
    name: str, model: Any, config: Config, counts: TableCounts, columns: Sequence[str], frame: pd.DataFrame | None
) -> list[Any]:
    """The columns that a model was fitted on; if it does not say, those that a run would take as features."""
    data, present = config.data, list(counts.table.kinds if frame is None else frame.columns)
    if (named := fitted_features(model)) is not None:
        spaced = {str(column).replace(" ", "_"): column for column in present}  # as LightGBM renames them
        named = [column if column in present else spaced.get(column, column) for column in named]
        if absent := [column for column in named if column not in present]:
            raise InputError(f"The model {name!r} was fitted on {listing(absent)}, which the table lacks.")
        return list(named)
    others = {data.target, data.group, data.time, data.weight, *data.id, *data.exclude, *columns}
    others |= counts.table.index_columns
    return list(data.include or (column for column in present if str(column) not in others))
