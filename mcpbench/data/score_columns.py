"""Tell what each column of a score table is, and list its scores one to a cell."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mcpbench import limits
from mcpbench.data.score_rows import drop_summaries, refuse_other_rows, refuse_unlabelled_mean
from mcpbench.data.score_sheet import Sheet
from mcpbench.data.score_words import (
    CENTRE,
    MEASURE,
    NO_ALGORITHM,
    NUMBERED_BLOCK,
    PART,
    ROLES,
    SUMMARY,
    has_fractions,
    has_scores,
    is_counter,
    named,
    rough,
)
from mcpbench.data.text.header import MISSING_NUMBER, fold, repeated_names
from mcpbench.errors import InputError, listing

_SHAPES = "A table of scores has the columns algorithm, block and a score, or a column for each algorithm."


class Cell(NamedTuple):
    algorithm: str
    train: str
    test: str
    text: str
    row: int  # its place in the sheet


def list_cells(sheet: Sheet) -> tuple[list[Cell], str | None]:
    """Every score, and the name of the score column if the table is long."""
    if repeated := repeated_names(sheet.headers):
        raise InputError(f"{sheet.name} has more than one column named {repeated}. Give each its own name.")
    if not sheet.rows:
        raise InputError(f"{sheet.name} has no scores below its header.")
    roles: dict[str, list[int]] = {role: [] for role in (*ROLES, "other")}
    for i, header in enumerate(sheet.headers):
        role = next((role for role, pattern in ROLES.items() if re.fullmatch(pattern, fold(header))), "other")
        if role not in ("other", "cost") and header and has_fractions(sheet.column(i)):
            role = "other"  # an algorithm named "model", or a score named "test"
        if role != "index" or any(sheet.column(i)):
            roles[role].append(i)
    drop_summaries(sheet, [0, *roles["algorithm"], *roles["block"], *roles["train"], *roles["test"], *roles["index"]])
    metric = _one_metric(sheet, roles["metric"][0]) if roles["metric"] else None
    if not (roles["algorithm"] or roles["block"] or roles["train"] or roles["test"]):
        _find_algorithm_rows(sheet, roles)
    cells, column = _long(sheet, roles) if roles["algorithm"] else (_wide(sheet, roles), None)
    _note_scales(sheet, cells)
    return cells, metric or column


def _find_algorithm_rows(sheet: Sheet, roles: dict[str, list[int]]) -> None:
    """Under headers such as "fold 1" the rows are the algorithms; read the other way, the folds would be compared."""
    scores = [i for i in roles["other"] if has_scores(sheet.column(i))]
    words = [i for i in sorted(roles["index"] + roles["other"]) if not has_scores(sheet.column(i))]
    folds = sum(named(NUMBERED_BLOCK, sheet.headers[i]) for i in scores) > max(len(scores) / 2, 1)
    if folds and len(words) == 1:
        roles["algorithm"] = words
        roles["other"] = scores
    elif folds or (words and len(scores) > 1 and is_counter([sheet.headers[i] for i in scores])):
        raise InputError(
            f"The columns {listing(sheet.headers[i] for i in scores)} of {sheet.name} may be blocks or algorithms. "
            "Give the rows' labels a column named algorithm or block, whichever they are."
        )


def _note_scales(sheet: Sheet, cells: Sequence[Cell]) -> None:
    """Only a warning, since a model that diverged looks the same."""
    scores = defaultdict(list)
    for cell in cells:
        scores[cell.algorithm].append(rough(cell.text))
    small = [name for name, values in scores.items() if all(0 <= value <= 1 for value in values)]
    large = [name for name, values in scores.items() if all(5 <= value <= 100 for value in values)]
    if small and large and len(small) + len(large) == len(scores):
        sheet.remark(
            f"the scores of {listing(sorted(large))} look like percentages and those of {listing(sorted(small))} "
            "like fractions, but they were compared as written. If so, write them all in one unit."
        )


def _one_metric(sheet: Sheet, index: int) -> str | None:
    metrics = sorted(set(sheet.column(index)))
    if len(metrics) == 1:
        return metrics[0] or None
    if sheet.run_metric not in metrics:
        raise InputError(f"{sheet.name} has several metrics: {listing(metrics)}. Keep the rows of one.")
    sheet.rows = [row for row in sheet.rows if row.cells[index] == sheet.run_metric]
    sheet.remark(f"only {sheet.run_metric!r}, the run's own metric, was read. For another, keep just its rows.")
    return sheet.run_metric


def _labels(sheet: Sheet, indices: Sequence[int]) -> list[str]:
    for i in indices:
        if "" in (column := sheet.column(i)):
            name = repr(sheet.headers[i]) if sheet.headers[i] else "label"
            raise InputError(f"There is no {name} on {sheet.place(column.index(''))}. Fill it in, or remove the row.")
    return ["/".join(row.cells[i] for i in indices) for row in sheet.rows]


def _blocks(sheet: Sheet, roles: dict[str, list[int]], blocks: Sequence[int]) -> tuple[list[str], list[str]]:
    for i in blocks:
        refuse_other_rows(sheet, i)
    if roles["train"] and roles["test"]:
        return _labels(sheet, [*blocks, *roles["train"]]), _labels(sheet, [*blocks, *roles["test"]])
    labels = _labels(sheet, [*blocks, *roles["train"], *roles["test"]])
    return labels, labels


def _skip(sheet: Sheet, indices: Sequence[int]) -> None:
    if indices:
        names = listing(sheet.headers[i] for i in indices)
        sheet.remark(
            f"{names} did not look like scores or blocks and was not used. If it is, rename it.", "column_skipped"
        )


def _long(sheet: Sheet, roles: dict[str, list[int]]) -> tuple[list[Cell], str | None]:
    algorithms = _labels(sheet, roles["algorithm"])
    blocks, others = roles["block"], roles["other"]
    has_blocks = blocks or roles["train"] or roles["test"]
    # Timings are the scores only if no other column could be; one of unreadable scores must be refused instead.
    fallback = (others[-1:] or roles["cost"]) if has_blocks else (roles["cost"] or others[-1:])
    scores = [i for i in others if has_scores(sheet.column(i)) or named(MEASURE, sheet.headers[i])] or fallback
    if not has_blocks:
        folds = [i for i in scores if not named(SUMMARY, sheet.headers[i])]
        if len(folds) > 1 and all(named(rf"{NUMBERED_BLOCK}|(b|cv)? ?\d+", sheet.headers[i]) for i in folds):
            _skip(sheet, [i for i in others if i not in folds])
            names = [(i, sheet.headers[i]) for i in folds]  # a row for each algorithm, a column for each block
            rows = enumerate(zip(algorithms, sheet.rows, strict=True))
            return [Cell(name, b, b, row.cells[i], r) for r, (name, row) in rows for i, b in names], None
        # Under another name, a block column is known by giving every algorithm the same labels.
        shared = len(sheet.rows) / len(set(algorithms))
        spare = [i for i in (*others, *roles["index"]) if scores != [i] and not has_fractions(sheet.column(i))]
        blocks = [i for i in spare if len(set(sheet.column(i))) == shared > 1][:1]
        if not blocks:
            raise InputError(f"{sheet.name} has no block column among {listing(sheet.headers)}. {_SHAPES}")
        scores = [i for i in scores if i not in blocks]
        sheet.remark(f"the column {sheet.headers[blocks[0]]!r} was read as the block. Name it block to silence this.")
    if not scores:
        raise InputError(f"{sheet.name} has no score column among {listing(sheet.headers)}. {_SHAPES}")
    if len(scores) > 1:
        raise InputError(
            f"{sheet.name} has several score columns: {listing(sheet.headers[i] for i in scores)}. Keep one."
        )
    _skip(sheet, [i for i in others if i not in (*scores, *blocks)])
    parts = zip(
        algorithms, *_blocks(sheet, roles, blocks), sheet.column(scores[0]), range(len(algorithms)), strict=True
    )
    return [Cell(*row) for row in parts], sheet.headers[scores[0]]


def _wide(sheet: Sheet, roles: dict[str, list[int]]) -> list[Cell]:
    for i in roles["index"]:
        if not sheet.headers[i] and has_fractions(sheet.column(i)):
            raise InputError(f"Column {i + 1} of {sheet.name} has scores but no name. Name its algorithm.")
    columns = {i: sheet.column(i) for i in roles["other"]}
    # An empty column is an algorithm whose scores are missing, and is refused as such.
    words = [i for i, cells in columns.items() if not has_scores(cells) and {*map(fold, cells)} - MISSING_NUMBER]
    scores = [i for i in columns if i not in words]
    fractional = any(has_fractions(columns[i]) for i in scores)
    counters = [i for i in scores if is_counter(columns[i]) and (fractional or (i == 0 and "1" in columns[i]))]
    blocks = roles["block"]
    if not (blocks or roles["train"] or roles["test"]):
        # A first column of words that repeat labels the rows too, so that its repeats are refused.
        unique = [i for i in words if len(set(columns[i])) == len(sheet.rows)]
        blocks = (
            unique or counters[:1] or roles["index"] or [i for i in words if i == 0 and len(set(columns[i])) > 1]
        )[:1]
        if blocks and blocks[0] in counters:
            scores.remove(blocks[0])
            sheet.remark(f"{sheet.headers[blocks[0]]!r} numbers the rows, so it is not an algorithm. Name it block.")
    if len(scores) < 2:
        raise InputError(
            f"{sheet.name} has scores for {listing(sheet.headers[i] for i in scores) or 'no algorithm'} only, "
            f"and a comparison needs at least two algorithms. {_SHAPES}"
        )
    if len(scores) > limits.ALGORITHMS:
        raise InputError(f"{sheet.name} has {len(scores):,} algorithms, over the limit of {limits.ALGORITHMS}.")
    _refuse_lookalikes(sheet, {i: columns[i] for i in scores})
    _skip(sheet, sorted(i for i in (*words, *roles["cost"]) if i not in blocks))
    if blocks or roles["train"] or roles["test"]:
        train, test = _blocks(sheet, roles, blocks)
    else:
        refuse_unlabelled_mean(sheet, scores)
        train = test = [str(row + 1) for row in range(len(sheet.rows))]
    return [Cell(sheet.headers[i], train[r], test[r], text, r) for i in scores for r, text in enumerate(columns[i])]


def _refuse_lookalikes(sheet: Sheet, columns: dict[int, list[str]]) -> None:
    """Numbers that are no algorithm's scores would otherwise win or lose the comparison."""
    whole = {i: cells for i, cells in columns.items() if all(re.fullmatch(r"\d{1,18}", cell) for cell in cells)}
    rest = [cell for i, cells in columns.items() if i not in whole for cell in cells]
    largest = max((int(found[0]) for cell in rest if (found := re.match(r"\d{1,18}", cell))), default=None)
    # Whole numbers on another scale than the scores: row counts, seeds or years.
    counts = [i for i, cells in whole.items() if largest is not None and max(map(int, cells)) > 10 * largest + 1]
    figures = [i for i in columns if named(NO_ALGORITHM, sheet.headers[i])]
    # "mean" also names a baseline or an imputer, but that seldom lies between its rivals on every block.
    centres = [i for i in columns if named(rf"({CENTRE}|best|worst)\.?", sheet.headers[i]) and _is_amid(columns, i)]
    if odd := figures or centres or counts or _second_measures(sheet, list(columns)):
        raise InputError(
            f"The column {sheet.headers[odd[0]]!r} of {sheet.name} does not look like an algorithm's scores. "
            "Remove it, or name it block if it labels the rows; if it is an algorithm, use the long form: "
            "algorithm, block and a score."
        )


def _is_amid(columns: dict[int, list[str]], index: int) -> bool:
    if len(columns) < 3:
        return False
    own = np.array([rough(cell) for cell in columns[index]])
    others = np.array([[rough(cell) for cell in cells] for i, cells in columns.items() if i != index])
    rounding = 0.01 * np.abs(own)
    return bool(np.all((others.min(axis=0) - rounding <= own) & (own <= others.max(axis=0) + rounding)))


def _second_measures(sheet: Sheet, indices: Sequence[int]) -> list[int]:
    """Columns such as "forest_f1" after "forest_auc", or "forest_test" after "forest_train"."""
    by_algorithm = defaultdict(list)
    for i in indices:
        if found := re.fullmatch(rf"(.+?)( ({PART}|{MEASURE}))+", fold(sheet.headers[i])):
            by_algorithm[found[1]].append(i)
    return [i for same in by_algorithm.values() for i in same[1:]]
