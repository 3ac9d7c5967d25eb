"""Draw random rows: as bit masks for 512 permutations at once, or one permutation at a time."""

import math

import numpy as np
from scipy.special import ndtri

from mcpbench.selection.count import LANES, Schedule, count
from mcpbench.selection.wide import WORDS, load, repeat, store
from mcpbench.utils.jit import kernel


def draw_class(
    mask: np.ndarray, free: np.ndarray, all_rows: Schedule, size: int, n_free: int, lanes: int, key: int
) -> None:
    """In each of the first `lanes` lanes, set the bits of a uniformly random `size` of the `n_free` free rows.

    Coin flips give about the right number, and rows chosen at random are then added or removed until it is exact.
    Both steps treat all free rows alike, so every subset of that size is equally likely. `free` is a mask too, or
    a single row of ones when every row is free.
    """
    seeds = np.random.SFC64(key).random_raw(3 * WORDS + 1)
    _flip_coins(mask, free, _coin(size, n_free), seeds)
    drawn = np.zeros((1, LANES), np.int32)
    count(mask, all_rows, drawn)
    _correct(mask, free, drawn[0, :lanes] - size, seeds[-1:])


def _coin(size: int, n_free: int) -> np.ndarray:
    """Return the binary digits of the coin's probability, lowest first. They affect only the speed."""
    share = size / n_free
    spread = math.sqrt(size * (1 - share))
    # A random row is seldom in a small class, so adding is cheaper than removing: aim low. Each digit costs a pass
    # of random bits, so stop at a precision that is finer than the sampling error.
    aim = max(size + ndtri(share) * spread, 0) / n_free
    digits = max(round(math.log2(n_free / spread)) - 1, 1)
    numerator = min(round(aim * 2**digits), 2**digits - 1)
    return np.array([int(digit) for digit in reversed(f"{numerator:0{digits}b}".rstrip("0"))], np.uint8)


@kernel
def _flip_coins(mask: np.ndarray, free: np.ndarray, digits: np.ndarray, state: np.ndarray) -> None:
    """Set each free bit with the probability whose binary digits are given, using eight SFC64 generators.

    OR with a fair bit turns a probability p into (1 + p) / 2, and AND turns it into p / 2.
    """
    a, b, c, counter = load(state, 0), load(state, 1), load(state, 2), repeat(0)
    for row in range(len(mask) - 1):
        coins = repeat(0)
        for i in range(len(digits)):
            counter = counter + repeat(1)
            bits = a + b + counter
            a, b = b ^ (b >> repeat(11)), c + (c << repeat(3))
            c = ((c << repeat(24)) | (c >> repeat(40))) + bits
            coins = coins | bits if digits[i] else coins & bits
        store(mask, row, coins & load(free, row if len(free) > 1 else 0))


@kernel
def _correct(mask: np.ndarray, free: np.ndarray, excess: np.ndarray, seed: np.ndarray) -> None:
    """In each lane, clear `excess` random bits of free rows, or set that many if it is negative."""
    state = seed[0]
    for lane in range(len(excess)):
        word, bit = np.uint64(lane // 64), np.uint64(1) << np.uint64(lane % 64)
        adding = bit if excess[lane] < 0 else np.uint64(0)
        left = abs(excess[lane])
        while left:  # no branch on what is read, so that the cache misses overlap
            state, row = below(state, len(mask) - 1)
            change = (mask[row, word] ^ adding) & free[row if len(free) > 1 else np.uint64(0), word] & bit
            mask[row, word] ^= change
            left -= change != 0


@kernel
def _random_word(state: np.uint64) -> tuple[np.uint64, np.uint64]:
    """Return the next state and 64 random bits, by SplitMix64."""
    state += np.uint64(0x9E3779B97F4A7C15)
    bits = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return state, bits ^ (bits >> np.uint64(31))


@kernel
def below(state: np.uint64, limit: int) -> tuple[np.uint64, np.uint64]:
    """Return the next state and an exactly uniform integer under `limit`, by Lemire's multiply and reject."""
    bound = np.uint64(limit)
    while True:
        state, bits = _random_word(state)
        product = (bits >> np.uint64(32)) * bound
        fraction = product & np.uint64(0xFFFFFFFF)
        if fraction >= bound or fraction >= np.uint64(1 << 32) % bound:
            return state, product >> np.uint64(32)


@kernel
def shuffle_front(order: np.ndarray, size: int, state: np.uint64) -> np.uint64:
    """Make order[:size] a uniform ordered sample, whatever its order was, by a partial Fisher-Yates shuffle."""
    for i in range(size):
        state, step = below(state, len(order) - i)
        j = np.uint64(i) + step
        order[i], order[j] = order[j], order[i]
    return state
