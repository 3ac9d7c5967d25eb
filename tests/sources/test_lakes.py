"""Delta and Iceberg tables give their live rows, on one snapshot."""

import gzip
import json
import shutil
import sys
from datetime import date
from pathlib import Path

import deltalake
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from pyiceberg.manifest import DataFileContent
from pyiceberg.types import DoubleType

from mcpbench.commands.run.job import prepare
from mcpbench.errors import InputError
from mcpbench.sources import parquet
from mcpbench.sources.readers import open_source
from tests.sources.test_source import opened, refusal
from tests.sources.test_where import kept
from tests.support.cutting import assert_same, blocks_of, counts_of, people, write
from tests.support.lakes import add_delete_file, delete_by_vector, delta_actions, delta_commit, iceberg_table


def numbered(rows=400):
    return people(rows).set_column(1, "n", [np.arange(rows)])


def test_delta_after_a_delete_is_its_live_rows(tmp_path):
    days = [date(2024, 1, 1 + row // 100) for row in range(400)]
    table = numbered().append_column("day", [days]).append_column("shop", [["a b/50%"] * 200 + [None] * 200])
    deltalake.write_deltalake(path := tmp_path / "my table", table, partition_by=["day", "shop"])
    deltalake.DeltaTable(path).delete("n >= 390")
    assert_same(blocks_of(path), blocks_of(write(tmp_path / "copy.parquet", table[:390])))
    source = opened(path.as_uri(), where="day = '2024-01-02' and n < 150")
    assert kept(source, tmp_path / "w") == (list(range(100, 150)),) * 2
    assert [piece.ruled_out for piece in source.table.pieces] == [True, False, True, True]
    assert "data.csv" in refusal(path, csv={"delimiter": ";"})
    with pytest.raises(InputError, match="inside the data folder"):
        source.check_out(str(path / "runs"))


def test_delta_deletion_vectors_are_applied(tmp_path, monkeypatch):
    monkeypatch.setattr(parquet, "SPAN_ROWS", 100)
    table, path = numbered().append_column("shop", [["a b/50%"] * 400]), tmp_path / "my table"
    groups = deltalake.WriterProperties(max_row_group_size=50)
    vectors = {"delta.enableDeletionVectors": "true"}
    deltalake.write_deltalake(path, table, partition_by=["shop"], configuration=vectors, writer_properties=groups)
    deleted = [0, 7, *range(100, 200), 333]
    delete_by_vector(path, delta_actions(path, "add")[0], deleted)
    live = sorted(set(range(400)) - set(deleted))
    assert sorted(pa.table(deltalake.DeltaTable(path).scan())["n"].to_pylist()) == live
    assert_same(blocks_of(path), blocks_of(write(tmp_path / "copy.parquet", table.take(live))))
    assert kept(opened(path, where="n in (1, 7, 334)"), tmp_path / "w") == ([0, live.index(334)], [1, 334])


def test_delta_columns_are_those_of_the_snapshot(tmp_path):
    deltalake.write_deltalake(path := tmp_path / "t", numbered(), configuration={"delta.columnMapping.mode": "name"})
    metadata = delta_actions(path, "metaData")[0]
    schema = json.loads(metadata["schemaString"])
    x, n, _, y = schema["fields"]
    schema["fields"] = [x | {"name": "n"}, n | {"name": "x"}, y]  # two names swapped, and a column dropped
    delta_commit(path, {"metaData": metadata | {"schemaString": json.dumps(schema)}})
    copy = numbered().drop_columns("city").rename_columns(["n", "x", "y"])
    assert_same(blocks_of(path), blocks_of(write(tmp_path / "copy.parquet", copy)))

    features = {"readerFeatures": ["timeTravel9"], "writerFeatures": ["timeTravel9"]}
    delta_commit(path, {"protocol": {"minReaderVersion": 3, "minWriterVersion": 7, **features}})
    assert "Cannot read the Delta table" in refusal(path) and "timeTravel9" in refusal(path)


def test_a_run_resumes_on_its_snapshot(run, tmp_path):
    deltalake.write_deltalake(path := tmp_path / "t", people(400))
    settings = {
        "target": "y",
        "algorithms": ["naive_bayes", "gini"],
        "feature_tests": False,
        "blocks": 3,
        "curves": False,
        "final": False,
    }
    first = run(path, **settings)
    assert json.loads(Path(first.out, "run.json").read_text())["data"]["snapshot"]["id"] == 0
    default_folder = prepare(path, settings).out.url

    deltalake.write_deltalake(path, people(500, seed=1), mode="overwrite")
    assert first.model().predict(people(5).to_pandas()).shape == (5,)
    shutil.rmtree(Path(first.out, "work", "data"))
    Path(first.out, "summary.json").unlink()  # only an unfinished run resumes on its snapshot
    second = run(path, **settings)
    assert second.summary["means"] == first.summary["means"]
    codes = [[warning["code"] for warning in result.summary["warnings"]] for result in (first, second)]
    assert "earlier_data" not in codes[0] and "earlier_data" in codes[1]
    assert prepare(path, settings).source.rows == 500 and prepare(path, settings).out.url != default_folder

    deltalake.DeltaTable(path).vacuum(0, dry_run=False, enforce_retention_duration=False)
    Path(first.out, "summary.json").unlink()
    with pytest.raises(InputError, match=r"Delta snapshot 0 of .* is gone"):
        run(path, **settings)
    shutil.rmtree(path)
    deltalake.write_deltalake(path, people(400))
    with pytest.raises(InputError, match="holds another experiment"):
        run(path, **settings)


@pytest.mark.slow
def test_iceberg_follows_deletes_and_changes_of_schema(tmp_path):
    rows = numbered()
    table = iceberg_table(tmp_path / "lake", rows.schema)
    assert "has no rows" in refusal(table.metadata_location)
    table.append(rows[:250])
    table.append(rows[250:])
    first = opened(table.metadata_location)
    table.delete("n >= 390")
    with table.update_schema() as change:
        change.rename_column("city", "town").delete_column("x")
    with table.update_schema() as change:
        change.add_column("x", DoubleType())  # another column, though the files have its name
    copy = write(tmp_path / "copy.parquet", rows[:390].drop_columns("x").rename_columns({"city": "town"}))
    path = Path(table.metadata_location.removeprefix("file://"))
    assert_same(blocks_of(path), blocks_of(copy))
    assert prepare(path, {"target": "y"}).title == "people"

    resumed = open_source(opened(path).data, first.fingerprint)
    assert resumed.fingerprint == first.fingerprint and [notice.code for notice in resumed.notices] == ["earlier_data"]
    assert (resumed.rows, list(resumed.table.kinds)) == (400, rows.column_names)

    assert f"never committed, is {path}." in refusal(path.parents[1])
    (path.parent / "version-hint.text").write_text(path.name.removesuffix(".metadata.json") + "\n")
    assert opened(path.parents[1]).fingerprint == opened(path).fingerprint


@pytest.mark.slow
def test_iceberg_versions_that_were_committed_after_the_hint_are_read(tmp_path):
    table = iceberg_table(tmp_path / "lake", numbered().schema)
    folder = Path(table.location().removeprefix("file://"))
    for name in ("v1", "v2", "v3.gz", "v5"):
        table.append(numbered(100))
        content = Path(table.metadata_location.removeprefix("file://")).read_bytes()
        (folder / "metadata" / f"{name}.metadata.json").write_bytes(gzip.compress(content) if "gz" in name else content)
    for hint in ("1", "v2.metadata.json", "3"):
        (folder / "metadata" / "version-hint.text").write_text(hint)
        assert opened(folder).rows == 300
    assert opened(folder / "metadata" / "v1.metadata.json").rows == 100


def test_iceberg_position_deletes_are_applied_and_equality_deletes_refused(tmp_path):
    table = iceberg_table(tmp_path / "lake", numbered().schema)
    table.append(numbered())
    (task,) = table.scan().plan_files()
    add_delete_file(table, {"file_path": [task.file.file_path] * 2 + ["other"], "pos": [3, 399, 5]})
    live = table.scan().to_arrow()["n"].to_pylist()
    assert len(live) == 398 and kept(opened(table.metadata_location), tmp_path / "w") == (list(range(398)), live)
    add_delete_file(table, {"n": [9]}, DataFileContent.EQUALITY_DELETES)
    assert "equality deletes" in refusal(table.metadata_location)


def test_iceberg_partitions_are_ruled_out(tmp_path):
    rows = numbered().append_column("day", [[date(2024, 1, 1 + row // 100) for row in range(400)]])
    table = iceberg_table(tmp_path / "lake", rows.schema)
    with table.update_spec() as change:
        change.add_identity("day")
    table.append(rows)
    path, where = Path(table.metadata_location.removeprefix("file://")), "day >= '2024-01-02'"
    assert [piece.ruled_out for piece in opened(path, where=where).table.pieces] == [True, False, False, False]
    assert counts_of(path, where=where).rows == len(rows.filter(pc.field("day") >= date(2024, 1, 2)))
    assert_same(blocks_of(path), blocks_of(write(tmp_path / "copy.parquet", rows)))


def test_a_missing_library_names_its_extra(tmp_path, monkeypatch):
    deltalake.write_deltalake(tmp_path / "t", people())
    monkeypatch.setitem(sys.modules, "deltalake", None)
    assert "pip install 'mcpbench[delta]'" in refusal(tmp_path / "t")
