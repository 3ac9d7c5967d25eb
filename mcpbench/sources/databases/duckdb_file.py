"""Querying a DuckDB file, read-only. Call this only in a child process: see `locations.detection`."""

import glob
import os
import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from typing import Any

import pyarrow as pa

from mcpbench.errors import InputError, RunError
from mcpbench.redaction import private_text, with_details
from mcpbench.sources.databases.result import WAS_INTERVAL, QueryBatch, QueryColumn, QueryResult, select, subquery
from mcpbench.sources.parquet import filter_type

MEMORY = "400MB"  # a larger sort or join spills to the temporary folder
BATCH_ROWS = 1 << 15
HEADER_BYTES = 3 * 4096  # every checkpoint changes them
COPY_ATTEMPTS = 5
_QUOTES_NO_ROW = re.compile(r"(Parser|Binder|Catalog|IO|Permission|Out of Memory|Serialization) Error")
_CASTS = {
    "interval": "epoch({0})",
    **dict.fromkeys(("enum", "uuid", "bignum"), "{0}::varchar"),
    # These are left out with a warning, like any list, and Parquet cannot store all that they may hold.
    **dict.fromkeys(("list", "array", "map", "struct", "tuple", "union", "variant"), "[0]"),
}


class DuckDBResult:
    """The `QueryResult` of a DuckDB query."""

    def __init__(self, connection: Any, query: str) -> None:
        self._connection = connection
        self._query = query
        relation = connection.sql(subquery(query))
        self.names = relation.columns
        self._type_names = [sql_type.id for sql_type in relation.types]

    def columns(self, positions: Sequence[int]) -> list[QueryColumn]:
        stored = self._connection.sql(f"{self._select(positions)} limit 0").to_arrow_table().schema.types
        return list(map(self._column, positions, stored))

    def _column(self, position: int, stored: pa.DataType) -> QueryColumn:
        compared = pa.uuid() if self._type_names[position] == "uuid" else filter_type(stored)
        metadata = {WAS_INTERVAL: b""} if self._type_names[position] == "interval" else None
        return QueryColumn(self.names[position], position, stored, compared, metadata)

    def batches(self, columns: Sequence[QueryColumn], where: str | None) -> Iterator[QueryBatch]:
        from mcpbench.sources.databases.pushdown import pushed_conditions  # it takes a while to load

        sql = self._select([column.position for column in columns], pushed_conditions(where, columns))
        for batch in self._connection.sql(sql).to_arrow_reader(BATCH_ROWS):
            yield QueryBatch(batch.rename_columns([column.name for column in columns]))

    def _select(self, positions: Sequence[int], conditions: Sequence[str] = ()) -> str:
        casts = {position: _CASTS.get(self._type_names[position], "{0}") for position in positions}
        return select(self._query, len(self.names), casts, conditions)


@contextmanager
def run_query(path: str, query: str, scratch: str) -> Iterator[QueryResult]:
    import duckdb

    try:
        with closing(_connect(path, scratch)) as connection:
            connection.execute("set TimeZone = 'UTC'")
            if len(connection.extract_statements(f"select * from {subquery(query)}")) > 1:
                raise InputError("data.query must be a single select.")
            yield DuckDBResult(connection, query)
    except (duckdb.Error, pa.ArrowException, OSError) as error:
        if isinstance(error, OSError) and error.errno is not None:
            raise  # an error of the local disk
        cause = str(error).splitlines()[0]
        if not _QUOTES_NO_ROW.match(cause):
            cause = f"{cause.partition(':')[0][:40]}, whose text may quote a row (MCPBENCH_DEBUG=1 shows it)"
        refusal = InputError(f"data.query failed on {path}: {cause.rstrip('.!')}.")
        raise with_details(refusal, private_text(error)) from None
    finally:
        shutil.rmtree(os.path.join(scratch, "copy"), ignore_errors=True)


def _connect(path: str, scratch: str) -> Any:
    """Open the file, or a copy of it if it is open for writing: DuckDB lets no other process read it then."""
    import duckdb

    from mcpbench.sources.filters.condition import OFFLINE

    config: dict[str, Any] = {"memory_limit": MEMORY, "temp_directory": os.path.join(scratch, "spill"), **OFFLINE}
    try:
        return duckdb.connect(path, read_only=True, config=config)
    except duckdb.IOException as error:
        if "Could not set lock" not in str(error):
            raise
    return duckdb.connect(_copy(path, os.path.join(scratch, "copy")), read_only=True, config=config)


def _copy(path: str, folder: str) -> str:
    """Copy a database that is in use, with its write-ahead log, and return the copy's path.

    If the main file does not change meanwhile, the copy is what a crash would have left, and so has every committed
    row and no other. It keeps the file's name, by which a query may refer to the database.
    """
    real = os.path.realpath(path)
    copy = os.path.join(folder, os.path.basename(path))
    for _ in range(COPY_ATTEMPTS):
        shutil.rmtree(folder, ignore_errors=True)
        os.mkdir(folder)
        before = _version(real)
        with suppress(FileNotFoundError):  # a checkpoint has just removed a log
            for file in (real, *glob.glob(f"{glob.escape(real)}.wal*")):
                shutil.copyfile(file, copy + file.removeprefix(real))
            if _version(real) == before:
                return copy
    raise RunError(f"{path} is being written to, and kept changing while it was read. Run again when that is done.")


def _version(path: str) -> tuple[int, int, bytes]:
    with open(path, "rb") as file:
        status = os.fstat(file.fileno())
        return status.st_size, status.st_mtime_ns, file.read(HEADER_BYTES)
