"""ROC AUC and average precision from counts in bins of the score, which add up from batch to batch."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from mcpbench.metrics import formulas
from mcpbench.metrics.measure import PredictionArrays
from mcpbench.trained.sums import Sums
from mcpbench.utils.jit import kernel

BINS = 2048
_STEPS = 1 << 14  # of the table that starts each search among the edges
_MOST_MERGED = 8


def edges_for(scores: np.ndarray, is_positive: np.ndarray, bins: int) -> np.ndarray:
    """Fewer than `bins` edges, with about as many of each class between any two. A common score has a bin to itself."""
    found = []
    for side in (scores[is_positive], scores[~is_positive]):
        if len(side):
            at, repeats = np.unique(
                np.sort(side)[np.arange(1, bins // 2) * len(side) // (bins // 2)], return_counts=True
            )
            found += [at, np.nextafter(at[repeats > 1], np.inf)]
    return np.unique(np.concatenate(found))


@dataclass(frozen=True)
class Binned(Sums):
    """For each class that is held against the rest: the other rows in each bin, and then its own."""

    metric: str
    edges: dict[int, np.ndarray]  # by class

    @classmethod
    def fitted(cls, metric: str, sample: PredictionArrays, codes: list[int], bins: int) -> Self:
        ranking = np.asarray(sample.ranking)
        return cls(metric, {code: edges_for(ranking[:, code], sample.actual == code, bins) for code in codes})

    def is_as_fine_as(self, other: "Binned") -> bool:
        """Whether no bin takes in more than a few of the other's."""
        inside = (np.searchsorted(self.edges[code], edges, side="right") for code, edges in other.edges.items())
        return all(np.bincount(bins).max() <= _MOST_MERGED for bins in inside)

    @cached_property
    def _bins(self) -> int:
        return 1 + max(map(len, self.edges.values()))

    @property
    def size(self) -> int:
        return 2 * self._bins * len(self.edges)

    @cached_property
    def _starts(self) -> dict[int, tuple[float, np.ndarray]]:
        """For each class: steps to a unit of score, and how many edges lie in the steps before each."""
        found = {}
        for code, edges in self.edges.items():
            scale = min((_STEPS - 1) / max(float(edges[-1] - edges[0]), 1e-300), 1e300)
            steps = np.minimum((edges - edges[0]) * scale, _STEPS - 1).astype(np.int64)
            found[code] = scale, np.searchsorted(steps, np.arange(_STEPS + 1)).astype(np.uint16)
        return found

    def add(self, totals: np.ndarray, cells: np.ndarray, found: PredictionArrays) -> None:
        ranking, weights = np.asarray(found.ranking), np.empty(0) if found.weights is None else found.weights
        by_side = totals.reshape(len(totals), len(self.edges), 2, self._bins)
        for place, (code, edges) in enumerate(self.edges.items()):
            _count(by_side, place, cells, found.actual, code, ranking[:, code], weights, edges, *self._starts[code])

    def value(self, sums: np.ndarray, weight: float) -> float:
        areas = []
        for (misses, hits), edges in zip(sums.reshape(-1, 2, self._bins), self.edges.values(), strict=True):
            if hits.any() and misses.any():
                tied = np.zeros(self._bins, bool)
                tied[1 : len(edges)] = edges[1:] == np.nextafter(edges[:-1], np.inf)
                filled = np.flatnonzero(hits + misses)[::-1]
                areas.append(formulas.areas(hits[filled], misses[filled], ~tied[filled])[self.metric != "roc_auc"])
        return float(np.mean(areas)) if areas else np.nan


@kernel
def _count(
    totals: np.ndarray, place: int, cells: np.ndarray, actual: np.ndarray, code: int, scores: np.ndarray,
    weights: np.ndarray, edges: np.ndarray, scale: float, starts: np.ndarray,
) -> None:  # fmt: skip
    # The searches come first, so that the scattered additions do not wait on them.
    bins = np.empty(len(scores), np.uint16)
    for row in range(len(scores)):
        score = scores[row]
        step = np.uint64(min(max((score - edges[0]) * scale, 0.0), _STEPS - 1.0))
        low, high = np.int64(starts[step]), np.int64(starts[step + np.uint64(1)])
        while high - low > 1:
            middle = (low + high) >> 1
            if edges[middle] <= score:
                low = middle
            else:
                high = middle
        bins[row] = low + ((low < high) & (edges[np.minimum(low, len(edges) - 1)] <= score))
    for row in range(len(scores)):
        totals[np.uint64(cells[row]), place, np.uint64(actual[row] == code), bins[row]] += (
            weights[row] if len(weights) else 1.0
        )
