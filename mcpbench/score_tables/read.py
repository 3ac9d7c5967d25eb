"""Scores made elsewhere, for `mcpbench analyze`: a long or a wide table becomes one complete array."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice, product

import numpy as np
import pandas as pd
import pyarrow as pa

from mcpbench import limits
from mcpbench.errors import InputError, listing
from mcpbench.labels import ALIKE, alike, natural
from mcpbench.notices import Code, Notice
from mcpbench.score_tables.column_names import FLAGS
from mcpbench.score_tables.columns import is_search, list_cells
from mcpbench.score_tables.datasets import average_by_dataset, dataset_labels, find_folds
from mcpbench.score_tables.roles import Choices, Roles
from mcpbench.score_tables.sheet import ScoreCell, Sheet, load_sheet
from mcpbench.sources.csv.header import MISSING_NUMBER
from mcpbench.sources.csv.value_formats import SYMBOLS, ColumnType, count_formats, parse
from mcpbench.summary import Reading

LARGEST = 1e100  # sums of squares of anything larger could overflow


@dataclass(frozen=True)
class ScoreTable:
    """Every algorithm's score on every block. If the scores are from several datasets, each of those is one block."""

    names: tuple[str, ...]  # sorted
    values: np.ndarray  # (algorithms, blocks), or (algorithms, training blocks, test blocks) when crossed
    train_labels: tuple[str, ...]
    test_labels: tuple[str, ...]  # the same as train_labels when blocked
    column: str | None  # the score's name; a wide table has none
    percent: bool  # the values were written with percent signs, and are as written: 15% is 15
    notices: list[Notice]
    reading: Reading
    metrics: tuple[str, ...] = ()  # of each dataset, if they differ
    directions: Mapping[str, bool] = field(
        default_factory=dict
    )  # by metric, where the source says that higher is better
    from_search: bool = False  # scikit-learn's searches write every score so that higher is better


def read_scores(source: "str | os.PathLike[str] | pd.DataFrame", choices: Choices | None = None) -> ScoreTable:
    """Read a file in any format that a run reads, or a DataFrame. The order of rows and columns does not matter."""
    choices = choices or Choices()
    sheet = load_sheet(source)
    cells, column, roles = list_cells(sheet, choices)
    names = tuple(sorted({cell.algorithm for cell in cells}))
    _check_algorithms(sheet, names)
    if not choices.independent and (datasets := dataset_labels(sheet, roles, cells)):
        return _by_dataset(sheet, roles, cells, datasets, names, column)
    pairs = {(cell.train, cell.test) for cell in cells}
    blocked = len(pairs) == len({train for train, _ in pairs}) == len({test for _, test in pairs})
    if blocked:
        labels = {(train, test): train if train == test else f"{train}/{test}" for train, test in pairs}
        cells = [cell._replace(train=labels[cell.train, cell.test], test="") for cell in cells]
    trains, tests = _in_order(cell.train for cell in cells), _in_order(cell.test for cell in cells)
    _check_blocks(sheet, trains, None if blocked else tests)
    rows = _arrange(sheet, cells, names, trains, tests)
    values, percent = _numbers(sheet, cells)
    shape = (len(names), len(trains)) if blocked else (len(names), len(trains), len(tests))
    reading = Reading(kind="independent", columns=[], folds=None, left_out=[])
    if blocked and not choices.independent and (folds := find_folds(sheet, roles, cells)):
        reading = Reading(kind="folds", columns=folds.columns, folds=folds.number, left_out=[])
    notices = sheet.notices + _spelling_notices(names, trains, tests)
    return ScoreTable(
        names,
        values[rows].reshape(shape),
        trains,
        trains if blocked else tests,
        column,
        percent,
        notices,
        reading,
        from_search=is_search(sheet),
    )


def _by_dataset(
    sheet: Sheet,
    roles: Roles,
    cells: Sequence[ScoreCell],
    labels: Sequence[str],
    names: tuple[str, ...],
    column: str | None,
) -> ScoreTable:
    """One score for each algorithm and dataset. `labels` has each cell's dataset."""
    scored = list(
        _scored(sheet, [cell._replace(test="") if cell.test == cell.train else cell for cell in cells]).values()
    )
    datasets = _in_order(labels)
    if len({(cells[i].algorithm, labels[i]) for i in scored}) < len(names) * len(datasets):
        _refuse_spellings(sheet, names, datasets)
    values, percent = _numbers(sheet, [cells[i] for i in scored])
    scores = ((cells[i].algorithm, labels[i], value) for i, value in zip(scored, values.tolist(), strict=True))
    means = average_by_dataset(sheet.name, names, datasets, scores)
    metrics: tuple[str, ...] = ()
    if roles["metric"] and len(set(by_row := sheet.column(roles["metric"][0]))) > 1:
        metric_of = {label: by_row[cell.row] for label, cell in zip(labels, cells, strict=True)}
        metrics, column = tuple(metric_of[dataset] for dataset in means.kept), None
    columns = [sheet.headers[i] for i in roles["dataset"]]
    reading = Reading(kind="datasets", columns=columns, folds=None, left_out=means.left_out)
    notices = sheet.notices + means.notices + _spelling_notices(names, datasets)
    return ScoreTable(names, means.values, means.kept, means.kept, column, percent, notices, reading, metrics)


def _in_order(labels: Iterable[str]) -> tuple[str, ...]:
    return tuple(sorted(set(labels), key=natural))


def _spellings(*kinds: Sequence[str]) -> list[str]:
    return [
        f"{listing(found)} {ALIKE}. If they are one, spell them alike." for labels in kinds for found in alike(labels)
    ]


def _spelling_notices(*kinds: Sequence[str]) -> list[Notice]:
    return [Notice(Code.SIMILAR_LABELS, text) for text in _spellings(*kinds)]


def _refuse_spellings(sheet: Sheet, *kinds: Sequence[str]) -> None:
    """Where scores are missing, blame a name that is spelt in two ways, if there is one."""
    if spellings := _spellings(*kinds):
        raise InputError(f"In {sheet.name}, {spellings[0]} As they stand, some scores are missing.")


def _check_algorithms(sheet: Sheet, names: Sequence[str]) -> None:
    if len(names) < 2:
        raise InputError(
            f"{sheet.name} has scores for {names[0]!r} only, and a comparison needs at least two algorithms."
        )
    if len(names) > limits.ALGORITHMS:
        raise InputError(f"{sheet.name} has {len(names):,} algorithms, over the limit of {limits.ALGORITHMS:,}.")


def _check_blocks(sheet: Sheet, trains: Sequence[str], tests: Sequence[str] | None) -> None:
    if tests is None and len(trains) < 2:
        raise InputError(f"{sheet.name} has one block only, and it takes at least two to measure how much scores vary.")
    if tests is not None and min(len(trains), len(tests)) < 2:
        raise InputError(
            f"{sheet.name} is a crossed design of {len(trains):,} by {len(tests):,} blocks, and it takes at least "
            "two training blocks and two test blocks to measure how much scores vary."
        )
    if (count := max(len(trains), len(tests or ()))) > limits.BLOCKS:
        raise InputError(f"{sheet.name} has {count:,} blocks, over the limit of {limits.BLOCKS:,}.")


def _describe(algorithm: str, train: str, test: str) -> str:
    return f"{algorithm!r} on " + (f"train {train!r} and test {test!r}" if test else f"block {train!r}")


def _scored(sheet: Sheet, cells: Sequence[ScoreCell]) -> dict[tuple[str, str, str], int]:
    """The index of each cell that has a score, by its algorithm and block. A repeat is refused."""
    places: dict[tuple[str, str, str], int] = {}
    for i, cell in enumerate(cells):
        if (first := places.setdefault(cell[:3], i)) != i:
            raise InputError(
                f"The score of {_describe(*cell[:3])} is repeated, on {sheet.row_word} "
                f"{sheet.rows[cells[first].row].line:,} and {sheet.place(cell.row)}. Keep one, or relabel its block. "
                f"{FLAGS}"
            )
    return {key: i for key, i in places.items() if cells[i].text.casefold() not in MISSING_NUMBER}


def _arrange(
    sheet: Sheet, cells: Sequence[ScoreCell], names: Sequence[str], trains: Sequence[str], tests: Sequence[str]
) -> list[int]:
    """The index of the one cell for each algorithm and block, in the order of the array."""
    places = _scored(sheet, cells)
    if lacking := len(names) * len(trains) * len(tests) - len(places):
        _refuse_spellings(sheet, names, trains, tests)
        missing = islice((key for key in product(names, trains, tests) if key not in places), 3)
        more = f" and {lacking - 3:,} more" if lacking > 3 else ""
        raise InputError(
            f"{sheet.name} is missing the score of {', '.join(_describe(*key) for key in missing)}{more}. "
            "Every algorithm needs a score on every block."
        )
    return [places[key] for key in product(names, trains, tests)]


def _numbers(sheet: Sheet, cells: Sequence[ScoreCell]) -> tuple[np.ndarray, bool]:
    """The scores as written, and whether they had percent signs."""
    texts = pa.array([cell.text for cell in cells], pa.string())
    formats = count_formats(texts)

    def shown(text: str) -> str:
        cell = next(cell for cell in cells if cell.text.startswith(text))
        return f"{cell.text[:60]!r} on {sheet.place(cell.row)}"

    point, comma = ("point", "whole_with_point"), ("comma",)
    if formats.count(*point) and formats.count(*comma):
        both = f"{shown(formats.example(*point))} and {shown(formats.example(*comma))}"
        raise InputError(f"{both} have different decimal marks. Write every score with the same one.")
    if not formats.count(*point, *comma):
        unsure = ["comma_or_thousands"] + ["point_or_thousands"] * (sheet.delimiter == ";")
        if formats.count(*unsure):
            raise InputError(
                f"{shown(formats.example(*unsure))} may have a decimal mark or a thousands separator. "
                "Save the table with commas between the columns, decimal points and no separator, or as xlsx."
            )
    decimal = "," if formats.count(*comma) else "."
    values = parse(texts, ColumnType("float", decimal)).to_numpy(zero_copy_only=False)
    if len(bad := np.flatnonzero(~(np.abs(values) < LARGEST))):
        cell = cells[bad[0]]
        raise InputError(
            f"The score of {_describe(*cell[:3])} is {cell.text[:60]!r}, on {sheet.place(cell.row)}. "
            "It must be a finite number."
        )
    for symbol in SYMBOLS:
        if 0 < formats.count(symbol) < len(cells):
            plain = next(cell for cell in cells if symbol not in cell.text)
            raise InputError(
                f"{shown(formats.example(symbol))} has a {symbol} sign and {plain.text!r} on {sheet.row_word} "
                f"{sheet.rows[plain.row].line:,} has none. Write every score in the same unit."
            )
    thousands = "point_or_thousands" if decimal == "," else "comma_or_thousands"
    # Among scores such as 15,2 a 15.231 is more likely a slip than a score a thousand times the others.
    if formats.count(thousands) and np.median(np.abs(values)) < 100:
        raise InputError(
            f"{shown(formats.example(thousands))} may have a decimal mark or a thousands separator. "
            "Write every score with the same decimal mark and no separator."
        )
    return values, bool(formats.count("%"))
