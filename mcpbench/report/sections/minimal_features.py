"""The section on the fewest features: what each smaller set loses, what to keep, and the config lines for that."""

import json
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from markupsafe import Markup
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

from mcpbench.report.figures.svg import COLOURS, INK, MUTED, figure_svg
from mcpbench.report.minimal_text import finding_sentence
from mcpbench.report.numbers import Scale
from mcpbench.report.sections.features import Finding, findings, tested
from mcpbench.report.sentences import shorten
from mcpbench.summary import FeatureSearch, MinimalSet, SearchStep, Summary

if TYPE_CHECKING:
    from pandas import DataFrame

_MOST_TICKS = 16
_PLAIN = re.compile(r"(?!(true|false|null|none|yes|no|on|off|y|n)$)[a-z_][\w-]*", re.IGNORECASE | re.ASCII)


class SearchedFeature(NamedTuple):
    """A feature in the table of those to keep or to drop."""

    feature: str
    finding: Finding | None  # of the randomization test


@dataclass(frozen=True)
class MinimalSection:
    """One algorithm's search for the fewest features."""

    algorithm: str
    sentence: str
    search: FeatureSearch
    steps: list[tuple[int, SearchStep]]  # each with the number of features that it leaves
    chart: Markup | None
    keep: list[SearchedFeature]
    drop: list[SearchedFeature]  # in the order in which they were dropped
    was_tested: bool
    config: str


def minimal_sections(summary: Summary, table: "DataFrame | None") -> list[MinimalSection]:
    """Return a section for each algorithm that has a minimal set. `table` is the run's `features`."""
    sets = summary["minimal_features"]
    sections = []
    by_algorithm = tested(findings(table, [])) if sets else {}
    for name, chosen in sets.items():
        search = summary["details"]["minimal_features"][name]
        by_feature = {row.feature: row for row in by_algorithm.get(name, ())}
        steps = list(_sized(search))
        dropped = [feature for size, step in steps if size >= len(chosen["features"]) for feature in step["dropped"]]
        sections.append(
            MinimalSection(
                algorithm=name,
                sentence=finding_sentence(summary, name),
                search=search,
                steps=steps,
                chart=_chart(summary, name, search["features"], steps, chosen) if steps else None,
                keep=[SearchedFeature(feature, by_feature.get(feature)) for feature in chosen["features"]],
                drop=[SearchedFeature(feature, by_feature.get(feature)) for feature in dropped],
                was_tested=bool(by_feature),
                config=_config_lines(name, chosen["features"]),
            )
        )
    return sections


def _sized(search: FeatureSearch) -> Iterator[tuple[int, SearchStep]]:
    left = search["features"]
    for step in search["steps"]:
        yield (left := left - len(step["dropped"])), step


def _chart(
    summary: Summary, name: str, features: int, steps: Sequence[tuple[int, SearchStep]], chosen: MinimalSet
) -> Markup:
    """Plot the loss of each set. The sets are evenly spaced, or a wide table's first steps would crowd out the last."""
    scale = Scale.of(summary)
    margin = summary["margin"] or 0
    sizes = [features, *(size for size, _ in steps)]

    def draw(figure: Figure) -> None:
        axes = figure.add_axes((0.12, 0.145, 0.76, 0.765))
        axes.axhline(margin, color=INK, ls="--", lw=1)
        axes.text(1.01, margin, "margin", transform=axes.get_yaxis_transform(), va="center")
        losses = [0, *(math.nan if step["loss"] is None else step["loss"] for _, step in steps)]
        axes.plot(losses, color=COLOURS[0], alpha=0.35)
        axes.plot(0, 0, "o", color=COLOURS[0])
        for at, (_, step) in enumerate(steps, 1):
            colour, marker = (COLOURS[0], "o") if step["passed"] else (COLOURS[1], "X")
            if step["low"] is not None and step["high"] is not None:
                axes.plot([at, at], [step["low"], step["high"]], color=colour, alpha=0.6)
            axes.plot(at, losses[at], marker, color=colour, ms=4.5 if step["passed"] else 6.5)
        axes.plot(sizes.index(len(chosen["features"])), chosen["loss"], "o", ms=11, mfc="none", mec=INK)
        every = -(-len(sizes) // _MOST_TICKS)
        ticks = range(sizes.index(len(chosen["features"])) % every, len(sizes), every)
        axes.set_xticks(ticks, [f"{sizes[at]:,}" for at in ticks])
        axes.set_xlabel("Features kept")
        axes.yaxis.set_major_locator(MaxNLocator(8, steps=[1, 2, 5, 10]))
        axes.yaxis.set_major_formatter(FuncFormatter(lambda y, _: scale.tick(round(y, scale.decimals + 6), gap=True)))
        unit = ", in points" if scale.percent else ""
        figure.text(0.005, 0.955, f"Loss in {shorten(scale.label, 40)}{unit}, against all features", color=MUTED)

    return figure_svg(draw, f"The loss of {shorten(name, 120)} against the number of features")


def _config_lines(name: str, features: Sequence[str]) -> str:
    """Return YAML with only the `include` key, since the summary may hold the entry's other keys partly redacted."""
    return f"algorithms:\n  {_as_yaml(name)}:\n    include: [{', '.join(map(_as_yaml, features))}]"


def _as_yaml(text: str) -> str:
    """Return the text as a YAML scalar, quoted unless it can only be read as a string."""
    return text if _PLAIN.fullmatch(text) else json.dumps(text, ensure_ascii=not text.isprintable())
