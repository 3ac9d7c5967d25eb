"""A DuckDB file, opened read-only."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from typing import Any

import pyarrow as pa

from mcpbench.errors import InputError
from mcpbench.redaction import private_text, with_details
from mcpbench.sources.databases.result import Result, select, subquery

MEMORY = "400MB"  # a larger sort or join spills to the temporary folder
BATCH_ROWS = 1 << 15
_QUOTES_NO_ROW = re.compile(r"(Parser|Binder|Catalog|IO|Permission|Out of Memory|Serialization) Error")


class DuckDBResult:
    def __init__(self, connection: Any, query: str) -> None:
        self._connection, self._query = connection, query
        described = connection.sql(f"select * from {subquery(query)}")
        self.names = connection.sql(subquery(query)).columns  # the other would rename a repeated one
        self._casts = {
            name: "epoch({})" if str(kind) == "INTERVAL" else "{}::varchar" if kind.id in ("enum", "uuid") else "{}"
            for name, kind in zip(described.columns, described.types, strict=True)
        }

    def schema(self, names: Sequence[str]) -> pa.Schema:
        sql = select(self._query, {name: self._casts[name] for name in names})
        return self._connection.sql(f"{sql} limit 0").to_arrow_table().schema

    def batches(self, schema: pa.Schema, conditions: Sequence[str]) -> Iterator[pa.RecordBatch]:
        sql = select(self._query, {name: self._casts[name] for name in schema.names}, conditions)
        yield from self._connection.sql(sql).to_arrow_reader(BATCH_ROWS)


@contextmanager
def run_query(path: str, query: str, scratch: str) -> Iterator[Result]:
    import duckdb

    from mcpbench.sources.condition import OFFLINE

    spill = os.path.join(scratch, "spill")
    try:
        # Attached, since a second connection to a file must have the settings of the caller's own.
        with closing(duckdb.connect(config={"memory_limit": MEMORY, "temp_directory": spill, **OFFLINE})) as connection:
            escaped = path.replace("'", "''")
            connection.execute(f"attach '{escaped}' as source (read_only); use source; set TimeZone = 'UTC'")
            if len(connection.extract_statements(f"select * from {subquery(query)}")) > 1:
                raise InputError("data.query must be a single select.")
            yield DuckDBResult(connection, query)
    except (duckdb.Error, pa.ArrowException, OSError) as error:
        if isinstance(error, OSError) and error.errno is not None:
            raise  # of the local disk
        cause = str(error).splitlines()[0]
        if not _QUOTES_NO_ROW.match(cause):
            cause = f"{cause.partition(':')[0][:40]}, whose text may quote a row (MCPBENCH_DEBUG=1 shows it)"
        refusal = InputError(f"data.query failed on {path}: {cause.rstrip('.!')}.")
        raise with_details(refusal, private_text(error)) from None
