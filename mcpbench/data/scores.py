"""Scores made elsewhere, for `mcpbench analyze`: a long or a wide table becomes one complete array."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice, product

import numpy as np
import pandas as pd
import pyarrow as pa

from mcpbench import limits
from mcpbench.data.score_columns import Cell, list_cells
from mcpbench.data.score_sheet import Sheet, load
from mcpbench.data.text.forms import SYMBOLS, Reading, parse, tally
from mcpbench.data.text.header import MISSING_NUMBER
from mcpbench.errors import InputError, Notice, listing
from mcpbench.labels import ALIKE, alike, natural

LARGEST = 1e100  # sums of squares of anything larger could overflow


@dataclass(frozen=True)
class ScoreTable:
    names: tuple[str, ...]  # sorted
    values: np.ndarray  # (algorithms, blocks), or (algorithms, training blocks, test blocks) when crossed
    train_labels: tuple[str, ...]
    test_labels: tuple[str, ...]  # the same as train_labels when blocked
    column: str | None  # the score's name; a wide table has none
    percent: bool  # the values were written with percent signs, and are as written: 15% is 15
    notices: list[Notice]


def read_scores(source: "str | os.PathLike[str] | pd.DataFrame") -> ScoreTable:
    """Read a CSV, TSV, Parquet or xlsx file, or a DataFrame. The order of its rows and columns does not matter."""
    sheet = load(source)
    cells, column = list_cells(sheet)
    pairs = {(cell.train, cell.test) for cell in cells}
    blocked = len(pairs) == len({train for train, _ in pairs}) == len({test for _, test in pairs})
    if blocked:
        labels = {(train, test): train if train == test else f"{train}/{test}" for train, test in pairs}
        cells = [cell._replace(train=labels[cell.train, cell.test], test="") for cell in cells]
    names = tuple(sorted({cell.algorithm for cell in cells}))
    trains, tests = _in_order(cell.train for cell in cells), _in_order(cell.test for cell in cells)
    _check_shape(sheet, names, trains, None if blocked else tests)
    similar = [f"{listing(found)} {ALIKE}." for labels in (names, trains, tests) for found in alike(labels)]
    rows = _arrange(sheet, cells, names, trains, tests, hint=f" {similar[0]}" if similar else "")
    values, percent = _numbers(sheet, cells)
    shape = (len(names), len(trains)) if blocked else (len(names), len(trains), len(tests))
    notices = sheet.notices + [
        Notice("similar_labels", f"{text} If they are one, spell them alike.") for text in similar
    ]
    return ScoreTable(
        names, values[rows].reshape(shape), trains, trains if blocked else tests, column, percent, notices
    )


def _in_order(labels: Iterable[str]) -> tuple[str, ...]:
    return tuple(sorted(set(labels), key=natural))


def _check_shape(sheet: Sheet, names: Sequence[str], trains: Sequence[str], tests: Sequence[str] | None) -> None:
    if len(names) < 2:
        raise InputError(
            f"{sheet.name} has scores for {names[0]!r} only, and a comparison needs at least two algorithms."
        )
    if tests is None and len(trains) < 2:
        raise InputError(f"{sheet.name} has one block only, and it takes at least two to measure how much scores vary.")
    if tests is not None and min(len(trains), len(tests)) < 2:
        raise InputError(
            f"{sheet.name} is a crossed design of {len(trains):,} by {len(tests):,} blocks, and it takes at least "
            "two training blocks and two test blocks to measure how much scores vary."
        )
    for count, limit, what in (
        (len(names), limits.ALGORITHMS, "algorithms"),
        (max(len(trains), len(tests or ())), limits.BLOCKS, "blocks"),
    ):
        if count > limit:
            raise InputError(f"{sheet.name} has {count:,} {what}, over the limit of {limit:,}.")


def _describe(algorithm: str, train: str, test: str) -> str:
    return f"{algorithm!r} on " + (f"train {train!r} and test {test!r}" if test else f"block {train!r}")


def _arrange(
    sheet: Sheet, cells: Sequence[Cell], names: Sequence[str], trains: Sequence[str], tests: Sequence[str], hint: str
) -> list[int]:
    """The index of the one cell for each algorithm and block, in the order of the array."""
    places: dict[tuple[str, str, str], int] = {}
    for i, cell in enumerate(cells):
        if (first := places.setdefault(cell[:3], i)) != i:
            raise InputError(
                f"The score of {_describe(*cell[:3])} is repeated, on {sheet.row_word} "
                f"{sheet.rows[cells[first].row].line:,} and {sheet.place(cell.row)}. Keep one, or relabel its block."
            )
    places = {key: i for key, i in places.items() if cells[i].text.casefold() not in MISSING_NUMBER}
    if lacking := len(names) * len(trains) * len(tests) - len(places):
        missing = islice((key for key in product(names, trains, tests) if key not in places), 3)
        more = f" and {lacking - 3:,} more" if lacking > 3 else ""
        raise InputError(
            f"{sheet.name} is missing the score of {', '.join(_describe(*key) for key in missing)}{more}. "
            f"Every algorithm needs a score on every block.{hint}"
        )
    return [places[key] for key in product(names, trains, tests)]


def _numbers(sheet: Sheet, cells: Sequence[Cell]) -> tuple[np.ndarray, bool]:
    """The scores as written, and whether they had percent signs."""
    texts = pa.array([cell.text for cell in cells], pa.string())
    forms = tally(texts)

    def shown(text: str) -> str:
        cell = next(cell for cell in cells if cell.text.startswith(text))
        return f"{cell.text[:60]!r} on {sheet.place(cell.row)}"

    point, comma = ("point", "whole_with_point"), ("comma",)
    if forms.count(*point) and forms.count(*comma):
        both = f"{shown(forms.example(*point))} and {shown(forms.example(*comma))}"
        raise InputError(f"{both} have different decimal marks. Write every score with the same one.")
    if not forms.count(*point, *comma):
        unsure = ["comma_or_thousands"] + ["point_or_thousands"] * (sheet.delimiter == ";")
        if forms.count(*unsure):
            raise InputError(
                f"{shown(forms.example(*unsure))} may have a decimal mark or a thousands separator. "
                "Save the table with commas between the columns, decimal points and no separator, or as xlsx."
            )
    decimal = "," if forms.count(*comma) else "."
    values = parse(texts, Reading("float", decimal)).to_numpy(zero_copy_only=False)
    if len(bad := np.flatnonzero(~(np.abs(values) < LARGEST))):
        cell = cells[bad[0]]
        raise InputError(
            f"The score of {_describe(*cell[:3])} is {cell.text[:60]!r}, on {sheet.place(cell.row)}. "
            "It must be a finite number."
        )
    for symbol in SYMBOLS:
        if 0 < forms.count(symbol) < len(cells):
            plain = next(cell for cell in cells if symbol not in cell.text)
            raise InputError(
                f"{shown(forms.example(symbol))} has a {symbol} sign and {plain.text!r} on {sheet.row_word} "
                f"{sheet.rows[plain.row].line:,} has none. Write every score in the same unit."
            )
    thousands = "point_or_thousands" if decimal == "," else "comma_or_thousands"
    # Among scores such as 15,2 a 15.231 is more likely a slip than a score a thousand times the others.
    if forms.count(thousands) and np.median(np.abs(values)) < 100:
        raise InputError(
            f"{shown(forms.example(thousands))} may have a decimal mark or a thousands separator. "
            "Write every score with the same decimal mark and no separator."
        )
    return values, bool(forms.count("%"))
