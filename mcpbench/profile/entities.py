"""Finding the columns whose values may each stand for an entity, such as a patient, with several rows.

A category with a strong effect also has repeated values that predict the target, but new rows will have the same ones.
What tells an entity from it is that other columns describe the entity, or that there are too many for a category.
"""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.ensemble import HistGradientBoostingRegressor

from mcpbench.labels import ID_NAME
from mcpbench.profile.agreement import (
    Agreement,
    RowDifferences,
    is_beyond_chance,
    pairs_within,
    rows_with_next_code,
)
from mcpbench.profile.probe import feature_matrix, target_matrix
from mcpbench.profile.sample import Sample
from mcpbench.utils.shuffle import scramble

FEWEST_ENTITIES = 8
LARGEST_SHARE = 0.4  # of the rows, for one entity
MOST_CATEGORIES = 500  # a column with more values than this is not taken for an ordinary category
MANY_ENTITIES = 20  # with this many values, weaker signs count too: the column's name, or shifts in other columns
SHIFTED_COLUMNS = 3
LEAST_DESCRIPTION = 0.6  # in columns; see `_description`
COARSE_VALUES = 12
SMOOTH_P_VALUE = 0.005
LEAST_COMBINED_Z = 6  # it is the best of many sets
COMBINED_COLUMNS = 24  # at most, among which a combination is searched for

_ENTITY_NAME = re.compile(
    r"(?i)(^|[\W_])(patient|subject|participant|person|user|customer|client|account|member|household|speaker|author"
    r"|student|device|machine|session)s?([\W_]?(no|nr|nbr|num|number|code|name|ref))?$"
)


@dataclass(frozen=True)
class Entity:
    """Columns whose values may identify an entity."""

    columns: tuple[str, ...]
    values: int  # distinct, in the sample
    is_named: bool = False  # like an id, or after something that has records
    is_measured: bool = False  # it is a quantity that happens to tell entities apart, such as a weight
    is_consecutive: bool = False  # the rows of each value follow one another
    fixes_target: bool = False  # the target hardly varies within an entity
    is_predictor: bool = False  # its value also says something about a new entity, as an age may
    constant: tuple[str, ...] = ()  # the columns that do not vary within an entity
    promise: float = 0.0  # how far its rows agree in the target and in other columns

    @property
    def naturalness(self) -> tuple[bool, int, bool, int]:
        """A sort key by which the column that a person would name is the greatest."""
        fineness = np.log2(self.values) - 2 * (len(self.columns) > 1)  # a combination must be clearly finer
        return self.is_named, round(2 * fineness), not self.is_measured, self.values


def single_columns(
    sample: Sample, names: Sequence[str], dates: Collection[str], differences: RowDifferences, rng: np.random.Generator
) -> list[Entity]:
    """Return those of these columns that may each identify an entity."""
    entities = []
    for name in names:
        present = sample.present(name)
        codes = np.full(len(sample), -1)
        distinct, codes[present], sizes = np.unique(
            sample.columns[name][present], return_inverse=True, return_counts=True
        )
        if not FEWEST_ENTITIES <= len(distinct) < present.sum() or sizes.max() > LARGEST_SHARE * len(sample):
            continue
        if np.sort(sizes - 1)[-2:].sum() > 0.7 * (sizes - 1).sum():
            continue  # only one or two values repeat, such as zero or a sensor's limit
        pairs = pairs_within(codes, rng)
        # Rows with equal numbers agree wherever the number has a smooth effect, but so do rows with adjacent ones.
        controls = None if name in sample.levels else rows_with_next_code(codes, pairs[0], rng)
        agreement = differences.agreement(pairs, controls)
        described = agreement
        if agreement.target > 0.9 and name in sample.levels:
            # Labels that only restate the target, such as price bands, agree in whatever predicts it.
            means = np.bincount(codes[present], sample.y[present]) / sizes
            by_target = np.append(np.argsort(np.argsort(means)), -1)[codes]
            described = differences.agreement(pairs, rows_with_next_code(by_target, pairs[0], rng))
        description = _description(sample, name, described)
        is_named = bool(ID_NAME.search(name) or _ENTITY_NAME.search(name))
        is_measured = name in dates or (name not in sample.levels and _are_measurements(distinct))
        if sample.classes and agreement.target > 0.9 and len(distinct) <= 2 * len(sample.classes):
            continue  # it is another name for the class, which the audit reports as a leak
        shifted = sum(share > 0.1 for other, share in described.columns.items() if other != name)
        is_no_category = is_measured or len(distinct) > MOST_CATEGORIES
        if (
            description >= LEAST_DESCRIPTION
            or (len(distinct) >= MANY_ENTITIES and (is_named or shifted >= SHIFTED_COLUMNS))
            or (is_no_category and agreement.target > 0)
        ):
            entity = Entity(
                (name,),
                len(distinct),
                is_named=is_named,
                is_measured=is_measured,
                is_consecutive=bool(np.count_nonzero(np.diff(codes)) < 1.1 * len(distinct)),
                fixes_target=agreement.fixes_target,
                is_predictor=not is_named and name not in sample.levels and _has_smooth_effect(sample, codes),
                constant=agreement.constant,
                promise=agreement.target + min(description, 5) / 10,
            )
            entities.append(entity)
    return entities


def _has_smooth_effect(sample: Sample, codes: np.ndarray) -> bool:
    """Return whether the mean target of each value rises, falls or bends with the values, which `codes` ranks."""
    present = codes >= 0
    sizes = np.bincount(codes[present])
    rank = np.linspace(-1, 1, len(sizes))
    for column in target_matrix(sample)[present].T:
        means = np.bincount(codes[present], column) / sizes
        if np.ptp(means) and min(stats.pearsonr(curve, means).pvalue for curve in (rank, rank**2)) < SMOOTH_P_VALUE:
            return True
    return False


def _description(sample: Sample, name: str, agreement: Agreement) -> float:
    """Return how many other columns' worth of description a column's values have.

    A category often decides a coarser one, as a city does its region, or shifts one quantity, as a product does its
    price. So coarse columns count for less, and the best of the columns that vary within a value does not count.
    """
    constant = []
    varying = []
    for other, share in agreement.columns.items():
        if other != name and share:
            is_coarse = other in sample.levels or len(np.unique(sample.columns[other][:2000])) <= COARSE_VALUES
            is_coarse &= other in sample.levels or not _are_measurements(np.unique(sample.columns[other]))
            if other in agreement.constant and share > 0.3:
                constant.append(0.25 if is_coarse else 1.0)
            else:
                varying.append(share**2 * (0.25 if is_coarse else 1.0))
    return sum(constant) + sum(varying) - max(varying, default=0)


def _are_measurements(distinct: np.ndarray) -> bool:
    """Return whether these sorted values have fractions, and are not a few steps on a grid."""
    distinct = distinct[~np.isnan(distinct)]
    if len(distinct) < FEWEST_ENTITIES or (distinct == np.round(distinct)).all():
        return False
    steps = np.unique(np.round(np.diff(distinct) / np.ptp(distinct), 6))
    return len(distinct) >= MANY_ENTITIES or len(steps) >= 0.7 * len(distinct)


def combination(
    sample: Sample, features: Sequence[str], differences: RowDifferences, rng: np.random.Generator
) -> Entity | None:
    """Return the set of columns, such as age, sex and postcode, that best identifies entities together, if any does.

    It is the set whose matching rows best predict each other's residuals from a small model.
    """
    codes = {name: sample.codes(name) for name in features}
    coarse = [name for name in features if 0 < codes[name].max() < len(sample) / 4][:COMBINED_COLUMNS]
    if len(coarse) < 2 or np.prod([codes[name].max() + 1.0 for name in coarse]) < 2 * MANY_ENTITIES:
        return None
    X = feature_matrix(sample, features, rng)
    y = target_matrix(sample)[:, 0]
    fitted = rng.permutation(len(sample))[:10_000]
    model = HistGradientBoostingRegressor(max_iter=30, learning_rate=0.3, max_depth=3, early_stopping=False)
    residuals = y - model.fit(X[fitted], y[fitted]).predict(X)
    hashes = {name: scramble(codes[name], index << 32) for index, name in enumerate(coarse)}
    scores: dict[frozenset[str], float] = {frozenset(): 0.0}

    def score(names: frozenset[str]) -> float:
        if names not in scores:
            scores[names] = _shared_residual(pd.factorize(sum(hashes[name] for name in names))[0], residuals)
        return scores[names]

    def climb(names: frozenset[str]) -> frozenset[str]:
        while score(best := max((names ^ {name} for name in coarse), key=score)) > 1.01 * score(names):
            names = best
        return names

    best = max(climb(frozenset()), climb(frozenset(coarse)), key=score)
    columns = tuple(name for name in coarse if name in best)
    if not 1 < len(columns) < len(features) or score(best) < LEAST_COMBINED_Z:
        return None
    # Categories that interact fill the grid of their values, but entities do not. A city's region adds no grid.
    distinct = {name: codes[name].max() for name in columns}
    axes: list[str] = []
    for name in sorted(columns, key=lambda name: -distinct[name]):
        if all(sample.codes(name, finer).max() > distinct[finer] for finer in axes):
            axes.append(name)
    if not is_beyond_chance(sample, axes):
        return None
    sizes = np.bincount(sample.codes(*columns))
    is_entity = len(sizes) >= FEWEST_ENTITIES and sizes.max() <= LARGEST_SHARE * len(sample)
    fixes_target = differences.agreement(pairs_within(sample.codes(*columns), rng)).fixes_target
    return Entity(columns, len(sizes), fixes_target=fixes_target) if is_entity else None


def _shared_residual(codes: np.ndarray, residuals: np.ndarray) -> float:
    """Return the z-score of the correlation between each row's residual and the shrunk mean of its group's others."""
    others = (np.bincount(codes, residuals)[codes] - residuals) / (np.bincount(codes)[codes] + 1)
    return float(max(others @ residuals, 0) / max(np.linalg.norm(others) * residuals.std(), 1e-12))
