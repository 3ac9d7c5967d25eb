"""The verdict in plain words: what to ship, why, how sure we are, and what undermines it."""

from collections.abc import Mapping
from dataclasses import dataclass

from mcpbench.report.numbers import Scale
from mcpbench.report.sentences import plain
from mcpbench.report.standings import Standings, deciding
from mcpbench.report.verdict.assurance import assurance
from mcpbench.report.verdict.block_case import BlockCase, FoldCase
from mcpbench.report.verdict.case import Case, Tone
from mcpbench.report.verdict.cautions import cautions
from mcpbench.report.verdict.dataset_case import DatasetCase
from mcpbench.report.verdict.final_case import FinalCase, ModelCase
from mcpbench.report.verdict.training_size import is_catching_up, size_limits
from mcpbench.summary import Summary, completed


@dataclass(frozen=True)
class Verdict:
    """The verdict's sentences, with their names still marked; see `sentences.name`."""

    tone: Tone
    headline: str
    cautions: list[str]
    reasons: list[str]
    assurance: list[str]  # how sure we are


def verdict(stored: Mapping[str, object]) -> list[str]:
    """The verdict as plain sentences: the lead, then whatever undermines it, then the reasons and how sure we are."""
    found = compose(completed(stored))
    return [plain(line) for line in (found.headline, *found.cautions, *found.reasons, *found.assurance)]


def compose(summary: Summary) -> Verdict:
    """Word the verdict on a summary."""
    standings, against = deciding(summary), list(cautions(summary))
    if not standings.means:
        return Verdict("stop", "No algorithm finished, so there is nothing to compare or ship.", against, [], [])
    case = _case(summary, standings)
    against += case.doubts()
    reasons = list(case.reasons())
    if limits := size_limits(summary, standings):
        (against if is_catching_up(summary) else reasons).append(limits)
    return Verdict(case.tone, case.headline(), against, reasons, list(assurance(summary, standings)))


def _case(summary: Summary, standings: Standings) -> Case:
    pick, scale = summary["recommended"] or standings.ranked[0], Scale.of(summary)
    if final := summary["details"]["final"]:
        return (ModelCase if summary["details"]["models"] else FinalCase)(summary, scale, standings, pick, final)
    if datasets := summary["details"]["datasets"]:
        return DatasetCase(summary, scale, standings, pick, datasets)
    if (reading := summary["details"]["reading"]) and reading["kind"] == "folds":
        return FoldCase(summary, scale, standings, pick)
    return BlockCase(summary, scale, standings, pick)
