"""Find columns that predict the target suspiciously well.

Skill is the share of the loss of always guessing the average that a model removes on rows it has not seen: log loss
for classes and squared error for numbers. 0 is no better than guessing and 1 is perfect.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

from mcpbench.errors import Notice, listing

GIVES_AWAY = 0.85  # skill of one column alone
STRONG = 0.3  # skill of all columns, below which nothing is too good to be true
MOST = 0.45  # share of that skill that goes when the column goes
MODEL_COLUMNS = 30
MODEL_CLASSES = 4  # boosting grows a tree for each class, so rarer ones are merged
SUSPECTS = 10

_REMEDY = "If it is not known at the time of prediction, list it under data.exclude."


@dataclass(frozen=True)
class Split:
    """A target and which of its rows are fitted on; the others are scored."""

    y: np.ndarray  # class codes from 0, or numbers
    classes: int  # 0 for numbers
    fit: np.ndarray

    def guess(self) -> np.ndarray:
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
    """`columns` are floats with NaN for missing, or integer codes for labels."""
    if min(fit.sum(), (~fit).sum()) < 20 or not columns:
        return []
    if not classify:
        y = np.clip(y, *np.quantile(y, [0.002, 0.998]))  # a few extremes would otherwise decide every squared error
    split = Split(y, int(y.max()) + 1 if classify else 0, fit)
    if np.ptp(split.y[fit]) == 0 or np.ptp(split.y[~fit]) == 0:
        return []
    guess = split.guess().mean()
    alone = {name: 1 - _losses_alone(values, split).mean() / guess for name, values in columns.items()}
    ranked = sorted(alone, key=lambda name: (-alone[name], name))
    if giveaways := [name for name in ranked if alone[name] >= GIVES_AWAY]:
        each = "alone" if len(giveaways) == 1 else "each alone"
        message = (
            f"{listing(giveaways)} {each} nearly gives {target!r} away: {giveaways[0]!r} explains "
            f"{alone[giveaways[0]]:.0%} of it on unseen rows. {_REMEDY}"
        )
        return [Notice("possible_leak", message)]
    return _carrier({name: columns[name] for name in ranked[:MODEL_COLUMNS]}, alone, split, target, seed)


def _losses_alone(values: np.ndarray, split: Split) -> np.ndarray:
    """Each scored row's loss under a look-up table. Coarse bins suit a weak column and fine ones a sharp one."""
    if values.dtype.kind != "f":
        return _table_losses(values, split)
    known = np.sort(values[split.fit & ~np.isnan(values)])
    losses = []
    for bins in (12, min(max(len(known) // 8, 12), 400)):
        edges = np.unique(known[np.arange(bins) * len(known) // bins]) if len(known) else known
        # A value that many rows share gets a bin to itself, so that "zero or not" is always seen.
        codes = np.searchsorted(edges, values, "left") + np.searchsorted(edges, values, "right")
        tied = np.bincount(codes, minlength=2 * len(edges) + 1)[codes] > len(values) / (2 * bins)
        losses.append(_table_losses(np.where(np.isnan(values), 0, np.where(tied, codes, codes // 2 * 2) + 1), split))
    return min(losses, key=np.sum)


def _table_losses(codes: np.ndarray, split: Split) -> np.ndarray:
    """Each bin predicts its own rows' average, drawn towards the overall one by half a row."""
    seen, new, y_seen, y_new = codes[split.fit], codes[~split.fit], split.y[split.fit], split.y[~split.fit]
    sizes = np.bincount(seen, minlength=codes.max() + 1)[new]
    if not split.classes:
        sums = np.bincount(seen, y_seen, minlength=codes.max() + 1)[new]
        return (y_new - (sums + y_seen.mean() / 2) / (sizes + 0.5)) ** 2
    pairs, asked = np.sort(seen * split.classes + y_seen), new * split.classes + y_new
    alike = np.searchsorted(pairs, asked, "right") - np.searchsorted(pairs, asked, "left")
    return -np.log((alike + split.shares()[y_new] / 2) / (sizes + 0.5))


def _carrier(
    columns: Mapping[str, np.ndarray], alone: Mapping[str, float], split: Split, target: str, seed: int
) -> list[Notice]:
    """The column without which a small boosted model loses most of its skill, if no other comes near it."""
    columns = {name: values for name, values in columns.items() if len(np.unique(values[split.fit])) > 1}
    if len(columns) < 3:  # of one or two columns, one is bound to do most of the work
        return []
    if split.classes:
        order = np.argsort(np.argsort(-split.shares(), kind="stable"))
        split = Split(np.minimum(order[split.y], MODEL_CLASSES - 1), min(split.classes, MODEL_CLASSES), split.fit)
    names = list(columns)
    matrix = np.column_stack([_as_numbers(values, split) for values in columns.values()])
    guess = split.guess().mean()
    losses = _model(matrix, split, seed)
    scored = matrix[~split.fit]
    full = losses(scored)
    skill = 1 - full.mean() / guess
    if skill < STRONG:
        return []

    def shuffled(i: int) -> float:
        changed = scored.copy()
        changed[:, i] = np.roll(scored[:, i], 1)  # the rows are in random order
        return float(losses(changed).mean())

    def rise(i: int) -> np.ndarray:
        return _model(np.delete(matrix, i, axis=1), split, seed)(np.delete(scored, i, axis=1)) - full

    # Refitting is dear, so it is kept for the best column alone and the two that the model leans on most.
    leaned_on = sorted(range(min(len(names), SUSPECTS)), key=shuffled, reverse=True)[:2]
    rises = {i: rise(i) for i in sorted({0, *leaned_on})}
    lost = {i: rises[i].mean() / guess for i in rises}
    top, rival = sorted(lost, key=lost.__getitem__, reverse=True)[:2]
    needed = lost[top] >= max(MOST * skill, 3 * lost[rival]) and _above_zero(rises[top] - rises[rival])
    # A leak often has relatives from which a model rebuilds it, so it is also known by what it does alone.
    enough = alone[names[0]] >= max(STRONG, 0.6 * skill, 2.5 * alone[names[1]]) and _above_zero(
        _losses_alone(columns[names[1]], split) - _losses_alone(columns[names[0]], split)
    )
    top = top if needed else 0
    name = names[top]
    if not (enough or needed):
        return []
    message = (
        f"{name!r} carries most of the prediction: a quick model explains {skill:.0%} of {target!r} with it and "
        f"{max(skill - lost[top], 0):.0%} without it, and it explains {max(alone[name], 0):.0%} alone. {_REMEDY}"
    )
    return [Notice("possible_leak", message)]


def _above_zero(differences: np.ndarray) -> bool:
    """By three standard errors, since in a small table any of several equal columns can seem to stand out."""
    return bool(differences.mean() > 3 * differences.std() / np.sqrt(len(differences)))


def _as_numbers(values: np.ndarray, split: Split) -> np.ndarray:
    """Labels become their average target, which lets trees order them. Rare ones share a value: it would be overfit."""
    if values.dtype.kind == "f":
        return values
    y = (split.y == 0) if split.classes == 2 else split.y
    sizes = np.bincount(values[split.fit], minlength=values.max() + 1)
    sums = np.bincount(values[split.fit], y[split.fit], minlength=values.max() + 1)
    common = sizes >= min(20, split.fit.sum() / 20)
    means = (sums + y[split.fit].mean()) / (sizes + 1)
    return np.where(common, means, y[split.fit].mean())[values]


def _model(matrix: np.ndarray, split: Split, seed: int) -> Callable[[np.ndarray], np.ndarray]:
    """Fit, and return the function from the scored rows' features to their losses."""
    kind = HistGradientBoostingClassifier if split.classes else HistGradientBoostingRegressor
    model = kind(
        max_iter=25,
        learning_rate=0.25,
        max_leaf_nodes=10,
        max_bins=63,
        l2_regularization=5,
        early_stopping=False,
        random_state=seed,
    )
    model.fit(matrix[split.fit], split.y[split.fit])
    y = split.y[~split.fit]

    def losses(scored: np.ndarray) -> np.ndarray:
        if not split.classes:
            return (y - model.predict(scored)) ** 2
        chances = np.zeros((len(y), split.classes))
        chances[:, model.classes_] = model.predict_proba(scored)
        return -np.log(np.maximum(chances[np.arange(len(y)), y], 1e-4))

    return losses
