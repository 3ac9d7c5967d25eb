"""Measuring how well one column, or a small boosted model, predicts the target on held-out rows.

Skill is 1 minus the ratio of a model's held-out loss to that of always predicting the average, by log loss for
classes and by squared error for numbers. 0 is no better than the average and 1 is perfect. A column is floats with NaN
for missing, or integer codes for labels.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

MODEL_CLASSES = 4  # boosting grows a tree for each class, so rarer ones are merged
DECIDED_PURITY = 0.97  # a bin decides a class outright if this share of its rows has that class
HELD_OUT_PURITY = 0.95  # and the held-out rows of those bins must bear that out
SAFEST_ODDS = 0.07  # a column says little of the rest if its safest quarter keeps this share of the class's odds


@dataclass(frozen=True)
class Holdout:
    """A target, and a mask of the rows to fit on. The other rows are held out and scored."""

    y: np.ndarray  # class codes from 0, or numbers
    classes: int  # 0 for numbers
    fit: np.ndarray

    @classmethod
    def of(cls, y: np.ndarray, classify: bool, fit: np.ndarray) -> "Holdout":
        """Return the holdout of a target. Numbers are clipped, or a few extremes would decide every squared error."""
        return cls(y, int(y.max()) + 1, fit) if classify else cls(np.clip(y, *np.quantile(y, [0.002, 0.998])), 0, fit)

    @property
    def is_usable(self) -> bool:
        """Whether both sides have enough rows, and a target that varies."""
        return all(side.sum() >= 20 and np.ptp(self.y[side]) > 0 for side in (self.fit, ~self.fit))

    @cached_property
    def shares(self) -> np.ndarray:
        """Each class's share of the rows to fit on."""
        counts = np.bincount(self.y[self.fit], minlength=self.classes) + 0.5
        return counts / counts.sum()

    @cached_property
    def baseline_losses(self) -> np.ndarray:
        """Each held-out row's loss when the prediction is the training average."""
        if self.classes:
            return -np.log(self.shares[self.y[~self.fit]])
        return (self.y[~self.fit] - self.y[self.fit].mean()) ** 2

    @cached_property
    def range(self) -> tuple[float, float]:
        """The least and the greatest value of the target."""
        return self.y.min(), self.y.max()

    def skill(self, losses: np.ndarray) -> float:
        return float(1 - losses.mean() / self.baseline_losses.mean())

    def with_few_classes(self) -> "Holdout":
        """Return the same rows with the classes numbered from the commonest, and the rarer ones merged."""
        if not self.classes:
            return self
        order = np.argsort(np.argsort(-self.shares, kind="stable"))
        return Holdout(np.minimum(order[self.y], MODEL_CLASSES - 1), min(self.classes, MODEL_CLASSES), self.fit)


def above_zero(differences: np.ndarray) -> bool:
    """Return whether the mean is three standard errors above zero.

    In a small table, any of several equal columns can seem to stand out.
    """
    return bool(differences.mean() > 3 * differences.std() / np.sqrt(len(differences)))


def losses_alone(values: np.ndarray, holdout: Holdout, more_bins: Iterable[int] = ()) -> np.ndarray:
    """Return each held-out row's loss from this column alone. Coarse bins suit a weak column, fine a strong one."""
    if values.dtype.kind != "f":
        return _lookup_losses(values, holdout)
    counts = sorted({12, int(np.clip(holdout.fit.sum() // 8, 12, 400)), *more_bins})
    losses = [_lookup_losses(_binned(values, holdout.fit, bins), holdout) for bins in counts]
    if not holdout.classes:  # bins cannot follow a trend to the values of new groups
        losses.append(_line_losses(values, holdout))
    return min(losses, key=np.sum)


def predictions_alone(values: np.ndarray, holdout: Holdout) -> np.ndarray:
    """Return what this column alone predicts for the held-out rows, centred and as one vector of length 1."""
    codes = _binned(values, holdout.fit, int(np.clip(holdout.fit.sum() // 50, 12, 100)))
    targets = np.eye(holdout.classes)[holdout.y].T if holdout.classes else [holdout.y]
    train = codes[holdout.fit]
    sizes = np.bincount(train, minlength=codes.max() + 1) + 1
    means = [np.bincount(train, y[holdout.fit] - y[holdout.fit].mean(), len(sizes)) / sizes for y in targets]
    predictions = np.concatenate([own[codes[~holdout.fit]] for own in means])
    return predictions / (np.linalg.norm(predictions) or 1)


def share_decided(values: np.ndarray, holdout: Holdout) -> float:
    """Return the share of the rarer of two classes that this column decides outright, if it says little of the rest.

    That is how a record of an early outcome behaves. An honest signal that is sure of one class at one end is about
    as sure of the other class at the other end, and gives 0.
    """
    codes = _binned(values, holdout.fit, int(np.clip(holdout.fit.sum() // 50, 12, 100)))
    is_rare = holdout.y == holdout.shares.argmin()
    average = is_rare[holdout.fit].mean()
    sizes = np.bincount(codes[holdout.fit], minlength=codes.max() + 1)
    rates = (np.bincount(codes[holdout.fit], is_rare[holdout.fit], len(sizes)) + average / 10) / (sizes + 0.1)
    predicted, actual = rates[codes[~holdout.fit]], is_rare[~holdout.fit]
    decided = actual[predicted >= DECIDED_PURITY]
    safest = actual[np.argsort(predicted, kind="stable")[: len(actual) // 4]]
    if len(decided) < 30 or decided.mean() < HELD_OUT_PURITY:
        return 0.0
    # A few rows of the rarer class can be among the safest by chance.
    if safest.sum() < max(15, SAFEST_ODDS * average / (1 - average) * (~safest).sum()):
        return 0.0
    return float(decided.sum() / actual.sum())


def _binned(values: np.ndarray, fit: np.ndarray, bins: int) -> np.ndarray:
    """Return the code of each row's bin, among bins of equal size. Labels are their own bins."""
    if values.dtype.kind != "f":
        return values
    known = np.sort(values[fit & ~np.isnan(values)])
    edges = np.unique(known[np.arange(bins) * len(known) // bins]) if len(known) else known
    # A value that many rows share gets a bin to itself, so that "zero or not" is always seen.
    codes = np.searchsorted(edges, values, "left") + np.searchsorted(edges, values, "right")
    tied = np.bincount(codes, minlength=2 * len(edges) + 1)[codes] > len(values) / (2 * bins)
    return np.where(np.isnan(values), 0, np.where(tied, codes, codes // 2 * 2) + 1)


def _line_losses(values: np.ndarray, holdout: Holdout) -> np.ndarray:
    """Return each held-out row's squared error from a straight line. A missing value predicts the average."""
    train = holdout.fit & ~np.isnan(values)
    if not train.any() or not (span := np.ptp(values[train])):
        return holdout.baseline_losses
    centred = np.nan_to_num((values - values[train].mean()) / span)
    average = holdout.y[holdout.fit].mean()
    slope = centred[train] @ (holdout.y[train] - average) / (centred[train] @ centred[train])
    return (holdout.y[~holdout.fit] - np.clip(average + slope * centred[~holdout.fit], *holdout.range)) ** 2


def _lookup_losses(codes: np.ndarray, holdout: Holdout) -> np.ndarray:
    """Return each held-out row's loss when a bin predicts its mean, shrunk to the overall mean by half a row."""
    train, y_train = codes[holdout.fit], holdout.y[holdout.fit]
    test, y_test = codes[~holdout.fit], holdout.y[~holdout.fit]
    sizes = np.bincount(train, minlength=codes.max() + 1)[test]
    if not holdout.classes:
        sums = np.bincount(train, y_train, minlength=codes.max() + 1)[test]
        return (y_test - (sums + y_train.mean() / 2) / (sizes + 0.5)) ** 2
    pairs = np.sort(train * holdout.classes + y_train)
    test_pairs = test * holdout.classes + y_test
    same_class = np.searchsorted(pairs, test_pairs, "right") - np.searchsorted(pairs, test_pairs, "left")
    return -np.log((same_class + holdout.shares[y_test] / 2) / (sizes + 0.5))


def as_numbers(values: np.ndarray, holdout: Holdout) -> np.ndarray:
    """Target-encode labels, so that trees can order them. Rare labels share one value, to limit overfitting."""
    if values.dtype.kind == "f":
        return values
    y = (holdout.y == 0) if holdout.classes == 2 else holdout.y
    sizes = np.bincount(values[holdout.fit], minlength=values.max() + 1)
    sums = np.bincount(values[holdout.fit], y[holdout.fit], minlength=values.max() + 1)
    common = sizes >= min(20, holdout.fit.sum() / 20)
    means = (sums + y[holdout.fit].mean()) / (sizes + 1)
    return np.where(common, means, y[holdout.fit].mean())[values]


def fit_boosting(matrix: np.ndarray, holdout: Holdout, seed: int) -> Callable[[np.ndarray], np.ndarray]:
    """Fit a small boosted model, and return a function from the held-out rows' features to their losses."""
    kind = HistGradientBoostingClassifier if holdout.classes else HistGradientBoostingRegressor
    model = kind(
        max_iter=25,
        learning_rate=0.25,
        max_leaf_nodes=10,
        max_bins=63,
        l2_regularization=5,
        early_stopping=False,
        random_state=seed,
    )
    model.fit(matrix[holdout.fit], holdout.y[holdout.fit])
    y = holdout.y[~holdout.fit]

    def losses(scored: np.ndarray) -> np.ndarray:
        if not holdout.classes:
            return (y - model.predict(scored)) ** 2
        probabilities = np.zeros((len(y), holdout.classes))
        probabilities[:, model.classes_] = model.predict_proba(scored)
        return -np.log(np.maximum(probabilities[np.arange(len(y)), y], 1e-4))

    return losses
