"""A file's encoding is told from its first 16 MB, and a later byte that does not fit is refused in one line."""

import gzip

import pytest

from mcpbench.errors import InputError
from mcpbench.score_tables.read import read_scores
from mcpbench.sources.csv.stream import ENCODING_BYTES, detect_encoding, open_text
from tests.support.cutting import counts_of, messages

TEXT = "BMI,y\n21,café\n22,thé\n23,café\n"
ROW = "x" * 1000 + ",tea\n"


def ascii_then(last_row, size):
    return ("note,y\nx,water\n" + ROW * (size // len(ROW) + 1)).encode() + last_row


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"])
def test_each_usual_encoding_gives_the_same_text(tmp_path, encoding):
    text = TEXT.replace("BMI", "age")
    path = tmp_path / "t.csv.gz"
    path.write_bytes(gzip.compress(text.encode(encoding)))
    counts = counts_of(path)
    assert list(counts.schema.features) == ["age"]
    assert counts.class_counts == {"café": 2, "thé": 1}
    assert ("Windows-1252" in messages(counts, "text_read_as")) == (encoding == "cp1252")


def test_a_stated_encoding_gives_no_warning(tmp_path):
    path = tmp_path / "t.csv"
    path.write_bytes(TEXT.encode("cp1252"))
    assert counts_of(path, csv={"encoding": "windows-1252"}).notices == []


@pytest.mark.parametrize("text", [TEXT, "name,y\n\x1b[1mé,a\n"], ids=["like a bitmap", "control characters"])
def test_text_that_could_pass_for_a_binary_file_is_read(tmp_path, text):
    path = tmp_path / "t.csv"
    path.write_bytes(text.encode())
    with open_text(str(path), detect_encoding(str(path))) as file:
        assert file.read() == text


@pytest.mark.slow
@pytest.mark.parametrize(
    ("encoding", "size"), [("cp1252", ENCODING_BYTES - 10_000), ("utf-8", ENCODING_BYTES)], ids=["inside", "beyond"]
)
def test_a_late_accent_is_read(tmp_path, encoding, size):
    path = tmp_path / "t.csv"
    path.write_bytes(ascii_then("x,café\n".encode(encoding), size))
    assert counts_of(path).schema.classes == ("café", "tea", "water")


@pytest.mark.slow
def test_a_byte_beyond_the_head_that_does_not_fit_names_the_option(tmp_path):
    path = tmp_path / "t.csv"
    path.write_bytes(ascii_then("x,café\n".encode("cp1252"), ENCODING_BYTES))
    with pytest.raises(InputError, match=r"\At\.csv holds bytes that are not utf-8 text\. Set data\.csv\.encoding.*\Z"):
        counts_of(path)
    assert counts_of(path, csv={"encoding": "cp1252"}).schema.classes == ("café", "tea", "water")


def test_scores_that_are_no_text_are_refused_without_naming_an_option_that_analyze_lacks(tmp_path):
    path = tmp_path / "scores.csv"
    path.write_bytes(b"fold,a,b\n1,0.5,0.25\n2,0.5,\x81\n")
    with pytest.raises(InputError, match=r"not cp1252 text\. Save it as CSV in UTF-8\.$"):
        read_scores(path)
