"""A query's result as a source. It is streamed once, on the driver, so only the driver needs the credentials."""

import os
import pickle
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, closing
from dataclasses import replace
from functools import partial
from typing import IO, Self

import pyarrow as pa
import pyarrow.parquet as pq

from mcpbench import seeds
from mcpbench.config.model import DataConfig
from mcpbench.errors import InputError, RunError
from mcpbench.execution.failure import Failure
from mcpbench.execution.slots import Grant
from mcpbench.execution.units import FanOut
from mcpbench.notices import Code, Notice
from mcpbench.redaction import with_details
from mcpbench.sources.checks.config import check_names, column_is_used
from mcpbench.sources.databases import duckdb_file, postgres, sqlite_file
from mcpbench.sources.databases.result import QueryBatch, QueryResult, alias
from mcpbench.sources.filters.row_masks import STORED_MARK, compile_condition, condition_columns
from mcpbench.sources.frames import write_parquet
from mcpbench.sources.local_copy import LocalCopy, open_copy
from mcpbench.sources.locations.detection import database_engines
from mcpbench.sources.locations.files import Fingerprint, Snapshot
from mcpbench.sources.locations.paths import locate
from mcpbench.sources.locations.run_folders import STORED_TABLE
from mcpbench.sources.parquet import ParquetTable
from mcpbench.storage.folder import Folder, is_url

RunQuery = Callable[[str, str, str], AbstractContextManager[QueryResult]]  # given the address, the query and a folder

_NOT_RUN_AGAIN = Notice(
    Code.EARLIER_DATA,
    "data.query was not run again: the results are those of the rows that it gave when this run began. "
    "Choose another --out to read the database as it is now.",
)


class Query(LocalCopy):
    """The rows of `data.query` that meet `data.where`, stored as Parquet."""

    @classmethod
    def open(cls, data: DataConfig, earlier: Fingerprint | None, work: Folder | None) -> Self:
        """Run the query, unless an `earlier` run has stored its rows in `work`."""
        run_query = _database(data.path)
        if data.query is None:
            raise InputError(f"{data.path} is a database. Say what to read with data.query, such as: select * from t.")
        if earlier and work and _is_stored(data, earlier, work):
            copy = open_copy(data, work.address(STORED_TABLE), filtered=True)
            return cls(data, earlier, copy.rows, (), copy, None, notices=(_NOT_RUN_AGAIN,))
        source = cls.write(data, partial(_write_in_child, run_query, data, data.query), filtered=True)
        return replace(source, fingerprint=_named(source.fingerprint, result_name(data)))

    def fingerprint_without_split(self) -> Fingerprint:
        return _named(self.fingerprint, result_name(self.data.with_split(None)))

    def has_stored_rows(self, earlier: Fingerprint, work: Folder) -> bool:
        """Return whether a run of this same query stored the same rows in `work`, in whatever order."""
        if not _is_stored(self.data, earlier, work):
            return False
        with work.open(STORED_TABLE) as stored, open(self.copy.data.path, "rb") as fresh:
            return _unordered_digest(stored) == _unordered_digest(fresh)

    def _kept_rows(self, table: ParquetTable, folder: Folder, fan_out: FanOut) -> ParquetTable:
        """Return all the stored rows. They met `data.where` in the database's types, which the copy may not have."""
        return table


def result_name(data: DataConfig) -> str:
    """Return the name under which run.json records a query's result. A stored run finds its rows by this name."""
    always = {"task", "exclude", "categorical", "ordinal", "csv", "group", "time"}  # stored names hold their defaults
    return seeds.digest(data.rows_identity(without=["labels"]) | data.model_dump(mode="json", include=always))


def _is_stored(data: DataConfig, earlier: Fingerprint, work: Folder) -> bool:
    """Return whether an earlier run was of this query, and its rows are whole in `work`.

    A run that found its split named the result before it did, and sets `include` to keep its time as a feature.
    """
    forms = (data, data.model_copy(update={"include": None}))
    names = [result_name(own) for form in forms for own in (form, form.with_split(None))]
    return any(_named(earlier, name) == earlier for name in names) and work.size(STORED_TABLE) == earlier["bytes"]


def _named(fingerprint: Fingerprint, name: str) -> Fingerprint:
    return fingerprint | {"snapshot": Snapshot(format="query", table=name, id=0)}


def _unordered_digest(file: IO[bytes]) -> tuple[list[str], int, int]:
    """Return a Parquet file's columns, its row count and the sum of its rows' hashes, which ignores row order."""
    from mcpbench.sources.filters.condition import connect  # it takes a while to load

    table = pq.ParquetFile(file)
    schema = table.schema_arrow
    aliases = list(map(alias, range(len(schema))))
    sum_of_hashes = f"sum(md5_number_lower(row({', '.join(aliases)})::varchar)::hugeint)"
    total = 0
    with connect() as engine:
        for batch in table.iter_batches():
            rows = engine.from_arrow(pa.Table.from_arrays(batch.columns, aliases))
            total += rows.aggregate(sum_of_hashes).fetchall()[0][0]
    return [f"{field.name}: {field.type}" for field in schema], table.metadata.num_rows, total


def _database(path: str) -> RunQuery:
    """Return the `run_query` of the database that an address or a file's first bytes indicate."""
    if postgres.ADDRESS.match(path):
        return postgres.run_query
    local = _local_path(path)
    if engine := database_engines([local]).get(local):
        return {"SQLite": sqlite_file.run_query, "DuckDB": duckdb_file.run_query}[engine]
    raise InputError(
        "With data.query, data.path must be a postgresql:// address, or an existing DuckDB or SQLite file on "
        "this machine. To choose rows of other tables, use --where (data.where)."
    )


def _local_path(path: str) -> str:
    return os.path.abspath(locate(path)[1]) if path.startswith("file:") or not is_url(path) else path


def _write_in_child(run_query: RunQuery, data: DataConfig, query: str, folder: str) -> str:
    """Call `write_result` in a child process, so that the caller keeps its locks: see `locations.detection`."""
    if run_query is postgres.run_query or sys.platform == "win32":  # there, a lock belongs to one descriptor
        return write_result(run_query, data, query, folder)
    from mcpbench.execution.sandbox import Sandbox

    with closing(Sandbox()) as child:
        work = partial(_path_or_error, run_query, data, query, folder)
        reply = child.call(pickle.dumps(work), timeout=None, grant=Grant(1, None), abandoned=lambda: False)
    if isinstance(reply, Failure):
        raise with_details(RunError(f"data.query on {data.path} did not finish ({reply.cause})."), reply.detail)
    if isinstance(reply := pickle.loads(reply), Exception):
        raise reply
    return str(reply)


def _path_or_error(run_query: RunQuery, data: DataConfig, query: str, folder: str) -> str | Exception:
    """Return an expected error in place of raising it, so that it reaches the parent with its class and notes."""
    try:
        return write_result(run_query, data, query, folder)
    except (InputError, RunError, OSError) as error:
        return error


def write_result(run_query: RunQuery, data: DataConfig, query: str, folder: str) -> str:
    """Check the config against the query's columns, then write its rows that meet `where`, and return the path."""
    with run_query(_local_path(data.path), query, folder) as result:
        if repeated := [name for name, count in Counter(result.names).items() if count > 1]:
            raise InputError(f"data.query gives more than one column named {repeated[0]!r}; rename one.")
        check_names(data, result.names)
        is_used = column_is_used(data)
        columns = result.columns([position for position, name in enumerate(result.names) if is_used(name)])
        compared = {*condition_columns(data, "where"), *condition_columns(data, "test")}
        columns = [replace(column, is_compared=column.name in compared) for column in columns]
        types = {column.name: column.filter_type for column in columns}
        matches = compile_condition(data, "where", types)
        is_test = compile_condition(data, "test", types)

        def to_store(rows: QueryBatch) -> pa.RecordBatch:
            stored = rows.stored
            kept = None if matches is None else matches(rows.compared, len(stored))
            if is_test is not None:
                stored = stored.append_column(STORED_MARK, pa.array(is_test(rows.compared, len(stored), among=kept)))
            return stored if kept is None else stored.filter(kept)

        batches = map(to_store, result.batches(columns, data.where))
        # Unused columns are not fetched, but the config may name them.
        fields = [pa.field(name, pa.null()) for name in result.names]
        for column in columns:
            fields[column.position] = pa.field(column.name, column.stored_type, metadata=column.metadata)
        schema = pa.schema(fields if is_test is None else [*fields, pa.field(STORED_MARK, pa.bool_())])
        path = os.path.join(folder, STORED_TABLE)
        write_parquet(_padded(batches, schema, data), schema, path)
        return path


def _padded(batches: Iterable[pa.RecordBatch], schema: pa.Schema, data: DataConfig) -> Iterator[pa.RecordBatch]:
    """Yield the batches with the schema's other columns added as nulls. Raise InputError if there are no rows."""
    rows = 0
    for batch in batches:
        rows += len(batch)
        fetched = dict(zip(batch.schema.names, batch.columns, strict=True))
        yield pa.record_batch([fetched.get(name, pa.nulls(len(batch))) for name in schema.names], schema=schema)
    if not rows:
        raise InputError(f"data.query gives no rows{'' if data.where is None else ' that meet data.where'}.")
