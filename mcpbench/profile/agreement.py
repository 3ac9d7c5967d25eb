"""Measuring how far pairs of rows agree in each column, which shows cheaply where rows may depend on each other."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from mcpbench.profile.sample import Sample

MOST_PAIRS = 4_000
LEAST_Z = 3.5  # an agreement with a lower z-score counts as none
_CONSTANT = 0.02  # of the difference between random rows; a column that differs less within pairs is constant in them

Pairs = tuple[np.ndarray, np.ndarray]  # the indices of each pair's first rows, and of its second


def ranks(values: np.ndarray) -> np.ndarray:
    """Return ranks as shares of the rows, with 0 for missing. They make trees and distances blind to outliers."""
    return pd.Series(values).rank(pct=True).fillna(0).to_numpy(np.float32)


def pairs_within(codes: np.ndarray, rng: np.random.Generator) -> Pairs:
    """Pair rows that have the same code, at random. A negative code stands for no group."""
    order = rng.permutation(np.flatnonzero(codes >= 0))
    order = order[np.argsort(codes[order], kind="stable")]
    firsts = rng.permutation(np.flatnonzero(codes[order[1:]] == codes[order[:-1]]))[:MOST_PAIRS]
    return order[firsts], order[firsts + 1]


def rows_with_next_code(codes: np.ndarray, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return for each of these rows a random one whose code is one higher, or for the highest code one lower."""
    order = np.argsort(codes, kind="stable")
    wanted = np.where(codes[rows] < codes.max(), codes[rows] + 1, codes[rows] - 1)
    return order[rng.integers(*(np.searchsorted(codes[order], wanted, side) for side in ("left", "right")))]


def matching_pairs(codes: np.ndarray) -> float:
    """Return the number of pairs of rows that have the same code."""
    sizes = np.bincount(codes).astype(float)
    return float(sizes @ (sizes - 1) / 2)


def is_beyond_chance(sample: Sample, names: Sequence[str]) -> bool:
    """Return whether rows match in all these columns far more often than they would if the columns were unrelated."""
    pairs = len(sample) * (len(sample) - 1) / 2
    expected = pairs * np.prod([matching_pairs(sample.codes(name)) / pairs for name in names])
    return bool(matching_pairs(sample.codes(*names)) > 2 * expected + 3 * np.sqrt(expected) + 2)


@dataclass(frozen=True)
class Agreement:
    """For some pairs of rows, the share of each column's variation that they have in common, from 0 to 1."""

    columns: dict[str, float]
    target: float
    fixes_target: bool  # the two rows of a pair have nearly the same target
    constant: tuple[str, ...]  # the columns in which the two rows of a pair nearly never differ


class RowDifferences:
    """The differences between a sample's rows: squared differences of ranks, or for labels whether they differ."""

    def __init__(self, sample: Sample, names: Sequence[str], rng: np.random.Generator) -> None:
        self._names = names
        self._rng = rng
        columns = [*(sample.columns[name] for name in names), sample.y]
        self._is_label = np.array([*(name in sample.levels for name in names), bool(sample.classes)])
        self._matrix = np.column_stack(
            [column if is_label else ranks(column) for column, is_label in zip(columns, self._is_label, strict=True)]
        ).astype(np.float32)
        self._at_random = self._between(*rng.integers(len(sample), size=(2, 2 * MOST_PAIRS))).mean(axis=0)

    def agreement(self, pairs: Pairs, controls: np.ndarray | None = None) -> Agreement:
        """Measure how much closer each pair's first row is to its second than to its control, by default any row."""
        first, second = pairs
        if len(first) < 2:
            return Agreement(dict.fromkeys(self._names, 0.0), 0.0, False, ())
        controls = self._rng.integers(len(self._matrix), size=len(first)) if controls is None else controls
        within = self._between(first, second)
        closer = self._between(first, controls) - within
        is_shown = closer.mean(axis=0) > LEAST_Z * closer.std(axis=0, ddof=1) / np.sqrt(len(first))
        shares = np.where(is_shown, np.minimum(closer.mean(axis=0) / np.maximum(self._at_random, 1e-9), 1), 0)
        is_constant = within.mean(axis=0) < _CONSTANT * self._at_random
        constant = tuple(name for name, is_so in zip(self._names, is_constant[:-1], strict=True) if is_so)
        return Agreement(
            dict(zip(self._names, shares[:-1].tolist(), strict=True)),
            float(shares[-1]),
            bool(is_constant[-1]),
            constant,
        )

    def _between(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        differences = self._matrix[first] - self._matrix[second]
        return np.where(self._is_label, differences != 0, differences**2)
