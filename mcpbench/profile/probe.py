"""The probe: how much of a quick model's skill is lost when related rows are kept in one fold.

Skill is the squared correlation of the out-of-fold predictions with the target: its rank, or its classes' indicators.
The model is a linear one, and on its residuals a few fully grown extra trees, which remember their training rows.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import Ridge

from mcpbench.profile.agreement import ranks
from mcpbench.profile.sample import Sample

FOLDS = 3
TREES = 20
# Most hypotheses are false, and a first look with fewer trees ends those that are far from holding.
FIRST_TREES = 4
LEAST_FIRST_Z = 1
COLUMNS_PER_SPLIT = 12
MOST_CLASSES = 6  # rarer ones are merged
SHRINKAGE = 2  # rows
LARGE_LOSSES = ((0.2, 3.5), (0.12, 5))  # the least share and z-score; a smaller loss must be shown more clearly


@dataclass(frozen=True)
class SkillLoss:
    """The share of the skill on random folds that is lost on grouped ones, and the z-score of that loss."""

    share: float = 0.0
    z: float = 0.0

    @property
    def is_large(self) -> bool:
        return any(self.share >= share and self.z >= z for share, z in LARGE_LOSSES)


def target_matrix(sample: Sample) -> np.ndarray:
    """Return the target as one column of ranks, or as a column of indicators for each common class."""
    if not sample.classes:
        return ranks(sample.y).astype(float)[:, None]
    common = np.argsort(-np.bincount(sample.y), kind="stable")[: 1 if len(sample.classes) == 2 else MOST_CLASSES]
    return (sample.y[:, None] == common).astype(float)


def feature_matrix(sample: Sample, names: Sequence[str], rng: np.random.Generator) -> np.ndarray:
    """Return the ranks of these columns. Labels get a random order, since their codes follow the table's."""
    return np.column_stack(
        [
            ranks(rng.permutation(column.max() + 1)[column] if name in sample.levels else column)
            for name in names
            for column in [sample.columns[name]]
        ]
    )


def folds_of_groups(codes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Give each row a fold, so that groups stay whole and folds are of about equal size."""
    sizes = np.bincount(codes)
    order = rng.permutation(len(sizes))
    fold = np.empty(len(sizes), int)
    fold[order] = (sizes[order].cumsum() - sizes[order] / 2) * FOLDS // len(codes)
    return fold[codes]


def skill_loss(
    sample: Sample, names: Sequence[str], folds: np.ndarray, rng: np.random.Generator, lookup: np.ndarray | None = None
) -> SkillLoss:
    """Compare these folds with random ones of the same sizes.

    The random folds also have the same classes, so that a table which is merely sorted by class loses nothing.
    `lookup` is each row's group, if an algorithm could learn a value for each, as from a categorical feature. Extra
    trees are poor at that, so the mean residual of each group's training rows is tried as well.
    """
    Y = target_matrix(sample)
    if not names or len(np.unique(folds)) < 2 or not Y.std(axis=0).any():
        return SkillLoss()
    X = feature_matrix(sample, names, rng)
    strata = sample.y if sample.classes else np.zeros(len(sample))
    random_folds = np.empty_like(folds)
    random_folds[np.argsort(strata, kind="stable")] = folds[np.lexsort((rng.random(len(sample)), strata))]
    seed = int(rng.integers(2**31))
    for trees in (FIRST_TREES, TREES):
        predictions = _out_of_fold(X, Y, folds, trees, seed)
        remembering = [_out_of_fold(X, Y, random_folds, trees, seed)]
        if lookup is not None:
            remembering.append(predictions + _group_means(Y - predictions, lookup, random_folds))
        loss = _loss_between(Y, predictions, remembering)
        if loss.z < LEAST_FIRST_Z:
            break
    return loss


def _loss_between(Y: np.ndarray, predictions: np.ndarray, remembering: Sequence[np.ndarray]) -> SkillLoss:
    """Return the loss of the predictions on grouped folds, against the best of those on random folds."""
    # The mean of each is a correlation, so their paired difference gives a test of the two correlations.
    grouped, *others = ((_standardized(Y) * _standardized(own)).sum(axis=1) for own in (predictions, *remembering))
    at_random = max(others, key=np.mean)
    gain = at_random - grouped
    if at_random.mean() <= 0 or not gain.std():
        return SkillLoss()
    share = 1 - (max(grouped.mean(), 0) / at_random.mean()) ** 2
    # Skill that is itself within chance cannot be lost, however badly the grouped folds score.
    z = min(values.mean() / values.std() for values in (gain, at_random)) * np.sqrt(len(Y))
    return SkillLoss(float(share), float(z))


def _out_of_fold(X: np.ndarray, Y: np.ndarray, folds: np.ndarray, trees: int, seed: int) -> np.ndarray:
    predictions = np.empty_like(Y)
    model = ExtraTreesRegressor(trees, max_features=min(COLUMNS_PER_SPLIT, X.shape[1]), random_state=seed)
    for fold in np.unique(folds):
        tested = folds == fold
        linear = Ridge().fit(X[~tested], Y[~tested]).predict(X).reshape(Y.shape)
        model.fit(X[~tested], np.squeeze(Y - linear)[~tested])
        predictions[tested] = linear[tested] + model.predict(X[tested]).reshape(-1, Y.shape[1])
    return predictions


def _group_means(residuals: np.ndarray, groups: np.ndarray, folds: np.ndarray) -> np.ndarray:
    """Return for each row the mean residual of its group's rows in the other folds, shrunk towards zero."""
    cells = groups * FOLDS + folds
    rows = np.bincount(groups)[groups] - np.bincount(cells)[cells]
    sums = [np.bincount(groups, column)[groups] - np.bincount(cells, column)[cells] for column in residuals.T]
    return np.column_stack(sums) / (rows[:, None] + SHRINKAGE)


def _standardized(matrix: np.ndarray) -> np.ndarray:
    centred = matrix - matrix.mean(axis=0)
    return centred / max(np.sqrt((centred**2).sum(axis=1).mean()), 1e-12)
