"""The figures of a predicted quantity by decile: its actual mean, or the coverage of a quantile."""

import math
from collections.abc import Callable, Sequence
from itertools import accumulate

from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

from mcpbench.report.figures.bars import Axis
from mcpbench.report.figures.charts import Charts, label_margin, label_points
from mcpbench.report.figures.svg import COLOURS, MARKERS, MUTED, figure_svg
from mcpbench.report.sentences import shorten
from mcpbench.summary import DecilePoint, Deciles

_MOST_DRAWN = 4
_DASHED = (0, (4, 3))


class DecileCharts:
    """The figures of the few algorithms that matter most. Only the first gets intervals."""

    def __init__(self, deciles: Deciles, charts: Charts, target: str, exposure: str | None) -> None:
        self.found = deciles["algorithms"]
        self.quantile = deciles["quantile"]
        self.pick = charts.summary["recommended"]
        self.quantity = shorten(target, 24) + (f" per unit of {shorten(exposure, 16)}" if exposure else "")
        drawn = [name for name in charts.styles if name in self.found][:_MOST_DRAWN]
        self.styles = {name: charts.styles[name] for name in drawn}
        self.styles = self.styles or {next(iter(self.found)): (COLOURS[-1], MARKERS[-1])}
        self.first = self.found[next(iter(self.styles))]

    def means(self) -> Markup:
        """Plot each decile's actual mean against its mean prediction, with the diagonal on which they are equal."""
        lines = {name: sorted(self.found[name]["points"], key=lambda p: p["predicted"]) for name in self.styles}
        values = [value for points in lines.values() for p in points for value in (p["predicted"], p["actual"])]
        near = Axis.covering(values)
        reach = (near.high - near.low) / 2 if len(self.first["points"]) > 1 else math.inf  # a wider interval is cut
        ends = [end for p in self.first["points"] for end in (p["low"], p["high"]) if end is not None]
        span = Axis.covering([*values, *(min(max(end, near.low - reach), near.high + reach) for end in ends)])
        limits = (span.low, span.high)

        def draw(axes: Axes) -> None:
            axes.set(xlim=limits, ylim=limits)
            axes.plot(limits, limits, color=MUTED, lw=0.9, ls=_DASHED)
            for axis in (axes.xaxis, axes.yaxis):
                axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
                axis.set_major_formatter(FuncFormatter(lambda value, _: _tick(value, span.high - span.low)))
            self._lines(axes, {name: ([p["predicted"] for p in points], points) for name, points in lines.items()})

        return self._figure(draw, f"Mean actual {self.quantity}", "Mean prediction in each decile")

    def coverage(self) -> Markup:
        """Plot the share of actual values that are at or below the prediction, from low predictions to high."""
        quantile = self.quantile or 0
        lines = {name: (_middles(self.found[name]["points"]), self.found[name]["points"]) for name in self.styles}
        shares = [p["actual"] for _, points in lines.values() for p in points]
        span = Axis.covering([quantile, *shares, *(end for p in self.first["points"] for end in (p["low"], p["high"]))])

        def draw(axes: Axes) -> None:
            axes.set(xlim=(0, 1), ylim=(span.low, span.high))
            axes.axhline(quantile, color=MUTED, lw=0.9, ls=_DASHED)
            name, (colour, _) = next(iter(self.styles.items()))
            middles, points = lines[name]
            ties = [p["actual"] - p["below"] for p in points]
            widths = [p["share"] for p in points]
            axes.bar(middles, ties, widths, [p["below"] for p in points], color=colour, alpha=0.12, lw=0)
            axes.yaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
            for axis in (axes.xaxis, axes.yaxis):
                axis.set_major_formatter(FuncFormatter(lambda value, _: f"{100 * value + 0.0:.6g}%"))
            self._lines(axes, lines)

        heading = "Share of actual values at or below the prediction"
        return self._figure(draw, heading, "Rows, from the lowest prediction to the highest")

    def _lines(self, axes: Axes, lines: dict[str, tuple[list[float], list[DecilePoint]]]) -> None:
        ends = {}
        for place, (name, (x, points)) in enumerate(lines.items()):
            colour, marker = self.styles[name]
            y = [point["actual"] for point in points]
            axes.plot(x, y, color=colour, lw=2.2 if name == self.pick else 1.2, marker=marker, ms=4)
            for at, point in zip(x, points, strict=True):
                if place == 0 and point["low"] is not None and point["high"] is not None:
                    axes.vlines(at, point["low"], point["high"], color=colour, alpha=0.45)
            ends[name] = (x[-1], y[-1])
        label_points(axes, ends, self.styles, self.pick)

    def _figure(self, draw: Callable[[Axes], None], heading: str, across: str) -> Markup:
        def frame(figure: Figure) -> None:
            axes = figure.add_axes((0.14, 0.145, 0.86 - label_margin(self.styles), 0.765))
            figure.text(0.005, 0.955, heading, color=MUTED)
            axes.set_xlabel(across)
            axes.xaxis.set_label_coords(0.5, -0.115)
            draw(axes)

        return figure_svg(frame, heading)


def _middles(points: Sequence[DecilePoint]) -> list[float]:
    """Return the share of all rows that lies before the middle of each point."""
    shares = [point["share"] for point in points]
    return [end - share / 2 for end, share in zip(accumulate(shares), shares, strict=True)]


def _tick(value: float, extent: float) -> str:
    rounded = 0.0 if abs(value) < 1e-9 * extent else value
    return (f"{rounded:,.10g}" if extent < 1e7 else f"{rounded:.4g}").replace("-", "−")
