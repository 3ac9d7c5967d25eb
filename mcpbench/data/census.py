"""The survey of a table: its schema, and the counts that a design is planned from."""

from dataclasses import dataclass, field

import numpy as np

from mcpbench import limits, seeds
from mcpbench.config.model import DataConfig
from mcpbench.data.audit_text import mistyped
from mcpbench.data.files import FanOut, File
from mcpbench.data.keys import stored_results
from mcpbench.data.schema import LabelType, Schema, choose_features
from mcpbench.data.source import Source, open_table, text_columns
from mcpbench.data.table import NUMBERS, Kind, Table
from mcpbench.data.tally import CountSpan, Tally
from mcpbench.data.target import settle_task, similar_labels, stated_task
from mcpbench.data.text import csv
from mcpbench.data.text.header import MISSING
from mcpbench.errors import InputError, Notice, listing, suggestion
from mcpbench.storage import Folder


@dataclass(frozen=True)
class Census:
    """Stays on the driver: it lists every file."""

    schema: Schema
    rows: int  # usable: with a target, and a group and time if the run has them
    class_counts: dict[str, int]
    groups: int | None
    notices: list[Notice]
    name: str  # a digest of all that decides these counts
    table: Table = field(repr=False)
    span_counts: np.ndarray = field(repr=False, compare=False)  # usable rows by span and class; one class if regression
    times: np.ndarray = field(repr=False, compare=False)  # sorted; of all rows, or of a random sample


def survey(source: Source, data: DataConfig, seed: int, work: Folder, fan_out: FanOut) -> Census:
    table, notices = (source.table, []) if source.table else _convert(source, data, work, fan_out)
    features, skipped = choose_features(table, data)
    levels = {name: data.ordinal[name] for name, role in features.items() if role == "ordinal"}
    kind = table.kinds[data.target]
    name = seeds.digest(source.fingerprint, data.model_dump(mode="json", exclude={"path", "positive"}), seed)

    counted = DataConfig(path=data.path, target=data.target, group=data.group, time=data.time, ordinal=levels)
    units = [CountSpan(span, counted, kind in NUMBERS, table.rows, seed) for span in table.spans]
    total, span_rows, span_labels = Tally(), [], []
    order: dict[str, int] = {}  # labels as first met, so that each span's counts are one short array
    for result in stored_results(units, work / f"census-{name}", fan_out):
        tally = Tally(**result)
        total.add(tally)
        span_rows.append(tally.rows)
        if len(total.labels) <= limits.CLASSES:
            order |= {label: index for index, label in enumerate(set(tally.labels) - set(order), len(order))}
            span_labels.append(np.array([tally.labels.get(label, 0) for label in order], np.int64))

    _check(total, data)
    task = settle_task(data, kind, total.labels, consecutive=total.consecutive, complete=True)
    classes: tuple[str, ...] = ()
    label_type: LabelType = "number"
    span_counts = np.array(span_rows)[:, None]
    if task == "classification":
        classes, label_type = _classes(total.labels, kind, data)
        padded = np.array([np.pad(counts, (0, len(order) - len(counts))) for counts in span_labels])
        span_counts = padded[:, [order[label] for label in classes]]
    inferred = stated_task(data) is None
    if source.table and label_type == "text":  # a text file's reader has judged these already
        notices += [*_missing_as_class(data.target, classes), *mistyped({data.target: classes} if inferred else {})]
    return Census(
        schema=Schema(task, inferred, data.target, features, classes, label_type, levels, data.group, data.time),
        rows=total.rows,
        class_counts={label: total.labels[label] for label in classes},
        groups=None if data.group is None else total.distinct_groups,
        notices=[*notices, *skipped, *_dropped(total, data, table.rows), *similar_labels(data.target, classes)],
        name=name,
        table=table,
        span_counts=span_counts,
        times=np.sort(total.times),
    )


def _convert(source: Source, data: DataConfig, work: Folder, fan_out: FanOut) -> tuple[Table, list[Notice]]:
    as_text = text_columns(data)
    ignored = [name for name in data.exclude if name not in (data.time, data.group)]
    ids = [] if data.group is None else [data.group]
    out = work / f"text-{seeds.digest(source.fingerprint, data.csv.model_dump(mode='json'), as_text, ignored)}"
    pairs = [(file.url, dialect) for file, dialect in zip(source.files, source.dialects, strict=True)]
    urls, notices = csv.convert(pairs, as_text, out, fan_out, ignored, ids)
    sizes = {out.address(name): size for name, size in out.sizes().items()}
    files = [File(url, sizes[url]) for url in urls]
    if any(file.partitions for file in source.files):
        files = [File(new.url, new.size, "", old.partitions) for new, old in zip(files, source.files, strict=True)]
    return open_table(files, data), notices


def _check(total: Tally, data: DataConfig) -> None:
    for name, strays in total.strays.items():
        raise InputError(
            f"The ordinal column {name!r} holds {listing(strays)}, which its levels in data.ordinal do not list."
            + suggestion(strays[0], data.ordinal[name])
        )
    if not total.rows and set(total.dropped) != {data.target}:
        raise InputError(f"No row has a value in each of {listing(total.dropped)}.")
    if data.group is not None and total.rows and total.distinct_groups < 4:
        raise InputError(
            f"The group column {data.group!r} has {total.distinct_groups} distinct values, and the smallest design "
            "needs 4: one for each of two training and two test blocks. Choose a finer group."
        )
    if data.time is not None and total.times and min(total.times) == max(total.times):
        raise InputError(
            f"The time column {data.time!r} has one value throughout, so no rows are later than others; "
            "choose a finer time, or leave data.time out."
        )


def _classes(labels: dict[str, int], kind: Kind, data: DataConfig) -> tuple[tuple[str, ...], LabelType]:
    """The labels in order, and the type that estimators get them in."""
    if kind == "boolean":
        return tuple(sorted(labels)), "boolean"
    if kind in NUMBERS and {"true", "false"} & set(labels):
        raise InputError(f"The target {data.target!r} is true or false in some files and a number in others.")
    if kind in NUMBERS and all(label.removeprefix("-").isdigit() and abs(int(label)) < 2**63 for label in labels):
        return tuple(sorted(labels, key=int)), "integer"
    return tuple(sorted(labels)), "text"


def _missing_as_class(target: str, classes: tuple[str, ...]) -> list[Notice]:
    doubtful = [label for label in classes if label.strip().casefold() in MISSING]
    message = (
        f"In the target {target!r}, the text {listing(doubtful)} was scored as a class. "
        "If it means missing, store it as null, and those rows will be left out."
    )
    return [Notice("text_read_as", message)] if doubtful else []


def _dropped(total: Tally, data: DataConfig, table_rows: int) -> list[Notice]:
    return [
        Notice(
            "rows_dropped",
            f"Left out {total.dropped[name]:,} of {table_rows:,} rows, whose {role} {name!r} is missing or not finite. "
            "The results describe only the other rows. If these differ from them, fill the values in.",
        )
        for role, name in (("target", data.target), ("group", data.group), ("time", data.time))
        if name in total.dropped
    ]
