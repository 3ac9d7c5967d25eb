"""A filter keeps, on every source, the rows that DuckDB keeps of the same table."""

import random
import re
import sqlite3
from contextlib import closing
from datetime import UTC, date, datetime

import deltalake
import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from mcpbench.config.model import DataConfig
from mcpbench.errors import InputError
from mcpbench.portable import values
from mcpbench.sources.databases import duckdb_file, postgres, sqlite_file
from mcpbench.sources.databases.query import write_result
from mcpbench.sources.readers import open_source
from mcpbench.storage.folder import Folder
from tests.sources.test_where import kept
from tests.support.cutting import write_parts
from tests.support.lakes import delete_by_vector, delta_actions, delta_commit, iceberg_table
from tests.support.postgres import PASSWORD, connect, postgres_server

ROWS = 72
COMPOUND_CONDITIONS = 15
UUIDS = [f"{start}-9c0b-4ef8-bb6d-6bb9bd380a11" for start in ("0000000a", "a0eebc99", "77777777")]
# Each column's SQL type and values. Every column also has nulls.
COLUMNS = {
    "n": ("integer", ["-3", "0", "1", "2", "7"]),
    "big": ("bigint", ["9007199254740992", "9007199254740993", "-1", "5"]),
    "f": ("double precision", ["0.1", "0.3", "-2.5", "7", "NaN"]),
    "single": ("real", ["0.1", "0.2", "16777216", "-0.7"]),
    "price": ("numeric(9, 2)", ["0.10", "0.30", "19.99", "-5.00"]),
    "city": ("text", ["Tromsø", "Oslo", "oslo", "it's", "Zürich"]),
    "flag": ("boolean", ["true", "false"]),
    "d": ("date", ["2023-12-31", "2024-01-01", "2024-02-29", "1969-07-20"]),
    "seen": ("timestamp", ["2024-01-01 00:00:00", "2024-01-01 00:00:00.000001", "2023-12-31 23:30:00"]),
    "zoned": ("timestamptz", ["2024-01-01 00:00:00+00", "2023-12-31 20:00:00+00", "2024-03-31 01:30:00+00"]),
    "clock": ("time", ["08:30:00", "12:00:00", "23:59:59"]),
    "u": ("uuid", UUIDS),
    "until": ("date", ["infinity", "-infinity", "9999-12-31", "2024-01-01"]),
    "expires": ("timestamptz", ["infinity", "-infinity", "9999-12-31 00:00:00+00", "2024-01-01 12:00:00+00"]),
    "mood": ("mood", ["low", "high"]),
}
PARTITIONS = [
    "n",
    "single",
    "city",
    "d",
    "flag",
    "seen",
    "u",
    "price",
    "until",
]  # these vary together, to make few files
# ? stands for a comparison, and {a|b} for one of its parts.
PATTERNS = [
    "n ? {0|-3|1.5|1e0|'2'}",
    "n {/|//|%} 2 ? {0|1|-1|0.5}",
    "n {in|not in} (1, 7{|, null})",
    "n {between|not between} -3 and 1",
    "big ? {9007199254740992|9007199254740993|9007199254740992e0}",
    "f ? {0.1|0.3|0.30000000000000004|7}",
    "{round|floor|abs|-}(f) ? n",
    "f {is|is not} null",
    "single {=|<>|<=|>} {0.1|0.2|-0.7|16777217}",
    "single in (0.1, 0.2)",
    "price {* 3|+ 0.2|} ? 0.3",
    "price ? {0.1|19.99|0.105}",
    "city {=|<>} {'Tromsø'|'Zürich'}",
    "city ? {'Oslo'|'it''s'|'東京'|'p'}",
    "city in ('Oslo', {'Tromsø'|'東京'|'it''s'})",
    "city {like|ilike|not like} {'o%'|'%ø'|'Z_rich'}",
    "{length(city) = 6|upper(city) = 'TROMSØ'|substring(city, 2, 2) = 'sl'|starts_with(city, 'O')}",
    "{flag|not flag|flag = true|flag is not true|flag is distinct from false}",
    "d ? {'2024-01-01'|date '2024-02-29'|timestamp '2024-01-01 12:00:00'|'2024-01-01 12:00:00'}",
    "extract(dow from d) = 0",
    "extract({year|month|day|isodow|doy|week|quarter|isoyear|epoch|decade} from d) ? {1|7|52|2024}",
    "d {+|-} {1|interval 1 day|interval '1 month'} ? '2024-01-01'",
    "d - date '2024-01-01' ? 0",
    "seen ? {'2024-01-01'|'2024-01-01 00:00:00.000001'|date '2024-01-01'|d|zoned|'9999-12-31'}",
    "zoned ? {'2024-01-01'|'2024-01-01 05:00:00+09'|date '2024-01-01'|'2023-12-31 20:00:00'}",
    "{year(zoned) = 2024|extract(hour from zoned) = 20|cast(zoned as date) = d}",
    "clock ? '12:00:00'",
    f"u = '{UUIDS[1]}'",
    f"u ? {{'{UUIDS[1].upper()}'|'{UUIDS[2]}'::uuid}}",
    "cast(u as text) like 'a0%'",
    "until ? {'infinity'|'-infinity'}",
    "until ? {'9999-12-31'|'0001-01-01'|d}",
    "{year(until) > 2000|until + 1 > '2024-01-01'|year(until) is null}",
    "expires ? {'infinity'|'-infinity'|'9999-12-31'|until}",
    "mood {=|<>} 'medium'",
    "mood {in ('low', 'medium')|< 'low'|= 'high'}",
    "coalesce(nullif(n, 0), big) ? 2",
    "case when flag then n else -n end ? 1",
    "n is not null {= flag|is null}",
    "n {not in (1, 7)|not between 0 and 1} {is null|is not true}",
]
# The columns that a source has no type for, or that its library cannot write.
LACKS = {
    "hive": {"single", "price", "u"},
    "csv": {"single", "price", "u"},
    "pandas": {"until", "expires"},
    "polars": {"u"},
    "delta": {"clock", "u", "until", "expires"},
    "iceberg": {"until", "expires"},
    "sqlite": {"single", "price", "clock", "u", "until", "expires"},
}
QUERY_ENGINES = {"sqlite": sqlite_file, "duckdb": duckdb_file, "postgres": postgres}
SOURCES = ["parquet", "hive", "csv", "pandas", "polars", "delta", "iceberg", *QUERY_ENGINES]


def statements():
    """Write the SQL that makes the table, in DuckDB and in PostgreSQL alike."""
    rng = random.Random(0)
    rows = []
    for row in range(ROWS):
        cells = []
        for name, (_, possible) in COLUMNS.items():
            options = ["'" + value.replace("'", "''") + "'" for value in possible] + ["null"]
            cells.append(options[row % 6 % len(options)] if name in PARTITIONS else rng.choice(options))
        rows.append(f"({row}, '{'ab'[row % 2]}', {', '.join(cells)})")
    columns = ", ".join(f"{name} {sql_type}" for name, (sql_type, _) in COLUMNS.items())
    return [
        "create type mood as enum ('low', 'high')",
        f"create table t (id bigint, y text, {columns})",
        f"insert into t values {', '.join(rows)}",
    ]


def conditions(lacking, seed):
    """Generate a condition from every pattern that the source can hold, and then combinations of them."""
    rng = random.Random(seed)

    def simple(pattern):
        chosen = re.sub(r"\{(.*?)\}", lambda match: rng.choice(match[1].split("|")), pattern)
        return chosen.replace("?", rng.choice(["=", "<>", "<", "<=", ">", ">="]))

    def compound(depth):
        if not depth:
            return simple(rng.choice(patterns))
        form = rng.choice(["{} and {}", "{} or {}", "({}) and ({})", "not ({}) and {}", "not ({} or {})"])
        return form.format(compound(depth - 1), compound(rng.randrange(depth)))

    patterns = [pattern for pattern in PATTERNS if not lacking & set(re.findall(r"\w+", pattern))]
    return [*map(simple, patterns), *(compound(2) for _ in range(COMPOUND_CONDITIONS))]


@pytest.fixture(scope="module")
def reference():
    with duckdb.connect() as connection:
        connection.execute("set TimeZone = 'UTC'")
        for statement in statements():
            connection.execute(statement)
        connection.execute("create view documented as select * replace (nullif(f, 'NaN') as f) from t")
        yield connection


@pytest.fixture
def source(request, reference, tmp_path, monkeypatch):
    """Store the table in one kind of source, and give its address or its frame."""
    kind, path = request.param, tmp_path / "t"
    reference.execute(f"copy (select * replace (mood::text as mood) from t) to '{path}.parquet'")
    table = pq.read_table(f"{path}.parquet").drop_columns(LACKS.get(kind, ()))
    partitions = [name for name in PARTITIONS if name in table.column_names]
    if kind == "parquet":
        yield kind, f"{path}.parquet"
    elif kind == "hive":
        columns = reference.from_arrow(table).select("* replace (until::text as until)")  # Arrow cannot spell infinity
        pq.write_to_dataset(columns.to_arrow_table(), path, partitions)
        yield kind, str(path)
    elif kind == "csv":
        reference.from_arrow(table).write_csv(f"{path}.csv")
        yield kind, f"{path}.csv"
    elif kind == "pandas":
        yield kind, table.to_pandas(types_mapper={pa.int32(): pd.Int32Dtype(), pa.int64(): pd.Int64Dtype()}.get)
    elif kind == "polars":
        yield kind, pl.from_arrow(table)
    elif kind == "delta":
        deltalake.write_deltalake(path, table, partition_by=[name for name in partitions if name != "price"])
        yield kind, str(path)
    elif kind == "iceberg":
        lake = iceberg_table(path, table.schema)
        with lake.update_spec() as change:
            for name in ("n", "single", "city", "d", "seen", "price"):
                change.add_identity(name)
        lake.append(table)
        yield kind, lake.metadata_location
    elif kind == "sqlite":
        columns = ", ".join(f"{name} {COLUMNS.get(name, [''])[0]}" for name in table.column_names)
        rows = reference.from_arrow(table).select(
            "* replace (d::text as d, seen::text as seen, zoned::text || ':00' as zoned)"
        )
        with closing(sqlite3.connect(path)) as connection, connection:
            connection.execute(f"create table t ({columns})")
            connection.executemany(f"insert into t values ({', '.join('?' * table.num_columns)})", rows.fetchall())
        yield kind, str(path)
    elif kind == "duckdb":
        with duckdb.connect(path) as connection:
            connection.execute("; ".join(statements()))
        yield kind, str(path)
    else:
        monkeypatch.setenv("PGPASSWORD", PASSWORD)
        with postgres_server() as address:
            with connect(address) as connection, connection.cursor() as cursor:
                cursor.execute("create database latin encoding 'LATIN1' template template0")
            address = address.removesuffix("postgres") + "latin"
            with connect(f"{address}?client_encoding=UTF8") as connection, connection.cursor() as cursor:
                for statement in statements():
                    cursor.execute(statement)
            yield kind, address


def kept_ids(kind, given, where, folder):
    """Return the ids of the rows that a source keeps. A query runs in this process, which saves starting one."""
    is_frame = not isinstance(given, str)
    query = "select * from t" if kind in QUERY_ENGINES else None
    data = DataConfig(path="DataFrame" if is_frame else given, target="y", where=where, query=query)
    try:
        if query:
            return sorted(
                pq.read_table(write_result(QUERY_ENGINES[kind].run_query, data, query, str(folder)))["id"].to_pylist()
            )
        source = open_source(data, frame=given if is_frame else None).staged(Folder(str(folder / "work")))
        return sorted(kept(source, folder / "work", "id")[1])
    except InputError as error:
        assert re.search(r"No row of|no rows that meet", str(error)), f"{where}: {error}"
        return []


@pytest.mark.parametrize(
    ("source", "step"),
    [
        *(pytest.param(kind, 1, marks=pytest.mark.slow, id=kind) for kind in SOURCES),
        *(pytest.param(kind, 20, id=f"{kind}, a few conditions") for kind in ("parquet", "csv", "sqlite", "duckdb")),
    ],
    indirect=["source"],
)
def test_a_filter_keeps_the_rows_that_duckdb_keeps(source, step, reference, tmp_path):
    kind, given = source
    generated = conditions(LACKS.get(kind, set()), seed=kind)
    expected = {
        where: [row[0] for row in reference.sql(f"select id from documented where {where} order by id").fetchall()]
        for where in generated
    }
    assert sum(0 < len(ids) < ROWS for ids in expected.values()) > len(expected) / 2
    assert [where for where in generated[::step] if kept_ids(kind, given, where, tmp_path) != expected[where]] == []


@pytest.mark.slow
def test_a_column_that_was_widened_is_compared_in_its_wide_type(tmp_path):
    narrow = {"f": pa.array([0.1, 0.5], pa.float32()), "n": pa.array([100, 1], pa.int8()), "d": [date(2024, 1, 1)] * 2}
    wide = {"f": [0.1, 0.5], "n": [100, 1], "d": [datetime(2024, 1, 1, 12)] * 2}
    old, new = pa.table({"id": [0, 1], "y": ["a", "b"], **narrow}), pa.table({"id": [2, 3], "y": ["a", "b"], **wide})
    deltalake.write_deltalake(delta := tmp_path / "delta", new)
    pq.write_table(old, file := delta / "old.parquet")
    add = {"path": file.name, "size": file.stat().st_size, "partitionValues": {}, "modificationTime": 1}
    delta_commit(delta, {"add": add | {"dataChange": True}})
    files = write_parts(tmp_path / "files", [old, new])
    for where in ("f = 0.1", "f > 0.1", "n * n > 5000", "d >= '2024-01-01 06:00'"):
        joined = f"select id from read_parquet('{files}/*', union_by_name = true) where {where} order by id"
        expected = [row[0] for row in duckdb.sql(joined).fetchall()]
        assert kept_ids("delta", str(delta), where, tmp_path) == expected, where
        assert kept_ids("parquet", str(files), where, tmp_path) == expected, where


def test_a_row_that_is_deleted_or_fails_an_earlier_part_cannot_stop_a_filter(tmp_path):
    rows = pa.table({"id": range(4), "y": list("abab"), "unit": ["kg", "kg", "word", "kg"], "v": ["1", "9", "x", "?"]})
    deltalake.write_deltalake(delta := tmp_path / "delta", rows, configuration={"delta.enableDeletionVectors": "true"})
    delete_by_vector(delta, delta_actions(delta, "add")[0], [3])
    pq.write_to_dataset(rows[:3], hive := tmp_path / "hive", ["v"])
    for path in (delta, hive):
        assert kept_ids("files", str(path), "unit = 'kg' and cast(v as int) > 3", tmp_path) == [1]


def test_nanoseconds_are_compared_and_so_are_dates_beyond_their_range(tmp_path):
    rows = pa.table({"id": [0, 1], "y": ["a", "b"], "t": pa.array([0, 1000], pa.timestamp("ns"))})
    assert kept_ids("arrow", rows, "t < '9999-12-31'", tmp_path) == [0, 1]
    rows = rows.set_column(2, "t", pa.array([0, 1], pa.timestamp("ns")))
    assert kept_ids("arrow", rows, "t > '1970-01-01'", tmp_path) == [1]


def test_estimators_get_an_infinite_date_as_the_last_or_first_day(reference):
    days = [datetime(9999, 12, 31, tzinfo=UTC).timestamp(), datetime(1, 1, 1, tzinfo=UTC).timestamp()]
    for sql_type in ("date", "timestamp", "timestamptz"):
        column = reference.sql(f"select unnest(['infinity', '-infinity'])::{sql_type}").to_arrow_table()[0].chunk(0)
        assert list(values.numbers(column)) == days
