"""The verdict in plain words: what to ship, what undermines it, why, and how sure we are."""

from dataclasses import dataclass

from mcpbench.report.sentences import plain
from mcpbench.report.verdict.assurance import assurance
from mcpbench.report.verdict.cautions import cautions
from mcpbench.report.verdict.findings import findings
from mcpbench.report.verdict.headline import headline
from mcpbench.report.verdict.training_size import is_catching_up, left_behind, size_limits
from mcpbench.report.verdict.tuning import tuning_cautions
from mcpbench.summary import Outcome, Summary


@dataclass(frozen=True)
class VerdictText:
    """The verdict's sentences, with users' names still marked; see `sentences.name`."""

    outcome: Outcome
    headline: str
    cautions: list[str]
    findings: list[str]
    assurance: list[str]  # how sure we are


def compose(summary: Summary) -> VerdictText:
    """Put a summary's verdict into words."""
    against = [*cautions(summary), *tuning_cautions(summary)]
    support = [*findings(summary), *left_behind(summary)]
    if limits := size_limits(summary):
        (against if is_catching_up(summary) else support).append(limits)
    return VerdictText(summary["verdict"]["outcome"], headline(summary), against, support, list(assurance(summary)))


def verdict_lines(summary: Summary) -> list[str]:
    """Return the verdict as plain sentences, the headline first."""
    text = compose(summary)
    return [plain(line) for line in (text.headline, *text.cautions, *text.findings, *text.assurance)]
