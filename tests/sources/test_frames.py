"""Tables in memory: every pandas dtype keeps its meaning, and other frames give what Parquet would."""

import gc
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from mcpbench.commands.run.job import prepare
from mcpbench.errors import InputError
from mcpbench.partition.cut import Cutter
from mcpbench.storage.folder import Folder
from mcpbench.table.counts import count_table
from tests.support.cutting import SMALL, Workers, assert_same, blocks_of, counts_of, messages, people, write


def staged(given, folder, **settings):
    """Count and cut a table as a run does."""
    work = Folder(str(folder / f"run-{len(list(folder.iterdir()))}" / "work"))
    job = prepare(given, {"target": "y", **settings}).staged(work)
    counts = count_table(job.source, job.config.data, 0, work, Workers())
    return counts, Cutter(counts, 0, work, Workers()).blocks(SMALL)


def test_other_frames_and_streams_give_the_blocks_of_the_file(tmp_path):
    table = people().append_column("day", [[date(2024, 1, 1 + row % 28) for row in range(200)]])
    expected = blocks_of(write(tmp_path / "t.parquet", table))
    frame = pl.from_arrow(table)
    stream = pa.RecordBatchReader.from_batches(table.schema, table.to_batches(30))
    for given in (table, table.to_pandas(), frame, frame.cast({"city": pl.Categorical}), stream):
        assert_same(staged(given, tmp_path)[1], expected)
    assert_same(staged(frame, tmp_path, where="n > 2")[1], blocks_of(tmp_path / "t.parquet", where="n > 2"))
    levels = ("Zürich", "Lima", "Oslo")
    assert staged(frame.cast({"city": pl.Enum(levels)}), tmp_path)[0].schema.levels == {"city": levels}


def test_every_pandas_dtype_keeps_its_meaning(tmp_path):
    months = pd.period_range("2024-01", periods=4, freq="M")
    seconds = [month.timestamp() for month in months.to_timestamp()]
    bins = pd.cut(pd.Series([1, 5, 50, None]), [0, 2, 10, 100])
    cases = {  # four values, and what an estimator must get for them
        "codes": (pd.Categorical([10, 2, 2, None]), "nominal", ["10", "2", "2", None]),
        "ranks": (pd.Categorical([3, 1, 2, 1], [3, 2, 1], ordered=True), "ordinal", ["3", "1", "2", "1"]),
        "sizes": (pd.Categorical(list("SMLS"), list("SML"), ordered=True), "ordinal", list("SMLS")),
        "bins": (bins, "ordinal", ["(0, 2]", "(2, 10]", "(10, 100]", None]),
        "intervals": (
            pd.arrays.IntervalArray.from_breaks([0, 2, 10, 20, 30]),
            "ordinal",
            ["(0, 2]", "(2, 10]", "(10, 20]", "(20, 30]"],
        ),
        "mixed category": (pd.Categorical([1, "1", "a", None]), "nominal", ["1", "1", "a", None]),
        "children": ([0, 1.0, "3+", np.nan], "nominal", ["0", "1", "3+", None]),
        "huge": ([2**70, 2**70 + 1, 1, 1], "nominal", [str(2**70), str(2**70 + 1), "1", "1"]),
        "amounts": ([Decimal("1.5"), 2.5, 3, None], "numeric", [1.5, 2.5, 3, None]),
        "days": ([date(1970, 1, 2), datetime(1970, 1, 1, 1), None, None], "numeric", [86400, 3600, None, None]),
        "months": (months, "numeric", seconds),
        "zoned": (months.to_timestamp().tz_localize("UTC").tz_convert("Asia/Tokyo"), "numeric", seconds),
        "waits": (pd.to_timedelta([1, 2, 3, None], "min"), "numeric", [60, 120, 180, None]),
        "sparse": (pd.arrays.SparseArray([0, 0, 2.5, 0], fill_value=0), "numeric", [0, 0, 2.5, 0]),
        "nullable": (pd.array([1, 2, None, 4], "Int8"), "numeric", [1, 2, None, 4]),
        "switch": (pd.array([True, False, None, True], "boolean"), "numeric", [1, 0, None, 1]),
        "half": (np.array([0.5, 1, 2, np.nan], np.float16), "numeric", [0.5, 1, 2, None]),
        "arrow": (pd.array(["a", "b", None, "a"], pd.ArrowDtype(pa.string())), "nominal", ["a", "b", None, "a"]),
    }
    columns = {
        name: pd.Series(given, dtype=object if isinstance(given, list) else None)
        for name, (given, _, _) in cases.items()
    }
    frame = pd.DataFrame(columns | {"complex": [1j] * 4, "ragged": [[1], "a", {"b": 2}, None], "y": list("aabb")})
    frame = frame.iloc[np.arange(200) % 4]
    before = frame.dtypes.copy()
    counts, blocks = staged(frame, tmp_path)
    assert counts.schema.features == {name: role for name, (_, role, _) in cases.items()}
    assert counts.schema.levels["ranks"] == ("3", "2", "1") and counts.schema.levels["sizes"] == tuple("SML")
    assert counts.schema.levels["bins"] == ("(0, 2]", "(2, 10]", "(10, 100]")
    assert "'complex', 'ragged'" in messages(counts, "column_skipped") and frame.dtypes.equals(before)
    rows = blocks.stored.load(range(4))
    for name, (_, _, expected) in cases.items():
        actual = [None if pd.isna(value) else value for value in rows.X[name]]
        assert actual == [expected[row % 4] for row in rows.position], name


def test_a_category_of_codes_is_labels_as_the_target_and_in_a_file(tmp_path):
    frame = people(600).to_pandas().assign(y=np.arange(600) % 25).astype({"n": "category", "y": "category"})
    frame.to_parquet(tmp_path / "t.parquet")
    for schema in (staged(frame, tmp_path)[0].schema, counts_of(tmp_path / "t.parquet").schema):
        assert (schema.task, schema.label_type, schema.features["n"]) == ("classification", "integer", "nominal")
        assert "n" in schema.declared
    assert counts_of(tmp_path / "t.parquet", task="regression").schema.task == "regression"


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (pl.LazyFrame({"y": [1]}), r"not a LazyFrame\. Call its collect"),
        ([1, 2], "not a list"),
        (pd.Series([1, 2]), "The Series cannot be read as a table"),
        (pl.DataFrame(schema={"x": pl.Int8, "y": pl.Int8}), "DataFrame has no rows"),
    ],
)
def test_what_is_no_table_is_named(given, message):
    with pytest.raises(InputError, match=message):
        prepare(given, {"target": "y"})


def test_the_temporary_copy_goes_with_the_job():
    job = prepare(people(), {"target": "y"})
    copy = Path(job.source.copy.data.path)
    assert copy.exists() and job.source.fingerprint == prepare(people(), {"target": "y"}).source.fingerprint
    del job
    gc.collect()
    assert not copy.parent.exists()


def test_dates_among_numbers_are_labels_and_an_unused_column_stops_nothing(tmp_path):
    frame = people(600).to_pandas().assign(mixed=[datetime(2024, 1, 1), 0, 45000] * 200, odd=[{}] * 600)
    _, blocks = staged(frame, tmp_path, include=["mixed"])
    assert set(blocks.stored.load([0]).X["mixed"]) == {"2024-01-01 00:00:00", "0", "45000"}


def test_types_that_arrow_or_parquet_lacks_are_converted_or_skipped(tmp_path):
    wide = pl.Series([2**100, 2**100 + 1] * 100, dtype=pl.Int128)
    frame = pl.from_arrow(people()).with_columns(
        pl.col("n").cast(pl.Int128),
        code=wide,
        codes=wide.reshape((200, 1)),
        thing=pl.Series([object()] * 200, dtype=pl.Object),
    )
    expected = blocks_of(write(tmp_path / "t.parquet", people()))
    assert_same(staged(frame, tmp_path, exclude=["code"])[1], expected)
    counts, blocks = staged(frame, tmp_path)
    assert set(blocks.stored.load([0]).X["code"]) == {str(2**100), str(2**100 + 1)}
    assert "Left out 'codes', 'thing'" in messages(counts, "column_skipped")

    union = pa.UnionArray.from_sparse(pa.array([0] * 200, pa.int8()), [pa.array(range(200))])
    table = people().append_column("either", union).append_column("wait", [[pa.MonthDayNano([1, 0, 0])] * 200])
    for given in (table, table.to_reader()):
        counts, blocks = staged(given, tmp_path)
        assert_same(blocks, expected)
        assert "Left out 'either', 'wait'" in messages(counts, "column_skipped")
