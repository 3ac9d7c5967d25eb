"""Find columns that predict the target suspiciously well.

Skill is the share of the loss of always guessing the average that a model removes on rows it has not seen: log loss
for classes and squared error for numbers. 0 is no better than guessing and 1 is perfect.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

from mcpbench.errors import listing
from mcpbench.notices import Code, Notice

GIVES_AWAY = 0.85  # skill of one column alone
STRONG = 0.3  # skill of all columns, below which nothing is too good to be true
MOST = 0.45  # share of that skill that goes when the column goes
MODEL_COLUMNS = 30
MODEL_CLASSES = 4  # boosting grows a tree for each class, so rarer ones are merged
SUSPECTS = 10

_REMEDY = "If it is not known at the time of prediction, list it under data.exclude."


@dataclass(frozen=True)
class _ProbeSplit:
    """A target and which of its rows are fitted on; the others are scored."""

    y: np.ndarray  # class codes from 0, or numbers
    classes: int  # 0 for numbers
    fit: np.ndarray

    def baseline_losses(self) -> np.ndarray:
        """The loss on each scored row of knowing nothing but the target."""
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
    holdout = _ProbeSplit(y, int(y.max()) + 1 if classify else 0, fit)
    if np.ptp(holdout.y[fit]) == 0 or np.ptp(holdout.y[~fit]) == 0:
        return []
    baseline = holdout.baseline_losses().mean()
    alone = {name: 1 - _losses_alone(values, holdout).mean() / baseline for name, values in columns.items()}
    ranked = sorted(alone, key=lambda name: (-alone[name], name))
    if giveaways := [name for name in ranked if alone[name] >= GIVES_AWAY]:
        each = "alone" if len(giveaways) == 1 else "each alone"
        message = (
            f"{listing(giveaways)} {each} nearly gives {target!r} away: {giveaways[0]!r} explains "
            f"{alone[giveaways[0]]:.0%} of it on unseen rows. {_REMEDY}"
        )
        return [Notice(Code.POSSIBLE_LEAK, message)]
    return _dominant_column({name: columns[name] for name in ranked[:MODEL_COLUMNS]}, alone, holdout, target, seed)


def _losses_alone(values: np.ndarray, holdout: _ProbeSplit) -> np.ndarray:
    """Each scored row's loss under a look-up table. Coarse bins suit a weak column and fine ones a sharp one."""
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


def _lookup_losses(codes: np.ndarray, holdout: _ProbeSplit) -> np.ndarray:
    """Return each scored row's loss when a bin predicts its rows' average, drawn to the overall one by half a row."""
    seen, new, y_seen, y_new = codes[holdout.fit], codes[~holdout.fit], holdout.y[holdout.fit], holdout.y[~holdout.fit]
    sizes = np.bincount(seen, minlength=codes.max() + 1)[new]
    if not holdout.classes:
        sums = np.bincount(seen, y_seen, minlength=codes.max() + 1)[new]
        return (y_new - (sums + y_seen.mean() / 2) / (sizes + 0.5)) ** 2
    pairs, asked = np.sort(seen * holdout.classes + y_seen), new * holdout.classes + y_new
    alike = np.searchsorted(pairs, asked, "right") - np.searchsorted(pairs, asked, "left")
    return -np.log((alike + holdout.shares()[y_new] / 2) / (sizes + 0.5))


def _dominant_column(
    columns: Mapping[str, np.ndarray], alone: Mapping[str, float], holdout: _ProbeSplit, target: str, seed: int
) -> list[Notice]:
    """Warn of a column without which a small boosted model loses most of its skill, if no other comes near it."""
    columns = {name: values for name, values in columns.items() if len(np.unique(values[holdout.fit])) > 1}
    if len(columns) < 3:  # of one or two columns, one is bound to do most of the work
        return []
    if holdout.classes:
        order = np.argsort(np.argsort(-holdout.shares(), kind="stable"))
        holdout = _ProbeSplit(
            np.minimum(order[holdout.y], MODEL_CLASSES - 1), min(holdout.classes, MODEL_CLASSES), holdout.fit
        )
    names = list(columns)
    matrix = np.column_stack([_as_numbers(values, holdout) for values in columns.values()])
    baseline = holdout.baseline_losses().mean()
    losses = _fit_boosting(matrix, holdout, seed)
    scored = matrix[~holdout.fit]
    full = losses(scored)
    skill = 1 - full.mean() / baseline
    if skill < STRONG:
        return []

    def shuffled(i: int) -> float:
        changed = scored.copy()
        changed[:, i] = np.roll(scored[:, i], 1)  # the rows are in random order
        return float(losses(changed).mean())

    def rise(i: int) -> np.ndarray:
        return _fit_boosting(np.delete(matrix, i, axis=1), holdout, seed)(np.delete(scored, i, axis=1)) - full

    # Refitting is dear, so it is kept for the best column alone and the two that the model leans on most.
    leaned_on = sorted(range(min(len(names), SUSPECTS)), key=shuffled, reverse=True)[:2]
    rises = {i: rise(i) for i in sorted({0, *leaned_on})}
    lost = {i: rises[i].mean() / baseline for i in rises}
    top, rival = sorted(lost, key=lost.__getitem__, reverse=True)[:2]
    needed = lost[top] >= max(MOST * skill, 3 * lost[rival]) and _above_zero(rises[top] - rises[rival])
    # A leak often has relatives from which a model rebuilds it, so it is also known by what it does alone.
    enough = alone[names[0]] >= max(STRONG, 0.6 * skill, 2.5 * alone[names[1]]) and _above_zero(
        _losses_alone(columns[names[1]], holdout) - _losses_alone(columns[names[0]], holdout)
    )
    top = top if needed else 0
    name = names[top]
    if not (enough or needed):
        return []
    message = (
        f"{name!r} carries most of the prediction: a quick model explains {skill:.0%} of {target!r} with it and "
        f"{max(skill - lost[top], 0):.0%} without it, and it explains {max(alone[name], 0):.0%} alone. {_REMEDY}"
    )
    return [Notice(Code.POSSIBLE_LEAK, message, mild=True)]  # one honest signal among noise looks just the same


def _above_zero(differences: np.ndarray) -> bool:
    """Tell whether the mean is three standard errors above zero.

    In a small table, any of several equal columns can seem to stand out.
    """
    return bool(differences.mean() > 3 * differences.std() / np.sqrt(len(differences)))


def _as_numbers(values: np.ndarray, holdout: _ProbeSplit) -> np.ndarray:
    """Replace labels by their average target, so that trees can order them. Rare ones share one, lest they overfit."""
    if values.dtype.kind == "f":
        return values
    y = (holdout.y == 0) if holdout.classes == 2 else holdout.y
    sizes = np.bincount(values[holdout.fit], minlength=values.max() + 1)
    sums = np.bincount(values[holdout.fit], y[holdout.fit], minlength=values.max() + 1)
    common = sizes >= min(20, holdout.fit.sum() / 20)
    means = (sums + y[holdout.fit].mean()) / (sizes + 1)
    return np.where(common, means, y[holdout.fit].mean())[values]


def _fit_boosting(matrix: np.ndarray, holdout: _ProbeSplit, seed: int) -> Callable[[np.ndarray], np.ndarray]:
    """Fit, and return the function from the scored rows' features to their losses."""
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
        chances = np.zeros((len(y), holdout.classes))
        chances[:, model.classes_] = model.predict_proba(scored)
        return -np.log(np.maximum(chances[np.arange(len(y)), y], 1e-4))

    return losses
