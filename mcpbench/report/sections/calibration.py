"""The section of report.html on the calibration of predicted probabilities, and on the decision threshold."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from markupsafe import Markup

from mcpbench.report.figures.calibration import CalibrationCharts
from mcpbench.report.figures.charts import Charts
from mcpbench.report.numbers import Scale, chance
from mcpbench.report.profit import shown_metric
from mcpbench.report.sentences import name, names
from mcpbench.report.verdict.thresholds import threshold_text, thresholds
from mcpbench.summary import Calibrated, Calibration, CalibrationPoint, Summary

_HALF = 0.5


@dataclass(frozen=True)
class CalibrationRow:
    """One algorithm's calibration, and its metric at 50% and at the threshold that is best on these rows."""

    algorithm: str
    found: Calibrated
    at_half: float | None
    best: float | None
    threshold: float | None  # that gives the best


@dataclass(frozen=True)
class CalibrationSection:
    """The sentences, figures and table of the calibration section."""

    positive: str | None
    tolerance: float
    points: Scale  # for errors of calibration
    scale: Scale  # for the metric at a threshold
    sentences: list[str]
    curves: Markup
    thresholds: Markup
    in_use: dict[str, str]  # the leaderboard's thresholds on probabilities
    are_chosen: bool  # from the data, and not fixed
    drawn: int
    rows: list[CalibrationRow]
    uneven: bool  # some algorithms were evaluated on fewer rows


def calibration_section(summary: Summary, charts: Charts) -> CalibrationSection | None:
    if not (calibration := summary["calibration"]):
        return None
    ranked = list(summary["means"])
    rows = [_row(calibration, algorithm) for algorithm in ranked if algorithm in calibration["algorithms"]]
    points = Scale("", True, max(1, -math.floor(math.log10(calibration["tolerance"] * 100)) + 1))
    scale = Scale.fitted(calibration["metric"], [row.best for row in rows])
    figures = CalibrationCharts(calibration, charts, scale)
    without = [algorithm for algorithm in ranked if algorithm not in calibration["algorithms"]]
    sentences = list(_sentences(summary, calibration, rows, points, scale))
    if without:
        sentences.append(f"There are no probabilities from {names(without)}.")
    cut = {algorithm: own for algorithm, own in thresholds(summary).items() if not own.get("on_margins")}
    return CalibrationSection(
        positive=calibration["positive"],
        tolerance=calibration["tolerance"],
        points=points,
        scale=scale,
        sentences=sentences,
        curves=figures.curves(),
        thresholds=figures.thresholds({algorithm: own["threshold"] or 0 for algorithm, own in cut.items()}),
        in_use={algorithm: threshold_text(own) for algorithm, own in cut.items()},
        are_chosen=any(own.get("chosen") for own in cut.values()),
        drawn=len(figures.styles),
        rows=rows,
        uneven=len({row.found["rows"] for row in rows}) > 1,
    )


def _row(calibration: Calibration, algorithm: str) -> CalibrationRow:
    result = calibration["algorithms"][algorithm]
    values = {
        at: value for at, value in zip(calibration["thresholds"], result["values"], strict=True) if value is not None
    }
    if calibration["positive"] is None:
        return CalibrationRow(algorithm, result, None, None, None)
    sign = -1 if shown_metric(calibration["metric"], False).higher_is_better else 1
    best = min(values, key=lambda at: (sign * values[at], abs(at - _HALF)))
    return CalibrationRow(algorithm, result, values[_HALF], values[best], best)


def _sentences(
    summary: Summary, calibration: Calibration, rows: list[CalibrationRow], points: Scale, scale: Scale
) -> Iterator[str]:
    leader = summary["final"]["leader"] if summary["final"] else None
    named = [row for row in rows if row.algorithm in (summary["recommended"], leader)]
    for row in named:
        subject = name(row.algorithm)
        result = row.found
        off = f"{points.gap(result['error'])} on average"
        event = (
            "it is right in" if calibration["positive"] is None else f"the class is {name(calibration['positive'])} in"
        )
        if result["status"] == "bad":
            worst = max(result["points"], key=_least_error)
            role = "has the best score" if row.algorithm == leader else "is recommended"
            yield (
                f"{subject} {role}, but is badly calibrated: "
                f"where it says {chance(worst['predicted'])}, {event} {chance(worst['observed'])} of rows. Its "
                f"probabilities are off by {off}. Calibrate it before you use them as chances."
            )
        elif result["status"] == "good":
            yield f"{subject} is well calibrated: its probabilities are off by {off}."
        elif result["high"] < calibration["tolerance"]:
            worst = max(result["points"], key=lambda point: abs(point["observed"] - point["predicted"]))
            yield (
                f"The rows do not settle whether {subject} is well calibrated: its probabilities are off by only "
                f"{off}, but where it says {chance(worst['predicted'])}, {event} {chance(worst['observed'])} of rows "
                f"({chance(worst['low'])} to {chance(worst['high'])})."
            )
        else:
            yield (
                f"The rows do not settle whether {subject} is well calibrated: its probabilities are off by "
                f"{points.bare(result['low'])} to {points.gap(result['high'])} on average."
            )
    if bad := [row.algorithm for row in rows if row.found["status"] == "bad" and row not in named]:
        yield f"Of the others, {names(bad)} {'is' if len(bad) == 1 else 'are'} badly calibrated."


def _least_error(point: CalibrationPoint) -> float:
    """Return the smallest calibration error that the point's interval allows."""
    return max(point["low"] - point["predicted"], point["predicted"] - point["high"])
