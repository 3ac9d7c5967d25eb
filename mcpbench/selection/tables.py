"""Contingency tables of every feature against permuted classes."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from mcpbench import seeds
from mcpbench.selection.bins import MOST_CELLS
from mcpbench.selection.count import LANES, Schedule, aligned_zeros, count, schedule
from mcpbench.selection.draw import draw_class, shuffle_front
from mcpbench.selection.wide import WORDS
from mcpbench.utils.jit import kernel

RARE = 512  # a class with under one row in this many is quicker to draw and count row by row than as a mask
WIDTH = LANES + 16  # with a power of two, one lane of every cell would fall in the same few cache sets


@dataclass(frozen=True)
class Panel:
    """Features whose tables fit in memory together. Their levels are numbered in one run."""

    features: slice
    codes: np.ndarray  # (features, rows)
    offsets: np.ndarray  # where each feature's levels start, and the end
    level_sizes: np.ndarray
    modal: np.ndarray  # each feature's largest level, which is found by subtraction
    schedule: Schedule


class PermutedTables:
    """The features' tables, as int32 arrays of (class, level, lane). Classes must be numbered from the largest."""

    def __init__(self, codes: np.ndarray, labels: np.ndarray) -> None:
        self.labels = labels
        self.class_sizes = np.bincount(labels)
        self.n_common = max(int(np.count_nonzero(self.class_sizes * RARE >= len(labels))), 1)
        sizes = [np.bincount(column) for column in codes]
        bounds, cells = [0], 0
        for feature, levels in enumerate(sizes):
            cells += len(levels) * len(self.class_sizes)
            if cells > MOST_CELLS and feature > bounds[-1]:
                bounds.append(feature)
                cells = len(levels) * len(self.class_sizes)
        self.panels = [_panel(slice(a, b), codes[a:b], sizes[a:b]) for a, b in pairwise([*bounds, len(codes)])]
        one_level = np.zeros((1, len(labels)), np.uint16)
        self.all_rows = schedule(one_level, np.zeros(1, np.int64), np.array([len(labels)]))

    def observed(self, panel: Panel) -> np.ndarray:
        """Return the table of the unpermuted classes, in one lane."""
        n_classes = len(self.class_sizes)
        labels = self.labels.astype(np.int64)
        tables = [
            np.bincount(labels * levels + codes, minlength=n_classes * levels).reshape(n_classes, levels, 1)
            for codes, levels in zip(panel.codes, np.diff(panel.offsets), strict=True)
        ]
        return np.concatenate(tables, axis=1).astype(np.int32)

    def permuted(self, panel: Panel, seed: int, blocks: list[tuple[int, int]]) -> Iterator[np.ndarray]:
        """Yield a table for each (block index, lanes wanted), which is valid until the next is asked for.

        The permutations depend on the seed, the block and the class sizes alone, so every panel sees the same ones.
        """
        n_rows = len(self.labels)
        sizes = self.class_sizes
        mask = aligned_zeros(n_rows + 1, WORDS)
        free = aligned_zeros(n_rows + 1 if len(sizes) > 2 and self.n_common > 1 else 1, WORDS)
        table = np.empty((len(sizes), len(panel.level_sizes), WIDTH), np.int32)
        rare = np.repeat(np.arange(self.n_common, len(sizes)), sizes[self.n_common :])
        for block, lanes in blocks:
            table[1:] = 0
            free[:] = ~np.uint64(0)
            if len(rare):
                key = np.uint64(seeds.key(seed, "feature test rare classes", index=block))
                order = np.arange(n_rows, dtype=np.uint32)
                _deal_rare(rare, order, panel.codes, panel.offsets, lanes, key, self.n_common > 1, free, table)
            n_free = n_rows - len(rare)
            for label in range(self.n_common - 1, 0, -1):
                size = int(sizes[label])
                stream = seeds.key(seed, "feature test class", str(label), block)
                draw_class(mask, free, self.all_rows, size, n_free, lanes, stream)
                count(mask, panel.schedule, table[label])
                n_free -= size
                if label > 1:
                    free ^= mask
            _subtract(table, panel.offsets, panel.modal, panel.level_sizes, sizes, self.n_common, lanes)
            yield table


def _panel(features: slice, codes: np.ndarray, sizes: list[np.ndarray]) -> Panel:
    offsets = np.cumsum([0, *map(len, sizes)])
    level_sizes = np.concatenate(sizes)
    modal = offsets[:-1] + [levels.argmax() for levels in sizes]
    wanted = level_sizes.copy()
    wanted[modal] = 0
    return Panel(features, codes, offsets, level_sizes, modal, schedule(codes, offsets, wanted))


@kernel
def _deal_rare(
    labels: np.ndarray,
    order: np.ndarray,
    codes: np.ndarray,
    offsets: np.ndarray,
    lanes: int,
    state: np.uint64,
    mark_taken: bool,
    free: np.ndarray,
    table: np.ndarray,
) -> None:
    """In each lane, assign `labels` to distinct random rows and count them."""
    for lane in range(lanes):
        state = shuffle_front(order, len(labels), state)
        for feature in range(len(codes)):
            offset = offsets[feature]
            for i in range(len(labels)):
                table[np.uint64(labels[i]), np.uint64(offset + codes[feature, order[i]]), lane] += 1
        if mark_taken:
            for i in range(len(labels)):
                free[order[i], lane // 64] ^= np.uint64(1) << np.uint64(lane % 64)


@kernel
def _subtract(
    table: np.ndarray,
    offsets: np.ndarray,
    modal: np.ndarray,
    level_sizes: np.ndarray,
    class_sizes: np.ndarray,
    n_common: int,
    lanes: int,
) -> None:
    """Fill in what the margins imply: the modal levels of the masked classes, then all of class 0."""
    for label in range(1, n_common):
        for feature in range(len(modal)):
            rest = table[label, modal[feature]]
            for lane in range(lanes):
                rest[lane] = class_sizes[label]
            for level in range(offsets[feature], offsets[feature + 1]):
                if level != modal[feature]:
                    counts = table[label, level]
                    for lane in range(lanes):
                        rest[lane] -= counts[lane]
    for level in range(len(level_sizes)):
        rest, size = table[0, level], level_sizes[level]
        for lane in range(lanes):
            rest[lane] = size
        for label in range(1, len(class_sizes)):
            counts = table[label, level]
            for lane in range(lanes):
                rest[lane] -= counts[lane]
