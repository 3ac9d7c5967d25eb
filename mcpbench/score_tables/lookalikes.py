"""Detecting columns and rows that only look like scores.

Such a column could win the comparison. Such a row would count as one more block, and so overstate the confidence.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from itertools import product

import numpy as np

from mcpbench.errors import InputError
from mcpbench.notices import Code
from mcpbench.portable.text import listing
from mcpbench.score_tables import column_names
from mcpbench.score_tables.column_names import CENTRE, FLAGS, MEASURE, PART, has_scores, name_matches, plain_number
from mcpbench.score_tables.roles import Roles, block_columns
from mcpbench.score_tables.sheet import Sheet
from mcpbench.sources.csv.header import plain_name

_MANY_CASES = 20


def refuse_predictions(sheet: Sheet, roles: Roles) -> None:
    """Raise InputError if the table holds predictions: a row for each case, and a column with the truth."""
    blocks = block_columns(roles)
    if blocks and len({tuple(row.cells[i] for i in blocks) for row in sheet.rows}) == len(sheet.rows):
        return
    columns = {sheet.headers[i]: sheet.column(i) for i in roles["other"]}
    # Algorithms may be named x and y, and a column named "class" may label the rows.
    truths = [
        name
        for name, cells in columns.items()
        if name_matches(column_names.TRUTH, name)
        and not column_names.is_counter(cells)
        and (has_scores(cells) or len(set(cells)) < len(cells))
        and not (plain_name(name) == "y" and "x" in map(plain_name, columns))
    ]
    numbers = {name: {*map(plain_number, cells)} for name, cells in columns.items() if has_scores(cells)}
    binary = [name for name, values in numbers.items() if values == {0, 1}]
    if not truths and binary and len(sheet.rows) >= _MANY_CASES:
        if len(binary) == 1 and len(numbers) > 1 and all(0 <= x <= 1 for values in numbers.values() for x in values):
            truths = binary  # beside probabilities
        elif len(binary) > 2:
            sheet.remark(
                "each 0 or 1 was read as a score, such as wrong or right. If one column is the truth and the others "
                "are predictions, this result means nothing: use `mcpbench compare`."
            )
    if truths:
        raise InputError(
            f"{sheet.name} seems to hold predictions, not scores: a row for each case, with the truth in "
            f"{truths[0]!r}. To judge the models, use `mcpbench compare` with --target and --predictions. If the rows "
            "are scores, label them with a column named block."
        )


def refuse_mixed_metrics(sheet: Sheet, score: int, others: Sequence[int]) -> None:
    """Raise InputError if the score column copies, row by row, two metrics whose directions are opposite."""
    scores = np.array([plain_number(cell) for cell in sheet.column(score)])
    same = {sheet.headers[i]: scores == [plain_number(cell) for cell in sheet.column(i)] for i in others}
    gains = [name for name in same if column_names.direction_by_name(name) is True]
    losses = [name for name in same if column_names.direction_by_name(name) is False]
    for gain, loss in product(gains, losses):
        alone = [same[name][~np.isnan(scores)].all() for name in (gain, loss)]
        if (same[gain] | same[loss])[~np.isnan(scores)].all() and not any(alone):
            raise InputError(
                f"The column {sheet.headers[score]!r} of {sheet.name} mixes metrics: it is {gain!r} on some rows, "
                f"where higher is better, and {loss!r} on others, where lower is. Choose a single metric with --score."
            )


def refuse_non_score_columns(sheet: Sheet, columns: dict[int, list[str]]) -> None:
    """Raise InputError for a numeric column that is not an algorithm's scores, since it would be ranked as one."""
    integers = {i: cells for i, cells in columns.items() if all(re.fullmatch(r"\d{1,18}", cell) for cell in cells)}
    rest = [cell for i, cells in columns.items() if i not in integers for cell in cells]
    largest = max((int(match[0]) for cell in rest if (match := re.match(r"\d{1,18}", cell))), default=None)
    # Whole numbers on another scale than the scores: row counts, seeds or years.
    counts = [i for i, cells in integers.items() if largest is not None and max(map(int, cells)) > 10 * largest + 1]
    figures = [i for i in columns if name_matches(column_names.NO_ALGORITHM, sheet.headers[i])]
    # "mean" also names a baseline or an imputer, but that seldom lies between its rivals on every block.
    like_summaries = [i for i in columns if name_matches(rf"({CENTRE}|best|worst)\.?", sheet.headers[i])]
    centres = [i for i in like_summaries if _is_between_others(columns, i)]
    if suspects := figures or centres or counts or _second_measures(sheet, list(columns)):
        raise InputError(
            f"The column {sheet.headers[suspects[0]]!r} of {sheet.name} does not look like an algorithm's scores. "
            f"Remove it or, if it is an algorithm, use the long form: algorithm, block and a score. {FLAGS}"
        )


def _is_between_others(columns: dict[int, list[str]], index: int) -> bool:
    """Return whether a column lies between the others in every row."""
    if len(columns) < 3:
        return False
    values = np.array([plain_number(cell) for cell in columns[index]])
    others = np.array([[plain_number(cell) for cell in cells] for i, cells in columns.items() if i != index])
    rounding = 0.01 * np.abs(values)
    return bool(np.all((others.min(axis=0) - rounding <= values) & (values <= others.max(axis=0) + rounding)))


def _second_measures(sheet: Sheet, indices: Sequence[int]) -> list[int]:
    """Return columns such as "forest_f1" after "forest_auc", or "forest_test" after "forest_train"."""
    by_algorithm = defaultdict(list)
    for i in indices:
        if match := re.fullmatch(rf"(.+?)( ({PART}|{MEASURE}))+", plain_name(sheet.headers[i])):
            by_algorithm[match[1]].append(i)
    return [i for same in by_algorithm.values() for i in same[1:]]


def drop_summaries(sheet: Sheet, labels: Sequence[int]) -> None:
    """Leave out rows of means or totals. An algorithm may be named "mean", but then it has many rows."""
    summary_rows: dict[int, str] = {}
    for i in set(labels):
        column = sheet.column(i)
        names_algorithms = name_matches(column_names.ROLES["algorithm"], sheet.headers[i])
        summaries = {cell for cell in set(column) if name_matches(column_names.SUMMARY, cell)}
        if {"count", "mean", "std"} <= summaries:
            summaries |= {"25%", "50%", "75%"}  # the rest of pandas' describe()
        for row, cell in enumerate(column):
            if cell in summaries and (not names_algorithms or (row == len(column) - 1 == column.index(cell))):
                summary_rows[row] = cell
    if summary_rows and len(summary_rows) < len(sheet.rows):
        sheet.rows = [row for i, row in enumerate(sheet.rows) if i not in summary_rows]
        sheet.remark(
            f"rows labelled {listing(sorted(set(summary_rows.values())))} were left out as summaries. "
            "If they are scores, relabel them.",
            Code.ROWS_DROPPED,
        )


def refuse_other_rows(sheet: Sheet, index: int) -> None:
    """Raise InputError if a block column mixes training and test scores, or has a summary among numbered blocks."""
    column = sheet.column(index)
    labels = sorted(set(column) - {""})
    if len(labels) > 1 and all(name_matches(PART, label) for label in labels):
        raise InputError(
            f"{sheet.name} has scores on {listing(labels)} rows, which are not blocks of one kind. Keep one of them."
        )
    # A summary may be named in any language, but it is not numbered.
    stems = Counter(re.sub(r"\d+", "0", label) for label in labels if re.search(r"\d", label))
    unnumbered = [label for label in labels if not re.search(r"\d", label)]
    if unnumbered and len(stems) == 1 and stems.total() > max(len(unnumbered), 2):
        raise InputError(
            f"{unnumbered[0]!r} on {sheet.place(column.index(unnumbered[0]))} is among numbered blocks. "
            "Remove the row if it sums up the others, or number it like them."
        )


def refuse_metrics_as_blocks(sheet: Sheet, labels: Collection[str]) -> None:
    """Raise InputError if blocks are named like metrics. These measure the same predictions, so are not samples."""
    for column in zip(*(label.split("/") for label in labels), strict=False):
        metrics = sorted(filter(column_names.is_metric, set(column)))
        if len(metrics) >= max(2, len(set(column)) / 3):
            raise InputError(
                f"{sheet.name} has scores by {listing(metrics)}, but metrics are not blocks: they cannot show how much "
                "a score varies. Give one metric's score on each fold or dataset."
            )


def refuse_unlabelled_mean(sheet: Sheet, scores: Sequence[int]) -> None:
    """Raise InputError if one of the last rows holds the means of those above. Rows of spreads may follow it."""
    values = np.array([[plain_number(row.cells[i]) for i in scores] for row in sheet.rows])
    for row in range(max(len(values) - 3, 3), len(values)):
        above = values[:row]
        digits = np.array([len(re.sub(r"^[^.,]*[.,]?|\D.*", "", sheet.rows[row].cells[i])) for i in scores])
        rounding = 0.51 * 0.1 ** np.minimum(digits, 12)
        # Coarse scores would equal their mean by chance.
        if np.all((np.abs(values[row] - above.mean(axis=0)) <= rounding) & (above.std(axis=0) > 50 * rounding)):
            raise InputError(
                f"The scores on {sheet.place(row)} are the means of those above. "
                "Remove the row, or add a block column if it is a block."
            )
