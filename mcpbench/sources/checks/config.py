"""Check the `data` section of a config against a table's columns."""

import re
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace

from mcpbench.config.model import CsvConfig, DataConfig
from mcpbench.errors import InputError, listing, suggestion
from mcpbench.sources.checks.target import check_kind
from mcpbench.sources.filters.kept_rows import rule_out_partitions
from mcpbench.sources.footers import check_width, read_footers
from mcpbench.sources.locations.files import File
from mcpbench.sources.parquet import NUMBERS, ParquetTable
from mcpbench.sources.schema import carried_columns, choose_features
from mcpbench.task import Task


def text_columns(data: DataConfig) -> list[str]:
    """List the columns whose spelling must be kept.

    Ordinal levels that are plain numbers must also match 1.0 for 1, so their columns are parsed.
    """
    worded = [
        name
        for name, levels in data.ordinal.items()
        if not all(re.fullmatch(r"-?(0|[1-9][0-9]*)(\.[0-9]*[1-9])?", level) for level in levels)
    ]
    measured = (data.time, data.target if data.task == Task.REGRESSION else None)
    return [name for name in (*data.categorical, *worded) if name not in measured]


def column_is_used(data: DataConfig) -> Callable[[str], bool]:
    """Return a test of whether the run reads a column. One that it does not read can never stop it."""
    needed = {data.target, *where_columns(data), *(entry.column for entry in carried_columns(data))}
    included, excluded = None if data.include is None else set(data.include), set(data.exclude)
    return lambda name: name in needed or (name not in excluded and (included is None or name in included))


def where_columns(data: DataConfig) -> list[str]:
    """List the columns that `data.where` names, and refuse it if it is not an expression over columns."""
    if data.where is None:
        return []
    from mcpbench.sources.filters.condition import columns_of, parse

    return columns_of(parse(data.where))


def open_table(files: Sequence[File], data: DataConfig, *, from_text: bool = False) -> ParquetTable:
    """Read the footers of Parquet files and check the config against them."""
    is_used, labels = column_is_used(data), {*data.ordinal, data.group} - {data.time}
    table = read_footers(files, text_columns(data), lambda name: name in labels or not is_used(name), is_used)
    return check_table(replace(table, from_text=from_text), data)


def check_table(table: ParquetTable, data: DataConfig) -> ParquetTable:
    """Check the config against a table's columns, and return the table with its unwanted partitions ruled out."""
    check_names(data, table.kinds)
    if not table.rows:
        raise InputError(f"{data.path} has no rows.")
    table = rule_out_partitions(table, data)
    check_kind(data, table.kinds[data.target])
    single = (("group", data.group), ("time", data.time), ("weight", data.weight))
    for role, name in (*single, *(("id", name) for name in data.id)):
        if name is not None and table.kinds[name] in ("empty", "nested"):
            what = "has no values" if table.kinds[name] == "empty" else "holds lists or records"
            raise InputError(f"The {role} column {name!r} {what}; choose another, or leave data.{role} out.")
    if data.weight is not None and (kind := table.kinds[data.weight]) not in NUMBERS:
        what = "dates or times" if kind == "time" else "text"
        raise InputError(f"The weight column {data.weight!r} holds {what}; data.weight needs a number in every row.")
    for name in data.segments:
        if table.kinds[name] == "nested":
            raise InputError(f"The segment column {name!r} holds lists or records; flatten it, or choose another.")
    choose_features(table, data)
    return table


def named_columns(data: DataConfig) -> dict[str, str]:
    """Map each column that the config names to the key that names it."""
    keys: dict[str, Iterable[str | None]] = {
        "target": [data.target],
        "group": [data.group],
        "time": [data.time],
        "weight": [data.weight],
        "segments": data.segments,
        "where": where_columns(data),
        "include": data.include or (),
        "id": data.id,
        "exclude": data.exclude,
        "categorical": data.categorical,
        "ordinal": data.ordinal,
    }
    found: dict[str, str] = {}
    for key, names in keys.items():
        found |= {name: key for name in names if name is not None and name not in found}
    return found


def check_names(data: DataConfig, columns: Collection[str]) -> None:
    """Refuse a table that is too wide, or lacks a column that the config names."""
    check_width(len(columns))
    for name, key in named_columns(data).items():
        if name not in columns:
            hint = suggestion(name, columns) or f" Its columns are {listing(columns, 20)}."
            hint += " Text values take single quotes." if key == "where" else ""
            raise InputError(f"data.{key} names {name!r}, but the table has no such column.{hint}")


def refuse_csv_options(data: DataConfig, options: Collection[str] = tuple(CsvConfig.model_fields)) -> None:
    """Refuse any of these options that the config gives. By default that is all of them."""
    for option in options:
        if getattr(data.csv, option) is not None:
            raise InputError(f"data.csv.{option} has no effect on {data.path}, which is not a CSV file. Leave it out.")
