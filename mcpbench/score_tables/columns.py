"""Listing the scores of a table of any shape: long, wide, or the `cv_results_` of a scikit-learn search."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import product

from mcpbench import limits
from mcpbench.errors import InputError
from mcpbench.notices import Code
from mcpbench.portable.text import MISSING_NUMBER, listing
from mcpbench.score_tables import column_names, lookalikes
from mcpbench.score_tables.column_names import FLAGS, NUMBERED_BLOCK, has_fractions, has_scores, name_matches
from mcpbench.score_tables.roles import Choices, Roles, assign_roles, block_columns, find_column
from mcpbench.score_tables.sheet import ScoreCell, Sheet
from mcpbench.sources.csv.header import plain_name, repeated_names

_SHAPES = f"A table of scores has the columns algorithm, block and a score, or a column for each algorithm. {FLAGS}"
_SPLIT = re.compile(r"split\d+_test_(.+)")


def list_cells(sheet: Sheet, choices: Choices) -> tuple[list[ScoreCell], str | None, Roles]:
    """Return every score, the name of the score column if the table is long, and the role of each column."""
    if repeated := repeated_names(sheet.headers):
        raise InputError(f"{sheet.name} has more than one column named {repeated}. Give each its own name.")
    if not sheet.rows:
        raise InputError(f"{sheet.name} has no scores below its header.")
    if is_search(sheet):
        return *_search_cells(sheet, choices), defaultdict(list)
    roles = assign_roles(sheet, choices)
    lookalikes.drop_summaries(sheet, [0, *roles["algorithm"], *block_columns(roles), *roles["index"]])
    metric = _one_metric(sheet, roles, choices) if roles["metric"] else None
    if not (roles["algorithm"] or block_columns(roles)):
        _find_algorithm_rows(sheet, roles)
    if roles["score"] and not roles["algorithm"]:
        raise InputError(
            f"{sheet.name} has no algorithm column among {listing(sheet.headers, 20)}. Choose it with --algorithm, or "
            "leave out --score if each algorithm has a column of its own."
        )
    cells, column = _long_cells(sheet, roles) if roles["algorithm"] else (_wide_cells(sheet, roles), None)
    lookalikes.refuse_metrics_as_blocks(sheet, {cell.train for cell in cells})
    _note_scales(sheet, cells)
    return cells, metric or column, roles


def _find_algorithm_rows(sheet: Sheet, roles: Roles) -> None:
    """Treat the rows as algorithms if the headers are like "fold 1". Otherwise the folds would be compared."""
    scores = [i for i in roles["other"] if has_scores(sheet.column(i))]
    texts = [i for i in sorted(roles["index"] + roles["other"]) if not has_scores(sheet.column(i))]
    folds = sum(name_matches(NUMBERED_BLOCK, sheet.headers[i]) for i in scores) > max(len(scores) / 2, 1)
    if folds and len(texts) == 1:
        roles["algorithm"] = texts
        roles["other"] = scores
    elif folds or (texts and len(scores) > 1 and column_names.is_counter([sheet.headers[i] for i in scores])):
        raise InputError(
            f"The columns {listing(sheet.headers[i] for i in scores)} of {sheet.name} may be blocks or algorithms. "
            "Name the column of the rows' labels with --algorithm, --block or --dataset, whichever they are."
        )


def _note_scales(sheet: Sheet, cells: Sequence[ScoreCell]) -> None:
    """Warn if some scores look like percentages and others like fractions. A model that diverged looks the same."""
    scores = defaultdict(list)
    for cell in cells:
        scores[cell.algorithm].append(column_names.plain_number(cell.text))
    small = [name for name, values in scores.items() if all(0 <= value <= 1 for value in values)]
    large = [name for name, values in scores.items() if all(5 <= value <= 100 for value in values)]
    if small and large and len(small) + len(large) == len(scores):
        sheet.remark(
            f"the scores of {listing(sorted(large))} look like percentages and those of {listing(sorted(small))} "
            "like fractions, but they were compared as written. If so, write them all in one unit."
        )


def _one_metric(sheet: Sheet, roles: Roles, choices: Choices) -> str | None:
    """Keep the rows of one metric, and return its name. Datasets that are ranked may each have their own."""
    index = roles["metric"][0]
    metrics = sorted(set(sheet.column(index)))
    if len(metrics) == 1:
        return metrics[0] or None
    wanted = choices.score if choices.score in metrics else sheet.run_metric
    if wanted in metrics:
        sheet.rows = [row for row in sheet.rows if row.cells[index] == wanted]
        if wanted != choices.score:
            sheet.remark(f"only {wanted!r}, the run's own metric, was read. Choose another with --score.")
        return wanted
    if roles["dataset"] and not choices.independent:
        datasets = sheet.labels(roles["dataset"])
        if len(set(zip(datasets, sheet.labels([index]), strict=True))) == len(set(datasets)):
            return None
    raise InputError(
        f"{sheet.name} has several metrics: {listing(metrics)}. Metrics are not blocks: choose one with --score, "
        "and give its score on each fold or dataset."
    )


def _blocks(sheet: Sheet, roles: Roles, blocks: Sequence[int]) -> tuple[list[str], list[str]]:
    """Return each row's training block and test block."""
    for i in blocks:
        lookalikes.refuse_other_rows(sheet, i)
    if roles["train"] and roles["test"]:
        return sheet.labels([*blocks, *roles["train"]]), sheet.labels([*blocks, *roles["test"]])
    labels = sheet.labels([*blocks, *roles["train"], *roles["test"]])
    return labels, labels


def _note_skipped(sheet: Sheet, indices: Sequence[int]) -> None:
    if indices:
        names = listing(sheet.headers[i] for i in indices)
        sheet.remark(
            f"{names} did not look like scores or blocks and was not used. If it is, rename it.", Code.COLUMN_SKIPPED
        )


def _cells_by_row(sheet: Sheet, names: list[str], columns: list[int], datasets: list[str]) -> list[ScoreCell]:
    """List the scores of a table with a row for each algorithm and a column for each block."""
    cells = []
    for row, column in product(range(len(names)), columns):
        block = f"{datasets[row]}/{sheet.headers[column]}" if datasets[row] else sheet.headers[column]
        cells.append(ScoreCell(names[row], block, block, sheet.rows[row].cells[column], row))
    return cells


def _long_cells(sheet: Sheet, roles: Roles) -> tuple[list[ScoreCell], str | None]:
    """List the scores of a table that has a column of algorithms."""
    algorithms = sheet.labels(roles["algorithm"])
    blocks = roles["block"]
    others = roles["other"]
    has_blocks = bool(block_columns(roles))
    # Timings are the scores only if no other column could be, so that a column of unreadable scores is reported.
    fallback = (others[-1:] or roles["cost"]) if has_blocks else (roles["cost"] or others[-1:])
    scores = [i for i in others if has_scores(sheet.column(i)) or name_matches(column_names.MEASURE, sheet.headers[i])]
    scores = roles["score"] or scores or fallback
    if blocks == roles["dataset"] and not (roles["train"] or roles["test"]):
        folds = [i for i in scores if not name_matches(column_names.SUMMARY, sheet.headers[i])]
        if len(folds) > 1 and all(name_matches(rf"{NUMBERED_BLOCK}|(b|cv)? ?\d+", sheet.headers[i]) for i in folds):
            _note_skipped(sheet, [i for i in others if i not in folds])
            return _cells_by_row(sheet, algorithms, folds, sheet.labels(blocks)), None
    if not has_blocks:
        # Under another name, a block column is recognised by giving every algorithm the same labels.
        shared = len(sheet.rows) / len(set(algorithms))
        spare = [i for i in (*others, *roles["index"]) if scores != [i] and not has_fractions(sheet.column(i))]
        blocks = [i for i in spare if len(set(sheet.column(i))) == shared > 1][:1]
        if not blocks:
            raise InputError(f"{sheet.name} has no block column among {listing(sheet.headers)}. {_SHAPES}")
        scores = [i for i in scores if i not in blocks]
        sheet.remark(
            f"the column {sheet.headers[blocks[0]]!r} was read as the block. Say so with --block or --dataset."
        )
    if not scores:
        raise InputError(f"{sheet.name} has no score column among {listing(sheet.headers)}. {_SHAPES}")
    if len(scores) > 1:
        raise InputError(
            f"{sheet.name} has several score columns: {listing(sheet.headers[i] for i in scores)}. Choose one. {FLAGS}"
        )
    if not roles["score"]:
        _note_skipped(sheet, [i for i in others if i not in (*scores, *blocks)])
    elif not roles["metric"]:
        lookalikes.refuse_mixed_metrics(sheet, scores[0], others)
    train, test = _blocks(sheet, roles, blocks)
    cells = map(ScoreCell, algorithms, train, test, sheet.column(scores[0]), range(len(algorithms)))
    return list(cells), sheet.headers[scores[0]]


def _wide_cells(sheet: Sheet, roles: Roles) -> list[ScoreCell]:
    """List the scores of a table that has a column for each algorithm."""
    lookalikes.refuse_predictions(sheet, roles)
    for i in roles["index"]:
        if not sheet.headers[i] and has_fractions(sheet.column(i)):
            raise InputError(f"Column {i + 1} of {sheet.name} has scores but no name. Name its algorithm.")
    columns = {i: sheet.column(i) for i in roles["other"]}
    # An empty column is an algorithm whose scores are missing, and is refused as such.
    texts = [i for i, cells in columns.items() if not has_scores(cells) and {*map(plain_name, cells)} - MISSING_NUMBER]
    scores = [i for i in columns if i not in texts]
    fractional = any(has_fractions(columns[i]) for i in scores)
    may_count_rows = [i for i in scores if fractional or (i == 0 and "1" in columns[i])]
    counters = [i for i in may_count_rows if column_names.is_counter(columns[i])]
    blocks = roles["block"]
    if not block_columns(roles):
        # A first column of words that repeat labels the rows too, so that its repeats are refused.
        unique = [i for i in texts if len(set(columns[i])) == len(sheet.rows)]
        leading = [i for i in texts if i == 0 and len(set(columns[i])) > 1]
        blocks = (unique or counters or roles["index"] or leading)[:1]
        if blocks and blocks[0] in counters:
            scores.remove(blocks[0])
            sheet.remark(f"{sheet.headers[blocks[0]]!r} numbers the rows, so it is not an algorithm. Name it fold.")
    if len(scores) < 2:
        raise InputError(
            f"{sheet.name} has scores for {listing(sheet.headers[i] for i in scores) or 'no algorithm'} only, "
            f"and a comparison needs at least two algorithms. {_SHAPES}"
        )
    if len(scores) > limits.ALGORITHMS:
        raise InputError(f"{sheet.name} has {len(scores):,} algorithms, over the limit of {limits.ALGORITHMS}.")
    lookalikes.refuse_non_score_columns(sheet, {i: columns[i] for i in scores})
    _note_skipped(sheet, sorted(i for i in (*texts, *roles["cost"]) if i not in blocks))
    if blocks or block_columns(roles):
        train, test = _blocks(sheet, roles, blocks)
    else:
        lookalikes.refuse_unlabelled_mean(sheet, scores)
        train = test = [str(row + 1) for row in range(len(sheet.rows))]
    rows = range(len(sheet.rows))
    return [ScoreCell(sheet.headers[i], train[row], test[row], columns[i][row], row) for i in scores for row in rows]


def is_search(sheet: Sheet) -> bool:
    has_parameters = any(header == "params" or header.startswith("param_") for header in sheet.headers)
    return has_parameters and any(_SPLIT.fullmatch(header) for header in sheet.headers)


def _search_cells(sheet: Sheet, choices: Choices) -> tuple[list[ScoreCell], str | None]:
    """Return a search's test scores for one metric, and that metric's name if it has one."""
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
        if match := _SPLIT.fullmatch(header):
            splits[match[1]].append(i)
    metric = next(iter(splits)) if choices.score is None else str(choices.score).removeprefix("mean_test_")
    if metric not in splits or (choices.score is None and len(splits) > 1):
        raise InputError(f"{sheet.name} has scores by {listing(splits)}. Choose one with --score.")
    names = _candidate_names(sheet, choices)
    columns = splits[metric]
    failed = {r for r, row in enumerate(sheet.rows) if any(row.cells[i].casefold() in MISSING_NUMBER for i in columns)}
    if len(failed) == len(names):
        raise InputError(f"No candidate in {sheet.name} has a score on every split.")
    if failed:
        sheet.failed += [names[r] for r in sorted(failed)]
        which = listing(sheet.failed, 3)
        sheet.remark(f"candidates that lack a score on some split were left out: {which}.", Code.ROWS_DROPPED)
    if len(columns) in (4, 6, 8, 9, 10):  # a prime number cannot be repeats, and more get the remark of any folds
        sheet.remark(
            f"the {len(columns)} splits were taken for one cross-validation. If they are repeats of fewer folds, the "
            "intervals are too narrow: give a long table with the columns repeat and fold."
        )
    cells = [cell for cell in _cells_by_row(sheet, names, columns, [""] * len(names)) if cell.row not in failed]
    return cells, None if metric == "score" else metric


def _candidate_names(sheet: Sheet, choices: Choices) -> list[str]:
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
