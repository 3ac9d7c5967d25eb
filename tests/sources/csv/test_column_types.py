"""A column's type and values, from the way its cells are typed."""

from datetime import UTC, date, datetime, time

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from mcpbench.errors import InputError
from mcpbench.sources.csv import rows
from tests.sources.csv.test_convert import read

MANY = list(range(100, 160))


def column(folder, cells, delimiter=",", beside="a", **options):
    lines = [("x", "other", "y"), *((f'"{cell}"', f'"{beside}"', "b") for cell in cells)]
    table, notices = read(folder, "".join(delimiter.join(line) + "\n" for line in lines), **options)
    return table["x"].to_pylist(), " ".join(notice.message for notice in notices if "'x'" in notice.message)


def assert_same(actual, expected):
    assert [(type(value), value) for value in actual] == [(type(value), value) for value in expected]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1", "-2", "+3", ""], [1, -2, 3, None]),
        (["1", "2.5", "1e3", ".5", "-inf"], [1.0, 2.5, 1000.0, 0.5, -np.inf]),
        (["1", "NA", "n/a", "NULL", "None", "?", "-", "#DIV/0!", "NaN", r"\N"], [1] + [None] * 9),
        (["9007199254740993", "9223372036854775807"], [9007199254740993, 9223372036854775807]),
        (["1.234", "2.500"], [1.234, 2.5]),
        (["1,234,567", "1 234", "1'234"], [1234567.0, 1234.0, 1234.0]),
        (["TRUE", "false", ""], [True, False, None]),
        (["True", "False", "None"], ["True", "False", "None"]),
        (["None", "Mild", "-", "", "Nan"], ["None", "Mild", "-", None, "Nan"]),
        (["0x10", "0x20"], ["0x10", "0x20"]),
        (["", "NA"], [None, None]),
        (
            ["2024-01-31", "2024/2/3", "4 Mar 2024", "April 5, 2024"],
            [date(2024, m, d) for m, d in enumerate([31, 3, 4, 5], 1)],
        ),
        (["01/02/2024", "31/01/2024"], [date(2024, 2, 1), date(2024, 1, 31)]),
        (["1/2/2024", "1/31/2024"], [date(2024, 1, 2), date(2024, 1, 31)]),
        (["01.02.2024"], [date(2024, 2, 1)]),
        (["2024-01-02T03:04:05.5", "2024-01-02"], [datetime(2024, 1, 2, 3, 4, 5, 500000), datetime(2024, 1, 2)]),
        (
            ["1/31/2024 12:05 AM", "1/31/2024 12:05 PM", "1/31/2024 1:05:00 pm"],
            [datetime(2024, 1, 31, hour, 5) for hour in (0, 12, 13)],
        ),
        (["9:30", "23:59:01", ""], [time(9, 30), time(23, 59, 1), None]),
    ],
)
def test_plain_reading_needs_no_notice(tmp_path, cells, expected):
    actual, message = column(tmp_path, cells)
    assert_same(actual, expected)
    assert message == ""


def test_zones_become_utc(tmp_path):
    cells = [
        "2024-01-02T03:00:00Z",
        "2024-01-02 08:30:00+05:30",
        "2024-01-01 22:00:00.000000001 -0500",
        "2024-01-02 03:00 UTC",
    ]
    assert column(tmp_path, cells)[0] == [datetime(2024, 1, 2, 3, tzinfo=UTC)] * 4


@pytest.mark.parametrize(
    ("cells", "expected", "words"),
    [
        (["01234", "90210", "-"], ["01234", "90210", None], "leading zeros"),
        (["001.10", "250.1"], ["001.10", "250.1"], "leading zeros"),
        (["9223372036854775808", "1"], ["9223372036854775808", "1"], "too long"),
        (["EU", "NA", "APAC"], ["EU", "NA", "APAC"], "'NA' was kept"),
        (["Europe", "NA", ""], ["Europe", "NA", None], "'NA' was kept"),
        (["yes", "NA", "no"], ["yes", None, "no"], "'NA' was read as missing"),
        ([*MANY, "about 3"], [*MANY, None], "1 other value, such as 'about 3', became missing"),
        (MANY + ["unknown"] * 70, MANY + [None] * 70, "70 other values"),
        (["1", "2", "3", "4+"], ["1", "2", "3", "4+"], "'4+' among its numbers"),
        (MANY + [f"A{n}" for n in MANY[:20]], [*map(str, MANY), *(f"A{n}" for n in MANY[:20])], "'A100' among"),
        ([f"{n} kg" for n in MANY], [f"{n} kg" for n in MANY], "units"),
        (["1,234", "12"], [1234, 12], "read as 1234"),
        (["1,5", "2"], [1.5, 2.0], "decimal mark"),
        (["12.5%", "3 %"], [12.5, 3.0], "% sign"),
        (["$1,200.50", "-$3", "($4)"], [1200.5, -3.0, -4.0], "$ sign"),
        (["$(1,200.50)", "$ (3.10)", "$4"], [-1200.5, -3.1, 4.0], "read as -12"),
        (["(12)", "5-", "7"], [-12, -5, 7], "read as -12"),
        (["1/31/99", "02-Mar-24"], [date(1999, 1, 31), date(2024, 3, 2)], "two-digit years were taken to come last"),
        (["2024-01-02"] * 3 + ["soon"], [date(2024, 1, 2)] * 3 + [None], "'soon'"),
    ],
)
def test_doubtful_reading_is_said(tmp_path, cells, expected, words):
    actual, message = column(tmp_path, cells)
    assert_same(actual, expected)
    assert words in message


@pytest.mark.parametrize(
    ("cells", "delimiter", "message"),
    [
        (["1.234", "12"], ";", r"'1.234' in the column 'x'.*data.csv.decimal"),
        (["1,234", "12"], "\t", r"'1,234' in the column 'x'.*data.csv.decimal"),
        (["1.5", "2,5"], ";", "'x' has both '1.5' and '2,5'"),
        (["15%", "0.2"], ",", "'15%' and numbers with no percent sign"),
        (["$1", "€2"], ",", "one unit"),
        (["01/02/2024", "03/04/2024"], ",", "'01/02/2024' in the column 'x' may have the day or the month first"),
        (["31/01/2024", "01/31/2024"], ",", "both '31/01/2024' and '01/31/2024'"),
        (["2024-01-02T03:00Z", "2024-01-02T03:00"], ",", "a zone, or none"),
        (["2024-01-02", "2023-02-29"], ",", "'2023-02-29' in the column 'x' of t.csv is not a real date"),
    ],
)
def test_ambiguity_is_refused_and_categorical_keeps_the_spelling(tmp_path, cells, delimiter, message):
    with pytest.raises(InputError, match=message):
        column(tmp_path, cells, delimiter)
    assert column(tmp_path, cells, delimiter, as_text=["x"]) == (cells, "")


@pytest.mark.parametrize(
    ("form", "looks_like"),
    [
        *((form, "numbers") for form in ("₹{}.50", "USD {}", "R$ {},50", "'{}.5'", "np.float64(0.{})", "{} ₽")),
        *((form, "times") for form in ("01.02.{}", "01JAN20{}", "Jan-{}", "20{}-01", "9:{} AM", "0 days 00:01:{}")),
        ("Mon, 01 Jan 2024 10:00:{} GMT", "times"),
        *((form, None) for form in ("N{}", "E11.{}", "Room {}", "AB-{}", "1.2.{}")),
    ],
)
def test_numbers_and_times_in_a_form_that_is_not_read_are_pointed_out(tmp_path, form, looks_like):
    cells = [form.format(n) for n in range(10, 40)]
    actual, message = column(tmp_path, cells)
    assert actual == cells
    assert f"looks like {looks_like}" in message if looks_like else message == ""


def test_option_or_another_column_settles_a_mark_or_an_order(tmp_path):
    assert column(tmp_path, ["1.234"], ";", decimal=".")[0] == [1.234]
    assert column(tmp_path, ["1.234"], ";", decimal=",")[0] == [1234]
    assert column(tmp_path, ["1.234"], ";", beside="0.5")[0] == [1.234]
    assert column(tmp_path, ["1.234"], ";", beside="0,5")[0] == [1234]
    assert column(tmp_path, ["01/02/2024"], beside="31/01/2024")[0] == [date(2024, 2, 1)]
    with pytest.raises(InputError, match=r"has '1\.5', but data\.csv\.decimal is ','"):
        column(tmp_path, ["1.5"], ";", decimal=",")


def test_na_is_missing_in_a_file_that_uses_it_among_numbers(tmp_path):
    table, _ = read(tmp_path, "region,y\nEU,1\nNA,NA\nAS,2\n")
    assert table["region"].to_pylist() == ["EU", None, "AS"]


def test_labels_are_spelt_as_a_config_spells_them(tmp_path):
    assert column(tmp_path, ["1.0", "20.0", ""], as_text=["x"])[0] == ["1", "20", None]
    assert column(tmp_path, ["True", "False"], as_text=["x"])[0] == ["true", "false"]
    assert column(tmp_path, ["1.0", "1.10", "1.1"], as_text=["x"])[0] == ["1.0", "1.10", "1.1"]


@pytest.mark.parametrize(("last", "kind"), [("2.5", pa.float64()), ("A7", pa.string()), ("007", pa.string())])
def test_type_that_changes_in_the_last_row(tmp_path, monkeypatch, last, kind):
    monkeypatch.setattr(rows, "CHUNK", 5_000)
    table, _ = read(tmp_path, "x,y\n" + "1,a\n2,b\n" * 3_000 + f"{last},a\n")
    assert table["x"].type == kind
    assert str(table["x"][-1].as_py()) == last


@pytest.mark.parametrize(("sep", "decimal"), [(",", "."), (";", "."), (";", ",")])
def test_pandas_csv_equals_its_parquet_twin_bit_for_bit(tmp_path, sep, decimal):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "wide": rng.normal(size=500) * 10.0 ** rng.integers(-300, 300, 500),
            "index": rng.uniform(92, 95, 500).round(3),
            "gaps": np.where(rng.random(500) < 0.2, np.nan, rng.integers(0, 9, 500)),
            "count": rng.integers(-(2**62), 2**62, 500),
            "flag": rng.random(500) < 0.5,
            "when": pd.to_datetime(rng.integers(0, 2**50, 500), unit="us").astype("datetime64[us]"),
            "y": rng.choice(["basic.4y", "unknown", "admin."], 500),
        }
    )
    table, notices = read(tmp_path, frame.to_csv(sep=sep, decimal=decimal, index=False, lineterminator="\r\n"))
    pd.testing.assert_frame_equal(table.to_pandas(), frame, check_exact=True)
    assert notices == []
