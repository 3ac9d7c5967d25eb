"""Count one class's rows in each level of each feature, for 512 permutations at once.

A mask has 512 bits for each row of the table: bit j says whether permutation j gives that row the class. Each of the
512 bit positions is a lane. Counters are bit-sliced: plane k holds bit k of every lane's count, so one logical
operation advances many permutations. Rows are added sixteen at a time by carry-save adders (Harley and Seal's method).
"""

from typing import Any, NamedTuple

import numpy as np

from mcpbench.selection.wide import WORDS, load, store
from mcpbench.utils.jit import kernel

LANES = 64 * WORDS  # a row's bits fill one cache line
GROUP = 16
PLANES = 12
GROUPS_BEFORE_OVERFLOW = (2**PLANES - 1) // GROUP
TILE = 4096  # rows whose bits stay in cache while every feature reads them


class Schedule(NamedTuple):
    """Rows in groups that share a level. Short groups are padded with the mask's empty last row."""

    rows: np.ndarray  # (groups, GROUP)
    levels: np.ndarray  # (groups,)


def aligned_zeros(rows: int, columns: int) -> np.ndarray:
    """Return zeroed words that start on a cache line, so that no vector load straddles two."""
    spare = np.zeros(rows * columns + 8, np.uint64)
    start = -spare.ctypes.data % 64 // 8
    return spare[start : start + rows * columns].reshape(rows, columns)


def schedule(codes: np.ndarray, offsets: np.ndarray, wanted: np.ndarray) -> Schedule:
    """Plan the counting of `codes` (features, rows). Feature f's levels are numbered from offsets[f].

    `wanted` gives each level's number of rows, or 0 to leave it out.
    """
    groups = int(np.sum(-(-wanted // GROUP)))
    plan = Schedule(np.full((groups, GROUP), codes.shape[1], np.uint32), np.empty(groups, np.uint32))
    _fill_schedule(codes, offsets, wanted, np.zeros(len(wanted), np.int64), plan.rows.reshape(-1), plan.levels)
    return plan


def count(mask: np.ndarray, plan: Schedule, out: np.ndarray) -> None:
    """Add to out[level, lane] the number of that level's rows whose bit is set."""
    planes = aligned_zeros(len(out), PLANES * WORDS)
    _count(mask, plan.rows, plan.levels, planes, planes.view(np.uint32), np.zeros(len(out), np.int64), out)


@kernel
def _fill_schedule(
    codes: np.ndarray, offsets: np.ndarray, wanted: np.ndarray, place: np.ndarray, rows: np.ndarray, levels: np.ndarray
) -> None:
    n_features, n_rows = codes.shape
    groups = 0
    for start in range(0, n_rows, TILE):
        for feature in range(n_features):
            offset = offsets[feature]
            for row in range(start, min(start + TILE, n_rows)):
                level = np.uint64(offset + codes[feature, np.uint64(row)])
                if wanted[level]:
                    at = place[level]
                    if at % GROUP == 0:
                        at = groups * GROUP
                        levels[groups] = level
                        groups += 1
                    rows[np.uint64(at)] = row
                    place[level] = at + 1


@kernel
def _add(total: Any, a: Any, b: Any) -> tuple[Any, Any]:
    """Add three bits in every lane, and return the sum and the carry."""
    odd = total ^ a
    return odd ^ b, (total & a) | (odd & b)


@kernel
def _add_four(ones: Any, twos: Any, a: Any, b: Any, c: Any, d: Any) -> tuple[Any, Any, Any]:
    ones, first = _add(ones, a, b)
    ones, second = _add(ones, c, d)
    twos, carry = _add(twos, first, second)
    return ones, twos, carry


@kernel
def _count(
    mask: np.ndarray,
    rows: np.ndarray,
    levels: np.ndarray,
    planes: np.ndarray,
    half_words: np.ndarray,
    added: np.ndarray,
    out: np.ndarray,
) -> None:
    for g in range(len(levels)):
        level = levels[g]
        at = np.int64(level) * PLANES
        ones, twos, fours, eights = load(planes, at), load(planes, at + 1), load(planes, at + 2), load(planes, at + 3)
        first = second = third = fourth = ones
        for k in range(0, GROUP, 4):
            a, b = load(mask, rows[g, k]), load(mask, rows[g, k + 1])
            c, d = load(mask, rows[g, k + 2]), load(mask, rows[g, k + 3])
            ones, twos, carry = _add_four(ones, twos, a, b, c, d)
            first, second, third, fourth = second, third, fourth, carry
        fours, eights, carry = _add_four(fours, eights, first, second, third, fourth)
        store(planes, at, ones)
        store(planes, at + 1, twos)
        store(planes, at + 2, fours)
        store(planes, at + 3, eights)
        for plane in range(4, PLANES):
            before = load(planes, at + plane)
            store(planes, at + plane, before ^ carry)
            carry = carry & before
        added[level] += 1
        if added[level] == GROUPS_BEFORE_OVERFLOW:
            _empty_into(half_words[level], out[level])
            added[level] = 0
    for level in range(len(added)):
        if added[level]:
            _empty_into(half_words[level], out[level])


@kernel
def _empty_into(planes: np.ndarray, out: np.ndarray) -> None:
    """Add one level's bit-sliced counters to ordinary ones, and clear them. The planes come as 32-bit words."""
    width = len(planes) // PLANES
    for word in range(width):
        for bit in range(LANES // width):
            total = np.uint32(0)
            for plane in range(PLANES):
                is_set = np.uint32(planes[plane * 2 * WORDS + word] & np.uint32(1 << (bit & 31))) != 0
                total = np.uint32(total | (np.uint32(is_set) << plane))
            out[32 * word + bit] += total
    for word in range(len(planes)):
        planes[word] = 0
