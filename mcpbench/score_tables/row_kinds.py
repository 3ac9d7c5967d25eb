"""Whether the scores are from several datasets or from the folds of a cross-validation."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple

from mcpbench.score_tables.cell import Cell
from mcpbench.score_tables.column_names import DISJOINT, FOLD, NUMBERED_DATASET, REPEAT, RERUN, name_matches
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
    columns: list[str]  # those that number them; empty if no column is named for it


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
    """Return the folds of a cross-validation, if the rows are folds. Any other block columns mark its repeats.

    Rows that are merely numbered are taken for folds too. Most such scores are, and taking them for independent gives
    false winners, whereas the opposite mistake only widens the intervals.
    """
    blocks = [*roles["block"], *roles["train"], *roles["test"]]
    varying = [i for i in blocks if len(set(sheet.column(i))) > 1]
    named = [i for i in varying if name_matches(FOLD, sheet.headers[i])]
    named = sorted(named, key=lambda i: "fold" not in sheet.headers[i].casefold())[:1]
    if not named and not any(name_matches(DISJOINT, sheet.headers[i]) for i in varying):
        numbered = [i for i in varying if _are_numbered(sheet.column(i))]
        # A repeat or a seed numbers the folds only if nothing else does. Of the others, the fewest folds are safest.
        named = sorted(numbered, key=lambda i: (name_matches(RERUN, sheet.headers[i]), len(set(sheet.column(i)))))[:1]
    in_labels = {label: found for label in {cell.train for cell in cells} if (found := _FOLD_IN_LABEL.search(label))}
    if all(cell.train in in_labels for cell in cells):
        places = {(found[1], _FOLD_IN_LABEL.sub("", label, count=1)) for label, found in in_labels.items()}
    elif named:
        others = [i for i in blocks if i not in named]
        places = {(row.cells[named[0]], "/".join(row.cells[i] for i in others)) for row in sheet.rows}
    elif not varying and _are_numbered(labels := {cell.train for cell in cells}):
        places = {(label, "") for label in labels}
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


def _are_numbered(labels: Collection[str]) -> bool:
    """Tell whether labels differ only by their numbers, and do not call themselves blocks."""
    stems = {re.sub(r"\d+", "0", label.casefold()) for label in labels}
    return len(stems) == 1 and not stems.pop().startswith("block")


def _without_repeats(sheet: Sheet, count: int) -> int:
    """The number of folds to allow for when there are many. Taking repeats for more folds would give false winners."""
    taken = count if count <= MOST_FOLDS else USUAL_FOLDS
    what = "one cross-validation" if taken == count else f"repeats of a {taken}-fold cross-validation"
    sheet.remark(
        f"nothing marks repeats among the {count:,} folds, so they were taken for {what}. If they are repeats of fewer "
        "folds, the intervals are too narrow. To say which, give the table the columns repeat and fold."
    )
    return taken
