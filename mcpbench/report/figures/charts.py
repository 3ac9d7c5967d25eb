"""The report's figures. Lines are labelled at their ends, so that none depends on telling colours apart."""

import math
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import groupby, pairwise
from typing import TYPE_CHECKING

from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator

from mcpbench.labels import natural
from mcpbench.report.design_facts import DesignFacts
from mcpbench.report.figures.bars import Axis
from mcpbench.report.figures.svg import COLOURS, FAINT, MARKERS, MUTED, figure_svg
from mcpbench.report.history import alike_in_size
from mcpbench.report.numbers import Scale, defined, duration
from mcpbench.report.sentences import capital, shorten
from mcpbench.report.standings import Standings, at_deciding_size, at_design_size, best_first
from mcpbench.summary import CurvePoint, HistoryEntry, LeadOverTime, Summary

if TYPE_CHECKING:
    from pandas import DataFrame

Series = Mapping[str, Sequence[float | None]]
_LABEL_GAP = 0.062  # of the plot's height


class Charts:
    """One report's figures, in which an algorithm keeps its colour and marker throughout."""

    def __init__(self, summary: Summary) -> None:
        self.summary = summary
        self.scale = Scale.of(summary)
        self.styles = dict(zip(_featured(summary), zip(COLOURS, MARKERS, strict=True), strict=False))

    def curves(self) -> Markup | None:
        """Plot the learning curves: scores against training rows."""
        points = self.summary["details"]["curve"]
        if len(points) < 2 or not any(point["means"] for point in points):
            return None
        x = [math.log(point["train_rows"]) for point in points]
        series = _series(points)
        tested = [point["tested"] for point in points]

        def draw(axes: Axes) -> None:
            self._lines(axes, x, series, tested)
            axes.set_xticks(x, _spaced(x, [f"{point['train_rows']:,}" for point in points]))
            axes.set_xlabel("Training rows")
            _shade_untested(axes, x, tested)

        return self._figure(draw, f"{self.scale.label} against training rows")

    def cost(self, standings: Standings) -> Markup | None:
        """Plot scores against the time to fit and predict."""
        seconds = {name: standings.seconds[name] for name in standings.means if (standings.seconds.get(name) or 0) > 0}
        seconds = {name: time for name, time in seconds.items() if name not in standings.far_behind()}
        if len(seconds) < 2:
            return None

        def draw(axes: Axes) -> None:
            axes.set_xscale("log")
            for name, time in seconds.items():
                colour, marker = self.styles.get(name, (FAINT, "o"))
                low, high = standings.intervals.get(name, (None, None))
                if name in self.styles and low is not None and high is not None:
                    axes.plot([time, time], [low, high], color=colour, alpha=0.45)
                axes.plot(time, standings.means[name], marker, color=colour, ms=6.5, zorder=2 + (name in self.styles))
            shortest, longest = min(seconds.values()) / 1.6, max(seconds.values()) * 1.6
            axes.set_xlim(shortest, longest)
            by_powers = LogLocator(subs=(1, 2, 5) if longest < 150 * shortest else (1,))
            axes.xaxis.set_major_locator(by_powers if longest > 5 * shortest else MaxNLocator(4))
            axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: duration(value)))
            axes.xaxis.set_minor_locator(NullLocator())
            axes.set_xlabel("Median time to fit and predict")
            self._label(axes, {name: (time, standings.means[name]) for name, time in seconds.items()})

        return self._figure(draw, f"{self.scale.label} against time to fit and predict")

    def blocks(self, scores: "DataFrame | None") -> list[Markup]:
        """Plot scores by block. A crossed design gets one figure for each side, averaged over the other."""
        if scores is None or scores.empty:
            return []
        if "metric" in scores and (is_deciding := scores["metric"] == self.summary["metric"]).any():
            scores = scores[is_deciding]
        scores = scores[scores["algorithm"].isin(list(self.summary["blocks"]["means"]))]
        crossed = DesignFacts.of(self.summary).crossed
        sides = {"train": "Training block", "test": "Test block"} if crossed else {"train": "Block"}
        figures = []
        for side, title in sides.items() if len(scores) else ():
            means = scores.groupby([side, "algorithm"], observed=True)["value"].mean().unstack()
            means = means.loc[sorted(means.index, key=natural)]
            figures.append(self.steps(list(means.index), means.to_dict("list"), title))
        return figures

    def leads(self, leads: Sequence[LeadOverTime]) -> Markup:
        """Plot the recommended algorithm's lead over each other algorithm, period by period."""
        x = list(range(1, len(leads[0]["gaps"]) + 1))
        pick = shorten(self.summary["recommended"], 24)

        def draw(axes: Axes) -> None:
            axes.axhline(0, color=MUTED, lw=0.9)
            self._lines(axes, x, {lead["rival"]: lead["gaps"] for lead in leads}, [True] * len(x), also=[0.0])
            axes.yaxis.set_major_formatter(
                FuncFormatter(lambda value, _: self.scale.tick(round(float(value), self.scale.decimals + 6), gap=True))
            )
            axes.xaxis.set_major_locator(MaxNLocator(12, integer=True))
            axes.set_xlabel("Period")

        unit = ", in points," * self.scale.percent
        return self._figure(draw, "the lead by period", f"Lead of {pick} in {shorten(self.scale.label, 24)}{unit} over")

    def history(self, runs: Sequence[HistoryEntry]) -> Markup | None:
        runs = [run for run in runs if run["metric"] == self.summary["metric"] and alike_in_size(run, runs[-1])]
        if len(runs) < 2 or not any(run["means"] for run in runs):
            return None
        return self.steps([run["finished"][:10] for run in runs], _series(runs), "Run")

    def steps(self, labels: Sequence[str], series: Series, title: str) -> Markup:
        """Plot scores at evenly spaced, labelled steps."""
        x = list(range(len(labels)))

        def draw(axes: Axes) -> None:
            self._lines(axes, x, series, [True] * len(x))
            ticks = {
                at: text
                for at, text in zip(x, _spaced(x, [shorten(label, 12) for label in labels]), strict=True)
                if text
            }
            axes.set_xticks(list(ticks), list(ticks.values()))
            axes.set_xlabel(title)

        return self._figure(draw, f"{self.scale.label} by {title.lower()}")

    def _figure(self, draw: Callable[[Axes], None], description: str, heading: str = "") -> Markup:
        def frame(figure: Figure) -> None:
            # Margins are set by hand: automatic layout draws everything twice, and cannot measure the browser's font.
            means = [0.0, *self.summary["means"].values(), *self.summary["blocks"]["means"].values()]
            left = 0.03 + 0.012 * max(5, *(len(self.scale.score(mean)) for mean in means))
            axes = figure.add_axes((left, 0.145, 1 - left - label_margin(self.styles), 0.765))
            axes.yaxis.set_major_locator(MaxNLocator(8, steps=[1, 2, 5, 10]))
            axes.yaxis.set_major_formatter(
                FuncFormatter(lambda value, _: self.scale.tick(round(float(value), self.scale.decimals + 6)))
            )
            direction = "higher" if self.summary["higher_is_better"] else "lower"
            usual = f"{capital(shorten(self.scale.label, 40))} ({direction} is better)"
            figure.text(0.005, 0.955, heading or usual, color=MUTED)
            axes.xaxis.set_label_coords(0.5, -0.115)
            axes.yaxis.set_label_coords(0, 0)
            draw(axes)

        return figure_svg(frame, capital(description))

    def _lines(
        self, axes: Axes, x: Sequence[float], series: Series, tested: Sequence[bool], also: Sequence[float] = ()
    ) -> None:
        ends = {}
        for name, values in series.items():
            y = [value if value is not None else math.nan for value in values]
            if name not in self.styles:
                axes.plot(x, y, color=FAINT, lw=0.6, zorder=1.5)
                continue
            colour, marker = self.styles[name]
            width = 2.2 if name == self.summary["recommended"] else 1.2
            solid = [value if is_tested else math.nan for value, is_tested in zip(y, tested, strict=True)]
            axes.plot(
                x, solid, color=colour, lw=width, marker=marker if len(x) <= 40 else "", ms=4.5 if len(x) <= 12 else 3
            )
            for index in (index for index, both in enumerate(pairwise(tested)) if not all(both)):
                axes.plot(x[index : index + 2], y[index : index + 2], color=colour, lw=width, ls=(0, (2, 1.5)))
            if hollow := [index for index, is_tested in enumerate(tested) if not is_tested]:
                axes.plot(
                    [x[index] for index in hollow], [y[index] for index in hollow], marker, color=colour, mfc="white"
                )
            if drawn := [point for point in zip(x, y, strict=True) if defined(point[1])]:
                ends[name] = drawn[-1]
        span = Axis.covering([*also, *(value for name in ends or series for value in series[name])])
        axes.set_ylim(span.low, span.high)
        self._label(axes, ends)

    def _label(self, axes: Axes, points: Mapping[str, tuple[float, float]]) -> None:
        label_points(axes, points, self.styles, self.summary["recommended"])


def label_margin(names: Iterable[str]) -> float:
    """Return the share of a figure's width that `label_points` needs."""
    return min(max((_width(shorten(name, 20)) for name in names), default=0) * 0.0135 + 0.05, 0.45)


def label_points(
    axes: Axes, points: Mapping[str, tuple[float, float]], styles: Mapping[str, tuple[str, str]], pick: str | None
) -> None:
    """Name the points that have a style in a column to the right, each as near its own height as the others allow."""
    axes.get_ylim()  # settles limits that are still to be fitted to the data
    to_axes = axes.transData + axes.transAxes.inverted()
    starts = {name: to_axes.transform(point) for name, point in points.items() if name in styles}
    order = sorted(starts, key=lambda name: starts[name][1])
    for name, height in zip(order, _apart([starts[name][1] for name in order]), strict=True):
        x, y = starts[name]
        leader = {"color": MUTED, "lw": 0.5, "ls": ":", "clip_on": False, "scalex": False, "scaley": False}
        axes.plot([x, 0.985, 1.025], [y, y, height], transform=axes.transAxes, **leader)  # type: ignore[arg-type]
        colour, weight = styles[name][0], "bold" if name == pick else "normal"
        axes.text(1.035, height, shorten(name, 20), transform=axes.transAxes, color=colour, va="center", weight=weight)


def _featured(summary: Summary) -> list[str]:
    """Return the algorithms in order of priority for the few colours."""
    standings = at_deciding_size(summary)
    gate = summary["gate"]
    change = summary["details"]["size_change"]
    curve = summary["details"]["curve"]
    largest = list(best_first(curve[-1]["means"], summary)) if curve else []
    design = at_design_size(summary).ranked
    shown = {*design, *standings.means} - set(at_design_size(summary).far_behind()) - set(standings.far_behind())
    changed = [change["loser"], change["winner"]] if change else []
    priority = [summary["recommended"], *changed, gate["champion"] if gate else None, *design[:1], *largest[:1]]
    return [name for name in dict.fromkeys([*priority, *standings.ranked, *design]) if name and name in shown]


def _series(entries: Sequence[CurvePoint | HistoryEntry]) -> Series:
    algorithms = sorted({name for entry in entries for name in entry["means"]})
    return {name: [entry["means"].get(name) for entry in entries] for name in algorithms}


def _shade_untested(axes: Axes, x: Sequence[float], tested: Sequence[bool]) -> None:
    left, right = axes.get_xlim()
    edges = [left, *((a + b) / 2 for a, b in pairwise(x)), right]
    for is_tested, run in groupby(range(len(x)), key=lambda index: tested[index]):
        if not is_tested:
            indices = list(run)
            start, stop = edges[indices[0]], edges[indices[-1] + 1]
            axes.axvspan(start, stop, color="#f1f3f6", lw=0, zorder=0)
            axes.text(
                (start + stop) / 2,
                1.015,
                "untested",
                transform=axes.get_xaxis_transform(),
                ha="center",
                color=MUTED,
                size=8,
            )
    axes.set_xlim(left, right)


def _spaced(x: Sequence[float], labels: Sequence[str]) -> list[str]:
    """Blank the labels that would run into the one before. About 48 characters fit along an axis."""
    character = (x[-1] - x[0]) / 48
    room = (max(map(_width, labels)) + 1) * character if len(x) > 8 else None
    kept = []
    free = -math.inf
    for at, label in zip(x, labels, strict=True):
        half = (room or (_width(label) + 1) * character) / 2
        kept.append(label if at - half >= free else "")
        free = at + half if kept[-1] else free
    return kept


def _apart(heights: Sequence[float]) -> list[float]:
    """Spread ascending heights between 0 and 1 until their labels clear each other."""
    spread = list(heights)
    for index in range(1, len(spread)):
        spread[index] = max(spread[index], spread[index - 1] + _LABEL_GAP)
    ceiling = 1.0
    for index in reversed(range(len(spread))):
        spread[index] = min(spread[index], ceiling)
        ceiling = spread[index] - _LABEL_GAP
    return spread


def _width(text: str) -> int:
    return sum(2 if unicodedata.east_asian_width(character) in "WF" else 1 for character in text)
