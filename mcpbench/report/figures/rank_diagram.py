"""The critical difference diagram: mean ranks on one axis, with a bar across those not shown to differ."""

import math
from collections import defaultdict

from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from mcpbench.report.figures.svg import COLOURS, INK, MUTED, figure_svg
from mcpbench.report.numbers import mean_rank
from mcpbench.report.sentences import shorten
from mcpbench.summary import AcrossDatasets, Summary

_MOST_SHOWN = 20
# Heights in inches, which are also the units of the vertical axis.
_ABOVE, _BAR, _LABEL, _BELOW = 0.8, 0.12, 0.22, 0.35


def rank_diagram(summary: Summary, across: AcrossDatasets) -> Markup:
    """Draw the diagram. Its bars follow the deciding test, and Nemenyi's critical difference is shown as a ruler."""
    letters = {row["algorithm"]: row["letters"] for row in summary["blocks"]["intervals"]}
    ranks = dict(list(across["mean_ranks"].items())[:_MOST_SHOWN])
    groups = _groups({name: letters[name] for name in ranks})
    last = max(2, min(len(across["mean_ranks"]), math.ceil(max(ranks.values())) + 1))
    half = math.ceil(len(ranks) / 2)
    labels_from = _BAR * (len(groups) + 2)
    depth = labels_from + _LABEL * half
    height = _ABOVE + depth + _BELOW

    def draw(figure: Figure) -> None:
        axes = figure.add_axes((0.29, _BELOW / height, 0.42, depth / height), xlim=(1, last), ylim=(depth, 0))
        _rank_axis(axes)
        _ruler(axes, across["critical_difference"], last)
        for index, members in enumerate(groups, 1):
            x = [ranks[name] for name in members]
            axes.plot(x, [_BAR * index] * len(x), color=INK, lw=2.5, marker="o", ms=4, clip_on=False, zorder=3)
        for index, (name, rank) in enumerate(ranks.items()):
            left = index < half
            y = labels_from + _LABEL * (index if left else len(ranks) - 1 - index)
            colour = COLOURS[0] if name in summary["best"] else MUTED
            axes.plot([rank, rank, 1 if left else last], [0, y, y], color=colour, lw=1, clip_on=False)
            axes.text(
                -0.02 if left else 1.02,
                y,
                f"{shorten(name, 15)} {mean_rank(rank)}",
                transform=axes.get_yaxis_transform(),
                ha="right" if left else "left",
                va="center",
                color=colour,
                size=9,
            )
        shown = f" The best {len(ranks)} are drawn." if len(ranks) < len(across["mean_ranks"]) else ""
        note = f"Mean rank; 1 is best. Dots on one bar are not shown to differ.{shown}"
        figure.text(0.5, 0.12 / height, note, ha="center", color=MUTED, size=9)

    return figure_svg(draw, "Critical difference diagram of mean ranks", (5.6, height))


def _groups(letters: dict[str, str]) -> list[list[str]]:
    """Return the sets of two or more algorithms that share a letter, except subsets of another set."""
    by_letter = defaultdict(list)
    for name, its_letters in letters.items():
        for letter in its_letters:
            by_letter[letter].append(name)
    groups = list(dict.fromkeys(tuple(members) for members in by_letter.values() if len(members) > 1))
    return [list(group) for group in groups if not any(set(group) < set(other) for other in groups)]


def _rank_axis(axes: Axes) -> None:
    axes.xaxis.tick_top()
    axes.xaxis.set_major_locator(MaxNLocator(10, integer=True))
    axes.set_yticks([])
    axes.spines["top"].set_visible(True)
    axes.spines["bottom"].set_visible(False)


def _ruler(axes: Axes, length: float, last: int) -> None:
    """Draw the critical difference. With few datasets it is longer than the axis, and is only stated."""
    if 1 + length <= last:
        axes.plot([1, 1 + length], [-0.42] * 2, color=MUTED, lw=1, marker="|", ms=6, clip_on=False)
    axes.text(1, -0.54, f"Critical difference {mean_rank(length)}", color=MUTED, size=9)
