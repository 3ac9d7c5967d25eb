"""Detecting rows that SMOTE made up, each of which lies on the line between two near rows of its class.

Real rows can lie on such a line by chance, above all in columns of small whole numbers. So the count is compared with
two controls: the same count in another class, and the count for lines whose ends have swapped half of their columns.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.neighbors import NearestNeighbors

from mcpbench.notices import Code, Notice
from mcpbench.profile.sample import Sample

MIN_COLUMNS = 3  # in fewer, too many real rows lie on a line
MAX_COLUMNS = 48
MIN_CLASS_ROWS = 30
MAX_CLASSES = 12
NEIGHBOURS = 40
TESTED_ROWS = 4_000  # at most, over all classes
SEARCH_WORK = 3e9  # tested rows times the cells that each is compared with, over all classes
MIN_SHARE = 0.005
MIN_RATIO = 3  # to the controls
P_VALUE = 1e-5
# A line is the less likely to fit by chance the more steps of each column it spans. These are logarithms of that count.
EVIDENCE_LEVELS = np.array([1.0, 2.0, 3.0, 4.0, 5.0, 6.5])
# Where a made-up value lay before it was stored, in steps away from zero: it was rounded, or cast to an integer, or
# the ends of its line are made-up rows that were rounded too.
_ROUNDINGS = ((-0.5, 0.5), (0.0, 1.0), (-1.0, 1.0))
_CHUNK = 50


@dataclass(frozen=True)
class _Counts:
    """How many of a class's tested rows lie on a line, for each kind of rounding and each level of evidence."""

    rows: int
    on_line: np.ndarray
    on_swapped_line: np.ndarray


def made_up_rows(sample: Sample, features: Sequence[str], table_rows: int, rng: np.random.Generator) -> list[Notice]:
    """Warn of the classes that hold rows which were interpolated between others."""
    # SMOTE refuses missing values, so it has not seen a column that has any.
    numeric = [name for name in features if name not in sample.levels and sample.present(name).all()]
    sizes = np.bincount(sample.y) if sample.classes else np.zeros(0, int)
    classes = [code for code in np.argsort(-sizes, kind="stable")[:MAX_CLASSES] if sizes[code] >= MIN_CLASS_ROWS]
    if len(numeric) < MIN_COLUMNS or len(classes) < 2:
        return []
    numbers = np.column_stack([sample.columns[name] for name in numeric]).clip(-1e100, 1e100)  # squares must be finite
    labels = [sample.columns[name] for name in features if name in sample.levels]
    fraction = min(len(sample) / table_rows, 1)
    shares: dict[int, float] = {}
    for standardised in (False, True):
        # A sample holds few whole lines, so it needs more tests. SMOTE itself does not standardise, so that gets fewer.
        effort = min(1 / fraction, 3) / (4 if standardised else 1) / len(classes)
        counts = {}
        for code in classes:
            rows = sample.y == code
            points = _points(numbers[rows], [column[rows] for column in labels], standardised)
            work = len(points) * (points.shape[1] + 30)
            tested = max(int(effort * min(TESTED_ROWS, SEARCH_WORK / work, max(len(sample) / 4, 600))), MIN_CLASS_ROWS)
            counts[code] = _count_on_lines(numbers[rows], points, sample.position[rows], tested, rng)
        for code, own in counts.items():
            excess = _excess_on_lines(own, [counts[other] for other in classes if other != code], fraction)
            shares[code] = max(shares.get(code, 0), _share_made_up(excess, fraction))
    found = [f"{share:.0%} of the rows of {sample.classes[code]!r}" for code, share in shares.items() if share]
    message = (
        f"An estimated {' and '.join(found)}, or more, lie on the line between two near rows of their class, as rows "
        "made up by SMOTE do. A model is then tested on blends of its own training rows. Use the table from before "
        "resampling, and resample inside a Pipeline, which changes only the training rows "
        "(docs/methods/splits-and-leaks.md)."
    )
    return [Notice(Code.POSSIBLE_LEAK, message)] if found else []


def _excess_on_lines(own: _Counts, others: Sequence[_Counts], fraction: float) -> float:
    """Return the share of a class's rows that lie on lines beyond chance, or 0 if chance may account for them."""
    control = min(others, key=lambda other: (other.on_line.sum() + 1) / other.rows)  # SMOTE leaves one class alone
    rate = own.on_line / own.rows
    chance = np.maximum(own.on_swapped_line / own.rows, control.on_line / control.rows)
    p_swapped = stats.binom.sf(own.on_line - 1, own.on_line + own.on_swapped_line, 0.5)
    p_control = stats.binom.sf(own.on_line - 1, own.on_line + control.on_line, own.rows / (own.rows + control.rows))
    is_large = (rate >= MIN_RATIO * chance) & (rate - chance >= MIN_SHARE * fraction**2)
    if not (is_large & (p_swapped < P_VALUE) & (p_control < 0.01)).any():
        return 0.0
    return float(((rate - chance) / np.maximum(1 - chance, 1e-9)).max())


def _share_made_up(excess: float, fraction: float) -> float:
    """Return the share of made-up rows that would put this `excess` on lines, in a sample of this `fraction`.

    A row is seen to be on a line only if the sample has a row of that line on each side of it: an end, or another
    made-up row. With SMOTE's five neighbours there are about 3.5 lines for each real row.
    """
    if excess <= 0:
        return 0.0
    shares = np.arange(1, 100) / 100
    places = np.linspace(0.05, 0.95, 10)
    sampled_on_line = fraction * shares / (1 - shares) / 3.5
    one_side = 1 - (1 - fraction) * np.exp(-np.outer(sampled_on_line, places))
    return float(np.interp(excess, shares * (one_side * one_side[:, ::-1]).mean(axis=1), shares))


def _points(numbers: np.ndarray, labels: Sequence[np.ndarray], standardised: bool) -> np.ndarray:
    """Return the space in which SMOTE may have sought neighbours: the columns as they are, or standardised.

    Labels are one-hot and weighted as SMOTENC weights them.
    """
    spreads = numbers.std(axis=0)
    points = (numbers - numbers.mean(axis=0)) / (np.where(spreads > 0, spreads, 1) if standardised else 1)
    weight = (1 if standardised else np.median(spreads)) / np.sqrt(2)
    commonest = (np.argsort(-np.bincount(column), kind="stable")[:6] for column in labels[:12])
    return np.column_stack(
        [points, *(weight * (column[:, None] == codes) for column, codes in zip(labels, commonest, strict=False))]
    )


def _count_on_lines(
    numbers: np.ndarray, points: np.ndarray, position: np.ndarray, tested: int, rng: np.random.Generator
) -> _Counts:
    """Test random rows of one class against every pair of their nearest neighbours."""
    distinct = np.flatnonzero(~pd.DataFrame(numbers).duplicated())  # copies would crowd out the other neighbours
    rows = rng.permutation(len(distinct))[:tested]
    numbers, steps = _independent_columns(numbers[distinct])
    evidence = np.zeros((2 * len(_ROUNDINGS), len(rows)))
    if numbers.shape[1] >= MIN_COLUMNS and len(distinct) > 3:
        points, position = points[distinct], position[distinct]
        algorithm = "kd_tree" if points.shape[1] <= 6 else "brute"
        search = NearestNeighbors(n_neighbors=min(NEIGHBOURS + 1, len(points)), algorithm=algorithm).fit(points)
        neighbours = search.kneighbors(points[rows], return_distance=False)
        # Values are known to a step of their column, and fractions at best to the six digits that a file may keep.
        digits = np.where((numbers == np.round(numbers)).all(axis=0), 0, 1e-5)
        for start in range(0, len(rows), _CHUNK):
            own, near = rows[start : start + _CHUNK], neighbours[start : start + _CHUNK]
            tolerance = np.maximum(steps, digits * np.abs(numbers[near]).max(axis=1))
            offsets = (numbers[near] - numbers[own, None]) / np.where(numbers[own] < 0, -tolerance, tolerance)[:, None]
            # Rows that follow each other in a smooth series lie on a line too. SMOTE writes its rows in random order.
            follows = np.abs(position[near] - position[own, None]) <= 2
            evidence[:, start : start + _CHUNK] = list(_best_evidence(offsets, follows))
    on_line, on_swapped_line = np.split((evidence[:, :, None] >= EVIDENCE_LEVELS).sum(axis=1), 2)
    return _Counts(len(rows), on_line, on_swapped_line)


def _independent_columns(numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the columns with the most distinct values, less those that restate another, and their smallest steps."""
    gaps = np.diff(np.sort(numbers, axis=0), axis=0)
    distinct = (gaps > 0).sum(axis=0)
    chosen = np.argsort(-distinct, kind="stable")[: min(MAX_COLUMNS, np.count_nonzero(distinct))]
    if len(chosen) > 1:
        chosen = chosen[~np.tril(np.abs(np.corrcoef(numbers[:, chosen].T)) > 0.999, -1).any(axis=1)]
    return numbers[:, chosen], np.where(gaps > 0, gaps, np.inf)[:, chosen].min(axis=0, initial=np.inf)


def _best_evidence(offsets: np.ndarray, follows: np.ndarray) -> Iterator[np.ndarray]:
    """Yield each row's best evidence of lying on a line between two neighbours, for each kind of rounding.

    Then yield the same for swapped lines. `offsets` lead from each row to its neighbours, in steps away from zero.
    """
    # Rounding keeps order, so no column has both ends on the same side of the row. Few pairs pass this cheap test.
    sides = np.concatenate([offsets > 0, offsets < 0], axis=2).astype(np.float32)
    differs = (offsets != 0).astype(np.float32)
    is_between = (sides @ sides.transpose(0, 2, 1) == 0) & (differs @ differs.transpose(0, 2, 1) >= MIN_COLUMNS)
    is_between &= ~(follows[:, :, None] & follows[:, None, :])
    row, first, second = np.nonzero(np.triu(is_between))
    start, end = offsets[row, first], offsets[row, second]
    by_column = np.log1p(np.minimum(np.abs(start), np.abs(end)))
    evidence = by_column.sum(axis=1) - by_column.max(axis=1)  # one column only fixes the place along the line
    counted = evidence >= EVIDENCE_LEVELS[0]
    row, start, end, evidence = row[counted], start[counted], end[counted], evidence[counted]
    length = np.abs(end - start)
    swapped = np.argsort(np.argsort(-length, axis=1), axis=1) % 2 == 1
    for origin, goal in ((start, end), (np.where(swapped, end, start), np.where(swapped, start, end))):
        for low, high in _ROUNDINGS:
            with np.errstate(divide="ignore", invalid="ignore"):
                middle = np.where(length > 0, ((low + high) / 2 - origin) / (goal - origin), 0)
                slack = (high - low - 1e-6) / 2 / length  # a column in which the ends agree allows any place
            fits = (middle - slack).max(axis=1) < (middle + slack).min(axis=1)
            best = np.zeros(len(offsets))
            np.maximum.at(best, row[fits], evidence[fits])
            yield best
