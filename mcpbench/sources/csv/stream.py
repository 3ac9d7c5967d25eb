"""Decompressing and decoding a delimited file, and splitting it into lines and rows."""

import codecs
import csv
import gzip
import io
import lzma
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import IO, Any, NamedTuple

import chardet
import fsspec
import pyarrow as pa

from mcpbench.errors import InputError
from mcpbench.sources.locations.paths import locate

COMPRESSIONS = {"gz": "gzip", "bz2": "bz2", "xz": "xz", "zip": "zip", "zst": "zstd", "lz4": "lz4"}
WINDOWS = "cp1252"
ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", WINDOWS)
ENCODING_BYTES = 16 << 20
LONGEST_LINE = 1 << 24
HEAD = 1 << 17  # characters, enough to find the delimiter in

# bz2 and Arrow report damage as a plain OSError, which must not be confused with a storage fault.
_DAMAGE = (EOFError, gzip.BadGzipFile, lzma.LZMAError, zipfile.BadZipFile, zlib.error)
_DAMAGE_WORDS = ("Invalid data stream", "Truncated compressed", "ZSTD", "LZ4")


class TextRow(NamedTuple):
    """A row's cells, and the number of the line on which it starts."""

    line: int
    cells: list[str]


def file_name(url: str) -> str:
    return url.replace("\\", "/").rsplit("/", 1)[-1]


def suffix(url: str) -> str:
    return file_name(url).rpartition(".")[2].lower()


def without_compression(url: str) -> str:
    return url.rpartition(".")[0] if suffix(url) in COMPRESSIONS else url


@contextmanager
def open_bytes(url: str) -> Iterator[IO[bytes]]:
    """Open a file, unpacking it if its name says that it is compressed."""
    fs, path = locate(url)
    compression = COMPRESSIONS.get(suffix(url))
    try:
        with ExitStack() as stack:
            file: Any = stack.enter_context(fs.open(path, "rb"))
            if compression == "zip":
                archive = stack.enter_context(zipfile.ZipFile(file))
                names = [name for name in archive.namelist() if not name.endswith("/") and "__MACOSX" not in name]
                if len(names) != 1:
                    raise InputError(f"{file_name(url)} holds {len(names)} files, not one; unpack it first.")
                file = archive.open(names[0])
            elif compression in ("zstd", "lz4"):
                file = pa.CompressedInputStream(file, compression)
            elif compression:
                file = fsspec.compression.compr[compression](file, mode="rb")
            yield stack.enter_context(file)
    except (*_DAMAGE, OSError) as error:
        if compression and (isinstance(error, _DAMAGE) or any(word in str(error) for word in _DAMAGE_WORDS)):
            raise InputError(f"{file_name(url)} is cut short or is not a {compression} file: {error}.") from None
        raise


def detect_encoding(url: str) -> str:
    """Return Python's name for the encoding of a file's first 16 MB."""
    with open_bytes(url) as file:
        head = file.read(ENCODING_BYTES)
    encoding = chardet.detect(head, include_encodings=ENCODINGS, max_bytes=ENCODING_BYTES)["encoding"]
    # An accent may follow a head of ASCII. chardet names no encoding for a file with many control characters.
    return "utf-8" if encoding in ("ascii", None) else codecs.lookup(encoding).name


@contextmanager
def open_text(
    url: str, encoding: str, advice: str = "Set data.csv.encoding, or save it as UTF-8."
) -> Iterator[IO[str]]:
    """Open a file as text, with every kind of line end turned into a newline.

    A byte that does not fit the encoding raises an InputError that ends with the `advice`.
    """
    with open_bytes(url) as file:
        try:
            yield io.TextIOWrapper(file, "utf-8-sig" if encoding == "utf-8" else encoding)
        except UnicodeError:
            raise InputError(f"{file_name(url)} holds bytes that are not {encoding} text. {advice}") from None


def read_lines(file: IO[str], size: int, name: str) -> str:
    """Read about `size` characters, up to the end of a line."""
    text = file.read(size)
    rest = file.readline(LONGEST_LINE)
    if len(rest) == LONGEST_LINE:
        raise InputError(f"{name} has a line of over {LONGEST_LINE:,} characters, so it is not a CSV table.")
    return text + rest


def split_rows(lines: Iterable[str], delimiter: str, name: str, first_line: int = 1) -> Iterator[TextRow]:
    """Split lines into rows of trimmed cells. Raise InputError for a stray quote, which would absorb later rows."""
    csv.field_size_limit(max(csv.field_size_limit(), LONGEST_LINE))
    row_lines: list[str] = []

    def recorded_lines() -> Iterator[str]:
        for text in lines:
            row_lines.append(text)
            yield text

    line = first_line
    try:
        for cells in csv.reader(recorded_lines(), delimiter=delimiter, skipinitialspace=True):
            if len(row_lines) > 1 or (cells and cells[-1].endswith("\n")):
                _check_quotes(row_lines, cells, delimiter)
            yield TextRow(line, [cell.strip() for cell in cells])
            line += len(row_lines)
            row_lines.clear()
    except csv.Error:
        raise InputError(
            f"Line {line:,} of {name} opens a quote that is not closed where its value ends. "
            'Put the value in quotes and double each quote inside it, as in "5"" nail".'
        ) from None


def _check_quotes(lines: list[str], cells: list[str], delimiter: str) -> None:
    """Raise csv.Error unless these lines are really one record with a line break in a value."""
    list(csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True))
    # Two ditto marks in one column pair up as valid quotes, but each line between them is a whole row.
    whole_rows = len(cells) > 1 and all(line.count(delimiter) == len(cells) - 1 for line in lines)
    if whole_rows and any("\n" in cell and cell[0] in (delimiter, "\n") for cell in cells):
        raise csv.Error
