"""The evidence from scores on blocks, on folds that were scored elsewhere, and on several datasets."""

from collections.abc import Collection
from dataclasses import replace
from functools import partial
from itertools import combinations

from mcpbench.stats.comparison import BlockComparison, LearningCurve
from mcpbench.stats.intervals.blocks import pair_differences
from mcpbench.stats.intervals.folds import Interval
from mcpbench.stats.ranks import RankComparison
from mcpbench.verdict.evidence import Evidence, LargerSize, leads_from_pairs, pairwise_evidence


def block_evidence(curve: LearningCurve, failed: Collection[str] = ()) -> Evidence:
    """Return the evidence at the largest size that could be tested. `failed` have no score at any size."""
    deciding = curve.largest_tested
    scores = deciding.scores
    means = scores.means
    evidence = pairwise_evidence(
        "folds" if scores.folds else "blocks",
        scores.train_rows,
        scores.values.shape[-1],
        {name: means[name] for name in deciding.ranked},
        leads_from_pairs(deciding.pairs, deciding.rules),
    )
    # An algorithm that failed at this size is judged at the largest tested size at which it has scores.
    winners_over_failed: dict[str, Collection[str]] = dict.fromkeys(failed, ())
    for size in curve.tested[curve.tested.index(curve.design) :]:
        winners_over_failed |= {name: size.winners_over(name) for name in size.ranked if name not in means}
    return replace(
        evidence,
        shared_lead=partial(_shared_lead, deciding),
        seconds=scores.seconds or {},
        baseline=None if curve.baseline is None else float(curve.baseline.mean()),
        beats_baseline=None if curve.baseline is None else curve.beats_baseline,
        failed=winners_over_failed,
        larger_sizes=larger_sizes(curve, scores.train_rows or 0),
    )


def _shared_lead(size: BlockComparison, a: str, b: str, claims: int) -> Interval:
    """Return the lead of a over b, by the pair's own test."""
    gaps = pair_differences(size.scores)
    pair = list(combinations(size.scores.names, 2)).index((min(a, b), max(a, b)))
    gap, half = float(gaps.mean[pair]), float(gaps.half_width(size.rules.alpha / claims)[pair])
    difference = Interval(gap, gap - half, gap + half, size.scores.values.shape[-1])
    return difference.oriented(size.rules.sign * (1 if a < b else -1)).within(size.rules.widest_gap)


def larger_sizes(curve: LearningCurve, train_rows: int) -> list[LargerSize]:
    """Return what the blocks show at each size above this one."""
    names = curve.design.scores.names
    larger = [LargerSize(rows, {}, {}, names) for rows in curve.failed_sizes if rows and rows > train_rows]
    for scores in curve.sizes:
        if scores.train_rows and scores.train_rows > train_rows:
            test = curve.tests.get(scores)
            winners_over = {name: test.winners_over(name) for name in scores.names} if test else {}
            failed = [name for name in names if name not in scores.names]
            larger.append(LargerSize(scores.train_rows, scores.means, winners_over, failed))
    return sorted(larger, key=lambda size: size.train_rows)


def rank_evidence(comparison: RankComparison) -> Evidence:
    """Return the evidence from several datasets. The leads are typical gaps, in the scores' own units."""
    leads = {
        (a, b): lead._replace(tied=comparison.wins(a, b) == comparison.wins(b, a) == 0)
        for (a, b), lead in leads_from_pairs(comparison.pairs, comparison.rules).items()
    }
    means = comparison.scores.means
    by_rank = {name: means[name] for name in comparison.mean_ranks}
    evidence = pairwise_evidence("datasets", None, comparison.ranks.shape[1], by_rank, leads)
    return replace(evidence, ranks=comparison.mean_ranks)
