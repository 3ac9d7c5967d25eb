"""The built-in learners' evaluation functions, for many permutations of many tables at once.

A table is (class, level, lane), and a lane is one permutation. Inner loops run over lanes, so they become vector
instructions, and any search for the best split is made afresh in each lane.
"""

import numpy as np
from scipy.special import xlogy

from mcpbench.learners.contingency import total_of
from mcpbench.selection.bins import NOMINAL, ORDERED_THEN_MISSING
from mcpbench.utils.jit import kernel

SCORE_NAMES = {
    "gain_ratio": "gain ratio",
    "gini": "Gini gain at the best split",
    "chi_square": "chi-square",
    "likelihood": "log-likelihood gain a row",
}

# The search for a subset of a nominal feature's levels.
EXACT_LEVELS = 64  # up to here every level is tried as the boundary
SAMPLED_LEVELS = 16  # past it, this many are
LEADING_CLASSES = 4  # the largest classes, by whose share the levels are ranked


class TableScorer:
    """The built-in scores, for tables that share these class sizes."""

    def __init__(self, class_sizes: np.ndarray) -> None:
        self.class_sizes = class_sizes
        counts = np.arange(class_sizes.sum() + 1.0)
        self.xlogx = xlogy(counts, counts)

    def __call__(
        self, score: str, table: np.ndarray, offsets: np.ndarray, sizes: np.ndarray, kinds: np.ndarray, lanes: int
    ) -> np.ndarray:
        """Return scores as (feature, lane). Feature f has levels offsets[f] to offsets[f + 1], of `sizes` rows."""
        classes, xlogx = self.class_sizes, self.xlogx
        out = np.zeros((len(kinds), lanes))
        if len(classes) < 2:
            return out
        left, work = np.empty((len(classes), lanes), np.int32), np.empty((3, lanes))
        for kind, first, end, result in zip(kinds.tolist(), offsets[:-1], offsets[1:], out, strict=True):
            if end - first < 2:
                continue
            if score == "chi_square":
                _chi_square(table, first, end, sizes, classes, result)
            elif score == "likelihood":
                _information(table, first, end, sizes, classes, xlogx, result)
                result /= len(xlogx) - 1
            elif kind != NOMINAL:
                missing, gini = kind == ORDERED_THEN_MISSING, score == "gini"
                _best_cut(table, first, end, sizes, classes, xlogx, missing, gini, left, work, result)
            elif score == "gain_ratio":
                _information(table, first, end, sizes, classes, xlogx, result)
                result /= xlogx[-1] - xlogx[sizes[first:end]].sum()
            else:
                _best_subset(table, first, end, sizes, classes, left, work, result)
        return out


def cramers_v(chi_square: np.ndarray, n_rows: int, levels: np.ndarray, n_classes: int) -> np.ndarray:
    """Return Cramér's V with Bergsma's correction, without which noise with many levels looks like a large effect."""
    spare = max(n_rows - 1, 1)
    excess = np.maximum(chi_square / n_rows - (levels - 1) * (n_classes - 1) / spare, 0)
    room = np.minimum(levels - 1 - (levels - 1) ** 2 / spare, n_classes - 1 - (n_classes - 1) ** 2 / spare)
    return np.sqrt(np.minimum(np.divide(excess, room, out=np.zeros(len(levels)), where=room > 0), 1))


@kernel
def _chi_square(
    table: np.ndarray, first: int, end: int, sizes: np.ndarray, classes: np.ndarray, out: np.ndarray
) -> None:
    n = total_of(classes)
    for label in range(len(classes)):
        for level in range(first, end):
            expected = sizes[level] * classes[label] / n
            counts, weight = table[label, level], 1 / expected
            for lane in range(len(out)):
                gap = counts[lane] - expected
                out[lane] += gap * gap * weight


@kernel
def _information(
    table: np.ndarray, first: int, end: int, sizes: np.ndarray, classes: np.ndarray, xlogx: np.ndarray, out: np.ndarray
) -> None:
    """Write to `out` the rows times the mutual information of level and class, in nats."""
    margins = xlogx[-1]
    for level in range(first, end):
        margins -= xlogx[sizes[level]]
    for label in range(len(classes)):
        margins -= xlogx[classes[label]]
        for level in range(first, end):
            counts = table[label, level]
            for lane in range(len(out)):
                out[lane] += xlogx[np.uint32(counts[lane])]
    rounding = 1e-13 * xlogx[-1]  # the cube root would magnify a rounding error into a score
    for lane in range(len(out)):
        gain = out[lane] + margins
        out[lane] = gain if gain > rounding else 0.0


@kernel
def _best_cut(
    table: np.ndarray,
    first: int,
    end: int,
    sizes: np.ndarray,
    classes: np.ndarray,
    xlogx: np.ndarray,
    missing: bool,
    gini: bool,
    left: np.ndarray,
    work: np.ndarray,
    out: np.ndarray,
) -> None:
    """Find the best Gini gain of a threshold or, as in C4.5, the gain ratio of the one with the most information.

    Missing values, in the last level, are tried on the right of every threshold and then on the left.
    """
    n, lanes = len(xlogx) - 1, len(out)
    gain, best = work[0], work[1]
    entropy = xlogx[n]
    for label in range(len(classes)):
        entropy -= xlogx[classes[label]]
    for lane in range(lanes):
        best[lane] = 0.0 if gini else 1e-13 * xlogx[n]
    for missing_left in range(1 + missing):
        size = 0
        for step in range(end - first - 1):
            level = first + step - missing_left if step >= missing_left else end - 1
            size += sizes[level]
            split = xlogx[n] - xlogx[size] - xlogx[n - size]
            for lane in range(lanes):
                gain[lane] = 0.0 if gini else entropy + split - xlogx[n]
            for label in range(len(classes)):
                counts, below, total = table[label, level], left[label], classes[label]
                for lane in range(lanes):
                    below[lane] = counts[lane] + (below[lane] if step else 0)
                if gini:
                    expected, weight = size * total / n, 1 / (size * (n - size))
                    for lane in range(lanes):
                        gain[lane] += (below[lane] - expected) * (below[lane] - expected) * weight
                else:
                    for lane in range(lanes):
                        gain[lane] += xlogx[np.uint32(below[lane])] + xlogx[np.uint32(total - below[lane])]
            scale = 1.0 if gini else 1 / split
            for lane in range(lanes):
                better = gain[lane] > best[lane]
                best[lane] = gain[lane] if better else best[lane]
                out[lane] = gain[lane] * scale if better else out[lane]


@kernel
def _best_subset(
    table: np.ndarray,
    first: int,
    end: int,
    sizes: np.ndarray,
    classes: np.ndarray,
    left: np.ndarray,
    work: np.ndarray,
    out: np.ndarray,
) -> None:
    """Find the best Gini gain of sending left the levels where one class's share is at least a boundary level's.

    With two classes the best of all subsets has this form (Breiman et al., 1984). Trying each boundary needs no sort,
    which could not run across lanes.
    """
    n, lanes, levels = total_of(classes), len(out), end - first
    gain, size, goes_left = work[0], work[1], work[2]
    tries = levels if levels <= EXACT_LEVELS else SAMPLED_LEVELS
    for lead in range(1 if len(classes) == 2 else min(len(classes), LEADING_CLASSES)):
        for attempt in range(tries):
            boundary = first + attempt * levels // tries
            bar, bar_size = table[lead, boundary], float(sizes[boundary])
            for lane in range(lanes):
                gain[lane] = size[lane] = 0.0
            for label in range(len(classes)):
                for lane in range(lanes):
                    left[label, lane] = 0
            for level in range(first, end):
                leading, level_size = table[lead, level], float(sizes[level])
                for lane in range(lanes):
                    goes_left[lane] = leading[lane] * bar_size >= bar[lane] * level_size
                    size[lane] += goes_left[lane] * level_size
                for label in range(len(classes)):
                    counts, below = table[label, level], left[label]
                    for lane in range(lanes):
                        below[lane] += counts[lane] * (goes_left[lane] != 0)
            for label in range(len(classes)):
                below, total = left[label], float(classes[label])
                for lane in range(lanes):
                    gap = below[lane] * float(n) - size[lane] * total
                    gain[lane] += gap * gap
            for lane in range(lanes):
                out[lane] = max(out[lane], gain[lane] / (max(size[lane] * (n - size[lane]), 1.0) * n * n))
