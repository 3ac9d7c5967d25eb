"""What the footers of Parquet files say: their rows, their columns and one kind for each column."""

import json
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from itertools import chain
from typing import Any, Literal

import pyarrow as pa
import pyarrow.parquet as pq

from mcpbench import limits
from mcpbench.data.files import END_BYTES, File, in_threads, locate
from mcpbench.errors import InputError

Kind = Literal["empty", "boolean", "integer", "float", "time", "text", "binary", "nested"]
NUMBERS: tuple[Kind, ...] = ("boolean", "integer", "float")
WIDENING: tuple[tuple[Kind, ...], ...] = (NUMBERS, ("text", "binary"))  # files may differ within one of these

OTHER_FORMATS = re.compile(
    r"\.(xls[xmb]?|ods|feather|arrow|orc|avro|(?:nd)?jsonl?|pkl|pickle|h5|hdf5|np[yz]|arff|dta|sav|rds|sqlite)$",
    re.IGNORECASE,
)
SPAN_ROWS = 2_000_000
SPAN_FILES = 200
MOST_SPANS = 4096


@dataclass(frozen=True, slots=True)
class Piece:
    """Consecutive row groups of one file."""

    url: str
    row_groups: range
    start: int  # the table's row number of the first row
    rows: int
    constants: tuple[tuple[str, Any], ...]  # the values of its Hive partition columns


Span = tuple[Piece, ...]  # consecutive rows that one unit of work reads


@dataclass(frozen=True)
class Table:
    kinds: dict[str, Kind]
    index_columns: frozenset[str]  # written by pandas for a DataFrame's index
    spans: tuple[Span, ...]
    rows: int


@contextmanager
def decoding(url: str) -> Iterator[None]:
    """Blame the file for what Arrow cannot decode. Errors of the storage have an errno or a class of their own."""
    try:
        yield
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError, UnicodeDecodeError, OSError) as error:
        if isinstance(error, OSError) and (type(error) is not OSError or error.errno is not None):
            raise
        cause = "".join(letter if letter.isprintable() else " " for letter in str(error).strip())
        raise InputError(f"{url} is corrupt or not readable as Parquet: {cause[:200].rstrip('. ')}.") from None


def kind_of(arrow_type: pa.DataType) -> Kind:
    is_ = pa.types
    if isinstance(arrow_type, pa.BaseExtensionType):
        return kind_of(arrow_type.storage_type)
    if is_.is_dictionary(arrow_type):
        return kind_of(arrow_type.value_type)
    if is_.is_null(arrow_type):
        return "empty"
    if is_.is_boolean(arrow_type):
        return "boolean"
    if is_.is_integer(arrow_type):
        return "integer"
    if any(test(arrow_type) for test in (is_.is_floating, is_.is_decimal, is_.is_duration, is_.is_time)):
        return "float"
    if is_.is_timestamp(arrow_type) or is_.is_date(arrow_type):
        return "time"
    if any(test(arrow_type) for test in (is_.is_string, is_.is_large_string, is_.is_string_view)):
        return "text"
    binary = (is_.is_binary, is_.is_large_binary, is_.is_binary_view, is_.is_fixed_size_binary)
    return "binary" if any(test(arrow_type) for test in binary) else "nested"


def read_footer(file: File) -> pq.FileMetaData:
    fs, path = locate(file.url)
    end = fs.cat_file(path, start=max(0, file.size - END_BYTES), end=file.size)
    if end.endswith(b"PARE"):
        raise InputError(f"{file.url} is an encrypted Parquet file; write a decrypted copy.")
    length = int.from_bytes(end[-8:-4], "little") + 8
    if not end.endswith(b"PAR1") or length > file.size:
        if other := OTHER_FORMATS.search(file.url):
            raise InputError(f"{file.url} is a .{other[1]} file, which is not read as data. Save it as Parquet or CSV.")
        raise InputError(
            f"{file.url} is not a Parquet file, or it is corrupt or cut short. "
            "If it is text, end its name in .csv, .tsv or .txt."
        )
    if length > len(end):
        end = fs.cat_file(path, start=file.size - length, end=file.size)
    with decoding(file.url):
        return pq.read_metadata(pa.BufferReader(end))


def leaves(footer: pq.FileMetaData) -> dict[str, int]:
    """The number within a row group of each column that is not nested."""
    columns = map(footer.schema.column, range(footer.num_columns))
    return {column.name: index for index, column in enumerate(columns) if column.path == column.name}


def read_table(files: Sequence[File], as_text: Collection[str] = (), any_type: Collection[str] = ()) -> Table:
    """Join the files' footers. Columns in `as_text` or `any_type` may differ in kind between files."""
    seen: dict[str, dict[Kind, str]] = {}  # column -> kind -> the first file with values of that kind
    index_columns: set[str] = set()
    row_groups = []
    folders = []  # of each file, the Hive values that it does not also store
    previous, kinds = None, {}
    for file, footer in zip(files, in_threads(read_footer, files), strict=True):
        with decoding(file.url):
            schema = footer.schema.to_arrow_schema()
            if previous is None or not schema.equals(previous, check_metadata=True):
                previous, kinds = schema, _kinds(schema, file.url)
                _check_spelling(kinds, seen, any_type)
                index_columns |= _index_columns(schema)
            row_groups.append([footer.row_group(index).num_rows for index in range(footer.num_row_groups)])
            _note_kinds(seen, kinds, footer, file.url)
        folders.append([(name, text) for name, text in file.partitions if name not in kinds])
        check_width(len(seen))
    folder_kinds, constants = _partition_columns(chain.from_iterable(folders), as_text)
    for name, kind in folder_kinds.items():
        seen.setdefault(name, {}).update({} if kind == "empty" else {kind: "the folder names"})
    settled = {name: _settle(name, found, name in as_text or name in any_type) for name, found in seen.items()}
    rows = sum(map(sum, row_groups))
    return Table(settled, frozenset(index_columns), _spans(files, row_groups, constants, rows), rows)


def check_width(columns: int) -> None:
    if columns > limits.COLUMNS:
        raise InputError(f"The table has {columns:,} columns, which is over the limit of {limits.COLUMNS:,}.")


def _kinds(schema: pa.Schema, url: str) -> dict[str, Kind]:
    check_width(len(schema))
    if repeated := [name for name, count in Counter(schema.names).items() if count > 1]:
        raise InputError(f"{url} has more than one column named {repeated[0]!r}; rename one.")
    return {field.name: kind_of(field.type) for field in schema}


def _check_spelling(names: Collection[str], earlier: Collection[str], exempt: Collection[str]) -> None:
    """A column that is respelled between files would become two, each missing in the other's rows."""
    gone = {name.strip().casefold(): name for name in earlier if name not in names and name not in exempt}
    for name in names:
        if name not in earlier and name not in exempt and (old := gone.get(name.strip().casefold())):
            raise InputError(
                f"A column is named {old!r} in some files and {name!r} in others. "
                "Spell it alike in all, or list both in data.exclude."
            )


def _index_columns(schema: pa.Schema) -> set[str]:
    names = {name for name in schema.names if re.fullmatch(r"__index_level_\d+__|__null_dask_index__", name)}
    try:
        return names | {name for name in json.loads(schema.metadata[b"pandas"])["index_columns"] if type(name) is str}
    except (TypeError, KeyError, ValueError):
        return names


def _note_kinds(seen: dict[str, dict[Kind, str]], kinds: dict[str, Kind], footer: pq.FileMetaData, url: str) -> None:
    """Writers give a column without values an arbitrary type, so only a file with values has a say."""
    numbers = None
    for name, kind in kinds.items():
        found = seen.setdefault(name, {})
        if kind != "empty" and kind not in found and footer.num_rows:
            numbers = numbers or leaves(footer)
            if name not in numbers or _has_values(footer, numbers[name]):
                found[kind] = url


def _has_values(footer: pq.FileMetaData, leaf: int) -> bool:
    for index in range(footer.num_row_groups):
        group = footer.row_group(index)
        known = group.column(leaf).statistics
        if group.num_rows and (known is None or not known.has_null_count or known.null_count < group.num_rows):
            return True
    return False


def _settle(name: str, found: dict[Kind, str], any_type: bool) -> Kind:
    if len(found) <= 1:
        return next(iter(found), "empty")
    if "nested" in found:
        return "nested"
    for family in WIDENING:
        if set(found) <= set(family):
            return max(found, key=family.index)
    if any_type:
        return "text"
    where = " but ".join(f"{kind} in {url}" for kind, url in found.items())
    raise InputError(
        f"The column {name!r} is {where}; give it one type, or list it in data.categorical or data.exclude."
    )


def _whole(text: str) -> int:
    if not re.fullmatch(r"-?[0-9]{1,18}", text):
        raise ValueError(text)
    return int(text)


def _decimal(text: str) -> float:
    if not re.fullmatch(r"-?[0-9]{1,15}(\.[0-9]+([eE][-+]?[0-9]+)?)?|NaN|nan", text):
        raise ValueError(text)
    return float(text)


def _partition_columns(
    folders: Iterable[tuple[str, str | None]], as_text: Collection[str]
) -> tuple[dict[str, Kind], dict[tuple[str, str | None], Any]]:
    """The kind of each Hive column, and the value that each folder name stands for."""
    texts: dict[str, set[str]] = {}
    for name, text in folders:
        texts.setdefault(name, set()).update([] if text is None else [text])
    readers: dict[Kind, Any] = {
        "integer": _whole,
        "float": _decimal,
        "boolean": lambda text: bool(["false", "true"].index(text.lower())),
        "time": datetime.fromisoformat,
    }
    kinds: dict[str, Kind] = {}
    values: dict[tuple[str, str | None], Any] = {}
    for name, found in texts.items():
        kinds[name] = "text" if found else "empty"
        values |= {(name, text): text for text in found}
        for kind, read in readers.items() if found and name not in as_text else ():
            try:
                values |= {(name, text): read(text) for text in found}
            except ValueError:
                continue
            kinds[name] = kind
            break
    return kinds, values


def _spans(
    files: Sequence[File], row_groups: Sequence[Sequence[int]], values: dict[tuple[str, str | None], Any], rows: int
) -> tuple[Span, ...]:
    """Group small files and split large ones, so that units are neither tiny nor too many."""
    most_rows = max(SPAN_ROWS, rows // MOST_SPANS)
    most_files = max(SPAN_FILES, len(files) // MOST_SPANS)
    spans: list[Span] = []
    pieces: list[Piece] = []
    position = span_start = 0
    for file, sizes in zip(files, row_groups, strict=True):
        constants = tuple((name, values.get((name, text))) for name, text in file.partitions)
        first, start = 0, position
        for stop, size in enumerate(sizes, 1):
            position += size
            full = position - span_start >= most_rows
            if (full or stop == len(sizes)) and position > start:
                pieces.append(Piece(file.url, range(first, stop), start, position - start, constants))
                first, start = stop, position
            if full or len(pieces) >= most_files:
                spans.append(tuple(pieces))
                pieces, span_start = [], position
    return (*spans, tuple(pieces)) if pieces else tuple(spans)
