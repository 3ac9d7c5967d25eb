"""Whether the scores are from several datasets or from the folds of a cross-validation. Only names can tell."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from mcpbench.score_tables.cell import Cell
from mcpbench.score_tables.column_names import FOLD, NUMBERED_DATASET, REPEAT, name_matches
from mcpbench.score_tables.roles import Roles
from mcpbench.score_tables.sheet import Sheet

USUAL_FOLDS = 10
MOST_FOLDS = (
    20  # more than this, with nothing to mark repeats, are far likelier to be repeats than one cross-validation
)
_FOLD_IN_LABEL = re.compile(r"(?:fold|split)[\W_]?(\d+)", re.IGNORECASE)  # as in "Fold01.Rep2" and "split0_test_score"


class Folds(NamedTuple):
    """The folds of one cross-validation."""

    number: int
    columns: list[str]  # those that number them; empty if the labels themselves say "fold"


def dataset_labels(sheet: Sheet, roles: Roles, cells: Sequence[Cell]) -> list[str] | None:
    """Each cell's dataset, if there are several."""
    if columns := roles["dataset"]:
        by_row = sheet.labels(columns)
        labels = [by_row[cell.row] for cell in cells]
    elif all(name_matches(NUMBERED_DATASET, cell.train) for cell in cells):
        labels = [cell.train for cell in cells]
    else:
        return None
    return labels if len(set(labels)) > 1 else None


def find_folds(sheet: Sheet, roles: Roles, cells: Sequence[Cell]) -> Folds | None:
    """How many folds a cross-validation has, if the blocks are folds. Any other block columns mark its repeats."""
    blocks = [*roles["block"], *roles["train"], *roles["test"]]
    named = [i for i in blocks if name_matches(FOLD, sheet.headers[i]) and len(set(sheet.column(i))) > 1]
    named = sorted(named, key=lambda i: "fold" not in sheet.headers[i].casefold())[:1]
    in_labels = {label: found for label in {cell.train for cell in cells} if (found := _FOLD_IN_LABEL.search(label))}
    if all(cell.train in in_labels for cell in cells):
        places = {(found[1], _FOLD_IN_LABEL.sub("", label, count=1)) for label, found in in_labels.items()}
    elif named:
        others = [i for i in blocks if i not in named]
        places = {(row.cells[named[0]], "/".join(row.cells[i] for i in others)) for row in sheet.rows}
    else:
        return None
    by_repeat = Counter(repeat for _, repeat in places)
    number = max(by_repeat.values())
    has_repeats = number > 1 and (len(by_repeat) > 1 or any(name_matches(REPEAT, sheet.headers[i]) for i in blocks))
    if number == 1:  # the other column changes with every fold, as a seed may
        number = len({fold for fold, _ in places})
    if number > USUAL_FOLDS and not has_repeats:
        number = _without_repeats(sheet, number)
    return Folds(number, [sheet.headers[i] for i in named]) if number > 1 else None


def _without_repeats(sheet: Sheet, count: int) -> int:
    """The number of folds to allow for when there are many. Taking repeats for more folds would give false winners."""
    taken = count if count <= MOST_FOLDS else USUAL_FOLDS
    what = "one cross-validation" if taken == count else f"repeats of a {taken}-fold cross-validation"
    sheet.remark(
        f"nothing marks repeats among the {count:,} folds, so they were taken for {what}. If they are repeats of fewer "
        "folds, the intervals are too narrow. To say which, give the table the columns repeat and fold."
    )
    return taken
