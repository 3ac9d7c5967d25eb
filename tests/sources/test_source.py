"""What the driver finds, and refuses, before a cluster starts."""

import gzip
import os
import shutil
import subprocess
import sys
from datetime import date

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from mcpbench import limits
from mcpbench.config.model import DataConfig
from mcpbench.errors import InputError
from mcpbench.sources.checks import target as target_checks
from mcpbench.sources.locations import files
from mcpbench.sources.readers import open_source
from tests.support.cutting import counts_of, in_parts, people, with_column, write, write_parts


def opened(path, **data):
    return open_source(DataConfig(**{"path": str(path), "target": "y", **data}))


def refusal(path, **data):
    with pytest.raises(InputError) as caught:
        opened(path, **data)
    assert "\n" not in str(caught.value) and str(caught.value).endswith((".", "?"))
    return str(caught.value)


def test_a_file_a_folder_and_a_glob(tmp_path):
    folder = write_parts(tmp_path / "t", in_parts(people(240), 12))
    names = [f"part-{index}.parquet" for index in range(12)]
    for path in (
        folder,
        f"{folder}/",
        folder / "*.parquet",
        tmp_path / "**" / "part-*",
        tmp_path / "t*",
        folder.as_uri(),
    ):
        source = opened(path)
        assert [file.url.rpartition("/")[2] for file in source.files] == names and source.rows == 240
    assert opened(folder / names[3]).rows == 20
    assert opened(write(tmp_path / "odd [1] name", people())).rows == 200


def test_links_to_files_and_folders_are_followed(tmp_path):
    real = write_parts(tmp_path / "real", in_parts(people(), 2))
    (tmp_path / "t").mkdir()
    (tmp_path / "t" / "a.parquet").symlink_to(real / "part-0.parquet")
    (tmp_path / "t" / "b").symlink_to(real)
    assert opened(tmp_path / "t").rows == 300
    assert opened(tmp_path / "t" / "a.parquet").rows == 100


@pytest.mark.parametrize("hashed", [files.HASHED_BYTES, 0])
def test_the_fingerprint_follows_the_content_and_not_the_place(tmp_path, monkeypatch, hashed):
    monkeypatch.setattr(files, "HASHED_BYTES", hashed)
    file = write(tmp_path / "a" / "k=1" / "t.parquet", people())
    first = opened(tmp_path / "a").fingerprint
    assert (first["files"], first["bytes"]) == (1, file.stat().st_size)
    shutil.move(tmp_path / "a", tmp_path / "b")
    assert opened(tmp_path / "b").fingerprint == first
    shutil.move(tmp_path / "b" / "k=1", tmp_path / "b" / "k=2")
    second = opened(tmp_path / "b").fingerprint
    assert second != first
    os.utime(tmp_path / "b" / "k=2" / "t.parquet", (0, 1))
    assert (opened(tmp_path / "b").fingerprint == second) == bool(hashed)
    write(tmp_path / "b" / "k=2" / "t.parquet", people()[::-1])
    assert opened(tmp_path / "b").fingerprint != second


def test_opening_loads_no_heavy_library(tmp_path):
    write(tmp_path / "hive" / "y=a" / "0.parquet", with_column(people().drop_columns("y"), "raw", [b"x"] * 200))
    write(tmp_path / "hive" / "y=b" / "0.parquet", people().drop_columns("y"))
    write_parts(tmp_path / "gap", [people().drop_columns("y"), people()])
    people().to_pandas().to_csv(tmp_path / "t.csv", index=False)
    script = (
        "import sys\n"
        "from mcpbench.config.model import DataConfig\n"
        "from mcpbench.sources.readers import open_source\n"
        "for path in sys.argv[1:]: open_source(DataConfig(path=path, target='y'))\n"
        "print(sorted({'pandas', 'scipy', 'sklearn', 'numba'} & set(sys.modules)))"
    )
    paths = [str(tmp_path / name) for name in ("hive", "gap", "t.csv")]
    assert subprocess.check_output([sys.executable, "-c", script, *paths], text=True) == "[]\n"


def test_missing_and_empty_data(tmp_path):
    write(tmp_path / "sales.parquet", people())
    assert "does not exist. Did you mean 'sales.parquet'?" in refusal(tmp_path / "sale.parquet")
    assert "No file matches" in refusal(tmp_path / "*.pq")
    assert "Cannot open nosuch://x" in refusal("nosuch://x")
    (tmp_path / "folder").mkdir()
    assert "holds no data files" in refusal(tmp_path / "folder")
    (tmp_path / "zero.parquet").touch()
    assert "is empty" in refusal(tmp_path / "zero.parquet")
    assert "has no rows" in refusal(write(tmp_path / "none.parquet", people()[:0]))


@pytest.mark.parametrize(
    "damage",
    [
        lambda content: content[: len(content) // 2],
        lambda content: content[-40:],
        lambda content: content[:-300] + b"\xff" * 292 + content[-8:],
        lambda content: b"PAR1",
    ],
)
def test_a_corrupt_file_among_good_ones_is_named(tmp_path, damage):
    file = write_parts(tmp_path / "t", in_parts(people(), 3)) / "part-1.parquet"
    file.write_bytes(damage(file.read_bytes()))
    message = refusal(tmp_path / "t")
    assert message.startswith(str(file)) and "corrupt" in message


def test_folders_that_would_be_misread(tmp_path):
    folder = write_parts(tmp_path / "t", [people()])
    (folder / "copy.csv").write_text("x,y\n1,a\n")
    assert "choose some with a glob" in refusal(folder)
    (folder / "_delta_log").mkdir()
    (folder / "_delta_log" / "0.json").write_text("{}")
    assert "Cannot read the Delta table" in refusal(folder)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({"target": "Y "}, "data.target names 'Y ', but the table has no such column. Did you mean 'y'?"),
        ({"group": "City"}, "Did you mean 'city'?"),
        ({"exclude": ["q"]}, "data.exclude names 'q', but the table has no such column. Its columns are 'x', 'n'"),
        ({"ordinal": {"cty": ["a", "b"]}}, "data.ordinal names 'cty'"),
        ({"exclude": ["x", "n", "city"]}, "no feature columns"),
        ({"task": "regression"}, "holds text, but data.task is regression"),
    ],
)
def test_a_config_that_does_not_suit_the_table(tmp_path, data, message):
    assert message in refusal(write(tmp_path / "t.parquet", people()), **data)


@pytest.mark.parametrize("suffix", ["parquet", "csv"])
@pytest.mark.parametrize(
    ("target", "message"),
    [
        (["a"] * 199 + [None], "only one value, 'a'"),
        ([7] * 200, "only one value, '7'"),
        ([None] * 200, "has no values"),
        ([f"user-{row}" for row in range(200)], "looks like an id"),
        ([f"user-{row}" for row in range(30_000)], "looks like an id"),
        (np.random.default_rng(0).permutation(200) + 1, "consecutive whole numbers"),
        (np.arange(30_000), "consecutive whole numbers"),
        ([f"{row * 3:06d}" for row in range(200)], "looks like an id"),
        ([f"2024-{row:04d}-1" for row in range(200)], "looks like an id"),
        ([date(2024, 1, 1 + row % 28) for row in range(200)], "dates or times"),
        ([f"class-{row % 1001}" for row in range(5000)], "more classes than the limit of 1,000"),
    ],
    ids=lambda value: value if isinstance(value, str) else f"{len(value)} like {value[1]}",
)
def test_a_target_that_cannot_be_predicted(tmp_path, suffix, target, message):
    table = with_column(people(len(target)), "y", target)
    path = tmp_path / f"t.{suffix}"
    write(path, table) if suffix == "parquet" else table.to_pandas().to_csv(path, index=False)
    assert message in refusal(path)


@pytest.mark.parametrize(
    ("target", "message"),
    [(pa.nulls(200), "no values"), ([np.nan] * 200, "no values"), ([[1]] * 200, "lists"), ([date.max] * 200, "dates")],
)
def test_a_target_of_the_wrong_type(tmp_path, target, message):
    assert message in refusal(write(tmp_path / "t.parquet", with_column(people(), "y", target)))


def test_a_sorted_target_is_not_taken_for_one_class(tmp_path):
    table = with_column(people(30_000), "y", np.arange(30_000) > 29_990)
    assert opened(write_parts(tmp_path / "t", in_parts(table, 25))).rows == 30_000
    table.to_pandas().to_csv(tmp_path / "t.csv", index=False)
    assert opened(tmp_path / "t.csv").rows is None


@pytest.mark.parametrize("value", ["a", *(pytest.param(value, marks=pytest.mark.slow) for value in (7, 0.5, True))])
def test_footers_show_one_class_in_a_table_too_large_to_read(tmp_path, monkeypatch, value):
    monkeypatch.setattr(target_checks, "FULL_READ_ROWS", 100)
    table = with_column(people(30_000), "y", [value] * 28_000 + [None] * 2000)
    assert "only one value" in refusal(write_parts(tmp_path / "t", in_parts(table, 25)))


@pytest.mark.parametrize("statistics", [True, False])
@pytest.mark.parametrize(
    "target", [["b"] * 29_998 + ["a", "b"], ["b"] * 29_998 + ["", "a"], [1.0] * 29_998 + [2, np.inf]]
)
def test_a_second_class_at_the_end_of_such_a_table_is_not_missed(tmp_path, monkeypatch, target, statistics):
    monkeypatch.setattr(target_checks, "FULL_READ_ROWS", 100)
    table = with_column(people(30_000), "y", target)
    pq.write_table(table, tmp_path / "t.parquet", row_group_size=5000, write_statistics=statistics)
    assert opened(tmp_path / "t.parquet").rows == 30_000


def test_one_class_over_several_text_files(tmp_path):
    for part, label in enumerate("aab"):
        people().to_pandas().assign(y=label).to_csv(tmp_path / f"{part}.csv", index=False)
    assert "only one value, 'a'" in refusal(tmp_path / "[01].csv")
    assert len(opened(tmp_path).files) == 3


def test_a_long_shuffled_counter_is_an_id_but_distinct_prices_are_not(tmp_path):
    counter = np.random.default_rng(0).permutation(40_000) + 500
    assert "looks like an id" in refusal(write(tmp_path / "t.parquet", with_column(people(40_000), "y", counter)))
    assert opened(write(tmp_path / "t.parquet", with_column(people(40_000), "y", counter * 3))).rows == 40_000


def test_numbers_named_as_an_id_are_not_taken_for_a_quantity(tmp_path):
    shops = np.arange(200) % 30 * 7
    path = write(tmp_path / "t.parquet", people(200).append_column("shop_id", [shops]).append_column("paid", [shops]))
    assert "looks like an id" in refusal(path, target="shop_id")
    assert opened(path, target="shop_id", task="classification").rows == opened(path, target="paid").rows == 200


@pytest.mark.parametrize("name", ["t.xls", "t.avro", "t.pkl"])
def test_another_format_is_named_and_not_called_corrupt(tmp_path, name):
    (tmp_path / name).write_bytes(b"something else altogether")
    assert "Save it as Parquet or CSV" in refusal(tmp_path / name)


@pytest.mark.slow
def test_too_many_or_repeated_columns(tmp_path):
    wide = pa.table({f"x{index}": pa.nulls(1) for index in range(limits.COLUMNS + 1)})
    assert "10,001 columns, which is over the limit" in refusal(write(tmp_path / "wide.parquet", wide))
    repeated = people().rename_columns(["x", "x", "city", "y"])
    assert "more than one column named 'x'" in refusal(write(tmp_path / "t.parquet", repeated))


@pytest.mark.parametrize("suffix", ["parquet", "csv"])
def test_a_column_respelled_between_files_is_not_split_in_two(tmp_path, suffix):
    (folder := tmp_path / "t").mkdir()
    for index, table in enumerate([people(), people().rename_columns({"city": "City"})]):
        path = folder / f"{index}.{suffix}"
        write(path, table) if suffix == "parquet" else table.to_pandas().to_csv(path, index=False)
    with pytest.raises(InputError, match="'city' in some files and 'City' in others"):
        counts_of(folder)
    assert list(counts_of(folder, exclude=["city", "City"]).schema.features) == ["x", "n"]
    both = write_parts(tmp_path / "both", [people(), with_column(people(), "X", np.ones(200))])
    assert {"x", "X"} <= set(counts_of(both).schema.features)


def test_empty_text_parts_are_passed_over(tmp_path):
    (folder := tmp_path / "t").mkdir()
    (folder / "part-0.csv.gz").write_bytes(gzip.compress(b""))
    (folder / "part-2.csv").write_text("\n")
    assert "is empty" in refusal(folder)
    people().to_pandas().to_csv(folder / "part-1.csv.gz", index=False)
    assert counts_of(folder).rows == 200


def test_text_under_another_name_is_told_how_to_be_read(tmp_path):
    people().to_pandas().to_csv(tmp_path / "adult.test", index=False)
    assert "end its name in .csv" in refusal(tmp_path / "adult.test")


def test_group_ids_with_letters_among_numbers_keep_their_rows(tmp_path):
    invoices = [f"C{row}" if row % 50 == 0 else str(5000 + row // 2) for row in range(200)]
    with_column(people(), "invoice", invoices).to_pandas().to_csv(tmp_path / "t.csv", index=False)
    counts = counts_of(tmp_path / "t.csv", group="invoice")
    assert (counts.rows, counts.groups, counts.notices) == (200, len(set(invoices)), [])
