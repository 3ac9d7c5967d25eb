"""Querying PostgreSQL through ADBC. libpq finds the password in PGPASSWORD or ~/.pgpass."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import numpy as np
import pyarrow as pa

from mcpbench.errors import InputError, RunError
from mcpbench.portable.infinite_times import with_infinities
from mcpbench.portable.kinds import EXACT, kind_of
from mcpbench.redaction import redact
from mcpbench.sources.databases import result
from mcpbench.sources.databases.result import QueryBatch, QueryColumn, QueryResult, alias, select, subquery
from mcpbench.sources.parquet import MOST_DECIMAL_DIGITS, filter_type

ADDRESS = re.compile(r"postgres(ql)?(\+\w+)?://")  # SQLAlchemy's addresses name a driver too
CONNECT_SECONDS = 20
# Types that would come as text, in cents, or in a form that Parquet cannot store.
_CASTS = {
    "numeric": "{0}::float8",
    "money": "{0}::numeric::float8",
    "interval": "extract(epoch from {0})::float8",
}
# An infinite date would wrap round into the past on its way to Arrow.
_FINITE = "case {0} when 'infinity' then '9999-12-31' when '-infinity' then '0001-01-01' else {0} end"
_BUSY = re.compile(r"too many (clients|connections)|connection slots|the database system is")
_LOST = re.compile(
    r"FATAL:|server closed the connection|connection (to server|not open)|could not receive|SSL (SYSCALL|connection)"
)


class PostgresResult:
    """The `QueryResult` of a PostgreSQL query."""

    def __init__(self, cursor: Any, query: str) -> None:
        self._cursor = cursor
        self._query = query
        self._fields = list(self._describe(f"select * from {subquery(query)} as given"))
        self.names = [field.name for field in self._fields]

    def columns(self, positions: Sequence[int]) -> list[QueryColumn]:
        casts = {position: _cast(self._fields[position]) for position in positions}
        stored = self._describe(select(self._query, len(self.names), casts)).types
        return list(map(self._column, positions, stored))

    def batches(self, columns: Sequence[QueryColumn], where: str | None) -> Iterator[QueryBatch]:
        from mcpbench.sources.databases.pushdown import pushed_conditions  # it takes a while to load

        inexact = [column for column in columns if column.is_compared and _remainder(column)]
        casts = {column.position: _cast(self._fields[column.position]) for column in columns}
        remainders = [_remainder(column).format(alias(column.position)) for column in inexact]
        inner = select(self._query, len(self.names), casts, pushed_conditions(where, columns), remainders)
        outputs = [
            (_FINITE if kind_of(column.stored_type) == "time" else "{0}").format(alias(column.position))
            for column in columns
        ]
        outputs += [alias(len(self.names) + index) for index in range(len(inexact))]
        self._cursor.execute(f"select {', '.join(outputs)} from ({inner}) as fetched")
        numeric = [column.name for column in columns if casts[column.position] == _CASTS["numeric"]]
        for batch in self._cursor.fetch_record_batch():
            stored = pa.record_batch(batch.columns[: len(columns)], [column.name for column in columns])
            for name in numeric:
                _refuse_lost_digits(name, stored.column(name))
            exact = {}
            for column, rest in zip(inexact, batch.columns[len(columns) :], strict=True):
                is_time = kind_of(column.stored_type) == "time"
                exact[column.name] = with_infinities(stored.column(column.name), rest) if is_time else rest
            yield QueryBatch(stored, exact)

    def _column(self, position: int, stored: pa.DataType) -> QueryColumn:
        field = self._fields[position]
        if _type_name(field) != "money":
            metadata = {result.WAS_INTERVAL: b""} if _type_name(field) == "interval" else None
            return QueryColumn(field.name, position, stored, _filter_type(field, stored), metadata)
        # The server's locale sets the smallest unit. ADBC gives users a count of those, so an exported model needs it.
        self._cursor.execute("select scale(1::money::numeric)")
        digits = self._cursor.fetch_arrow_table()[0][0].as_py()
        metadata = {result.MONEY_DIGITS: str(digits).encode()}
        return QueryColumn(field.name, position, stored, pa.decimal128(19, digits), metadata)

    def _describe(self, sql: str) -> pa.Schema:
        self._cursor.execute(f"{sql} limit 0")
        return self._cursor.fetch_arrow_table().schema


def _remainder(column: QueryColumn) -> str:
    """Return the SQL for what a column loses when it is stored: a decimal's exact digits, or a date's infinity."""
    if pa.types.is_decimal(column.filter_type):
        return "nullif({0}::numeric, 'NaN')::text"
    if kind_of(column.stored_type) == "time":
        return "case when not isfinite({0}) then {0}::text end"
    return ""


def _refuse_lost_digits(name: str, column: pa.Array) -> None:
    """Raise InputError if a float cannot hold a column's digits. Distinct keys would merge into one group."""
    sizes = np.abs(column.to_numpy(zero_copy_only=False))
    if ((sizes >= EXACT) & np.isfinite(sizes)).any():
        raise InputError(
            f"The numeric column {name!r} has more digits than a float holds. In data.query, cast it to text if it is "
            "a code, or to float8 if it is a quantity."
        )


def _type_name(field: pa.Field) -> str:
    metadata = field.metadata or {}
    return (metadata.get(b"POSTGRESQL:type") or metadata.get(b"ADBC:postgresql:typname") or b"").decode()


def _cast(field: pa.Field) -> str:
    """Return the SQL that gives a column a type which Parquet can store."""
    if kind_of(field.type) == "nested" and _type_name(field) != "interval":
        return "array[0]"  # left out with a warning, like any list
    # An enum arrives as text, but would refuse to be compared with a label that it lacks.
    as_text = isinstance(field.type, pa.BaseExtensionType) or kind_of(field.type) == "text"
    return _CASTS.get(_type_name(field), "{0}::text" if as_text else "{0}")


def _filter_type(field: pa.Field, stored: pa.DataType) -> pa.DataType:
    """Return the type in which a column is compared. A numeric of no stated precision is a float, as in DuckDB."""
    name = _type_name(field)
    modifier = int((field.metadata or {}).get(b"POSTGRESQL:typmod", -1)) - 4
    precision, scale = modifier >> 16, modifier & 0xFFFF
    if name == "numeric" and scale <= precision <= MOST_DECIMAL_DIGITS:
        return pa.decimal128(precision, scale)
    return pa.uuid() if name == "uuid" else filter_type(stored)


@contextmanager
def run_query(address: str, query: str, scratch: str) -> Iterator[QueryResult]:
    """Run a query in a transaction that cannot write."""
    try:
        from adbc_driver_postgresql import dbapi
    except ModuleNotFoundError:
        raise InputError("Reading PostgreSQL needs an extra: pip install 'mcpbench[postgres]'.") from None
    uri = ADDRESS.sub("postgresql://", address, count=1)
    if "connect_timeout=" not in uri and "PGCONNECT_TIMEOUT" not in os.environ:  # libpq would wait for ever
        uri += f"{'&' if '?' in uri else '?'}connect_timeout={CONNECT_SECONDS}"
    # The default is the database's own encoding, and Arrow would take those bytes for UTF-8. The last value counts.
    uri += f"{'&' if '?' in uri else '?'}client_encoding=UTF8"
    try:
        connection = dbapi.connect(uri)
    except dbapi.Error as error:
        if "password" in (cause := _cause(error)):
            raise InputError(f"{address} refused the login ({cause}). Set PGPASSWORD, or use ~/.pgpass.") from None
        is_refusal = "FATAL:" in str(error) and not _BUSY.search(str(error))
        raise (InputError if is_refusal else RunError)(f"Cannot connect to {address} ({cause}).") from None
    opened = ExitStack()
    opened.callback(connection.close)
    try:
        cursor = opened.enter_context(connection.cursor())
        cursor.execute("set transaction read only")
        yield PostgresResult(cursor, query)
    except (dbapi.Error, pa.ArrowException, OSError) as error:
        if isinstance(error, OSError) and error.errno is not None:
            raise  # an error of the local disk
        if _LOST.search(str(error)):
            message = f"The connection to {address} was lost ({_cause(error)}). Nothing was kept; run again."
            raise RunError(message) from None
        raise InputError(f"data.query failed: {_cause(error)}.") from None
    finally:
        with suppress(dbapi.Error):  # a lost connection cannot be closed cleanly
            opened.close()


def _cause(error: Exception) -> str:
    """Return the server's or libpq's error message, without the query or any row value at its end."""
    line = re.split(r"ERROR: |FATAL: | failed: ", redact(str(error)).strip().splitlines()[0])[-1]
    return re.sub(r'^.*\[(libpq|PGRES_\w+)\]:?|: ".*', "", line).strip().rstrip(".")
