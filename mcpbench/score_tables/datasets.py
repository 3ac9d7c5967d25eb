"""Recognising scores that come from several datasets or from cross-validation folds."""

import re
from collections import Counter
from collections.abc import Collection, Sequence

from mcpbench.score_tables.column_names import DISJOINT, FOLD, NUMBERED_DATASET, REPEAT, RERUN, name_matches
from mcpbench.score_tables.roles import Roles, block_columns
from mcpbench.score_tables.sheet import ScoreCell, Sheet
from mcpbench.summary import Reading

USUAL_FOLDS = 10
MOST_FOLDS = 20  # more folds, with no column for repeats, are far likelier to be repeats than one cross-validation
_FOLD_IN_LABEL = re.compile(r"(?:fold|split)[\W_]?(\d+)", re.IGNORECASE)  # as in "Fold01.Rep2" and "split0_test_score"


def dataset_labels(sheet: Sheet, roles: Roles, cells: Sequence[ScoreCell]) -> list[str] | None:
    """Return each cell's dataset, or None unless there are several."""
    if columns := roles["dataset"]:
        by_row = sheet.labels(columns)
        labels = [by_row[cell.row] for cell in cells]
    elif all(name_matches(NUMBERED_DATASET, cell.train) for cell in cells):
        labels = [cell.train for cell in cells]
    else:
        return None
    return labels if len(set(labels)) > 1 else None


def find_folds(sheet: Sheet, roles: Roles, cells: Sequence[ScoreCell]) -> Reading | None:
    """Describe the cross-validation if the rows are folds, else return None. Other block columns mark its repeats.

    Rows that are merely numbered are taken for folds too. Most such scores are, and taking them for independent gives
    false winners, whereas the opposite mistake only widens the intervals.
    """
    blocks = block_columns(roles)
    varying = [i for i in blocks if len(set(sheet.column(i))) > 1]
    named = [i for i in varying if name_matches(FOLD, sheet.headers[i])]
    named = sorted(named, key=lambda i: "fold" not in sheet.headers[i].casefold())[:1]
    if not named and not any(name_matches(DISJOINT, sheet.headers[i]) for i in varying):
        numbered = [i for i in varying if _are_numbered(sheet.column(i))]
        # A repeat or a seed numbers the folds only if nothing else does. Of the others, the fewest folds are safest.
        named = sorted(numbered, key=lambda i: (name_matches(RERUN, sheet.headers[i]), len(set(sheet.column(i)))))[:1]
    in_labels = {label: match for label in {cell.train for cell in cells} if (match := _FOLD_IN_LABEL.search(label))}
    if all(cell.train in in_labels for cell in cells):
        fold_repeats = {(match[1], _FOLD_IN_LABEL.sub("", label, count=1)) for label, match in in_labels.items()}
    elif named:
        others = [i for i in blocks if i not in named]
        fold_repeats = {(row.cells[named[0]], "/".join(row.cells[i] for i in others)) for row in sheet.rows}
    elif not varying and _are_numbered(labels := {cell.train for cell in cells}):
        fold_repeats = {(label, "") for label in labels}
    else:
        return None
    by_repeat = Counter(repeat for _, repeat in fold_repeats)
    n_folds = max(by_repeat.values())
    has_repeats = n_folds > 1 and (len(by_repeat) > 1 or any(name_matches(REPEAT, sheet.headers[i]) for i in blocks))
    if n_folds == 1:  # the other column changes with every fold, as a seed may
        n_folds = len({fold for fold, _ in fold_repeats})
    if n_folds > USUAL_FOLDS and not has_repeats:
        n_folds = _without_repeats(sheet, n_folds)
    columns = [sheet.headers[i] for i in named]
    return Reading(kind="folds", columns=columns, folds=n_folds, left_out=[]) if n_folds > 1 else None


def _are_numbered(labels: Collection[str]) -> bool:
    """Return whether labels differ only by their numbers, and do not call themselves blocks."""
    stems = {re.sub(r"\d+", "0", label.casefold()) for label in labels}
    return len(stems) == 1 and not stems.pop().startswith("block")


def _without_repeats(sheet: Sheet, count: int) -> int:
    """Return the number of folds to assume when there are many. Counting repeats as folds gives false winners."""
    n_folds = count if count <= MOST_FOLDS else USUAL_FOLDS
    what = "one cross-validation" if n_folds == count else f"repeats of a {n_folds}-fold cross-validation"
    sheet.remark(
        f"nothing marks repeats among the {count:,} folds, so they were taken for {what}. If they are repeats of fewer "
        "folds, the intervals are too narrow. To say which, give the table the columns repeat and fold."
    )
    return n_folds
