"""Reading a long or a wide table of scores into one complete array, and deciding whether higher is better."""

import math
import os
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice, product

import numpy as np
import pandas as pd
import pyarrow as pa

from mcpbench import limits
from mcpbench.errors import InputError
from mcpbench.labels import ALIKE, alike, natural
from mcpbench.notices import Code, Notice
from mcpbench.portable.text import MISSING_NUMBER, listing
from mcpbench.portable.text_formats import SYMBOLS, ColumnType, parse
from mcpbench.score_tables.column_names import FLAGS, MAY_BE_NEGATIVE, direction_by_name, name_matches
from mcpbench.score_tables.columns import is_search, list_cells
from mcpbench.score_tables.datasets import dataset_labels, find_folds
from mcpbench.score_tables.roles import Choices, Roles
from mcpbench.score_tables.sheet import ScoreCell, Sheet, load_sheet
from mcpbench.sources.csv.value_formats import count_formats
from mcpbench.summary import Reading

LARGEST = 1e100  # sums of squares of anything larger could overflow
LEAST_ON_ANOTHER_SCALE = 5


@dataclass(frozen=True)
class ScoreTable:
    """Every algorithm's score on every block. If the scores are from several datasets, each of those is one block."""

    names: tuple[str, ...]  # sorted
    values: np.ndarray  # (algorithms, blocks), or (algorithms, training blocks, test blocks) when crossed
    train_labels: tuple[str, ...]
    test_labels: tuple[str, ...]  # the same as train_labels when blocked
    column: str | None  # the score's name; a wide table has none
    notices: list[Notice]
    reading: Reading
    metrics: tuple[str, ...] = ()  # of each dataset, if they differ
    directions: Mapping[str, bool] = field(default_factory=dict)  # whether higher is better, where the source says
    from_search: bool = False  # scikit-learn's searches write every score so that higher is better
    lacking: Sequence[str] = ()  # the algorithms with missing scores; a search's are not among `names`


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
    trains = _in_order(cell.train for cell in cells)
    tests = _in_order(cell.test for cell in cells)
    _check_blocks(sheet, trains, None if blocked else tests)
    order = _arrange(sheet, cells, names, trains, tests)
    shape = (len(names), len(trains)) if blocked else (len(names), len(trains), len(tests))
    values = _parse_scores(sheet, cells)[order].reshape(shape)
    reading = Reading(kind="independent", columns=[], folds=None, left_out=[])
    if blocked and not choices.independent:
        reading = find_folds(sheet, roles, cells) or reading
    notices = sheet.notices + _spelling_notices(names, trains, tests)
    tests = trains if blocked else tests
    return ScoreTable(
        names, values, trains, tests, column, notices, reading, from_search=is_search(sheet), lacking=sheet.failed
    )


def _by_dataset(
    sheet: Sheet,
    roles: Roles,
    cells: Sequence[ScoreCell],
    labels: Sequence[str],
    names: tuple[str, ...],
    column: str | None,
) -> ScoreTable:
    """Return a table with one mean score for each algorithm and dataset. `labels` has each cell's dataset."""
    blocked = [cell._replace(test="") if cell.test == cell.train else cell for cell in cells]
    scored = list(_index_scores(sheet, blocked).values())
    datasets = _in_order(labels)
    if len({(cells[i].algorithm, labels[i]) for i in scored}) < len(names) * len(datasets):
        _refuse_spellings(sheet, names, datasets)
    values = _parse_scores(sheet, [cells[i] for i in scored])
    scores = ((cells[i].algorithm, labels[i], value) for i, value in zip(scored, values.tolist(), strict=True))
    table = average_by_dataset(sheet.name, names, datasets, scores)
    table.reading["columns"] = [sheet.headers[i] for i in roles["dataset"]]
    table = replace(table, notices=sheet.notices + table.notices + _spelling_notices(names, datasets))
    if roles["metric"] and len(set(by_row := sheet.column(roles["metric"][0]))) > 1:
        metric_of = {label: by_row[cell.row] for label, cell in zip(labels, cells, strict=True)}
        return replace(table, metrics=tuple(metric_of[dataset] for dataset in table.train_labels))
    return replace(table, column=column)


def average_by_dataset(
    source: str, names: tuple[str, ...], datasets: Sequence[str], scores: Iterable[tuple[str, str, float]]
) -> ScoreTable:
    """Average the scores, each given with its algorithm and dataset. Folds and seeds add no datasets."""
    if len(datasets) > limits.BLOCKS:
        raise InputError(f"{source} has {len(datasets):,} datasets, over the limit of {limits.BLOCKS:,}.")
    grouped = defaultdict(list)
    for name, dataset, value in scores:
        grouped[name, dataset].append(value)
    counts = {dataset: [len(grouped[name, dataset]) for name in names] for dataset in datasets}
    lacking = {
        dataset: [name for name, count in zip(names, row, strict=True) if not count]
        for dataset, row in counts.items()
        if not all(row)
    }
    kept = tuple(dataset for dataset in datasets if dataset not in lacking)
    gaps = [f"{dataset!r} has no score for {listing(absent, 3)}" for dataset, absent in lacking.items()]
    if len(kept) < 2:
        raise InputError(
            f"Ranking takes at least two datasets with a score for every algorithm, and {source} has {len(kept)}: "
            f"{'; '.join(gaps[:3])}. Add the missing scores, or leave out the algorithm that lacks them."
        )
    notices = []
    if lacking:
        message = (
            f"In {source}, datasets that lack a score were left out: {'; '.join(gaps)}. That favours an algorithm "
            "that failed on them. To count a failure as a loss, give it the worst score."
        )
        notices.append(Notice(Code.ROWS_DROPPED, message))
    if uneven := [dataset for dataset in kept if len(set(counts[dataset])) > 1]:
        message = (
            f"In {source}, some algorithms have fewer scores than others on {listing(uneven, 20)}. "
            "Each was averaged over those that it has."
        )
        notices.append(Notice(Code.VALUES_MISSING, message))
    # An exact sum, so that the order of the rows cannot break a tie.
    values = np.array([[math.fsum(grouped[name, key]) / len(grouped[name, key]) for key in kept] for name in names])
    reading = Reading(kind="datasets", columns=[], folds=None, left_out=list(lacking))
    return ScoreTable(names, values, kept, kept, None, notices, reading, lacking=sorted(set().union(*lacking.values())))


def _in_order(labels: Iterable[str]) -> tuple[str, ...]:
    return tuple(sorted(set(labels), key=natural))


def _spellings(*kinds: Sequence[str]) -> list[str]:
    groups = [group for labels in kinds for group in alike(labels)]
    return [f"{listing(group)} {ALIKE}. If they are one, spell them alike." for group in groups]


def _spelling_notices(*kinds: Sequence[str]) -> list[Notice]:
    return [Notice(Code.SIMILAR_LABELS, text) for text in _spellings(*kinds)]


def _refuse_spellings(sheet: Sheet, *kinds: Sequence[str]) -> None:
    """Raise InputError if a name is spelt in two ways, which is the likely cause when scores are missing."""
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


def _index_scores(sheet: Sheet, cells: Sequence[ScoreCell]) -> dict[tuple[str, str, str], int]:
    """Return the index of each cell that has a score, by algorithm and block. Raise InputError for a repeat."""
    indices: dict[tuple[str, str, str], int] = {}
    for i, cell in enumerate(cells):
        if (first := indices.setdefault(cell[:3], i)) != i:
            raise InputError(
                f"The score of {_describe(*cell[:3])} is repeated, on {sheet.row_word} "
                f"{sheet.rows[cells[first].row].line:,} and {sheet.place(cell.row)}. Keep one, or relabel its block. "
                f"{FLAGS}"
            )
    return {key: i for key, i in indices.items() if cells[i].text.casefold() not in MISSING_NUMBER}


def _arrange(
    sheet: Sheet, cells: Sequence[ScoreCell], names: Sequence[str], trains: Sequence[str], tests: Sequence[str]
) -> list[int]:
    """Return the index of the cell for each algorithm and block, in array order. Raise InputError for a gap."""
    indices = _index_scores(sheet, cells)
    if lacking := len(names) * len(trains) * len(tests) - len(indices):
        _refuse_spellings(sheet, names, trains, tests)
        missing = islice((key for key in product(names, trains, tests) if key not in indices), 3)
        more = f" and {lacking - 3:,} more" if lacking > 3 else ""
        raise InputError(
            f"{sheet.name} is missing the score of {', '.join(_describe(*key) for key in missing)}{more}. "
            "Every algorithm needs a score on every block."
        )
    return [indices[key] for key in product(names, trains, tests)]


def _parse_scores(sheet: Sheet, cells: Sequence[ScoreCell]) -> np.ndarray:
    """Parse the scores as they are written: 15% is 15."""
    texts = pa.array([cell.text for cell in cells], pa.string())
    formats = count_formats(texts)

    def quote(text: str) -> str:
        cell = next(cell for cell in cells if cell.text.startswith(text))
        return f"{cell.text[:60]!r} on {sheet.place(cell.row)}"

    point = ("point", "whole_with_point")
    if formats.count(*point) and formats.count("comma"):
        both = f"{quote(formats.example(*point))} and {quote(formats.example('comma'))}"
        raise InputError(f"{both} have different decimal marks. Write every score with the same one.")
    if not formats.count(*point, "comma"):
        ambiguous = ["comma_or_thousands"] + ["point_or_thousands"] * (sheet.delimiter == ";")
        if formats.count(*ambiguous):
            raise InputError(
                f"{quote(formats.example(*ambiguous))} may have a decimal mark or a thousands separator. "
                "Save the table with commas between the columns, decimal points and no separator, or as xlsx."
            )
    decimal = "," if formats.count("comma") else "."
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
                f"{quote(formats.example(symbol))} has a {symbol} sign and {plain.text!r} on {sheet.row_word} "
                f"{sheet.rows[plain.row].line:,} has none. Write every score in the same unit."
            )
    thousands = "point_or_thousands" if decimal == "," else "comma_or_thousands"
    # Among scores such as 15,2 a 15.231 is more likely a typing error than a score a thousand times the others.
    if formats.count(thousands) and np.median(np.abs(values)) < 100:
        raise InputError(
            f"{quote(formats.example(thousands))} may have a decimal mark or a thousands separator. "
            "Write every score with the same decimal mark and no separator."
        )
    return values


def orient(table: ScoreTable, stated: bool | None) -> tuple[ScoreTable, bool]:
    """Return the table, and whether higher is better in it. If its datasets disagree, the losses are negated."""
    metrics = np.array(table.metrics or [table.column or ""] * len(table.train_labels))
    names = sorted(set(metrics.tolist()))
    directions = {name: _direction(table, name, table.values[:, metrics == name], stated) for name in names}
    notices = [Notice(Code.TEXT_READ_AS, remark) for _, remark in directions.values() if remark]
    losses = [name for name, (higher, _) in directions.items() if not higher]
    values = table.values
    if len(names) > 1:
        message = f"The datasets are scored by different metrics, {listing(names)}, and each is ranked by its own."
        if 0 < len(losses) < len(names):
            values = np.where(np.isin(metrics, losses), -values, values)
            message += f" Scores by {listing(losses)} are negated, so that higher is better on all."
        notices.append(Notice(Code.TEXT_READ_AS, message))
    if not losses and table.column is None and not table.metrics:
        _refuse_winner_on_another_scale(table)
    return replace(table, values=values, notices=table.notices + notices), len(losses) < len(names)


def _refuse_winner_on_another_scale(table: ScoreTable) -> None:
    """Raise InputError for a column far above scores between 0 and 1. It is a cost or a percentage, and would win."""
    by_algorithm = table.values.reshape(len(table.names), -1)
    large = (by_algorithm >= LEAST_ON_ANOTHER_SCALE).all(axis=1)
    others = by_algorithm[~large]
    if large.any() and others.size and ((others >= 0) & (others <= 1)).all():
        raise InputError(
            f"The values of {listing(np.array(table.names)[large].tolist())} are all {LEAST_ON_ANOTHER_SCALE} or more, "
            "and the other scores lie between 0 and 1. Remove what is not a score, and write all in one unit. If they "
            "are right as they stand, use the long form: algorithm, block and a score."
        )


def _direction(table: ScoreTable, name: str, values: np.ndarray, stated: bool | None) -> tuple[bool, str | None]:
    """Return whether higher is better for these scores, and a remark for the user if they look negated."""
    implied = table.directions.get(name, direction_by_name(name))
    negative = bool((values <= 0).all() and values.any()) and name not in table.directions
    subject = f"The column {name!r}" if name else "A table with a column for each algorithm"
    reason = "scikit-learn negates losses, so that higher is better"
    if negative and implied is False:
        if name_matches(MAY_BE_NEGATIVE, name):
            implied = None
            subject = f"{subject} is all negative, and {reason}. So its name"
        elif stated is False:
            raise InputError(
                f"{subject} is all negative, which only a negated loss can be: {reason}. "
                "Leave out --lower-is-better, and the score nearest zero wins."
            )
        else:
            return True, f"{subject} is all negative: {reason}. The score nearest zero was taken for the best."
    if stated is None:
        if implied is None and not table.from_search:
            raise InputError(f"{subject} does not say which way is good. Give --higher-is-better or --lower-is-better.")
        return implied is not False, None
    if implied is not None and stated != implied:
        raise InputError(
            f"For {name!r}, {'higher' if implied else 'lower'} is better, but the opposite was given. "
            "Leave the direction out, or rename the column if it holds something else."
        )
    if negative and not stated:
        advice = "for such, give --higher-is-better"
        return False, f"Every score is negative, and the most negative wins. But {reason}: {advice}."
    return stated, None
