"""The part of a summary that `run`, `compare` and `analyze` share."""

from collections.abc import Iterable
from datetime import UTC, datetime

from mcpbench.notices import Code, Notice
from mcpbench.stats.rules import Rules
from mcpbench.summary import DesignSection, Summary, Verdict
from mcpbench.verdict.reasons import is_strong_leak, warnings_for_reasons
from mcpbench.verdict.summaries import new_summary, warning_entries
from mcpbench.versions import versions


def assemble(
    metric: str,
    design: DesignSection,
    rules: Rules,
    verdict: Verdict,
    warnings: Iterable[Notice],
    *,
    remedy: str = "",
    title: str = "",
    command: str | None = None,
) -> Summary:
    """Return the summary of a command that has just finished, with its warnings sorted, the most serious first.

    `remedy` is what to try if no algorithm beats the baseline.
    """
    summary = new_summary(metric, design, rules, verdict)
    marked = [
        warning._replace(mild=not is_strong_leak(warning, verdict["recommended"]))
        if warning.code == Code.POSSIBLE_LEAK
        else warning
        for warning in (*warnings_for_reasons(verdict, rules, remedy), *warnings)
    ]
    summary["warnings"] = warning_entries(sorted(marked, key=lambda warning: list(Code).index(warning.code)))
    details = summary["details"]
    details["title"] = title
    details["command"] = command
    details["versions"] = versions()
    details["finished"] = datetime.now(UTC).isoformat(timespec="milliseconds")
    return summary
