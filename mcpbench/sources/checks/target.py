"""Checking the target and choosing the task.

The same rules apply to the full count and to the driver's sample, by which an unusable target is refused before a
cluster starts. That comes before the heavy imports, so it must not load pandas; `pyarrow.array` and the like do.
"""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal
from itertools import islice
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa

from mcpbench import limits
from mcpbench.config.model import DataConfig
from mcpbench.errors import InputError
from mcpbench.labels import ID_NAME, alike, label_key
from mcpbench.portable import text_formats
from mcpbench.portable.kinds import Kind
from mcpbench.portable.text import as_text, listing
from mcpbench.sources.csv.rows import Dialect, holds_only
from mcpbench.sources.footers import read_footer
from mcpbench.sources.locations.files import File
from mcpbench.sources.locations.paths import in_threads
from mcpbench.sources.parquet import ParquetTable, Piece
from mcpbench.sources.scan import scan
from mcpbench.task import Task

Total = TypeVar("Total", int, float)
MOST_NUMERIC_CLASSES = 20
ID_SHARE = 0.9  # of rows with a label of their own
SAMPLE_ROWS = 16_384
SAMPLE_FILES = 20
# A target that looks unusable so far is read to its end in a table up to this size.
FULL_READ_ROWS = 20_000_000
FULL_READ_FILES = 200
FULL_READ_TEXT_BYTES = 16 << 20

_DATE = re.compile("|".join(text_formats.DATES.values()))
_RESPELLED = ("true", "false", "na")
_NOT_A_NUMBER = re.compile(r"[^\W\d_eE]|\d-\d")


def stated_task(data: DataConfig) -> Task | None:
    """Return the task that the config states or implies, or None if it must be inferred."""
    if data.task is not None:
        return data.task
    if data.exposure is not None:
        return Task.REGRESSION
    return Task.CLASSIFICATION if data.target in (*data.categorical, *data.ordinal) else None


def check_kind(data: DataConfig, kind: Kind) -> None:
    """Raise InputError if a target of this kind cannot be predicted."""
    name = data.target
    if kind == "empty":
        raise InputError(f"The target {name!r} has no values.")
    if kind in ("nested", "time"):
        what = "lists or records" if kind == "nested" else "dates or times"
        raise InputError(f"The target {name!r} holds {what}; it must hold labels or numbers.")
    if kind in ("text", "binary") and stated_task(data) is Task.REGRESSION:
        setting = "data.task is regression" if data.task else f"{data.name_of('data.exposure')} is given"
        raise InputError(f"The target {name!r} holds text, but {setting}, which needs numbers.")


def choose_task(data: DataConfig, kind: Kind, labels: Mapping[str, int], *, consecutive: bool, complete: bool) -> Task:
    """Choose classification or regression. Raise InputError if the target suits neither.

    `labels` counts the rows by label, and may stop growing past the limit on classes. It covers every row if
    `complete`. `consecutive` says that the labels are consecutive integers, each once.
    """
    if len(labels) <= limits.CLASSES:  # past the limit, the labels are not all known
        labels = by_class(labels, classes_of(labels, data))
    name = data.target
    distinct = len(labels)
    many = distinct > MOST_NUMERIC_CLASSES
    numeric = kind in ("integer", "float")
    if complete and not labels:
        raise InputError(f"The target {name!r} has no values.")
    if complete and distinct == 1:
        raise InputError(f"The target {name!r} has only one value, {listing(labels)}, so there is nothing to predict.")
    if numeric and many and consecutive and stated_task(data) is None:
        raise InputError(
            f"The target {name!r} looks like an id: it holds consecutive whole numbers, each once. "
            "Choose another column, or give --task regression (data.task) if it is a quantity."
        )
    if numeric and many and ID_NAME.search(name) and stated_task(data) is None:
        raise InputError(
            f"The target {name!r} looks like an id, by its name and its many values. Choose another column, or give "
            "--task (data.task): classification if the numbers stand for classes, or regression if they are a quantity."
        )
    task = stated_task(data) or (Task.REGRESSION if numeric and many else Task.CLASSIFICATION)
    if not task.has_classes:
        return task
    decided = complete or distinct > limits.CLASSES
    advice = "Choose another column" + (", or give --task regression (data.task)" if numeric else "")
    if decided and many and distinct >= ID_SHARE * sum(labels.values()):
        raise InputError(f"The target {name!r} looks like an id: nearly every row has a value of its own. {advice}.")
    if distinct > limits.CLASSES:
        raise InputError(f"The target {name!r} has more classes than the limit of {limits.CLASSES:,}. {advice}.")
    return task


def classes_of(labels: Mapping[str, int], data: DataConfig) -> dict[str, str]:
    """Map each label to its class, which is named by its commonest spelling, trimmed. `labels` counts their rows."""
    spellings: dict[str, Counter[str]] = defaultdict(Counter)
    keys = {label: label_key(label, merge=data.labels == "merge") for label in labels}
    for label, rows in labels.items():
        spellings[keys[label]][label.strip()] += rows
    names = {key: max(sorted(counts), key=counts.__getitem__) for key, counts in spellings.items()}
    return {label: names[key] for label, key in keys.items()}


def by_class(totals: Mapping[str, Total], classes: Mapping[str, str]) -> dict[str, Total]:
    """Add up the rows or weights of the labels of each class. `classes` is from `classes_of`."""
    sums: dict[str, Total] = {}
    for label, total in totals.items():
        name = classes.get(label, label)
        sums[name] = sums.get(name, 0) + total
    return sums


def check_spellings(data: DataConfig, labels: Mapping[str, int]) -> None:
    """Raise InputError if classes differ only by case or a full stop, unless `data.labels` says what is meant.

    `Yes` and `yes` are usually one class, but `hid` and `hId` can be two vowels, so neither reading is safe.
    """
    if data.labels is None and (similar := alike(sorted(set(classes_of(labels, data).values())))):
        raise InputError(
            f"The target {data.target!r} has labels that differ only by case or a full stop: "
            f"{'; '.join(map(listing, similar[:5]))}. Give --labels merge if they mean the same, or --labels exact if "
            "they are different classes. In a config, set data.labels."
        )


def check_parquet_target(files: Sequence[File] | None, table: ParquetTable, data: DataConfig) -> None:
    """Raise InputError if the first rows, or the footers of plain `files`, show that the target is unusable."""
    if data.where is not None or table.has_deleted_rows:
        return  # these rows may not be the run's
    pieces = list(islice(table.pieces, FULL_READ_FILES))
    small_table = sum(piece.rows for piece in pieces) == table.rows <= FULL_READ_ROWS
    labels: Counter[str] = Counter()
    rows = 0
    sample_rows = min(SAMPLE_ROWS, sum(piece.rows for piece in pieces[:SAMPLE_FILES]))
    for batch in scan(pieces, [data.target], SAMPLE_ROWS):
        if data.target in batch.stored.schema.names:
            column = batch.column(data.target)
            if isinstance(column, pa.ExtensionArray) or pa.types.is_temporal(column.type):
                return  # Python's own types cannot hold all their values
            counts = (column.cast(pa.float64()) if pa.types.is_float16(column.type) else column).value_counts()
            labels += _count_labels(
                zip(counts.field("values").to_pylist(), counts.field("counts").to_pylist(), strict=True)
            )
        else:
            labels += _count_labels([(batch.constants.get(data.target), len(batch))])
        rows += len(batch)
        if rows >= sample_rows and (len(labels) > 1 or not small_table):
            break
    complete = rows == table.rows
    consecutive = _consecutive(labels, complete)
    if not complete and len(labels) == 1:
        complete = _bounds(files, table, data.target) == set(labels)
    elif not complete and not consecutive and small_table and len(labels) == rows and _integers(labels):
        # No sampled value repeats. It may be a shuffled counter if its range has as many integers as there are rows.
        bounds = _integers(_bounds(files, table, data.target))
        if bounds and max(bounds) - min(bounds) + 1 == table.rows and max(bounds) < 2**63:
            consecutive = _fills_range(pieces, data.target, min(bounds), table.rows)
    choose_task(data, table.kinds[data.target], labels, consecutive=consecutive, complete=complete)
    check_spellings(data, labels)


def check_text_target(files: Sequence[File], dialects: Sequence[Dialect], data: DataConfig) -> None:
    """Raise InputError if a sample of a text file shows that the target is unusable.

    Types are inferred from the whole text, so only a sample of plain words, dates or integers is checked.
    """
    if data.where is not None or (sample := dialects[0].sample.get(data.target)) is None:
        return
    texts = [cell for cell in sample if cell is not None]
    labels = Counter(texts)
    complete = dialects[0].complete and len(files) == 1
    if len(labels) <= 1 and not complete and (not files[1:] or sum(f.size for f in files) <= FULL_READ_TEXT_BYTES):
        complete = all(
            data.target in dialect.fields and holds_only(file.url, dialect, data.target, sample)
            for file, dialect in zip(files, dialects, strict=True)
        )
    if stated_task(data) is None and len(labels) > 1 and all(map(_DATE.fullmatch, labels)):
        check_kind(data, "time")
    if texts and all(re.fullmatch(r"-?(0|[1-9][0-9]{0,17})", cell) for cell in texts):
        choose_task(data, "integer", labels, consecutive=_consecutive(labels, complete), complete=complete)
    elif len(labels) <= 1 or all(_NOT_A_NUMBER.search(cell) for cell in texts) or _are_codes(texts, data):
        choose_task(data.model_copy(update={"task": None}), "text", labels, consecutive=False, complete=complete)
        # The reader spells true and false in one way, and may take NA for missing.
        check_spellings(data, {cell: rows for cell, rows in labels.items() if cell.casefold() not in _RESPELLED})


def _are_codes(texts: Sequence[str], data: DataConfig) -> bool:
    """Return whether these are digits such as 000123, which the reader keeps as text."""
    padded = any(re.fullmatch(text_formats.NUMBERS["padded"], cell) for cell in texts)
    return padded and data.task is None and all(map(str.isdecimal, texts))


def _count_labels(counts: Iterable[tuple[Any, int]]) -> Counter[str]:
    """Count values by their text, leaving out those that are missing."""
    labels: Counter[str] = Counter()
    for value, count in counts:
        if isinstance(value, bytes):
            value = value.decode(errors="backslashreplace")
        elif isinstance(value, Decimal):
            value = float(value)
        if value is not None and (not isinstance(value, float) or math.isfinite(value)) and str(value).strip():
            labels[as_text(value)] += count
    return labels


def _bounds(files: Sequence[File] | None, table: ParquetTable, name: str) -> set[str]:
    """Return the minimum and maximum label of every row group and Hive folder, or none if a footer lacks them."""
    if files is None:
        return set()
    values = {dict(piece.constants).get(name) for piece in table.pieces} - {None}
    for footer in in_threads(read_footer, files):
        leaf = footer.leaves.get(name)
        for group in footer.row_groups() if leaf is not None else ():
            stats = group.column(leaf).statistics
            if stats is not None and stats.has_min_max:
                try:
                    values |= {stats.min, stats.max}
                except UnicodeDecodeError:  # a long text, cut short inside a character
                    return set()
            elif group.num_rows and not (stats and stats.has_null_count and stats.null_count == group.num_rows):
                return set()
    labels = [_count_labels([(value, 1)]) for value in values]
    return set().union(*labels) if all(labels) else set()  # a blank or infinite bound may hide any label


def _fills_range(pieces: Sequence[Piece], name: str, start: int, size: int) -> bool:
    """Return whether a column holds every one of the `size` integers from `start` on."""
    seen = np.zeros(size, bool)
    for batch in scan(pieces, [name], 1 << 20):
        column = batch.column(name) if name in batch.stored.schema.names else None
        if column is None or column.null_count or not pa.types.is_integer(column.type):
            return False
        offsets = np.asarray(np.from_dlpack(column.cast(pa.int64())), np.int64) - start
        seen[offsets[(offsets >= 0) & (offsets < size)]] = True
    return bool(seen.all())


def _integers(labels: Iterable[str]) -> list[int]:
    """Return the labels as integers, or an empty list if any is not an integer."""
    texts = list(labels)
    return list(map(int, texts)) if all(re.fullmatch(r"-?[0-9]{1,40}", text) for text in texts) else []


def _consecutive(labels: Mapping[str, int], complete: bool) -> bool:
    """Return whether the labels are consecutive whole numbers, each once."""
    numbers = _integers(labels)
    # A few sorted rows can be consecutive by chance; thousands cannot.
    is_conclusive = complete or len(numbers) > limits.CLASSES // 2
    return bool(numbers) and is_conclusive and max(numbers) - min(numbers) + 1 == len(numbers) == sum(labels.values())
