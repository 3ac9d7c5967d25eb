"""The sheets of an xlsx workbook, as rows of text."""

import warnings
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import IO, Any, NamedTuple
from xml.etree.ElementTree import ParseError

from mcpbench.errors import InputError
from mcpbench.sources.csv.header import TITLE_ROWS, named_width, plain_name
from mcpbench.sources.csv.stream import TextRow, file_name, open_bytes, suffix
from mcpbench.sources.formats.cells import cell_text, write_rows


class SheetTop(NamedTuple):
    """A sheet's title, and the first rows, which hold its header."""

    title: str
    rows: list[TextRow]

    def has_cell(self, name: str) -> bool:
        return any(plain_name(cell) == plain_name(name) for row in self.rows for cell in row.cells)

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
    naming = [top for top in tops if top.has_cell(column)]
    return sorted(naming or tops, key=lambda top: top.filled_cells, reverse=True)


def write_csv(url: str, title: str, decimal: str, sink: IO[bytes]) -> None:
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
