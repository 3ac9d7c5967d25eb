"""The first screen of report.html: the verdict, a figure and the leaderboard."""

from dataclasses import dataclass

from markupsafe import Markup

from mcpbench.notices import Code
from mcpbench.report.figures.rank_diagram import rank_diagram
from mcpbench.report.numbers import Scale
from mcpbench.report.sections.pairs import Forest, Gap, forest
from mcpbench.report.standings import Standings, at_deciding_size, leaders_lead, scored_rows
from mcpbench.report.verdict.compose import VerdictText, compose
from mcpbench.report.verdict.leaderboard import LeaderboardText, leaderboard_text
from mcpbench.report.verdict.score import baseline_description
from mcpbench.report.warnings import beside_the_verdict
from mcpbench.summary import Summary

_MOST_BARS = 6
_LEAST_BAR = 0.005  # a smaller share would be shown as 0%
_FAR = 5  # a gap is far behind at this multiple of the close gaps' highest upper bound


@dataclass(frozen=True)
class FirstScreen:
    """The part of the page that a reader sees before scrolling."""

    verdict: VerdictText
    tone: str  # proven, unproven or stop, which gives the colour
    rank_diagram: Markup | None
    importance: list[tuple[str, float]]
    board: LeaderboardText | None
    plot: Forest  # the axis on which the board's gaps are drawn
    baseline: float | None
    baseline_description: str
    aside: frozenset[Code]  # the warnings that are only listed further down


def first_screen(summary: Summary) -> FirstScreen:
    standings = at_deciding_size(summary)
    shares = summary["details"].get("importance", {})
    return FirstScreen(
        verdict=compose(summary),
        tone=_tone(summary),
        rank_diagram=rank_diagram(summary, across) if (across := summary["across_datasets"]) else None,
        importance=[bar for bar in shares.items() if bar[1] >= _LEAST_BAR][:_MOST_BARS],
        board=leaderboard_text(summary),
        plot=_plot(summary, standings),
        baseline=summary["verdict"]["baseline"],
        baseline_description=baseline_description(summary) or "ignores the features",
        aside=beside_the_verdict(summary),
    )


def _tone(summary: Summary) -> str:
    if (gate := summary["gate"]) and "promotion" in gate:
        return "proven" if gate["passed"] else "stop"
    return {"ship": "proven", "too_close": "unproven", "depends": "unproven"}.get(summary["verdict"]["outcome"], "stop")


def _plot(summary: Summary, standings: Standings) -> Forest:
    """Return an axis for the gaps to the leader. Gaps far behind are left off it, so that close ones stay readable."""
    gaps = [Gap(standings.ranked[0], row["algorithm"], leaders_lead(row)) for row in scored_rows(summary)[1:]]
    if summary["across_datasets"]:  # the margin is not in ranks
        return forest(gaps, {**summary, "margin": None}, Scale.of(summary))
    close = [gap for gap in gaps if gap is gaps[0] or gap.lead.status != "better"]
    reach = max((gap.lead.high or 0 for gap in close), default=0)
    far = [gap.second for gap in gaps if (gap.lead.low or 0) > _FAR * reach > 0]
    return forest(gaps, summary, Scale.of(summary), [*far, *standings.far_behind()])
