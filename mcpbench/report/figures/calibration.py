"""The figures of calibration, and of a metric at each threshold."""

from collections.abc import Callable, Mapping

from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullLocator

from mcpbench.report.figures.charts import Charts, label_margin, label_points
from mcpbench.report.figures.svg import COLOURS, MARKERS, MUTED, figure_svg
from mcpbench.report.numbers import Scale, chance
from mcpbench.report.profit import shown_metric
from mcpbench.report.sentences import capital, shorten
from mcpbench.summary import Calibration

_MOST_DRAWN = 5
_RARE = 0.05  # for a rarer outcome the axes are in log odds, or every point would lie in one corner
_ODDS_TICKS = (1e-6, 1e-5, 1e-4, 0.001, 0.01, 0.1, 0.5, 0.9, 0.99, 0.999, 0.9999, 0.99999, 0.999999)


def _drawn(calibration: Calibration, charts: Charts) -> list[str]:
    """Return the algorithms to draw. After the first two come the badly calibrated, since the text warns of them."""
    coloured = [name for name in charts.styles if name in calibration["algorithms"]]
    others = sorted(coloured[2:], key=lambda name: calibration["algorithms"][name]["status"] != "bad")
    return [*coloured[:2], *others][:_MOST_DRAWN]


class CalibrationCharts:
    """The calibration figures of the few algorithms that matter most, in the colours that they have elsewhere."""

    def __init__(self, calibration: Calibration, charts: Charts, scale: Scale) -> None:
        self.calibration = calibration
        self.scale = scale
        self.pick = charts.summary["recommended"]
        styles = {name: charts.styles[name] for name in _drawn(calibration, charts)}
        self.styles = styles or {next(iter(calibration["algorithms"])): (COLOURS[-1], MARKERS[-1])}
        rarer = min(calibration["rate"], 1 - calibration["rate"])
        self.in_odds = calibration["positive"] is not None and rarer < _RARE
        near = max(rarer / 30, 1e-6)
        odds_limits = (near, 0.99) if calibration["rate"] < 0.5 else (0.01, 1 - near)
        self.limits = odds_limits if self.in_odds else (0.0, 1.0)

    def curves(self) -> Markup:
        """Plot observed frequency against predicted probability. Only the first algorithm gets intervals."""

        def draw(axes: Axes) -> None:
            self._chances(axes, "y")
            axes.plot(self.limits, self.limits, color=MUTED, lw=0.9, ls=(0, (4, 3)))
            ends = {}
            for place, (name, (colour, marker)) in enumerate(self.styles.items()):
                points = self.calibration["algorithms"][name]["points"]
                x, y = [self._within(p["predicted"]) for p in points], [self._within(p["observed"]) for p in points]
                axes.plot(x, y, color=colour, lw=self._width(name), marker=marker, ms=4, clip_on=False)
                if place == 0:
                    low, high = [self._within(p["low"]) for p in points], [self._within(p["high"]) for p in points]
                    axes.vlines(x, low, high, color=colour, alpha=0.45)
                ends[name] = (x[-1], y[-1])
            label_points(axes, ends, self.styles, self.pick)

        if (positive := self.calibration["positive"]) is None:
            return self._figure(draw, "Share of rows where it is right", "Probability of the likeliest class")
        label = shorten(positive, 24)
        return self._figure(draw, f"Share of rows whose class is {label}", f"Predicted probability of {label}")

    def thresholds(self, in_use: Mapping[str, float]) -> Markup:
        """Plot the metric at each threshold, with an upright line at each that is in use."""
        higher = shown_metric(self.calibration["metric"], False).higher_is_better
        low, high = self.limits

        def draw(axes: Axes) -> None:
            ends = {}
            bests = []
            least = most = 0.0
            for name, (colour, marker) in self.styles.items():
                pairs = zip(self.calibration["thresholds"], self.calibration["algorithms"][name]["values"], strict=True)
                if line := [(at, value) for at, value in pairs if value is not None and low <= at <= high]:
                    axes.plot(*zip(*line, strict=True), color=colour, lw=self._width(name))
                    best = min(line, key=lambda point: (-point[1] if higher else point[1], abs(point[0] - 0.5)))
                    ends[name] = line[-1] if self.calibration["positive"] is None else best
                    axes.plot(*ends[name], marker, color=colour, ms=5, clip_on=False)
                    bests.append(best[1])
                    least = min(least, *(value for _, value in line))
                    most = max(most, *(value for _, value in line))
                if name in in_use:
                    axes.axvline(self._within(in_use[name]), color=colour, lw=0.8, alpha=0.6)
            if self.calibration["positive"] is not None:  # an extreme threshold can dwarf the rest
                reach = max(map(abs, bests))
                least = max(least, min(3 * min(bests), -reach)) if reach else least
                most = most if higher else min(most, 3 * reach) or most
            axes.set_ylim(1.05 * least, 1.05 * most or -0.05 * least or 1)
            axes.yaxis.set_major_locator(MaxNLocator(7, steps=[1, 2, 5, 10]))
            axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: self.scale.tick(float(value))))
            label_points(axes, ends, self.styles, self.pick)

        if self.calibration["positive"] is None:
            return self._figure(draw, "Error rate of the rows above a threshold", "Threshold on the likeliest class")
        heading = f"{capital(self.scale.label)} at each threshold ({'higher' if higher else 'lower'} is better)"
        return self._figure(draw, heading, f"Threshold for predicting {shorten(self.calibration['positive'], 24)}")

    def _figure(self, draw: Callable[[Axes], None], heading: str, across: str) -> Markup:
        def frame(figure: Figure) -> None:
            axes = figure.add_axes((0.12, 0.145, 0.88 - label_margin(self.styles), 0.765))
            figure.text(0.005, 0.955, heading, color=MUTED)
            axes.set_xlabel(across + ", in log odds" * self.in_odds)
            axes.xaxis.set_label_coords(0.5, -0.115)
            self._chances(axes, "x")
            draw(axes)

        return figure_svg(frame, heading)

    def _chances(self, axes: Axes, side: str) -> None:
        axis: Axis = getattr(axes, f"{side}axis")
        low, high = self.limits
        if self.in_odds:
            axes.set(**{f"{side}scale": "logit"})
            axis.set_ticks([tick for tick in _ODDS_TICKS if low <= tick <= high])
            axis.set_minor_locator(NullLocator())
        axes.set(**{f"{side}lim": self.limits})
        axis.set_major_formatter(FuncFormatter(lambda value, _: chance(float(value))))

    def _within(self, value: float) -> float:
        return min(max(value, self.limits[0]), self.limits[1])

    def _width(self, name: str) -> float:
        return 2.2 if name == self.pick else 1.2
