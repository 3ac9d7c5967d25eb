"""Refusing a scorer that prefers worse predictions, since the worst algorithm would win by it."""

import warnings
from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pandas as pd

from mcpbench.errors import InputError
from mcpbench.metrics.catalog import Metric
from mcpbench.metrics.measure import PredictionArrays, Scoring
from mcpbench.metrics.replay import Replay

_CONFIDENCE = 0.99  # below 1, so that a wrong prediction has a finite log loss
_EIGHTHS_WRONG = range(5)  # up to half: past that, a measure of association rises again


def with_checked_scorer(scoring: Scoring, metric: Metric, labels: np.ndarray, features: Iterable[str]) -> Scoring:
    """Give the user's scorer, if there is one, the positive class as one of `labels`, and check its direction."""
    if scoring.scorer is None:
        return scoring
    if scoring.positive is not None:
        scoring = replace(scoring, scorer_positive=labels.tolist()[scoring.classes.index(scoring.positive)])
    check_direction(f"metric {metric.name!r}", scoring.load_scorer(), metric.higher_is_better, labels, features)
    return scoring


def check_direction(
    subject: str, scorer: Callable[..., float], higher_is_better: bool, labels: np.ndarray, features: Iterable[str]
) -> None:
    """Try a scorer on made-up predictions, from perfect to half wrong, and refuse it if it prefers each worse set.

    `labels` are the target's classes, and empty for regression. A scorer passes if the trial shows nothing: if it
    needs a real model or real features, gives another value each time, or measures something other than accuracy.
    """
    try:
        with warnings.catch_warnings(action="ignore"):
            scores = _scores(scorer, labels, list(features))
            repeats = scores == _scores(scorer, labels, list(features))
    except Exception:  # the scorer is the user's code
        return
    merits = scores if higher_is_better else [-score for score in scores]
    if repeats and merits and merits[0] < merits[-1] and all(better <= worse for better, worse in pairwise(merits)):
        raise InputError(
            f"{subject} prefers worse predictions: it gave {scores[0] + 0.0:.3g} to good ones and {scores[-1]:.3g} to "
            "bad ones, and a higher score wins. With make_scorer, a loss needs greater_is_better=False and a score "
            "needs True. A function of your own must return a loss negated."
        )


def _scores(scorer: Callable[..., float], labels: np.ndarray, features: list[str]) -> list[float]:
    """Score ever worse predictions. Rows only exchange their values, so nothing but accuracy differs between them."""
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
        scores.append(float(scorer(Replay(X, predictions, labels), X.copy(), y.copy())))
    return [score for score in scores if not np.isnan(score)]  # a ratio may be undefined without a mistake
