"""The section of report.html on a predicted quantity: actual against predicted by decile, or a quantile's coverage."""

from dataclasses import dataclass
from typing import NamedTuple

from markupsafe import Markup

from mcpbench.report.figures.charts import Charts
from mcpbench.report.figures.deciles import DecileCharts
from mcpbench.report.numbers import MISSING, chance
from mcpbench.report.verdict.quantities import (
    coverage_finding,
    decile_lines,
    has_ties,
    total_ratio,
    written_means,
)
from mcpbench.summary import ByDecile, Deciles, Summary


class DecileRow(NamedTuple):
    """One algorithm's row of the table."""

    algorithm: str
    found: ByDecile
    cells: dict[str, str]  # by heading
    off: int  # how many of its deciles are shown to be


@dataclass(frozen=True)
class DecileSection:
    """The sentences, figure and table of the section."""

    is_coverage: bool
    has_ties: bool  # the figure shades the values that equal their prediction
    exposure: str | None
    sentences: list[str]
    figure: Markup
    drawn: int
    rows: list[DecileRow]
    uneven: bool  # some algorithms were evaluated on fewer rows
    sampled: bool  # the table was streamed, and these are some of its rows


def decile_section(summary: Summary, charts: Charts) -> DecileSection | None:
    deciles = summary["deciles"]
    data = summary["details"]["data"]
    if not deciles or not data:
        return None
    found = {name: deciles["algorithms"][name] for name in summary["means"] if name in deciles["algorithms"]}
    if not found:
        return None
    is_coverage = deciles["quantile"] is not None
    figures = DecileCharts(deciles, charts, data["target"], data.get("exposure"))
    ties = is_coverage and any(has_ties(own["overall"]) for own in found.values())
    has_ratios = all(total_ratio(deciles, own["overall"]) for own in found.values())
    rows = []
    for name, own in found.items():
        cells = _coverage(own, ties) if is_coverage else _ratio(deciles, own) if has_ratios else _means(own)
        rows.append(DecileRow(name, own, cells, sum(point["off"] for point in own["points"])))
    models = summary["details"]["models"]
    return DecileSection(
        is_coverage=is_coverage,
        has_ties=is_coverage and any(map(has_ties, figures.first["points"])),
        exposure=data.get("exposure"),
        sentences=[*coverage_finding(summary), *decile_lines(summary)],
        figure=figures.coverage() if is_coverage else figures.means(),
        drawn=len(figures.styles),
        rows=rows,
        uneven=len({own["rows"] for own in found.values()}) > 1,
        sampled=bool(models and models["by_sums"] and rows[0].found["rows"] < data["rows"]),
    )


def _coverage(own: ByDecile, ties: bool) -> dict[str, str]:
    overall = own["overall"]
    low, high = overall["low"], overall["high"]
    interval = MISSING if low is None or high is None else f"{chance(low, 3)} to {chance(high, 3)}"
    below = {"Strictly below": chance(overall["below"], 3)} if ties else {}
    return below | {"At or below": chance(overall["actual"], 3), "Interval": interval}


def _ratio(deciles: Deciles, own: ByDecile) -> dict[str, str]:
    ratio = total_ratio(deciles, own["overall"])
    assert ratio is not None
    value, low, high = ratio
    interval = MISSING if low is None or high is None else f"{low:.1%} to {high:.1%}"
    return {"Predicted over actual": f"{value:.1%}", "Interval": interval}


def _means(own: ByDecile) -> dict[str, str]:
    predicted, actual, interval = written_means(own["overall"])
    return {"Mean predicted": predicted, "Mean actual": actual, "Interval": interval or MISSING}
