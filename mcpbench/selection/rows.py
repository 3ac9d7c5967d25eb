"""Which rows a test uses, and their classes."""

import numpy as np
import pandas as pd

from mcpbench import limits, seeds
from mcpbench.errors import InputError


def independent_rows(n_rows: int, groups: np.ndarray | None, seed: int) -> np.ndarray:
    """Return every row, or one from each group, since the rows of a group are not exchangeable with the others."""
    if groups is None:
        return np.arange(n_rows)
    order = seeds.generator(seed, "feature test groups").permutation(n_rows)
    return np.sort(order[~pd.Series(groups[order]).duplicated().to_numpy()])


def by_frequency(codes: np.ndarray) -> np.ndarray:
    """Renumber codes so that 0 is the most frequent, keeping the order of ties."""
    order = np.argsort(-np.bincount(codes), kind="stable")
    return np.argsort(order)[codes]


def class_codes(y: np.ndarray) -> np.ndarray:
    """Number the classes from the largest. Ties go by first appearance, so a label's spelling changes nothing."""
    codes, classes = pd.factorize(y)
    if len(classes) > limits.CLASSES:
        raise InputError(
            f"The target has {len(classes):,} classes, over the limit of {limits.CLASSES:,}. "
            "If it is a quantity, use a regressor."
        )
    return by_frequency(codes)


def two_samples(strata: np.ndarray, first: int | None, second: int | None, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Split the rows into two stratified halves, and subsample each to its own limit."""
    generator = seeds.generator(seed, "feature test halves")
    order = generator.permutation(len(strata))
    order = order[np.argsort(strata[order], kind="stable")]

    def subsample(half: np.ndarray, most: int | None) -> np.ndarray:
        if most is not None and len(half) > most:
            half = half[(2 * np.arange(most) + 1) * len(half) // (2 * most)]
        return generator.permutation(half)  # a sample must not be sorted by class

    return subsample(order[0::2], first), subsample(order[1::2], second)
