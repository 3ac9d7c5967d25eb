"""Converting text files to Parquet, once.

Each file is read twice, in bounded memory: first to count the formats of its values, so that a column's type suits
every row of every file, then to write it.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import partial

import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import TypeAdapter

from mcpbench.errors import InputError
from mcpbench.execution.units import FanOut, Output, Unit, finish
from mcpbench.notices import Code, Notice
from mcpbench.portable.text import listing
from mcpbench.portable.text_formats import ColumnType, NotADate, parse
from mcpbench.seeds import digest
from mcpbench.sources.csv import header
from mcpbench.sources.csv.column_types import TypeChooser
from mcpbench.sources.csv.rows import Dialect, batches
from mcpbench.sources.csv.stream import file_name
from mcpbench.sources.csv.value_formats import FormatCounts, count_formats
from mcpbench.storage.folder import Folder

_WRITTEN = b"mcpbench.written"
_COLUMN_TYPE = TypeAdapter(ColumnType)


@dataclass(frozen=True)
class FileFormats:
    """The formats that the first pass counted in one file."""

    left_out: dict[str, int]  # rows and columns that are not data, by the keys of _LEFT_OUT
    columns: dict[str, FormatCounts]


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
    counting = [
        Unit(out, f"{stem}-formats", FileFormats, partial(_count_file, *file))
        for stem, file in zip(stems, files, strict=True)
    ]
    formats: dict[str, FormatCounts] = defaultdict(FormatCounts)
    left_out = []
    for (_, dialect), counted in zip(files, finish(counting, fan_out), strict=True):
        left_out.append(counted.left_out)
        for name in dialect.columns:
            formats[name].add(counted.columns[name])
    delimiters = {dialect.delimiter for _, dialect in files}
    used = {name: counts for name, counts in formats.items() if name not in ignored}
    types, notices = TypeChooser(used, set(as_text), delimiters, files[0][1].decimal, ids).choose_all()
    types |= {name: ColumnType("text", missing=("",)) for name in formats if name not in used}

    # The types are in the name, since another file or option can change how this one is read.
    version = digest([asdict(column_type) for column_type in types.values()])[:12]
    writing = [
        Unit(out, f"{stem}-{version}", str, partial(_write_file, *file, types, out, f"{stem}-{version}.parquet"))
        for stem, file in zip(stems, files, strict=True)
    ]
    return list(map(out.address, finish(writing, fan_out))), _file_notices(files, left_out) + notices


def _count_file(url: str, dialect: Dialect) -> Output[FileFormats]:
    """Count the formats in every column of a file."""
    left_out: Counter[str] = Counter()
    columns = {column: FormatCounts() for column in dialect.columns}
    for batch in batches(url, dialect, left_out):
        for total, column in zip(columns.values(), batch.columns, strict=True):
            total.add(count_formats(column))
    return Output(FileFormats(dict(left_out), columns))


def _write_file(url: str, dialect: Dialect, types: dict[str, ColumnType], out: Folder, name: str) -> Output[str]:
    """Write a file's values, in their types, as the Parquet file `name`."""
    schema = pa.schema([_field(column, types[column]) for column in dialect.columns])
    with out.create(name) as file, pq.ParquetWriter(file, schema) as writer:
        for batch in batches(url, dialect, Counter()):
            arrays = []
            for column, values in zip(dialect.columns, batch.columns, strict=True):
                try:
                    arrays.append(parse(values, types[column]))
                except NotADate as error:
                    raise InputError(
                        f"{error.args[0]!r} in the column {column!r} of {file_name(url)} is not a real date or time. "
                        "Correct it, or list the column under data.categorical."
                    ) from None
            writer.write_batch(pa.record_batch(arrays, schema=schema))
    return Output(name, files=(name,))


def _field(name: str, written: ColumnType) -> pa.Field:
    """Return a column's field, with its text format as metadata: an exported model must parse new text alike."""
    return pa.field(name, written.type, metadata={_WRITTEN: _COLUMN_TYPE.dump_json(written)})


def written_type(field: pa.Field) -> ColumnType | None:
    """Return the format that a column had in its text file, or None if it was not converted from one."""
    note = (field.metadata or {}).get(_WRITTEN)
    return note and _COLUMN_TYPE.validate_json(note)


_LEFT_OUT = {
    "unnamed": (Code.COLUMN_SKIPPED, "a column with no name, such as a row index, was skipped. Name it to use it."),
    "total": (Code.ROWS_DROPPED, "totals or means at the foot were left out. If they are data, move them up."),
    "header": (Code.ROWS_DROPPED, "rows that repeat the header were left out. Remove them to silence this."),
    "remark": (Code.ROWS_DROPPED, "comment lines among the rows were left out. Remove them to silence this."),
}


def _file_notices(files: Sequence[tuple[str, Dialect]], left_out: Sequence[dict[str, int]]) -> list[Notice]:
    """Return one notice for each kind of change, listing the files that it was made to."""
    file_names: dict[tuple[Code, str], list[str]] = defaultdict(list)
    for (url, dialect), counts in zip(files, left_out, strict=True):
        remarks = [_LEFT_OUT[kind] for kind, count in counts.items() if count]
        if dialect.skipped:
            remarks.append((Code.TEXT_READ_AS, header.skipped_lines(dialect.skipped)))
        for remark in remarks:
            file_names[remark].append(file_name(url))
    return [Notice(code, f"In {listing(names)}, {what}") for (code, what), names in file_names.items()]
