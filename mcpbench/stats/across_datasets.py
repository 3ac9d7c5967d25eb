"""Algorithms over several datasets, judged by ranks, since scores on different datasets share no scale.

Wilcoxon's test with Holm's correction decides. Friedman's test and Nemenyi's critical difference are only reported:
by mean ranks, whether two algorithms differ depends on which others were entered.
"""

import math
from dataclasses import replace
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy import stats

from mcpbench.notices import Code
from mcpbench.stats.classical.letters import letters
from mcpbench.stats.conclude import Conclusion, conclude
from mcpbench.stats.intervals.signed_ranks import fewest_gaps, signed_rank_test, typical_gap
from mcpbench.stats.scores import TINY, Rules, Scores
from mcpbench.summary import AcrossDatasets, DatasetDetails, Friedman, Pair, Recommendation, Status
from mcpbench.utils.strict_json import strict


class RankConclusion(NamedTuple):
    """A conclusion whose verdict is by ranks, and the summary's fields that only datasets have."""

    conclusion: Conclusion
    across_datasets: AcrossDatasets
    details: DatasetDetails


def conclude_by_ranks(scores: Scores, rules: Rules) -> RankConclusion:
    """Judge scores of shape (algorithms, datasets). The means and the papers' tables take each dataset as a block."""
    scores = scores.checked()
    names, (k, n) = scores.names, scores.values.shape
    # Means of the same scores can differ in their last bits, and must tie.
    values = np.array([[float(f"{value:.12g}") for value in row] for row in scores.values])
    advantages = rules.sign * values
    ranks = stats.rankdata(-advantages, axis=0)
    mean_ranks = dict(sorted(zip(names, ranks.mean(axis=1).tolist(), strict=True), key=lambda item: item[1]))
    pairs = _pairs(names, values, rules)
    different = [pair for pair in pairs if pair["status"] in ("better", "worse")]
    beaten = {pair["b"] if pair["status"] == "better" else pair["a"] for pair in different}
    best = [name for name in names if name not in beaten] or list(names)  # wins can run in a circle
    pick, recommendation = _recommend(list(mean_ranks), best, pairs, rules)

    as_blocks = conclude(scores, rules)
    groups = letters(list(mean_ranks), [(pair["a"], pair["b"]) for pair in different])
    standings = {row["algorithm"]: row for row in as_blocks.leaderboard}
    conclusion = replace(
        as_blocks,
        pairs=strict(pairs),
        best=best,
        recommended=pick,
        recommendation=recommendation,
        notices=[notice for notice in as_blocks.notices if notice.code == Code.LARGE_MARGIN],
        leaderboard=[{**standings[name], "letters": groups[name]} for name in mean_ranks],
        disagreements=[],
        advice=None,
    )
    across = AcrossDatasets(
        mean_ranks=mean_ranks,
        friedman=friedman(ranks),
        critical_difference=critical_difference(k, n, rules.alpha),
        pairs=[{"a": pair["a"], "b": pair["b"], "p_raw": pair["p_raw"], "p": pair["p"]} for pair in pairs],
    )
    wins = {
        a: {b: int((advantages[i] > advantages[j]).sum()) for j, b in enumerate(names) if b != a}
        for i, a in enumerate(names)
    }
    return RankConclusion(conclusion, across, DatasetDetails(wins=wins, fewest=fewest_gaps(rules.alpha / len(pairs))))


def friedman(ranks: np.ndarray) -> Friedman:
    """Friedman's test on ranks of shape (algorithms, datasets), corrected for ties. scipy's refuses two algorithms."""
    centred = ranks - (len(ranks) + 1) / 2
    if not centred.any():
        return {"statistic": 0.0, "p": 1.0}
    statistic = float((len(ranks) - 1) * (centred.sum(axis=1) ** 2).sum() / (centred**2).sum())
    return {"statistic": statistic, "p": max(float(stats.chi2.sf(statistic, len(ranks) - 1)), TINY)}


def critical_difference(algorithms: int, datasets: int, alpha: float) -> float:
    """The least gap in mean rank that Nemenyi's test calls a difference."""
    widest = float(stats.studentized_range.ppf(1 - alpha, algorithms, np.inf))
    return widest * math.sqrt(algorithms * (algorithms + 1) / (12 * datasets))


def _pairs(names: tuple[str, ...], values: np.ndarray, rules: Rules) -> list[Pair]:
    """Every pair, with Holm's p. The intervals hold for all pairs at once, and serve to show equivalence."""
    from statsmodels.stats.multitest import multipletests  # slow to import

    gaps = {(names[i], names[j]): values[i] - values[j] for i, j in combinations(range(len(names)), 2)}
    tests = [signed_rank_test(gap) for gap in gaps.values()]
    adjusted = multipletests([p for _, p in tests], method="holm")[1].tolist()
    pairs = []
    for ((a, b), gap), (side, p_raw), p in zip(gaps.items(), tests, adjusted, strict=True):
        diff, low, high = typical_gap(gap, rules.alpha / len(gaps))
        status: Status = "undecided"
        if rules.margin is not None and -rules.margin < low and high < rules.margin:
            status = "equivalent"
        elif p < rules.alpha:
            status = "better" if rules.sign * side > 0 else "worse"
        pairs.append(Pair(a=a, b=b, diff=diff, se=None, low=low, high=high, p_raw=p_raw, p=p, status=status))
    return pairs


def _recommend(ranked: list[str], best: list[str], pairs: list[Pair], rules: Rules) -> tuple[str, Recommendation]:
    """The only unbeaten algorithm; else the best ranked of those within the margin; else of the unbeaten."""
    within = set() if rules.margin is None else set(best)
    for pair in pairs:
        least, most = sorted((rules.sign * pair["low"], rules.sign * pair["high"]))
        for name, could_trail_by in ((pair["a"], -least), (pair["b"], most)):
            if could_trail_by >= (rules.margin or 0):
                within.discard(name)
    pick = next(name for name in ranked if name in (within or best))
    alone = best == [pick]
    return pick, Recommendation(
        proven=alone or bool(within),
        rule="sole_best" if alone else "best_mean",
        train_rows=None,
        within_margin=sorted(within),
    )
