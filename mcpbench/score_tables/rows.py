"""Rows of a score table that are not blocks. Each would add to the count of blocks, and so to the confidence."""

import re
from collections import Counter
from collections.abc import Collection, Sequence

import numpy as np

from mcpbench.errors import InputError, listing
from mcpbench.notices import Code
from mcpbench.score_tables.column_names import (
    PART,
    ROLES,
    SUMMARY,
    is_metric,
    name_matches,
    plain_number,
)
from mcpbench.score_tables.sheet import Sheet
from mcpbench.sources.csv.header import plain_name


def drop_summaries(sheet: Sheet, labels: Sequence[int]) -> None:
    """Leave out rows of means or totals. An algorithm may be named "mean", but then it has many rows."""
    found: dict[int, str] = {}
    for i in set(labels):
        column = sheet.column(i)
        names_algorithms = re.fullmatch(ROLES["algorithm"], plain_name(sheet.headers[i]))
        summaries = {cell for cell in set(column) if name_matches(SUMMARY, cell)}
        if {"count", "mean", "std"} <= summaries:
            summaries |= {"25%", "50%", "75%"}  # the rest of pandas' describe()
        for row, cell in enumerate(column):
            if cell in summaries and (not names_algorithms or (row == len(column) - 1 == column.index(cell))):
                found[row] = cell
    if found and len(found) < len(sheet.rows):
        sheet.rows = [row for i, row in enumerate(sheet.rows) if i not in found]
        sheet.remark(
            f"rows labelled {listing(sorted(set(found.values())))} were left out as summaries. "
            "If they are scores, relabel them.",
            Code.ROWS_DROPPED,
        )


def refuse_other_rows(sheet: Sheet, index: int) -> None:
    """Refuse a block column that mixes training and test scores, or has a summary among numbered blocks."""
    column = sheet.column(index)
    labels = sorted(set(column) - {""})
    if len(labels) > 1 and all(name_matches(PART, label) for label in labels):
        raise InputError(
            f"{sheet.name} has scores on {listing(labels)} rows, which are not blocks of one kind. Keep one of them."
        )
    # A summary may be named in any language, but it is not numbered.
    stems = Counter(re.sub(r"\d+", "0", label) for label in labels if re.search(r"\d", label))
    odd = [label for label in labels if not re.search(r"\d", label)]
    if odd and len(stems) == 1 and stems.total() > max(len(odd), 2):
        raise InputError(
            f"{odd[0]!r} on {sheet.place(column.index(odd[0]))} is among numbered blocks. "
            "Remove the row if it sums up the others, or number it like them."
        )


def refuse_metrics_as_blocks(sheet: Sheet, labels: Collection[str]) -> None:
    """Refuse blocks that are named like metrics. They all measure the same predictions, so agreeing proves nothing."""
    for column in zip(*(label.split("/") for label in labels), strict=False):
        metrics = sorted(filter(is_metric, set(column)))
        if len(metrics) >= max(2, len(set(column)) / 3):
            raise InputError(
                f"{sheet.name} has scores by {listing(metrics)}, but metrics are not blocks: they cannot show how much "
                "a score varies. Give one metric's score on each fold or dataset."
            )


def refuse_unlabelled_mean(sheet: Sheet, scores: Sequence[int]) -> None:
    """Refuse a late row whose values are the means of those above. Spreads and the like may follow it."""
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
