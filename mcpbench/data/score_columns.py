"""Tell what each column of a score table is, and list its scores one to a cell."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from mcpbench import limits
from mcpbench.data.score_sheet import Sheet
from mcpbench.data.text.header import MISSING_NUMBER, fold, repeated_names
from mcpbench.errors import InputError, listing

_ID = r"s?( ?(id|name|no\.?|nr|number|index|#))?"
_BLOCK = r"(cv ?)?(block|fold|split|resample|iteration|iter|run|trial|repeat|repetition|rep|seed|data ?set|task)"
ROLES = {
    "algorithm": rf"(algorithm|algo|model|learner|classifier|regressor|estimator|method){_ID}",
    "train": rf"train(ing)?( ?(block|set|fold))?{_ID}",
    "test": rf"test(ing)?( ?(block|set|fold))?{_ID}",
    "block": rf"{_BLOCK}{_ID}|cv",
    "index": r"|unnamed: \d+|index|id|row|#|no\.?|nr|level \d",
    "metric": r"metric|measure",
    "cost": r"(n )?(train|test) (rows|size)|n (train|test|rows|samples)|rows"
    r"|((fit|predict|score|train|training|test|run|wall|cpu|elapsed|total) ?)?(seconds|time)( \(?(s|ms|sec)\)?)?",
}
SUMMARIES = frozenset({"total", "totals", "grand total", "sum", "mean", "average", "avg", "median", "std", "sd"})
_HAS_NUMBER = re.compile(r"[-+−($€£¥. ]*\d[\d\s.,'’eE+-]*[%$€£¥)]?")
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
        if role not in ("other", "cost") and header and _has_fractions(sheet.column(i)):
            role = "other"  # an algorithm named "model", or a score named "test"
        if role != "index" or any(sheet.column(i)):
            roles[role].append(i)
    _drop_summaries(sheet, [0, *roles["algorithm"], *roles["block"], *roles["train"], *roles["test"], *roles["index"]])
    metric = _one_metric(sheet, roles["metric"][0]) if roles["metric"] else None
    if not roles["algorithm"]:
        return _wide(sheet, roles), metric
    cells, column = _long(sheet, roles)
    return cells, metric or column


def _has_scores(column: Sequence[str]) -> bool:
    return any(_HAS_NUMBER.fullmatch(cell) for cell in column)


def _has_fractions(column: Sequence[str]) -> bool:
    """Whether the column has measurements, which unlike labels are not whole and seldom repeat."""
    values = set(column)
    fractions = [cell for cell in values if re.fullmatch(r"-?\d*[.,]\d*[1-9]\d*([eE][-+]?\d+)? ?%?", cell)]
    return len(fractions) > len(values) / 2 and (len(values) > len(column) / 2 or len(values) == 1)


def _is_counter(column: Sequence[str]) -> bool:
    """Whether the column holds a run of whole numbers, each once, such as 1 to 10 or a span of years."""
    if not all(re.fullmatch(r"\d{1,9}", cell) for cell in column):
        return False
    numbers = sorted(map(int, column))
    return len(numbers) > 1 and numbers == list(range(numbers[0], numbers[0] + len(numbers)))


def _drop_summaries(sheet: Sheet, labels: Sequence[int]) -> None:
    """A row of means or totals is not one more block. An algorithm may be named "mean", but then it has many rows."""
    found: dict[int, str] = {}
    for i in set(labels):
        column = sheet.column(i)
        names_algorithms = re.fullmatch(ROLES["algorithm"], fold(sheet.headers[i]))
        for row, cell in enumerate(column):
            if fold(cell) in SUMMARIES and (not names_algorithms or (row == len(column) - 1 == column.index(cell))):
                found[row] = cell
    if found and len(found) < len(sheet.rows):
        sheet.rows = [row for i, row in enumerate(sheet.rows) if i not in found]
        sheet.remark(
            f"rows labelled {listing(sorted(set(found.values())))} were left out as summaries. "
            "If they are scores, relabel them.",
            "rows_dropped",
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
    scores = [i for i in others if _has_scores(sheet.column(i))] or fallback
    if not has_blocks:
        if len(scores) > 1 and all(re.fullmatch(rf"({_BLOCK}|b|cv)? ?\d+", fold(sheet.headers[i])) for i in scores):
            _skip(sheet, [i for i in others if i not in scores])
            names = [(i, sheet.headers[i]) for i in scores]  # a row for each algorithm, a column for each block
            rows = enumerate(zip(algorithms, sheet.rows, strict=True))
            return [Cell(name, b, b, row.cells[i], r) for r, (name, row) in rows for i, b in names], None
        # Under another name, a block column is known by giving every algorithm the same labels.
        shared = len(sheet.rows) / len(set(algorithms))
        spare = [i for i in (*others, *roles["index"]) if scores != [i] and not _has_fractions(sheet.column(i))]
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
        if not sheet.headers[i] and _has_fractions(sheet.column(i)):
            raise InputError(f"Column {i + 1} of {sheet.name} has scores but no name. Name its algorithm.")
    columns = {i: sheet.column(i) for i in roles["other"]}
    # An empty column is an algorithm whose scores are missing, and is refused as such.
    words = [i for i, cells in columns.items() if not _has_scores(cells) and {*map(fold, cells)} - MISSING_NUMBER]
    scores = [i for i in columns if i not in words]
    fractional = any(_has_fractions(columns[i]) for i in scores)
    counters = [i for i in scores if _is_counter(columns[i]) and (fractional or (i == 0 and "1" in columns[i]))]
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
        train = test = [str(row + 1) for row in range(len(sheet.rows))]
    return [Cell(sheet.headers[i], train[r], test[r], text, r) for i in scores for r, text in enumerate(columns[i])]


def _refuse_lookalikes(sheet: Sheet, columns: dict[int, list[str]]) -> None:
    """Numbers that are no algorithm's scores would otherwise win or lose the comparison."""
    whole = {i: cells for i, cells in columns.items() if all(re.fullmatch(r"\d{1,18}", cell) for cell in cells)}
    rest = [cell for i, cells in columns.items() if i not in whole for cell in cells]
    largest = max((int(found[0]) for cell in rest if (found := re.match(r"\d{1,18}", cell))), default=None)
    # Whole numbers on another scale than the scores: row counts, seeds or years.
    counts = [i for i, cells in whole.items() if largest is not None and max(map(int, cells)) > 10 * largest + 1]
    summaries = [i for i in columns if fold(sheet.headers[i]) in SUMMARIES and i == max(columns) and len(columns) > 2]
    if odd := summaries or counts:
        raise InputError(
            f"The column {sheet.headers[odd[0]]!r} of {sheet.name} does not look like an algorithm's scores. "
            "Remove it, or name it block if it labels the rows; if it is an algorithm, use the long form: "
            "algorithm, block and a score."
        )
