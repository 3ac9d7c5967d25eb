"""Learn from its first lines how a text file is written."""

import codecs
import io
from collections.abc import Collection, Sequence
from itertools import islice

from mcpbench.config.model import CsvConfig
from mcpbench.errors import InputError
from mcpbench.sources.csv import header
from mcpbench.sources.csv.rows import Dialect
from mcpbench.sources.csv.stream import (
    COMPRESSIONS,
    HEAD,
    TextRow,
    detect_encoding,
    file_name,
    open_text,
    read_lines,
    split_rows,
    suffix,
)

SUFFIXES = frozenset({"csv", "tsv", "tab", "psv", "txt", "data", "dat"})
SAMPLE_ROWS = 2_000
SAMPLE_CELLS = 100_000
FULL_READ_CELLS = 3_000_000


def is_text(url: str) -> bool:
    """Whether the name is that of a delimited file. Any compressed file but Parquet is taken for one."""
    if suffix(url) in COMPRESSIONS:
        return suffix(url.rpartition(".")[0]) not in ("parquet", "parq", "pq")
    return suffix(url) in SUFFIXES


def detect_dialect(url: str, options: CsvConfig, wanted: Sequence[str]) -> Dialect:
    """Find a file's encoding, delimiter and header. `wanted` are the config's columns, which help to find the last."""
    if options.delimiter in ('"', "\n", "\r"):
        raise InputError(f"data.csv.delimiter cannot be {options.delimiter!r}.")
    encoding = _known_encoding(options.encoding) if options.encoding else detect_encoding(url)
    name = file_name(url)
    with open_text(url, encoding) as file:
        head = read_lines(file, HEAD, name)
    if head.startswith(('{"', '[{"')):
        raise InputError(f"{name} holds JSON. Save it with one record on each line, under a name that ends in .jsonl.")
    delimiter = options.delimiter or header.find_delimiter(head, wanted, len(options.columns or ()))
    width = max(line.count(delimiter) + 1 for line in islice(io.StringIO(head + "\n"), header.TITLE_ROWS))
    most = min(SAMPLE_ROWS, max(SAMPLE_CELLS // width, 20))
    with open_text(url, encoding) as file:
        rows = list(islice(split_rows(file, delimiter, name), most + 1))
    layout = header.find_table(rows, name, wanted, options.columns)
    if options.columns is None and (cell := header.lacks_header(layout, wanted)):
        raise InputError(
            f"{name} seems to have no header, since its first row has the value {cell!r}. "
            f"Name its {header.named_width(layout.names)} columns in data.csv.columns."
        )
    if repeated := header.repeated_names(layout.names):
        raise InputError(
            f"{name} has more than one column named {repeated}. Rename them, in the file or in data.csv.columns."
        )
    complete = len(rows) <= most
    return Dialect(
        fields=tuple(layout.names),
        delimiter=delimiter,
        encoding=encoding,
        first_line=layout.body[0].line if layout.body else _line_after(rows[-1]),
        decimal=options.decimal,
        skipped=tuple(layout.skipped),
        complete=complete,
        sample=_sample(layout, name, complete),
    )


def holds_only(url: str, dialect: Dialect, column: str, values: Collection[str | None]) -> bool:
    """Whether the column has nothing but these values and gaps. False too if the file is too long to tell at once."""
    index, allowed = dialect.fields.index(column), {*values, ""}
    most = FULL_READ_CELLS // len(dialect.fields)
    with open_text(url, dialect.encoding) as file:
        rows = split_rows(
            islice(file, dialect.first_line - 1, None), dialect.delimiter, file_name(url), dialect.first_line
        )
        return all(count < most and set(row.cells[index : index + 1]) <= allowed for count, row in enumerate(rows))


def _known_encoding(name: str) -> str:
    try:
        "".encode(name)  # refuses codecs such as base64 too
    except LookupError:
        raise InputError(f"data.csv.encoding {name!r} is unknown; try cp1252 or utf-16.") from None
    return codecs.lookup(name).name


def _line_after(row: TextRow) -> int:
    return row.line + 1 + sum(cell.count("\n") for cell in row.cells)


def _sample(layout: header.HeaderAndRows, name: str, complete: bool) -> dict[str, list[str | None]]:
    """Return each column's first values, with None for those that are plainly missing."""
    width = header.named_width(layout.names)
    rows = [
        row.cells if len(row.cells) == len(layout.names) else header.fit_row(row, width, name)
        for row in layout.body
        if not header.is_remark(row.cells) and row.cells != layout.names
    ]
    firsts = [row[0] for row in rows]
    if complete and (totals := header.count_totals(firsts[-header.FOOT_ROWS :], firsts[: -header.FOOT_ROWS])):
        del rows[-totals:]
    gaps = header.MISSING - {"na"}  # whether NA is a label is settled only over all the rows
    return {
        column: [None if row[i].casefold() in gaps else row[i] for row in rows]
        for i, column in enumerate(layout.names)
        if column
    }
