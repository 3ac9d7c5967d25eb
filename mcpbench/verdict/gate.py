"""The gate: whether the champion keeps its place or, if a challenger is named, whether that one is promoted."""

import math

from scipy import special

from mcpbench.notices import Code
from mcpbench.stats.intervals.folds import Interval
from mcpbench.stats.rules import Rules
from mcpbench.summary import Gate, Promotion, PromotionResult
from mcpbench.verdict.evidence import Evidence
from mcpbench.verdict.reasons import is_strong_leak

_MOST_GROWTH = 1000  # beyond this many times the rows, the observed gap is too uncertain to plan on


def decide_gate(evidence: Evidence, rules: Rules) -> Gate | None:
    """Return the gate, if there is a champion.

    By itself it fails if the champion has no score, or if another is shown to lead it by more than the margin. With a
    challenger it fails unless that one is promoted.
    """
    champion = rules.champion
    if champion is None:
        return None
    has_score = champion in evidence.means and not evidence.final_failed
    others = sorted(name for name in evidence.means if has_score and name != champion)
    margin = rules.margin or 0
    beaten_by = [name for name in others if evidence.lead(name, champion).low > margin]
    if rules.runs > 1:
        beaten_by = [
            name for name in beaten_by if _lead(evidence, name, champion, len(others) * rules.runs).low > margin
        ]
    gate = Gate(
        champion=champion, passed=has_score and not beaten_by, beaten_by=beaten_by, train_rows=evidence.train_rows
    )
    if rules.runs > 1:
        gate["runs"] = rules.runs
    if rules.challenger is not None:
        gate["promotion"] = _promotion(evidence, rules, rules.challenger, champion)
        gate["passed"] = gate["promotion"]["result"] == "promoted"
    return gate


def _lead(evidence: Evidence, a: str, b: str, claims: int) -> Interval:
    assert evidence.shared_lead is not None
    return evidence.shared_lead(a, b, claims)


def _promotion(evidence: Evidence, rules: Rules, challenger: str, champion: str) -> Promotion:
    """Judge the challenger. The pair was named beforehand, so no alpha is spent on the other algorithms."""
    promotion = Promotion(
        challenger=challenger, require=rules.require, result="no_score", gap=None, low=None, high=None,
        test_rows=evidence.test_rows, rows_needed=None, worse_in=_worse_segments(evidence, rules),
    )  # fmt: skip
    failed_later = any(challenger in size.failed for size in evidence.larger_sizes)
    if evidence.final_failed or failed_later or not {challenger, champion} <= evidence.means.keys():
        return promotion
    lead = _lead(evidence, challenger, champion, rules.runs)
    promotion["gap"], promotion["low"], promotion["high"], _ = lead
    needed = (rules.margin or 0) * (1 if rules.require == "better" else -1)
    if lead.high < needed:
        promotion["result"] = "lost"
    elif objection := _objection(evidence, rules, challenger, champion, lead):
        promotion["result"] = objection
    elif lead.low > needed:
        promotion["result"] = "promoted"
    else:
        complete = _lead(evidence.on_complete_rows or evidence, challenger, champion, rules.runs).gap
        if (lead.gap - needed) * (complete - needed) < 0:  # no number of rows would bring the two together
            promotion["result"] = "missing_predictions"
        else:
            nearer = lead._replace(gap=min(lead.gap, complete, key=lambda gap: abs(gap - needed)))
            promotion["result"] = "undecided"
            promotion["rows_needed"] = _rows_to_settle(nearer, needed, evidence.test_rows, rules)
    return promotion


def _worse_segments(evidence: Evidence, rules: Rules) -> list[list[str]]:
    """Return the segments in which the challenger is shown to be worse: with `no-worse`, by more than the margin."""
    return [
        [row["column"], row["segment"]]
        for row in evidence.segments or ()
        if row["warned"] or (rules.require == "better" and row["status"] == "worse")
    ]


def _objection(
    evidence: Evidence, rules: Rules, challenger: str, champion: str, lead: Interval
) -> PromotionResult | None:
    """Return what would stop the promotion even if the lead were enough, if anything would."""
    if any(is_strong_leak(warning, challenger) for warning in evidence.warnings):
        return "possible_leak"
    if _worse_segments(evidence, rules):
        return "worse_in_segment"
    if evidence.segments is None or any(warning.code == Code.PROFILE_FAILED for warning in evidence.warnings):
        return "check_failed"
    may_lose = (rules.margin or 0) * (rules.require == "no-worse")
    larger = [size.means for size in evidence.larger_sizes if {challenger, champion} <= size.means.keys()]
    if larger and rules.sign * (larger[-1][champion] - larger[-1][challenger]) > may_lose:
        return "behind_at_larger_size"
    if may_lose and evidence.baseline is not None and evidence.beats_baseline is not None:
        # A margin in the wrong units would let a useless model through, so the champion's own worth limits the loss.
        worth = rules.sign * (evidence.means[champion] - evidence.baseline)
        loses_much = lead.low < -worth / 2 if evidence.beats_baseline(champion) else lead.high < 0
        if may_lose > worth and loses_much:
            return "large_margin"
    return None


def _rows_to_settle(lead: Interval, needed: float, test_rows: int | None, rules: Rules) -> int | None:
    """Estimate the test rows that would put the interval on one side of `needed`, if the true gap is the one seen.

    The width falls with the root of the rows. Return None if the interval is unbounded, or the gap is about `needed`.
    """
    reach = lead.gap - lead.low if lead.gap > needed else lead.high - lead.gap
    distance = abs(lead.gap - needed)
    for_power = 1 + special.ndtri(rules.power) / -special.ndtri(rules.alpha / rules.runs / 2)
    if not test_rows or not 0 < for_power * reach < math.sqrt(_MOST_GROWTH) * distance:
        return None
    return round(float(f"{test_rows * (for_power * reach / distance) ** 2:.2g}"))
