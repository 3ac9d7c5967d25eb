"""A file as users have it gives the result of its clean twin, or a message that names the cause."""

from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from mcpbench.errors import InputError
from mcpbench.partition.plan.layout import Design
from mcpbench.sources.checks import target as target_checks
from tests.support.cutting import (
    assert_same,
    blocks_of,
    counts_of,
    each,
    every_block,
    in_parts,
    messages,
    people,
    with_column,
    write,
    write_parts,
)

FEW_BLOCKS = Design("blocked", 2, 2, 60, 40)
MOMENT = datetime(2024, 3, 1, 12, 0, 0, 123000)
SECONDS = MOMENT.replace(tzinfo=UTC).timestamp()


def twin(tmp_path, table, **data):
    return blocks_of(write(tmp_path / "twin.parquet", table), **data)


def repeated(array):
    return pa.concat_arrays([array] * (200 // len(array)))


@pytest.mark.parametrize(
    ("stored", "clean"),
    [
        (pa.array([Decimal("1.10"), Decimal("-99999.99")], pa.decimal128(9, 2)), [1.1, -99999.99]),
        (pa.array([Decimal("0.3"), None], pa.decimal256(60, 30)), [0.3, None]),
        (pa.array(np.array([0.5, np.nan], np.float16)), [0.5, None]),
        (pa.array([2**63, None], pa.uint64()), [2.0**63, None]),
        (pa.array([True, False, None, True]), [1.0, 0.0, None, 1.0]),
        (pa.array([MOMENT, None], pa.timestamp("ms")), [SECONDS, None]),
        (pa.array([MOMENT, None], pa.timestamp("ns", "Asia/Tokyo")), [SECONDS, None]),
        (pa.array([date(1969, 12, 31), None]), [-86_400.0, None]),
        (pa.array([date(1970, 1, 3), None], pa.date64()), [172_800.0, None]),
        (pa.array([time(1, 0, 1), None], pa.time32("s")), [3601.0, None]),
        (pa.array([timedelta(milliseconds=-1500), None]), [-1.5, None]),
        (pa.array([7, None]).dictionary_encode(), [7.0, None]),
        (pa.array(["é".encode(), None]), ["é", None]),
        (pa.array([b"ab", b"cd"], pa.binary(2)), ["ab", "cd"]),
        (pa.array(["a", None], pa.large_string()), ["a", None]),
        (pa.array(["a", None], pa.string_view()), ["a", None]),
        (pa.array(["{}", None], pa.json_()), ["{}", None]),
        (pa.DictionaryArray.from_arrays(pa.array([2, 0], pa.int8()), ["b", "unused", "a"]), ["a", "b"]),
    ],
    ids=lambda value: str(getattr(value, "type", "")),
)
def test_a_stored_type_reads_as_its_plain_twin(tmp_path, stored, clean):
    path = write(tmp_path / "t.parquet", with_column(people(), "v", repeated(stored)))
    plain = with_column(people(), "v", repeated(pa.array(clean)))
    assert_same(blocks_of(path, FEW_BLOCKS), twin(tmp_path, plain, design=FEW_BLOCKS))


def test_int96_dates_past_2262_do_not_wrap(tmp_path):
    late = datetime(9999, 12, 31, tzinfo=UTC)
    table = with_column(people(), "v", repeated(pa.array([late])))
    path = write(tmp_path / "t.parquet", table, use_deprecated_int96_timestamps=True, store_schema=False)
    assert set(blocks_of(path).stored.load([0]).X["v"]) == {late.timestamp()}


def test_files_that_differ_in_types_dictionaries_and_columns(tmp_path):
    first, second, third, fourth = in_parts(people(), 4)
    parts = [
        with_column(first, "n", first["n"].combine_chunks().cast(pa.int8())).drop_columns(["x"]).select([0, 2, 1]),
        with_column(second, "city", second["city"].combine_chunks().dictionary_encode()),
        people().slice(0, 0),
        with_column(with_column(third, "city", pa.nulls(50, pa.float64())), "n", third["n"].to_numpy() + 0.5),
        with_column(with_column(fourth, "x", pa.nulls(50)), "city", fourth["city"].combine_chunks().cast(pa.binary())),
    ]
    folder = write_parts(tmp_path / "t", parts)
    for name in ("_SUCCESS", ".part-0.parquet.crc", "_common_metadata", "README.md", "_temporary/0/part-9.parquet"):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("not data")
    (folder / "part-7.parquet").touch()
    frame = people().to_pandas().astype({"n": float})
    frame.loc[:49, "x"] = frame.loc[150:, "x"] = np.nan
    frame.loc[100:149, "city"] = None
    frame.loc[100:149, "n"] += 0.5
    expected = twin(tmp_path, pa.Table.from_pandas(frame[["n", "city", "x", "y"]]))
    assert_same(blocks_of(folder), expected)


def test_a_column_of_numbers_here_and_text_there_is_refused_until_declared(tmp_path):
    first, second = in_parts(people(), 2)
    folder = write_parts(tmp_path / "t", [first, with_column(second, "n", second["n"].to_numpy().astype(str))])
    with pytest.raises(InputError, match=r"'n' is integer in .*part-0.parquet but text in .*part-1.parquet"):
        counts_of(folder)
    assert_same(blocks_of(folder, categorical=["n"]), twin(tmp_path, people(), categorical=["n"]))
    assert "n" not in counts_of(folder, exclude=["n"]).schema.features


@pytest.mark.parametrize(
    "roles",
    [{}, *(pytest.param({role: "month"}, marks=pytest.mark.slow) for role in ("target", "time", "group"))],
    ids=str,
)
@pytest.mark.parametrize("suffix", ["parquet", pytest.param("csv", marks=pytest.mark.slow)])
def test_hive_folders_are_columns(tmp_path, roles, suffix):
    table = with_column(people(240), "month", np.arange(240) // 20 + 1)
    table = with_column(table, "place", (["a/b c"] * 10 + [None] * 10) * 12)
    for index, part in enumerate(in_parts(table.drop_columns(["month", "place"]), 24)):
        place = "a%2Fb%20c" if index % 2 else "__HIVE_DEFAULT_PARTITION__"
        file = tmp_path / "t" / f"month={index // 2 + 1}" / f"place={place}" / f"0.{suffix}"
        file.parent.mkdir(parents=True)
        pq.write_table(part, file) if suffix == "parquet" else part.to_pandas().to_csv(file, index=False)
    table = with_column(table, "place", ([None] * 10 + ["a/b c"] * 10) * 12)
    assert_same(blocks_of(tmp_path / "t", FEW_BLOCKS, **roles), twin(tmp_path, table, design=FEW_BLOCKS, **roles))


def test_a_column_in_both_the_file_and_its_folder_is_read_from_the_file(tmp_path):
    table = with_column(people(), "zip", ["01234"] * 100 + ["09876"] * 100)
    write(tmp_path / "t" / "zip=01234" / "0.parquet", table[:100])
    write(tmp_path / "t" / "zip=09876" / "0.parquet", table[100:])
    assert_same(blocks_of(tmp_path / "t"), twin(tmp_path, table))


def test_hive_dates_are_times(tmp_path):
    table = with_column(people(), "day", [date(2024, 1, 1 + row // 20) for row in range(200)])
    pq.write_to_dataset(table, tmp_path / "t", partition_cols=["day"], use_threads=False)
    assert_same(blocks_of(tmp_path / "t", time="day"), twin(tmp_path, table, time="day"))


def test_columns_that_cannot_be_features_are_skipped_by_name(tmp_path):
    frame = people().to_pandas().assign(tags=[[1, 2]] * 200, info=[{"a": 1}] * 200, blank=np.nan, image=b"\x89PNG")
    frame.index = pd.MultiIndex.from_arrays([np.arange(200), np.arange(200) // 2], names=[None, "key"])
    frame.to_parquet(tmp_path / "t.parquet")
    message = messages(counts_of(tmp_path / "t.parquet"), "column_skipped")
    assert all(repr(name) in message for name in ("tags", "info", "blank", "image", "__index_level_0__", "key"))
    assert_same(blocks_of(tmp_path / "t.parquet"), twin(tmp_path, people()))
    assert counts_of(tmp_path / "t.parquet", group="key").groups == 100


def test_a_dotted_name_is_not_confused_with_a_nested_field(tmp_path):
    clean = with_column(people(), "a.b", [f"v{row % 3}" for row in range(200)])
    path = write(tmp_path / "t.parquet", with_column(clean, "a", pa.nulls(200, pa.struct({"b": pa.int8()}))))
    assert_same(blocks_of(path), twin(tmp_path, clean))


def test_infinite_features_become_missing_with_a_notice(tmp_path):
    x = people()["x"].to_numpy().copy()
    x[:6] = [np.inf, -np.inf] * 3
    blocks = blocks_of(write(tmp_path / "t.parquet", with_column(people(), "x", x)))
    assert "'x' (6 in the rows used)" in messages(blocks, "values_missing")
    assert_same(blocks, twin(tmp_path, with_column(people(), "x", np.where(np.isinf(x), np.nan, x))))


@pytest.mark.parametrize(
    "target", [[1.0, np.nan, np.inf, None], ["a", None, "", " "], [0.123, np.nan, -np.inf, None]], ids=str
)
def test_rows_without_a_target_are_dropped_and_counted(tmp_path, target):
    others = {1.0: [0.0, 1.0] * 98, "a": ["a", "b"] * 98, 0.123: np.linspace(0, 1, 196).tolist()}[target[0]]
    path = write(tmp_path / "t.parquet", with_column(people(), "y", pa.array(target + others)))
    counts = counts_of(path)
    assert counts.rows == 197 and "3 of 200 rows, whose target 'y'" in messages(counts, "rows_dropped")
    assert {position for rows in every_block(blocks_of(path)) for position in rows.position} == {0, *range(4, 200)}


@pytest.mark.parametrize(
    ("target", "data", "classes", "dtype"),
    [
        (np.arange(200) % 20, {}, [str(label) for label in range(20)], np.int64),
        (np.arange(200) % 21, {}, [], np.float64),
        (np.arange(200) % 21, {"task": "classification"}, [str(label) for label in range(21)], np.int64),
        (np.arange(200) % 21, {"categorical": ["y"]}, [str(label) for label in range(21)], np.int64),
        (np.arange(200) % 3, {"task": "regression"}, [], np.float64),
        (np.arange(200), {"task": "regression"}, [], np.float64),
        (np.arange(200) % 2 * 1.0, {}, ["0", "1"], np.int64),
        (np.arange(200) % 2 + 0.5, {}, ["0.5", "1.5"], object),
        (np.arange(200) % 2 > 0, {}, ["false", "true"], bool),
        ([Decimal("1.00"), Decimal("2.00")] * 100, {}, ["1", "2"], np.int64),
        ([b"b", b"a"] * 100, {}, ["a", "b"], object),
        (pa.array(["b", "a"] * 100, pa.string_view()), {}, ["a", "b"], object),
    ],
)
def test_the_task_and_the_labels_follow_the_target(tmp_path, target, data, classes, dtype):
    blocks = blocks_of(write(tmp_path / "t.parquet", with_column(people(), "y", target)), **data)
    assert blocks.schema.task == ("classification" if classes else "regression")
    assert blocks.schema.task_inferred == (not data)
    assert list(blocks.schema.classes) == classes and each(blocks, "test")[0].y.dtype == dtype


def test_values_outside_an_ordinals_levels_are_named(tmp_path):
    path = write(tmp_path / "t.parquet", with_column(people(), "size", ["S"] * 197 + [None, "m", "XL"]))
    with pytest.raises(InputError, match="'size' holds 'XL', 'm', which its levels"):
        counts_of(path, ordinal={"size": ["S", "M", "L"]})


def test_ordinal_numbers_match_their_levels_in_parquet_and_csv(tmp_path):
    table = with_column(people(), "stars", [1.0, 2.0, None, 10.0] * 50)
    table.to_pandas().to_csv(tmp_path / "t.csv", index=False)
    blocks = twin(tmp_path, table, ordinal={"stars": [1, 2, 10]})
    rows = blocks.stored.load([0])
    assert list(rows.X["stars"].cat.codes) == [[0, 1, -1, 2][position % 4] for position in rows.position]
    assert_same(blocks, blocks_of(tmp_path / "t.csv", ordinal={"stars": [1, 2, 10]}))


@pytest.mark.slow
@pytest.mark.parametrize("reach", [100, target_checks.FULL_READ_ROWS], ids=["by the workers", "by the driver"])
def test_a_long_shuffled_id_is_refused_and_a_near_miss_is_not(tmp_path, monkeypatch, reach):
    monkeypatch.setattr(target_checks, "FULL_READ_ROWS", reach)
    ids = np.random.default_rng(0).permutation(40_000) + 10**12
    with pytest.raises(InputError, match="looks like an id"):
        counts_of(write(tmp_path / "t.parquet", with_column(people(40_000), "y", ids)))
    ids[ids == 10**12 + 5] += 1
    ids[ids == 10**12 + 9] -= 1  # the range and the sum are still those of an id
    assert counts_of(write(tmp_path / "u.parquet", with_column(people(40_000), "y", ids))).schema.task == "regression"


def test_a_corrupt_page_is_named(tmp_path):
    path = write(tmp_path / "t.parquet", people())
    content = bytearray(path.read_bytes())
    content[4:60] = b"\xff" * 56
    path.write_bytes(content)
    with pytest.raises(InputError, match=r"^\S*t.parquet is corrupt[^\n]*$"):
        blocks_of(path)


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (["yes", "no", "NA"], "'NA' was scored as a class"),
        ([f"{n}.5" for n in range(30)], "numbers are stored as text"),
    ],
)
def test_a_text_target_that_may_not_be_classes_is_pointed_out(tmp_path, labels, message):
    table = with_column(people(300), "y", labels * (300 // len(labels)))
    counts = counts_of(write(tmp_path / "t.parquet", table))
    assert [notice.code for notice in counts.notices if message in notice.message] == ["text_read_as"]
    assert counts.rows == 300
