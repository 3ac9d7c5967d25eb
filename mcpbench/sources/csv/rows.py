"""Detecting the dialect of a delimited file, and streaming its rows as batches of trimmed strings.

Arrow parses each chunk of lines. If a line in it is not exactly one row, Python's reader parses the chunk instead: it
follows a quoted value over line ends, and it can report the number of a bad line.
"""

import codecs
import io
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from functools import reduce
from itertools import chain, islice
from typing import IO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from mcpbench.config.model import CsvConfig
from mcpbench.errors import InputError
from mcpbench.portable.text import MISSING
from mcpbench.sources.csv import header, stream
from mcpbench.sources.csv.stream import file_name, open_text, read_lines, split_rows

CHUNK = 1 << 22  # characters; a wide table takes up to 8 times as many, to keep its row groups from being tiny
SUFFIXES = frozenset({"csv", "tsv", "tab", "psv", "txt", "data", "dat"})
SAMPLE_ROWS = 2_000
SAMPLE_CELLS = 100_000
FULL_READ_CELLS = 3_000_000


@dataclass(frozen=True)
class Dialect:
    """The delimiter, encoding and header of one file, with a sample of its values."""

    fields: tuple[str, ...]  # every field's name; empty where the header has none
    delimiter: str
    encoding: str
    first_line: int  # where the data starts
    decimal: str | None = None
    skipped: tuple[int, ...] = ()  # lines of titles and units
    complete: bool = False  # whether the sample is the whole file
    sample: dict[str, list[str | None]] = field(default_factory=dict, repr=False, compare=False)

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(name for name in self.fields if name)

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"sample": {}}  # so that no row is sent to a worker in a task's arguments


def batches(url: str, dialect: Dialect, left_out: Counter[str]) -> Iterator[pa.RecordBatch]:
    """Yield batches of the named columns, without blank rows. Anything else left out is counted in `left_out`."""
    previous = None  # each batch is held back, since a totals row is recognised only at the end of the file
    total_labels: set[str] = set()  # words for a total that start other rows too
    for columns in _chunks(url, dialect, left_out):
        if any(_filled(column).true_count for name, column in zip(dialect.fields, columns, strict=False) if not name):
            left_out["unnamed"] = 1
        named = {name: column for name, column in zip(dialect.fields, columns, strict=False) if name}
        batch = pa.record_batch(named)
        if _filled(batch[0]).false_count:
            batch = batch.filter(reduce(pc.or_, map(_filled, batch.columns)))
        # Files that were joined end to end repeat their byte-order mark too, ahead of any quote.
        is_header = pc.equal(pc.utf8_trim(batch[0], '\ufeff"'), dialect.columns[0])
        if is_header.true_count:
            is_header = reduce(pc.and_, (pc.equal(batch[name], name) for name in dialect.columns[1:]), is_header)
            left_out["header"] += is_header.true_count
            batch = batch.filter(pc.invert(is_header))
        if len(batch):
            if previous is not None:
                total_labels |= _total_words(previous[0])
                yield previous
            previous = batch
    if previous is not None:
        if totals := header.count_totals(
            previous[0][-header.FOOT_ROWS :].to_pylist(), total_labels | _total_words(previous[0][: -header.FOOT_ROWS])
        ):
            left_out["total"] += totals
            previous = previous[:-totals]
        yield previous


def _total_words(column: pa.Array) -> set[str]:
    return set(column.filter(pc.is_in(pc.ascii_lower(column), pa.array(sorted(header.TOTALS)))).unique().to_pylist())


def _filled(column: pa.Array) -> pa.Array:
    return pc.not_equal(column, "")


def _chunks(url: str, dialect: Dialect, left_out: Counter[str]) -> Iterator[list[pa.Array]]:
    name = file_name(url)
    line = dialect.first_line
    size = CHUNK * min(8, 1 + len(dialect.fields) // 100)
    with open_text(url, dialect.encoding) as file:
        for _ in range(line - 1):
            file.readline()
        while text := read_lines(file, size, name):
            text += "" if text.endswith("\n") else "\n"
            lines = text.count("\n")
            columns = _parse_regular(text, lines, dialect)
            if columns is None:
                columns, lines = _parse_irregular(text, file, line, name, dialect, left_out)
            line += lines
            yield columns


def _parse_regular(text: str, lines: int, dialect: Dialect) -> list[pa.Array] | None:
    """Parse lines with Arrow, or return None unless each line is exactly one row."""
    # Arrow would take a quote that follows padding as part of the value.
    if dialect.delimiter == " " or not dialect.delimiter.isascii():
        return None
    if ' "' in text and re.search(rf'[\n{re.escape(dialect.delimiter)}] +"', "\n" + text):
        return None
    names = [str(i) for i in range(len(dialect.fields))]
    content = text.encode()
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(content),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=len(content) + 1),
            pyarrow.csv.ParseOptions(delimiter=dialect.delimiter, ignore_empty_lines=False, newlines_in_values=True),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
        )
    except pa.ArrowInvalid:
        return None
    if len(table) != lines or "\n" in table[-1][-1].as_py():
        return None
    return [pc.utf8_trim_whitespace(column.combine_chunks()) for column in table.columns]


def _parse_irregular(
    text: str, file: IO[str], first_line: int, name: str, dialect: Dialect, left_out: Counter[str]
) -> tuple[list[pa.Array], int]:
    """Parse lines with Python's reader, and return the columns and the number of lines taken.

    It reads on into the file if the text ends inside quotes.
    """
    width = header.named_width(dialect.fields)
    chunk_lines = text.count("\n")
    taken = 0

    def lines() -> Iterator[str]:
        nonlocal taken
        for line in chain(io.StringIO(text), iter(file.readline, "")):
            taken += 1
            yield line

    rows = []
    for row in split_rows(lines(), dialect.delimiter, name, first_line):
        if header.is_remark(row.cells):
            left_out["remark"] += 1
        elif any(row.cells):
            if any(row.cells[width : len(dialect.fields)]) and len(row.cells) == len(dialect.fields):
                left_out["unnamed"] = 1
                del row.cells[width:]
            rows.append(header.fit_row(row, width, name))
        if taken >= chunk_lines:
            break
    return [pa.array([row[i] for row in rows], pa.string()) for i in range(width)], taken


def is_text(url: str) -> bool:
    """Return whether a file is named like delimited text. Any compressed file other than Parquet counts as text."""
    if stream.suffix(url) in stream.COMPRESSIONS:
        return stream.suffix(url.rpartition(".")[0]) not in ("parquet", "parq", "pq")
    return stream.suffix(url) in SUFFIXES


def detect_dialect(url: str, options: CsvConfig, wanted: Sequence[str]) -> Dialect:
    """Detect a file's encoding, delimiter and header. The config's column names, `wanted`, help to find it."""
    if options.delimiter in ('"', "\n", "\r"):
        raise InputError(f"data.csv.delimiter cannot be {options.delimiter!r}.")
    encoding = _known_encoding(options.encoding) if options.encoding else stream.detect_encoding(url)
    name = file_name(url)
    with open_text(url, encoding) as file:
        head = read_lines(file, stream.HEAD, name)
    if head.startswith(('{"', '[{"')):
        raise InputError(f"{name} holds JSON. Save it with one record on each line, under a name that ends in .jsonl.")
    delimiter = options.delimiter or header.find_delimiter(head, wanted, len(options.columns or ()))
    width = max(line.count(delimiter) + 1 for line in islice(io.StringIO(head + "\n"), header.TITLE_ROWS))
    max_rows = min(SAMPLE_ROWS, max(SAMPLE_CELLS // width, 20))
    with open_text(url, encoding) as file:
        rows = list(islice(split_rows(file, delimiter, name), max_rows + 1))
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
    complete = len(rows) <= max_rows
    return Dialect(
        fields=tuple(layout.names),
        delimiter=delimiter,
        encoding=encoding,
        first_line=layout.body[0].line if layout.body else rows[-1].line + 1 + "".join(rows[-1].cells).count("\n"),
        decimal=options.decimal,
        skipped=tuple(layout.skipped),
        complete=complete,
        sample=_sample(layout, name, complete),
    )


def holds_only(url: str, dialect: Dialect, column: str, values: Collection[str | None]) -> bool:
    """Return whether a column has only these values and empty cells. Return False if the file is too long."""
    index = dialect.fields.index(column)
    allowed = {*values, ""}
    max_rows = FULL_READ_CELLS // len(dialect.fields)
    with open_text(url, dialect.encoding) as file:
        lines = islice(file, dialect.first_line - 1, None)
        rows = split_rows(lines, dialect.delimiter, file_name(url), dialect.first_line)
        return all(count < max_rows and set(row.cells[index : index + 1]) <= allowed for count, row in enumerate(rows))


def _known_encoding(name: str) -> str:
    try:
        "".encode(name)  # refuses codecs such as base64 too
    except LookupError:
        raise InputError(f"data.csv.encoding {name!r} is unknown; try cp1252 or utf-16.") from None
    return codecs.lookup(name).name


def _sample(layout: header.HeaderAndRows, name: str, complete: bool) -> dict[str, list[str | None]]:
    """Return each column's first values, with None for those that are plainly missing."""
    width = header.named_width(layout.names)
    rows = [
        row.cells if len(row.cells) == len(layout.names) else header.fit_row(row, width, name)
        for row in layout.body
        if not header.is_remark(row.cells) and row.cells != layout.names
    ]
    labels = [row[0] for row in rows]
    if complete and (totals := header.count_totals(labels[-header.FOOT_ROWS :], labels[: -header.FOOT_ROWS])):
        del rows[-totals:]
    missing = MISSING - {"na"}  # whether NA is a label is settled only over all the rows
    return {
        column: [None if row[i].casefold() in missing else row[i] for row in rows]
        for i, column in enumerate(layout.names)
        if column
    }
