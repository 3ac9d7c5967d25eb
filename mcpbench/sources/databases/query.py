"""A query's result as a source. It is streamed once, on the driver, so only the driver needs the credentials."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import pyarrow as pa

from mcpbench import seeds
from mcpbench.config.model import DataConfig
from mcpbench.errors import InputError
from mcpbench.notices import Code, Notice
from mcpbench.sources.config_checks import check_names, column_is_used
from mcpbench.sources.databases import duckdb_file, postgres, sqlite_file
from mcpbench.sources.databases.result import Result
from mcpbench.sources.files import Snapshot
from mcpbench.sources.kept_rows import matcher
from mcpbench.sources.local_copy import LocalCopy, open_file, write_stream
from mcpbench.sources.parquet import kind_of
from mcpbench.sources.run_folders import STORED_TABLE
from mcpbench.sources.source import Location

RunQuery = Callable[[str, str, str], AbstractContextManager[Result]]  # given the address, the query and a folder

_NOT_RUN_AGAIN = Notice(
    Code.EARLIER_DATA,
    "data.query was not run again: the results are those of the rows that it gave when this run began. "
    "Choose another --out to read the database as it is now.",
)


@dataclass(frozen=True)
class Query(LocalCopy):
    @classmethod
    def recognises(cls, location: Location) -> bool:
        return location.data.query is not None or _database(location.data.path) is not None

    @classmethod
    def open(cls, location: Location) -> Self:
        data, run_query = location.data, _database(location.data.path)
        if run_query is None:
            raise InputError(
                "With data.query, data.path must be a postgresql:// address, or an existing DuckDB or SQLite file on "
                "this machine. To choose rows of other tables, use data.where."
            )
        if data.query is None:
            raise InputError(f"{data.path} is a database. Say what to read with data.query, such as: select * from t.")
        name = seeds.digest(data.identity(without=["positive"]))
        earlier, work = location.earlier, location.work
        if earlier and work and location.pinned("query", name) and work.size(STORED_TABLE) == earlier["bytes"]:
            copy = open_file(data, work.address(STORED_TABLE), filtered=True)
            return cls(data, earlier, copy.rows, (), copy, None, notices=(_NOT_RUN_AGAIN,))
        source = cls.write(data, partial(_write_result, run_query, data, data.query), filtered=True)
        return replace(
            source, fingerprint=source.fingerprint | {"snapshot": Snapshot(format="query", table=name, id=0)}
        )


def _database(path: str) -> RunQuery | None:
    """Tell which database an address or a file's first bytes name, if any."""
    if postgres.ADDRESS.match(path):
        return postgres.run_query
    if not os.path.isfile(path):
        return None
    with open(path, "rb") as file:
        start = file.read(20)
    if start.startswith(b"SQLite format 3\0"):
        return sqlite_file.run_query
    return duckdb_file.run_query if start[8:12] == b"DUCK" and b"\0" in start[12:] else None


def _write_result(run_query: RunQuery, data: DataConfig, query: str, folder: str) -> str:
    """Check the config against the query's columns, then write its rows that meet `where`, and return the path."""
    with run_query(data.path, query, folder) as result:
        if repeated := [name for name, count in Counter(result.names).items() if count > 1]:
            raise InputError(f"data.query gives more than one column named {repeated[0]!r}; rename one.")
        check_names(data, result.names)
        fetched = result.schema(list(filter(column_is_used(data), result.names)))
        matches, conditions = matcher(data, {field.name: kind_of(field.type) for field in fetched}), []
        if data.where is not None:
            from mcpbench.sources.databases.pushdown import pushed_conditions

            conditions = pushed_conditions(data.where, fetched)
        batches: Iterable[pa.RecordBatch] = result.batches(fetched, conditions)
        if matches is not None:
            batches = (batch.filter(matches(batch.column, len(batch))) for batch in batches)
        # Unused columns are not fetched, but the config may name them.
        types = dict.fromkeys(result.names, pa.null()) | dict(zip(fetched.names, fetched.types, strict=True))
        return write_stream(_padded(batches, pa.schema(types), data), pa.schema(types), folder)


def _padded(batches: Iterable[pa.RecordBatch], schema: pa.Schema, data: DataConfig) -> Iterator[pa.RecordBatch]:
    """Add the schema's other columns as nulls, and refuse a result with no rows."""
    rows = 0
    for batch in batches:
        rows += len(batch)
        fetched = dict(zip(batch.schema.names, batch.columns, strict=True))
        yield pa.record_batch([fetched.get(name, pa.nulls(len(batch))) for name in schema.names], schema=schema)
    if not rows:
        raise InputError(f"data.query gives no rows{'' if data.where is None else ' that meet data.where'}.")
