"""Which way a table's scores are good."""

from dataclasses import replace

import numpy as np

from mcpbench.errors import InputError, listing
from mcpbench.notices import Code, Notice
from mcpbench.score_tables.column_names import MAY_BE_NEGATIVE, direction_by_name, name_matches
from mcpbench.score_tables.read import ScoreTable

LEAST_ON_ANOTHER_SCALE = 5


def orient(table: ScoreTable, stated: bool | None) -> tuple[ScoreTable, bool]:
    """The table, and whether higher is better in it. If its datasets disagree, the losses are negated."""
    metrics = np.array(table.metrics or [table.column or ""] * len(table.train_labels))
    found = {
        name: _direction(table, name, table.values[:, metrics == name], stated) for name in sorted({*metrics.tolist()})
    }
    notices = [Notice(Code.TEXT_READ_AS, remark) for _, remark in found.values() if remark]
    losses = [name for name, (higher, _) in found.items() if not higher]
    values = table.values
    if len(found) > 1:
        message = f"The datasets are scored by different metrics, {listing(found)}, and each is ranked by its own."
        if 0 < len(losses) < len(found):
            values = np.where(np.isin(metrics, losses), -values, values)
            message += f" Scores by {listing(losses)} are negated, so that higher is better on all."
        notices.append(Notice(Code.TEXT_READ_AS, message))
    if not losses and table.column is None and not table.metrics:
        _refuse_winner_on_another_scale(table)
    return replace(table, values=values, notices=table.notices + notices), len(losses) < len(found)


def _refuse_winner_on_another_scale(table: ScoreTable) -> None:
    """Refuse a column far above scores that are all fractions. It is a cost or a percentage, and it would win."""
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
    """Whether higher is better for these scores, and what to tell the user if they look negated."""
    known = table.directions.get(name, direction_by_name(name))
    negative = bool((values <= 0).all() and values.any()) and name not in table.directions
    subject = f"The column {name!r}" if name else "A table with a column for each algorithm"
    why = "scikit-learn negates losses, so that higher is better"
    if negative and known is False:
        if name_matches(MAY_BE_NEGATIVE, name):
            known, subject = None, f"{subject} is all negative, and {why}. So its name"
        elif stated is False:
            raise InputError(
                f"{subject} is all negative, which only a negated loss can be: {why}. "
                "Leave out --lower-is-better, and the score nearest zero wins."
            )
        else:
            return True, f"{subject} is all negative: {why}. The score nearest zero was taken for the best."
    if stated is None:
        if known is None and not table.from_search:
            raise InputError(f"{subject} does not say which way is good. Give --higher-is-better or --lower-is-better.")
        return known is not False, None
    if known is not None and stated != known:
        raise InputError(
            f"For {name!r}, {'higher' if known else 'lower'} is better, but the opposite was given. "
            "Leave the direction out, or rename the column if it holds something else."
        )
    if negative and not stated:
        return (
            False,
            f"Every score is negative, and the most negative wins. But {why}: for such, give --higher-is-better.",
        )
    return stated, None
