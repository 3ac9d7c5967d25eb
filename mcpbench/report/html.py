"""Gather the sections of report.html, and fill its template."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from mcpbench.report.figures.charts import Charts
from mcpbench.report.numbers import Scale
from mcpbench.report.page import render_page
from mcpbench.report.sections import setting
from mcpbench.report.sections.blocks import (
    means_section,
    pair_section,
    score_sections,
    size_section,
    statistics_section,
)
from mcpbench.report.sections.calibration import calibration_section
from mcpbench.report.sections.context import context_sections, repeat_section
from mcpbench.report.sections.datasets import dataset_sections
from mcpbench.report.sections.deciles import decile_section
from mcpbench.report.sections.features import feature_sections
from mcpbench.report.sections.first_screen import first_screen
from mcpbench.report.sections.grids import grid_sections
from mcpbench.report.sections.minimal_features import minimal_sections
from mcpbench.report.sections.pairs import MOST_ROWS
from mcpbench.report.sections.production import over_time_section, segment_section
from mcpbench.report.sections.tuning import tuning_section
from mcpbench.report.shown import as_shown, tables_as_shown
from mcpbench.report.standings import Standings, at_design_size
from mcpbench.summary import Summary

if TYPE_CHECKING:
    from pandas import DataFrame


@dataclass(frozen=True)
class Common:
    """The values that the page's heading and several of its sections share."""

    facts: list[str]
    scale: Scale
    higher_is_better: bool
    alpha: float
    margin: float | None
    design: Standings
    deciding_rows: int | None
    some_grey: bool  # the figures have more algorithms than colours
    most_rows: int = MOST_ROWS
    first_rows: int = 20  # of a table of algorithms, before the rest are folded away


def html(summary: Summary, tables: Mapping[str, "DataFrame"]) -> str:
    """Return the text of report.html."""
    tables = tables_as_shown(summary, tables)
    summary = as_shown(summary)
    charts = Charts(summary)
    design = at_design_size(summary)
    common = Common(
        facts=list(setting.facts(summary)),
        scale=Scale.of(summary),
        higher_is_better=summary["higher_is_better"],
        alpha=summary["alpha"],
        margin=summary["margin"],
        design=design,
        deciding_rows=summary["verdict"]["train_rows"],
        some_grey=len(charts.styles) < len(design.means),
    )
    return render_page(
        "report.html",
        title=setting.title(summary),
        common=common,
        first=first_screen(summary),
        tuning=tuning_section(summary),
        grids=grid_sections(summary),
        over_time=over_time_section(summary, charts),
        segments=segment_section(summary),
        calibration=calibration_section(summary, charts),
        deciles=decile_section(summary, charts),
        means=means_section(summary),
        pairs=pair_section(summary),
        datasets=dataset_sections(summary, tables),
        sizes=size_section(summary, charts),
        scores=score_sections(summary, tables, charts),
        features=feature_sections(summary, tables.get("features")),
        minimal=minimal_sections(summary, tables.get("features")),
        context=context_sections(summary, charts),
        statistics=statistics_section(summary),
        repeat=repeat_section(summary),
    )
