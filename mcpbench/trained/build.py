"""Choosing the metric, the positive class, and the way in which each model's predictions are read."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from mcpbench.config.model import SharedConfig
from mcpbench.errors import InputError
from mcpbench.metrics.catalog import ROC_AUC
from mcpbench.metrics.choose import choose, prefers_roc_auc
from mcpbench.metrics.measure import Scoring
from mcpbench.metrics.metric import Metric
from mcpbench.metrics.replay import with_checked_scorer
from mcpbench.partition.store.load import class_labels
from mcpbench.portable import values
from mcpbench.portable.text import listing
from mcpbench.sources.parquet import NUMBERS
from mcpbench.sources.scan import scan
from mcpbench.table.counts import TableCounts
from mcpbench.trained.model_inputs import model_inputs
from mcpbench.trained.model_outputs import has_own_rule, match_to_target
from mcpbench.trained.predictors import (
    UNSEEN,
    EstimatorPredictor,
    LabelColumn,
    NumberColumn,
    Predictor,
    ScoreColumn,
    are_probabilities,
)
from mcpbench.trained.thresholds import threshold_metric


def build_predictors(
    config: SharedConfig,
    counts: TableCounts,
    columns: Sequence[str],
    models: Mapping[str, Any],
    frame: pd.DataFrame | None,
    *,
    classes: Sequence[str] | None,
    from_text: bool,
) -> tuple[list[Predictor], Scoring, Metric]:
    """Return a predictor for each column and fitted model, with the scoring and the deciding metric."""
    schema = counts.schema
    data = config.data
    kinds = counts.table.kinds
    for name in columns:
        if kinds[name] in ("empty", "nested", "time"):
            what = "has no values" if kinds[name] == "empty" else "holds neither labels nor numbers"
            raise InputError(f"The column of predictions {name!r} {what}.")
    metric, scoring = choose(config, schema.task, counts.class_counts, schema.classes, counts.least_target)
    labelled = [name for name in columns if schema.classes and _holds_labels(name, counts, metric)]
    estimators, renamed = match_to_target(models, schema, classes)
    if schema.classes:
        scoring = replace(scoring, classes=_all_classes(schema.classes, estimators, has_labels=bool(labelled)))
        if len(scoring.classes) > 2 and len(labelled) < len(columns):
            raise InputError(
                f"The models know the classes {listing(scoring.classes)}, but a column's probability needs two."
            )
    # Columns were read for the error rate, so one of only zeros and ones counts as labels and keeps that metric.
    all_give_scores = not labelled and all(map(_gives_scores, estimators.values())) and len(scoring.classes) == 2
    if all_give_scores and prefers_roc_auc(config, counts.class_weights):
        metric = ROC_AUC
    scoring = with_checked_scorer(scoring, metric, class_labels(schema), schema.features)

    predictors: list[Predictor] = []
    for name in columns:
        if not schema.classes and kinds[name] not in NUMBERS:
            raise InputError(f"The target {schema.target!r} is a quantity, but {name!r} does not hold numbers.")
        if not schema.classes:
            predictors.append(NumberColumn(name, [name], metric))
        elif name not in labelled:
            predictors.append(_score_column(name, config, counts, scoring, metric))
        elif metric.needs in ("ranking", "probabilities"):
            how = "the positive class's probability" if len(scoring.classes) == 2 else "fitted models, from Python"
            raise InputError(
                f"{name!r} holds classes, and {metric.name} needs more. Give {how}, or use --metric error."
            )
        else:
            predictors.append(LabelColumn(name, [name], scoring.classes, data.labels))

    present = list(kinds if frame is None else frame.columns)
    others = {data.target, data.group, data.time, data.weight, data.exposure, *data.id, *data.exclude, *columns}
    others |= counts.table.index_columns
    features = [column for column in present if str(column) not in others]
    for name, model in models.items():
        inputs = model_inputs(name, model, present, data.include, features, from_text=from_text)
        if data.target in map(str, inputs.columns):
            raise InputError(f"The model {name!r} has the target {data.target!r} among its features.")
        stored = inputs.columns if frame is None else []
        estimator = estimators[name]
        predictor = EstimatorPredictor(
            name, stored, estimator, inputs, frame, scoring, metric, name in renamed,
            gives_scores=bool(schema.classes) and _gives_scores(estimator),
            gives_probabilities=hasattr(estimator, "predict_proba"), has_own_rule=has_own_rule(model),
        )  # fmt: skip
        predictors.append(predictor)
    return predictors, scoring, metric


def _gives_scores(estimator: Any) -> bool:
    return hasattr(estimator, "predict_proba") or hasattr(estimator, "decision_function")


def _score_column(
    name: str, config: SharedConfig, counts: TableCounts, scoring: Scoring, metric: Metric
) -> ScoreColumn:
    """Return a column of scores. They must be probabilities, unless they are only ranked or get their own threshold."""
    if metric.needs == "ranking":
        as_probabilities = config.threshold != "auto" and _holds_probabilities(name, counts)
    else:
        as_probabilities = threshold_metric(config, metric, scoring) is None
    positive = int(scoring.positive == scoring.classes[1])
    return ScoreColumn(name, [name], positive, metric, gives_scores=True, gives_probabilities=as_probabilities)


def _holds_probabilities(name: str, counts: TableCounts) -> bool:
    batches = (np.nan_to_num(values.numbers(batch.column(name))) for batch in scan(counts.table.pieces, [name]))
    return all(are_probabilities(scores.min(initial=0), scores.max(initial=0)) for scores in batches)


def _all_classes(classes: tuple[str, ...], models: Mapping[str, Any], *, has_labels: bool) -> tuple[str, ...]:
    """Return the target's classes, and then any that a model may predict although no row of the table has them."""
    known = list(classes)
    for name, model in models.items():
        own = list(getattr(model, "classes_", classes))
        if not set(own) & set(classes):
            raise InputError(f"The model {name!r} predicts {listing(own)}, but the target holds {listing(classes)}.")
        known += own
    return (*dict.fromkeys(known), *([UNSEEN] if has_labels and len(classes) > 2 else []))


def _holds_labels(name: str, counts: TableCounts, metric: Metric) -> bool:
    """Return whether a column names classes. With two classes, numbers do only if each of them is a class."""
    classes = counts.schema.classes
    kind = counts.table.kinds[name]
    if kind not in NUMBERS or len(classes) > 2:
        return True
    if kind == "float" and classes == ("0", "1") and metric.needs != "predictions":
        return False  # a tree's probabilities may all be 0.0 or 1.0
    if metric.needs in ("ranking", "probabilities") and _is_constant(name, counts):
        return False  # a constant 0 or 1 is a probability too, and should be scored
    for batch in scan(counts.table.pieces, [name]):
        distinct = pc.unique(batch.column(name))
        if not set(values.text(distinct[:10]).dictionary.to_pylist()) <= set(classes):
            return False
        if kind != "float" and distinct.null_count < len(distinct):
            break  # integers that start as classes do not go on as probabilities
    return True


def _is_constant(name: str, counts: TableCounts) -> bool:
    seen = set()
    for batch in scan(counts.table.pieces, [name]):
        seen.update(pc.unique(batch.column(name)).drop_null()[:2].to_pylist())
        if len(seen) > 1:
            return False
    return True
