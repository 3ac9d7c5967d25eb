"""Detecting probabilities of the wrong class, against which any other model would win."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import ndtr, stdtrit

from mcpbench.errors import InputError
from mcpbench.metrics.arrays import ClassInfo, MetricInput
from mcpbench.metrics.catalog import ROC_AUC
from mcpbench.metrics.formulas import auc_influences
from mcpbench.metrics.measure import PredictionArrays, Scoring
from mcpbench.portable.text import listing
from mcpbench.trained.predictors import EstimatorPredictor, Predictor
from mcpbench.trained.stream import PredictedRows

_ALPHA = float(ndtr(-3))  # how often chance alone may make a useless model look reversed
_CLEARLY_REVERSED_AUC = 0.45
_UNEVEN_CLASSES = 0.2  # the least difference between the two shares at which a mean probability tells them apart


def refuse_reversed(rows: PredictedRows, predictors: Sequence[Predictor], scoring: Scoring) -> None:
    """Raise if any of these models scores the other class, and not the positive one."""
    if scoring.positive is None or len(scoring.classes) != 2:
        return
    code = scoring.classes.index(scoring.positive)
    columns = [model.name for model in predictors if model.kind == "scores"]
    renamed = [model.name for model in predictors if isinstance(model, EstimatorPredictor) and model.uses_given_classes]
    groups = rows.carried.get("group")
    areas = {name: _auc_if_reversed(rows.predictions[name], code, groups) for name in [*columns, *renamed]}
    reversed_areas = {name: area for name, area in areas.items() if area is not None}
    if not reversed_areas:
        return
    other = scoring.classes[1 - code]
    if reversed_areas.keys() & set(renamed):
        remedy = "If so, `classes` is in the wrong order."
    elif len(reversed_areas) == len(columns):
        remedy = f"If so, give --positive {other!r}, or 1 minus each probability."
    else:
        remedy = "If so, give 1 minus each of those probabilities, so that all columns are about one class."
    raise InputError(
        f"The predictions in {listing(reversed_areas)} are lower where the target is {scoring.positive!r}, the "
        f"positive class (ROC AUC {min(reversed_areas.values()):.2f}), so they seem to be about {other!r}. {remedy} "
        "To judge a model that really is worse than chance, give its predicted classes in a column."
    )


def _auc_if_reversed(predictions: PredictionArrays, code: int, groups: np.ndarray | None) -> float | None:
    """Return the ROC AUC of scores that are plainly of the other class, and None for any others.

    A useless model is not reversed, though on many rows its AUC can be shown to be a little under a half. So the AUC
    must also be well under a half, or else the mean probability must match the other class's share.
    """
    if (ranking := predictions.ranking) is None:
        return None
    is_positive = predictions.actual == code
    rows = len(is_positive)
    positives = int(is_positive.sum())
    if not 1 < positives < rows - 1:
        return None
    predictions = replace(predictions, weights=None)
    area = ROC_AUC.value(MetricInput(predictions, ClassInfo(2, code)))
    if area >= 0.5:
        return None

    error = np.sqrt((rows + 1) / (12 * positives * (rows - positives)))  # of the Mann-Whitney statistic
    margin = -stdtrit(rows - 1, _ALPHA) * error
    if groups is not None:
        influences = auc_influences(predictions, code)
        by_group = np.bincount(np.unique(groups, return_inverse=True)[1], influences) / rows
        if len(by_group) > 1:
            margin = max(margin, -stdtrit(len(by_group) - 1, _ALPHA) * np.linalg.norm(by_group))
    if area + margin >= 0.5:
        return None

    share = positives / rows
    unevenness = abs(1 - 2 * share)
    off_other_share = abs(ranking[:, code].mean() - (1 - share))
    matches_other = predictions.are_probabilities and unevenness > _UNEVEN_CLASSES and off_other_share < unevenness / 4
    return float(area) if area < _CLEARLY_REVERSED_AUC or matches_other else None
