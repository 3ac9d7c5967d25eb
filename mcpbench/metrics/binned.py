"""Counts of rows in bins of a score, from which a ranking metric of a streamed table is computed."""

from collections.abc import Callable

import numpy as np

from mcpbench.metrics.arrays import PredictionArrays, RankCounts
from mcpbench.metrics.sums import Sums
from mcpbench.utils.jit import kernel

_STEPS = 1 << 14  # in the lookup table that narrows each search among the edges
_MOST_MERGED = 8  # bins of a better binning that one bin may cover


def bin_edges(scores: np.ndarray, is_positive: np.ndarray, bins: int) -> np.ndarray:
    """Return fewer than `bins` edges, at quantiles of each class's scores. A frequent score gets a bin to itself."""
    edges = []
    for side in (scores[is_positive], scores[~is_positive]):
        if len(side):
            quantiles = np.sort(side)[np.arange(1, bins // 2) * len(side) // (bins // 2)]
            distinct, repeats = np.unique(quantiles, return_counts=True)
            edges += [distinct, np.nextafter(distinct[repeats > 1], np.inf)]
    return np.unique(np.concatenate(edges))


class BinnedSums(Sums):
    """For each class that is ranked against the rest, the other rows in each bin and then its own."""

    def __init__(self, formula: Callable[[RankCounts], float], edges: dict[int, np.ndarray]) -> None:
        self.formula = formula
        self.edges = edges  # by class
        self._bins = 1 + max(map(len, edges.values()))
        self._lookups = {code: _lookup_table(own) for code, own in edges.items()}
        self.size = 2 * self._bins * len(edges)

    def is_as_fine_as(self, other: Sums) -> bool:
        assert isinstance(other, BinnedSums)
        inside = (np.searchsorted(self.edges[code], edges, side="right") for code, edges in other.edges.items())
        return all(np.bincount(bins).max() <= _MOST_MERGED for bins in inside)

    def add(self, totals: np.ndarray, cells: np.ndarray, predictions: PredictionArrays) -> None:
        weights = np.empty(0) if predictions.weights is None else predictions.weights
        by_side = totals.reshape(len(totals), len(self.edges), 2, self._bins)
        for slot, (code, edges) in enumerate(self.edges.items()):
            scores = np.asarray(predictions.ranking)[:, code]
            _count(by_side, slot, cells, predictions.actual, code, scores, weights, edges, *self._lookups[code])

    def value(self, sums: np.ndarray, weight: float) -> float:
        values = []
        for (negatives, positives), edges in zip(sums.reshape(-1, 2, self._bins), self.edges.values(), strict=True):
            if positives.any() and negatives.any():
                is_tie = np.zeros(self._bins, bool)
                is_tie[1 : len(edges)] = edges[1:] == np.nextafter(edges[:-1], np.inf)
                filled = np.flatnonzero(positives + negatives)[::-1]
                values.append(self.formula(RankCounts(positives[filled], negatives[filled], ~is_tie[filled])))
        return float(np.mean(values)) if values else np.nan


def _lookup_table(edges: np.ndarray) -> tuple[float, np.ndarray]:
    """Return the steps in one unit of score, and the number of edges that lie before each step."""
    scale = min((_STEPS - 1) / max(float(edges[-1] - edges[0]), 1e-300), 1e300)
    steps = np.minimum((edges - edges[0]) * scale, _STEPS - 1).astype(np.int64)
    return scale, np.searchsorted(steps, np.arange(_STEPS + 1)).astype(np.uint16)


@kernel
def _count(
    totals: np.ndarray, slot: int, cells: np.ndarray, actual: np.ndarray, code: int, scores: np.ndarray,
    weights: np.ndarray, edges: np.ndarray, scale: float, starts: np.ndarray,
) -> None:  # fmt: skip
    """Add each row's weight to its bin. All bins are found first, so that the additions never wait on a search."""
    bins = np.empty(len(scores), np.uint16)
    for row in range(len(scores)):
        score = scores[row]
        step = np.uint64(min(max((score - edges[0]) * scale, 0.0), _STEPS - 1.0))
        low = np.int64(starts[step])
        high = np.int64(starts[step + np.uint64(1)])
        while high - low > 1:
            middle = (low + high) >> 1
            if edges[middle] <= score:
                low = middle
            else:
                high = middle
        bins[row] = low + ((low < high) & (edges[np.minimum(low, len(edges) - 1)] <= score))
    for row in range(len(scores)):
        totals[np.uint64(cells[row]), slot, np.uint64(actual[row] == code), bins[row]] += (
            weights[row] if len(weights) else 1.0
        )
