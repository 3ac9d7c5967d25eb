"""The section of report.html on which parameters of a grid affected the score."""

from collections.abc import Iterator
from dataclasses import dataclass

from mcpbench.report.figures.bars import Axis
from mcpbench.report.numbers import Scale
from mcpbench.report.sentences import count, name, names
from mcpbench.summary import Grid, GridSetting, GridValue, Summary

MOST_VALUES = 10  # of one setting, before the rest are folded away


@dataclass(frozen=True)
class SettingRows:
    """One parameter's values, in the config's order."""

    parameter: str
    spread: float | None
    shown: list[GridValue]
    folded: list[GridValue]


@dataclass(frozen=True)
class GridSection:
    """The sentences and the table for one grid of parameters."""

    family: str
    train_rows: int | None
    lines: list[str]
    axis: Axis
    settings: list[SettingRows]


def grid_sections(summary: Summary) -> list[GridSection]:
    """Return a section for each grid. Its parameters are ordered by how much they moved the score."""
    sections = []
    for grid in summary["grids"]:
        ends = (
            end for setting in grid["settings"] for value in setting["values"] for end in (value["mean"], value["best"])
        )
        lines = list(_lines(grid, Scale.of(summary), summary["higher_is_better"]))
        rows = [_rows(setting, summary["higher_is_better"]) for setting in grid["settings"]]
        sections.append(GridSection(grid["family"], grid["train_rows"], lines, Axis.covering(ends), rows))
    return sections


def _rows(setting: GridSetting, higher_is_better: bool) -> SettingRows:
    values = setting["values"]
    top = sorted(values, key=lambda value: value["best"], reverse=higher_is_better)[:MOST_VALUES]
    shown, folded = [value for value in values if value in top], [value for value in values if value not in top]
    return SettingRows(setting["parameter"], setting["spread"], shown, folded)


def _lines(grid: Grid, scale: Scale, higher_is_better: bool) -> Iterator[str]:
    first = grid["settings"][0]
    best = (max if higher_is_better else min)(value["best"] for value in first["values"])
    failed = grid["combinations"] - grid["scored"]
    yield (
        f"The best of {count(grid['combinations'], 'combination')} is {name(grid['best'])}, with "
        f"{scale.score(best)}.{f' {failed} failed.' * bool(failed)}"
    )
    beaten = sum(value["beaten"] for value in first["values"])
    if first["spread"] and len(grid["settings"]) > 1:
        yield f"{name(first['parameter'])} moved the average most, by {scale.gap(first['spread'])}."
    if not beaten:
        yield "No combination is shown to be beaten, so these differences may be chance."
    elif beaten == grid["scored"]:
        yield "Every combination is shown to be beaten by another algorithm."
    else:
        ruled_out = [
            f"{setting['parameter']}={value['value']}"
            for setting in grid["settings"]
            for value in setting["values"]
            if value["beaten"] == value["combinations"]
        ]
        yield (
            f"Shown to be beaten in every combination: {names(ruled_out)}."
            if ruled_out
            else "No single value is ruled out."
        )
