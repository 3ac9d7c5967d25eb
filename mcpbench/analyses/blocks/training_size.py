"""The summary's learning curve, and whether the leader or its lead changes as the training size grows."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from mcpbench.notices import Code, Notice
from mcpbench.stats.comparison import BlockComparison, LearningCurve
from mcpbench.stats.intervals.blocks import mean_intervals
from mcpbench.stats.intervals.folds import critical_value
from mcpbench.stats.race import Race
from mcpbench.stats.scores import Scores, ignore_overflow
from mcpbench.summary import CurvePoint, SizeChange, Summary, Trend, Verdict
from mcpbench.utils.strict_json import strict
from mcpbench.verdict.evidence import Evidence


class LeadEstimate(NamedTuple):
    """A lead, and half the width of its unadjusted interval."""

    lead: float
    half_width: float


@ignore_overflow
def add_learning_curve(
    summary: Summary, curve: LearningCurve, final: Race | None, steps: Sequence[Verdict] = ()
) -> None:
    """Fill in the curve and the trend. A final is on the curve, unless it is a backtest with other test rows.

    `steps` are the verdicts at the final's smaller sizes.
    """
    verdict = summary["verdict"]
    details = summary["details"]
    points = {scores.train_rows: _block_point(curve, scores) for scores in curve.sizes}
    if not (final and final.scores.in_time):
        if final:
            points |= {size["train_rows"]: _final_point(size, final.rules.alpha) for size in (*steps, verdict)}
        details["trend"] = strict(_trend(verdict, curve, final))
    if len(points) > 1:
        details["curve"] = strict(sorted(points.values(), key=lambda point: point["train_rows"]))


def _block_point(curve: LearningCurve, scores: Scores) -> CurvePoint:
    test = curve.tests.get(scores)
    sets = scores.values.shape[1]
    low = high = None
    if sets > 1:
        ends = mean_intervals(scores, curve.design.rules)
        low, high = (dict(zip(scores.names, end.tolist(), strict=True)) for end in ends)
    return {
        "train_rows": scores.train_rows or 0,
        "sets": sets,
        "tested": test is not None,
        "alpha": test.rules.alpha if test else None,
        "means": scores.means,
        "low": low,
        "high": high,
        "best": test.best if test else None,
        "pairs": test.pairs if test else None,
        "seconds": dict(scores.seconds or {}),
    }


def _final_point(verdict: Verdict, alpha: float) -> CurvePoint:
    return {
        "train_rows": verdict["train_rows"] or 0,
        "sets": verdict["test_sets"],
        "tested": True,
        "alpha": alpha,
        "means": verdict["means"],
        "low": None,
        "high": None,
        "best": verdict["best"],
        "pairs": [],
        "seconds": {row["algorithm"]: row["seconds"] for row in verdict["leaderboard"] if row["seconds"] is not None},
    }


def _trend(verdict: Verdict, curve: LearningCurve, final: Race | None) -> Trend | None:
    """Compare the recommended algorithm's leads at the size that decided with those at the tested size below.

    Return the nearest rival that is shown to be catching up, or else the nearest.
    """
    recommended = verdict["recommended"]
    alpha = curve.design.rules.alpha
    smaller = [size for size in curve.tested if (size.scores.train_rows or 0) < (verdict["train_rows"] or 0)]
    if not smaller or recommended is None:
        return None
    now = _leads_in_final(final, recommended) if final else _leads_on_blocks(curve.largest_tested, recommended, alpha)
    trends: list[Trend] = []
    for rival, before in _leads_on_blocks(smaller[-1], recommended, alpha).items():
        if rival in now:
            change = now[rival].lead - before.lead
            is_shown = abs(change) > math.hypot(before.half_width, now[rival].half_width)
            trends.append(
                Trend(
                    rival=rival,
                    from_rows=smaller[-1].scores.train_rows or 0,
                    from_gap=before.lead,
                    to_gap=now[rival].lead,
                    moving=None if not is_shown else "growing" if change > 0 else "shrinking",
                )
            )
    return min(trends, key=lambda trend: (trend["moving"] != "shrinking", trend["to_gap"]), default=None)


def _leads_on_blocks(size: BlockComparison, name: str, alpha: float) -> dict[str, LeadEstimate]:
    critical = critical_value(size.scores.values.shape[1] - 1, alpha)
    pairs = [size.pair(name, rival) for rival in size.scores.names if rival != name and size.has(name)]
    return {pair["b"]: LeadEstimate(size.rules.sign * pair["diff"], critical * (pair["se"] or 0)) for pair in pairs}


def _leads_in_final(final: Race, name: str) -> dict[str, LeadEstimate]:
    leads = {rival: final.lead(name, rival, among=1) for rival in final.names if rival != name}
    return {
        rival: LeadEstimate(lead.gap, max(lead.high - lead.gap, lead.gap - lead.low)) for rival, lead in leads.items()
    }


def size_change(verdict: Verdict, evidence: Evidence, curve: LearningCurve) -> SizeChange | None:
    """Return a larger size at which the recommended algorithm, or else the design's leader, is shown to be beaten."""
    for reason in verdict["reasons"]:
        for size in curve.tested if reason["code"] == "behind_at_larger_size" else ():
            if size.scores.train_rows == reason["train_rows"] and verdict["recommended"]:
                pair = size.pair(reason["algorithms"][0], verdict["recommended"])
                if pair["status"] == "better":
                    return _change(reason["train_rows"], pair["a"], pair["b"], pair["diff"], pair["low"], pair["high"])

    design = curve.design
    sign = design.rules.sign
    means = design.scores.means
    leader = verdict["leaderboard"][0]["algorithm"]
    loser = max(means, key=lambda name: (sign * means[name], name == leader))
    winner = next((row["beaten_by"] for row in verdict["leaderboard"] if row["algorithm"] == loser), None)
    if winner is None or (design.scores.train_rows or 0) >= (verdict["train_rows"] or 0):
        return None
    lead = evidence.lead(winner, loser)
    return _change(verdict["train_rows"], winner, loser, sign * lead.gap, *sorted((sign * lead.low, sign * lead.high)))


def _change(train_rows: int | None, winner: str, loser: str, diff: float, low: float, high: float) -> SizeChange:
    return strict(SizeChange(train_rows=train_rows, winner=winner, loser=loser, diff=diff, low=low, high=high))


def size_change_warnings(change: SizeChange | None, verdict: Verdict, design: BlockComparison) -> Iterator[Notice]:
    """Yield the warning that the ranking changes with the training size, if it does."""
    if change is None:
        return
    winner = change["winner"]
    loser = change["loser"]
    if change["train_rows"] != verdict["train_rows"]:
        message = (
            f"At {verdict['train_rows']:,} training rows, which decide, {loser!r} is recommended, but at "
            f"{change['train_rows']:,} {winner!r} is shown to beat it. Raise final.train_rows."
        )
    else:
        was_shown = design.has(winner) and loser in design.winners_over(winner)
        lead = f"beats {winner!r}" if was_shown else f"has the best mean, though it is not shown to beat {winner!r}"
        message = (
            f"At {design.scores.train_rows:,} training rows {loser!r} {lead}. At {change['train_rows']:,} rows "
            f"{winner!r} is shown to beat it. The verdict is from the larger size; the tables of the blocks are not."
        )
    yield Notice(Code.RANKING_CHANGES_WITH_SIZE, message)
