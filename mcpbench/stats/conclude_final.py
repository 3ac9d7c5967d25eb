"""Everything that the summary says about a final, and what it changes in the conclusion from the blocks."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from mcpbench.notices import Code, Notice
from mcpbench.stats import diagnostics
from mcpbench.stats.cost import first_among_cheapest
from mcpbench.stats.curve import pair_at, reversal_notice
from mcpbench.stats.final import Verdict
from mcpbench.stats.intervals.fold_scores import FoldScores
from mcpbench.stats.intervals.folds import effective_folds, too_few_periods
from mcpbench.stats.intervals.sample_size import TOO_FEW_UNITS
from mcpbench.stats.periods import leads_over_time
from mcpbench.stats.race import Race
from mcpbench.stats.trend import Lead, trend
from mcpbench.summary import (
    CurvePoint,
    Final,
    FinalDetails,
    Gate,
    LeadOverTime,
    Recommendation,
    SizeChange,
    Times,
    Trend,
)
from mcpbench.utils.strict_json import strict


@dataclass(frozen=True)
class FinalConclusion:
    """Each field but `notices` is the summary's field of that name, or its details', as strict JSON."""

    final: Final
    details: FinalDetails
    recommended: str
    recommendation: Recommendation
    gate: Gate | None
    curve: list[CurvePoint]
    size_change: SizeChange | None
    trend: Trend | None
    over_time: list[LeadOverTime]
    notices: list[Notice]


def conclude_final(
    race: Race,
    train_rows: int,
    times: Mapping[str, Times],
    *,
    failed: Sequence[str] = (),
    champion: str | None = None,
    periods: Sequence[str] = (),
    points: Sequence[CurvePoint] = (),
    design_rows: int | None = None,
    remedy: str = "",
) -> FinalConclusion:
    """Judge a race that is over, in which at least one algorithm has scores.

    `failed` might have won, but have no scores. `points` are the blocks' sizes, ascending, and `design_rows` is the
    design's own. Periods are not set against them: they have other test rows. `remedy` is what to try if nothing
    beats the baseline.
    """
    seconds = {name: time["fit"] + time["predict"] for name, time in times.items()}
    verdict = Verdict(race, train_rows, seconds)
    pick, tested = verdict.recommended, [point for point in points if point["tested"] and not periods]
    outgrown = _beaten_on_larger_blocks(verdict, tested, train_rows)
    change = outgrown or _beaten_in_final(verdict, tested, design_rows, train_rows)
    recommendation = verdict.recommendation()
    recommendation["proven"] &= not failed and not outgrown
    smaller = [point for point in tested if point["train_rows"] < train_rows]
    return FinalConclusion(
        final=verdict.section(),
        details=strict(final_details(verdict, times, failed, periods)),
        recommended=pick,
        recommendation=recommendation,
        gate=None if champion is None else verdict.gate(champion),
        curve=list(points) if periods else _with_point(points, verdict, train_rows),
        size_change=strict(change),
        trend=strict(trend(pick, smaller[-1], _leads(verdict), race.rules)) if smaller else None,
        over_time=strict(leads_over_time(race, pick)) if periods else [],
        notices=[*_size_notices(change, tested, design_rows, train_rows), *verdict_notices(verdict, remedy)],
    )


def final_details(
    verdict: Verdict, times: Mapping[str, Times], failed: Sequence[str], periods: Sequence[str]
) -> FinalDetails:
    race, seconds = verdict.race, dict.fromkeys(verdict.race.names, 0.0) | dict(verdict.seconds)
    return {
        "periods": list(periods),
        "baseline": _baseline(race),
        "times": {name: times[name] for name in race.names if name in times},
        "leader_is_proven": verdict.leader_is_proven,
        "leaders": verdict.leaders,
        "cheapest": first_among_cheapest(verdict.leaders, seconds),
        "most_lost": {name: verdict.most_lost(name) for name in verdict.leaders},
        "raced": race.is_on,
        "rounds": race.rounds,
        "seconds": sum(seconds[name] * race.played(name) for name in race.names),
        "seconds_saved": sum(seconds[name] * (race.scores.folds - race.played(name)) for name in race.names),
        "failed": list(failed),
    }


def _baseline(race: Race) -> float | None:
    """The baseline's mean on the folds that the leader played."""
    lead = race.lead_over_baseline(race.leader)
    return None if lead is None else race.scores.mean(race.leader) - race.scores.sign * lead.gap


def _leads(verdict: Verdict) -> dict[str, Lead]:
    """The recommended algorithm's lead over each other one, with its unadjusted half-width."""
    race, pick = verdict.race, verdict.recommended
    found = {name: race.lead(pick, name, among=1) for name in race.names if name != pick}
    return {name: Lead(lead.gap, max(lead.high - lead.gap, lead.gap - lead.low)) for name, lead in found.items()}


def _with_point(points: Sequence[CurvePoint], verdict: Verdict, train_rows: int) -> list[CurvePoint]:
    """The curve with the final as one of its points, in place of any other at that size."""
    point: CurvePoint = {
        "train_rows": train_rows,
        "sets": verdict.race.scores.folds,
        "tested": True,
        "alpha": verdict.race.rules.alpha,
        "means": verdict.section()["means"],
        "low": None,
        "high": None,
        "best": sorted(verdict.leaders),
        "pairs": [],
        "seconds": {name: verdict.seconds[name] for name in verdict.race.names},
    }
    others = [other for other in points if other["train_rows"] != train_rows]
    return sorted([*others, point], key=lambda one: one["train_rows"])


def _beaten_in_final(
    verdict: Verdict, tested: Sequence[CurvePoint], design_rows: int | None, train_rows: int
) -> SizeChange | None:
    """The final's leader against the design's, if it is shown to beat it."""
    race, sign = verdict.race, verdict.race.scores.sign
    design = next((point for point in tested if point["train_rows"] == design_rows), None)
    if design is None or design["train_rows"] >= train_rows:
        return None
    loser = max(design["means"], key=lambda name: (sign * design["means"][name], name == race.leader))
    if loser not in verdict.rivals or loser in verdict.within_margin or loser in verdict.leaders:
        return None
    gap, low, high, _ = verdict.lead(race.leader, loser)
    low, high = sorted((sign * low, sign * high))
    return SizeChange(
        shown=True, train_rows=train_rows, winner=race.leader, loser=loser, diff=sign * gap, low=low, high=high
    )


def _beaten_on_larger_blocks(verdict: Verdict, tested: Sequence[CurvePoint], train_rows: int) -> SizeChange | None:
    """An algorithm that is shown to beat the recommended one on blocks larger than a final that was set small."""
    if not tested or (largest := tested[-1])["train_rows"] <= train_rows:
        return None
    for name in largest["best"] or ():
        if (pair := pair_at(largest, name, verdict.recommended)) and pair["status"] == "better":
            return SizeChange(
                shown=True, train_rows=largest["train_rows"], winner=name, loser=verdict.recommended,
                diff=pair["diff"], low=pair["low"], high=pair["high"],
            )  # fmt: skip
    return None


def _size_notices(
    change: SizeChange | None, tested: Sequence[CurvePoint], design_rows: int | None, train_rows: int
) -> list[Notice]:
    if change is None:
        return []
    if change["train_rows"] != train_rows:
        message = (
            f"At the final's {train_rows:,} training rows {change['loser']!r} is the pick, but at "
            f"{change['train_rows']:,} {change['winner']!r} is shown to beat it. Raise final.train_rows."
        )
        return [Notice(Code.RANKING_CHANGES_WITH_SIZE, message)]
    design = next(point for point in tested if point["train_rows"] == design_rows)
    pair = pair_at(design, change["loser"], change["winner"])
    remedy = "The verdict is from the larger size; the tables of the blocks are not."
    return [reversal_notice(change, design["train_rows"], bool(pair and pair["status"] == "better"), remedy)]


def _why_too_few_units(scores: FoldScores) -> str | None:
    """Why the test rows can prove nothing, if they cannot."""
    size = scores.size
    if size.is_too_small:
        rows = f"The {size.rows:,} test rows" if len(size.strata) == 1 else "The test rows of one class"
        stratum = min(size.strata, key=lambda one: one.effective_count)
        cause = f": one group or row holds {stratum.largest / stratum.total:.0%} of their weight" * (stratum.count > 1)
        return (
            f"{rows} are worth only {size.effective_units:.1f} independent units{cause}. "
            f"It takes more than {TOO_FEW_UNITS} to show a gap. Add more groups or rows, or cap the largest."
        )
    if scores.in_time and too_few_periods(scores.shares):
        largest = max(fold.size.rows for fold in scores.errors) / size.rows
        return (
            f"The {scores.folds} periods are worth only {effective_folds(scores.shares):.1f} independent units: one "
            f"holds {largest:.0%} of the test rows. That cannot show how a gap varies over time. Use a finer time "
            "column, or add rows from other times."
        )
    return None


def verdict_notices(verdict: Verdict, remedy: str) -> list[Notice]:
    """Warn of too few units, of no lead over the baseline, or of a margin that is wider than that lead."""
    race, pick = verdict.race, verdict.recommended
    if reason := _why_too_few_units(race.scores):
        return [Notice(Code.FEW_UNITS, reason)]
    if (lead := race.lead_over_baseline(pick)) is None:
        return []
    best = race.lead_over_baseline(race.leader) or lead
    return [
        *([] if lead.low > 0 else [diagnostics.baseline_notice(pick, lead.gap, remedy)]),
        *diagnostics.margin_notices(race.rules.margin, best.gap, diagnostics.LEAD_OVER_BASELINE),
    ]
