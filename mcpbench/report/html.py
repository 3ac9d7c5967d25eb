"""Gathers what each section of report.html shows, and fills the template."""

import io
from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

from ruamel.yaml import YAML

from mcpbench.report import comparison, features, history, notices, setting, text
from mcpbench.report.charts import Charts
from mcpbench.report.page import render_page
from mcpbench.report.standings import at_design_size, deciding, ranked, standing
from mcpbench.report.units import Summary, Units, details

if TYPE_CHECKING:
    from pandas import DataFrame

_MOST_RUNS = 30


def html(summary: Summary, tables: Mapping[str, "DataFrame"]) -> str:
    units, charts = Units.of(summary), Charts(summary)
    extra = details(summary)
    design, decided = at_design_size(summary), deciding(summary)
    sizes = [table for table in ([design] if decided == design else [decided, design]) if table.means]
    found = features.findings(tables.get("features"), [*decided.ranked, *design.ranked])
    cards = features.cards(summary, found)
    runs = (extra.get("history") or [])[-_MOST_RUNS:]
    return render_page(
        "report.html",
        title=setting.title(summary),
        summary=_Optional(summary),
        details=_Optional(extra),
        units=units,
        verdict=text.compose(summary),
        facts=list(setting.facts(summary)),
        design_lines=list(setting.design(summary)),
        scope_lines=list(setting.scope(summary)),
        sampling_error=setting.sampling_error(summary),
        topics=notices.topics(summary),
        order=list(dict.fromkeys([*decided.ranked, *design.ranked])),
        design=design,
        decided=decided,
        standing=standing,
        ranked=partial(ranked, summary=summary),
        boards=[comparison.leaderboard(summary, table) for table in sizes],
        pairs=[pairs for table in sizes if (pairs := comparison.pairs(summary, table, units))],
        selection=comparison.selection(summary, units),
        most_rows=comparison.MOST_ROWS,
        curves=charts.curves(),
        cost=charts.cost(decided),
        blocks=charts.blocks(tables.get("scores")),
        periods=charts.periods(),
        some_grey=len(charts.styles) < len(design.means),
        grid=features.grid(features.tested(found)),
        kept=features.kept(found),
        cards=cards,
        measures=features.measures(cards),
        metrics=[(Units.fitted(name, means.values()), means) for name, means in _other_metrics(summary).items()],
        breakdown=_breakdown(tables.get("bias_variance")),
        runs=[(run, history.units_of([run])) for run in runs],
        history=charts.history(runs),
        moves=history.step(*runs[-2:]) if len(runs) > 1 else [],
        config=_yaml(extra.get("config")),
    )


class _Optional:
    """A mapping for the templates in which an absent key reads as null, as it does in summary.json."""

    def __init__(self, values: Summary) -> None:
        self._values = values

    def __getattr__(self, key: str) -> Any:
        return self._values.get(key)


def _other_metrics(summary: Summary) -> dict[str, Any]:
    """The deciding metric and then the others, or nothing if there are no others."""
    others = {
        name: means for name, means in (details(summary).get("metrics") or {}).items() if name != summary["metric"]
    }
    return {summary["metric"]: summary["means"]} | others if others and summary["means"] else {}


class _Breakdown(NamedTuple):
    units: Units
    rows: list[dict[str, Any]]
    largest: float


def _breakdown(table: "DataFrame | None") -> _Breakdown | None:
    if table is None or table.empty:
        return None
    rows = table.sort_values(["loss", "algorithm"]).to_dict("records")
    largest = max(max(row["loss"], row["bias"]) for row in rows)
    return _Breakdown(Units.fitted(rows[0]["metric"], [row["loss"] for row in rows]), rows, largest or 1.0)


def _yaml(config: Any) -> str:
    if not config:
        return ""
    writer, buffer = YAML(typ="safe", pure=True), io.StringIO()
    writer.default_flow_style = False
    writer.representer.sort_base_mapping_type_on_output = False
    writer.dump(config, buffer)
    return buffer.getvalue()
