"""The first screen of report.html: the verdict, a figure and the leaderboard."""

from dataclasses import dataclass

from markupsafe import Markup

from mcpbench.notices import Code
from mcpbench.report.figures.charts import Charts
from mcpbench.report.figures.rank_diagram import rank_diagram
from mcpbench.report.numbers import Scale
from mcpbench.report.profit import shown_metric
from mcpbench.report.sections.blocks import opens_with_curves
from mcpbench.report.sections.pairs import Forest, Gap, forest
from mcpbench.report.standings import Standings, at_deciding_size, leaders_lead, scored_rows
from mcpbench.report.verdict.compose import VerdictText, compose
from mcpbench.report.verdict.leaderboard import LeaderboardText, leaderboard_text
from mcpbench.report.warnings import beside_the_verdict
from mcpbench.summary import Summary
from mcpbench.task import Task

_FAR = 5  # a gap is far behind at this multiple of the close gaps' highest upper bound


@dataclass(frozen=True)
class FirstScreen:
    """The part of the page that a reader sees before scrolling."""

    verdict: VerdictText
    figure: Markup | None
    board: LeaderboardText | None
    plot: Forest  # the axis on which the board's gaps are drawn
    baseline: float | None
    baseline_description: str
    aside: frozenset[Code]  # the warnings that are only listed further down


def first_screen(summary: Summary, charts: Charts) -> FirstScreen:
    standings = at_deciding_size(summary)
    return FirstScreen(
        verdict=compose(summary),
        figure=_figure(summary, standings, charts),
        board=leaderboard_text(summary),
        plot=_plot(summary, standings),
        baseline=summary["verdict"]["baseline"],
        baseline_description=_baseline_description(summary),
        aside=beside_the_verdict(summary),
    )


def _figure(summary: Summary, standings: Standings, charts: Charts) -> Markup | None:
    if across := summary["across_datasets"]:
        return rank_diagram(summary, across)
    return (charts.curves() if opens_with_curves(summary) else None) or charts.cost(standings)


def _plot(summary: Summary, standings: Standings) -> Forest:
    """Return an axis for the gaps to the leader. Gaps far behind are left off it, so that close ones stay readable."""
    gaps = [Gap(standings.ranked[0], row["algorithm"], leaders_lead(row)) for row in scored_rows(summary)[1:]]
    if summary["across_datasets"]:  # the margin is not in ranks
        return forest(gaps, {**summary, "margin": None}, Scale.of(summary))
    close = [gap for gap in gaps if gap is gaps[0] or gap.lead.status != "better"]
    reach = max((gap.lead.high or 0 for gap in close), default=0)
    far = [gap.second for gap in gaps if (gap.lead.low or 0) > _FAR * reach > 0]
    return forest(gaps, summary, Scale.of(summary), [*far, *standings.far_behind()])


def _baseline_description(summary: Summary) -> str:
    metric = shown_metric(summary["metric"], summary["higher_is_better"])
    data = summary["details"]["data"]
    if data and not Task(data["task"]).has_classes:
        if "exposure" in data:
            return "one rate times the exposure"
        if metric.needs == "model":
            return "the best constant for the scorer"
        if metric.quantile is not None:
            return f"always the target's {metric.quantile:g} quantile"
        return f"always the target's {'mean' if metric.baseline_quantile is None else 'median'}"
    if metric.baseline == "cheapest":
        return f"always the {'most profitable' if metric.higher_is_better else 'cheapest'} class"
    if metric.top_share:
        return "rows picked at random"
    if data and metric.needs == "model":
        return "the best constant for the scorer"
    if metric.baseline == "prior" and metric.needs == "predictions":
        return "always the majority class"
    return "ignores the features"
