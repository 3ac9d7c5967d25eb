"""`data.where` and `data.include` give what a copy of just those rows and columns would."""

from datetime import UTC, date, datetime

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from mcpbench.config.load import parse
from mcpbench.errors import InputError
from mcpbench.sources import parquet
from mcpbench.sources.scan import scan
from mcpbench.storage.folder import Folder
from tests.sources.test_source import opened, refusal
from tests.support.cutting import (
    Workers,
    blocks_of,
    counts_of,
    every_block,
    in_parts,
    people,
    with_column,
    write,
    write_parts,
)


def kept(source, work, column="n"):
    """The positions of the rows that a source keeps, and one column of theirs."""
    table, _ = source.read(Folder(str(work)), Workers())
    batches = list(scan(table.pieces, [column], 64))
    positions = [int(row) for batch in batches for row in batch.positions]
    return positions, [value for batch in batches for value in batch.column(column).to_pylist()]


@pytest.mark.parametrize(
    "form", ["parts", *(pytest.param(form, marks=pytest.mark.slow) for form in ("file", "csv", "hive"))]
)
def test_a_filtered_table_is_cut_as_its_copy_and_keeps_its_positions(tmp_path, monkeypatch, form):
    monkeypatch.setattr(parquet, "SPAN_ROWS", 170)
    table = people(900).sort_by("city").append_column("spare", [np.arange(900) % 7])
    path = tmp_path / ("t.csv" if form == "csv" else "t")
    if form == "csv":
        table.to_pandas().to_csv(path, index=False)
    elif form == "hive":
        pq.write_to_dataset(table, path, ["city"], use_threads=False)
    else:
        write_parts(path, in_parts(table, 1 if form == "file" else 7), row_group_size=50)
    frame = table.to_pandas().query("city != 'Oslo' and (n >= 30 or spare == 2)")
    asked = {"where": "city <> 'Oslo' and (n >= 30 or spare = 2)", "include": ["x", "city"]}
    copy = write(tmp_path / "copy.parquet", pa.Table.from_pandas(frame[["x", "city", "y"]], preserve_index=False))
    filtered, copied = blocks_of(path, **asked), blocks_of(copy)
    for actual, expected in zip(every_block(filtered), every_block(copied), strict=True):
        assert actual.X.equals(expected.X) and list(actual.y) == list(expected.y)
        assert list(actual.row) == list(frame.index[expected.row])
    assert kept(opened(path, **asked), tmp_path / "w") == (list(frame.index), list(frame.n))
    again = Workers()
    blocks_of(path, workers=again, **asked)
    assert not again.sent


TYPED = pa.table(
    {
        "n": [0, 1, 2, 3],
        "N": [3, 2, 1, 0],
        "two words": pa.array(["it's", "B", None, "b%"]).dictionary_encode(),
        "f": [0.5, np.nan, None, 7.0],
        "single": pa.array([0.1, 0.2, 0.3, 0.4], pa.float32()),
        "on": [True, False, None, True],
        "day": [date(2023, 12, 31), date(2024, 1, 1), None, date(2024, 6, 1)],
        "at": pa.array([datetime(2024, 1, 1, hour, tzinfo=UTC) for hour in range(4)], pa.timestamp("ns", "Asia/Tokyo")),
        "code": pa.array(["1", "02", "10", "x"], pa.string_view()),
        "items": [[1]] * 4,
        "y": list("abab"),
    }
)


@pytest.mark.parametrize(
    ("where", "rows"),
    [
        ("n > N", [2, 3]),
        ("\"two words\" = 'it''s' -- a comment", [0]),
        ("lower(\"two words\") like 'b%'", [1, 3]),
        ("f > 0.1", [0, 3]),
        ("not f > 1", [0]),
        ("f is null", [1, 2]),
        ("single = 0.1", [0]),
        ('"on"', [0, 3]),
        ("day >= '2024-01-01' and month(day) < 6", [1]),
        ("day between date '2023-01-01' and date '2023-12-01' + interval 30 day", [0]),
        ("\"at\" >= '2024-01-01 02:00'", [2, 3]),
        ("n not in (1, 2) and n / 2 > 1.4", [3]),
        ("code >= 2", [1, 2]),
        ("1 = 1", [0, 1, 2, 3]),
    ],
)
def test_conditions_mean_what_they_do_in_sql(tmp_path, where, rows):
    source = opened(write(tmp_path / "t.parquet", TYPED), where=where, categorical=["code"])
    assert kept(source, tmp_path / "w") == (rows, rows)


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("dya > '2024-01-01'", "data.where names 'dya', but the table has no such column. Did you mean 'day'?"),
        ('code = "NO"', "Text values take single quotes"),
        ("n >", "not one SQL condition"),
        ("", "not one SQL condition"),
        ("n = 1; select 2", "not one SQL condition"),
        ("n = 1) or (n = 2", "not one SQL condition"),
        ("n = 1 order by n", "not one SQL condition"),
        ("n in (select 1)", "cannot use"),
        ("n > avg(n)", "cannot use AVG(n)"),
        ("random() < 0.5", "cannot use RANDOM()"),
        ("day < current_date", "cannot use CURRENT_DATE"),
        ("(n > 1) & (f > 1)", "cannot use"),
        ("code = 5", "compares 'code', which holds text, with a number"),
        ("n > 'many'", "does not suit the table"),
        ("day > '2024-13-01'", "does not suit the table"),
        ("day > 2024", "does not suit the table"),
        ("n + 1", "true or false"),
        ("code", "true or false"),
        ("items = 1", "holds lists or records"),
    ],
)
def test_a_mistake_is_named_before_any_work(tmp_path, where, message):
    assert message in refusal(write(tmp_path / "t.parquet", TYPED), where=where)


def test_faults_that_only_the_rows_show(tmp_path):
    path = write(tmp_path / "t.parquet", people())
    with pytest.raises(InputError, match=r"No row of .* meets data\.where"):
        counts_of(path, where="n > 1000")
    with pytest.raises(InputError, match="fails on some row") as caught:
        counts_of(path, where="cast(city as int) > 1")
    assert not {"Oslo", "Lima", "Zürich"} & set(str(caught.value).replace("'", " ").split())
    many = with_column(people(3000), "y", [f"class-{row % 2 if row >= 2000 else row}" for row in range(3000)])
    assert counts_of(write(path, many.append_column("row", [np.arange(3000)])), where="row >= 2000").rows == 1000


def test_partitions_that_are_ruled_out_are_never_read(tmp_path):
    for part in range(3):
        file = write(tmp_path / "t" / f"part={part}" / "0.parquet", people(300, part))
        if part != 1:
            content = file.read_bytes()
            file.write_bytes(bytes(2000) + content[2000:])  # only its footer is sound
    source = opened(tmp_path / "t", where="n >= 0 and part = 1")
    assert source.fingerprint["files"] == 1 and not source.has_changed()
    assert kept(source, tmp_path / "w")[0] == list(range(300, 600))
    write(tmp_path / "t" / "part=0" / "0.parquet", people(10))
    assert opened(tmp_path / "t", where="n >= 0 and part = 1").fingerprint != source.fingerprint
    assert "No row of" in refusal(tmp_path / "t", where="part > 7")


def test_columns_that_are_not_included_cannot_stop_a_run(tmp_path):
    path = write_parts(tmp_path / "t", [with_column(people(), "odd", odd) for odd in (np.ones(200), ["a"] * 200)])
    counts = counts_of(path, include=["city", "x"], group="n")
    assert list(counts.schema.features) == ["x", "city"] and not counts.notices
    people().to_pandas().assign(day="01/02/2024").to_csv(tmp_path / "t.csv", index=False)
    assert list(counts_of(tmp_path / "t.csv", include="x").schema.features) == ["x"]
    assert "data.include names 'X'" in refusal(tmp_path / "t.csv", include=["X"])
    for include in (["x", "y"], []):
        with pytest.raises(InputError, match="include"):
            parse({"data": {"path": "t", "target": "y", "include": include}})


@pytest.mark.parametrize(
    "spellings", [("New York", "New\xa0York"), pytest.param(("Jos\u00e9", "Jose\u0301"), marks=pytest.mark.slow)]
)
def test_a_constant_matches_text_files_however_its_spaces_and_accents_are_stored(tmp_path, spellings):
    for index, name in enumerate((*spellings, "Oslo")):
        (folder := tmp_path / "table" / f"place={name}").mkdir(parents=True)
        (folder / "part.csv").write_text(f"n,city,y\n{index},{name},a\n{index},{name},b\n", encoding="utf-8")
    conditions = [f"{column} = '{name}'" for column in ("city", "place") for name in spellings]
    for where in (*conditions, f"city like '%{spellings[1][2:]}'", "city = place and city <> 'Oslo'"):
        assert sorted(kept(opened(tmp_path / "table", where=where), tmp_path / "work")[1]) == [0, 0, 1, 1], where
