"""CSV and TSV files: learn how each is written, then convert them to Parquet once.

Conversion reads each file twice, in bounded memory: first to count the forms of its values, so that a column's type
suits every row of every file, then to write it.
"""

import codecs
import io
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from functools import partial
from itertools import islice
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from mcpbench.config.model import CsvConfig
from mcpbench.data.files import FanOut
from mcpbench.data.text import header
from mcpbench.data.text.csv_rows import Dialect, batches
from mcpbench.data.text.forms import NotADate, Reading, Tally, parse, tally
from mcpbench.data.text.readings import decide
from mcpbench.data.text.stream import (
    COMPRESSIONS,
    WINDOWS,
    Record,
    decoding,
    encoding_of,
    file_name,
    open_text,
    read_head,
    records,
    suffix,
)
from mcpbench.errors import InputError, Notice, listing
from mcpbench.seeds import digest
from mcpbench.storage import Folder

__all__ = ["Dialect", "convert", "holds_only", "is_text", "sniff"]

SUFFIXES = frozenset({"csv", "tsv", "tab", "psv", "txt", "data", "dat"})
SAMPLE_ROWS = 2_000
SAMPLE_CELLS = 100_000
PEEK_CELLS = 3_000_000


def is_text(url: str) -> bool:
    """Whether the name is that of a delimited file. Any compressed file but Parquet is taken for one."""
    if suffix(url) in COMPRESSIONS:
        return suffix(url.rpartition(".")[0]) not in ("parquet", "parq", "pq")
    return suffix(url) in SUFFIXES


def sniff(url: str, options: CsvConfig, wanted: Sequence[str]) -> Dialect:
    """Read the start of a file. `wanted` are names that the config mentions, which help to find the header."""
    try:
        encoding = codecs.lookup(options.encoding).name if options.encoding else encoding_of(url)
        "".encode(encoding)
    except LookupError:
        raise InputError(f"data.csv.encoding {options.encoding!r} is unknown; try cp1252 or utf-16.") from None
    if options.delimiter in ('"', "\n", "\r"):
        raise InputError(f"data.csv.delimiter cannot be {options.delimiter!r}.")
    stated = options.encoding is not None
    return decoding(url, encoding, stated, partial(_sniff, url, options, wanted))


def holds_only(url: str, dialect: Dialect, column: str, values: Collection[str | None]) -> bool:
    """Whether the column has nothing but these values and gaps. False too if the file is too long to tell at once."""
    index, allowed = dialect.fields.index(column), {*values, ""}
    most = PEEK_CELLS // len(dialect.fields)
    with open_text(url, dialect.encoding) as file, suppress(UnicodeError):
        rows = records(
            islice(file, dialect.first_line - 1, None), dialect.delimiter, file_name(url), dialect.first_line
        )
        return all(count < most and set(row.cells[index : index + 1]) <= allowed for count, row in enumerate(rows))
    return False


def convert(
    files: Sequence[tuple[str, Dialect]],
    as_text: Sequence[str],
    out: Folder,
    fan_out: FanOut,
    ignored: Sequence[str] = (),
    ids: Sequence[str] = (),
) -> tuple[list[str], list[Notice]]:
    """Write one Parquet file for each text file, and return their URLs.

    Work already in `out` is kept, so changed files need a new folder. Columns in `as_text` keep their spelling.
    Those in `ignored` do too, and give no notice or error. Those in `ids` do if they mix whole numbers and words.
    """
    stems = [f"{i:05d}-{digest(file_name(url), repr(dialect))[:12]}" for i, (url, dialect) in enumerate(files)]
    waiting = [i for i, stem in enumerate(stems) if out.read_json(f"{stem}.forms.json") is None]
    if waiting:
        fan_out([partial(_survey, *files[i], out, f"{stems[i]}.forms.json") for i in waiting])

    tallies: dict[str, Tally] = defaultdict(Tally)
    surveyed, passed_over = [], []
    for (url, dialect), stem in zip(files, stems, strict=True):
        survey = out.read_json(f"{stem}.forms.json")
        surveyed.append((url, replace(dialect, encoding=survey["encoding"])))
        passed_over.append(survey["passed_over"])
        for name in dialect.columns:
            tallies[name].add(Tally.from_json(survey["columns"][name]))
    delimiters = {dialect.delimiter for _, dialect in files}
    used = {name: found for name, found in tallies.items() if name not in ignored}
    readings, notices = decide(used, set(as_text), delimiters, files[0][1].decimal if files else None, ids)
    readings |= {name: Reading("text", missing=("",)) for name in tallies if name not in used}

    # The readings are in the name, since another file or option can change how this one is read.
    version = digest([asdict(reading) for reading in readings.values()])[:12]
    names = [f"{stem}-{version}.parquet" for stem in stems]
    sizes = out.sizes()
    units = [
        partial(_write, url, dialect, readings, out, name)
        for (url, dialect), name in zip(surveyed, names, strict=True)
        if name not in sizes or out.read_json(f"{name}.json") != sizes[name]
    ]
    if units:
        fan_out(units)
    return [out.address(name) for name in names], _file_notices(surveyed, passed_over) + notices


def _sniff(url: str, options: CsvConfig, wanted: Sequence[str], encoding: str) -> Dialect:
    name = file_name(url)
    head = read_head(url, encoding)
    if head.startswith(('{"', '[{"')):
        raise InputError(f"{name} holds JSON, which is not read. Save the table as Parquet or CSV.")
    delimiter = options.delimiter or header.find_delimiter(head, wanted, len(options.columns or ()))
    width = max(line.count(delimiter) + 1 for line in islice(io.StringIO(head + "\n"), header.TITLE_ROWS))
    most = min(SAMPLE_ROWS, max(SAMPLE_CELLS // width, 20))
    with open_text(url, encoding) as file:
        rows = list(islice(records(file, delimiter, name), most + 1))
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
        encoding_stated=options.encoding is not None,
        skipped=tuple(layout.skipped),
        complete=complete,
        sample=_sample(layout, name, complete),
    )


def _line_after(row: Record) -> int:
    return row.line + 1 + sum(cell.count("\n") for cell in row.cells)


def _sample(layout: header.Layout, name: str, complete: bool) -> dict[str, list[str | None]]:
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


def _survey(url: str, dialect: Dialect, out: Folder, name: str) -> None:
    def count(encoding: str) -> dict[str, Any]:
        passed_over: Counter[str] = Counter()
        tallies = {column: Tally() for column in dialect.columns}
        for batch in batches(url, replace(dialect, encoding=encoding), passed_over):
            for total, column in zip(tallies.values(), batch.columns, strict=True):
                total.add(tally(column))
        columns = {column: vars(total) for column, total in tallies.items()}
        return {"encoding": encoding, "passed_over": passed_over, "columns": columns}

    out.write_json(name, decoding(url, dialect.encoding, dialect.encoding_stated, count))


def _write(url: str, dialect: Dialect, readings: dict[str, Reading], out: Folder, name: str) -> None:
    schema = pa.schema([(column, readings[column].type) for column in dialect.columns])
    with out.create(name) as file, pq.ParquetWriter(file, schema) as writer:
        for batch in batches(url, dialect, Counter()):
            arrays = []
            for column, values in zip(dialect.columns, batch.columns, strict=True):
                try:
                    arrays.append(parse(values, readings[column]))
                except NotADate as error:
                    raise InputError(
                        f"{error.args[0]!r} in the column {column!r} of {file_name(url)} is not a real date or time. "
                        "Correct it, or list the column under data.categorical."
                    ) from None
            writer.write_batch(pa.record_batch(arrays, schema=schema))
    fs, path = out.locate(name)
    out.write_json(f"{name}.json", fs.size(path))  # by which a file that is later cut short is noticed


_PASSED_OVER = {
    "unnamed": ("column_skipped", "a column with no name, such as a row index, was skipped. Name it to use it."),
    "total": ("rows_dropped", "totals or means at the foot were left out. If they are data, move them up."),
    "header": ("rows_dropped", "rows that repeat the header were left out. Remove them to silence this."),
    "remark": ("rows_dropped", "comment lines among the rows were left out. Remove them to silence this."),
}


def _file_notices(files: Sequence[tuple[str, Dialect]], passed_over: Sequence[dict[str, int]]) -> list[Notice]:
    """One notice for each thing done, however many files it was done to."""
    found: dict[tuple[str, str], list[str]] = defaultdict(list)
    for (url, dialect), counts in zip(files, passed_over, strict=True):
        remarks = [_PASSED_OVER[kind] for kind, count in counts.items() if count]
        if dialect.encoding == WINDOWS and not dialect.encoding_stated:
            message = (
                "the text is not UTF-8 and was read as Windows-1252. If letters look wrong, set data.csv.encoding."
            )
            remarks.append(("text_read_as", message))
        if dialect.skipped:
            remarks.append(("text_read_as", header.skipped_lines(dialect.skipped)))
        for remark in remarks:
            found[remark].append(file_name(url))
    return [Notice(code, f"In {listing(names)}, {what}") for (code, what), names in found.items()]
