"""Sentences for a verdict whose training size is well under the size of the table."""

from collections.abc import Mapping

from mcpbench.report.design_facts import DesignFacts
from mcpbench.report.numbers import Scale
from mcpbench.report.sentences import name
from mcpbench.report.verdict.terms import unit_noun
from mcpbench.report.verdict.tuning import budget_plan
from mcpbench.summary import Summary

WELL_UNDER = 0.6  # of the table's rows


def size_limits(summary: Summary) -> str | None:
    """Describe the share of the table used for training, whether the gap was still moving, and how to train on more."""
    data = summary["details"]["data"]
    rows = summary["verdict"]["train_rows"]
    if not data or not rows or not summary["means"]:
        return None
    available, whole = (
        (own["train_rows"], "those outside the test rows") if (own := data.get("test")) else (data["rows"], "the table")
    )
    if rows >= WELL_UNDER * available:
        return None
    percent = 100 * rows / available
    share = f"{percent:.0f}" if percent >= 1 else f"{percent:.1g}"
    size = f"This is for {rows:,} training rows, {share}% of {whole}."
    return " ".join([size, *([_trend(summary)] if len(summary["means"]) > 1 else []), _remedy(summary, rows)])


def is_catching_up(summary: Summary) -> bool:
    """Return whether a rival is shown to gain on the recommended algorithm as the training size grows."""
    trend = summary["details"]["trend"]
    return trend is not None and trend["moving"] == "shrinking"


def _trend(summary: Summary) -> str:
    if not (trend := summary["details"]["trend"]):
        return "Whether the gap was still moving with size was not measured."
    scale = Scale.of(summary)
    lead = f"the lead of {name(summary['recommended'])} over {name(trend['rival'])}"
    since = f"since {trend['from_rows']:,} rows"
    if trend["moving"] is None:
        return f"The gap was not shown to be moving: {since}, no change shows in {lead}."
    verb = "grew" if trend["moving"] == "growing" else "shrank"
    change = f"from {scale.bare(trend['from_gap'])} to {scale.gap(trend['to_gap'])}"
    return f"The gap was still moving: {since}, {lead} {verb} {change}."


def _remedy(summary: Summary, rows: int) -> str:
    """Return advice that names the setting that limited the training size."""
    given = summary["details"]["config"].get("final")
    settings = given if isinstance(given, Mapping) else {}
    if not summary["final"]:
        return "The final, at full size, gave no result." if settings else "To decide at full size, set final: true."
    if budget_plan(summary).get("train_rows"):
        return "To train on more, raise the budget."
    cap = DesignFacts.of(summary).max_pooled_rows
    if settings.get("window"):
        return "To train on more, widen final.window."
    if settings.get("train_rows") or (cap and rows >= 0.9 * cap):
        return "To train on more, raise final.train_rows."
    return f"To train on more, use more final.{unit_noun(summary)}s."
