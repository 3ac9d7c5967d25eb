"""PostgreSQL, through ADBC. libpq finds the password in PGPASSWORD or ~/.pgpass."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import numpy as np
import pyarrow as pa

from mcpbench.errors import InputError, RunError
from mcpbench.limits import EXACT
from mcpbench.redaction import redact
from mcpbench.sources.databases.result import Result, select, subquery

ADDRESS = re.compile(r"postgres(ql)?(\+\w+)?://")  # SQLAlchemy's addresses name a driver too
CONNECT_SECONDS = 20
# Types that would come as text, in cents, padded, or in a form that Parquet cannot store.
_CASTS = {
    "numeric": "{}::float8",
    "money": "{}::numeric::float8",
    "interval": "extract(epoch from {})::float8",
    "bpchar": "{}::text",
    "record": "array[0]",  # left out with a warning, like any list
}
# An infinite date would wrap round into the past on its way to Arrow.
_FINITE = "case {0} when 'infinity' then '9999-12-31' when '-infinity' then '0001-01-01' else {0} end"
_LOST = re.compile(
    r"FATAL:|server closed the connection|connection (to server|not open)|could not receive|SSL (SYSCALL|connection)"
)


class PostgresResult:
    def __init__(self, cursor: Any, query: str) -> None:
        self._cursor, self._query = cursor, query
        described = self._describe(f"select * from {subquery(query)} as given")
        self.names = described.names
        self._casts = {field.name: _cast(field) for field in described}

    def schema(self, names: Sequence[str]) -> pa.Schema:
        return self._describe(select(self._query, {name: self._casts[name] for name in names}))

    def batches(self, schema: pa.Schema, conditions: Sequence[str]) -> Iterator[pa.RecordBatch]:
        chosen = select(self._query, {name: self._casts[name] for name in schema.names}, conditions)
        dated = [field.name for field in schema if pa.types.is_date(field.type) or pa.types.is_timestamp(field.type)]
        numeric = [name for name in schema.names if self._casts[name] == _CASTS["numeric"]]
        self._cursor.execute(select(chosen, {name: _FINITE if name in dated else "{}" for name in schema.names}))
        for batch in self._cursor.fetch_record_batch():
            for name in numeric:
                _refuse_lost_digits(name, batch.column(name))
            yield batch

    def _describe(self, sql: str) -> pa.Schema:
        self._cursor.execute(f"{sql} limit 0")
        return self._cursor.fetch_arrow_table().schema


def _refuse_lost_digits(name: str, column: pa.Array) -> None:
    """Keys that differ only in their last digits would become one group, or all meet one filter."""
    sizes = np.abs(column.to_numpy(zero_copy_only=False))
    if ((sizes >= EXACT) & np.isfinite(sizes)).any():
        raise InputError(
            f"The numeric column {name!r} has more digits than a float holds. In data.query, cast it to text if it is "
            "a code, or to float8 if it is a quantity."
        )


def _cast(field: pa.Field) -> str:
    metadata = field.metadata or {}
    name = (metadata.get(b"POSTGRESQL:type") or metadata.get(b"ADBC:postgresql:typname") or b"").decode()
    return _CASTS.get(name, "{}::text" if isinstance(field.type, pa.BaseExtensionType) else "{}")


@contextmanager
def run_query(address: str, query: str, scratch: str) -> Iterator[Result]:
    """Run a query in a transaction that cannot write."""
    try:
        from adbc_driver_postgresql import dbapi
    except ModuleNotFoundError:
        raise InputError("Reading PostgreSQL needs an extra: pip install 'mcpbench[postgres]'.") from None
    uri = ADDRESS.sub("postgresql://", address, count=1)
    if "connect_timeout=" not in uri and "PGCONNECT_TIMEOUT" not in os.environ:  # libpq would wait for ever
        uri += f"{'&' if '?' in uri else '?'}connect_timeout={CONNECT_SECONDS}"
    try:
        connection = dbapi.connect(uri)
    except dbapi.Error as error:
        if "password" in (cause := _cause(error)):
            raise InputError(f"{address} refused the login ({cause}). Set PGPASSWORD, or use ~/.pgpass.") from None
        raise (InputError if "FATAL:" in str(error) else RunError)(f"Cannot connect to {address} ({cause}).") from None
    opened = ExitStack()
    opened.callback(connection.close)
    try:
        cursor = opened.enter_context(connection.cursor())
        cursor.execute("set transaction read only")
        yield PostgresResult(cursor, query)
    except (dbapi.Error, pa.ArrowException, OSError) as error:
        if isinstance(error, OSError) and error.errno is not None:
            raise  # of the local disk
        if _LOST.search(str(error)):
            raise RunError(
                f"The connection to {address} was lost ({_cause(error)}). Nothing was kept; run again."
            ) from None
        raise InputError(f"data.query failed: {_cause(error)}.") from None
    finally:
        with suppress(dbapi.Error):  # a lost connection cannot be closed cleanly
            opened.close()


def _cause(error: Exception) -> str:
    """Return the server's or libpq's own words, without the query, or the row's value that may end them."""
    line = re.split(r"ERROR: |FATAL: | failed: ", redact(str(error)).strip().splitlines()[0])[-1]
    return re.sub(r'^.*\[(libpq|PGRES_\w+)\]:?|: ".*', "", line).strip().rstrip(".")
