"""Calling a user's scorer on predictions in place of a model.

That scores stored predictions, shows whether the scorer prefers better ones, and finds its best constant prediction.
"""

import shlex
import warnings
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import minimize_scalar
from sklearn.base import BaseEstimator
from sklearn.utils import ClassifierTags, RegressorTags, Tags
from sklearn.utils.metaestimators import available_if

from mcpbench.errors import InputError
from mcpbench.metrics.arrays import PredictionArrays
from mcpbench.metrics.measure import Scoring
from mcpbench.metrics.metric import Metric
from mcpbench.metrics.names import is_import_path

SAMPLE_ROWS = 100_000  # more would hardly move a constant, and the scorer is called many times
_QUANTILES = (0, 0.01, 0.1, 0.25, 0.5, 0.75, 0.9, 0.99, 1)
_MOST_CLASSES = 30  # the commonest ones are tried, and the positive one
_MOST_STEPS = 25
_CONFIDENCE = 0.99  # below 1, so that a wrong prediction has a finite log loss
_EIGHTHS_WRONG = range(5)  # up to half: past that, a measure of association rises again


class ReplayModel(BaseEstimator):
    """A stand-in for a model, which returns stored predictions for the rows `X` and raises for any others."""

    def __init__(self, X: pd.DataFrame, predictions: PredictionArrays, labels: np.ndarray) -> None:
        self.X = X
        self.predictions = predictions
        self.labels = labels
        if len(labels):
            self.classes_ = labels

    def __sklearn_tags__(self) -> Tags:
        if len(self.labels):
            return replace(super().__sklearn_tags__(), estimator_type="classifier", classifier_tags=ClassifierTags())
        return replace(super().__sklearn_tags__(), estimator_type="regressor", regressor_tags=RegressorTags())

    def predict(self, X: Any) -> np.ndarray:
        predicted = self._stored(X).predicted
        return self.labels[predicted] if len(self.labels) else predicted.copy()

    @available_if(lambda self: self.predictions.are_probabilities)
    def predict_proba(self, X: Any) -> np.ndarray:
        return np.array(self._stored(X).ranking)

    @available_if(lambda self: self.predictions.ranking is not None and not self.predictions.are_probabilities)
    def decision_function(self, X: Any) -> np.ndarray:
        margins = np.array(self._stored(X).ranking)
        return margins[:, 1] if margins.shape[1] == 2 else margins

    def _stored(self, X: Any) -> PredictionArrays:
        if not self.X.equals(X):
            raise ValueError("it asked for predictions on other rows than it was given")
        return self.predictions


def replayed_score(scoring: Scoring, X: pd.DataFrame, predictions: PredictionArrays, labels: np.ndarray) -> float:
    """Return the user's scorer on stored predictions, or NaN. `labels` are the classes in the target's own type."""
    y = labels[predictions.actual] if len(labels) else predictions.actual
    return next(iter(scoring.score(ReplayModel(X, predictions, labels), X, y, predictions.weights).values()), np.nan)


def with_checked_scorer(scoring: Scoring, metric: Metric, labels: np.ndarray, features: Iterable[str]) -> Scoring:
    """Check the direction of the user's scorer, if there is one, and give it the positive class from `labels`."""
    if scoring.scorer is None:
        return scoring
    if scoring.positive is not None:
        scoring = replace(scoring, scorer_positive=labels.tolist()[scoring.classes.index(scoring.positive)])
    if scoring.live_scorer is None and not is_import_path(scoring.scorer):
        _check_suits_target(scoring, labels)
    check_direction(f"metric {metric.name!r}", scoring.load_scorer(), metric.higher_is_better, labels, features)
    return scoring


def _check_suits_target(scoring: Scoring, labels: np.ndarray) -> None:
    """Raise if one of scikit-learn's named scorers is for another kind of target, or is about the other class."""
    try:
        with warnings.catch_warnings(action="ignore"):
            _trial_scores(scoring.load_scorer(), labels, [])
    except ValueError:
        target = f"each row has one of {len(labels)} classes" if len(labels) else "each row has one number"
        raise InputError(f"metric {scoring.scorer!r} cannot score this target, in which {target}.") from None
    if str(scoring.scorer).endswith("likelihood_ratio") and scoring.positive != scoring.classes[-1]:
        raise InputError(
            f"metric {scoring.scorer!r} takes the class that sorts last, {scoring.classes[-1]!r}, for the positive "
            f"one, and not {scoring.positive!r}. Store the target as 0 and 1, or give --positive "
            f"{shlex.quote(scoring.classes[-1])} (data.positive)."
        )


def check_direction(
    subject: str, scorer: Callable[..., float], higher_is_better: bool, labels: np.ndarray, features: Iterable[str]
) -> None:
    """Raise if a scorer prefers worse predictions, judged on synthetic ones that go from perfect to half wrong.

    `labels` are the target's classes, and empty for regression. A scorer passes if the trial shows nothing: if it
    needs a real model or real features, gives another value each time, or measures something other than accuracy.
    """
    try:
        with warnings.catch_warnings(action="ignore"):
            scores = _trial_scores(scorer, labels, list(features))
            is_repeatable = scores == _trial_scores(scorer, labels, list(features))
    except Exception:  # the scorer is the user's code
        return
    merits = scores if higher_is_better else [-score for score in scores]
    prefers_worse = merits and merits[0] < merits[-1] and all(better <= worse for better, worse in pairwise(merits))
    if is_repeatable and prefers_worse:
        raise InputError(
            f"{subject} prefers worse predictions: it gave {scores[0] + 0.0:.3g} to good ones and {scores[-1]:.3g} to "
            "bad ones, and a higher score wins. With make_scorer, a loss needs greater_is_better=False and a score "
            "needs True. A function of your own must return a loss negated."
        )


def _trial_scores(scorer: Callable[..., float], labels: np.ndarray, features: list[str]) -> list[float]:
    """Score increasingly wrong predictions. Rows only swap values, so the sets differ in nothing but accuracy."""
    if len(labels):
        targets = np.tile(np.arange(len(labels)), (8 * max(1, 16 // len(labels)), 1))
    else:
        values = np.geomspace(1, 1000, 128)  # positive, as deviances and percentage errors need
        targets = np.column_stack([values[:64], values[:63:-1]])
    actual = targets.ravel()
    X = pd.DataFrame(1.0, index=range(len(actual)), columns=features)
    y = labels[actual] if len(labels) else actual
    scores = []
    for eighths in _EIGHTHS_WRONG:
        is_wrong = np.arange(len(targets))[:, None] % 8 < eighths
        predicted = np.where(is_wrong, np.roll(targets, 1, axis=1), targets).ravel()
        predictions = PredictionArrays(actual, predicted)
        if len(labels):
            probabilities = np.full((len(actual), len(labels)), (1 - _CONFIDENCE) / (len(labels) - 1))
            probabilities[np.arange(len(actual)), predicted] = _CONFIDENCE
            predictions = PredictionArrays(actual, predicted, probabilities, are_probabilities=True)
        scores.append(float(scorer(ReplayModel(X, predictions, labels), X.copy(), y.copy())))
    return [score for score in scores if not np.isnan(score)]  # a ratio may be undefined without a mistake


def best_class(
    scoring: Scoring, X: pd.DataFrame, actual: np.ndarray, weights: np.ndarray | None, labels: np.ndarray
) -> int | None:
    """Return the code of the class that is best to predict in every row, or None if none beats the majority class.

    `actual` holds codes, and `labels` the classes in the target's own type. Every candidate has the classes' shares as
    its probabilities, so a scorer of probabilities gives None.
    """
    totals = np.bincount(actual, weights, len(labels))
    shares = np.broadcast_to(totals / totals.sum(), (len(actual), len(labels)))
    positive = scoring.class_info.positive
    codes = [*np.argsort(-totals, kind="stable")[:_MOST_CLASSES].tolist(), *([] if positive is None else [positive])]

    def loss(code: int) -> float:
        return _loss(scoring, X, PredictionArrays(actual, np.full(len(actual), code), shares, True, weights), labels)

    best = min(dict.fromkeys(codes), key=loss)
    return None if best == codes[0] else best


def best_number(
    scoring: Scoring, X: pd.DataFrame, actual: np.ndarray, weights: np.ndarray | None, exposure: np.ndarray | None
) -> float:
    """Return the number that is best to predict in every row, for each unit of its exposure if there is one.

    The mean and some quantiles are tried first, and the best is then refined between its neighbours.
    """
    exposure = np.ones(len(actual)) if exposure is None else exposure

    def loss(constant: float) -> float:
        return _loss(scoring, X, PredictionArrays(actual, constant * exposure, weights=weights), np.empty(0))

    mean = np.average(actual, weights=weights) / np.average(exposure, weights=weights)
    losses = {float(value): loss(value) for value in dict.fromkeys([mean, *np.quantile(actual / exposure, _QUANTILES)])}
    best = min(losses, key=losses.__getitem__)
    low = max((value for value in losses if value < best), default=best)
    high = min((value for value in losses if value > best), default=best)
    if low == high or losses[best] == np.inf:
        return best
    with np.errstate(all="ignore"):  # the loss may be infinite near an end
        options = {"maxiter": _MOST_STEPS, "xatol": 1e-6 * (high - low)}
        refined = minimize_scalar(loss, bounds=(low, high), method="bounded", options=options)
    return float(refined.x) if refined.fun < losses[best] else best


def _loss(scoring: Scoring, X: pd.DataFrame, predictions: PredictionArrays, labels: np.ndarray) -> float:
    """Return the score as a loss, which is infinite where the scorer raises or is undefined."""
    with suppress(Exception), warnings.catch_warnings(action="ignore"):  # the scorer is the user's code
        if np.isfinite(score := replayed_score(scoring, X, predictions, labels)):
            return -score if scoring.scorer_prefers_higher else score
    return np.inf
