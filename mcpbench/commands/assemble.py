"""Putting a summary together. Every kind of job does so here."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from mcpbench.notices import ABOUT_BLOCKS, Notice
from mcpbench.stats.scores import Rules
from mcpbench.summary import DesignSection, NoticeEntry, Summary, empty_summary
from mcpbench.versions import versions

if TYPE_CHECKING:
    from mcpbench.stats.conclude import Conclusion
    from mcpbench.stats.conclude_final import FinalConclusion


def assemble(
    metric: str,
    rules: Rules,
    design: DesignSection,
    conclusion: "Conclusion | None",
    notices: Sequence[Notice],
    *,
    title: str,
    command: str | None,
    final: "FinalConclusion | None" = None,
) -> Summary:
    """The summary of a job that has just finished. Its warnings are the conclusions' and then these."""
    summary = empty_summary(metric, rules, design)
    if conclusion:
        summary = with_conclusion(summary, conclusion)
    own = conclusion.notices if conclusion else []
    if final:
        summary = _with_final(summary, final)
        own = [*final.notices, *(notice for notice in own if notice.code in ABOUT_BLOCKS)]
    summary["warnings"] = entries([*own, *notices])
    if len(summary["details"]["curve"]) < 2:
        summary["details"]["curve"] = []
    details = summary["details"]
    details["title"], details["command"], details["versions"] = title, command, versions()
    details["finished"] = datetime.now(UTC).isoformat(timespec="milliseconds")
    return summary


def entries(notices: Sequence[Notice]) -> list[NoticeEntry]:
    """Notices as a summary holds them."""
    return [
        NoticeEntry(code=code.value, message=message, mild=True)
        if mild
        else NoticeEntry(code=code.value, message=message)
        for code, message, mild, _ in notices
    ]


def with_conclusion(summary: Summary, conclusion: "Conclusion") -> Summary:
    return {
        **summary,
        "means": conclusion.means,
        "baseline": conclusion.baseline,
        "best": conclusion.best,
        "recommended": conclusion.recommended,
        "recommendation": conclusion.recommendation,
        "gate": conclusion.gate,
        "pairs": conclusion.pairs,
        "anova": conclusion.anova,
        "whole_model": conclusion.whole_model,
        "variance_components": conclusion.variance_components,
        "factorial": conclusion.factorial,
        "tukey": conclusion.tukey,
        "letters": conclusion.letters,
        "assumptions": conclusion.assumptions,
        "details": {
            **summary["details"],
            "leaderboard": conclusion.leaderboard,
            "curve": conclusion.curve,
            "size_change": conclusion.size_change,
            "selection": conclusion.selection,
            "disagreements": conclusion.disagreements,
            "advice": conclusion.advice,
            "trend": conclusion.trend,
        },
    }


def _with_final(summary: Summary, final: "FinalConclusion") -> Summary:
    """The final takes over all that decides. It has used the table, so there is no larger run to advise."""
    return {
        **summary,
        "final": final.final,
        "recommended": final.recommended,
        "recommendation": final.recommendation,
        "gate": final.gate,
        "details": {
            **summary["details"],
            "final": final.details,
            "curve": final.curve,
            "size_change": final.size_change,
            "trend": final.trend,
            "over_time": final.over_time,
            "advice": None,
        },
    }
