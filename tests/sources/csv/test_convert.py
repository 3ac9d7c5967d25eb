"""However a table is saved, it gives its clean twin's rows or a message that names the cause."""

import bz2
import csv as standard_csv
import gzip
import io
import lzma
import pickle
import subprocess
import sys
import zipfile

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from mcpbench import limits
from mcpbench.config.model import CsvConfig
from mcpbench.errors import InputError
from mcpbench.sources.csv import rows as csv_rows
from mcpbench.sources.csv.convert import convert
from mcpbench.sources.csv.rows import detect_dialect, is_text
from mcpbench.storage.folder import Folder

CLEAN = "city,size,price,y\nZürich,3,12.5,yes\nOslo,4,1250.75,no\nOslo,5,-0.25,no\nRome,6,8.0,yes\n"
ROWS = {
    "city": ["Zürich", "Oslo", "Oslo", "Rome"],
    "size": [3, 4, 5, 6],
    "price": [12.5, 1250.75, -0.25, 8.0],
    "y": ["yes", "no", "no", "yes"],
}
HEADER, BODY = CLEAN.split("\n", 1)


def in_turn(units):
    return [pickle.loads(pickle.dumps(unit))() for unit in units]


def read(folder, content, name="t.csv", wanted=("y",), as_text=(), **options):
    path = folder / name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    dialect = detect_dialect(str(path), CsvConfig(**options), wanted)
    out = Folder(str(folder / f"out{len(list(folder.iterdir()))}"))
    urls, notices = convert([(str(path), dialect)], as_text, out, in_turn)
    return pq.read_table(urls[0]), notices


def each_line(text, change):
    return "".join(change(line) + "\n" for line in text.splitlines())


def zipped(*names):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name in names:
            archive.writestr(name, CLEAN)
    return buffer.getvalue()


SAME = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "thousands points": CLEAN.replace(",", ";").replace(".", ",").replace("1250", "1.250"),
    "thousands spaces": CLEAN.replace(",", ";").replace(".", ",").replace("1250", "1\u202f250"),
    "thousands commas": CLEAN.replace("1250.75", '"1,250.75"'),
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last newline": CLEAN.rstrip(),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "utf-16 with no mark": CLEAN.encode("utf-16-le"),
    "windows": CLEAN.encode("cp1252"),
    "separate accent": CLEAN.replace("ü", "u\u0308"),
    "blank rows": "\n" + CLEAN.replace("no\n", "no\n\n   \n,,,\n"),
    "padding": CLEAN.replace(",", " , "),
    "padded quotes": each_line(CLEAN, lambda line: ", ".join(f'"{cell}"' for cell in line.split(","))),
    "trailing delimiter": each_line(CLEAN, lambda line: line + ","),
    "trailing delimiter below the header": HEADER + "\n" + each_line(BODY, lambda line: line + ","),
    "trailing delimiter in the header": f"{HEADER},\n{BODY}",
    "header as a comment": "# " + CLEAN,
    "minus sign": CLEAN.replace("-", "−"),
}
NOTICED = {
    "title": ("Sales, by city\n\n" + CLEAN, "text_read_as", "line 1 was skipped"),
    "padded title": ("Sales,,,\nTarget,y,,\n,,,\n" + CLEAN, "text_read_as", "lines 1, 2 were skipped"),
    "comments": ("# a, b, c, d\n# source\n" + CLEAN, "text_read_as", "lines 1, 2 were skipped"),
    "group names": ("Place,,Sale,\n" + CLEAN, "text_read_as", "line 1 was skipped"),
    "units": (f"{HEADER}\n,rooms,EUR,\n{BODY}", "text_read_as", "line 2 was skipped"),
    "totals": (CLEAN + "Total,18,1271,\n", "rows_dropped", "totals"),
    "totals and means": (CLEAN + "Total,18,1271,\nAverage,6,423.7,\n", "rows_dropped", "totals"),
    "totals with a colon": (CLEAN + "TOTAL:,18,1271,\n", "rows_dropped", "totals"),
    "joined files": (CLEAN.replace("Rome", HEADER + "\nRome"), "rows_dropped", "repeat the header"),
    "comment among rows": (CLEAN.replace("Rome", "# checked\nRome"), "rows_dropped", "comment"),
    "row index": (f",{HEADER}\n" + each_line(BODY, lambda line: "7," + line), "column_skipped", "no name"),
}
REFUSED = {
    "empty": ("", "t.csv is empty"),
    "short row": (CLEAN + "Bern,1,2\n", "Line 6 of t.csv has 3 values, but the table has 4"),
    "long row": (CLEAN.replace("Rome", "Rome, Italy"), "Line 5 of t.csv has 5 values"),
    "open quote": (CLEAN.replace("1250.75,no", '1250.75,"no'), "Line 3 of t.csv opens a quote"),
    "open quote on the last line": (CLEAN + 'Bern,1,2,"no\n', "Line 6 of t.csv opens a quote"),
    "two stray quotes": (CLEAN.replace("Oslo", '"Oslo'), "Line 3 of t.csv opens a quote"),
    "ditto marks": (CLEAN.replace("Oslo", '"'), "Line 3 of t.csv opens a quote"),
    "repeated name": (CLEAN.replace("size", "city"), "more than one column named 'city'"),
    "no header": (BODY, "no header.*'3'.*4 columns in data.csv.columns"),
    "no header over words": ("a,b\na,c\nd,b\n", "no header"),
    "one column": ("y\n1\n2\n", "one column"),
    "spaces": (CLEAN.replace(",", " "), "set data.csv.delimiter"),
    "json lines": ('{"x":1,"y":"a"}\n{"x":2,"y":"b"}\n', "holds JSON"),
    "binary": (b"PAR1\x15\x04" + bytes(range(256)), "not utf-8 text"),
    "too wide": (",".join(f"c{i}" for i in range(limits.COLUMNS + 1)), "over the limit"),
}


@pytest.mark.parametrize("form", SAME)
def test_saved_form_gives_the_clean_table(tmp_path, form):
    table, notices = read(tmp_path, SAME[form])
    assert table.equals(pa.table(ROWS))
    assert notices == []


@pytest.mark.parametrize("form", NOTICED)
def test_what_is_left_out_or_assumed_is_said(tmp_path, form):
    content, code, words = NOTICED[form]
    table, [notice] = read(tmp_path, content)
    assert table.equals(pa.table(ROWS))
    assert notice.code == code
    assert words in notice.message


@pytest.mark.parametrize("form", REFUSED)
def test_broken_file_is_refused_by_cause(tmp_path, form):
    content, message = REFUSED[form]
    with pytest.raises(InputError, match=message):
        read(tmp_path, content)


PACKED = {
    "gz": gzip.compress(CLEAN.encode()),
    "bz2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
    "zip": zipped("t.csv", "__MACOSX/._t.csv"),
    "zst": pa.compress(CLEAN.encode(), "zstd", asbytes=True),
    "lz4": pa.compress(CLEAN.encode(), "lz4", asbytes=True),
}


@pytest.mark.parametrize("kind", PACKED)
def test_compressed_file_is_read_and_its_damage_is_named(tmp_path, kind):
    assert read(tmp_path, PACKED[kind], f"t.csv.{kind}")[0].to_pydict() == ROWS
    for damaged in (PACKED[kind][:-12], CLEAN):
        with pytest.raises(InputError, match="cut short or is not"):
            read(tmp_path, damaged, f"t.csv.{kind}")


def test_archive_of_several_files_is_refused(tmp_path):
    with pytest.raises(InputError, match="holds 2 files"):
        read(tmp_path, zipped("a.csv", "b.csv"), "t.zip")


def test_text_files_are_known_by_name():
    assert all(map(is_text, ["a.csv", "s3://b/A.TSV", "a.csv.gz", "adult.test.gz"]))
    assert not any(map(is_text, ["a.parquet", "a.parquet.gz", "a.csv/part-0", "a.gz.parquet"]))


def test_options_settle_the_file(tmp_path):
    content = BODY.replace(",", ":").replace("Rome", "Рим").replace("ü", "u").encode("cp1251")
    table, notices = read(tmp_path, content, delimiter=":", encoding="cp1251", columns=list(ROWS))
    assert table.to_pydict() == ROWS | {"city": ["Zurich", "Oslo", "Oslo", "Рим"]}
    assert notices == []
    with pytest.raises(InputError, match=r"data\.csv\.encoding 'base64' is unknown"):
        read(tmp_path, CLEAN, encoding="base64")
    with pytest.raises(InputError, match=r"has 2 names, but the rows of t\.csv have 4"):
        read(tmp_path, BODY, columns=["a", "y"])


@pytest.mark.parametrize("header", [HEADER, "a,a,b,c"])
def test_given_names_replace_a_header(tmp_path, header):
    assert read(tmp_path, f"{header}\n{BODY}", columns=list(ROWS))[0].to_pydict() == ROWS


def test_adult_as_published(tmp_path):
    content = "|1x3 Cross validator\n25, Private, 226802, <=50K.\n18, ?, 103497, <=50K.\n44, Private, 160323, >50K.\n\n"
    table, _ = read(tmp_path, content, columns=["age", "work", "weight", "y"])
    assert table["age"].to_pylist() == [25, 18, 44]
    assert table["work"].to_pylist() == ["Private", None, "Private"]


def test_header_is_not_confused_with_rows_that_hold_its_names(tmp_path):
    table, _ = read(tmp_path, ",a,b,y\nr1,n,n,y\nr2,y,n,n\nr3,n,y,y\n")
    assert table["y"].to_pylist() == ["y", "n", "y"]
    assert read(tmp_path, "2019,2020,y\n1,2,a\n3,4,b\n")[0].column_names == ["2019", "2020", "y"]
    assert read(tmp_path, "Report, 2024\nx,y\n1,a\n2,b\n")[0].to_pydict() == {"x": [1, 2], "y": ["a", "b"]}


def test_total_as_an_ordinary_label_is_kept(tmp_path, monkeypatch):
    monkeypatch.setattr(csv_rows, "CHUNK", 4)
    assert len(read(tmp_path, "loss,y\ntotal,1\npartial,0\npartial,0\ntotal,1\n")[0]) == 4


def test_faults_past_the_sample_are_found(tmp_path, monkeypatch):
    monkeypatch.setattr(csv_rows, "CHUNK", 50_000)
    start = "name,y\n" + "a long and plain name,1\n" * 9_000
    with pytest.raises(InputError, match=r"Line 9,004 of t\.csv has 3 values"):
        read(tmp_path, start + '"two\nlines",1\nb,0,0\n')
    with pytest.raises(InputError, match=r"Line 9,002 of t\.csv opens a quote"):
        read(tmp_path, start + 'b,"0\nc,1\n')


@pytest.mark.parametrize("seed", [0, 1, 2, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(3, 12))])
def test_any_quoted_text_survives_any_chunk_size(tmp_path, monkeypatch, seed):
    rng = np.random.default_rng(seed)
    monkeypatch.setattr(csv_rows, "CHUNK", int(rng.integers(1, 300)))
    pieces = ["a", "é", " ", ",", ";", "\t", '"', "\n", "|", "#"]
    rows = [[f"x{''.join(rng.choice(pieces, rng.integers(4)))}x" for _ in range(3)] for _ in range(40)]
    text = io.StringIO()
    standard_csv.writer(text, delimiter=",;\t"[seed % 3]).writerows([["a", "b", "y"], *rows])
    assert [list(row.values()) for row in read(tmp_path, text.getvalue())[0].to_pylist()] == rows


def test_types_suit_all_files_and_work_is_resumed():
    source, out = Folder("memory://text-in"), Folder("memory://text-out")
    source.write("a.csv", b"x,code,y\n1,1,a\n2,2,b\n")
    source.write("b.csv", b"y;x;code\nb;2,5;007\n")
    files = [(url, detect_dialect(url, CsvConfig(), ["y"])) for url in map(source.address, ["a.csv", "b.csv"])]
    ran = []

    def converted():
        ran.clear()
        urls, _ = convert(files, [], out, lambda units: ran.extend(units) or in_turn(units))
        names = [url.rpartition("/")[2] for url in urls]
        return names, [pq.read_table(out.open(name), columns=["x", "code"]).to_pydict() for name in names]

    try:
        names, tables = converted()
        assert tables == [{"x": [1.0, 2.0], "code": ["1", "2"]}, {"x": [2.5], "code": ["007"]}]
        assert len(ran) == 4
        assert converted() == (names, tables)
        assert ran == []
        out.write(names[1], out.read(names[1])[:50])
        assert converted() == (names, tables)
        assert len(ran) == 1
    finally:
        source.remove()
        out.remove()


def test_ignored_column_cannot_stop_the_run(tmp_path):
    path = tmp_path / "t.csv"
    path.write_text("day,y\n01/02/2024,a\n03/04/2024,b\n")
    files = [(str(path), detect_dialect(str(path), CsvConfig(), ["y"]))]
    urls, notices = convert(files, [], Folder(str(tmp_path / "out")), in_turn, ignored=["day"])
    assert pq.read_table(urls[0])["day"].to_pylist() == ["01/02/2024", "03/04/2024"]
    assert notices == []


@pytest.mark.slow
def test_sample_stays_on_the_driver_which_needs_no_pandas(tmp_path):
    path = tmp_path / "t.csv"
    path.write_text(CLEAN.replace("Rome", "?"), encoding="utf-8")
    dialect = detect_dialect(str(path), CsvConfig(), ["y"])
    assert dialect.complete
    assert dialect.sample["city"] == ["Zürich", "Oslo", "Oslo", None]
    assert b"Oslo" not in pickle.dumps(dialect)
    assert "Oslo" not in repr(dialect)
    code = (
        "import sys; from mcpbench.sources.csv.rows import CsvConfig, detect_dialect; "
        "detect_dialect(sys.argv[1], CsvConfig(), ['y']); sys.exit('pandas' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code, str(path)]).returncode == 0


@pytest.mark.parametrize(("name", "wanted"), [("# of cities", ["y"]), ("# cities", ["# cities"])])
def test_a_first_name_that_starts_with_a_number_sign_is_kept(tmp_path, name, wanted):
    table, _ = read(tmp_path, CLEAN.replace("city", name), wanted=wanted)
    assert table.equals(pa.table(ROWS).rename_columns({"city": name}))


def test_files_joined_with_their_byte_order_marks_give_no_header_row(tmp_path):
    table, notices = read(tmp_path, f"\ufeff{CLEAN}" * 2)
    assert table.to_pydict() == {name: values * 2 for name, values in ROWS.items()}
    assert [notice.code for notice in notices] == ["rows_dropped"]
