"""Opening a table on the driver, and refusing what is plainly wrong before a cluster starts.

This runs before the heavy imports, so it must not load pandas; `pyarrow.array` and its kin would.
"""

import re
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

from mcpbench.config.model import DataConfig
from mcpbench.data.files import File, fingerprint, in_threads, list_files
from mcpbench.data.peek import peek_table, peek_text
from mcpbench.data.schema import choose_features
from mcpbench.data.table import Table, check_width, read_table
from mcpbench.data.target import check_kind
from mcpbench.data.text import csv
from mcpbench.data.text.header import EmptyFile
from mcpbench.errors import InputError, listing, suggestion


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

    def has_changed(self, path: str) -> bool:
        """Whether a file was rewritten since it was listed. Files added since were not read, and do not matter."""
        listed = {file.url: file for file in list_files(path)}
        now = tuple(listed.get(file.url, file) for file in self.files)
        return now != self.files and fingerprint(now) != self.fingerprint


def open_source(data: DataConfig) -> Source:
    files = list_files(data.path)
    is_text = [csv.is_text(file.url) for file in files]
    if not any(is_text):
        table = open_table(files, data)
        peek_table(files, table, data)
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
    peek_text(files, dialects, data)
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
