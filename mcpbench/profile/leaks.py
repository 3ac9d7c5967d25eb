"""Detecting target leakage: columns that predict the target suspiciously well.

Skill is 1 minus the ratio of a model's held-out loss to that of always predicting the average, by log loss for
classes and by squared error for numbers. 0 is no better than the average and 1 is perfect.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

from mcpbench.errors import listing
from mcpbench.notices import Code, Notice

LEAK_SKILL = 0.85  # a single column with this skill is reported as a leak
MIN_SKILL = 0.3  # if all columns together have less skill, no column is reported
DOMINANT_SHARE = 0.45  # a column is dominant if this share of the skill is lost without it
MODEL_COLUMNS = 30
MODEL_CLASSES = 4  # boosting grows a tree for each class, so rarer ones are merged
SUSPECTS = 10


@dataclass(frozen=True)
class _LeakSplit:
    """A target, and a mask of the rows to fit on. The other rows are held out and scored."""

    y: np.ndarray  # class codes from 0, or numbers
    classes: int  # 0 for numbers
    fit: np.ndarray

    def baseline_losses(self) -> np.ndarray:
        """Return each held-out row's loss when the prediction is the training average."""
        if self.classes:
            return -np.log(self.shares()[self.y[~self.fit]])
        return (self.y[~self.fit] - self.y[self.fit].mean()) ** 2

    def shares(self) -> np.ndarray:
        counts = np.bincount(self.y[self.fit], minlength=self.classes) + 0.5
        return counts / counts.sum()


def find_leaks(
    columns: Mapping[str, np.ndarray], y: np.ndarray, classify: bool, fit: np.ndarray, target: str, seed: int
) -> list[Notice]:
    """Warn of a column that gives the target away, or does most of the predicting.

    `columns` are floats with NaN for missing, or integer codes for labels. `fit` marks the rows to learn from.
    """
    if min(fit.sum(), (~fit).sum()) < 20 or not columns:
        return []
    if not classify:
        y = np.clip(y, *np.quantile(y, [0.002, 0.998]))  # a few extremes would otherwise decide every squared error
    holdout = _LeakSplit(y, int(y.max()) + 1 if classify else 0, fit)
    if np.ptp(holdout.y[fit]) == 0 or np.ptp(holdout.y[~fit]) == 0:
        return []
    baseline = holdout.baseline_losses().mean()
    alone = {name: 1 - _losses_alone(values, holdout).mean() / baseline for name, values in columns.items()}
    ranked = sorted(alone, key=lambda name: (-alone[name], name))
    if giveaways := [name for name in ranked if alone[name] >= LEAK_SKILL]:
        each = "alone" if len(giveaways) == 1 else "each alone"
        message = (
            f"{listing(giveaways)} {each} nearly gives {target!r} away: {giveaways[0]!r} explains "
            f"{alone[giveaways[0]]:.0%} of it on unseen rows."
        )
        return [Notice(Code.POSSIBLE_LEAK, message, columns=tuple(giveaways))]
    return _dominant_column({name: columns[name] for name in ranked[:MODEL_COLUMNS]}, alone, holdout, target, seed)


def _losses_alone(values: np.ndarray, holdout: _LeakSplit) -> np.ndarray:
    """Return each held-out row's loss from this column alone. Coarse bins suit a weak column, fine a strong one."""
    if values.dtype.kind != "f":
        return _lookup_losses(values, holdout)
    known = np.sort(values[holdout.fit & ~np.isnan(values)])
    losses = []
    for bins in (12, min(max(len(known) // 8, 12), 400)):
        edges = np.unique(known[np.arange(bins) * len(known) // bins]) if len(known) else known
        # A value that many rows share gets a bin to itself, so that "zero or not" is always seen.
        codes = np.searchsorted(edges, values, "left") + np.searchsorted(edges, values, "right")
        tied = np.bincount(codes, minlength=2 * len(edges) + 1)[codes] > len(values) / (2 * bins)
        losses.append(_lookup_losses(np.where(np.isnan(values), 0, np.where(tied, codes, codes // 2 * 2) + 1), holdout))
    return min(losses, key=np.sum)


def _lookup_losses(codes: np.ndarray, holdout: _LeakSplit) -> np.ndarray:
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
    return -np.log((same_class + holdout.shares()[y_test] / 2) / (sizes + 0.5))


def _dominant_column(
    columns: Mapping[str, np.ndarray], alone: Mapping[str, float], holdout: _LeakSplit, target: str, seed: int
) -> list[Notice]:
    """Warn of a column without which a small boosted model loses most of its skill, if no other comes near it."""
    columns = {name: values for name, values in columns.items() if len(np.unique(values[holdout.fit])) > 1}
    if len(columns) < 3:  # of one or two columns, one is bound to do most of the work
        return []
    if holdout.classes:
        order = np.argsort(np.argsort(-holdout.shares(), kind="stable"))
        merged = np.minimum(order[holdout.y], MODEL_CLASSES - 1)
        holdout = _LeakSplit(merged, min(holdout.classes, MODEL_CLASSES), holdout.fit)
    names = list(columns)
    matrix = np.column_stack([_as_numbers(values, holdout) for values in columns.values()])
    baseline = holdout.baseline_losses().mean()
    losses = _fit_boosting(matrix, holdout, seed)
    scored = matrix[~holdout.fit]
    full = losses(scored)
    skill = 1 - full.mean() / baseline
    if skill < MIN_SKILL:
        return []

    def permuted_loss(i: int) -> float:
        changed = scored.copy()
        changed[:, i] = np.roll(scored[:, i], 1)  # the rows are in random order
        return float(losses(changed).mean())

    def loss_increase(i: int) -> np.ndarray:
        return _fit_boosting(np.delete(matrix, i, axis=1), holdout, seed)(np.delete(scored, i, axis=1)) - full

    # Refitting is expensive, so it is done only for the best single column and the two most important by permutation.
    important = sorted(range(min(len(names), SUSPECTS)), key=permuted_loss, reverse=True)[:2]
    rises = {i: loss_increase(i) for i in sorted({0, *important})}
    lost = {i: rises[i].mean() / baseline for i in rises}
    top, rival = sorted(lost, key=lost.__getitem__, reverse=True)[:2]
    is_necessary = lost[top] >= max(DOMINANT_SHARE * skill, 3 * lost[rival]) and _above_zero(rises[top] - rises[rival])
    # A model can often rebuild a leak from correlated columns, so a column's skill on its own also counts.
    is_sufficient = alone[names[0]] >= max(MIN_SKILL, 0.6 * skill, 2.5 * alone[names[1]]) and _above_zero(
        _losses_alone(columns[names[1]], holdout) - _losses_alone(columns[names[0]], holdout)
    )
    if not (is_sufficient or is_necessary):
        return []
    top = top if is_necessary else 0
    name = names[top]
    message = (
        f"{name!r} carries most of the prediction: a quick model explains {skill:.0%} of {target!r} with it and "
        f"{max(skill - lost[top], 0):.0%} without it, and it explains {max(alone[name], 0):.0%} alone."
    )
    return [Notice(Code.POSSIBLE_LEAK, message, mild=True, columns=(name,))]


def _above_zero(differences: np.ndarray) -> bool:
    """Return whether the mean is three standard errors above zero.

    In a small table, any of several equal columns can seem to stand out.
    """
    return bool(differences.mean() > 3 * differences.std() / np.sqrt(len(differences)))


def _as_numbers(values: np.ndarray, holdout: _LeakSplit) -> np.ndarray:
    """Target-encode labels, so that trees can order them. Rare labels share one value, to limit overfitting."""
    if values.dtype.kind == "f":
        return values
    y = (holdout.y == 0) if holdout.classes == 2 else holdout.y
    sizes = np.bincount(values[holdout.fit], minlength=values.max() + 1)
    sums = np.bincount(values[holdout.fit], y[holdout.fit], minlength=values.max() + 1)
    common = sizes >= min(20, holdout.fit.sum() / 20)
    means = (sums + y[holdout.fit].mean()) / (sizes + 1)
    return np.where(common, means, y[holdout.fit].mean())[values]


def _fit_boosting(matrix: np.ndarray, holdout: _LeakSplit, seed: int) -> Callable[[np.ndarray], np.ndarray]:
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
