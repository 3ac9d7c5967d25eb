"""Null distributions of weighted sums over fixed per-row values, eight features at a time.

Values and weights are integers, so the sums are exact and no bit depends on the order of rows or features.
"""

import numpy as np

from mcpbench.jit import kernel
from mcpbench.selection.draw import random_word, shuffle_front
from mcpbench.selection.wide import WORDS, load, repeat, store

BLOCK = 64  # permutations that share a random stream


def as_integers(values: np.ndarray) -> np.ndarray:
    """Rescale to the finest integers of which a sum of products over the rows fits in 64 bits.

    Rescaling changes no p-value. Rounding changes the statistic by about a millionth, and the test stays exact.
    """
    largest = np.abs(values).max(initial=0)
    bits = min((62 - len(values).bit_length()) // 2, 24)
    return np.rint(values / (largest or 1) * 2**bits).astype(np.int32)


class Terms:
    """values[row, slot, feature], arranged for the kernels."""

    def __init__(self, parts: list[np.ndarray]) -> None:
        self.n_rows, self.n_slots = parts[0].shape[:2]
        self.n_features = sum(part.shape[2] for part in parts)
        self.values = np.zeros((-(-self.n_features // WORDS), self.n_rows * self.n_slots, WORDS), np.int32)
        columns = (part[:, :, feature] for part in parts for feature in range(part.shape[2]))
        for feature, column in enumerate(columns):
            self.values[feature // WORDS, :, feature % WORDS] = column.ravel()

    def observed(self, rows: np.ndarray, slots: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Each feature's sum of weights[i] * values[rows[i], slots[i]]."""
        out = self._room(1)
        _weighted_sums(self.values, (rows * self.n_slots + slots).astype(np.uint32), weights, out[0])
        return self._by_feature(out)[:, 0]

    def shuffled(self, slots: np.ndarray, weights: np.ndarray, draws: int, key: int) -> np.ndarray:
        """The same sums with the i dealt to distinct random rows, as (feature, draw)."""
        out, firsts = self._room(draws), np.arange(self.n_rows, dtype=np.uint32) * np.uint32(self.n_slots)
        _shuffled_sums(self.values, firsts, slots, weights, np.uint64(key), np.empty(len(slots), np.uint32), out)
        return self._by_feature(out)

    def flipped(self, draws: int, key: int) -> np.ndarray:
        """Sums over all rows, each with a random sign, as (feature, draw)."""
        out, places = self._room(draws), np.arange(self.n_rows, dtype=np.uint32)
        _flipped_sums(self.values, places, np.uint64(key), np.empty(self.n_rows, np.int32), out)
        return self._by_feature(out)

    def _room(self, draws: int) -> np.ndarray:
        return np.empty((draws, len(self.values) * WORDS), np.int64)

    def _by_feature(self, sums: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray(sums.T[: self.n_features], np.float32)


@kernel
def _weighted_sums(values: np.ndarray, places: np.ndarray, weights: np.ndarray, out: np.ndarray) -> None:
    for chunk in range(len(values)):
        eight_features, total = values[chunk], repeat(0)
        for i in range(len(places)):
            total = total + load(eight_features, places[i]) * repeat(weights[i])
        store(out, chunk, total)


@kernel
def _shuffled_sums(
    values: np.ndarray,
    firsts: np.ndarray,
    slots: np.ndarray,
    weights: np.ndarray,
    state: np.uint64,
    places: np.ndarray,
    out: np.ndarray,
) -> None:
    for draw in range(len(out)):
        state = shuffle_front(firsts, len(slots), state)
        for i in range(len(slots)):
            places[i] = firsts[i] + slots[i]
        _weighted_sums(values, places, weights, out[draw])


@kernel
def _flipped_sums(values: np.ndarray, places: np.ndarray, state: np.uint64, signs: np.ndarray, out: np.ndarray) -> None:
    for draw in range(len(out)):
        for start in range(0, len(signs), 64):
            state, bits = random_word(state)
            for i in range(min(64, len(signs) - start)):
                signs[np.uint64(start + i)] = 2 * (np.int64(bits) >> i & 1) - 1
        _weighted_sums(values, places, signs, out[draw])
