"""The sections on feature tests: a grid of features by algorithms, and each algorithm's features against chance."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from mcpbench.report.figures.bars import Axis
from mcpbench.report.numbers import Scale, defined
from mcpbench.report.sections.pairs import Forest, selection_effects
from mcpbench.report.standings import in_order
from mcpbench.report.verdict.split import has_groups
from mcpbench.summary import AnovaRow, FeatureTest, Summary

if TYPE_CHECKING:
    from pandas import DataFrame

_FIRST_ROWS = 25
_MOST_CELLS = 20_000
_STRONGEST, _NEAR_THE_LINE = 12, 4


class Finding(NamedTuple):
    """The result of one algorithm's test of one feature."""

    feature: str
    effect_size: float | None
    p: float | None
    at_floor: bool
    selected: bool
    kept_fraction: float | None


class Cell(NamedTuple):
    """One cell of the feature grid."""

    finding: Finding
    shade: int  # 0 if not selected, else 1 to 4 by effect size within the algorithm


@dataclass(frozen=True)
class FeatureGrid:
    """A table with a row for each feature and a column for each algorithm."""

    algorithms: list[str]
    rows: list[tuple[str, list[Cell | None]]]  # strongest first
    first: int  # how many rows show before the fold
    total: int
    selected: list[int]
    has_negative: bool


@dataclass(frozen=True)
class Card:
    """One algorithm's test. `rows` holds a finding with its place on the axis, or a count of findings left out."""

    algorithm: str
    test: FeatureTest
    selected: int
    total: int
    rows: list[tuple[Finding, str | None] | int]
    null_path: str
    style: str
    ticks: list[tuple[str, str]]
    has_kept: bool


@dataclass(frozen=True)
class FeatureSections:
    """The sections on which features carry signal, and on what selecting them did."""

    grid: FeatureGrid | None
    cards: list[Card]
    measures: dict[tuple[str, int], list[str]]
    grouped: bool
    timed: bool
    weighted: bool
    selection: Forest | None
    kept: FeatureGrid | None
    factorial: list[AnovaRow] | None


def feature_sections(summary: Summary, table: "DataFrame | None") -> FeatureSections:
    """Gather the sections from the summary and the run's `features` table."""
    by_algorithm = findings(table, in_order(summary))
    data = summary["details"]["data"]
    shown = cards(summary, by_algorithm)
    return FeatureSections(
        grid=grid(tested(by_algorithm)),
        cards=shown,
        measures=measures(shown),
        grouped=has_groups(summary),
        timed=bool(data and data["time"]),
        weighted=bool(data and "weight" in data),
        selection=selection_effects(summary, Scale.of(summary)),
        kept=kept(by_algorithm),
        factorial=summary["factorial"],
    )


def findings(table: "DataFrame | None", order: Sequence[str]) -> dict[str, list[Finding]]:
    """Return each algorithm's findings, with the algorithms in the leaderboard's order."""
    if table is None or table.empty:
        return {}
    by_algorithm: dict[str, list[Finding]] = {name: [] for name in [*order, *sorted(set(table["algorithm"]))]}
    columns = table.reindex(columns=["algorithm", *Finding._fields]).astype(object)
    for algorithm, feature, effect, p, at_floor, selected, kept in columns.where(columns.notna(), None).to_numpy():
        by_algorithm[algorithm].append(Finding(feature, effect, p, bool(at_floor), bool(selected), kept))
    return {name: sorted(rows, key=_strongest_first) for name, rows in by_algorithm.items() if rows}


def _strongest_first(finding: Finding) -> tuple[bool, float, str]:
    return not finding.selected, -(finding.effect_size or 0), finding.feature


def tested(by_algorithm: dict[str, list[Finding]]) -> dict[str, list[Finding]]:
    """Leave out the algorithms that only have kept fractions, since an untested feature is not an insignificant one."""
    return {algorithm: rows for algorithm, rows in by_algorithm.items() if any(row.p is not None for row in rows)}


def grid(by_algorithm: dict[str, list[Finding]]) -> FeatureGrid | None:
    if not by_algorithm:
        return None
    cells: dict[str, dict[str, Cell]] = {}
    weight: dict[str, float] = {}
    for algorithm, rows in by_algorithm.items():
        largest = max(row.effect_size or 0 for row in rows)
        for row in rows:
            share = max(row.effect_size or 0, 0) / largest if largest > 0 else 0
            cells.setdefault(row.feature, {})[algorithm] = Cell(row, 1 + min(int(share * 4), 3) if row.selected else 0)
            weight[row.feature] = weight.get(row.feature, 0) + row.selected + share
    features = sorted(cells, key=lambda feature: (-weight[feature], feature))[
        : _MOST_CELLS // max(len(by_algorithm), 10)
    ]
    return FeatureGrid(
        algorithms=list(by_algorithm),
        rows=[(feature, [cells[feature].get(algorithm) for algorithm in by_algorithm]) for feature in features],
        first=len(features) if len(features) <= _FIRST_ROWS + 5 else _FIRST_ROWS,
        total=len(cells),
        selected=[sum(row.selected for row in rows) for rows in by_algorithm.values()],
        has_negative=any(row.selected and (row.effect_size or 0) < 0 for rows in by_algorithm.values() for row in rows),
    )


def kept(by_algorithm: dict[str, list[Finding]]) -> FeatureGrid | None:
    """Return a grid of the share of training blocks that kept each feature, for algorithms with `select: true`."""
    shares = {
        algorithm: [
            row._replace(effect_size=row.kept_fraction, selected=bool(row.kept_fraction))
            for row in rows
            if row.kept_fraction is not None
        ]
        for algorithm, rows in by_algorithm.items()
    }
    return grid({algorithm: rows for algorithm, rows in shares.items() if rows})


def cards(summary: Summary, by_algorithm: dict[str, list[Finding]]) -> list[Card]:
    tests = summary["details"]["feature_tests"]
    return [_card(algorithm, tests[algorithm], rows) for algorithm, rows in by_algorithm.items() if algorithm in tests]


def measures(cards: Sequence[Card]) -> dict[tuple[str, int], list[str]]:
    """Group the algorithms by the name of their effect size and the number of rows that their test read."""
    groups: dict[tuple[str, int], list[str]] = {}
    for card in cards:
        groups.setdefault((card.test["effect_name"], card.test["rows"]), []).append(card.algorithm)
    return groups


def _card(algorithm: str, test: FeatureTest, rows: list[Finding]) -> Card:
    z = {feature: value for feature, value in test["z"].items() if defined(value)}
    rows = sorted(rows, key=lambda row: (not row.selected, -z.get(row.feature, -math.inf), row.feature))
    null = test["null_max"]
    critical = test["critical"]
    # A real feature can lie hundreds of deviations out. asinh is linear where chance lies, and logarithmic beyond.
    axis = Axis.covering(map(math.asinh, (0, critical or 0, *null["edges"], *z.values())))
    selected = sum(row.selected for row in rows)
    shown: list[tuple[Finding, str | None] | int] = []
    for index, row in enumerate(rows):
        if len(rows) <= 20 or index < _STRONGEST or selected - _NEAR_THE_LINE <= index < selected + _NEAR_THE_LINE:
            shown.append((row, axis.bar(math.asinh(z[row.feature])) if row.feature in z else None))
        elif isinstance(shown[-1], int):
            shown[-1] += 1
        else:
            shown.append(1)
    ticks = [value for value in (-10, -3, 0, 1, 3, 10, 30, 100, 1000) if axis.holds(math.asinh(value))]
    return Card(
        algorithm=algorithm,
        test=test,
        selected=selected,
        total=len(rows),
        rows=shown,
        null_path=_histogram(null["edges"], null["counts"], axis),
        style=f"--zero:{axis.at(math.asinh(critical))}" if critical is not None else "",
        ticks=[(axis.at(math.asinh(value)), f"{value:,}".replace("-", "−")) for value in ticks],
        has_kept=any(row.kept_fraction is not None for row in rows),
    )


def _histogram(edges: Sequence[float], counts: Sequence[int], axis: Axis) -> str:
    """Return the histogram as an SVG path in a box of 100 by 100."""
    if not any(counts):
        return ""
    x = [axis.at(math.asinh(edge)).removesuffix("%") for edge in edges]
    tallest = max(counts)
    steps = (f"V{100 - 100 * count / tallest:.0f}H{right}" for count, right in zip(counts, x[1:], strict=True))
    return f"M{x[0]} 100{''.join(steps)}V100z"
