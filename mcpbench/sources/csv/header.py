"""Locating the table in a text file or a sheet: its delimiter, its header, and the rows that are not data."""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import islice
from typing import NamedTuple

from mcpbench import limits
from mcpbench.errors import InputError, suggestion
from mcpbench.portable.text import MISSING_NUMBER, listing
from mcpbench.sources.csv.stream import TextRow

# On a tie the earlier wins: a comma is the likeliest to be part of a value.
DELIMITERS = "\t;|,"
TITLE_ROWS = 100
_SUMMARY_WORDS = ("total", "totals", "grand total", "sum", "average", "avg", "mean")
TOTALS = frozenset(word + end for word in _SUMMARY_WORDS for end in ("", ":"))
FOOT_ROWS = 3


_NUMBER = re.compile(r"[-+−]?[.,]?\d[\d.,]*([eE][-+]?\d+)? ?%?")


class EmptyFile(InputError):
    """A file with nothing but blank lines."""


class HeaderAndRows(NamedTuple):
    """The table within a file's first rows."""

    names: list[str]  # one for each field of a row; empty where the header has none
    body: list[TextRow]
    skipped: list[int]  # lines before the first row of data that are neither blank nor the header


def plain_name(name: str) -> str:
    """Normalize a name's case and spacing, so that spellings of one name compare equal."""
    return " ".join(name.casefold().replace("_", " ").split())


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def is_remark(cells: Sequence[str]) -> bool:
    """Return whether a row is a comment or a Markdown code fence on a line of its own."""
    return len(cells) == 1 and cells[0].startswith(("#", "```"))


def count_totals(foot: Sequence[str], above: Collection[str]) -> int:
    """Return how many of the last rows are totals. `foot` has their first cells, and `above` those of the rest."""
    count = 0
    for cell in reversed(foot):
        if cell.casefold() not in TOTALS or cell in above or foot.count(cell) > 1:
            break
        count += 1
    return count


def find_delimiter(text: str, wanted: Sequence[str], width: int | None = None) -> str:
    """Return the delimiter that gives a header with the wanted names, or else the most rows of equal width."""
    if stated := re.match(r'"?sep=(.)"?\n', text):
        return stated[1]
    plain_names = {plain_name(name) for name in wanted}

    def rank(delimiter: str) -> tuple[bool, int, int]:
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        try:
            rows = [row for row in islice(reader, 3 * TITLE_ROWS) if len(row) > 1]
        except csv.Error:
            rows = []
        widths = Counter(map(len, rows))
        named = not width and any(plain_name(cell) in plain_names for row in rows[:TITLE_ROWS] for cell in row)
        return named, widths[width or 0], max(widths.values(), default=0)

    return max(DELIMITERS, key=rank)


def find_table(
    rows: Sequence[TextRow], name: str, wanted: Sequence[str], given: Sequence[str] | None = None
) -> HeaderAndRows:
    """Find the header under any title, or the first row of data when the column names are `given`."""
    rows = [row for row in rows if any(row.cells) and not (row.line == 1 and row.cells[0].startswith("sep="))]
    if not rows:
        raise EmptyFile(f"{name} is empty.")
    if given is None:
        header_row = _header(rows, name, wanted)
        names = list(rows[header_row].cells)
        start = header_row + 1
        if names[0] not in wanted and not names[0].startswith("# of "):
            names[0] = names[0].removeprefix("# ")  # a header written as a comment
    else:
        fitting = (i for i, row in enumerate(rows[:TITLE_ROWS]) if _fits(row.cells, len(given)))
        if (start := next(fitting, -1)) < 0:
            usual = Counter(len(row.cells) for row in rows).most_common(1)[0][0]
            raise InputError(
                f"data.csv.columns has {len(given):,} names, but the rows of {name} have {usual:,} values."
            )
        names = list(given)
        header_row = -1
        if [plain_name(cell) for cell in rows[start].cells[: len(names)]] == [plain_name(cell) for cell in names]:
            header_row = start
            start += 1
    if len(names) > limits.COLUMNS:
        raise InputError(f"{name} has {len(names):,} columns, which is over the limit of {limits.COLUMNS:,}.")
    if _is_heading(rows[start : start + TITLE_ROWS], any_words=header_row < 0):
        start += 1
    return HeaderAndRows(names, rows[start:], [row.line for i, row in enumerate(rows[:start]) if i != header_row])


def fit_row(row: TextRow, width: int, name: str) -> list[str]:
    """Return the row's cells. Raise InputError if it has too many or too few, since the shifted ones are unknown."""
    if len(row.cells) < width or any(row.cells[width:]):
        raise InputError(
            f"Line {row.line:,} of {name} has {len(row.cells):,} values, but the table has {width:,} columns. "
            "Complete or remove the line, and put quotes around any value that holds the delimiter."
        )
    return row.cells[:width]


def named_width(names: Sequence[str]) -> int:
    """Return the number of fields up to the last one with a name."""
    return max((i + 1 for i, name in enumerate(names) if name), default=0)


def lacks_header(layout: HeaderAndRows, wanted: Sequence[str]) -> str | None:
    """Return a cell of the supposed header that shows it to be a row of data, or None if there is none."""
    names = [name for name in layout.names if name]
    words = [name for name in names if not is_number(name)]
    if any(name in words for name in wanted) or names == [str(i) for i in range(len(names))]:
        return None
    columns = list(zip(*(row.cells for row in layout.body if len(row.cells) == len(layout.names)), strict=True))
    repeated = [name for name, column in zip(layout.names, columns, strict=False) if name and name in column]
    if len(repeated) > len(names) / 2:
        return repeated[0]
    over_numbers = [name for name, column in zip(layout.names, columns, strict=False) if _all_numbers(column)]
    numbers = [name for name in over_numbers if is_number(name)]
    if len(numbers) > len(over_numbers) / 2 and not any(suggestion(name, words) for name in wanted):
        return numbers[0]
    return None


def repeated_names(names: Sequence[str]) -> str:
    return listing(name for name, count in Counter(names).items() if name and count > 1)


def skipped_lines(lines: Sequence[int]) -> str:
    """Return the text of the notice about lines that were skipped above the data."""
    which = f"line {lines[0]} was" if len(lines) == 1 else f"lines {listing(lines)} were"
    return f"{which} skipped as a title or a heading. Check that no row of data is there."


def _filled(cells: Sequence[str]) -> int:
    return sum(map(bool, cells))


def _fits(cells: Sequence[str], width: int) -> bool:
    return len(cells) >= width and not any(cells[width:]) and _filled(cells) > 1


def _all_numbers(column: Sequence[str]) -> bool:
    present = [cell for cell in column if cell.casefold() not in MISSING_NUMBER]
    return bool(present) and all(map(is_number, present))


def _header(rows: Sequence[TextRow], name: str, wanted: Sequence[str]) -> int:
    """Return the index of the row that is the header."""
    top = {i: row.cells for i, row in enumerate(rows[:TITLE_ROWS]) if _filled(row.cells) > 1}
    if not top:
        raise InputError(
            f"{name} seems to have one column only, since no comma, semicolon, tab or bar divides its lines. "
            "If spaces or another character do, set data.csv.delimiter."
        )
    widths = Counter(len(row.cells) for row in rows if _filled(row.cells) > 1)
    usual_width = max(widths, key=lambda width: (widths[width], width))
    # A header may be one short, by a trailing delimiter or unnamed row labels; export details are shorter still.
    wide = {i: cells for i, cells in top.items() if len(cells) >= usual_width - 1} or top
    plain_names = {plain_name(word.lstrip("# ")) for word in wanted if not is_number(word)}
    named = [i for i, cells in wide.items() if plain_names & {plain_name(cell.lstrip("# ")) for cell in cells}]
    first = next((i for i, cells in wide.items() if not cells[0].startswith("# ")), min(wide))
    if first in named and _filled(wide[first]) >= max(usual_width - 1, 3):
        return first
    if first - 1 in named and first not in named and len(wide[first - 1]) == usual_width:
        return first - 1  # a header written as a comment, as NumPy does
    for i in named:
        fuller = _filled(wide[i]) > _filled(wide[first])
        worded = not any(map(is_number, wide[i]))
        # A wanted name may also be a value in the data, but then it is seldom there just once.
        if i > first and ((fuller and worded) or ((fuller or worded) and len(named) == 1 and i <= first + 10)):
            return i
    if first in named:
        return first
    # Titles, export details and group names fill fewer cells than the header that follows them.
    for i, cells in wide.items():
        if i > first + 10:
            break
        if _filled(cells) > _filled(wide[first]) and not any(map(is_number, cells)):
            first = i
    return first


def _is_heading(rows: Sequence[TextRow], any_words: bool) -> bool:
    """Return whether the first row has words above numeric columns: units, or with `any_words` an old header."""
    if len(rows) < 3 or any(map(is_number, rows[0].cells)):
        return False
    first = rows[0].cells
    columns = list(zip(*(row.cells for row in rows[1:] if len(row.cells) == len(first)), strict=True))
    pairs = list(zip(first, columns, strict=False))
    above_numbers = [cell for cell, column in pairs if _all_numbers(column)]
    for cell, column in pairs:
        if cell.casefold() not in MISSING_NUMBER and (cell in column or not (any_words or _all_numbers(column))):
            return False
    return any(cell.casefold() not in MISSING_NUMBER for cell in above_numbers) or set(first) <= {"-", ""}
