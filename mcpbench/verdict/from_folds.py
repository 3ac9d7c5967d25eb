"""The evidence from a run's final, and from trained models on test rows.

The leader is proven when it beats every other algorithm at the unadjusted level. That needs no correction for its
having come first, because it must also beat the runner-up (rank verification). Every other claim divides alpha among
the other algorithms.
"""

from collections.abc import Mapping
from dataclasses import replace
from functools import cache

from mcpbench.notices import Code, Notice
from mcpbench.stats.intervals.fixed_models import ModelScores
from mcpbench.stats.intervals.fold_scores import FoldScores
from mcpbench.stats.intervals.folds import effective_folds, too_few_periods
from mcpbench.stats.intervals.sample_size import TOO_FEW_UNITS
from mcpbench.stats.race import NEAR_TIE_SHARE, Race
from mcpbench.summary import Basis, Times
from mcpbench.verdict.evidence import Evidence, Lead


def final_evidence(race: Race, train_rows: int, times: Mapping[str, Times]) -> Evidence:
    """Return the evidence from a finished final, in which some algorithm has scores."""
    seconds = {name: time["fit"] + time["predict"] for name, time in times.items()}
    basis: Basis = "models" if isinstance(race.scores, ModelScores) else "final"
    return replace(model_evidence(race), basis=basis, train_rows=train_rows, times=times, seconds=seconds)


def model_evidence(race: Race) -> Evidence:
    """Return the evidence from the test scores alone, which is all that trained models have."""
    scores = race.scores
    leader = race.leader
    adjusted_lead = cache(race.lead)
    rivals = sorted((name for name in race.names if name != leader), key=lambda name: adjusted_lead(leader, name).gap)
    unadjusted = {name: race.lead(leader, name, among=1) for name in rivals}
    is_leader_proven = all(interval.low > 0 for interval in unadjusted.values())

    def lead(a: str, b: str) -> Lead:
        gap, low, high, _ = adjusted_lead(a, b)
        if a == leader and is_leader_proven:
            low = unadjusted[b].low
            if not race.rules.margin:  # that the gap is within a margin is another claim, and stays adjusted
                high = unadjusted[b].high
        # The upper end of a tie is above zero, to allow for differences that the test rows could not show.
        return Lead(gap, low, high, "better" if low > 0 else "undecided", tied=gap == low == 0)

    def mean(name: str) -> float:
        if race.folds_done(name) == race.rounds:
            return scores.mean(name)
        # Folds differ in difficulty, so an algorithm that was dropped early is placed by its gap to the leader.
        return scores.mean(leader) - scores.sign * adjusted_lead(leader, name).gap

    def beats_baseline(name: str) -> bool:
        interval = race.lead_over_baseline(name)
        return interval is not None and interval.low > 0

    over_baseline = race.lead_over_baseline(leader)
    return Evidence(
        basis="models",
        train_rows=None,
        test_sets=scores.folds,
        means={name: mean(name) for name in (leader, *rivals)},
        lead=lead,
        beaten_by={name: leader for name in rivals if lead(leader, name).low > 0},
        shared_lead=race.lead,
        test_rows=scores.size.rows,
        scored_on={name: race.folds_done(name) for name in race.names},
        dropped_early=race.dropped,
        near_ties=race.within(race.small_gap(NEAR_TIE_SHARE)),
        exact=scores.disjoint,
        baseline=None if over_baseline is None else scores.mean(leader) - scores.sign * over_baseline.gap,
        beats_baseline=None if over_baseline is None else beats_baseline,
        warnings=_few_units_warnings(scores),
    )


def _few_units_warnings(scores: FoldScores) -> list[Notice]:
    """Warn if the test rows or the periods are worth too few independent units to show any gap."""
    size = scores.size
    if size.is_too_small:
        rows = f"The {size.rows:,} test rows" if len(size.strata) == 1 else "The test rows of one class"
        stratum = min(size.strata, key=lambda stratum: stratum.effective_count)
        cause = f": one group or row holds {stratum.largest / stratum.total:.0%} of their weight" * (stratum.count > 1)
        message = (
            f"{rows} are worth only {size.effective_units:.1f} independent units{cause}. "
            f"It takes more than {TOO_FEW_UNITS} to show a gap. Add more groups or rows, or cap the largest."
        )
    elif scores.in_time and too_few_periods(scores.shares):
        largest = max(fold.size.rows for fold in scores.errors) / size.rows
        message = (
            f"The {scores.folds} periods are worth only {effective_folds(scores.shares):.1f} independent units: one "
            f"holds {largest:.0%} of the test rows. That cannot show how a gap varies over time. Use a finer time "
            "column, or add rows from other times."
        )
    else:
        return []
    return [Notice(Code.FEW_UNITS, message)]
