"""Counting a table in one pass, which gives its schema and the counts that a design is planned from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from mcpbench import limits, seeds
from mcpbench.config.model import DataConfig
from mcpbench.errors import InputError, suggestion
from mcpbench.execution.units import FanOut, Unit, finish
from mcpbench.notices import Code, Notice
from mcpbench.portable.kinds import Kind
from mcpbench.portable.text import MISSING, listing
from mcpbench.sources.checks.magnitudes import LARGEST_TARGET, check_range
from mcpbench.sources.checks.target import by_class, check_spellings, choose_task, classes_of, stated_task
from mcpbench.sources.parquet import NUMBERS, ParquetTable
from mcpbench.sources.schema import (
    CarriedColumn,
    Grouping,
    LabelType,
    Schema,
    carried_columns,
    choose_features,
    with_categories,
)
from mcpbench.sources.source import Source
from mcpbench.storage.folder import Folder
from mcpbench.table.sides import SideCounts, Sides
from mcpbench.table.span_counts import SpanCounter, SpanCounts, WeightCounts, check_weights, weight_notices
from mcpbench.table.text import mistyped_notices
from mcpbench.task import Task

# The smallest design has two blocks on each side, and a training block has two rows.
LEAST_TRAINING_ROWS = 4
LEAST_TEST_ROWS = 2
LEAST_GROUPS = 2

_ZERO = {
    "weight": "0. They would count for nothing in any score.",
    "exposure": "0. Every model would predict 0 there. If their target is not 0, mend the exposure.",
}


@dataclass(frozen=True)
class TableCounts:
    """A table's schema, counts and Parquet pieces. It stays on the driver, since it lists every file."""

    schema: Schema
    rows: int  # usable: with a target and with every required carried column
    class_counts: dict[str, int]
    weights: WeightCounts | None
    groups: int | None
    notices: list[Notice]
    name: str  # a digest of all that decides these counts
    table: ParquetTable = field(repr=False)
    by_span: np.ndarray = field(repr=False, compare=False)  # usable rows by span and class; one class if regression
    times: np.ndarray = field(repr=False, compare=False)  # sorted; of all rows, or of a random sample
    sides: Sides | None = None  # under `data.test`
    least_target: float | None = None  # if it is a number
    total_exposure: float | None = None

    @property
    def class_weights(self) -> Mapping[str, float]:
        """The total weight of each class's rows, or without weights their number."""
        return self.weights.by_label if self.weights and self.schema.classes else self.class_counts


def count_table(
    source: Source,
    data: DataConfig,
    seed: int,
    work: Folder,
    fan_out: FanOut,
    *,
    whole_text: bool = False,
    grouping: Grouping | None = None,
    preferred_task: Task | None = None,
) -> TableCounts:
    """Read the source, choose the table's schema, and count its usable rows.

    Long text is shortened in the blocks unless an algorithm needs the `whole_text`. `grouping` is the profile's.
    If `preferred_task` is regression, as for a metric of numbers, a target with few values is not taken for classes.
    """
    table, notices = source.read(work, fan_out)
    data = with_categories(data, table)
    features, skipped = choose_features(table, data)
    levels = {name: data.ordinal[name] for name, role in features.items() if role == "ordinal"}
    kind = table.kinds[data.target]
    name = seeds.digest(source.fingerprint, data.rows_identity(without=["path"]), grouping and vars(grouping), seed)
    shortened = () if whole_text else tuple(sorted(table.long_text & (features.keys() - levels.keys())))
    name = seeds.digest(name, shortened) if shortened else name

    carried = carried_columns(data, table.kinds, grouping)
    required = tuple(entry for entry in carried if entry.required)
    counter = SpanCounter(data.target, kind in NUMBERS, required, levels, table.rows, seed)
    folder = work / f"counts-{name}"
    units = [Unit(folder, str(index), SpanCounts, partial(counter, span)) for index, span in enumerate(table.spans)]
    total = SpanCounts()
    span_rows = []
    span_labels = []
    order: dict[str, int] = {}  # labels in order of first appearance, so that each span's counts are one short array
    for counted in finish(units, fan_out):
        total.add(counted)
        span_rows.append(counted.rows)
        if len(total.labels) <= limits.CLASSES:
            order |= {label: index for index, label in enumerate(set(counted.labels) - set(order), len(order))}
            span_labels.append(np.array([counted.labels.get(label, 0) for label in order], np.int64))

    _check_counts(total, data)
    task = choose_task(data, kind, total.labels, consecutive=total.consecutive, complete=True)
    inferred = stated_task(data) is None
    if inferred and task.has_classes and preferred_task is Task.REGRESSION and kind in ("integer", "float"):
        task = preferred_task
        name = seeds.digest(name, task)
    classes: tuple[str, ...] = ()
    class_of: dict[str, str] = {}
    label_type: LabelType = "number"
    by_span = np.array(span_rows)[:, None]
    if task.has_classes:
        check_spellings(data, total.labels)
        class_of = classes_of(total.labels, data)
        total.labels = by_class(total.labels, class_of)
        total.weights.by_label = by_class(total.weights.by_label, class_of)
        classes, label_type = _classes(total.labels, kind, data)
        codes = {label: code for code, label in enumerate(classes)}
        label_codes = np.array([codes[class_of[label]] for label in order])
        by_span = np.zeros((len(span_labels), len(classes)), np.int64)
        for span, counts in zip(by_span, span_labels, strict=True):
            np.add.at(span, label_codes[: len(counts)], counts)
    else:
        check_range(f"The target {data.target!r}", min(total.bounds), max(total.bounds), LARGEST_TARGET)
    sides = _count_sides(total.sides, classes, class_of, data) if total.sides else None
    notices += _unseen_class_notices(sides) if sides else []
    if not source.infers_types and label_type == "text":  # the CSV reader has checked these already
        notices += [
            *_missing_as_class(data.target, classes),
            *mistyped_notices({data.target: classes} if inferred else {}),
        ]
    notices += skipped + _dropped_notices(total, data.target, required, table.rows)
    if data.weight is not None:
        notices += weight_notices(total.weights, data.weight, total.rows)
    declared = (*data.categorical, *data.ordinal)
    merge_labels = data.labels == "merge"
    schema = Schema(
        task, inferred, data.target, features, classes, label_type, levels, carried, declared, shortened, merge_labels
    )
    return TableCounts(
        schema=schema,
        rows=total.rows,
        class_counts={label: total.labels[label] for label in classes},
        weights=None if data.weight is None else total.weights,
        groups=None if schema.group is None else total.distinct_groups,
        notices=notices,
        name=name,
        table=table,
        by_span=by_span,
        times=np.sort(total.times),
        sides=sides,
        least_target=min(total.bounds, default=None),
        total_exposure=None if data.exposure is None else total.exposures.total,
    )


def _check_counts(total: SpanCounts, data: DataConfig) -> None:
    for name, strays in total.strays.items():
        raise InputError(
            f"The ordinal column {name!r} holds {listing(strays)}, which its levels in data.ordinal do not list."
            + suggestion(strays[0], data.ordinal[name])
        )
    if data.weight is not None:
        check_weights(total.weights, "weight", data.weight, total.dropped.get(data.weight, 0))
    if data.exposure is not None:
        check_weights(total.exposures, "exposure", data.exposure, total.dropped.get(data.exposure, 0))
    if not total.rows and set(total.dropped) != {data.target}:
        raise InputError(f"No row has a value in each of {listing(total.dropped)}.")
    if data.group is not None and data.test is None and total.rows and total.distinct_groups < 4:
        raise InputError(
            f"The group column {data.group!r} has {total.distinct_groups} distinct values, and the smallest design "
            "needs 4 to measure how scores vary between groups. Choose a finer group."
        )
    if data.time is not None and total.times and min(total.times) == max(total.times):
        raise InputError(
            f"The time column {data.time!r} has one value throughout, so no rows are later than others; "
            f"choose a finer time, or leave {data.name_of('data.time')} out."
        )


def _classes(labels: dict[str, int], kind: Kind, data: DataConfig) -> tuple[tuple[str, ...], LabelType]:
    """Return the labels in order, and the type in which estimators get them."""
    if kind == "boolean":
        return tuple(sorted(labels)), "boolean"
    if kind in NUMBERS and {"true", "false"} & set(labels):
        raise InputError(f"The target {data.target!r} is true or false in some files and a number in others.")
    if kind in NUMBERS and all(label.removeprefix("-").isdigit() and abs(int(label)) < 2**63 for label in labels):
        return tuple(sorted(labels, key=int)), "integer"
    return tuple(sorted(labels)), "text"


def _missing_as_class(target: str, classes: tuple[str, ...]) -> list[Notice]:
    doubtful = [label for label in classes if label.casefold() in MISSING]
    message = (
        f"In the target {target!r}, the text {listing(doubtful)} was scored as a class. "
        "If it means missing, store it as null, and those rows will be left out."
    )
    return [Notice(Code.TEXT_READ_AS, message)] if doubtful else []


def _dropped_notices(total: SpanCounts, target: str, required: tuple[CarriedColumn, ...], rows: int) -> list[Notice]:
    missing = "missing or not finite. The results describe only the other rows. "
    missing += "If these differ from them, fill the values in."
    notices = []
    for role, name in [("target", target), *((entry.role, entry.column) for entry in required)]:
        if name is not None and name in total.dropped:
            reason = _ZERO.get(role, missing)
            message = f"Left out {total.dropped[name]:,} of {rows:,} rows, whose {role} {name!r} is {reason}"
            notices.append(Notice(Code.ROWS_DROPPED, message))
    return notices


def _count_sides(
    counted: Sequence[SpanCounts], classes: Sequence[str], class_of: Mapping[str, str], data: DataConfig
) -> Sides:
    """Return the counts of the training and test rows of `data.test`. Raise InputError if either are too few."""

    def side(counts: SpanCounts) -> SideCounts:
        rows = by_class(counts.labels, class_of) if classes else {}
        weights = by_class(counts.weights.by_label, class_of) if classes and data.weight is not None else rows
        return SideCounts(
            counts.rows,
            {label: rows.get(label, 0) for label in classes},
            {label: weights.get(label, 0) for label in classes},
            None if data.group is None else counts.distinct_groups,
        )

    train, test = map(side, counted)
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
    return Sides(train, test)


def _unseen_class_notices(sides: Sides) -> list[Notice]:
    """Warn of classes that only the test rows have."""
    unseen = [label for label, count in sides.train.class_counts.items() if not count]
    share = sum(sides.test.class_counts[label] for label in unseen) / sides.test.rows
    message = (
        f"{100 * share:.3g}% of the test rows are of a class that no training row has: {listing(unseen, 5)}. They are "
        "scored, and every model gets them wrong. To leave them out, use --where (data.where)."
    )
    return [Notice(Code.TEST_ROWS, message)] if unseen else []
