"""The section of report.html on whether probabilities can be believed, and where to put the threshold."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from markupsafe import Markup

from mcpbench.metrics.catalog import METRICS
from mcpbench.report.figures.calibration import CalibrationCharts, chance
from mcpbench.report.figures.charts import Charts
from mcpbench.report.numbers import Scale
from mcpbench.report.sentences import name, names
from mcpbench.summary import Calibrated, Calibration, CalibrationPoint, Summary

_USUAL = 0.5  # the threshold


@dataclass(frozen=True)
class Row:
    algorithm: str
    found: Calibrated
    usual: float | None  # the metric at the usual threshold
    best: float | None
    threshold: float | None  # that gives the best


@dataclass(frozen=True)
class CalibrationSection:
    positive: str | None
    tolerance: float
    points: Scale  # for errors of calibration
    scale: Scale  # for the metric at a threshold
    sentences: list[str]
    curves: Markup
    thresholds: Markup
    drawn: int
    rows: list[Row]
    uneven: bool  # some were judged on fewer rows


def calibration_section(summary: Summary, charts: Charts) -> CalibrationSection | None:
    if not (found := summary["calibration"]):
        return None
    ranked = list(summary["means"])
    rows = [_row(found, algorithm) for algorithm in ranked if algorithm in found["algorithms"]]
    points = Scale("", True, max(1, -math.floor(math.log10(found["tolerance"] * 100)) + 1))
    scale = Scale.fitted(found["metric"], [row.best for row in rows])
    figures = CalibrationCharts(found, charts, scale)
    without = [algorithm for algorithm in ranked if algorithm not in found["algorithms"]]
    sentences = list(_sentences(summary, found, rows, points, scale))
    if without:
        sentences.append(f"There are no probabilities from {names(without)}.")
    return CalibrationSection(
        positive=found["positive"],
        tolerance=found["tolerance"],
        points=points,
        scale=scale,
        sentences=sentences,
        curves=figures.curves(),
        thresholds=figures.thresholds(),
        drawn=len(figures.styles),
        rows=rows,
        uneven=len({row.found["rows"] for row in rows}) > 1,
    )


def _row(found: Calibration, algorithm: str) -> Row:
    own = found["algorithms"][algorithm]
    values = {at: value for at, value in zip(found["thresholds"], own["values"], strict=True) if value is not None}
    if found["positive"] is None:
        return Row(algorithm, own, None, None, None)
    sign = -1 if METRICS[found["metric"]].higher_is_better else 1
    best = min(values, key=lambda at: (sign * values[at], abs(at - _USUAL)))
    return Row(algorithm, own, values[_USUAL], values[best], best)


def _sentences(summary: Summary, found: Calibration, rows: list[Row], points: Scale, scale: Scale) -> Iterator[str]:
    leader = summary["final"]["leader"] if summary["final"] else None
    named = [row for row in rows if row.algorithm in (summary["recommended"], leader)]
    for row in named:
        who, own = name(row.algorithm), row.found
        off = f"{points.gap(own['error'])} on average"
        event = "it is right in" if found["positive"] is None else f"the class is {name(found['positive'])} in"
        if own["status"] == "bad":
            worst = max(own["points"], key=_least_off)
            yield (
                f"{who} {'has the best score' if row.algorithm == leader else 'is the pick'}, but is badly calibrated: "
                f"where it says {chance(worst['predicted'])}, {event} {chance(worst['observed'])} of rows. Its "
                f"probabilities are off by {off}. Calibrate it before you use them as chances."
            )
        elif own["status"] == "good":
            yield f"{who} is well calibrated: its probabilities are off by {off}."
        elif own["high"] < found["tolerance"]:
            worst = max(own["points"], key=lambda point: abs(point["observed"] - point["predicted"]))
            yield (
                f"The rows do not settle whether {who} is well calibrated: its probabilities are off by only {off}, "
                f"but where it says {chance(worst['predicted'])}, {event} {chance(worst['observed'])} of rows "
                f"({chance(worst['low'])} to {chance(worst['high'])})."
            )
        else:
            yield (
                f"The rows do not settle whether {who} is well calibrated: its probabilities are off by "
                f"{points.bare(own['low'])} to {points.gap(own['high'])} on average."
            )
    if bad := [row.algorithm for row in rows if row.found["status"] == "bad" and row not in named]:
        yield f"Of the others, {names(bad)} {'is' if len(bad) == 1 else 'are'} badly calibrated."


def _least_off(point: CalibrationPoint) -> float:
    return max(point["low"] - point["predicted"], point["predicted"] - point["high"])
