"""Null distributions of weighted sums over fixed per-row values, eight features at a time.

Values and weights are integers, so the sums are exact and no bit depends on the order of rows or features.
"""

import numpy as np

from mcpbench.selection.draw import shuffle_front
from mcpbench.selection.wide import WORDS, load, repeat, store
from mcpbench.utils.jit import kernel

BLOCK = 32  # permutations that share a random stream, and a pass over the values


def as_integers(values: np.ndarray) -> np.ndarray:
    """Rescale to the finest integers of which a sum of products over the rows fits in 64 bits.

    Rescaling changes no p-value. Rounding changes the statistic by about a millionth, and the test stays exact.
    """
    largest = np.abs(values).max(initial=0)
    bits = min((62 - len(values).bit_length()) // 2, 24)
    return np.rint(values / (largest or 1) * 2**bits).astype(np.int32)


class SumTerms:
    """The terms of the sums, given as values[row, slot, feature] and arranged for the kernels."""

    def __init__(self, parts: list[np.ndarray]) -> None:
        self.n_rows, self.n_slots = parts[0].shape[:2]
        self.n_features = sum(part.shape[2] for part in parts)
        self.values = np.zeros((-(-self.n_features // WORDS), self.n_rows * self.n_slots, WORDS), np.int32)
        columns = (part[:, :, feature] for part in parts for feature in range(part.shape[2]))
        for feature, column in enumerate(columns):
            self.values[feature // WORDS, :, feature % WORDS] = column.ravel()

    def observed(self, rows: np.ndarray, slots: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Return each feature's sum of weights[i] * values[rows[i], slots[i]]."""
        return self._sums((rows * self.n_slots + slots).astype(np.uint32)[None], weights[None])[:, 0]

    def shuffled(self, slots: np.ndarray, weights: np.ndarray, draws: int, key: int) -> np.ndarray:
        """Return the same sums with distinct random rows in place of `rows`, as (feature, draw)."""
        firsts = np.arange(self.n_rows, dtype=np.uint32) * np.uint32(self.n_slots)
        places = np.empty((draws, len(slots)), np.uint32)
        _deal(firsts, slots, np.uint64(key), places)
        return self._sums(places, weights[None])

    def flipped(self, draws: int, key: int) -> np.ndarray:
        """Return sums over all rows, each with a random sign, as (feature, draw)."""
        words = np.random.SFC64(key).random_raw((draws, -(-self.n_rows // 64)))
        bits = np.unpackbits(words.view(np.uint8), axis=1, count=self.n_rows).view(np.int8)
        return self._sums(np.arange(self.n_rows, dtype=np.uint32)[None], (2 * bits - 1).astype(np.int32))

    def _sums(self, places: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Return the sums. `places` and `weights` each have a row for every draw, or one row for all."""
        out = np.empty((max(len(places), len(weights)), len(self.values) * WORDS), np.int64)
        _weighted_sums(self.values, places, weights, out)
        return np.ascontiguousarray(out.T[: self.n_features], np.float32)


@kernel
def _deal(firsts: np.ndarray, slots: np.ndarray, state: np.uint64, places: np.ndarray) -> None:
    for draw in range(len(places)):
        state = shuffle_front(firsts, len(slots), state)
        for i in range(len(slots)):
            places[draw, i] = firsts[i] + slots[i]


@kernel
def _weighted_sums(values: np.ndarray, places: np.ndarray, weights: np.ndarray, out: np.ndarray) -> None:
    for chunk in range(len(values)):
        eight_features = values[chunk]  # these stay in cache while every draw reads them
        for draw in range(len(out)):
            where, weight = places[draw % len(places)], weights[draw % len(weights)]
            total = repeat(0)
            for i in range(len(where)):
                total = total + load(eight_features, where[i]) * repeat(weight[i])
            store(out, draw * len(values) + chunk, total)
