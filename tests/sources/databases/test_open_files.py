"""A script that has a database file open keeps its locks and its rows, whatever it asks of that file."""

import sqlite3
import subprocess
import sys
from contextlib import closing

import duckdb
import pytest

import mcpbench
from mcpbench.commands.run.job import prepare
from mcpbench.errors import InputError
from mcpbench.sources.databases import duckdb_file
from tests.sources.databases.test_query import QUICK, fetched
from tests.support.cutting import people, write

QUERY = "select * from people"


def in_another_process(program, path):
    return subprocess.run([sys.executable, "-c", program, path], capture_output=True, text=True, check=True).stdout


def is_locked(path):
    """Tell whether this process holds a lock on a file. Only another process can find that out."""
    program = """
import fcntl, sys
try:
    fcntl.lockf(open(sys.argv[1], "r+b"), fcntl.LOCK_EX | fcntl.LOCK_NB)
except OSError:
    print("locked")
"""
    return bool(in_another_process(program, path))


@pytest.fixture
def wal_connection(tmp_path):
    (tmp_path / "data").mkdir()
    with closing(sqlite3.connect(tmp_path / "data" / "shop.db")) as connection:
        connection.execute("pragma journal_mode = wal")
        people(400).to_pandas().to_sql("people", connection, index=False)
        yield connection


def test_no_committed_sqlite_row_is_lost(wal_connection, run, tmp_path):
    path = tmp_path / "data" / "shop.db"
    result = run(path, query=QUERY, where="n >= 5", **QUICK)
    assert len(result.model().predict(people(3).to_pandas())) == 3
    columns = "select y = 'yes' as y, n / 100.0 as a, 0.1 + n / 200.0 as b from people"
    mcpbench.compare(path, query=columns, target="y", predictions=["a", "b"])
    assert is_locked(path) and is_locked(f"{path}-shm")

    # A process that takes itself for the last user of the file removes the log when it closes.
    count = "import sqlite3, sys; c = sqlite3.connect(sys.argv[1]); print(*c.execute('select count(*) from people'))"
    assert in_another_process(f"{count}; c.close()", path) == "(400,)\n"
    with wal_connection:
        wal_connection.execute("insert into people values (0.5, 1, 'Oslo', 'no')")
    assert in_another_process(count, path) == "(401,)\n"


def test_a_database_that_is_taken_for_a_table_keeps_its_locks(wal_connection, tmp_path):
    path = tmp_path / "data" / "shop.db"
    write(path.with_name("people.parquet"), people())
    (link := tmp_path / "link.csv").symlink_to(path)
    for given in (path, path.as_uri(), path.parent, f"{path}*", f"{path}-shm", tmp_path / "data" / "*-wal", link):
        with pytest.raises(InputError, match="is a SQLite database"):
            prepare(given, {"target": "y"})
    for given in (path, link, f"{path}-shm"):
        with pytest.raises(InputError, match="is a SQLite database"):
            mcpbench.analyze(given)
    assert prepare(tmp_path / "data" / "*.parquet", {"target": "y"}).source.rows == 200
    assert is_locked(path) and is_locked(f"{path}-shm")


@pytest.mark.slow
def test_a_duckdb_file_that_is_open_for_writing_gives_its_committed_rows(tmp_path):
    with duckdb.connect(path := tmp_path / "shop.duckdb") as connection:
        connection.from_arrow(people(300)).create("people")
        connection.execute("checkpoint; insert into people from people limit 100")  # these rows are only in the log
        connection.execute("begin; insert into people from people limit 7")
        assert len(fetched(path, "select * from shop.people")) == 400
        assert is_locked(path)
        connection.execute("commit")
    assert len(fetched(path, QUERY)) == 407


def test_a_duckdb_file_that_changes_while_it_is_copied_is_copied_again(tmp_path, monkeypatch):
    copy_file = duckdb_file.shutil.copyfile
    with duckdb.connect(path := tmp_path / "shop.duckdb") as connection:
        connection.from_arrow(people(300)).create("people")

        def copy_then_checkpoint(source, destination):
            copy_file(source, destination)
            connection.execute("checkpoint")  # moves the rows from the log to the file that was just copied

        monkeypatch.setattr(duckdb_file.shutil, "copyfile", copy_then_checkpoint)
        copy = duckdb_file._copy(str(path), str(tmp_path / "copy"))
    with duckdb.connect(copy) as copied:
        assert copied.sql("select count(*) from people").fetchall() == [(300,)]
