"""Detecting predictions that are not what they are given as: those of the other class, leaks, and rates."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
from scipy.special import ndtr, stdtrit

from mcpbench.algorithms.roster import BASELINE
from mcpbench.errors import InputError
from mcpbench.metrics.arrays import ClassInfo, MetricInput, PredictionArrays
from mcpbench.metrics.catalog import ROC_AUC
from mcpbench.metrics.formulas import auc_influences
from mcpbench.metrics.measure import Scoring
from mcpbench.metrics.metric import Metric
from mcpbench.notices import Code, Notice
from mcpbench.portable.text import listing
from mcpbench.sources.schema import Schema
from mcpbench.stats.rules import Rules
from mcpbench.trained.predictors import EstimatorPredictor, Predictor
from mcpbench.trained.stream import PredictedRows
from mcpbench.verdict.evidence import Evidence

_ALPHA = float(ndtr(-3))  # how often chance alone may make a useless model look reversed
_CLEARLY_REVERSED_AUC = 0.45
_UNEVEN_CLASSES = 0.2  # the least difference between the two shares at which a mean probability tells them apart
_NEARLY_PERFECT = 0.01  # the challenger's distance from a perfect score, as a share of the champion's
_FAR_FROM_PERFECT = 0.1  # the champion's, as a share of the baseline's
_USUAL_BIAS = 0.05  # of a model's total, as a share of the target's
_STANDARD_ERRORS = 3


def refuse_reversed(rows: PredictedRows, predictors: Sequence[Predictor], scoring: Scoring) -> None:
    """Raise if any of these models scores the other class, and not the positive one. Any rival would beat it."""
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


def leak_notices(
    predictions: Mapping[str, PredictionArrays], scoring: Scoring, evidence: Evidence, rules: Rules
) -> Iterator[Notice]:
    """Yield a warning if the challenger is all but perfect on a table that the champion finds hard.

    Nothing else can show a leak here, since neither the training rows nor the features are known. It goes by the usual
    metrics, since a user's scorer has no known perfect score.
    """
    if rules.challenger is None or rules.champion is None or evidence.lead(rules.challenger, rules.champion).low <= 0:
        return
    for metric, perfect in {"roc_auc": 1, "error": 0}.items() if scoring.classes else [("rmse", 0)]:
        names = (rules.challenger, rules.champion, BASELINE)
        challenger, champion, baseline = (abs(scoring.value(metric, predictions[name]) - perfect) for name in names)
        if not math.isnan(challenger + champion + baseline):
            break
    if champion > _FAR_FROM_PERFECT * baseline and challenger < _NEARLY_PERFECT * champion:
        message = (
            f"{rules.challenger!r} is all but perfect where {rules.champion!r} is far from it. It may have been "
            "trained on these rows, or on a column that gives the answer away. Check that before you promote it."
        )
        yield Notice(Code.POSSIBLE_LEAK, message, about=(rules.challenger,))


def rate_notices(rows: PredictedRows, names: Iterable[str], schema: Schema, metric: Metric) -> Iterator[Notice]:
    """Warn of models whose total matches the target's only once each prediction is multiplied by its exposure.

    Short and long exposures are added up apart, since a model that is merely biased can match the overall total by
    chance. The total of predicted quantiles need not match, so nothing can be said of those.
    """
    if schema.exposure is None or metric.baseline_quantile is not None:
        return
    weights = rows.carried.get("weight", np.ones(len(rows)))
    exposure = rows.carried["exposure"]
    is_long = exposure > np.median(exposure)
    halves = np.array([~is_long, is_long]) * weights
    halves = halves[halves @ rows.actual > 0]
    totals = halves @ rows.actual
    rates = []
    for name in names if len(totals) else ():
        predicted = rows.predictions[name].predicted
        noise = _STANDARD_ERRORS * np.linalg.norm(halves * (rows.actual - predicted * exposure), axis=1) / totals
        with np.errstate(all="ignore"):
            as_given, as_rate = (np.abs(np.log(halves @ own / totals)) for own in (predicted, predicted * exposure))
        is_off = (as_given > np.maximum(_USUAL_BIAS, noise)).any()
        if is_off and as_rate.max() < as_given.max() / 2 and (as_rate < _USUAL_BIAS + noise).all():
            rates.append(name)
    if rates:
        yield Notice(
            Code.PREDICTS_RATES,
            f"The predictions of {listing(rates)} add up to the total of {schema.target!r} only when they are "
            f"multiplied by {schema.exposure!r}, so they seem to be rates. They were judged as they are, as totals. If "
            f"they are rates, multiply them by {schema.exposure!r} and give the result as a column.",
            about=tuple(rates),
        )
