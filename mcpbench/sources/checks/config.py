"""Checking the `data` section of a config against a table's columns."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace

from mcpbench.config.model import CsvConfig, DataConfig
from mcpbench.errors import InputError, suggestion
from mcpbench.portable.text import listing
from mcpbench.sources.checks.target import check_kind
from mcpbench.sources.filters.row_masks import STORED_MARK, compile_condition, condition_columns, rule_out_partitions
from mcpbench.sources.footers import check_width, read_footers
from mcpbench.sources.locations.files import File
from mcpbench.sources.parquet import NUMBERS, ParquetTable
from mcpbench.sources.schema import carried_columns, choose_features
from mcpbench.task import Task

_ROLE_KEYS = ("target", "group", "time", "weight", "exposure", "segments")
_CONDITION_KEYS = ("where", "test")
_COLUMN_KEYS = (*_ROLE_KEYS, *_CONDITION_KEYS, "include", "id", "exclude", "known", "categorical", "ordinal")


def _columns_of(data: DataConfig, key: str) -> Collection[str]:
    """Return the columns that one key of the config names."""
    value = condition_columns(data, key) if key in _CONDITION_KEYS else getattr(data, key)
    return [value] if isinstance(value, str) else value or ()


def text_columns(data: DataConfig) -> list[str]:
    """Return the columns that must be read as text, so that their spelling is kept.

    Ordinal levels that are plain numbers must also match 1.0 for 1, so their columns are parsed.
    """
    text_ordinals = [
        name
        for name, levels in data.ordinal.items()
        if not all(re.fullmatch(r"-?(0|[1-9][0-9]*)(\.[0-9]*[1-9])?", level) for level in levels)
    ]
    quantities = (data.time, data.target if data.task == Task.REGRESSION else None)
    return [name for name in (*data.categorical, *text_ordinals) if name not in quantities]


def column_is_used(data: DataConfig) -> Callable[[str], bool]:
    """Return a test of whether the run reads a column. A column that is not read never causes an error."""
    needed = {data.target, STORED_MARK, *(name for entry in carried_columns(data) for name in entry.inputs)}
    needed.update(*(condition_columns(data, key) for key in _CONDITION_KEYS))
    included = None if data.include is None else set(data.include)
    excluded = set(data.exclude)
    return lambda name: name in needed or (name not in excluded and (included is None or name in included))


def open_table(files: Sequence[File], data: DataConfig, *, from_text: bool = False) -> ParquetTable:
    """Read the footers of Parquet files and check the config against them."""
    is_used = column_is_used(data)
    label_columns = {*data.ordinal, data.group} - {data.time}
    table = read_footers(files, text_columns(data), lambda name: name in label_columns or not is_used(name), is_used)
    return check_table(replace(table, from_text=from_text), data)


def check_table(table: ParquetTable, data: DataConfig) -> ParquetTable:
    """Check the config against a table's columns, and return the table with skippable partitions marked."""
    check_names(data, table.kinds)
    if not table.rows:
        raise InputError(f"{data.path} has no rows.")
    table = rule_out_partitions(table, data)
    compile_condition(data, "test", table.types)
    check_kind(data, table.kinds[data.target])
    for role in ("group", "time", "id", "weight", "exposure"):
        key = data.name_of(f"data.{role}")
        for name in _columns_of(data, role):
            kind = table.kinds[name]
            if kind in ("empty", "nested"):
                what = "has no values" if kind == "empty" else "holds lists or records"
                raise InputError(f"The {role} column {name!r} {what}; choose another, or leave {key} out.")
            if role in ("weight", "exposure") and kind not in NUMBERS:
                what = "dates or times" if kind == "time" else "text"
                raise InputError(f"The {role} column {name!r} holds {what}; {key} needs a number in every row.")
    for name in data.segments:
        if table.kinds[name] == "nested":
            raise InputError(f"The segment column {name!r} holds lists or records; flatten it, or choose another.")
    choose_features(table, data)
    return table


def named_columns(data: DataConfig) -> dict[str, str]:
    """Map each column that the config names to the first key that names it."""
    key_of: dict[str, str] = {}
    for key in _COLUMN_KEYS:
        for name in _columns_of(data, key):
            key_of.setdefault(name, key)
    return key_of


def check_names(data: DataConfig, columns: Collection[str]) -> None:
    """Raise InputError if the table is too wide, or lacks a column that the config names."""
    check_width(len(columns))
    for name, key in named_columns(data).items():
        if name not in columns:
            hint = suggestion(name, columns) or f" Its columns are {listing(columns, 20)}."
            hint += " Text values take single quotes." if key in _CONDITION_KEYS else ""
            raise InputError(f"{data.name_of(f'data.{key}')} names {name!r}, but the table has no such column.{hint}")


def refuse_csv_options(data: DataConfig, options: Collection[str] = tuple(CsvConfig.model_fields)) -> None:
    """Raise InputError if the config sets any of these `data.csv` options, which would have no effect."""
    for option in options:
        if getattr(data.csv, option) is not None:
            raise InputError(f"data.csv.{option} has no effect on {data.path}, which is not a CSV file. Leave it out.")
