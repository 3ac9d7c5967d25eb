"""Readers of the file formats other than Parquet and delimited text: Feather, ORC, JSON Lines and xlsx."""

import csv
import io
import json
import re
import warnings
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import date, datetime, time, timedelta
from itertools import chain, islice
from typing import IO, Any, NamedTuple
from xml.etree.ElementTree import ParseError

import pyarrow as pa

from mcpbench.errors import InputError
from mcpbench.portable.text import as_text
from mcpbench.portable.text_formats import NUMBERS
from mcpbench.sources.csv import stream
from mcpbench.sources.csv.header import TITLE_ROWS, named_width, plain_name
from mcpbench.sources.csv.stream import TextRow, file_name, open_bytes, suffix, without_compression
from mcpbench.sources.footers import check_width

_COLUMNAR_FORMATS = {"feather": "Feather", "arrow": "Feather", "orc": "ORC"}
_LIKE_THOUSANDS = re.compile(NUMBERS["point_or_thousands"])


def is_columnar(url: str) -> bool:
    return suffix(url) in _COLUMNAR_FORMATS


@contextmanager
def open_batches(url: str) -> Iterator[tuple[pa.Schema, Iterator[pa.RecordBatch]]]:
    """Open a Feather or ORC file, and yield its schema and an iterator over its batches."""
    format = _COLUMNAR_FORMATS[suffix(url)]
    try:
        with open_bytes(url) as file:
            if format == "ORC":
                from pyarrow.orc import ORCFile

                orc = ORCFile(file)
                yield orc.schema, map(orc.read_stripe, range(orc.nstripes))
            else:
                feather = pa.ipc.open_file(file)
                yield feather.schema, map(feather.get_batch, range(feather.num_record_batches))
    except (pa.ArrowException, OSError) as error:
        if isinstance(error, OSError) and (type(error) is not OSError or error.errno is not None):
            raise  # a fault of the storage has an errno or a class of its own
        cause = " ".join(str(error).split())[:200].rstrip(". ")
        raise InputError(f"{file_name(url)} is corrupt or not readable as {format}: {cause}.") from None


def cell_text(value: Any, decimal: str) -> str:
    """Format a cell so that the CSV reader can parse it in one way only. Numbers get the mark `decimal`."""
    if isinstance(value, str):
        return value.strip()
    if isinstance(value, float):
        number = repr(value).removesuffix(".0")
        if _LIKE_THOUSANDS.fullmatch(number):
            number += "0"  # so that 1.234 cannot be taken for 1234
        return number.replace(".", decimal)
    if isinstance(value, datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, timedelta):
        return cell_text(value.total_seconds(), decimal)
    return "" if value is None else as_text(value)


def write_rows(rows: Iterable[Sequence[str]], sink: IO[bytes]) -> None:
    """Write rows as CSV in UTF-8, and leave the file open."""
    text = io.TextIOWrapper(sink, "utf-8", "backslashreplace", newline="")  # JSON can hold half a character
    csv.writer(text).writerows(rows)
    text.detach()


def is_json_lines(url: str) -> bool:
    """Return whether a file, which may be compressed, is named like JSON Lines. Spark names its parts .json."""
    return suffix(without_compression(url)) in ("jsonl", "ndjson", "json")


def read_records(url: str) -> Iterator[dict[str, Any]]:
    """Yield the record on each line of a JSON Lines file that is not blank.

    Arrow's reader is quicker, but it stops at any field that holds both numbers and text, even one that is not used.
    """
    with stream.open_text(url, stream.detect_encoding(url), advice="Save it as UTF-8.") as file:
        for number, line in enumerate(file, 1):
            if line.isspace():
                continue
            try:
                record = json.loads(line)
            except (ValueError, RecursionError):
                record = None
            if not isinstance(record, dict):
                raise InputError(
                    f"Line {number:,} of {file_name(url)} is not a JSON record. "
                    'Each line must hold one whole record, such as {"age": 41, "city": "Oslo"}, and nothing else.'
                )
            yield record


def write_json_lines_as_csv(url: str, decimal: str, sink: IO[bytes]) -> list[str]:
    """Write the records as CSV, and return the fields that hold lists or records. Those are left empty."""
    is_nested: dict[str, bool] = {}
    for record in read_records(url):
        for name, value in record.items():
            is_nested[name] = is_nested.get(name) or isinstance(value, (list, dict))
        check_width(len(is_nested))
    rows = (
        ["" if nested else cell_text(record.get(name), decimal) for name, nested in is_nested.items()]
        for record in read_records(url)
    )
    write_rows(chain([list(is_nested)], rows), sink)
    return [name.strip() for name, nested in is_nested.items() if nested]


class SheetTop(NamedTuple):
    """A sheet's title, and the first rows, which hold its header."""

    title: str
    rows: list[TextRow]

    @property
    def filled_cells(self) -> int:
        return sum(bool(cell) for row in self.rows for cell in row.cells)


def is_workbook(url: str) -> bool:
    return suffix(url) in ("xlsx", "xlsm")


@contextmanager
def visible_sheets(url: str) -> Iterator[dict[str, Any]]:
    """Open a workbook's visible sheets for streaming, by title. A formula gives the value that was saved with it."""
    import openpyxl  # slow to import, and only workbooks need it

    try:
        with open_bytes(url) as file, warnings.catch_warnings(action="ignore"):
            book = openpyxl.load_workbook(file, read_only=True, data_only=True)
            sheets = {sheet.title: sheet for sheet in book.worksheets if sheet.sheet_state == "visible"}
            if not sheets:
                raise InputError(f"{file_name(url)} has no visible sheet.")
            for sheet in sheets.values():
                sheet.reset_dimensions()  # some programs state a wrong size, which would cut the table short
            yield sheets
    except InputError:
        raise
    except (zipfile.BadZipFile, zlib.error, KeyError, ValueError, ParseError):
        raise InputError(f"{file_name(url)} is damaged or is not an xlsx workbook.") from None


def sheets_with(url: str, column: str) -> list[SheetTop]:
    """Return the sheets that name a column in their first rows, or all if none does. The fullest comes first."""
    tops = []
    with visible_sheets(url) as sheets:
        for title, sheet in sheets.items():
            rows = list(islice(_text_rows(sheet, "."), TITLE_ROWS))
            width = max(map(len, rows), default=0)
            tops.append(SheetTop(title, [TextRow(line, _padded(row, width)) for line, row in enumerate(rows, 1)]))
    wanted = plain_name(column)
    matching = [top for top in tops if any(wanted in map(plain_name, row.cells) for row in top.rows)]
    return sorted(matching or tops, key=lambda top: top.filled_cells, reverse=True)


def write_sheet_as_csv(url: str, title: str, decimal: str, sink: IO[bytes]) -> None:
    """Write a sheet as CSV, a line for each row, with `decimal` as the decimal mark of its numbers."""
    with visible_sheets(url) as sheets:
        width = max(map(named_width, islice(_text_rows(sheets[title], decimal), TITLE_ROWS)), default=0)
        rows = _text_rows(sheets[title], decimal)
        # A note to the right of the table goes to one last column, which has no name and so is left out.
        write_rows(([*_padded(row[:width], width), "".join(row[width:])] for row in rows), sink)


def _text_rows(sheet: Any, decimal: str) -> Iterator[list[str]]:
    for row in sheet.iter_rows(values_only=True):
        yield [cell_text(value, decimal) for value in row]


def _padded(cells: Sequence[str], width: int) -> list[str]:
    return [*cells, *[""] * (width - len(cells))]
