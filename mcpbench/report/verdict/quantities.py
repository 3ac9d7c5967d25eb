"""Describe how a predicted quantity compares with the actual one: in total, by decile, or as a quantile's coverage."""

from collections.abc import Iterator
from itertools import accumulate

from mcpbench.report.numbers import chance, statistic
from mcpbench.report.profit import shown_metric
from mcpbench.report.sentences import capital, name
from mcpbench.summary import ByDecile, DecilePoint, Deciles, Summary

_MANY_TIES = 0.005  # of the rows


def decile_lines(summary: Summary) -> Iterator[str]:
    """Yield how the pick's predictions compare with the actual values, beyond the coverage that the verdict gives."""
    deciles = summary["deciles"]
    if not deciles or (pick := summary["recommended"]) is None or pick not in deciles["algorithms"]:
        return
    if deciles["quantile"] is not None:
        yield _furthest_off(summary, deciles, pick, name(pick))
        return
    yield f"{_total(deciles, pick)} {_furthest_off(summary, deciles, pick, 'it')}"
    metric = shown_metric(summary["metric"], summary["higher_is_better"])
    if metric.baseline_quantile is not None:
        yield f"{metric.label} rewards the median, so on a skewed target the best model by it may miss the mean."


def coverage_finding(summary: Summary) -> Iterator[str]:
    """Yield the share of actual values that the pick's quantile covers, if a quantile was asked for."""
    deciles = summary["deciles"]
    algorithm = summary["recommended"] or ""
    if not deciles or (quantile := deciles["quantile"]) is None or algorithm not in deciles["algorithms"]:
        return
    overall = deciles["algorithms"][algorithm]["overall"]
    low, high = overall["low"], overall["high"]
    interval = "" if low is None or high is None else f" (interval {chance(low, 3)} to {chance(high, 3)})"
    covered = f"{chance(overall['actual'], 3)} of the actual values are at or below the prediction of {name(algorithm)}"
    aim = f"the {chance(quantile, 6)} that it aims for"
    if overall["off"]:
        is_low = overall["actual"] < quantile
        ties = f", and {chance(overall['below'], 3)} strictly below" if has_ties(overall) and not is_low else ""
        side, way = ("under", "low") if is_low else ("over", "high")
        yield f"{covered}{interval}{ties}. That is {side} {aim}, so it predicts too {way}."
    elif has_ties(overall):
        yield (
            f"{covered}{interval}, and {chance(overall['below'], 3)} strictly below. With such ties, {aim} may rightly "
            "lie anywhere between the two."
        )
    else:
        yield f"{covered}{interval}, against {aim}."


def has_ties(point: DecilePoint) -> bool:
    """Return whether enough actual values equal their prediction for the two shares of a coverage to differ."""
    return point["actual"] - point["below"] >= _MANY_TIES


def total_ratio(deciles: Deciles, point: DecilePoint) -> tuple[float, float | None, float | None] | None:
    """Return the predicted total over the actual one, with its interval. Values of both signs have no such ratio."""
    if deciles["signed"] or not point["actual"] or point["predicted"] < 0:
        return None
    low, high = (point["predicted"] / end if end else None for end in (point["high"], point["low"]))
    return point["predicted"] / point["actual"], low, high


def _total(deciles: Deciles, algorithm: str) -> str:
    """Compare the total of an algorithm's predictions with the actual one, or its mean if totals mean little."""
    overall = deciles["algorithms"][algorithm]["overall"]
    if ratio := total_ratio(deciles, overall):
        value, low, high = ratio
        interval = "" if low is None or high is None else f" (interval {low:.1%} to {high:.1%})"
        return f"The predictions of {name(algorithm)} add up to {value:.1%} of the actual total{interval}."
    return f"On average, {name(algorithm)} {_against(overall)}."


def _furthest_off(summary: Summary, deciles: Deciles, algorithm: str, subject: str) -> str:
    """Say where an algorithm is furthest off, if that is beyond noise anywhere."""
    own = deciles["algorithms"][algorithm]
    quantile = deciles["quantile"]
    if len(own["points"]) < 2:
        return f"{capital(subject)} has too few rows, or too few different predictions, to be split into deciles."
    off = [index for index, point in enumerate(own["points"]) if point["off"]]
    if not off:
        return f"In no decile is {subject} shown to be off."
    index = max(off, key=lambda index: _distance(own["points"][index], quantile))
    point = own["points"][index]
    where = f"{capital(subject)} is furthest off in {_place(own, index)}, where"
    if quantile is None:
        data = summary["details"]["data"]
        per_unit = f" per unit of {name(data['exposure'])}" if data and "exposure" in data else ""
        return f"{where}{per_unit} it {_against(point)}."
    if point["actual"] < quantile:
        return f"{where} only {chance(point['actual'], 3)} of the actual values are at or below the prediction."
    return f"{where} {chance(point['below'], 3)} of the actual values are below the prediction."


def _against(point: DecilePoint) -> str:
    predicted, actual, interval = written_means(point)
    return f"predicts {predicted} against an actual {actual}{interval and f' (interval {interval})'}"


def written_means(point: DecilePoint) -> tuple[str, str, str]:
    """Write the predicted mean, the actual one and any interval, with enough digits to tell its ends apart."""
    low, high = point["low"], point["high"]
    width = (high or 0) - (low or 0)
    digits = next((digits for digits in range(3, 12) if not 0 < width * 10 ** (digits - 2) < abs(point["actual"])), 12)
    interval = "" if low is None else f"{statistic(low, digits)} to {statistic(high, digits)}"
    return statistic(point["predicted"], digits), statistic(point["actual"], digits), interval


def _distance(point: DecilePoint, quantile: float | None) -> float:
    if quantile is None:
        return abs(point["actual"] - point["predicted"])
    return max(quantile - point["actual"], point["below"] - quantile)


def _place(own: ByDecile, index: int) -> str:
    """Name a point by its share of the predictions, which ties can make other than a tenth."""
    edges = [0.0, *accumulate(point["share"] for point in own["points"])]
    if index in (0, len(own["points"]) - 1):
        return f"its {'highest' if index else 'lowest'} {chance(own['points'][index]['share'], 2)} of predictions"
    return f"its predictions between percentiles {100 * edges[index]:.0f} and {100 * edges[index + 1]:.0f}"
