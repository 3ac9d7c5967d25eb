"""Starting a summary from a verdict. The analyses then fill in their own keys."""

from collections.abc import Iterable
from typing import cast

from mcpbench.notices import Notice
from mcpbench.stats.results import Status
from mcpbench.stats.rules import Rules
from mcpbench.summary import (
    FORMAT,
    UNSCORED,
    DesignSection,
    Final,
    FinalGap,
    NoticeEntry,
    Recommendation,
    Summary,
    Verdict,
)


def new_summary(metric: str, design: DesignSection, rules: Rules, verdict: Verdict) -> Summary:
    """Return a summary with the verdict and its copies, and every other key empty."""
    return {
        "format": FORMAT,
        "metric": metric,
        "higher_is_better": rules.higher_is_better,
        "alpha": rules.alpha,
        "margin": rules.margin,
        "comparison": rules.comparison,
        "design": design,
        "verdict": verdict,
        "split": None,
        "random_split": None,
        "means": dict(verdict["means"]),
        "baseline": verdict["baseline"],
        "best": list(verdict["best"]),
        "recommended": verdict["recommended"],
        "recommendation": _recommendation(verdict),
        "reserved": None,
        "gate": verdict["gate"],
        "failed": {},
        "warnings": [],
        "blocks": {"means": {}, "best": [], "intervals": []},
        "pairs": [],
        "anova": [],
        "whole_model": None,
        "variance_components": {},
        "factorial": None,
        "tukey": [],
        "letters": {},
        "assumptions": {},
        "final": _final(verdict),
        "across_datasets": None,
        "minimal_features": {},
        "calibration": None,
        "deciles": None,
        "tuning": {},
        "grids": [],
        "details": {
            "curve": [],
            "size_change": None,
            "selection": [],
            "disagreements": [],
            "advice": None,
            "trend": None,
            "over_time": None,
            "segments": [],
            "search": None,
            "models": None,
            "reading": None,
            "datasets": None,
            "title": "",
            "started": None,
            "finished": "",
            "data": None,
            "plan": [],
            "seed": None,
            "command": None,
            "config": {},
            "versions": {},
            "times": {},
            "metrics": {},
            "gaps": [],
            "feature_tests": {},
            "feature_failures": {},
            "minimal_features": {},
            "selected": {},
            "history": [],
        },
    }


def warning_entries(warnings: Iterable[Notice]) -> list[NoticeEntry]:
    """Return warnings in the form in which a summary holds them."""
    entries = []
    for warning in warnings:
        entries.append(NoticeEntry(code=warning.code.value, message=warning.text))
        if warning.mild:
            entries[-1]["mild"] = True
        if warning.advice:
            entries[-1] |= {"columns": list(warning.columns), "advice": warning.advice}
    return entries


def _recommendation(verdict: Verdict) -> Recommendation | None:
    if verdict["rule"] is None:
        return None
    return {
        "proven": verdict["proven"],
        "rule": verdict["rule"],
        "train_rows": verdict["train_rows"],
        "within_margin": verdict["within_margin"],
    }


def _final(verdict: Verdict) -> Final | None:
    if verdict["basis"] not in ("final", "models"):
        return None
    leader, *others = verdict["leaderboard"]
    gaps = [
        FinalGap(
            algorithm=row["algorithm"],
            folds=row["test_sets"],
            gap=row["gap"],
            low=row["low"],
            high=row["high"],
            status=cast(Status, row["status"]),
        )
        for row in others
        if row["status"] not in UNSCORED
    ]
    return {
        "train_rows": verdict["train_rows"],
        "folds": verdict["test_sets"],
        "leader": leader["algorithm"],
        "means": dict(verdict["means"]),
        "gaps": gaps,
    }
