"""Counting the two sides of `data.test`, and refusing those on which no models could be compared."""

from collections.abc import Mapping, Sequence

from mcpbench.config.model import DataConfig
from mcpbench.errors import InputError
from mcpbench.notices import Code, Notice
from mcpbench.portable.text import listing
from mcpbench.sources.checks.target import by_class
from mcpbench.table.sides import SideCounts, Sides
from mcpbench.table.span_counts import SpanCounts

# The smallest design has two blocks on each side, and a training block has two rows.
LEAST_TRAINING_ROWS = 4
LEAST_TEST_ROWS = 2
LEAST_GROUPS = 2


def count_sides(
    counted: Sequence[SpanCounts], classes: Sequence[str], class_of: Mapping[str, str], data: DataConfig
) -> Sides:
    """Return the counts of the two sides. Raise InputError if either has too little to compare models."""

    def side(counts: SpanCounts) -> SideCounts:
        rows = by_class(counts.labels, class_of) if classes else {}
        weights = by_class(counts.weights.by_label, class_of) if classes and data.weight is not None else rows
        return SideCounts(
            counts.rows,
            {label: rows.get(label, 0) for label in classes},
            {label: weights.get(label, 0) for label in classes},
            None if data.group is None else counts.distinct_groups,
        )

    sides = Sides(*map(side, counted))
    _check(sides, data)
    return sides


def _check(sides: Sides, data: DataConfig) -> None:
    train, test = sides
    rows = f"{train.rows + test.rows:,} usable rows"
    if test.rows < LEAST_TEST_ROWS:
        raise InputError(
            f"data.test matches {'only 1' if test.rows else 'none'} of the {rows}, and it takes at least "
            f"{LEAST_TEST_ROWS} to compare models. A test row must meet data.where, if there is one, and have a target."
        )
    if train.rows < LEAST_TRAINING_ROWS:
        raise InputError(
            f"data.test matches {test.rows:,} of the {rows}, which leaves {train.rows or 'none'} to train on. "
            "The table must hold the training rows too. To compare models that are trained already, use compare."
        )
    if len(present := [label for label, count in train.class_counts.items() if count]) == 1:
        raise InputError(
            f"The training rows that data.test leaves hold only the class {present[0]!r}, and a model needs two."
        )
    for name, counts in (("training", train), ("test", test)):
        if counts.groups is not None and counts.groups < LEAST_GROUPS:
            raise InputError(
                f"Under data.test all {name} rows have one value of {listing(data.group_columns)}, so nothing shows "
                "how scores vary between groups. Choose a finer group, or leave data.group out to judge on single rows."
            )


def unseen_class_notices(sides: Sides) -> list[Notice]:
    """Warn of classes that only the test rows have."""
    unseen = [label for label, count in sides.train.class_counts.items() if not count]
    share = sum(sides.test.class_counts[label] for label in unseen) / sides.test.rows
    message = (
        f"{100 * share:.3g}% of the test rows are of a class that no training row has: {listing(unseen, 5)}. They are "
        "scored, and every model gets them wrong. To leave them out, use data.where."
    )
    return [Notice(Code.TEST_ROWS, message)] if unseen else []
