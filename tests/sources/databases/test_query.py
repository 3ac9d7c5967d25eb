"""A query on a real PostgreSQL, DuckDB or SQLite database gives what the same rows in any other source do."""

import sqlite3
import tempfile
from contextlib import closing
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

import deltalake
import duckdb
import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from mcpbench.commands.run.job import prepare
from mcpbench.errors import InputError, RunError
from mcpbench.sources.databases import query as query_module
from mcpbench.sources.databases.pushdown import pushed_conditions
from mcpbench.sources.databases.result import QueryColumn
from tests.sources.conftest import engines_in_this_process
from tests.sources.test_frames import staged
from tests.sources.test_source import opened, refusal
from tests.sources.test_where import kept
from tests.support.cutting import every_block, messages, people, write
from tests.support.lakes import iceberg_table
from tests.support.postgres import PASSWORD, connect, postgres_server

pytestmark = pytest.mark.xdist_group("postgres")

ROWS = people(600).append_column("Key", [np.arange(600)])
ROWS = ROWS.append_column(
    "seen", [[datetime(2024, 1, 1) + timedelta(hours=row, microseconds=row) for row in range(600)]]
)
ROWS = ROWS.append_column("late", pa.array([None] * 500 + ["a", "b"] * 50))
QUERY = 'select * from people order by "Key";'
QUICK = {
    "target": "y",
    "algorithms": ["naive_bayes", "gini"],
    "feature_tests": False,
    "blocks": 3,
    "curves": False,
    "final": False,
}


@pytest.fixture(scope="module")
def postgres():
    with postgres_server() as address, pytest.MonkeyPatch.context() as patch:
        with connect(address) as connection, connection.cursor() as cursor:
            cursor.adbc_ingest("people", ROWS[::-1])
        patch.setenv("PGPASSWORD", PASSWORD)
        yield address


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("it's")
    with duckdb.connect(folder / "duck.db") as connection:
        connection.from_arrow(ROWS[::-1]).create("people")
    with closing(sqlite3.connect(folder / "lite.db")) as connection:
        ROWS[::-1].to_pandas().to_sql("people", connection, index=False)
    return {"duckdb": folder / "duck.db", "sqlite": folder / "lite.db"}


@pytest.fixture
def in_this_process(monkeypatch):
    """Query a database file without starting a child process, whose imports take far longer than the query."""
    monkeypatch.setattr(query_module, "_write_in_child", query_module.write_result)
    monkeypatch.setattr(query_module, "database_engines", engines_in_this_process)


@pytest.fixture(
    params=[
        "duckdb",
        "sqlite",
        *(
            pytest.param(name, marks=pytest.mark.slow)
            for name in ("postgres", "duckdb in a child", "sqlite in a child")
        ),
    ]
)
def database(request, files):
    if request.param in files:
        request.getfixturevalue("in_this_process")
    return files.get(request.param.split()[0]) or request.getfixturevalue("postgres")


def fetched(path, query, **data):
    source = opened(path, query=query, **data)
    return pq.read_table(source.copy.data.path)


@pytest.mark.slow
@pytest.mark.parametrize(
    "asked", [{}, {"where": "city = 'Oslo' or n / 2 > 10.2 and \"Key\" >= 40", "include": ["x", "seen", "late"]}]
)
def test_the_same_rows_from_every_source_give_the_same_blocks(postgres, files, tmp_path, asked):
    extra = pa.concat_tables([ROWS, ROWS[:50].set_column(4, "Key", [np.full(50, -1)])]).combine_chunks()
    deltalake.write_deltalake(tmp_path / "delta", extra)
    deltalake.DeltaTable(tmp_path / "delta").delete('"Key" < 0')
    (iceberg := iceberg_table(tmp_path / "lake", ROWS.schema)).append(extra)
    iceberg.delete("Key < 0")
    expected = every_block(staged(write(tmp_path / "t.parquet", ROWS), tmp_path, **asked)[1])
    sources = [(given, None) for given in (tmp_path / "delta", iceberg.metadata_location, pl.from_arrow(ROWS))]
    for given, query in sources + [(path, QUERY) for path in (postgres, *files.values())]:
        actual = every_block(staged(given, tmp_path, query=query, **asked)[1])
        for block, twin in zip(actual, expected, strict=True):
            assert block.X.equals(twin.X) and list(block.y) == list(twin.y), given
            assert list(block.row) == list(twin.position if query else twin.row)


@pytest.mark.slow
def test_a_run_keeps_its_rows_and_not_the_password(postgres, run, tmp_path):
    with connect(postgres) as connection, connection.cursor() as cursor:
        cursor.execute("create table live as select * from people")
        settings = QUICK | {"query": 'select x, n, city, y from live order by "Key"'}
        first, default_folder = run(postgres, **settings), prepare(postgres, settings).out.url
        assert prepare(postgres, settings).out.url == default_folder
        cursor.execute("delete from live where n < 50")
    assert first.summary["means"] == run(ROWS.select(range(4)), out=tmp_path / "frame", **QUICK).summary["means"]
    assert first.model().predict(ROWS[:5].to_pandas()).shape == (5,)
    Path(first.out, "summary.json").unlink()  # only an unfinished run resumes on its rows
    second = run(postgres, **settings)
    assert second.summary["means"] == first.summary["means"]
    assert "earlier_data" in [warning["code"] for warning in second.summary["warnings"]]
    assert prepare(postgres, settings).out.url != default_folder
    assert not [
        file for file in Path(first.out).rglob("*") if file.is_file() and PASSWORD.encode() in file.read_bytes()
    ]
    Path(first.out, "work", "input.parquet").write_bytes(b"cut short")
    with pytest.raises(InputError, match="holds another experiment"):
        run(postgres, **settings)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({"query": "select * from peple"}, "peple"),
        ({"query": "select * from people where n < 0"}, "data.query gives no rows."),
        ({"query": QUERY, "where": "n < 0"}, "data.query gives no rows that meet data.where."),
        ({"query": QUERY, "where": "n > 'many'"}, "data.where does not suit the table"),
        ({"query": QUERY, "target": "Y"}, "Did you mean 'y'?"),
        ({"query": "select *, y from people"}, "more than one column named 'y'"),
        ({"query": "delete from people"}, "data.query"),
        ({"query": "select * from people; drop table people"}, "data.query"),
        ({}, "database. Say what to read with data.query"),
    ],
)
def test_a_mistake_gets_one_line_and_changes_nothing(database, data, message):
    assert message in refusal(database, **data)
    assert len(fetched(database, "select x, y from people -- all of them")) == 600


def test_a_mistake_in_the_child_process_reaches_the_caller(files):
    assert "no such table" in refusal(files["sqlite"], query="select * from peple")


def test_a_query_needs_a_database(tmp_path):
    assert "must be a postgresql:// address" in refusal(write(tmp_path / "t.parquet", ROWS), query=QUERY)
    assert "must be a postgresql:// address" in refusal(tmp_path / "new.db", query=QUERY)
    assert not (tmp_path / "new.db").exists()


@pytest.mark.slow
def test_postgres_faults_leave_nothing_behind(postgres, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))

    def failure(kind, query, address=postgres):
        with pytest.raises(kind) as caught:
            prepare(address, {"target": "y", "query": query}, out=tmp_path / "run")
        assert not list(tmp_path.iterdir()) and "\n" not in str(caught.value)
        return str(caught.value)

    ended = "case when i = 300000 then pg_terminate_backend(pg_backend_pid()) end"
    assert "was lost" in failure(RunError, f"select i % 2 y, {ended} x from generate_series(1, 900000) i")
    with connect(postgres) as connection, connection.cursor() as cursor:
        cursor.execute("create sequence counter")
    assert "read-only transaction" in failure(InputError, "select nextval('counter') x, y from people")
    assert failure(InputError, "select city::int x, y from people").endswith("invalid input syntax for type integer.")
    message = failure(InputError, QUERY, postgres.replace("@", f":{PASSWORD}@"))
    assert "PGPASSWORD" in message and PASSWORD not in message
    assert 'database "other" does not exist' in failure(InputError, QUERY, postgres.replace("/postgres", "/other"))
    monkeypatch.setenv("PGPASSWORD", "a-wrong-one")
    assert "password authentication failed" in failure(InputError, QUERY)


@pytest.mark.slow
def test_each_databases_own_types(postgres, files, tmp_path):
    uuid = "00000000-0000-0000-0000-000000000001"
    with connect(postgres) as connection, connection.cursor() as cursor:
        cursor.execute("create type mood as enum ('low', 'high')")
    shared = f"y, interval '90' second wait, '{uuid}'::uuid id"
    query = f"select {shared}, 'low'::mood mood, 0.1::numeric price, 1.25::money fee, 'a'::char(3) code from people"
    expected = {"y": ROWS["y"][-1].as_py(), "wait": 90, "id": uuid, "mood": "low"}
    actual = fetched(postgres.replace("://", "+psycopg://") + "?sslmode=disable", query)
    assert len(fetched(postgres, query, where="fee * 3 = 3.75 and code = 'a' and wait = 90")) == 600
    assert actual.to_pylist()[0] == expected | {"price": 0.1, "fee": 1.25, "code": "a"}
    assert fetched(files["duckdb"], f"select {shared}, 'low'::enum('low') mood from people").to_pylist()[0] == expected

    with closing(sqlite3.connect(tmp_path / "loose.db")) as connection, connection:
        connection.execute("create table t (y, late, mixed, widened, day date, odd date)")
        rows = [(row % 2, None, 1, 1, "2024-01-31", "2024-01-31") for row in range(5000)]
        connection.executemany("insert into t values (?, ?, ?, ?, ?, ?)", [*rows, (0, "a", "3+", 2.5, None, "soon")])
    actual = fetched(tmp_path / "loose.db", "select * from t")
    assert actual.schema.types == [pa.int64(), pa.string(), pa.string(), pa.float64(), pa.timestamp("us"), pa.string()]
    assert list(actual.to_pylist()[0].values()) == [0, None, "1", 1.0, datetime(2024, 1, 31), "2024-01-31"]


TYPED = pa.table(
    {
        "n": [-1, 0, 3, 4],
        "f": [0.1, np.nan, None, 7.0],
        "Name": ["it's", "a", "B", None],
        "day": [date(2024, 1, day) for day in (1, 2, 3, 4)],
        "moment": [datetime(2024, 1, 1, hour, tzinfo=UTC) for hour in (0, 6, 12, 18)],
    }
)


@pytest.mark.slow
def test_a_filter_means_the_same_whether_or_not_the_database_applies_it(postgres, tmp_path):
    table = pa.concat_tables(TYPED.append_column("y", [[label] * 4]) for label in "ab")
    with connect(postgres) as connection, connection.cursor() as cursor:
        cursor.adbc_ingest("typed", table)
    with duckdb.connect(tmp_path / "t.duckdb") as connection:
        connection.from_arrow(table).create("typed")
    columns = [QueryColumn(field.name, index, field.type, field.type) for index, field in enumerate(table.schema)]
    for where, pushed, rows in [
        ("n >= -1 and n <> 3 and n / 2 < 1", 2, [-1, 0]),
        ("n / 2 > 1.2", 0, [3, 4]),
        ("f > 0.05", 1, [-1, 4]),
        ("f is null", 0, [0, 3]),
        ("\"Name\" in ('it''s', 'B') or n between 4 and 9", 1, [-1, 3, 4]),
        ("\"Name\" < 'a' or n = 0", 0, [0, 3]),
        ("day > date '2024-01-01' and day <= '2024-01-03'", 2, [0, 3]),
        ("moment > '2024-01-01' and moment <= '2024-01-01 12:00:00'", 2, [0, 3]),
    ]:
        assert len(pushed_conditions(where, columns)) == pushed, where
        for path in (postgres, tmp_path / "t.duckdb"):
            assert sorted(set(fetched(path, "select * from typed", where=where)["n"].to_pylist())) == rows, where
    # Only the server's own filtering keeps it from dividing by zero.
    assert len(fetched(postgres, "select y, n, 12 / n x from typed", where="n > 0")) == 4


@pytest.mark.slow
def test_values_that_would_change_on_the_way_are_kept_right_or_refused(postgres, files, tmp_path):
    for kind in ("date", "timestamp", "timestamptz"):
        query = f"select y, (case when n < 50 then 'infinity' else '2022-01-01' end)::{kind} until from people"
        assert len(fetched(postgres, query, where="until > '2021-01-01'")) == 600
    assert "cast it to text" in refusal(postgres, query="select y, 1234567890123456300::numeric + n as x from people")
    assert "4111111111" not in refusal(files["duckdb"], query="select y, (4111111111111111 + n)::int x from people")
    with closing(sqlite3.connect(tmp_path / "odd.db")) as connection, connection:
        connection.execute("create table t (y, day date)")
        connection.executemany("insert into t values (?, ?)", [(0, "2023-02-30"), (1, "2023-02-28")] * 50)
    assert fetched(tmp_path / "odd.db", "select * from t; -- all")["day"][0].as_py() == "2023-02-30"


def test_columns_whose_names_differ_in_case_are_both_read(database):
    actual = fetched(database, 'select y, n as x, -n as "X" from people', where='"X" < -90 and x < 95')
    assert actual.column_names == ["y", "x", "X"]
    assert set(zip(*actual.select(["x", "X"]).to_pydict().values(), strict=True)) == {(n, -n) for n in range(91, 95)}


@pytest.mark.slow
def test_a_column_that_parquet_cannot_store_is_skipped_with_a_warning(postgres, files, tmp_path):
    for path, odd in [
        (files["duckdb"], "union_value(number := n) a, [interval 1 day] b"),
        (postgres, "array[interval '1 day'] a, row(n, city) b"),
    ]:
        counts = staged(path, tmp_path, query=f"select x, y, {odd} from people")[0]
        assert list(counts.schema.features) == ["x"] and "Left out 'a', 'b'" in messages(counts, "column_skipped")


def test_a_duckdb_file_goes_by_its_own_name(files, in_this_process):
    for table in ("duck.people", "duck.main.people"):
        assert len(fetched(files["duckdb"].as_uri(), f"select x, y from {table}")) == 600


@pytest.mark.slow
def test_rows_that_were_filtered_in_the_databases_types_are_not_filtered_again(postgres, tmp_path):
    source = opened(postgres, query="select n, y, 'infinity'::date until from people", where="until = 'infinity'")
    assert len(kept(source, tmp_path)[0]) == 600
