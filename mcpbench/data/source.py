"""Opening a table on the driver, and refusing what is plainly wrong before a cluster starts.

This runs before the heavy imports, so it must not load pandas; `pyarrow.array` and its kin would.
"""

import math
import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from itertools import chain, islice
from typing import Any

import pyarrow as pa

from mcpbench import limits
from mcpbench.config.model import DataConfig, as_text
from mcpbench.data import csv
from mcpbench.data.files import File, fingerprint, in_threads, list_files
from mcpbench.data.scan import scan
from mcpbench.data.schema import choose_features
from mcpbench.data.table import Kind, Table, read_table
from mcpbench.data.target import check_kind, settle_task
from mcpbench.errors import InputError, listing, suggestion

PEEK_BATCH = 4096
PEEK_ROWS = 2_000_000  # read only while a single label has been seen
PEEK_FILES = 50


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
            f"({files[is_text.index(False)].url}); choose some with a glob such as *.parquet"
        )
    from_folders = dict.fromkeys(name for file in files for name, _ in file.partitions)
    wanted = [name for name in _mentioned(data) if name not in from_folders]
    dialects = []
    for dialect in in_threads(lambda file: csv.sniff(file.url, data.csv, wanted), files):
        if dialects:
            dialect.sample.clear()  # only the first is looked at, and thousands would fill the driver
        dialects.append(dialect)
    _check_names(data, dict.fromkeys(chain(*(dialect.columns for dialect in dialects), from_folders)))
    _peek_text(dialects[0].sample.get(data.target, []), data, complete=dialects[0].complete and len(files) == 1)
    return Source(fingerprint(files), tuple(files), None, tuple(dialects))


def text_columns(data: DataConfig) -> list[str]:
    """Columns whose spelling must be kept. Levels that are plain numbers also match 1.0 for 1, so they are parsed."""
    worded = [
        name
        for name, levels in data.ordinal.items()
        if not all(re.fullmatch(r"-?(0|[1-9][0-9]*)(\.[0-9]*[1-9])?", level) for level in levels)
    ]
    return [name for name in (*data.categorical, *worded) if name != data.target or data.task != "regression"]


def open_table(files: Sequence[File], data: DataConfig) -> Table:
    """Read the footers of Parquet files and check the config against them."""
    table = read_table(files, text_columns(data), {*data.exclude, *data.ordinal, data.group} - {data.time})
    _check_names(data, table.kinds)
    if not table.rows:
        raise InputError(f"{data.path} has no rows")
    check_kind(data, table.kinds[data.target])
    for role, name in (("group", data.group), ("time", data.time)):
        if name is not None and table.kinds[name] in ("empty", "nested"):
            what = "has no values" if table.kinds[name] == "empty" else "holds lists or records"
            raise InputError(f"the {role} column {name!r} {what}; choose another, or leave data.{role} out")
    choose_features(table, data)
    return table


def _mentioned(data: DataConfig) -> dict[str, str]:
    """Each column that the config names, with the key that names it."""
    keys = {
        "target": [data.target],
        "group": [data.group],
        "time": [data.time],
        "exclude": data.exclude,
        "categorical": data.categorical,
        "ordinal": data.ordinal,
    }
    found: dict[str, str] = {}
    for key, names in keys.items():
        found |= {name: key for name in names if name is not None and name not in found}  # type: ignore[attr-defined]
    return found


def _check_names(data: DataConfig, columns: Collection[str]) -> None:
    if len(columns) > limits.COLUMNS:
        raise InputError(f"the table has {len(columns):,} columns, which is over the limit of {limits.COLUMNS:,}")
    for name, key in _mentioned(data).items():
        if name not in columns:
            hint = suggestion(name, columns) or f" Its columns are {listing(columns, 20)}."
            raise InputError(f"data.{key} names {name!r}, but the table has no such column.{hint}")


def _peek_table(table: Table, data: DataConfig) -> None:
    pieces = list(islice(chain.from_iterable(table.spans), PEEK_FILES))
    counts: Counter[Any] = Counter()
    rows = 0
    for batch in scan(pieces, [data.target], PEEK_BATCH):
        column = batch.column(data.target)
        if isinstance(column, pa.ExtensionArray) or pa.types.is_temporal(column.type):
            return  # Python's own types cannot hold all their values
        if pa.types.is_float16(column.type):
            column = column.cast(pa.float64())
        for found in column.value_counts().to_pylist():
            counts[found["values"]] += found["counts"]
        rows += len(batch)
        if rows >= PEEK_ROWS or (len(counts) > 2 and rows >= 4 * PEEK_BATCH):
            break
    _judge(counts, table.kinds[data.target], data, complete=rows == table.rows)


def _peek_text(sample: Sequence[str | None], data: DataConfig, *, complete: bool) -> None:
    """Types are settled over the whole file, so only a sample of plain words or plain whole numbers is judged."""
    words = [word for word in sample if word is not None]
    if words and all(re.fullmatch(r"-?(0|[1-9][0-9]{0,17})", word) for word in words):
        _judge(Counter(map(int, words)), "integer", data, complete=complete)
    elif len(set(words)) == 1 or (words and all(re.search(r"[^\W\d_eE]", word) for word in words)):
        _judge(Counter(words), "text", data.model_copy(update={"task": None}), complete=complete)


def _judge(counts: Counter[Any], kind: Kind, data: DataConfig, *, complete: bool) -> None:
    labels: Counter[str] = Counter()
    for value, count in counts.items():
        if isinstance(value, bytes):
            value = value.decode(errors="backslashreplace")
        elif isinstance(value, Decimal):
            value = float(value)
        if value is not None and (not isinstance(value, float) or math.isfinite(value)) and str(value).strip():
            labels[as_text(value)] += count
    consecutive = False
    if labels and kind in ("integer", "float") and all(label.removeprefix("-").isdigit() for label in labels):
        whole = [int(label) for label in labels]
        consecutive = max(whole) - min(whole) + 1 == len(whole) == labels.total()
    # A few sorted rows can be consecutive by chance; thousands cannot.
    consecutive &= complete or len(labels) > limits.CLASSES // 2
    settle_task(data, kind, labels, consecutive=consecutive, complete=complete)
