"""A finished run is never passed off as the answer about a query or a lake table that has since changed."""

import sqlite3
from contextlib import closing

import deltalake
import pyarrow as pa
import pytest
from pyiceberg.catalog.sql import SqlCatalog

from mcpbench.commands.run.job import prepare
from mcpbench.errors import InputError
from mcpbench.run_folder.store import run_folder
from tests.support.tables import config, results, table


def sqlite(folder, frame):
    with closing(sqlite3.connect(folder / "t.db")) as connection:
        frame.to_sql("t", connection, index=False, if_exists="replace")
    return {"path": str(folder / "t.db"), "query": "select * from t"}


def delta(folder, frame):
    deltalake.write_deltalake(folder / "delta", frame, mode="overwrite")
    return {"path": str(folder / "delta")}


def iceberg(folder, frame):
    rows = pa.Table.from_pandas(frame, preserve_index=False)
    catalog = SqlCatalog("test", uri=f"sqlite:///{folder}/catalog.db", warehouse=f"file://{folder}")
    catalog.create_namespace_if_not_exists("shop")
    (stored := catalog.create_table_if_not_exists("shop.t", rows.schema)).overwrite(rows)
    return {"path": stored.metadata_location}


def settings(data):
    return config("", feature_tests=False) | {"data": data | {"target": "y"}}


@pytest.mark.filterwarnings("ignore:Delete operation")
@pytest.mark.parametrize("write", [sqlite, delta, iceberg])
def test_a_finished_run_refuses_changed_rows_and_an_unfinished_one_resumes(run, tmp_path, write):
    request = settings(write(tmp_path, table()))
    first = run(request)
    folder = run_folder(first.out)
    stored = folder.record()["data"]
    source = prepare(request, {}, out=first.out).source
    assert (source.fingerprint, source.notices) == (stored, ())

    changed = table()
    changed.loc[[0, 1], "noise"] = changed.loc[[1, 0], "noise"].to_numpy()  # each column keeps its values
    request = settings(write(tmp_path, changed))
    with pytest.raises(InputError, match="the data's content"):
        run(request)
    assert folder.summary() == first.summary

    folder.folder.remove("summary.json")
    source = prepare(request, {}, out=first.out).source
    assert (source.fingerprint, [notice.code for notice in source.notices]) == (stored, ["earlier_data"])


def test_a_query_whose_rows_come_in_another_order_gives_the_same_results(run, tmp_path):
    first = run(settings(sqlite(tmp_path, table())))
    second = run(settings(sqlite(tmp_path, table()[::-1])))
    assert results(second.tables) == results(first.tables)
    assert second.summary["warnings"] == first.summary["warnings"]
