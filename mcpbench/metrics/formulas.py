"""The formulas of the built-in metrics.

They equal scikit-learn's, which take longer to validate a small block than to score it.
"""

import numpy as np

from mcpbench.metrics.arrays import ClassCounts, PredictionArrays, RankCounts

_SMALLEST_PROBABILITY = np.finfo(float).eps  # keeps the log loss finite for a class that training never saw


def balanced_error(counts: ClassCounts) -> float:
    occurs = counts.actual > 0
    return 1 - (counts.correct / np.where(occurs, counts.actual, 1)).sum(axis=0) / occurs.sum(axis=0)


def f1(counts: ClassCounts) -> float:
    """Return the positive class's F1 score, or else the mean over the classes that occur or are predicted."""
    totals = counts.actual + counts.predicted
    by_class = 2 * counts.correct / np.where(totals > 0, totals, 1)
    return by_class[totals > 0].mean() if counts.positive is None else by_class[counts.positive]


def _true_class_probability(actual: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    if probabilities.shape[1] == 2:  # several times as fast as indexing
        return probabilities[:, 1] * actual + probabilities[:, 0] * (1 - actual)
    return probabilities[np.arange(len(actual)), actual]


def log_losses(actual: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    own = _true_class_probability(actual, probabilities)
    return -np.log(np.clip(own, _SMALLEST_PROBABILITY, 1 - _SMALLEST_PROBABILITY))


def brier_losses(actual: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    squared = (probabilities**2).sum(axis=1) - 2 * _true_class_probability(actual, probabilities) + 1
    return squared / 2 if probabilities.shape[1] == 2 else squared


def roc_auc(counts: RankCounts) -> float:
    positives, negatives, _ = counts
    above = positives.cumsum()
    return (negatives * (above - positives / 2)).sum() / (above[-1] * negatives.sum())


def average_precision(counts: RankCounts) -> float:
    """Return the average precision. In a bin of different scores, the precision is taken halfway through."""
    positives, negatives, is_range = counts
    above = positives.cumsum()
    rows = positives + negatives
    return (positives * (above - is_range * positives / 2) / (rows.cumsum() - is_range * rows / 2)).sum() / above[-1]


def precision_at(counts: RankCounts, share: float) -> float:
    """Return the share of positives in that top share of the rows. Rows that tie at its edge count in proportion."""
    positives, negatives, _ = counts
    rows = np.append(0, (positives + negatives).cumsum())
    top = share * rows[-1]
    return float(np.interp(top, rows, np.append(0, positives.cumsum()))) / top


def precision_influences(predictions: PredictionArrays, positive: int | None, share: float) -> np.ndarray:
    """Return each row's influence on `precision_at`. The jackknife overstates its error, as the edge moves in steps.

    A row in the top displaces one at the edge, so it adds its own outcome less the share of positives around there.
    """
    actual = predictions.actual
    codes = np.unique(actual) if positive is None else [positive]
    reach = min(share, 1 - share) / 2
    total = np.zeros(len(actual))
    for code in codes:
        is_positive = actual == code
        levels = np.unique(-np.asarray(predictions.ranking)[:, code], return_inverse=True)[1]
        counts = RankCounts.of(levels, is_positive, predictions.weights)
        before, after = (end * precision_at(counts, end) for end in (share - reach, share + reach))
        rows = counts.positives + counts.negatives
        room = np.clip(share * rows.sum() - (rows.cumsum() - rows), 0, rows)
        in_top = np.divide(room, rows, out=np.zeros_like(rows), where=rows > 0)[levels]
        total += (is_positive - (after - before) / (2 * reach)) * in_top / share
    return total / len(codes)


def auc_influences(predictions: PredictionArrays, positive: int | None) -> np.ndarray:
    """Return each row's influence on the ROC AUC, which varies as their mean does: DeLong's placements, rescaled."""
    actual = predictions.actual
    weights = np.ones(len(actual)) if predictions.weights is None else predictions.weights
    codes = np.unique(actual[weights > 0]) if positive is None else [positive]
    total = np.zeros(len(actual))
    for code in codes:
        is_positive = actual == code
        levels = np.unique(np.asarray(predictions.ranking)[:, code], return_inverse=True)[1]  # lowest first
        positives, negatives, _ = RankCounts.of(levels, is_positive, predictions.weights)
        negatives_below = ((negatives.cumsum() - negatives / 2) / negatives.sum())[levels]
        positives_above = 1 - ((positives.cumsum() - positives / 2) / positives.sum())[levels]
        area = (negatives_below * weights)[is_positive].sum() / positives.sum()
        sides = (is_positive, negatives_below, positives.sum()), (~is_positive, positives_above, negatives.sum())
        for side, placements, side_weight in sides:
            # Centring a class on its own mean costs a degree of freedom. A single row is compared with chance instead.
            rows = np.count_nonzero(weights[side])
            centre = area if rows > 1 else 0.5
            correction = np.sqrt(rows / (rows - 1)) if rows > 1 else 1.0
            total[side] += (placements[side] - centre) * correction / side_weight
    return total * weights.sum() / len(codes)


def pinball_losses(actual: np.ndarray, predicted: np.ndarray, quantile: float) -> np.ndarray:
    shortfall = actual - predicted
    return np.maximum(quantile * shortfall, (quantile - 1) * shortfall)


@np.errstate(all="ignore")
def tweedie_deviances(actual: np.ndarray, predicted: np.ndarray, power: float) -> np.ndarray:
    """Return each row's deviance. It is not finite for a negative prediction, or for 0 unless the target is 0 too."""
    if power == 0:
        return (predicted - actual) ** 2
    if power == 1:
        halves = np.where(actual > 0, actual * np.log(actual / predicted), 0) - actual + predicted
    elif power == 2:
        halves = np.log(predicted / actual) + actual / predicted - 1
    else:
        cross = np.where(actual > 0, actual * predicted ** (1 - power), 0) / (1 - power)
        halves = actual ** (2 - power) / ((1 - power) * (2 - power)) - cross + predicted ** (2 - power) / (2 - power)
    return np.where(predicted < 0, np.nan, 2 * halves)
