"""The `cv_results_` of a scikit-learn search: a row for each candidate, and a column for each split and metric."""

import re
from collections import Counter, defaultdict

from mcpbench.errors import InputError, listing
from mcpbench.notices import Code
from mcpbench.score_tables.cell import Cell
from mcpbench.score_tables.roles import Choices, find_column
from mcpbench.score_tables.sheet import Sheet
from mcpbench.sources.csv.header import MISSING_NUMBER

_SPLIT = re.compile(r"split\d+_test_(.+)")


def is_search(sheet: Sheet) -> bool:
    has_parameters = any(header == "params" or header.startswith("param_") for header in sheet.headers)
    return has_parameters and any(_SPLIT.fullmatch(header) for header in sheet.headers)


def search_cells(sheet: Sheet, choices: Choices) -> tuple[list[Cell], str | None]:
    """Every test score of one metric, and that metric's name if it has one. A candidate is named by its parameters."""
    if choices.block or choices.dataset is not None:
        raise InputError(
            f"{sheet.name} holds one search, whose blocks are its splits. Leave out --block and --dataset."
        )
    if "n_resources" in sheet.headers and len(set(sheet.column(sheet.headers.index("n_resources")))) > 1:
        raise InputError(
            f"{sheet.name} is from a halving search, whose rounds cannot be compared. Keep the rows of one 'iter'."
        )
    splits = defaultdict(list)
    for i, header in enumerate(sheet.headers):
        if found := _SPLIT.fullmatch(header):
            splits[found[1]].append(i)
    metric = next(iter(splits)) if choices.score is None else str(choices.score).removeprefix("mean_test_")
    if metric not in splits or (choices.score is None and len(splits) > 1):
        raise InputError(f"{sheet.name} has scores by {listing(splits)}. Choose one with --score.")
    names, columns = _candidates(sheet, choices), splits[metric]
    failed = {r for r, row in enumerate(sheet.rows) if any(row.cells[i].casefold() in MISSING_NUMBER for i in columns)}
    if len(failed) == len(names):
        raise InputError(f"No candidate in {sheet.name} has a score on every split.")
    if failed:
        which = listing((names[r] for r in sorted(failed)), 3)
        sheet.remark(f"candidates that lack a score on some split were left out: {which}.", Code.ROWS_DROPPED)
    if len(columns) in (4, 6, 8, 9, 10):  # a prime number cannot be repeats, and more get the remark of any folds
        sheet.remark(
            f"the {len(columns)} splits were taken for one cross-validation. If they are repeats of fewer folds, the "
            "intervals are too narrow: give a long table with the columns repeat and fold."
        )
    rows = [(r, row) for r, row in enumerate(sheet.rows) if r not in failed]
    cells = [Cell(names[r], sheet.headers[i], sheet.headers[i], row.cells[i], r) for r, row in rows for i in columns]
    return cells, None if metric == "score" else metric


def _candidates(sheet: Sheet, choices: Choices) -> list[str]:
    if choices.algorithm is not None:
        return sheet.labels([find_column(sheet, str(choices.algorithm), "--algorithm")])
    if "params" in sheet.headers:
        names = sheet.labels([sheet.headers.index("params")])
    else:
        columns = {i: name.removeprefix("param_") for i, name in enumerate(sheet.headers) if name.startswith("param_")}
        names = [", ".join(f"{name}={row.cells[i]}" for i, name in columns.items()) for row in sheet.rows]
    # A random search can draw the same parameters twice.
    counts = Counter(names)
    return [name if counts[name] == 1 else f"{name} #{r}" for r, name in enumerate(names)]
