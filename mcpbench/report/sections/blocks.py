"""The sections of report.html on the disjoint blocks: means, pairs, sizes, scores and the papers' tables."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from markupsafe import Markup

from mcpbench.report.design_facts import DesignFacts
from mcpbench.report.figures.bars import Axis
from mcpbench.report.figures.charts import Charts
from mcpbench.report.numbers import Scale
from mcpbench.report.sections.pairs import Pairs, pairs_at
from mcpbench.report.sections.setting import sampling_error
from mcpbench.report.standings import Standings, at_deciding_size, at_design_size, block_standings, in_order
from mcpbench.report.verdict.score_reading import extent
from mcpbench.report.verdict.terms import backtest_periods
from mcpbench.stats.results import AnovaRow, Assumptions, BlockedAssumptions, NoAssumptions, TukeyRow, WholeModel
from mcpbench.summary import CurveGap, CurvePoint, Disagreement, Final, Summary

if TYPE_CHECKING:
    from pandas import DataFrame


class Means(NamedTuple):
    """Each algorithm's mean at one size, with its own interval."""

    standings: Standings
    axis: Axis


def means_section(summary: Summary) -> list[Means]:
    return [Means(size, _axis(size)) for size in block_standings(summary)]


def _axis(standings: Standings) -> Axis:
    near = standings.ranked[: len(standings.means) - len(standings.far_behind())]
    return Axis.covering(end for name in near for end in (standings.means[name], *standings.intervals.get(name, ())))


@dataclass(frozen=True)
class PairSection:
    """The confidence interval of each pair's gap, at each training size."""

    sizes: list[Pairs]  # the deciding size first
    by_tukey: bool
    has_advice: bool


def pair_section(summary: Summary) -> PairSection | None:
    scale = Scale.of(summary)
    sizes = [pairs for size in block_standings(summary) if (pairs := pairs_at(summary, size, scale))]
    has_advice = summary["details"]["advice"] is not None
    return PairSection(sizes, _tukey_decides(summary), has_advice) if sizes else None


def _tukey_is_defined(summary: Summary) -> bool:
    return bool(summary["tukey"]) and summary["tukey"][0]["p"] is not None


def _tukey_decides(summary: Summary) -> bool:
    return summary["comparison"] == "tukey" and _tukey_is_defined(summary)


@dataclass(frozen=True)
class SizeSection:
    """Scores by training size, and against cost at the deciding size."""

    algorithms: list[str]
    points: list[CurvePoint]
    gaps: list[CurveGap]
    decided: Standings
    final_rows: int | None  # the size of the point that is the final
    curves: Markup | None
    cost: Markup | None
    by_period: bool  # the final has other test rows than these points


def size_section(summary: Summary, charts: Charts) -> SizeSection | None:
    decided = at_deciding_size(summary)
    curves = charts.curves()
    cost = charts.cost(decided)
    if not (curves or cost):
        return None
    details = summary["details"]
    by_period = bool(backtest_periods(summary))
    final_rows = decided.train_rows if summary["final"] and not by_period else None
    points = details["curve"] if curves else []
    return SizeSection(in_order(summary), points, details["gaps"], decided, final_rows, curves, cost, by_period)


class LossBar(NamedTuple):
    """One algorithm's loss, as bias and variance."""

    algorithm: str
    loss: float
    bias: float
    variance: float


class Breakdown(NamedTuple):
    """Every algorithm's bias and variance, least loss first."""

    scale: Scale
    rows: list[LossBar]
    largest: float  # what fills the width of a bar


@dataclass(frozen=True)
class ScoreSections:
    """The scores by block and as bias and variance, at the design's size, and the other metrics."""

    by_block: list[Markup]
    sampling_error: str
    metrics: list[tuple[Scale, dict[str, float]]]  # the deciding one first; empty if there is no other
    standings: Standings  # of the means in `metrics`
    subject: str  # the heading of their names
    breakdown: Breakdown | None


def score_sections(summary: Summary, tables: Mapping[str, "DataFrame"], charts: Charts) -> ScoreSections:
    decide = summary["details"]["models"] or summary["details"].get("metrics_decide")
    standings = at_deciding_size(summary) if decide else at_design_size(summary)
    return ScoreSections(
        standings=standings,
        subject="Model" if summary["details"]["models"] else "Algorithm",
        by_block=[] if summary["across_datasets"] else charts.blocks(tables.get("scores")),
        sampling_error=sampling_error(summary),
        metrics=[
            (Scale.fitted(name, means.values()), means) for name, means in _means_by_metric(summary, standings).items()
        ],
        breakdown=_breakdown(tables.get("bias_variance")),
    )


def _means_by_metric(summary: Summary, standings: Standings) -> dict[str, dict[str, float]]:
    others = {name: means for name, means in summary["details"]["metrics"].items() if name != summary["metric"]}
    return {summary["metric"]: dict(standings.means)} | others if others and standings.means else {}


def _breakdown(table: "DataFrame | None") -> Breakdown | None:
    if table is None or table.empty:
        return None
    table = table.sort_values(["loss", "algorithm"])
    rows = [LossBar(*row) for row in table[list(LossBar._fields)].itertuples(index=False)]
    largest = max(max(row.loss, row.bias) for row in rows)
    return Breakdown(Scale.fitted(table["metric"].iloc[0], [row.loss for row in rows]), rows, largest or 1.0)


@dataclass(frozen=True)
class StatisticsSection:
    """The papers' tables, and the tests of their assumptions."""

    crossed: bool
    anova: list[AnovaRow]
    whole_model: WholeModel | None
    variance_components: Mapping[str, float | None]
    tukey: list[TukeyRow]
    tukey_is_defined: bool
    by_tukey: bool  # it decides the pairs
    letters: Mapping[str, str | None]
    disagreements: list[Disagreement]
    assumptions: Assumptions | BlockedAssumptions | NoAssumptions
    final: Final | None  # if its training sets are disjoint, so that it has such tables too


def statistics_section(summary: Summary) -> StatisticsSection | None:
    if not summary["anova"] or extent(summary):  # they would be wrong of folds or datasets, and contradict the verdict
        return None
    return StatisticsSection(
        crossed=DesignFacts.of(summary).crossed,
        anova=summary["anova"],
        whole_model=summary["whole_model"],
        variance_components=summary["variance_components"],
        tukey=summary["tukey"],
        tukey_is_defined=_tukey_is_defined(summary),
        by_tukey=_tukey_decides(summary),
        letters=summary["letters"],
        disagreements=summary["details"]["disagreements"],
        assumptions=summary["assumptions"],
        final=final if (final := summary["final"]) and "anova" in final else None,
    )
