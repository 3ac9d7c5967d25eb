"""Tests of algorithms over several datasets. They use ranks, since scores on different datasets share no scale.

Wilcoxon's test with Holm's correction decides. Friedman's test and Nemenyi's critical difference are only reported:
by mean ranks, whether two algorithms differ depends on which others were entered.
"""

import math
from functools import cache
from itertools import combinations

import numpy as np
from scipy import stats

from mcpbench.stats.results import Friedman, Pair, Status
from mcpbench.stats.rules import Rules
from mcpbench.stats.scores import TINY, Scores

_ENUMERATED = 13  # up to here scipy lists every pattern of signs if there are ties, which takes seconds a pair
_EXACT = 50  # up to here the interval comes from the exact distribution, as scipy's p does


class RankComparison:
    """Every pair of algorithms, tested on scores of shape (algorithms, datasets)."""

    def __init__(self, scores: Scores, rules: Rules) -> None:
        self.scores = scores.checked()
        self.rules = rules
        # Means of the same scores can differ in their last bits, and must tie.
        values = np.array([[float(f"{value:.12g}") for value in row] for row in self.scores.values])
        self.ranks = stats.rankdata(-rules.sign * values, axis=0)  # 1 is best
        mean_ranks = zip(self.scores.names, self.ranks.mean(axis=1).tolist(), strict=True)
        self.mean_ranks = dict(sorted(mean_ranks, key=lambda item: item[1]))
        self.pairs = _signed_rank_pairs(self.scores.names, values, rules)

    def wins(self, a: str, b: str) -> int:
        """Return the number of datasets on which a has a better score than b."""
        names = self.scores.names
        return int((self.ranks[names.index(a)] < self.ranks[names.index(b)]).sum())


def friedman(ranks: np.ndarray) -> Friedman:
    """Run Friedman's test on ranks of shape (algorithms, datasets), corrected for ties.

    scipy's version refuses two algorithms.
    """
    centred = ranks - (len(ranks) + 1) / 2
    if not centred.any():
        return {"statistic": 0.0, "p": 1.0}
    statistic = float((len(ranks) - 1) * (centred.sum(axis=1) ** 2).sum() / (centred**2).sum())
    return {"statistic": statistic, "p": max(float(stats.chi2.sf(statistic, len(ranks) - 1)), TINY)}


def critical_difference(algorithms: int, datasets: int, alpha: float) -> float:
    """Return the smallest gap in mean rank that Nemenyi's test calls a difference."""
    widest = float(stats.studentized_range.ppf(1 - alpha, algorithms, np.inf))
    return widest * math.sqrt(algorithms * (algorithms + 1) / (12 * datasets))


def _signed_rank_pairs(names: tuple[str, ...], values: np.ndarray, rules: Rules) -> list[Pair]:
    """Test every pair, with Holm's p. The intervals hold for all pairs at once, and serve to show equivalence."""
    from statsmodels.stats.multitest import multipletests  # slow to import

    gaps = {(names[i], names[j]): values[i] - values[j] for i, j in combinations(range(len(names)), 2)}
    tests = [signed_rank_test(gap) for gap in gaps.values()]
    adjusted = multipletests([p for _, p in tests], method="holm")[1].tolist()
    pairs = []
    for ((a, b), gap), (side, p_raw), p in zip(gaps.items(), tests, adjusted, strict=True):
        diff, low, high = typical_gap(gap, rules.alpha / len(gaps))
        status: Status = "undecided"
        if rules.status(low, high) == "equivalent":
            status = "equivalent"
        elif p < rules.alpha:
            status = "better" if rules.sign * side > 0 else "worse"
        pairs.append(Pair(a=a, b=b, diff=diff, se=None, low=low, high=high, p_raw=p_raw, p=p, status=status))
    return pairs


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
