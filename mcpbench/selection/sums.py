"""Null distributions of sums over fixed per-row values. Each feature is summed on its own, in a fixed order."""

import numpy as np

from mcpbench.jit import kernel
from mcpbench.selection.draw import random_word, shuffle_front

BLOCK = 64  # permutations that share a random stream


def shuffled_sums(values: np.ndarray, slots: np.ndarray, weights: np.ndarray, draws: int, key: int) -> np.ndarray:
    """Sums of weights[i] * values[row, slots[i]], with the i dealt to distinct random rows: (feature, draw)."""
    out = np.zeros((draws, values.shape[2]))
    _shuffled_sums(values, slots, weights, np.arange(len(values), dtype=np.uint32), np.uint64(key), out)
    return out.T


def flipped_sums(values: np.ndarray, draws: int, key: int) -> np.ndarray:
    """Sums of the rows of `values`, each with a random sign: (feature, draw)."""
    out = np.zeros((values.shape[1], BLOCK))
    _flipped_sums(values, np.uint64(key), np.empty(BLOCK), out)
    return out[:, :draws]


@kernel
def _shuffled_sums(
    values: np.ndarray, slots: np.ndarray, weights: np.ndarray, order: np.ndarray, state: np.uint64, out: np.ndarray
) -> None:
    for draw in range(len(out)):
        state = shuffle_front(order, len(slots), state)
        for i in range(len(slots)):
            row, slot, weight = order[i], slots[i], weights[i]
            for feature in range(out.shape[1]):
                out[draw, feature] += weight * values[row, slot, feature]


@kernel
def _flipped_sums(values: np.ndarray, state: np.uint64, signs: np.ndarray, out: np.ndarray) -> None:
    for row in range(len(values)):
        state, bits = random_word(state)
        for draw in range(len(signs)):
            signs[draw] = 1.0 if (bits >> np.uint64(draw)) & np.uint64(1) else -1.0
        for feature in range(len(out)):
            value = values[row, feature]
            for draw in range(len(signs)):
                out[feature, draw] += signs[draw] * value
