"""Finding the best constant prediction for a user's scorer, which has no formula to derive it from."""

import warnings
from contextlib import suppress

import numpy as np
import pandas as pd
from scipy.optimize import minimize_scalar

from mcpbench.metrics.arrays import PredictionArrays
from mcpbench.metrics.measure import Scoring
from mcpbench.metrics.replay import replayed_score

SAMPLE_ROWS = 100_000  # more would hardly move a constant, and the scorer is called many times
_QUANTILES = (0, 0.01, 0.1, 0.25, 0.5, 0.75, 0.9, 0.99, 1)
_MOST_CLASSES = 30  # the commonest ones are tried, and the positive one
_MOST_STEPS = 25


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
