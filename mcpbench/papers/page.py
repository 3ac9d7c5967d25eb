"""results.json as one offline page. The shaded bands in its charts are the Monte Carlo intervals."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import pairwise
from typing import Any

from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator, PercentFormatter

from mcpbench.papers.adult import NAMES
from mcpbench.report.figures.svg import COLOURS, INK, MARKERS, figure_svg
from mcpbench.report.page import render_page

Figures = Mapping[str, Any]
TESTS = {
    "single": "Single score",
    "folds_pooled": "Cross-validation, pooled",
    "folds_summed": "Cross-validation, summed",
    "randomization": "Randomization",
    "bonferroni": "Bonferroni",
}
_WIDE, _NARROW, _LOW = (5.6, 3.3), (3.7, 2.7), (5.6, 2.6)  # in inches


def render(results: Mapping[str, Any]) -> str:
    return render_page(
        "papers.html",
        package="mcpbench.papers",
        title="The papers, reproduced",
        **results,
        **results["figures"],
        charts=_charts(results["figures"]),
        count=Counter(claim["verdict"] for claim in results["claims"] if claim["source"] != "mcpbench"),
        algorithms=NAMES,
        tests=TESTS,
    )


def _charts(figures: Figures) -> dict[str, Markup]:
    influences = figures["influences"]
    gaps = influences["gaps"]
    correlated = partial(_gap, influences["correlations"], {"": gaps["dependence"]}, "Correlation of the two scores")
    led = partial(_gap, influences["leads"], {"": gaps["lead"]}, "Lead of the better score (standard deviations)")
    return {
        "maxima": _chart(partial(_maxima, figures["maxima"]), "Distribution of the largest of 1, 10 and 30 scores"),
        "correlation": _chart(correlated, "The gap by correlation", _NARROW),
        "size": _chart(partial(_gap_by_size, influences), "The gap by sample size", _NARROW),
        "lead": _chart(led, "The gap by difference in expected value", _NARROW),
        "dependence": _chart(partial(_dependence, figures["dependence"]), "False alarms of five tests by correlation"),
        "oversearching": _chart(partial(_oversearching, figures["oversearching"]), "Error by rules searched", _LOW),
    }


def _chart(draw: Callable[[Axes], None], description: str, size: tuple[float, float] = _WIDE) -> Markup:
    def on_figure(figure: Figure) -> None:
        # Fixed margins: the browser sets the text, so matplotlib's own measure of it is no guide.
        width, height = size
        draw(figure.add_axes((0.68 / width, 0.52 / height, 1 - 0.88 / width, 1 - 0.62 / height)))

    return figure_svg(on_figure, description, size)


def _lines(axes: Axes, x: Sequence[float], lines: Mapping[str, Sequence[Mapping[str, float]]]) -> None:
    for (label, estimates), colour, marker in zip(lines.items(), COLOURS, MARKERS, strict=False):
        value, low, high = ([estimate[key] for estimate in estimates] for key in ("value", "low", "high"))
        axes.fill_between(x, low, high, color=colour, alpha=0.18, linewidth=0)
        axes.plot(x, value, color=colour, marker=marker, label=label, clip_on=False)


def _log_axis(axes: Axes, ticks: Sequence[int]) -> None:
    axes.set_xscale("log")
    axes.set_xticks(ticks, [f"{tick:,}" for tick in ticks])
    axes.xaxis.set_minor_locator(NullLocator())


def _maxima(figures: Figures, axes: Axes) -> None:
    edges = figures["edges"]
    middles = [(left + right) / 2 for left, right in pairwise(edges)]
    for row, colour in zip(figures["rows"], COLOURS, strict=False):
        axes.stairs(row["density"], edges, fill=True, color=colour, alpha=0.3, label=f"n = {row['n']}")
        axes.plot(middles, row["formula_density"], color=colour)
    axes.set(xlabel="Largest chi-square score", ylabel="Density", xlim=(0, edges[-1]))
    axes.legend()


def _gap(x: Sequence[float], lines: Figures, label: str, axes: Axes) -> None:
    _lines(axes, x, lines)
    axes.set(xlabel=label, ylabel="Gap", ylim=(0, None))


def _gap_by_size(figures: Figures, axes: Axes) -> None:
    lines = {"2 scores": figures["gaps"]["size_two"], f"{figures['many']} scores": figures["gaps"]["size_many"]}
    _gap(figures["sample_sizes"], lines, "Rows in the sample", axes)
    _log_axis(axes, figures["sample_sizes"])
    axes.legend(loc="upper right")


def _dependence(figures: Figures, axes: Axes) -> None:
    _lines(axes, figures["correlations"], {label: figures["rates"][test] for test, label in TESTS.items()})
    axes.axhline(figures["level"], color=INK, linewidth=0.8, linestyle="--")
    axes.set(xlabel="Correlation between attributes", ylabel="Trials called significant", ylim=(0, 1.2))
    axes.set_yticks([0, 0.2, 0.4, 0.6, 0.8])
    axes.yaxis.set_major_formatter(PercentFormatter(1, 0))
    axes.legend(loc="upper right", ncols=2)


def _oversearching(figures: Figures, axes: Axes) -> None:
    _lines(axes, figures["rules"], {"No remedy": figures["none"], "Bonferroni": figures["bonferroni"]})
    _log_axis(axes, figures["rules"])
    axes.set(xlabel="Rules searched", ylabel="True error")
    axes.yaxis.set_major_formatter(PercentFormatter(1, 0))
    axes.locator_params(axis="y", nbins=5, steps=[1, 2, 5, 10])
    axes.legend(loc="upper right")
