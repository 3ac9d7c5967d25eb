"""Querying a SQLite file, read-only. Call this only in a child process: see `locations.detection`.

Any SQLite column may hold values of any type. So the result goes to a temporary table, and each column's type is chosen
over all its rows. ADBC's driver would infer it from the first batch.
"""

import re
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

import pyarrow as pa

from mcpbench.errors import InputError, RunError
from mcpbench.sources.databases.result import QueryBatch, QueryColumn, QueryResult, alias, quoted, subquery
from mcpbench.sources.parquet import filter_type

BATCH_CELLS = 200_000
MOST_BATCH_ROWS = 2_000  # since a value may be a long text
_TIME = pa.timestamp("us")
_WIDEST_FIRST = {
    "blob": pa.binary(),
    **dict.fromkeys(("text", "date", "time"), pa.string()),
    "real": pa.float64(),
    "integer": pa.int64(),
}


class SQLiteResult:
    """The `QueryResult` of a SQLite query."""

    def __init__(self, connection: sqlite3.Connection, query: str) -> None:
        self._connection = connection
        connection.execute(f"create temp view mcpbench_query as select * from {subquery(query)}")
        info = connection.execute("pragma table_info(mcpbench_query)").fetchall()
        self._view_names = [row[1] for row in info]
        self._declared = [row[2].upper() for row in info]
        # It renames the second of two columns to name:1, also if they differ in case.
        folded = {name.lower() for name in self._view_names}
        self.names = [
            base if (base := re.sub(r":\d+$", "", name)).lower() in folded else name for name in self._view_names
        ]

    def columns(self, positions: Sequence[int]) -> list[QueryColumn]:
        # The + keeps values as they are.
        outputs = ", ".join(f"+{quoted(self._view_names[position])} as {alias(position)}" for position in positions)
        self._connection.execute(f"create temp table mcpbench_result as select {outputs} from mcpbench_query")
        type_lists = ", ".join(f"group_concat(distinct {self._value_type(position)})" for position in positions)
        row = self._connection.execute(f"select {type_lists} from mcpbench_result").fetchone()
        return [
            self._column(position, set((value_types or "").split(",")) - {"null", ""})
            for position, value_types in zip(positions, row, strict=True)
        ]

    def batches(self, columns: Sequence[QueryColumn], where: str | None) -> Iterator[QueryBatch]:
        casts = {pa.string(): "cast({} as text)", pa.binary(): "cast({} as blob)", pa.float64(): "cast({} as real)"}
        outputs = ", ".join(casts.get(column.stored_type, "{}").format(alias(column.position)) for column in columns)
        schema = pa.schema({column.name: column.stored_type for column in columns})
        cursor = self._connection.execute(f"select {outputs} from mcpbench_result")
        while rows := cursor.fetchmany(min(MOST_BATCH_ROWS, BATCH_CELLS // len(schema))):
            yield QueryBatch(pa.record_batch(list(map(_array, zip(*rows, strict=True), schema.types)), schema=schema))

    def _is_dated(self, position: int) -> bool:
        return self._declared[position].startswith(("DATE", "TIMESTAMP"))

    def _value_type(self, position: int) -> str:
        """Return the SQL for a value's type. Text in a column that is declared a date or timestamp may be a time."""
        column = alias(position)
        if not self._is_dated(position):
            return f"typeof({column})"
        day = f"substr({column}, 1, 10)"  # SQLite accepts 30 February as a date until it does arithmetic on it
        is_time = f"date({day}, '+0 days') = {day} and julianday({column}) not null"
        return f"iif({is_time}, iif({column} = {day}, 'date', 'time'), typeof({column}))"

    def _column(self, position: int, value_types: set[str]) -> QueryColumn:
        """Describe a column, given the types of its values."""
        name = self.names[position]
        if self._is_dated(position) and value_types <= {"date", "time"}:
            is_date = self._declared[position] == "DATE" and "time" not in value_types
            return QueryColumn(name, position, _TIME if value_types else pa.null(), pa.date32() if is_date else _TIME)
        stored = next((arrow_type for kind, arrow_type in _WIDEST_FIRST.items() if kind in value_types), pa.null())
        return QueryColumn(name, position, stored, filter_type(stored))


def _array(values: Sequence[object], arrow_type: pa.DataType) -> pa.Array:
    if arrow_type != _TIME:
        return pa.array(values, arrow_type)
    import pandas as pd

    return pa.array(pd.to_datetime(list(values), format="ISO8601", utc=True).as_unit("us")).cast(_TIME)


@contextmanager
def run_query(path: str, query: str, scratch: str) -> Iterator[QueryResult]:
    try:
        with closing(sqlite3.connect(f"{Path(path).as_uri()}?mode=ro", uri=True)) as connection:
            yield SQLiteResult(connection, query)
    except sqlite3.Error as error:
        if getattr(error, "sqlite_errorname", "").startswith("SQLITE_BUSY"):
            raise RunError(f"{path} is locked by a connection that is writing to it. Commit, and run again.") from None
        cause = re.sub(r" with text '.*", "", " ".join(str(error).split()))
        raise InputError(f"data.query failed on {path}: {cause.rstrip('.')}.") from None
