"""A SQLite file, opened read-only.

Any SQLite column may hold values of any type. So the result goes to a temporary table, and each column's type is chosen
over all its rows. ADBC's driver would go by the first batch.
"""

import re
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

import pyarrow as pa

from mcpbench.errors import InputError
from mcpbench.sources.databases.result import Result, quoted, subquery

BATCH_CELLS = 200_000
MOST_BATCH_ROWS = 2_000  # since a value may be a long text
_TIME = pa.timestamp("us")


class SQLiteResult:
    def __init__(self, connection: sqlite3.Connection, query: str) -> None:
        self._connection = connection
        connection.execute(f"create temp view mcpbench_query as select * from {subquery(query)}")
        self._declared = {row[1]: row[2].upper() for row in connection.execute("pragma table_info(mcpbench_query)")}
        # It renames the second of two columns to name:1.
        self.names = [
            base if (base := re.sub(r":\d+$", "", name)) in self._declared else name for name in self._declared
        ]

    def schema(self, names: Sequence[str]) -> pa.Schema:
        listed = ", ".join(f"+{quoted(name)} as {quoted(name)}" for name in names)  # the + keeps values as they are
        self._connection.execute(f"create temp table mcpbench_result as select {listed} from mcpbench_query")
        found = ", ".join(f"group_concat(distinct {self._stored_type(name)})" for name in names)
        types = self._connection.execute(f"select {found} from mcpbench_result").fetchone()
        return pa.schema(
            {name: self._type(name, set((kinds or "").split(","))) for name, kinds in zip(names, types, strict=True)}
        )

    def batches(self, schema: pa.Schema, conditions: Sequence[str]) -> Iterator[pa.RecordBatch]:
        casts = {pa.string(): "cast({} as text)", pa.binary(): "cast({} as blob)", pa.float64(): "cast({} as real)"}
        listed = ", ".join(casts.get(field.type, "{}").format(quoted(field.name)) for field in schema)
        cursor = self._connection.execute(f"select {listed} from mcpbench_result")
        while rows := cursor.fetchmany(min(MOST_BATCH_ROWS, BATCH_CELLS // len(schema))):
            yield pa.record_batch(list(map(_array, zip(*rows, strict=True), schema.types)), schema=schema)

    def _stored_type(self, name: str) -> str:
        """Write the SQL for a value's type. Text in a column that is declared a date or timestamp may be a time."""
        column = quoted(name)
        if not self._declared[name].startswith(("DATE", "TIMESTAMP")):
            return f"typeof({column})"
        day = f"substr({column}, 1, 10)"  # SQLite takes 30 February for a date, until it has to count with it
        return f"iif(date({day}, '+0 days') = {day} and julianday({column}) not null, 'time', typeof({column}))"

    def _type(self, name: str, stored: set[str]) -> pa.DataType:
        stored -= {"null", ""}
        if stored == {"time"}:
            return _TIME
        for kinds, arrow_type in (({"blob"}, pa.binary()), ({"text", "time"}, pa.string()), ({"real"}, pa.float64())):
            if stored & kinds:
                return arrow_type
        return pa.int64() if stored else pa.null()


def _array(values: Sequence[object], arrow_type: pa.DataType) -> pa.Array:
    if arrow_type != _TIME:
        return pa.array(values, arrow_type)
    import pandas as pd

    return pa.array(pd.to_datetime(list(values), format="ISO8601", utc=True).as_unit("us")).cast(_TIME)


@contextmanager
def run_query(path: str, query: str, scratch: str) -> Iterator[Result]:
    try:
        with closing(sqlite3.connect(f"{Path(path).as_uri()}?mode=ro", uri=True)) as connection:
            yield SQLiteResult(connection, query)
    except sqlite3.Error as error:
        cause = re.sub(r" with text '.*", "", " ".join(str(error).split()))
        raise InputError(f"data.query failed on {path}: {cause.rstrip('.')}.") from None
