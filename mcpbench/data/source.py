"""Opening a table on the driver, and refusing what is plainly wrong before a cluster starts.

This runs before the heavy imports, so it must not load pandas; `pyarrow.array` and its kin would.
"""

import math
import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from decimal import Decimal
from itertools import chain, islice
from typing import Any

import pyarrow as pa

from mcpbench import limits
from mcpbench.config.model import DataConfig, as_text
from mcpbench.data.files import File, fingerprint, in_threads, list_files
from mcpbench.data.scan import scan
from mcpbench.data.schema import choose_features
from mcpbench.data.table import Kind, Table, check_width, read_table
from mcpbench.data.target import check_kind, settle_task
from mcpbench.data.text import csv
from mcpbench.data.text.header import EmptyFile
from mcpbench.errors import InputError, listing, suggestion

PEEK_ROWS = 16_384
PEEK_FILES = 20
# While only one label has been seen, a table up to this size is read to its end.
ONE_CLASS_ROWS = 20_000_000
ONE_CLASS_FILES = 200


@dataclass(frozen=True)
class Source:
    fingerprint: dict[str, Any]
    files: tuple[File, ...] = field(repr=False)
    table: Table | None = field(repr=False)  # None for text files, which the workers convert first
    dialects: tuple[csv.Dialect, ...] = field(repr=False, default=())

    @property
    def probe(self) -> str:
        """One data file, for a worker to show that it can reach the storage."""
        return self.files[0].url

    @property
    def rows(self) -> int | None:
        return None if self.table is None else self.table.rows


def open_source(data: DataConfig) -> Source:
    files = list_files(data.path)
    is_text = [csv.is_text(file.url) for file in files]
    if not any(is_text):
        table = open_table(files, data)
        _peek_table(table, data)
        return Source(fingerprint(files), tuple(files), table)
    if not all(is_text):
        raise InputError(
            f"{data.path} holds both text files ({files[is_text.index(True)].url}) and others "
            f"({files[is_text.index(False)].url}); choose some with a glob such as *.parquet."
        )
    from_folders = dict.fromkeys(name for file in files for name, _ in file.partitions)
    wanted = [name for name in _mentioned(data) if name not in from_folders]
    files, dialects = _sniff_all(files, data, wanted)
    _check_names(data, dict.fromkeys(chain(*(dialect.columns for dialect in dialects), from_folders)))
    if (sample := dialects[0].sample.get(data.target)) is not None:
        complete = dialects[0].complete
        if len(files) == 1 and not complete and len(set(sample) - {None}) <= 1:
            complete = csv.holds_only(files[0].url, dialects[0], data.target, sample)
        _peek_text(sample, data, complete=complete and len(files) == 1)
    return Source(fingerprint(files), tuple(files), None, tuple(dialects))


def _sniff_all(files: Sequence[File], data: DataConfig, wanted: Sequence[str]) -> tuple[list[File], list[csv.Dialect]]:
    """The text files that are not empty, and how each is written. A compressed empty file still has a size."""

    def sniff(file: File) -> csv.Dialect | None:
        with suppress(EmptyFile):
            return csv.sniff(file.url, data.csv, wanted)
        return None

    found: dict[File, csv.Dialect] = {}
    for file, dialect in zip(files, in_threads(sniff, files), strict=True):
        if dialect is not None:
            if found:
                dialect.sample.clear()  # only the first is looked at, and thousands would fill the driver
            found[file] = dialect
    if not found:
        raise InputError(f"{data.path} is empty.")
    return list(found), list(found.values())


def text_columns(data: DataConfig) -> list[str]:
    """Columns whose spelling must be kept. Levels that are plain numbers also match 1.0 for 1, so they are parsed."""
    worded = [
        name
        for name, levels in data.ordinal.items()
        if not all(re.fullmatch(r"-?(0|[1-9][0-9]*)(\.[0-9]*[1-9])?", level) for level in levels)
    ]
    measured = (data.time, data.target if data.task == "regression" else None)
    return [name for name in (*data.categorical, *worded) if name not in measured]


def open_table(files: Sequence[File], data: DataConfig) -> Table:
    """Read the footers of Parquet files and check the config against them."""
    any_type = {name for name in (*data.exclude, *data.ordinal, data.group) if name is not None and name != data.time}
    table = read_table(files, text_columns(data), any_type)
    _check_names(data, table.kinds)
    if not table.rows:
        raise InputError(f"{data.path} has no rows.")
    check_kind(data, table.kinds[data.target])
    for role, name in (("group", data.group), ("time", data.time)):
        if name is not None and table.kinds[name] in ("empty", "nested"):
            what = "has no values" if table.kinds[name] == "empty" else "holds lists or records"
            raise InputError(f"The {role} column {name!r} {what}; choose another, or leave data.{role} out.")
    choose_features(table, data)
    return table


def _mentioned(data: DataConfig) -> dict[str, str]:
    """Each column that the config names, with the key that names it."""
    keys: dict[str, Iterable[str | None]] = {
        "target": [data.target],
        "group": [data.group],
        "time": [data.time],
        "exclude": data.exclude,
        "categorical": data.categorical,
        "ordinal": data.ordinal,
    }
    found: dict[str, str] = {}
    for key, names in keys.items():
        found |= {name: key for name in names if name is not None and name not in found}
    return found


def _check_names(data: DataConfig, columns: Collection[str]) -> None:
    check_width(len(columns))
    for name, key in _mentioned(data).items():
        if name not in columns:
            hint = suggestion(name, columns) or f" Its columns are {listing(columns, 20)}."
            raise InputError(f"data.{key} names {name!r}, but the table has no such column.{hint}")


def _peek_table(table: Table, data: DataConfig) -> None:
    pieces = list(islice(chain.from_iterable(table.spans), ONE_CLASS_FILES))
    within_reach = sum(piece.rows for piece in pieces) == table.rows <= ONE_CLASS_ROWS
    labels: Counter[str] = Counter()
    rows = 0
    enough = min(PEEK_ROWS, sum(piece.rows for piece in pieces[:PEEK_FILES]))
    for batch in scan(pieces, [data.target], PEEK_ROWS):
        if data.target in batch.stored.schema.names:
            column = batch.column(data.target)
            if isinstance(column, pa.ExtensionArray) or pa.types.is_temporal(column.type):
                return  # Python's own types cannot hold all their values
            found = (column.cast(pa.float64()) if pa.types.is_float16(column.type) else column).value_counts()
            labels += _labels(zip(found.field("values").to_pylist(), found.field("counts").to_pylist(), strict=True))
        else:
            labels += _labels([(batch.constants.get(data.target), len(batch))])
        rows += len(batch)
        if rows >= enough and (len(labels) > 1 or not within_reach):
            break
    _judge(labels, table.kinds[data.target], data, complete=rows == table.rows)


def _labels(counts: Iterable[tuple[Any, int]]) -> Counter[str]:
    labels: Counter[str] = Counter()
    for value, count in counts:
        if isinstance(value, bytes):
            value = value.decode(errors="backslashreplace")
        elif isinstance(value, Decimal):
            value = float(value)
        if value is not None and (not isinstance(value, float) or math.isfinite(value)) and str(value).strip():
            labels[as_text(value)] += count
    return labels


def _peek_text(sample: Sequence[str | None], data: DataConfig, *, complete: bool) -> None:
    """Types are settled over the whole file, so only a sample of plain words or plain whole numbers is judged."""
    words = [word for word in sample if word is not None]
    if words and all(re.fullmatch(r"-?(0|[1-9][0-9]{0,17})", word) for word in words):
        _judge(Counter(words), "integer", data, complete=complete)
    elif len(set(words)) <= 1 or all(re.search(r"[^\W\d_eE]", word) for word in words):
        _judge(Counter(words), "text", data.model_copy(update={"task": None}), complete=complete)


def _judge(labels: Mapping[str, int], kind: Kind, data: DataConfig, *, complete: bool) -> None:
    consecutive = False
    if labels and kind in ("integer", "float") and all(label.removeprefix("-").isdigit() for label in labels):
        whole = [int(label) for label in labels]
        consecutive = max(whole) - min(whole) + 1 == len(whole) == sum(labels.values())
    # A few sorted rows can be consecutive by chance; thousands cannot.
    consecutive &= complete or len(labels) > limits.CLASSES // 2
    settle_task(data, kind, labels, consecutive=consecutive, complete=complete)
