"""Wilcoxon's signed-rank test of paired gaps, and the estimate and interval that go with it."""

import math
from functools import cache

import numpy as np
from scipy import stats

from mcpbench.stats.scores import TINY

_ENUMERATED = 13  # up to here scipy lists every pattern of signs if there are ties, which takes seconds a pair
_EXACT = 50  # up to here the interval comes from the exact distribution, as scipy's p does


def signed_rank_test(gaps: np.ndarray) -> tuple[float, float]:
    """Return the sum of the signed ranks and the two-sided p-value. Zero gaps are left out."""
    nonzero = gaps[gaps != 0]
    if not nonzero.size:
        return 0.0, 1.0
    ranks = stats.rankdata(np.abs(nonzero))
    total = float(ranks @ np.sign(nonzero))
    if len(gaps) > _ENUMERATED:
        return total, max(float(stats.wilcoxon(gaps).pvalue), TINY)
    smaller_side = (ranks.sum() - abs(total)) / 2
    chances = _sum_chances(np.rint(2 * ranks).astype(int))  # doubled, since tied ranks end in a half
    return total, min(1.0, 2 * float(chances[: round(2 * smaller_side) + 1].sum()))


def typical_gap(gaps: np.ndarray, alpha: float) -> tuple[float, float, float]:
    """Return Hodges and Lehmann's estimate of the gap, and its bounds, which are infinite for too few gaps."""
    first, second = np.triu_indices(len(gaps))
    averages = np.sort((gaps[first] + gaps[second]) / 2)
    middle = float(np.median(averages))
    outside = _largest_rejected_sum(len(gaps), alpha)
    if outside < 0:
        return middle, -math.inf, math.inf
    return middle, float(averages[outside]), float(averages[-1 - outside])


def fewest_gaps(alpha: float) -> int:
    """Return how many gaps it takes for a p under alpha, if they all have one sign."""
    return math.floor(math.log2(2 / alpha)) + 1


@cache
def _largest_rejected_sum(n: int, alpha: float) -> int:
    """Return the largest sum of positive ranks that the test rejects; negative if there is none."""
    if n > _EXACT:
        spread = math.sqrt(n * (n + 1) * (2 * n + 1) / 24)
        return math.floor(n * (n + 1) / 4 + stats.norm.ppf(alpha / 2) * spread)
    return int(np.searchsorted(np.cumsum(_sum_chances(np.arange(1, n + 1))), alpha / 2)) - 1


def _sum_chances(ranks: np.ndarray) -> np.ndarray:
    """Return the chance of each sum from 0 up, when a coin decides whether each whole rank is added."""
    chances = np.ones(1)
    for rank in ranks:
        chances = (np.pad(chances, (0, rank)) + np.pad(chances, (rank, 0))) / 2
    return chances
