"""A table saved as xlsx, JSON Lines, Feather or ORC gives the blocks of its Parquet twin."""

import gzip
import subprocess
import sys
from datetime import datetime

import numpy as np
import openpyxl
import pandas as pd
import pytest

import mcpbench
from mcpbench.config.model import DataConfig
from mcpbench.errors import InputError
from mcpbench.score_tables.read import read_scores
from mcpbench.sources.readers import open_source
from tests.sources.test_addresses import server  # noqa: F401
from tests.sources.test_frames import staged
from tests.support.cutting import Workers, assert_same, blocks_of, counts_of, messages, people

SAVERS = {
    "xlsx": lambda frame, path: frame.to_excel(path, index=False),
    "jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True, date_format="iso"),
    "feather": lambda frame, path: frame.to_feather(path, chunksize=70),
    "orc": lambda frame, path: frame.reset_index(drop=True).to_orc(path),
    "parquet": lambda frame, path: frame.to_parquet(path, index=False),
}
FORMATS = ["xlsx", "jsonl", "feather", "orc"]
MOSTLY_SLOW = ["jsonl", *(pytest.param(kind, marks=pytest.mark.slow) for kind in ("xlsx", "feather", "orc"))]
FRAME = people().to_pandas()
FRAME["when"] = pd.date_range("2024-01-01", periods=200, freq="7h")
FRAME["paid"] = FRAME["n"] > 50
FRAME.loc[::9, ["x", "city"]] = None


def saved(folder, kind, frame=FRAME, name="t"):
    folder.mkdir(parents=True, exist_ok=True)
    SAVERS[kind](frame, path := folder / f"{name}.{kind}")
    return path


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def rows_of(counts):
    return pd.concat(pd.read_parquet(piece.url) for piece in counts.table.pieces).to_dict("list")


@pytest.mark.parametrize("kind", FORMATS)
def test_a_file_gives_the_blocks_of_its_parquet_twin(tmp_path, kind):
    assert counts_of(saved(tmp_path, kind)).notices == []
    assert_same(blocks_of(saved(tmp_path, kind)), blocks_of(saved(tmp_path, "parquet")))


@pytest.mark.parametrize("kind", MOSTLY_SLOW)
def test_a_partitioned_folder_is_filtered_and_converted_once(tmp_path, kind):
    for year, part in ((2023, FRAME[:120]), (2024, FRAME[120:])):
        saved(tmp_path / "table" / f"year={year}", kind, part)
    where = "year = 2024 and n > 10"
    assert counts_of(tmp_path / "table", where=where).rows == (FRAME["n"][120:] > 10).sum()
    counts_of(tmp_path / "table", where=where, workers=(workers := Workers()))
    assert workers.sent == []


@pytest.mark.parametrize("kind", MOSTLY_SLOW)
def test_compare_and_analyze_read_it_too(tmp_path, kind):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"y": rng.normal(size=60)})
    frame = frame.assign(a=frame["y"] + 0.25, b=frame["y"] - 2)
    result = mcpbench.compare(saved(tmp_path, kind, frame), target="y", predictions=["a", "b"], metric="mae")
    assert [result.summary["means"][name] for name in "ab"] == pytest.approx([0.25, 2])
    scores = pd.DataFrame({"fold": [1, 2, 3], "a": [0.5, 0.25, 0.125], "b": [0.75, 0.5, 0.375]})
    assert read_scores(saved(tmp_path, kind, scores, "scores")).values.tolist() == scores[["a", "b"]].T.values.tolist()


@pytest.mark.parametrize("kind", FORMATS)
def test_a_damaged_file_is_named(tmp_path, kind):
    path = saved(tmp_path, kind)
    path.write_bytes(path.read_bytes()[:-40])
    with pytest.raises(InputError, match=rf"t\.{kind} is (damaged|corrupt|not a JSON record)"):
        counts_of(path)


@pytest.mark.parametrize("kind", ["xlsx", "feather", "orc"])
def test_a_wrong_column_is_refused_before_any_worker_starts(tmp_path, kind):
    with pytest.raises(InputError, match=r"data\.target names 'citi'.*'city'"):
        open_source(DataConfig(path=str(saved(tmp_path, kind)), target="citi"))


@pytest.mark.parametrize("kind", FORMATS)
def test_an_option_that_would_do_nothing_and_a_mix_of_formats_are_refused(tmp_path, kind):
    with pytest.raises(InputError, match=r"data\.csv\.delimiter has no effect"):
        counts_of(saved(tmp_path / "table", kind), csv={"delimiter": ";"})
    saved(tmp_path / "table", "parquet")
    with pytest.raises(InputError, match="holds both"):
        counts_of(tmp_path / "table")


@pytest.mark.slow
def test_opening_them_needs_no_pandas(tmp_path):
    code = (
        "import sys; from mcpbench.sources.readers import DataConfig, open_source; "
        "[open_source(DataConfig(path=path, target='y')) for path in sys.argv[1:]]; sys.exit('pandas' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code, *(saved(tmp_path, kind) for kind in FORMATS)]).returncode == 0


def test_feather_keeps_the_order_of_categories_and_skips_lists(tmp_path):
    size = pd.Categorical(["low", "high"] * 100, ["low", "high"], ordered=True)
    counts = counts_of(saved(tmp_path, "feather", FRAME.assign(size=size, tags=[["a"]] * 200)))
    assert counts.schema.levels == {"size": ("low", "high")}
    assert "'tags': lists" in messages(counts, "column_skipped")


def test_the_types_of_json_lines_suit_every_line(tmp_path):
    lines = [
        '{"y": "a", "x": 1, "late": null, "code": "2024-01-31", "at": "2024-01-31T12:00:00+02:00", "more": {}}',
        "",
        '{"x": 2.5, "y": "é", "late": "here", "code": "B7", "at": "2024-01-31T12:00:00.5Z", "new": 3, "more": [1]}',
    ]
    path = tmp_path / "t.jsonl.gz"
    path.write_bytes(gzip.compress("\r\n".join(lines).encode("utf-16")))
    counts = counts_of(path)
    rows = rows_of(counts)
    assert rows["x"] == [1, 2.5] and rows["code"] == ["2024-01-31", "B7"] and rows["y"] == ["a", "é"]
    assert rows["at"] == [pd.Timestamp("2024-01-31 10:00Z"), pd.Timestamp("2024-01-31 12:00:00.5Z")]
    assert (rows["late"][1], rows["new"][1]) == ("here", 3)
    assert "'more': lists" in messages(counts, "column_skipped")


def test_text_in_json_lines_is_read_as_in_a_csv_file(tmp_path):
    typed = FRAME.assign(
        x=FRAME["x"].astype(object).fillna("n/a"),
        n=FRAME["n"].astype(str),
        city=FRAME["city"].str.normalize("NFD") + " ",
        when=FRAME["when"].dt.strftime("%d.%m.%Y %H:%M"),
    )
    assert_same(blocks_of(saved(tmp_path, "jsonl", typed)), blocks_of(saved(tmp_path, "parquet")))


@pytest.mark.parametrize("line", ['{"x": 2, "y": "b"},', '[{"x": 2, "y": "b"}]', "// a comment"])
def test_a_line_that_is_no_record_is_named(tmp_path, line):
    (path := tmp_path / "t.jsonl").write_text(f'{{"x": 1, "y": "a"}}\n\n{line}\n')
    with pytest.raises(InputError, match=r"^Line 3 of t\.jsonl is not a JSON record"):
        counts_of(path)


def test_a_workbook_as_people_keep_it_gives_its_table(tmp_path):
    rows = [
        ["Sales"],
        [],
        [None, "shop", "rate", "typed", "day", "y"],
        [None, "007", 1.234, "1,5", datetime(2024, 2, 1), "yes"],
        [None, "010", 2.125, "2,25", datetime(2024, 2, 3, 9, 30), "no", None, "checked"],
        [None, "011", "#N/A", "3", datetime(2024, 2, 5), "no"],
        [None, "Total", 3.359],
    ]
    notes = [["column", "meaning"], ["y", "whether it sold"]]
    counts = counts_of(workbook(tmp_path / "t.xlsx", about=[["Read me"]], notes=notes, sales=rows))
    actual = rows_of(counts)
    assert actual["shop"] == ["007", "010", "011"] and actual["typed"] == [1.5, 2.25, 3]
    assert actual["rate"] == pytest.approx([1.234, 2.125, np.nan], nan_ok=True)
    assert actual["day"] == [row[4] for row in rows[3:6]]
    assert "In t.xlsx, the sheet 'sales' was read, and not 'notes'" in messages(counts, "text_read_as")
    assert "t.xlsx" in messages(counts, "rows_dropped")


def test_a_decimal_option_settles_typed_text_and_leaves_real_numbers_alone(tmp_path):
    path = workbook(tmp_path / "t.xlsx", data=[["x", "y"], ["1,234", "a"], [2.125, "b"], [3, "a"]])
    assert rows_of(counts_of(path, csv={"decimal": ","}))["x"] == [1.234, 2.125, 3]


def test_a_late_note_beside_a_sheet_is_left_out(tmp_path):
    rows = [["x", "y"], *([number / 2, "ab"[number % 2]] for number in range(150)), [1, "a", None, "checked"]]
    counts = counts_of(workbook(tmp_path / "t.xlsx", data=rows))
    assert counts.rows == 151 and "no name" in messages(counts, "column_skipped")


@pytest.mark.slow
@pytest.mark.parametrize("kind", FORMATS)
def test_a_file_on_a_web_server_is_read(tmp_path, server, kind):  # noqa: F811
    expected = blocks_of(saved(tmp_path, kind))
    for how in ("ranges", "whole"):
        assert_same(staged(f"{server}/{how}/t.{kind}", tmp_path)[1], expected)
